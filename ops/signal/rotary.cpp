#include <argand/core/precision.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/signal/detail/rotation.hpp>
#include <argand/tensor/creation.hpp>
#include <argand/tensor/impl.hpp>

#include <cmath>

namespace argand {

using namespace detail;

void detail::check_rotary(std::string_view op, int64_t features, DType dtype, double base) {
  if (!(base > 0) || !std::isfinite(base)) {
    fail(op, "the base of the rotary positions must be positive and finite, but is {}", base);
  }
  if (!is_complex(dtype) && features % 2 != 0) {
    fail(op, "rotary positions turn real features in pairs, so their number must be even, but is {}", features);
  }
}

Tensor detail::rotary_factors(std::string_view op, const Tensor& x, int64_t length, const RotaryOptions& options) {
  check_rotary(op, x.size(-1), x.dtype(), options.base);
  const int64_t count = is_complex(x.dtype()) ? x.size(-1) : x.size(-1) / 2;
  // The angles have 64 bits in every dtype. With 32, those at position one million would be off by 0.03.
  const Tensor speeds = pow(options.base, arange(count, f64, x.device()) / -static_cast<double>(count));
  const Tensor positions = arange(length, f64, x.device()) + static_cast<double>(options.offset);
  return polar(1, positions.unsqueeze(1) * speeds).to(complex_dtype(widened(x.dtype())));
}

Tensor detail::rotated(const Tensor& x, const Tensor& factors) {
  const Tensor own = factors.slice(0, 0, x.size(-2));
  if (is_complex(x.dtype())) return (x * own).to(x.dtype());
  const Shape pairs = joined(part(x.shape(), 0, x.dim() - 1), {x.size(-1) / 2, 2});
  return view_as_real(view_as_complex(x.reshape(pairs)) * own).to(x.dtype()).reshape(x.shape());
}

Tensor rotary_embedding(const Tensor& x, const RotaryOptions& options) {
  constexpr std::string_view op = "rotary_embedding";
  const View& view = view_of(op, x);
  require_floating(op, view.dtype);
  if (view.rank() < 2) fail(op, "the input must be [..., L, E], but is {}", view.shape);
  return rotated(x, rotary_factors(op, x, x.size(-2), options));
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(RotaryOptions& o) {
  return {{"base", o.base}, {"offset", o.offset}};
}

void list_rotary(Table& table) {
  table.add("rotary_embedding", rotary_embedding, {"input"})
      .summarize("Turns the features of [..., L, E] by angles that grow with the position. Real ones go in pairs.");
}

}  // namespace argand::table
