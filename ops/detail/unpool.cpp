// Max unpooling is a scatter into zeros, along the flattened spatial dimensions.
#include <argand/ops/detail/gather.hpp>
#include <argand/ops/detail/pool_settings.hpp>
#include <argand/ops/detail/scatter.hpp>
#include <argand/ops/detail/spatial.hpp>

namespace argand {

using namespace detail;

namespace {

Shape unpooled_size(std::string_view op, const Shape& input, const PoolSettings& settings, const Shape& asked) {
  const int axes = settings.kernel.size();
  const int leading = input.size() - axes;
  Shape usual;
  for (int axis = 0; axis < axes; ++axis) {
    usual.push_back(windows_span(op, input[leading + axis], settings.kernel[axis], settings.stride[axis]) -
                    2 * settings.padding[axis]);
  }
  Shape size = asked.empty() ? usual : asked;
  if (asked.size() == input.size() && part(asked, 0, leading) == part(input, 0, leading)) {
    size = part(asked, leading, asked.size());
  }
  size = per_axis(op, "the output size", size, axes, 1);
  for (int axis = 0; axis < axes; ++axis) {
    if (std::abs(size[axis] - usual[axis]) >= settings.stride[axis]) {
      fail(op, "the output size {} must be within less than the stride {} of {}, for an input of shape {}", size,
           settings.stride, usual, input);
    }
  }
  return size;
}

Tensor max_unpool(std::string_view op, int axes, const Tensor& x, const Tensor& indices, const Dims& kernel_size,
                  const MaxUnpoolOptions& options) {
  const PoolSettings settings(op, axes, kernel_size,
                              MaxPoolOptions{.stride = options.stride, .padding = options.padding});
  const int leading = is_unbatched(op, x, axes) ? 1 : 2;
  const View& values = view_of(x);
  const View& positions = view_of(op, indices);
  require_floating(op, values.dtype);
  require_same_device(op, values, positions);
  require_indices(op, positions.dtype);
  if (positions.shape != values.shape) {
    fail(op, "the indices must have the input's shape {}, but have {}", values.shape, positions.shape);
  }
  const Shape shape =
      joined(part(values.shape, 0, leading), unpooled_size(op, values.shape, settings, options.output_size));
  checked_count(op, shape);
  const Tensor blank = allocate_zeros(shape, values.dtype, values.device, values.order());
  const Tensor index = converted_sparingly(indices, i64).flatten(leading);
  return scatter(op, {leading, values.dtype, Combiner::replace}, blank.flatten(leading), index, x.flatten(leading))
      .reshape(shape);
}

}  // namespace

Tensor max_unpool1d(const Tensor& x, const Tensor& indices, const Dims& kernel_size, const MaxUnpoolOptions& options) {
  return max_unpool("max_unpool1d", 1, x, indices, kernel_size, options);
}
Tensor max_unpool2d(const Tensor& x, const Tensor& indices, const Dims& kernel_size, const MaxUnpoolOptions& options) {
  return max_unpool("max_unpool2d", 2, x, indices, kernel_size, options);
}
Tensor max_unpool3d(const Tensor& x, const Tensor& indices, const Dims& kernel_size, const MaxUnpoolOptions& options) {
  return max_unpool("max_unpool3d", 3, x, indices, kernel_size, options);
}

}  // namespace argand
