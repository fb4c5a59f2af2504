#include <argand/kernels/copy.hpp>
#include <argand/kernels/fft.hpp>
#include <argand/ops/axis_transform.hpp>
#include <argand/ops/fft.hpp>
#include <argand/tensor/autocast.hpp>
#include <argand/tensor/autograd.hpp>
#include <argand/tensor/impl.hpp>

#include <cmath>

namespace argand {

using namespace detail;

namespace {

kernels::FftProblem problem_of(const AxisTransform& transform, const View& input, const View& output,
                               const Tensor& window) {
  const int last = input.rank() - 1;
  return {input.transpose(transform.dim, last),
          output.transpose(transform.dim, last),
          transform.length,
          transform.inverse,
          transform.scale,
          transform.mirrored,
          view_of(window)};
}

}  // namespace

Tensor detail::transform_axis(std::string_view op, const Tensor& x, const AxisTransform& transform, const Shape& order,
                              const Tensor& window) {
  const View& input = view_of(x);
  Shape shape = input.shape;
  shape[transform.dim] = transform.outputs;
  Tensor result = allocate(op, shape, transform.dtype, input.device, order);
  kernels::fft(problem_of(transform, input, view_of(result), window));
  if (!needs_record(x)) return result;
  // Overlapping frames have no order of their own, and their gradient is best made frame by frame.
  const bool overlaps = Extent(input).end - Extent(input).begin < input.count() * element_size(input.dtype);
  return record_op(op, std::move(result), {x}, {window},
                   [transform, shape = input.shape, dtype = input.dtype,
                    input_order = overlaps ? row_major_order(input.rank()) : input.order(),
                    has_window = window.defined()](const Backward& back) {
                     const Tensor gradient = allocate("backward", shape, dtype, back.grad().device(), input_order);
                     const kernels::FftProblem forward = problem_of(transform, view_of(gradient), view_of(back.grad()),
                                                                    has_window ? back.saved(0) : Tensor());
                     kernels::fft(forward.adjoint(forward.output, forward.input));
                     return Gradients{gradient};
                   });
}

Tensor detail::as_signal(std::string_view op, const Tensor& x) {
  return is_floating(view_of(op, x).dtype) ? autocast_wide(x) : x.to(f32);
}

namespace {

enum class Kind : std::uint8_t { forward, inverse, from_real, to_real };

/// The dimensions that are transformed, and the signal's length in each.
struct Axes {
  Axes(std::string_view op, const Shape& shape, const FftnOptions& options, Kind kind) {
    const int rank = shape.size();
    if (rank == 0) fail(op, "the input needs a dimension, but has none");
    if (options.dim.empty() ? options.s.size() > rank : !options.s.empty() && options.s.size() != options.dim.size()) {
      fail(op, "the lengths {} do not match the dimensions {} of the shape {}", options.s,
           options.dim.empty() ? Dims(row_major_order(rank)) : options.dim, shape);
    }
    const int first = options.s.empty() ? 0 : rank - options.s.size();
    dims = options.dim.empty() ? part(row_major_order(rank), first, rank) : checked_dims(op, options.dim, rank);
    for (int i = 0; i < dims.size(); ++i) {
      const int64_t size = shape[dims[i]];
      const int64_t usual = kind == Kind::to_real && i + 1 == dims.size() ? 2 * (size - 1) : size;
      lengths.push_back(options.s.empty() || options.s[i] == -1 ? usual : options.s[i]);
      if (lengths.back() < 1) {
        fail(op, "the length must be positive, but is {} for dimension {} of the shape {}", lengths.back(), dims[i],
             shape);
      }
    }
    checked_count(op, lengths);
  }

