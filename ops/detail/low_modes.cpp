// The truncated Fourier transform of a spectral convolution, and its adjoint. Each axis is cut to its modes before the
// next is transformed, so only the first transform has the size of the fields.
#include <argand/kernels/copy.hpp>
#include <argand/kernels/fft.hpp>
#include <argand/kernels/gemm.hpp>
#include <argand/ops/detail/low_modes.hpp>
#include <argand/tensor/apply.hpp>

namespace argand::detail {
namespace {

using Scaling = LowModes::Scaling;

View with_axis_last(const View& view, int axis) { return view.transpose(2 + axis, view.rank() - 1); }

int64_t largest_prime_factor(int64_t number) {
  for (int64_t factor = 2; factor * factor <= number; ++factor) {
    while (number % factor == 0 && number > factor) number /= factor;
  }
  return number;
}

/// Two views that differ in `dim`, as batches of matrices with that dimension last and as many rows as both allow.
std::array<View, 2> as_tall_matrices(const View& a, const View& b, int dim) {
  Shape order = b.order();
  order = erased(order, static_cast<int>(std::ranges::find(order, dim) - order.begin()));
  order.push_back(dim);
  std::array views = {a.permute(order), b.permute(order)};
  for (int row = order.size() - 2; row > 0; --row) {
    const auto continues = [row](const View& view) {
      return view.shape[row - 1] == 1 || view.shape[row] == 1 ||
             view.strides[row - 1] == view.shape[row] * view.strides[row];
    };
    if (!std::ranges::all_of(views, continues)) break;
    for (View& view : views) {
      const int64_t rows = view.shape[row - 1] * view.shape[row];
      view = view.select(view.shape[row] == 1 ? row : row - 1, 0);
      view.shape[row - 1] = rows;
    }
  }
  return views;
}

// An axis moves outermost as it is transformed. The other dimensions keep their order, so neighbouring signals stay
// neighbours, and the modes that are cut off are one stretch of memory.
Shape with_axes_outermost(const Shape& order, int first) {
  Shape result = part(row_major_order(order.size()), 2 + first, order.size());
  for (const int64_t dim : order) {
    if (dim < 2 + first) result.push_back(dim);
  }
  return result;
}

/// Transforms between fields and modes along one axis. Each step fills `to`, which differs from `from` along that axis.
class AxisStep {
 public:
  AxisStep(std::string_view op, const LowModes& modes, Scaling scaling, int axis)
      : op_(op),
        modes_(modes),
        scaling_(scaling),
        axis_(axis),
        dim_(2 + axis),
        size_(modes.grid[axis]),
        kept_(modes.kept[axis]),
        below_(modes.negative(axis, kept_)),
        mirrored_(scaling == Scaling::sum && modes.is_onesided(axis)) {}

  void analyse(const View& from, const View& to) const {
    prefers_product(from) ? multiply_by_waves(from, to, false) : cut(from, to);
  }
  void synthesise(const View& from, const View& to) const {
    prefers_product(from) ? multiply_by_waves(from, to, true) : extend(from, to, scale_of(true), mirrored_);
  }

  /// Allocates a spectrum like `model`, but with another size along the axis, which is outermost.
  Tensor with_size(const View& model, int64_t size) const {
    Shape shape = model.shape;
    shape[dim_] = size;
    return allocate(op_, shape, modes_.dtype, model.device, with_axes_outermost(model.order(), axis_));
  }

 private:
  /// With the whole scale in the first step, nothing on the way is larger than the result.
  double scale_of(bool inverse) const {
    const bool is_first = axis_ == (inverse ? 0 : modes_.axes() - 1);
    return scaling_ == Scaling::mean && is_first ? 1 / static_cast<double>(product(modes_.grid)) : 1;
  }

  /// Takes the FFT and keeps its lowest bins.
  void cut(const View& from, const View& to) const {
    const Tensor bins = below_ > 0 ? with_size(to, size_) : Tensor();
    kernels::fft({.input = with_axis_last(from, axis_),
                  .output = with_axis_last(below_ > 0 ? view_of(bins) : to, axis_),
                  .length = size_,
                  .scale = scale_of(false),
                  .mirrored = mirrored_});
    if (below_ == 0) return;
    const int64_t others = kept_ - below_;
    kernels::copy(view_of(bins).slice(dim_, size_ - below_, below_), to.slice(dim_, 0, below_));
    kernels::copy(view_of(bins).slice(dim_, 0, others), to.slice(dim_, below_, others));
  }

  /// Fills the higher bins with zeros and takes the inverse FFT.
  void extend(const View& from, const View& to, double scale, bool mirrored) const {
    const Tensor bins = below_ > 0 ? with_size(from, size_) : Tensor();
    if (below_ > 0) {
      const int64_t others = kept_ - below_;
      kernels::copy(from.slice(dim_, below_, others), view_of(bins).slice(dim_, 0, others));
      kernels::fill(view_of(bins).slice(dim_, others, size_ - kept_), 0);
      kernels::copy(from.slice(dim_, 0, below_), view_of(bins).slice(dim_, size_ - below_, below_));
    }
    kernels::fft({.input = with_axis_last(below_ > 0 ? view_of(bins) : from, axis_),
                  .output = with_axis_last(to, axis_),
                  .length = size_,
                  .inverse = true,
                  .scale = scale,
                  .mirrored = mirrored});
  }

  /// Even for a few modes the FFT is as fast as a matrix product, unless the length has a large prime factor.
  bool prefers_product(const View& from) const {
    const int64_t signals = from.count() / from.shape[dim_];
    return kept_ <= 64 && signals >= 4 * kept_ && largest_prime_factor(size_) > std::max<int64_t>(31, 2 * kept_);
  }

