// Pooling, padding and interpolation.
#include <argand/ops/interpolate.hpp>
#include <argand/ops/pool.hpp>
#include <argand/python/extension/operation.hpp>

namespace argand::python {

using namespace nb::literals;

namespace {

void define_average_pools(nb::module_& module) {
  for (const auto& [name, pool] : Family<Tensor, Dims, AvgPoolOptions>{
           {"avg_pool1d", avg_pool1d}, {"avg_pool2d", avg_pool2d}, {"avg_pool3d", avg_pool3d}}) {
    const auto run = [pool](const Operands& in, const Dims& kernel, const Dims& stride, const Dims& padding,
                            bool ceil_mode, bool count_include_pad) {
      return pool(
          in[0], kernel,
          {.stride = stride, .padding = padding, .ceil_mode = ceil_mode, .count_include_pad = count_include_pad});
    };
    define(module, name, run, "kernel_size"_a, "stride"_a.none(), "padding"_a, "ceil_mode"_a, "count_include_pad"_a);
  }
  for (const auto& [name, pool] : Family<Tensor, Dims>{{"adaptive_avg_pool1d", adaptive_avg_pool1d},
                                                       {"adaptive_avg_pool2d", adaptive_avg_pool2d},
                                                       {"adaptive_avg_pool3d", adaptive_avg_pool3d}}) {
    define(module, name, [pool](const Operands& in, const Dims& size) { return pool(in[0], size); }, "output_size"_a);
  }
  for (const auto& [name, pool] :
       {std::pair{"lp_pool1d", &lp_pool1d}, {"lp_pool2d", &lp_pool2d}, {"lp_pool3d", &lp_pool3d}}) {
    const auto run = [pool](const Operands& in, double p, const Dims& kernel, const Dims& stride, bool ceil_mode) {
      return pool(in[0], p, kernel, {.stride = stride, .ceil_mode = ceil_mode});
    };
    define(module, name, run, "norm_type"_a, "kernel_size"_a, "stride"_a.none(), "ceil_mode"_a);
  }
}

void define_max_pools(nb::module_& module) {
  for (const auto& [name, pool, with_indices] : {std::tuple{"max_pool1d", &max_pool1d, &max_pool1d_with_indices},
                                                 {"max_pool2d", &max_pool2d, &max_pool2d_with_indices},
                                                 {"max_pool3d", &max_pool3d, &max_pool3d_with_indices}}) {
    const auto run = [pool, with_indices](const Operands& in, const Dims& kernel, const Dims& stride,
                                          const Dims& padding, const Dims& dilation, bool ceil_mode,
                                          bool return_indices, bool part_by_part) -> Results {
      const MaxPoolOptions options{.stride = stride,
                                   .padding = padding,
                                   .dilation = dilation,
                                   .ceil_mode = ceil_mode,
                                   .part_by_part = part_by_part};
      if (return_indices) return with_indices(in[0], kernel, options);
      return pool(in[0], kernel, options);
    };
    define(module, name, run, "kernel_size"_a, "stride"_a.none(), "padding"_a, "dilation"_a, "ceil_mode"_a,
           "return_indices"_a, "part_by_part"_a);
  }
  for (const auto& [name, pool] :
       Family<Tensor, Dims, AdaptiveMaxPoolOptions>{{"adaptive_max_pool1d", adaptive_max_pool1d},
                                                    {"adaptive_max_pool2d", adaptive_max_pool2d},
                                                    {"adaptive_max_pool3d", adaptive_max_pool3d}}) {
    const auto run = [pool](const Operands& in, const Dims& size, bool part_by_part) {
      return pool(in[0], size, {.part_by_part = part_by_part});
    };
    define(module, name, run, "output_size"_a, "part_by_part"_a);
  }
  for (const auto& [name, unpool] : Family<Tensor, Tensor, Dims, MaxUnpoolOptions>{
           {"max_unpool1d", max_unpool1d}, {"max_unpool2d", max_unpool2d}, {"max_unpool3d", max_unpool3d}}) {
    const auto run = [unpool](const Operands& in, const Dims& kernel, const Dims& stride, const Dims& padding,
                              const Dims& size) {
      return unpool(in[0], in[1], kernel, {.stride = stride, .padding = padding, .output_size = size});
    };
    define(module, name, run, "kernel_size"_a, "stride"_a.none(), "padding"_a, "output_size"_a.none());
  }
}

}  // namespace

void define_spatial(nb::module_& module) {
  define_average_pools(module);
  define_max_pools(module);
  const auto extend = [](const Operands& in, const Dims& amounts, const std::string& mode) {
    return pad(in[0], amounts, {parse_pad_mode(in, mode), in.number(1)});
  };
  define(module, "pad", extend, "pad"_a, "mode"_a);
  const auto resample = [](const Operands& in, const Dims& size, const std::vector<double>& factors, bool linear,
                           bool align_corners) {
    return interpolate(in[0], {.size = size,
                               .scale_factor = factors,
                               .mode = linear ? InterpolateMode::linear : InterpolateMode::nearest,
                               .align_corners = align_corners});
  };
  define(module, "interpolate", resample, "size"_a.none(), "scale_factor"_a, "linear"_a, "align_corners"_a);
}

}  // namespace argand::python
