// This is the GPU's general convolution, which serves any problem. It builds the im2col matrix (see columns.hpp) a
// piece at a time, and multiplies it with cuBLAS; a data gradient goes back through col2im. The groups are cuBLAS's
// batch, and the samples and positions of a piece are the rows of one matrix.
#include <argand/core/precision.hpp>
#include <argand/kernels/backend.hpp>
#include <argand/kernels/conv/conv_pieces.hpp>
#include <argand/kernels/cuda/conv/columns.hpp>
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/runtime/workspace.hpp>
#include <argand/kernels/cuda/vendor/product.hpp>
#include <argand/kernels/cuda/vendor/tf32.hpp>
#include <argand/kernels/staging.hpp>

namespace argand::kernels::cuda {
namespace {

using detail::Buffer;
using detail::with_domain;

int64_t positions_of(const View& view) { return view.count() / view.shape[1]; }

/// Returns whether the columns are the input itself.
bool is_pointwise(const ConvProblem& problem) {
  const auto is_plain = [](const ConvAxis& axis) { return axis.stride == 1 && axis.padding == 0; };
  return problem.weight.count() == problem.weight.shape[0] * problem.weight.shape[1] &&
         std::ranges::all_of(problem.axes, is_plain) &&
         detail::erased(problem.input.shape, 1) == detail::erased(problem.output.shape, 1);
}

DType column_precision(const ConvProblem& problem) {
  const View& first = problem.computed == ConvOperand::input ? problem.output : problem.input;
  const View& second = problem.computed == ConvOperand::weight ? problem.output : problem.weight;
  const DType precision = factor_precision(first, second, problem.result());
  const bool real = !is_complex(first.dtype) && !is_complex(second.dtype) && !is_complex(problem.result().dtype);
  return real ? precision : detail::widened(precision);
}

class ColumnConv {
 public:
  explicit ColumnConv(const ConvProblem& problem)
      : problem_(problem),
        device_(problem.weight.device),
        order_(detail::channels_last_order(5)),
        precision_(column_precision(problem)),
        wide_(detail::widened(precision_)),
        depth_(problem.weight.count() / problem.weight.shape[0]) {
    const int64_t numbers = problem.groups * depth_ * detail::parts(problem.input.dtype) +
                            problem.output.shape[1] * detail::parts(problem.output.dtype);
    most_positions_ = std::max<int64_t>(piece_bytes / (numbers * element_size(wide_)), 1);
  }

  void compute_output() const {
    const Staged weight = staged(problem_.weight, precision_);
    weight.load();
    for_each_piece(problem_, ConvOperand::output, most_positions_, [&](const ConvProblem& piece) {
      const Staged output = staged(piece.output, real_dtype(piece.output.dtype) == precision_ ? precision_ : wide_);
      if (piece.bias) copy(piece.bias, output.view().permute(order_));
      with_columns(piece, [&](const View& columns) {
        multiply({.a = columns,
                  .b = filters(weight.view()).transpose(1, 2),
                  .c = rows(output.view()),
                  .conjugate_b = piece.conjugated == ConvOperand::weight,
                  .accumulate = static_cast<bool>(piece.bias)});
      });
      output.store();
    });
  }

  void compute_weight() const {
    const Staged total = staged(problem_.weight, wide_);
    bool started = false;
    for_each_piece(problem_, ConvOperand::output, most_positions_, [&](const ConvProblem& piece) {
      const Staged output = staged(piece.output, precision_);
      output.load();
      with_columns(piece, [&](const View& columns) {
        multiply({.a = rows(output.view()).transpose(1, 2),
                  .b = columns,
                  .c = filters(total.view()),
                  .conjugate_a = piece.conjugated == ConvOperand::output,
                  .accumulate = std::exchange(started, true)});
      });
    });
    total.store();
  }

