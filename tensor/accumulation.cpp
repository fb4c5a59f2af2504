#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/elementwise.hpp>
#include <argand/kernels/reduce.hpp>
#include <argand/tensor/accumulation.hpp>
#include <argand/tensor/apply.hpp>

namespace argand::detail {
namespace {

void add_into(const View& total, const View& share) {
  kernels::elementwise(kernels::Formula::Add, {total, share}, total);
}

/// A leaf can move between the passes, with `Module::to`.
void require_device_of(std::string_view op, const View& input, const Tensor& share) {
  if (share.device() != input.device) {
    fail<DeviceError>(op, "the gradient is on {}, but its input is on {}", share.device(), input.device);
  }
}

/// The adjoint of a broadcast: sums over the dimensions that have size 1 in `shape`, which has the input's rank.
struct SumTo {
  static constexpr std::string_view name = "sum_to";
  Shape shape;
  DType dtype = f32;
  Fields fields() { return {{"shape", shape}, {"dtype", dtype}}; }

  TensorSpec infer(const Inputs& in) const { return {shape, dtype, in.view(0).device, in.view(0).order()}; }
  static void run(const Inputs& in, const Tensor& out) {
    kernels::reduce({kernels::Reducer::sum, in.view(0), view_of(out)});
  }
  static Gradients gradient(const GradientContext& back) { return {back.grad().expand(back.input_shape(0))}; }
};

/// The adjoint of taking slices: adds each input into its own slice of a tensor of zeros.
struct AddSlices {
  static constexpr std::string_view name = "add_slices";
  static constexpr int64_t whole = -1;
  Shape shape;
  DType dtype = f32;
  Shape order;
  // These have an entry for each input. Its dimension is `whole` if it covers the result.
  std::vector<int64_t> dims{}, starts{}, steps{};
  Fields fields() {
    return {{"shape", shape}, {"dtype", dtype}, {"order", order}, {"dims", dims}, {"starts", starts}, {"steps", steps}};
  }

  Slice slice_of(std::size_t input, const Shape& sizes) const {
    return {static_cast<int>(dims[input]), starts[input], sizes[dims[input]], steps[input]};
  }
  TensorSpec infer(const Inputs& in) const { return {shape, dtype, in.view(0).device, order}; }
  void run(const Inputs& in, const Tensor& out) const {
    const View& total = view_of(out);
    const std::size_t done = in.size() > 1 && dims[0] == whole && dims[1] == whole ? 2 : 0;
    done > 0 ? kernels::elementwise(kernels::Formula::Add, {in.view(0), in.view(1)}, total) : kernels::fill(total, 0);
    for (std::size_t i = done; i < in.size(); ++i) {
      add_into(dims[i] == whole ? total : slice_of(i, in.view(i).shape).of(total), in.view(i));
    }
  }
  Gradients gradient(const GradientContext& back) const {
    Gradients gradients(dims.size());
    for (std::size_t i = 0; i < dims.size(); ++i) {
      if (!back.needs(i)) continue;
      gradients[i] = dims[i] == whole ? back.grad() : apply(back.op(), slice_of(i, back.input_shape(i)), back.grad());
    }
    return gradients;
  }
};

/// Undoes a broadcast. The sum has 32 bits or more, unless it is to be rounded to a `precision`.
Tensor summed_to(Tensor gradient, const Shape& shape, std::optional<DType> precision) {
  const View& view = view_of(gradient);
  if (view.shape == shape) return gradient;
  const Shape aligned = joined(repeated(view.rank() - shape.size(), 1), shape);
  const DType dtype = precision ? with_domain(*precision, is_complex(view.dtype)) : widened(view.dtype);
  return apply("backward", SumTo{aligned, dtype}, gradient).reshape(shape);
}

/// The addition itself has 32 bits or more, whatever the dtype of the sum.
Tensor added(const Tensor& total, const Tensor& share, DType dtype) {
  if (!total.defined()) return share;
  const auto reusable = [&](const Tensor& term) {
    return term.dtype() == dtype && is_disposable(term) && view_of(term).is_dense(view_of(total).order());
  };
  Tensor sum = reusable(total) ? total : (reusable(share) ? share : allocate_like(view_of(total), dtype));
  kernels::elementwise(kernels::Formula::Add, {view_of(total), view_of(share)}, view_of(sum));
  return sum;
}

}  // namespace

bool is_disposable(const Tensor& tensor) {
  const std::shared_ptr<TensorImpl>& impl = TensorImpl::of(tensor);
  return impl.use_count() == 1 && impl->storage.use_count() == 1 && impl->storage->reusable() && !impl->requires_grad &&
         impl->view.data == impl->storage->data() && impl->view.is_dense(impl->view.order());
}

void GradientSum::add(std::string_view op, const Edge& target, Tensor share) {
  const View& layout = target.layout();
  if (!broadcasts_to(layout.shape, share.shape())) {
    fail<GradientError>(op, "the gradient has shape {}, but its input has shape {}", share.shape(), layout.shape);
  }
  require_device_of(op, layout, share);
  if (!is_complex(layout.dtype)) share = share.real();
  if (is_grad_enabled()) {
    shares_.push_back(summed_to(std::move(share), layout.shape, std::nullopt));
    slices_.emplace_back();
    return;
  }
  // The kernel that takes the last share of a 16-bit gradient rounds, which spares a cast.
  const bool rounds = target.node && ++count_ == target.node->outputs[target.output].uses && is_16_bit(layout.dtype) &&
                      real_dtype(widened(share.dtype())) == f32;
  const bool is_only = rounds && !total_.defined();
  const Tensor sum =
      summed_to(std::move(share), layout.shape, is_only ? std::optional(real_dtype(layout.dtype)) : std::nullopt);
  total_ = added(total_, sum, rounds ? layout.dtype : widened(layout.dtype));
}

void GradientSum::add(std::string_view op, const Edge& target, const Slice& slice, const Tensor& share) {
  const View& layout = target.layout();
  require_device_of(op, layout, share);
  if (is_grad_enabled()) {
    shares_.push_back(slice.drops_dim ? share.unsqueeze(slice.dim) : share);
    slices_.emplace_back(slice);
    return;
  }
  ++count_;
  if (!total_.defined()) {
    total_ = allocate_zeros(layout.shape, layout.dtype, layout.device, layout.order());
    return kernels::copy(view_of(share), slice.of(view_of(total_)));
  }
  const DType dtype = widened(layout.dtype);
  if (total_.dtype() != dtype || !is_disposable(total_)) total_ = converted(view_of(total_), dtype);
  add_into(slice.of(view_of(total_)), view_of(share));
}

Tensor GradientSum::take(const View& layout) {
  if (shares_.empty()) return std::exchange(total_, {});
  if (shares_.size() == 1 && !slices_[0]) return shares_[0];
  AddSlices sum{layout.shape, widened(layout.dtype), layout.order()};
  for (const std::optional<Slice>& slice : slices_) {
    sum.dims.push_back(slice ? slice->dim : AddSlices::whole);
    sum.starts.push_back(slice ? slice->start : 0);
    sum.steps.push_back(slice ? slice->step : 1);
  }
  return apply("backward", sum, shares_);
}

}  // namespace argand::detail
