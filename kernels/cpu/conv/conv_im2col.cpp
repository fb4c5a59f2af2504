// This is the CPU's general convolution, which serves any problem. It multiplies the weight by the im2col matrix, whose
// rows are the input's patches, with the blocked product of gemm/. Usually only one cache-sized block of that matrix
// exists at a time. "im2col3m" does the same with Gauss's 3M method.
//
//   correlation.*  expresses all passes as grouped correlations, and reads the patches
//   direct/        holds the direct, depthwise and implicit-GEMM convolutions
//   fourier/       holds FFT convolution by overlap-save
#include <argand/core/allocator.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/conv/conv_cost.hpp>
#include <argand/kernels/cpu/conv/correlation.hpp>
#include <argand/kernels/cpu/gemm/part_balance.hpp>

namespace argand::kernels::cpu {
namespace {

constexpr int first_spatial_axis = 3;
constexpr int64_t most_gathered_bytes = 32'000'000;

int64_t taps_of(const View& weight) { return detail::product(detail::part(weight.shape, first_spatial_axis, 6)); }

/// Holds the im2col matrix in the form that is cheapest to multiply, and the weight with its depth in the same order.
class Lowered {
 public:
  Lowered(const Correlation& correlation, bool conjugate)
      : weight_(correlation.weight), patches_(correlation, conjugate) {
    if (const View signal = pointwise_signal(correlation)) {
      matrix_.emplace(by_position(signal), conjugate);
    } else if (weight_dominates(correlation)) {
      gather(correlation);
    }
  }

  const Factor& patches() const { return matrix_ ? static_cast<const Factor&>(*matrix_) : patches_; }
  /// Returns a matrix of result channels x depth for each group.
  Matrix filters() const { return {weight_, {0}, {1}, matrix_ ? Shape{2, 3, 4, 5} : Shape{3, 4, 5, 2}}; }
  int64_t depth() const { return patches_.depth(); }

 private:
  /// If a single tap never meets the padding, the signal under it is the im2col matrix itself. This returns that view.
  static View pointwise_signal(const Correlation& correlation) {
    if (taps_of(correlation.weight) > 1) return {};
    View signal = correlation.signal;
    for (int axis = 0; axis < 3; ++axis) {
      const int dim = first_spatial_axis + axis;
      const int64_t size = correlation.result.shape[dim];
      const int64_t stride = size == 1 ? 1 : correlation.axes[axis].stride;
      const int64_t start = -correlation.axes[axis].padding;
      if (start < 0 || start + (size - 1) * stride >= signal.shape[dim]) return {};
      signal = signal.slice(dim, start, size, stride);
    }
    return signal;
  }

  /// Patches are cheapest to read tap by tap, and a weight usually channel by channel. The smaller gives way.
  bool weight_dominates(const Correlation& correlation) const {
    const Shape& shape = weight_.shape;
    const int64_t positions = correlation.result.count() / (shape[0] * shape[1]);
    const double bytes = static_cast<double>(shape[0] * positions) * static_cast<double>(depth() * element_size(cf64));
    return positions <= shape[1] && bytes <= most_gathered_bytes && shape[2] > 1 &&
           std::abs(weight_.strides[2]) >= taps_of(weight_);
  }

  /// Builds the whole matrix, with a column for each (channel, tap).
  void gather(const Correlation& correlation) {
    const int64_t groups = weight_.shape[0];
    const int64_t channels = weight_.shape[2];
    const int64_t taps = taps_of(weight_);
    const int64_t positions = correlation.result.count() / (groups * weight_.shape[1]);
    const DType dtype = detail::widened(patches_.dtype);
    const int64_t size = element_size(dtype);
    gathered_ = detail::Buffer(groups * positions * depth() * size);
    const Matrix matrix(detail::dense_view(gathered_.data(), dtype, {}, {groups, positions, depth()}, {0, 1, 2}), {0},
                        {1}, {2});
    // It takes a few rows at a time, which stay in the cache while the taps fill them in.
    constexpr int64_t rows_at_once = 8;
    const Range all{0, positions};
    const int64_t pieces = all.pieces(rows_at_once);
    parallel_for(groups * pieces, threads_for(2 * static_cast<double>(groups * positions * depth())), [&](int64_t i) {
      const Range rows = all.piece(i % pieces, rows_at_once);
      for (int64_t tap = 0; tap < taps; ++tap) {
        Strided target = matrix.at(i / pieces, rows.begin, tap);
        target.step = taps * size;
        patches_.read(i / pieces, rows, {tap * channels, (tap + 1) * channels}, target);
      }
    });
    matrix_.emplace(matrix, patches_.conjugated);
  }

