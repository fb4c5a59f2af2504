#pragma once

#include <argand/kernels/block_copy.hpp>
#include <argand/kernels/conv.hpp>

#include <functional>
#include <optional>
#include <vector>

// The driver that runs a convolution on a library which has only real ones: oneDNN or cuDNN. The parts of complex
// activations become channels if the weight is complex, which is then doubled (see doubled_weight.hpp), and samples if
// it is real. Activations that the library cannot take as they lie are staged a piece at a time.
namespace argand::kernels {

/// The zeros that are put around a piece's input where the library's own padding cannot give the output's size.
struct Margins {
  bool any() const { return (before[0] | before[1] | before[2] | after[0] | after[1] | after[2]) != 0; }

  std::array<int64_t, 3> before{};
  std::array<int64_t, 3> after{};
};

/// How a library takes the operands of one problem. They are always real and dense.
struct VendorFormat {
  /// The real dtype of an operand.
  DType dtype_of(ConvOperand operand) const { return operand == computed ? written : read; }
  /// The shape in which the library sees an activation.
  Shape real_shape(const View& activation, const Margins& margins = {}) const;
  /// The size of that shape. It is a double, since margins can make it overflow.
  double real_count(const View& activation, const Margins& margins = {}) const;
  /// The shape in which the library sees the weight.
  Shape weight_shape(const ConvProblem& problem) const;
  /// The bytes of the temporary copies of a piece's input and output. An activation in this format needs none.
  double staged_bytes(const ConvProblem& piece, const Margins& margins = {}) const;

  ConvOperand computed;
  /// Whether the weight is complex.
  bool doubled;
  /// The dtypes of the two operands that are read, and of the result.
  DType read;
  DType written;
  /// Whether the activations are channels-last rather than row-major.
  bool channels_last;
  Shape weight_order;
  int64_t alignment;
  /// Whether the library can add its sums to what the result holds. Otherwise the driver adds the bias and the pieces
  /// of a weight gradient in passes of its own, for which the parts of a complex result must be interleaved.
  bool accumulates;
};

/// The library's kernel for one piece.
struct VendorKernel {
  /// It returns false if the library declines after all.
  std::function<bool(void* input, void* weight, void* output, bool accumulate)> run;
  int64_t workspace_bytes;
  Margins margins{};
};

/// Makes the copies that bring operands into a library's format and back. It may put them off until `run`.
class OperandCopies {
 public:
  virtual ~OperandCopies() = default;
  virtual void add(const View& source, const View& target) = 0;
  /// With a `start`, the source lies within the target from that position on, and the rest of the target becomes zero.
  /// Only the copy of an input with margins has one.
  virtual void add(const BlockCopy& copy, const Shape& start) = 0;
  virtual void run() = 0;
};

/// A convolution that is cut into pieces, each with a kernel of the library.
class VendorConv {
 public:
  using KernelFinder = std::function<std::optional<VendorKernel>(const ConvProblem& piece)>;

  /// Pieces have at most `most_positions` of the input if that is computed, and otherwise of the output. Gives nothing
  /// if the library has no kernel for one of them.
  static std::optional<VendorConv> plan(const ConvProblem& problem, const VendorFormat& format, int64_t most_positions,
                                        const KernelFinder& find_kernel);

  int64_t workspace_bytes() const { return workspace_bytes_; }
  /// Returns false, with the result undefined, if a kernel declines.
  [[nodiscard]] bool run(const ConvProblem& problem, OperandCopies& copies) const;

 private:
  class Run;

  VendorConv(const VendorFormat& format, int64_t most_positions) : format_(format), most_positions_(most_positions) {}

  /// Stops at the first piece for which `visit` is false.
  bool all_pieces(const ConvProblem& problem, const std::function<bool(const ConvProblem&)>& visit) const;

  VendorFormat format_;
  int64_t most_positions_;
  std::vector<VendorKernel> kernels_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace argand::kernels
