#include <argand/core/precision.hpp>
#include <argand/kernels/conv/conv_pieces.hpp>
#include <argand/kernels/conv/doubled_weight.hpp>
#include <argand/kernels/conv/vendor_conv.hpp>
#include <argand/kernels/cost.hpp>
#include <argand/kernels/elementwise.hpp>
#include <argand/kernels/staging.hpp>

#include <numeric>

namespace argand::kernels {
namespace {

using detail::Buffer;
using detail::with_domain;

Shape with_margins(Shape shape, const Margins& margins) {
  for (int axis = 0; axis < 3; ++axis) shape[2 + axis] += margins.before[axis] + margins.after[axis];
  return shape;
}

/// The memory order of an activation's dimensions [N, C, D, H, W, parts].
Shape activation_order(const VendorFormat& format) {
  if (format.doubled) return format.channels_last ? Shape{0, 2, 3, 4, 1, 5} : Shape{0, 1, 5, 2, 3, 4};
  return format.channels_last ? Shape{5, 0, 2, 3, 4, 1} : Shape{5, 0, 1, 2, 3, 4};
}

/// The memory order of [N, C, D, H, W].
Shape tensor_order(const VendorFormat& format) {
  return format.channels_last ? detail::channels_last_order(5) : detail::row_major_order(5);
}

/// Whether the format keeps the parts of an element side by side, as an ordinary tensor does.
bool interleaves(const View& activation, const VendorFormat& format) {
  return !is_complex(activation.dtype) || (format.doubled && format.channels_last);
}

bool is_in_format(const View& activation, DType dtype, const VendorFormat& format, const Margins& margins) {
  if (margins.any() || real_dtype(activation.dtype) != dtype || !activation.is_aligned(format.alignment)) return false;
  return interleaves(activation, format) ? activation.is_dense(tensor_order(format))
                                         : activation.as_real().is_dense(activation_order(format));
}

/// A piece of an activation in the library's format: the tensor itself if it is so, and otherwise temporary memory.
class Activation {
 public:
  Activation(const View& original, DType dtype, const VendorFormat& format, const Margins& margins)
      : original_(original), format_(format), margins_(margins), dtype_(dtype) {
    if (is_in_format(original, dtype, format, margins)) return;
    memory_ = Buffer(detail::product(format.real_shape(original, margins)) * element_size(dtype), original.device);
  }

  std::byte* data() const { return is_copy() ? memory_.data() : original_.data; }

  /// The activation as an ordinary tensor, which it is if it has no margins and its parts are interleaved.
  View tensor() const {
    return detail::dense_view(data(), with_domain(dtype_, is_complex(original_.dtype)), original_.device,
                              original_.shape, tensor_order(format_));
  }

  void load(OperandCopies& copies) const {
    if (!is_copy()) return;
    if (is_tensor()) return copies.add(original_, tensor());
    copies.add({Blocks::of(original_), Blocks::of_parts(parts())}, margins_.any() ? start() : Shape{});
  }

  /// The bias then joins the sum before that is rounded.
  void start_from(const View& bias, OperandCopies& copies) const {
    copies.add({Blocks::of(bias), Blocks::of_parts(parts().permute({0, 2, 3, 4, 1, 5}))}, {});
  }

  void store(OperandCopies& copies) const {
    if (!is_copy()) return;
    if (is_tensor()) return copies.add(tensor(), original_);
    View inside = parts();
    for (int dim = 2; dim < 5; ++dim) inside = inside.slice(dim, start()[dim], original_.shape[dim]);
    copies.add({Blocks::of_parts(inside), Blocks::of(original_)}, {});
  }

 private:
  bool is_copy() const { return memory_.data() != nullptr; }
  bool is_tensor() const { return !margins_.any() && interleaves(original_, format_); }
  Shape start() const { return {0, 0, margins_.before[0], margins_.before[1], margins_.before[2]}; }
  /// The real numbers, as [N, C, D, H, W, parts].
  View parts() const {
    const Shape shape = detail::inserted(with_margins(original_.shape, margins_), 5, detail::parts(original_.dtype));
    return detail::dense_view(data(), dtype_, original_.device, shape, activation_order(format_));
  }

  const View& original_;
  const VendorFormat& format_;
  Margins margins_;
  DType dtype_;
  Buffer memory_;
};

/// The bytes of the weight in the library's format.
int64_t weight_bytes(const ConvProblem& problem, const VendorFormat& format) {
  return detail::product(format.weight_shape(problem)) * element_size(format.dtype_of(ConvOperand::weight));
}

/// The bytes of the temporary copy of the weight, if there is one.
int64_t staged_weight_bytes(const ConvProblem& problem, const VendorFormat& format) {
  if (format.doubled) return weight_bytes(problem, format);
  return Staged::bytes_needed(problem.weight, format.dtype_of(ConvOperand::weight), format.weight_order,
                              format.alignment);
}

DType bias_dtype(const ConvProblem& problem, const VendorFormat& format) {
  return with_domain(format.written, is_complex(problem.result().dtype));
}

}  // namespace

Shape VendorFormat::real_shape(const View& activation, const Margins& margins) const {
  Shape shape = with_margins(activation.shape, margins);
  shape[doubled ? 1 : 0] *= detail::parts(activation.dtype);
  return shape;
}

double VendorFormat::real_count(const View& activation, const Margins& margins) const {
  const Shape shape = real_shape(activation, margins);
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
}

Shape VendorFormat::weight_shape(const ConvProblem& problem) const {
  return doubled ? doubled_weight_shape(problem) : problem.weight.shape;
}

double VendorFormat::staged_bytes(const ConvProblem& piece, const Margins& margins) const {
  const auto bytes = [&](const View& activation, DType dtype, const Margins& around) {
    if (is_in_format(activation, dtype, *this, around)) return 0.0;
    return real_count(activation, around) * to_double(element_size(dtype));
  };
  return bytes(piece.input, dtype_of(ConvOperand::input), margins) +
         bytes(piece.output, dtype_of(ConvOperand::output), {});
}

/// What the pieces of one run share: the weight and the bias in the library's format.
class VendorConv::Run {
 public:
  Run(const ConvProblem& problem, const VendorFormat& format, OperandCopies& copies)
      : problem_(problem),
        format_(format),
        copies_(copies),
        for_weight_(problem.computed == ConvOperand::weight),
        weight_memory_(staged_weight_bytes(problem, format), problem.weight.device),
        weight_(weight_in(has_staged_weight() ? weight_memory_.data() : problem.weight.data)) {
    // On a GPU, the weight shares a launch with the copies of the first piece.
    if (!for_weight_ && has_staged_weight()) {
      format.doubled ? copies.add(weight_doubling(problem, weight_), {}) : copies.add(problem.weight, weight_);
    }
    if (problem.bias && !format.accumulates) bias_.emplace(problem.bias, bias_dtype(problem, format), Shape{0}).load();
  }

