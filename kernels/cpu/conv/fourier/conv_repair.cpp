#include <argand/kernels/cpu/conv/correlation.hpp>
#include <argand/kernels/cpu/conv/fourier/conv_repair.hpp>
#include <argand/kernels/cpu/conv/fourier/selected_rows.hpp>
#include <argand/kernels/real_time.hpp>

namespace argand::kernels::cpu {
namespace {

using detail::Buffer;

/// Collects rows, and hands them on whenever it is full.
template <class Flush>
class RowQueue {
 public:
  RowQueue(int64_t capacity, const Flush& flush)
      : rows_(capacity * element_size(i64)), capacity_(capacity), flush_(flush) {}

  void push(int64_t row) {
    rows_.data<int64_t>()[count_++] = row;
    if (count_ == capacity_) flush();
  }
  /// The rows come as the first `count` entries of a span of the full capacity.
  void flush() {
    if (count_ > 0) flush_(std::span(rows_.data<int64_t>(), capacity_), std::exchange(count_, 0));
  }

 private:
  Buffer rows_;
  int64_t capacity_;
  int64_t count_ = 0;
  const Flush& flush_;
};

/// Computes chosen rows of one correlation's result.
class Repair {
 public:
  Repair(const ConvProblem& problem, const Correlation& correlation)
      : problem_(problem),
        correlation_(correlation),
        patches_(correlation, false),
        arithmetic_(product_arithmetic({problem.input.dtype, problem.weight.dtype, problem.output.dtype})),
        channels_(correlation.weight.shape[1]) {}

  /// Calls `list(push)`, which pushes the rows. They are stored only if `keep` is set.
  template <class List>
  void run(int64_t group, bool keep, const List& list) const {
    constexpr int64_t most_bytes = 2 << 20;
    constexpr int64_t real_time_rows = 24;
    const int64_t row_bytes = channels_ * element_size(complex_dtype(arithmetic_));
    const int64_t capacity =
        is_real_time() ? real_time_rows : std::clamp<int64_t>(most_bytes / row_bytes, 256, 1 << 14);
    const auto flush = [&](std::span<int64_t> rows, int64_t count) {
      // In real time every product has one shape, so that each finds the memory of the last.
      if (is_real_time()) std::ranges::fill(rows.subspan(count), rows[0]);
      if (!is_real_time()) rows = rows.first(count);
      const Buffer sums(std::ssize(rows) * row_bytes);
      multiply_rows(group, rows, sums.data());
      if (keep) store(group, rows.first(count), sums.data());
    };
    RowQueue queue(capacity, flush);
    list([&](int64_t row) { queue.push(row); });
    queue.flush();
  }

 private:
  void multiply_rows(int64_t group, std::span<const int64_t> rows, std::byte* sums) const {
    const int64_t count = std::ssize(rows);
    const SelectedRows left(patches_, group, rows);
    const MatrixFactor right(Matrix(correlation_.weight.slice(0, group, 1), {0}, {1}, {3, 4, 5, 2}),
                             problem_.conjugated == ConvOperand::weight);
    Product product{&left, &right, patches_.depth(),
                    packed_matrix(sums, complex_dtype(arithmetic_), count, channels_, channels_)};
    if (problem_.bias) {
      const View bias = problem_.bias.slice(0, group * channels_, channels_);
      product.bias = Matrix(bias.broadcast_to({1, count, channels_}), {0}, {1}, {2});
    }
    // The tiles ran, so the parts of the operands are balanced enough for three multiplications.
    const bool in_planes = !is_real_time() && relative_cost_of_3m({count, channels_, product.depth, arithmetic_}) < 1;
    multiply(product, in_planes ? Accuracy::normwise : Accuracy::elementwise);
  }

  void store(int64_t group, std::span<const int64_t> rows, std::byte* sums) const {
    const Matrix result = by_position(correlation_.result);
    const Strided source = packed(sums, complex_dtype(arithmetic_), channels_);
    for_each_run(rows, [&](int64_t i, Range run) { result.write(group, run, {0, channels_}, source.at(i, 0)); });
  }

  const ConvProblem& problem_;
  const Correlation& correlation_;
  Patches patches_;
  DType arithmetic_;
  int64_t channels_;
};

/// Returns the row of a correlation's result that holds a position of the problem's result, if any does.
std::optional<int64_t> row_of(const ConvProblem& problem, const Correlation& correlation, int64_t sample,
                              const Triple& position) {
  int64_t row = sample;
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t stride = problem.axes[axis].stride;
    if (position[axis] % stride != correlation.phase[axis]) return std::nullopt;
    row = row * correlation.result.shape[3 + axis] + position[axis] / stride;
  }
  return row;
}

}  // namespace

void repair_positions(const ConvProblem& problem, const PositionSet& positions) {
  if (positions.empty()) return;
  const auto repair = [&](const Correlation& correlation) {
    const bool is_whole = correlation.result.count() == problem.result().count();
    const Repair rows(problem, correlation);
    for (int64_t group = 0; group < problem.groups; ++group) {
      rows.run(group, true, [&](const auto& push) {
        positions.for_each(group, [&](int64_t index) {
          if (is_whole) return push(index);
          const auto [sample, position] = positions.locate(index);
          if (const std::optional<int64_t> row = row_of(problem, correlation, sample, position)) push(*row);
        });
      });
    }
  };
  for_each_correlation(problem, std::cref(repair));  // a copy would go to the heap
}

void warm_up_repair(const ConvProblem& problem) {
  const auto warm_up = [&](const Correlation& correlation) {
    Repair(problem, correlation).run(0, false, [](const auto& push) { push(0); });
  };
  for_each_correlation(problem, std::cref(warm_up));
}

void add_to_weight_gradient(const ConvProblem& problem, int64_t group, const PositionSet& positions) {
  if (positions.empty()) return;
  const Correlation operands = grouped(problem);
  const Patches patches(operands, problem.conjugated == ConvOperand::input);
  const MatrixFactor outputs(by_position(operands.result), problem.conjugated == ConvOperand::output);
  const Matrix gradient(operands.weight.slice(0, group, 1), {0}, {3, 4, 5, 2}, {1});
  const DType dtype =
      complex_dtype(product_arithmetic({problem.input.dtype, problem.weight.dtype, problem.output.dtype}));
  const int64_t channels = gradient.columns.count();
  const auto add = [&](std::span<int64_t> rows, int64_t count) {
    const SelectedRows inputs(patches, group, rows.first(count));
    const SelectedRows cotangents(outputs, group, rows.first(count));
    const TransposedFactor left(inputs);
    const TransposedFactor right(cotangents);
    const Buffer before(patches.depth() * channels * element_size(dtype));
    gradient.read(0, {0, patches.depth()}, {0, channels}, packed(before.data(), dtype, channels));
    multiply(
        {&left, &right, count, gradient, packed_matrix(before.data(), dtype, patches.depth(), channels, channels)});
  };
  RowQueue queue(1 << 16, add);
  positions.for_each(group, [&](int64_t index) { queue.push(index); });
  queue.flush();
}

}  // namespace argand::kernels::cpu