  View weight_;
  Patches patches_;
  detail::Buffer gathered_;
  std::optional<MatrixFactor> matrix_;
};

void run(const ConvProblem& problem, Accuracy accuracy) {
  if (problem.computed == ConvOperand::weight) {
    const Correlation operands = grouped(problem);
    const Lowered lowered(operands, problem.conjugated == ConvOperand::input);
    const TransposedFactor left(lowered.patches());
    const Matrix outputs = by_position(operands.result);
    const MatrixFactor right(outputs.transposed(), problem.conjugated == ConvOperand::output);
    return multiply({&left, &right, outputs.rows.count(), lowered.filters().transposed()}, accuracy);
  }
  for_each_correlation(problem, [&](const Correlation& correlation) {
    const Lowered lowered(correlation, false);
    const MatrixFactor filters(lowered.filters(), problem.conjugated == ConvOperand::weight);
    multiply({&lowered.patches(), &filters, lowered.depth(), by_position(correlation.result),
              correlation.bias ? by_position(correlation.bias) : Matrix()},
             accuracy);
  });
}

void run_3m(const ConvProblem& problem) {
  run(problem, may_have_lopsided_results(problem) ? Accuracy::elementwise : Accuracy::normwise);
}

bool has_complex_factors(const ConvProblem& problem) {
  const auto fits = [&](ConvOperand operand, const View& view) {
    return operand == problem.computed || is_complex(view.dtype);
  };
  return fits(ConvOperand::input, problem.input) && fits(ConvOperand::weight, problem.weight) &&
         fits(ConvOperand::output, problem.output);
}

/// The phases of a data gradient's stride count as one product, which has all the taps and one phase's positions.
ComplexProductShape product_shape(const ConvProblem& problem) {
  const Shape& weight = problem.weight.shape;
  const int64_t positions = problem.output.count() / weight[0];
  const int64_t outputs = weight[0] / problem.groups;
  const int64_t taps = detail::product(detail::part(weight, 2, 5));
  const DType arithmetic = product_arithmetic({problem.input.dtype, problem.weight.dtype, problem.output.dtype});
  switch (problem.computed) {
    case ConvOperand::weight: return {taps * weight[1], outputs, positions, arithmetic};
    case ConvOperand::input: return {positions, weight[1], taps * outputs, arithmetic};
    default: return {positions, outputs, taps * weight[1], arithmetic};
  }
}

/// The prices are those of the faster of two methods: four real multiplications for a complex one, or Gauss's three
/// (3M). The model of the product says how much dearer the other method is.
template <bool Uses3m>
std::optional<Plan<ConvProblem>> plan(const ConvProblem& problem, double most_cost) {
  const bool allows_3m = problem.accuracy != Accuracy::elementwise && has_complex_factors(problem);
  if ((Uses3m && !allows_3m) || conv_prices.im2col.call.of(problem) > most_cost) return std::nullopt;
  double cost = ConvCost(problem).im2col();
  if (allows_3m && cost <= most_cost) {
    const double ratio = relative_cost_of_3m(product_shape(problem));
    cost *= std::max(1.0, Uses3m ? ratio : 1 / ratio);
  }
  if (cost > most_cost) return std::nullopt;
  return Plan<ConvProblem>{cost, Uses3m ? run_3m : conv_im2col};
}

}  // namespace

void conv_im2col(const ConvProblem& problem) { run(problem, Accuracy::elementwise); }

Implementation<ConvProblem> im2col_conv() { return {"im2col", plan<false>}; }
Implementation<ConvProblem> im2col3m_conv() { return {"im2col3m", plan<true>, Accuracy::checked}; }

}  // namespace argand::kernels::cpu
