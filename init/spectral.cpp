#include <argand/init/spectral.hpp>
#include <argand/ops/detail/spatial.hpp>

namespace argand::detail {

Tensor empty_spectral_weight(std::string_view op, int axes, int64_t in, int64_t out, const Dims& n_modes, DType dtype,
                             Device device) {
  require_floating(op, dtype);
  if (in < 1 || out < 1) fail(op, "the channel counts must be positive, but are {} and {}", in, out);
  Shape modes = per_axis(op, "n_modes", n_modes, axes, 1);
  if (!is_complex(dtype)) modes.back() = modes.back() / 2 + 1;
  return allocate(op, joined(modes, {out, in}), complex_dtype(dtype), device)
      .permute(joined({axes, axes + 1}, row_major_order(axes)));
}

void initialize_spectral(const Tensor& weight, const Tensor& bias, Init scheme, const Generator& generator) {
  // The modes are outermost in memory, so this is a view.
  const Tensor matrices = weight.flatten(2).permute({2, 0, 1});
  for (int64_t mode = 0; mode < matrices.size(0); ++mode) initialize(matrices[mode], scheme, {.generator = generator});
  if (bias.defined()) initialize_bias(bias, weight.size(1), {.generator = generator});
}

}  // namespace argand::detail