  bool compute(const ConvProblem& piece, const VendorKernel& kernel, bool is_first) const {
    const Activation input(piece.input, format_.dtype_of(ConvOperand::input), format_, kernel.margins);
    const Activation output(piece.output, format_.dtype_of(ConvOperand::output), format_, {});
    if (piece.computed != ConvOperand::input) input.load(copies_);
    if (piece.computed != ConvOperand::output) output.load(copies_);
    if (for_weight_) return add_to_gradient(kernel, input, output, is_first);

    const Activation& result = piece.computed == ConvOperand::input ? input : output;
    const bool starts_from_bias = piece.bias && format_.accumulates;
    if (starts_from_bias) result.start_from(piece.bias, copies_);
    copies_.run();
    if (!kernel.run(input.data(), weight_.data, output.data(), starts_from_bias)) return false;
    if (bias_) {
      const View channels_last = result.tensor().permute(detail::channels_last_order(5));
      elementwise(Formula::Add, {channels_last, bias_->view()}, channels_last);
    }
    result.store(copies_);
    copies_.run();
    return true;
  }

  /// Stores a weight gradient, once it has all its pieces.
  void finish() const {
    if (!for_weight_ || !has_staged_weight()) return;
    format_.doubled ? copies_.add(gradient_folding(problem_, weight_), {}) : copies_.add(weight_, problem_.weight);
    copies_.run();
  }

 private:
  bool has_staged_weight() const { return weight_memory_.data() != nullptr; }

  View weight_in(std::byte* memory) const {
    return detail::dense_view(memory, format_.dtype_of(ConvOperand::weight), problem_.weight.device,
                              format_.weight_shape(problem_), format_.weight_order);
  }

  bool add_to_gradient(const VendorKernel& kernel, const Activation& input, const Activation& output,
                       bool is_first) const {
    copies_.run();
    if (is_first || format_.accumulates) return kernel.run(input.data(), weight_.data, output.data(), !is_first);
    const Buffer share(weight_bytes(problem_, format_), weight_.device);
    if (!kernel.run(input.data(), share.data(), output.data(), false)) return false;
    elementwise(Formula::Add, {weight_, weight_in(share.data())}, weight_);
    return true;
  }

  const ConvProblem& problem_;
  const VendorFormat& format_;
  OperandCopies& copies_;
  bool for_weight_;
  Buffer weight_memory_;
  View weight_;
  /// Set only if the driver adds the bias itself.
  std::optional<Staged> bias_;
};

std::optional<VendorConv> VendorConv::plan(const ConvProblem& problem, const VendorFormat& format,
                                           int64_t most_positions, const KernelFinder& find_kernel) {
  VendorConv conv(format, most_positions);
  int64_t& bytes = conv.workspace_bytes_;
  const bool has_kernels = conv.all_pieces(problem, [&](const ConvProblem& piece) {
    if (piece.input.count() == 0 || piece.output.count() == 0) return false;
    std::optional<VendorKernel> kernel = find_kernel(piece);
    if (!kernel) return false;
    bytes =
        std::max(bytes, static_cast<int64_t>(format.staged_bytes(piece, kernel->margins)) + kernel->workspace_bytes);
    conv.kernels_.push_back(std::move(*kernel));
    return true;
  });
  if (!has_kernels) return std::nullopt;
  bytes += staged_weight_bytes(problem, format);
  if (format.accumulates) return conv;
  if (problem.bias) bytes += Staged::bytes_needed(problem.bias, bias_dtype(problem, format), {0});
  if (problem.computed == ConvOperand::weight && conv.kernels_.size() > 1) bytes += weight_bytes(problem, format);
  return conv;
}

bool VendorConv::run(const ConvProblem& problem, OperandCopies& copies) const {
  const Run shared(problem, format_, copies);
  std::size_t next = 0;
  const auto compute = [&](const ConvProblem& piece) {
    const std::size_t index = next++;
    return shared.compute(piece, kernels_[index], index == 0);
  };
  if (!all_pieces(problem, std::cref(compute))) return false;
  shared.finish();
  return true;
}

bool VendorConv::all_pieces(const ConvProblem& problem, const std::function<bool(const ConvProblem&)>& visit) const {
  const ConvOperand cut = problem.computed == ConvOperand::input ? ConvOperand::input : ConvOperand::output;
  bool good = true;
  for_each_piece(problem, cut, most_positions_, [&](const ConvProblem& piece) { good = good && visit(piece); });
  return good;
}

}  // namespace argand::kernels