  void compute_input() const {
    const DType dtype = with_domain(precision_, is_complex(problem_.weight.dtype));
    const Buffer memory(problem_.weight.count() * element_size(dtype), device_);
    const View weight = detail::dense_view(memory.data(), dtype, device_, problem_.weight.shape, order_);
    if (problem_.conjugated == ConvOperand::weight && is_complex(dtype)) {
      elementwise(Formula::Conjugate, {problem_.weight}, weight);
    } else {
      copy(problem_.weight, weight);
    }
    // A piece has whole samples where they fit. Otherwise it has a part of one, whose sums are small beside the
    // columns.
    const int64_t samples = problem_.input.shape[0];
    const int64_t whole = most_positions_ / (positions_of(problem_.output) / samples);
    const int64_t sum_bytes = problem_.input.shape[1] * element_size(complex_dtype(wide_));
    const int64_t most_inputs =
        whole > 0 ? whole * (positions_of(problem_.input) / samples) : piece_bytes / 4 / sum_bytes;
    for_each_piece(problem_, ConvOperand::input, most_inputs, [&](const ConvProblem& piece) {
      positions_of(piece.output) <= most_positions_ ? spread(piece, weight, false) : spread_in_turns(piece, weight);
    });
  }

 private:
  void multiply(Product product) const {
    product.tf32 = may_use_tf32(problem_);
    is_native(product) ? multiply_native(product) : multiply_planes(product);
  }

  Staged staged(const View& view, DType precision) const {
    const DType dtype = with_domain(precision, is_complex(view.dtype));
    return {view, dtype, order_, element_size(dtype)};
  }

  /// Views dense [positions, groups, width] as [groups, positions, width].
  View matrices(std::byte* data, DType dtype, int64_t positions, int64_t width) const {
    return detail::dense_view(data, dtype, device_, {problem_.groups, positions, width}, {1, 0, 2});
  }
  View rows(const View& staged) const {
    return matrices(staged.data, staged.dtype, positions_of(staged), staged.shape[1] / problem_.groups);
  }
  /// Views the staged weight as [groups, outputs of a group, depth].
  View filters(const View& staged) const {
    const Shape shape = {problem_.groups, staged.shape[0] / problem_.groups, depth_};
    return detail::dense_view(staged.data, staged.dtype, device_, shape, {0, 1, 2});
  }

  template <class Use>
  void with_columns(const ConvProblem& piece, const Use& use) const {
    if (is_pointwise(piece) && (piece.conjugated != ConvOperand::input || !is_complex(piece.input.dtype))) {
      const Staged input = staged(piece.input, precision_);
      input.load();
      return use(rows(input.view()));
    }
    const DType dtype = with_domain(precision_, is_complex(piece.input.dtype));
    const int64_t positions = positions_of(piece.output);
    const Buffer memory(positions * piece.groups * depth_ * element_size(dtype), device_);
    const View columns = matrices(memory.data(), dtype, positions, depth_);
    im2col(piece, columns);
    use(columns);
  }

  /// Computes the input from the output, through the columns.
  void spread(const ConvProblem& piece, const View& weight, bool accumulate) const {
    const DType dtype = with_domain(wide_, is_complex(piece.input.dtype));
    const int64_t positions = positions_of(piece.output);
    const Buffer memory(positions * piece.groups * depth_ * element_size(dtype), device_);
    const View columns = matrices(memory.data(), dtype, positions, depth_);
    if (positions > 0) {
      const Staged output = staged(piece.output, precision_);
      output.load();
      multiply({rows(output.view()), filters(weight), columns});
    }
    col2im(piece, columns, accumulate);
  }

  /// Does the same for an input that too many outputs touch. Its sums stay wide until the last has been added.
  void spread_in_turns(ConvProblem piece, const View& weight) const {
    const Staged sums = staged(piece.input, wide_);
    piece.input = sums.view();
    piece.bias ? copy(piece.bias, piece.input.permute(order_)) : fill(piece.input, 0);
    for_each_piece(piece, ConvOperand::output, most_positions_, [&](const ConvProblem& turn) {
      if (turn.input.count() > 0) spread(turn, weight, true);
    });
    sums.store();
  }

  const ConvProblem& problem_;
  Device device_;
  Shape order_;
  DType precision_;
  DType wide_;
  /// The depth is the taps times the channels of a group.
  int64_t depth_;
  int64_t most_positions_;
};

}  // namespace

void conv_im2col(const ConvProblem& problem) {
  const ColumnConv conv(problem);
  switch (problem.computed) {
    case ConvOperand::input: return conv.compute_input();
    case ConvOperand::weight: return conv.compute_weight();
    default: return conv.compute_output();
  }
}

}  // namespace argand::kernels::cuda
