// Interpolation resamples one axis after another with index_select. Its tables depend only on the sizes.
#include <argand/core/precision.hpp>
#include <argand/kernels/positions.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/detail/spatial.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/index.hpp>
#include <argand/ops/interpolate.hpp>
#include <argand/tensor/autocast.hpp>

#include <cmath>

namespace argand {

using namespace detail;
using kernels::SampleGrid;
using kernels::Sampling;

namespace {

constexpr std::string_view op_name = "interpolate";

/// A spatial dimension whose size changes. Outputs lie `inputs_per / outputs_per` input positions apart.
struct Axis {
  int dim;
  int64_t inputs;
  int64_t outputs;
  double inputs_per;
  double outputs_per;

  bool only_repeats() const {
    const int64_t copies = outputs / inputs;
    return outputs % inputs == 0 && static_cast<double>(copies) * inputs_per == outputs_per;
  }
};

/// The axes to resample. The innermost is the slowest to index, so it comes first, before the tensor has grown.
RecycledVector<Axis> changing_axes(const Shape& shape, const InterpolateOptions& options) {
  const int count = shape.size() - 2;
  const std::vector<double>& factors = options.scale_factor.values();
  if (factors.size() > 1 && std::ssize(factors) != count) {
    fail(op_name, "scale_factor needs one value, or one for each of the {} spatial dimensions, but has {}", count,
         factors.size());
  }
  const Shape sizes = factors.empty() ? per_axis(op_name, "the size", options.size, count, 1) : Shape();
  Shape result = shape;
  RecycledVector<Axis> axes;
  for (int i = count - 1; i >= 0; --i) {
    const auto inputs = static_cast<double>(shape[2 + i]);
    Axis axis{2 + i, shape[2 + i], 0, 1, 1};
    if (factors.empty()) {
      axis.outputs = sizes[i];
      axis.inputs_per = inputs;
      axis.outputs_per = static_cast<double>(sizes[i]);
    } else {
      axis.outputs_per = factors[factors.size() == 1 ? 0 : i];
      const double outputs = std::floor(inputs * axis.outputs_per);
      if (outputs < 1 || outputs > static_cast<double>(max_elements)) {
        fail(op_name, "the scale factor {} gives dimension {} of the shape {} the size {}, outside [1, 2^56]",
             axis.outputs_per, axis.dim, shape, outputs);
      }
      axis.outputs = static_cast<int64_t>(outputs);
    }
    result[axis.dim] = axis.outputs;
    if (axis.outputs != axis.inputs) axes.push_back(axis);
  }
  checked_count(op_name, result);
  return axes;
}

/// Enlarges by whole factors with nearest neighbours. That is one copy from a broadcast view, and needs no table.
Tensor repeat_samples(const Tensor& x, const RecycledVector<Axis>& axes) {
  const Shape order = view_of(x).order();
  Shape copies = repeated(x.dim(), 1);
  for (const Axis& axis : axes) copies[axis.dim] = axis.outputs / axis.inputs;
  Shape single, expanded, merged;
  Shape inverse = order;
  for (const int64_t dim : order) {
    inverse[dim] = merged.size();
    single = joined(single, {x.size(dim), 1});
    expanded = joined(expanded, {x.size(dim), copies[dim]});
    merged.push_back(x.size(dim) * copies[dim]);
  }
  return x.permute(order).reshape(single).expand(expanded).contiguous().reshape(merged).permute(inverse);
}

/// The grid on which output 0 lies on input 0 or, if `centred`, on which their outer edges line up.
SampleGrid grid_of(const Axis& axis, bool centred) {
  // Doubling is exact, and makes any scale factor whole.
  double inputs = axis.inputs_per;
  double outputs = axis.outputs_per;
  while (outputs != std::floor(outputs)) {
    inputs *= 2;
    outputs *= 2;
  }
  const auto step = static_cast<SampleGrid::Long>(inputs);
  const auto unit = static_cast<int64_t>(outputs);
  return {centred ? step - unit : 0, 2 * step, 2 * unit, axis.inputs};
}

Tensor pick_nearest(const Tensor& x, const Axis& axis) {
  // PyTorch multiplies in 32 bits, and only the same rounding picks the same samples. On a very long axis that would be
  // off by whole samples.
  constexpr int64_t longest_in_32_bits = 1 << 20;
  const bool in_floats = std::max(axis.inputs, axis.outputs) <= longest_in_32_bits;
  const Tensor sources = allocate(op_name, {axis.outputs}, i64, x.device());
  kernels::positions({.sampling = in_floats ? Sampling::nearest_in_floats : Sampling::nearest,
                      .grid = grid_of(axis, false),
                      .scale = static_cast<float>(axis.inputs_per / axis.outputs_per),
                      .sources = view_of(sources)});
  return index_select(x, axis.dim, sources);
}

Tensor blend_neighbours(const Tensor& x, const Axis& axis, bool align_corners) {
  const SampleGrid grid = align_corners
                              ? SampleGrid(0, axis.inputs - 1, std::max<int64_t>(axis.outputs - 1, 1), axis.inputs)
                              : grid_of(axis, true);
  const Shape table = {2, axis.outputs};
  const Tensor sources = allocate(op_name, table, i64, x.device());
  const Tensor shares = allocate(op_name, table, real_dtype(x.dtype()), x.device());
  kernels::positions(
      {.sampling = Sampling::linear, .grid = grid, .sources = view_of(sources), .weights = view_of(shares)});
  const Tensor weights = shares.reshape(joined(table, repeated(x.dim() - 1 - axis.dim, 1)));
  return index_select(x, axis.dim, sources[0]) * weights[0] + index_select(x, axis.dim, sources[1]) * weights[1];
}

}  // namespace

void detail::check_interpolation(std::string_view op, const InterpolateOptions& options) {
  const std::vector<double>& factors = options.scale_factor.values();
  if (options.size.empty() == factors.empty()) {
    fail(op, "exactly one of size and scale_factor is needed, but {} given",
         factors.empty() ? "neither is" : "both are");
  }
  for (const int64_t size : options.size) {
    if (size < 1) fail(op, "the size must be at least 1, but is {}", options.size);
  }
  for (const double factor : factors) {
    if (!(factor > 0) || std::isinf(factor)) fail(op, "a scale factor must be positive and finite, but is {}", factor);
  }
  if (options.mode != InterpolateMode::nearest && options.mode != InterpolateMode::linear) {
    fail(op, "{} is not an InterpolateMode", static_cast<int>(options.mode));
  }
  if (options.align_corners && options.mode == InterpolateMode::nearest) {
    fail(op, "align_corners has a meaning only for the linear mode, not for nearest");
  }
}

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  const Shape& shape = view_of(op_name, x).shape;
  check_interpolation(op_name, options);
  if (shape.size() < 3 || shape.size() > 5 || product(part(shape, 2, shape.size())) == 0) {
    fail(op_name, "the input must be [N, C, ...] with one to three positive spatial sizes, but has shape {}", shape);
  }
  const bool nearest = options.mode == InterpolateMode::nearest;
  if (!nearest) require_floating(op_name, x.dtype());
  const RecycledVector<Axis> axes = changing_axes(shape, options);
  const DType dtype = autocast_wide(x.dtype());
  if (axes.empty()) return x.to(dtype).clone();
  if (nearest && std::ranges::all_of(axes, &Axis::only_repeats)) return repeat_samples(x.to(dtype), axes);
  // Nearest neighbours are widened too, since their gradient is summed along one axis after another.
  Tensor y = x.to(widened(dtype));
  for (const Axis& axis : axes) y = nearest ? pick_nearest(y, axis) : blend_neighbours(y, axis, options.align_corners);
  return y.to(dtype);
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(InterpolateOptions& o) {
  return {{"size", o.size}, {"scale_factor", o.scale_factor}, {"mode", o.mode}, {"align_corners", o.align_corners}};
}

void list_interpolate(Table& table) { table.add("interpolate", interpolate, {"input"}); }

}  // namespace argand::table
