// Fourier transforms over several dimensions are taken one dimension after another.
#include <argand/kernels/fft.hpp>
#include <argand/ops/arrange/detail/rolled.hpp>
#include <argand/ops/detail/axis_transform.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/fft.hpp>
#include <argand/tensor/apply.hpp>

#include <cmath>

namespace argand {

using namespace detail;

namespace {

/// The inputs are the signal and an optional window. The adjoint is the same transform in the other direction.
struct Fft : AxisTransform {
  static constexpr std::string_view name = "fft";
  Shape order{};
  /// Overlapping frames have no memory order of their own, and their gradient is best made frame by frame.
  bool row_major_gradient = false;
  Fields fields() {
    return {{"dim", dim},           {"length", length},   {"outputs", outputs},
            {"dtype", dtype},       {"inverse", inverse}, {"scale", scale},
            {"mirrored", mirrored}, {"order", order},     {"row_major_gradient", row_major_gradient}};
  }

  TensorSpec infer(const Inputs& in) const {
    TensorSpec result{in.view(0).shape, dtype, in.view(0).device, order};
    result.shape[dim] = outputs;
    return result;
  }
  void run(const Inputs& in, const Tensor& out) const {
    const int last = order.size() - 1;
    kernels::fft({in.view(0).transpose(dim, last), view_of(out).transpose(dim, last), length, inverse, scale, mirrored,
                  in.optional_view(1)});
  }
  static void save(const Saver& save) {
    if (save.needs(1)) fail<GradientError>(save.inputs().op(), "a window that the kernel applies gets no gradient");
    save.input(1);
  }
  Gradients gradient(const GradientContext& back) const {
    const TensorSpec x = back.input_spec(0);
    const Fft adjoint{{dim, length, x.shape[dim], x.dtype, !inverse, scale, mirrored},
                      row_major_gradient ? row_major_order(order.size()) : x.order};
    return {apply(back.op(), adjoint, back.grad(), back.input(1)), {}};
  }
};

bool overlaps_itself(const View& x) {
  const Extent extent(x);
  return extent.end - extent.begin < x.count() * element_size(x.dtype);
}

}  // namespace

Tensor detail::transform_axis(std::string_view op, const Tensor& x, const AxisTransform& transform, const Shape& order,
                              const Tensor& window) {
  return apply(op, Fft{transform, order, needs_record(x) && overlaps_itself(view_of(x))}, x, window);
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

/// Rolls each of `dims`, or every dimension if there are none, by half its size in a direction of 1 or -1.
Tensor rolled_by_half(std::string_view op, const Tensor& x, const Dims& dims, int direction) {
  const Shape& shape = view_of(op, x).shape;
  Shape shifts = repeated(shape.size(), 0);
  for (const int64_t dim : dims.empty() ? row_major_order(shape.size()) : checked_dims(op, dims, shape.size())) {
    shifts[dim] = direction * (shape[dim] / 2);
  }
  return rolled(op, x, shifts);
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

Tensor fftshift(const Tensor& x, const Dims& dims) { return rolled_by_half("fftshift", x, dims, 1); }
Tensor ifftshift(const Tensor& x, const Dims& dims) { return rolled_by_half("ifftshift", x, dims, -1); }

}  // namespace argand

namespace argand::table {

template <>
Members members_of(FftOptions& o) {
  return {{"n", o.n}, {"dim", o.dim}, {"norm", o.norm}};
}

template <>
Members members_of(FftnOptions& o) {
  return {{"s", o.s}, {"dim", o.dim}, {"norm", o.norm}};
}

void list_fft(Table& table) {
  table.add("fft", fft, {"input"});
  table.add("ifft", ifft, {"input"});
  table.add("rfft", rfft, {"input"});
  table.add("irfft", irfft, {"input"});
  table.add("fftn", fftn, {"input"});
  table.add("ifftn", ifftn, {"input"});
  table.add("rfftn", rfftn, {"input"});
  table.add("irfftn", irfftn, {"input"});
  table.add("fft2", fft2, {"input"});
  table.add("ifft2", ifft2, {"input"});
  table.add("rfft2", rfft2, {"input"});
  table.add("irfft2", irfft2, {"input"});
  table.add("fftshift", fftshift, {"input", {"dim", std::nullopt}});
  table.add("ifftshift", ifftshift, {"input", {"dim", std::nullopt}});
}

}  // namespace argand::table