  Shape dims;
  Shape lengths;
};

double scale_of(FftNorm norm, bool inverse, int64_t length) {
  if (norm == FftNorm::ortho) return 1 / std::sqrt(static_cast<double>(length));
  return inverse == (norm == FftNorm::backward) ? 1 / static_cast<double>(length) : 1;
}

Tensor transform(std::string_view op, Kind kind, const Tensor& input, const FftnOptions& options) {
  Tensor x = as_signal(op, input);
  if (kind == Kind::from_real) require_real(op, x.dtype(), "use the complex transform, or take real() first");
  const Axes axes(op, x.shape(), options, kind);
  const int count = axes.dims.size();
  const DType dtype = with_domain(x.dtype(), kind != Kind::to_real);
  const bool inverse = kind == Kind::inverse || kind == Kind::to_real;
  if (kind == Kind::to_real) x = x.to(complex_dtype(dtype));
  const auto is_halved = [&](int i) { return i + 1 == count && (kind == Kind::from_real || kind == Kind::to_real); };
  for (int i = 0; i < count; ++i) {
    const int64_t used = is_halved(i) && inverse ? axes.lengths[i] / 2 + 1 : axes.lengths[i];
    if (x.size(axes.dims[i]) > used) x = x.slice(axes.dims[i], 0, used);
  }
  const Shape order = view_of(x).order();
  for (int step = 0; step < count; ++step) {
    const int i = kind == Kind::to_real ? step : count - 1 - step;
    // With the whole scale in the first step, nothing on the way is larger than the result.
    x = transform_axis(op, x,
                       {.dim = static_cast<int>(axes.dims[i]),
                        .length = axes.lengths[i],
                        .outputs = is_halved(i) && !inverse ? axes.lengths[i] / 2 + 1 : axes.lengths[i],
                        .dtype = step + 1 == count ? dtype : complex_dtype(widened(dtype)),
                        .inverse = inverse,
                        .scale = step == 0 ? scale_of(options.norm, inverse, product(axes.lengths)) : 1,
                        .mirrored = is_halved(i) && inverse},
                       order);
  }
  return x;
}

Tensor transform_one(std::string_view op, Kind kind, const Tensor& x, const FftOptions& options) {
  if (options.n && *options.n < 1) fail(op, "the length must be positive, but is {}", *options.n);
  return transform(op, kind, x, {.s = options.n.value_or(-1), .dim = options.dim, .norm = options.norm});
}

Tensor transform_two(std::string_view op, Kind kind, const Tensor& x, FftnOptions options) {
  if (options.dim.empty()) options.dim = {-2, -1};
  return transform(op, kind, x, options);
}

/// Moves the entries of the axes from `first` on by half their size, around the end.
void copy_rolled(const View& from, const View& to, const Shape& axes, bool back, int first = 0) {
  if (first == axes.size()) return kernels::copy(from, to);
  const int dim = static_cast<int>(axes[first]);
  const int64_t size = from.shape[dim];
  const int64_t moved = back ? size - size / 2 : size / 2;
  const auto copy_part = [&](int64_t source, int64_t target, int64_t length) {
    if (length > 0) copy_rolled(from.slice(dim, source, length), to.slice(dim, target, length), axes, back, first + 1);
  };
  copy_part(0, moved, size - moved);
  copy_part(size - moved, 0, moved);
}

Tensor shifted(std::string_view op, const Tensor& x, const Dims& dims, bool back) {
  const View& view = view_of(op, x);
  const Shape axes = dims.empty() ? row_major_order(view.rank()) : checked_dims(op, dims, view.rank());
  Tensor result = allocate_like(view, view.dtype);
  copy_rolled(view, view_of(result), axes, back);
  if (!needs_record(x)) return result;
  return record_op(op, std::move(result), {x}, {}, [dims, back](const Backward& backward) {
    return Gradients{shifted("backward", backward.grad(), dims, !back)};
  });
}

}  // namespace

Tensor fft(const Tensor& x, const FftOptions& options) { return transform_one("fft", Kind::forward, x, options); }
Tensor ifft(const Tensor& x, const FftOptions& options) { return transform_one("ifft", Kind::inverse, x, options); }
Tensor rfft(const Tensor& x, const FftOptions& options) { return transform_one("rfft", Kind::from_real, x, options); }
Tensor irfft(const Tensor& x, const FftOptions& options) { return transform_one("irfft", Kind::to_real, x, options); }

Tensor fftn(const Tensor& x, const FftnOptions& options) { return transform("fftn", Kind::forward, x, options); }
Tensor ifftn(const Tensor& x, const FftnOptions& options) { return transform("ifftn", Kind::inverse, x, options); }
Tensor rfftn(const Tensor& x, const FftnOptions& options) { return transform("rfftn", Kind::from_real, x, options); }
Tensor irfftn(const Tensor& x, const FftnOptions& options) { return transform("irfftn", Kind::to_real, x, options); }

Tensor fft2(const Tensor& x, const FftnOptions& options) { return transform_two("fft2", Kind::forward, x, options); }
Tensor ifft2(const Tensor& x, const FftnOptions& options) { return transform_two("ifft2", Kind::inverse, x, options); }
Tensor rfft2(const Tensor& x, const FftnOptions& options) {
  return transform_two("rfft2", Kind::from_real, x, options);
}
Tensor irfft2(const Tensor& x, const FftnOptions& options) {
  return transform_two("irfft2", Kind::to_real, x, options);
}

Tensor fftshift(const Tensor& x, const Dims& dims) { return shifted("fftshift", x, dims, false); }
Tensor ifftshift(const Tensor& x, const Dims& dims) { return shifted("ifftshift", x, dims, true); }

}  // namespace argand