  /// Multiplies by rows of the DFT matrix. They are the inverse transforms of single modes, so they are made on the
  /// device and need no cache.
  void multiply_by_waves(const View& from, const View& to, bool inverse) const {
    const DType dtype = modes_.dtype;
    const Shape leading = inserted(repeated(1 + axis_, 1), 0, kept_);
    const Tensor units = allocate_zeros(joined(leading, {kept_}), dtype, from.device, row_major_order(3 + axis_));
    const View diagonal{view_of(units).data, dtype, from.device, {kept_}, {kept_ + 1}};
    const double scale = scale_of(inverse);
    kernels::fill(diagonal, scale);
    // Frequency n / 2 would have no mirror image either, but is never among so few modes.
    if (mirrored_) kernels::fill(diagonal.slice(0, 1, kept_ - 1), 2 * scale);
    const Tensor waves = allocate(op_, joined(leading, {size_}), dtype, from.device);
    extend(view_of(units), view_of(waves), 1, false);

    const auto [left, result] = as_tall_matrices(from, to, dim_);
    const View rows = dense_view(view_of(waves).data, dtype, from.device, {kept_, size_}, {0, 1});
    const View right = inverse ? rows : rows.transpose(0, 1);
    kernels::gemm({.a = left,
                   .b = right.broadcast_to(joined(part(left.shape, 0, left.rank() - 2), right.shape)),
                   .c = result,
                   .conjugate_b = !inverse,
                   .accuracy = Accuracy::elementwise});
  }

  std::string_view op_;
  const LowModes& modes_;
  Scaling scaling_;
  int axis_, dim_;
  int64_t size_, kept_, below_;
  bool mirrored_;
};

struct AnalyseModes {
  static constexpr std::string_view name = "analyse_modes";
  LowModes modes{};
  Scaling scaling = Scaling::mean;
  Fields fields() { return modes.fields_and({{"scaling", scaling}}); }

  TensorSpec infer(const Inputs& in) const {
    const View& x = in.view(0);
    return {joined(part(x.shape, 0, 2), modes.kept), modes.dtype, x.device, with_axes_outermost(x.order(), 0)};
  }
  void run(const Inputs& in, const Tensor& out) const {
    Tensor current = in[0];
    for (int axis = modes.axes() - 1; axis >= 0; --axis) {
      const AxisStep step(in.op(), modes, scaling, axis);
      Tensor next = axis == 0 ? out : step.with_size(view_of(current), modes.kept[axis]);
      step.analyse(view_of(current), view_of(next));
      current = std::move(next);
    }
  }
  Gradients gradient(const GradientContext& back) const {
    const TensorSpec x = back.input_spec(0);
    return {modes.synthesise(back.op(), back.grad(), scaling, x.dtype, x.order)};
  }
};

struct SynthesiseModes {
  static constexpr std::string_view name = "synthesise_modes";
  LowModes modes{};
  Scaling scaling = Scaling::sum;
  DType dtype = f32;
  Shape order{};
  Fields fields() { return modes.fields_and({{"scaling", scaling}, {"dtype", dtype}, {"order", order}}); }

  TensorSpec infer(const Inputs& in) const {
    return {joined(part(in.view(0).shape, 0, 2), modes.grid), dtype, in.view(0).device, order};
  }
  void run(const Inputs& in, const Tensor& out) const {
    Tensor current = in[0];
    for (int axis = 0; axis < modes.axes(); ++axis) {
      const View& from = view_of(current);
      Shape shape = from.shape;
      shape[2 + axis] = modes.grid[axis];
      Tensor next = axis + 1 == modes.axes()
                        ? out
                        : allocate(in.op(), shape, modes.dtype, from.device, with_axes_outermost(order, axis + 1));
      AxisStep(in.op(), modes, scaling, axis).synthesise(from, view_of(next));
      current = std::move(next);
    }
  }
  Gradients gradient(const GradientContext& back) const { return {modes.analyse(back.op(), back.grad(), scaling)}; }
};

}  // namespace

LowModes LowModes::within(const Shape& grid, const Shape& wanted, bool onesided, DType dtype) {
  LowModes modes{.grid = grid, .onesided = onesided, .dtype = dtype};
  for (int axis = 0; axis < modes.axes(); ++axis) {
    modes.kept.push_back(std::min(wanted[axis], modes.is_onesided(axis) ? grid[axis] / 2 + 1 : grid[axis]));
  }
  return modes;
}

Fields LowModes::fields_and(Fields others) {
  others.insert(others.begin(), {{"grid", grid}, {"modes", kept}, {"onesided", onesided}, {"spectrum_dtype", dtype}});
  return others;
}

Shape LowModes::order() const { return with_axes_outermost(row_major_order(2 + axes()), 0); }

View LowModes::kept_of(View wanted) const {
  for (int axis = 0; axis < axes(); ++axis) {
    const int64_t first = negative(axis, wanted.shape[2 + axis]) - negative(axis, kept[axis]);
    wanted = wanted.slice(2 + axis, first, kept[axis]);
  }
  return wanted;
}

Tensor LowModes::analyse(std::string_view op, const Tensor& fields, Scaling scaling) const {
  return apply(op, AnalyseModes{*this, scaling}, fields);
}

Tensor LowModes::synthesise(std::string_view op, const Tensor& spectrum, Scaling scaling, DType fields_dtype,
                            const Shape& fields_order) const {
  return apply(op, SynthesiseModes{*this, scaling, fields_dtype, fields_order}, spectrum);
}

}  // namespace argand::detail
