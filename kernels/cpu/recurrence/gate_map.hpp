#pragma once

#include <argand/core/allocator.hpp>
#include <argand/kernels/cpu/recurrence/sequence_kernels.hpp>
#include <argand/kernels/recurrence.hpp>

#include <array>
#include <memory>
#include <span>

namespace argand::kernels::cpu {

/// Returns a layout without data, for rows of so many real and imaginary parts. Rows lie an odd number of cache lines
/// apart, which spreads them over all sets.
template <class T>
PlanarRows<T> planar_layout(int64_t real, int64_t imaginary) {
  constexpr int64_t line = 64 / sizeof(T);
  const int64_t width = sequence_kernels<T>().cell_width;
  const auto room = [&](int64_t count) { return count == 0 ? 0 : detail::round_up(count + width, line); };
  return {nullptr, (room(real) + room(imaginary)) | line, room(real)};
}

/// One affine map of a recurrent layer, with its weight packed for the problem's pass.
///
/// A complex map is up to four real ones, each from a plane of the operand to a plane of the sums. Those that a real
/// weight or operand lacks are left out, and those to the imaginary plane take only the candidate's rows of the weight.
template <class T>
class GateMap {
 public:
  /// `sums` is the layout of the sums and their cotangents.
  GateMap(const RecurrenceProblem& problem, const GateWeights& weights, DType operand, const PlanarRows<T>& sums);

  /// Returns the multiply-adds of vectors that a product takes for each row.
  int64_t row_cost() const { return weight_numbers_ / kernels_.lanes; }

  /// Computes sums = operand x weight + bias. Only the forward pass may call it.
  void apply(const PlanarRows<T>& operand, int64_t rows, const PlanarRows<T>& sums) const;
  /// Computes the operand's cotangent, or adds to it. Only the gradient may call it.
  void pull_back(const PlanarRows<T>& for_sums, int64_t rows, const PlanarRows<T>& for_operand, bool adds) const;

  /// The parameters' gradients are summed in an array of this many numbers, which starts as zeros.
  int64_t gradient_numbers() const { return (weights_.for_weight ? weight_numbers_ : 0) + sums_.row_step; }
  void add_gradients(const PlanarRows<T>& operand, const PlanarRows<T>& for_sums, int64_t rows, T* totals) const;
  void store_gradients(const T* totals) const;

 private:
  /// One real map.
  struct Term {
    int weight_part() const { return operand_part ^ sum_part; }
    T sign() const { return operand_part > sum_part ? -1 : 1; }

    int operand_part;
    int sum_part;
    /// Where its panels start, with the sums along the vectors and with the features along them.
    int64_t start;
    int64_t transposed_start;
  };

  std::span<const Term> terms() const { return {terms_.data(), term_count_}; }
  /// Returns the rows of the weight that a plane of the sums takes.
  Range rows_for(int sum_part) const { return sum_part == 0 ? Range{0, columns_} : Range{2 * units_, 3 * units_}; }
  int64_t vectors(int64_t numbers) const { return detail::ceil_div(numbers, kernels_.lanes); }
  void multiply(const VectorProduct<T>& product, int64_t columns) const;
  void pack(T* panels, bool transposed) const;
  const T* packed_weight(bool transposed);
  void load_bias();

  const SequenceKernels<T>& kernels_ = sequence_kernels<T>();
  const GateWeights& weights_;
  PlanarRows<T> sums_;
  DType arithmetic_;
  int sum_parts_;
  int64_t units_;
  int64_t columns_;
  int64_t features_;
  std::array<Term, 4> terms_{};
  std::size_t term_count_ = 0;
  int64_t weight_numbers_ = 0;
  int64_t transposed_numbers_ = 0;

  std::shared_ptr<const detail::Buffer> kept_panels_;
  detail::Buffer own_panels_;
  const T* panels_ = nullptr;
  /// The bias is one row of sums.
  detail::Buffer bias_;
};

extern template class GateMap<float>;
extern template class GateMap<double>;

}  // namespace argand::kernels::cpu
