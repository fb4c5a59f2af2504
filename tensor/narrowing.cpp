#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tensor/narrowing.hpp>

#include <fmt/format.h>

#include <cmath>
#include <limits>

namespace argand::detail {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The smallest size that rounds to infinity, which is half a step above the largest finite number.
double overflow_threshold(DType dtype) {
  switch (real_dtype(dtype)) {
    case f16: return 0x1p16 - 0x1p4;
    case bf16: return 0x1p128 - 0x1p119;
    case f32: return 0x1p128 - 0x1p103;
    default: return infinity;
  }
}

std::optional<std::string> find_integer_overflow(const Tensor& values, DType dtype) {
  if (element_size(dtype) >= element_size(values.dtype())) return std::nullopt;
  for (const int64_t value : values.to_vector<int64_t>()) {
    if (dtype == i32 ? !std::in_range<std::int32_t>(value) : value != 0 && value != 1) return std::to_string(value);
  }
  return std::nullopt;
}

}  // namespace

std::optional<int64_t> find_overflow(std::span<const double> numbers, DType dtype) {
  const double threshold = overflow_threshold(dtype);
  const auto found =
      std::ranges::find_if(numbers, [&](double x) { return std::abs(x) >= threshold && !std::isinf(x); });
  return found == numbers.end() ? std::nullopt : std::optional(found - numbers.begin());
}

std::optional<std::string> find_overflow(const Tensor& values, DType dtype) {
  if (!is_floating(dtype)) return find_integer_overflow(values, dtype);
  if (overflow_threshold(values.dtype()) <= overflow_threshold(dtype)) return std::nullopt;
  constexpr int64_t block = 8192;
  const Tensor reals = (is_complex(values.dtype()) ? view_as_real(values) : values)
                           .reshape({values.numel() * parts(values.dtype())})
                           .to(Device::cpu());
  std::vector<double> wide;
  for (int64_t first = 0; first < reals.numel(); first += block) {
    const int64_t count = std::min(block, reals.numel() - first);
    wide.resize(count);
    kernels::copy(view_of(reals).slice(0, first, count), dense_view(wide.data(), f64, {}, {count}, {0}));
    if (const std::optional<int64_t> index = find_overflow(wide, dtype)) return fmt::format("{:g}", wide[*index]);
  }
  return std::nullopt;
}

}  // namespace argand::detail
