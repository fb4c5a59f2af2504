// The rows of a batch never meet, so each thread takes its own through the whole sequence. If there are too few for
// that, the threads share each step instead. Products that need not wait for the previous step are done for a block of
// time at once: the input's share of the sums, and the gradients of the input and the parameters.
#include <argand/kernels/cpu/recurrence/flush_to_zero.hpp>
#include <argand/kernels/cpu/recurrence/fused_sequence.hpp>
#include <argand/kernels/cpu/recurrence/gate_map.hpp>
#include <argand/kernels/cpu/recurrence/timeline.hpp>
#include <argand/kernels/long_sums.hpp>

#include <algorithm>
#include <utility>

namespace argand::kernels::cpu {
namespace {

/// Hands out rows from one allocation, which starts as zeros so that spare lanes compute on ordinary numbers.
template <class T>
class RowArena {
 public:
  explicit RowArena(int64_t numbers) : buffer_(numbers * sizeof(T)), next_(buffer_.data<T>()) {
    std::fill_n(next_, numbers, T{0});
  }

  PlanarRows<T> take(PlanarRows<T> layout, int64_t rows) {
    layout.data = std::exchange(next_, next_ + rows * layout.row_step);
    return layout;
  }

 private:
  detail::Buffer buffer_;
  T* next_;
};

template <class T>
class FusedSequence {
 public:
  explicit FusedSequence(const RecurrenceProblem& problem)
      : problem_(problem),
        complex_(is_complex(problem.state_dtype())),
        sums_layout_(planar_layout<T>(problem.from_hidden.weight.shape[0], complex_ ? problem.units() : 0)),
        state_layout_(planar_layout<T>(problem.units(), complex_ ? problem.units() : 0)),
        input_layout_(planar_layout<T>(problem.features(), is_complex(problem.input.dtype) ? problem.features() : 0)),
        from_input_(problem, problem.from_input, problem.input.dtype, sums_layout_),
        from_hidden_(problem, problem.from_hidden, problem.state_dtype(), sums_layout_),
        cells_(sequence_kernels<T>().cells(problem.kind, complex_, problem.is_gradient)),
        cell_cost_(100 * detail::ceil_div(problem.units() * (complex_ ? 2 : 1), sequence_kernels<T>().lanes)),
        input_(problem.input, problem.reversed),
        states_(problem.states, problem.reversed),
        sums_(problem.sums, problem.reversed) {
    const int64_t batch = problem.batch();
    tasks_ = task_count();
    // Each task takes its rows in equal groups.
    const int64_t task_rows = detail::ceil_div(batch, tasks_);
    group_rows_ = detail::ceil_div(task_rows, detail::ceil_div(task_rows, most_group_rows));
    block_steps_ = std::min(problem.length(), most_block_rows / group_rows_);
  }

  void forward() const {
    const FlushToZero flushing;
    parallel_for(tasks_, tasks_, [&](int64_t task) { forward(rows_of(task)); });
  }

  void backward() const {
    // A long sequence has a second level of totals, so that no running sum takes too many terms.
    const int64_t groups = Range{0, detail::ceil_div(problem_.batch(), tasks_)}.pieces(group_rows_);
    const int64_t levels = groups * steps().pieces(block_steps_) > most_additions ? 2 : 1;
    const int64_t numbers = gradient_numbers();
    const int64_t pitch = detail::round_up(levels * numbers, 128 / sizeof(T));
    const detail::Buffer buffer(tasks_ * pitch * sizeof(T));
    T* totals = buffer.data<T>();
    {
      const FlushToZero flushing;
      parallel_for(tasks_, tasks_, [&](int64_t task) {
        T* own = totals + task * pitch;
        std::fill_n(own, levels * numbers, T{0});
        backward(rows_of(task), own, own + (levels - 1) * numbers);
      });
    }
    for (int64_t task = 1; task < tasks_; ++task) move_terms(totals + task * pitch, totals);
    from_input_.store_gradients(totals);
    from_hidden_.store_gradients(totals + from_input_.gradient_numbers());
  }

 private:
  /// A group's states and sums are to stay near the core, and a block's rows are the terms of one running sum.
  static constexpr int64_t most_group_rows = 48;
  static constexpr int64_t most_block_rows = most_additions;

  Range steps() const { return {0, problem_.length()}; }
  Range rows_of(int64_t task) const {
    return {problem_.batch() * task / tasks_, problem_.batch() * (task + 1) / tasks_};
  }
  int64_t gradient_numbers() const { return from_input_.gradient_numbers() + from_hidden_.gradient_numbers(); }

  int task_count() const {
    const int64_t batch = problem_.batch();
    const int64_t row_cost = from_input_.row_cost() + from_hidden_.row_cost() + cell_cost_;
    const int threads = threads_for(static_cast<double>(problem_.length() * batch) * static_cast<double>(row_cost));
    const int64_t tasks = std::min<int64_t>(threads, batch);
    // Each task reads all of the weights in each step, and sums their gradients by itself.
    constexpr int64_t cached_bytes = 256 << 10;
    constexpr int64_t least_rows = 8;
    constexpr int64_t most_gradient_bytes = 100'000'000;
    const int64_t weight_bytes = from_hidden_.row_cost() * sequence_kernels<T>().lanes * sizeof(T);
    const bool starves = weight_bytes > cached_bytes && batch < least_rows * threads;
    const bool overflows = tasks * gradient_numbers() * int64_t{sizeof(T)} > most_gradient_bytes;
    return starves || overflows ? 1 : static_cast<int>(tasks);
  }

  /// Adds partial gradients to others, and leaves zeros in their place.
  void move_terms(T* from, T* to) const {
    for (int64_t i = 0, count = gradient_numbers(); i < count; ++i) to[i] += std::exchange(from[i], 0);
  }

  void run_cells(const CellRows<T>& operands, int64_t rows) const {
    parallel_ranges(rows, 1, threads_for(static_cast<double>(rows * cell_cost_)),
                    [&](Range some) { cells_(operands, some); });
  }

  /// Returns operands with the parts of a state, which lie as a Timeline's steps do.
  CellRows<T> with_state(const PlanarRows<T>& state, int64_t rows) const {
    return {.units = problem_.units(), .state = {state, state.from(rows)}};
  }

  void forward(Range own) const {
    const int64_t block_rows = block_steps_ * group_rows_;
    RowArena<T> arena(block_rows * (input_layout_.row_step + sums_layout_.row_step) +
                      group_rows_ * (sums_layout_.row_step + 2 * state_layout_.row_step));
    const PlanarRows<T> input = arena.take(input_layout_, block_rows);
    const PlanarRows<T> projected = arena.take(sums_layout_, block_rows);
    const PlanarRows<T> products = arena.take(sums_layout_, group_rows_);
    const PlanarRows<T> state = arena.take(state_layout_, 2 * group_rows_);
    const Timeline output(problem_.output, problem_.reversed);
    const Range parts{0, problem_.state_parts()};

    for (int64_t group = 0; group < own.pieces(group_rows_); ++group) {
      const Range rows = own.piece(group, group_rows_);
      Timeline(problem_.initial, false).transfer(Timeline::into_planes, parts, rows, state);
      states_.first_state().transfer(Timeline::out_of_planes, parts, rows, state);
      CellRows<T> operands = with_state(state, rows.size());
      operands.from_hidden = products;
      for (int64_t i = 0; i < steps().pieces(block_steps_); ++i) {
        const Range block = steps().piece(i, block_steps_);
        input_.transfer(Timeline::into_planes, block, rows, input);
        from_input_.apply(input, block.size() * rows.size(), projected);
        for (int64_t step = block.begin; step < block.end; ++step) {
          from_hidden_.apply(state, rows.size(), products);
          operands.from_input = projected.from((step - block.begin) * rows.size());
          operands.output = output.rows<T>(step, rows.begin, 1);
          operands.sums = sums_.rows<T>(step, rows.begin, 1);
          operands.after = states_.rows<T>(step + 1, rows.begin, 1);
          run_cells(operands, rows.size());
        }
      }
      Timeline(problem_.last, false).transfer(Timeline::out_of_planes, parts, rows, state);
    }
  }

  /// Blocks add their gradients to `recent`, which is moved into `totals` now and then unless they are one array.
  void backward(Range own, T* totals, T* recent) const {
    const bool is_gru = problem_.kind == CellKind::gru;
    const int64_t block_rows = block_steps_ * group_rows_;
    const int64_t sum_rows = (is_gru ? 2 : 1) * block_rows;
    RowArena<T> arena(block_rows * input_layout_.row_step + sum_rows * sums_layout_.row_step +
                      (2 * block_rows + 2 * group_rows_) * state_layout_.row_step);
    const PlanarRows<T> input = arena.take(input_layout_, block_rows);
    const PlanarRows<T> for_products = arena.take(sums_layout_, block_rows);
    const PlanarRows<T> for_projected = is_gru ? arena.take(sums_layout_, block_rows) : for_products;
    const PlanarRows<T> earlier = arena.take(state_layout_, block_rows);
    const PlanarRows<T> copied = arena.take(state_layout_, block_rows);
    const PlanarRows<T> for_state = arena.take(state_layout_, 2 * group_rows_);
    const Timeline for_output(problem_.for_output, problem_.reversed);
    // Any other cotangent is copied block by block, and a missing one is the zeros that `copied` starts as.
    const bool reads_in_place = problem_.for_output && problem_.for_output.strides[2] == 1;
    const Range parts{0, problem_.state_parts()};

    int64_t blocks = 0;
    for (int64_t group = 0; group < own.pieces(group_rows_); ++group) {
      const Range rows = own.piece(group, group_rows_);
      std::fill_n(for_state.data, 2 * group_rows_ * for_state.row_step, T{0});
      Timeline(problem_.for_last, false).transfer(Timeline::into_planes, parts, rows, for_state);
      CellRows<T> operands = with_state(for_state, rows.size());
      for (int64_t i = steps().pieces(block_steps_) - 1; i >= 0; --i) {
        const Range block = steps().piece(i, block_steps_);
        if (problem_.for_output && !reads_in_place) {
          for_output.gather(block, rows, ElementRows<T>{copied.data, copied.row_step});
        }
        for (int64_t step = block.end - 1; step >= block.begin; --step) {
          const int64_t row = (step - block.begin) * rows.size();
          operands.from_input = for_projected.from(row);
          operands.from_hidden = for_products.from(row);
          operands.output = reads_in_place ? for_output.rows<T>(step, rows.begin, -1)
                                           : ElementRows<T>{copied.from(row).data, copied.row_step};
          operands.sums = sums_.rows<T>(step, rows.begin, -1);
          operands.before = states_.rows<T>(step, rows.begin, -1);
          if (!is_gru) operands.after = states_.rows<T>(step + 1, rows.begin, 0);
          run_cells(operands, rows.size());
          // A GRU's cells have left the share that bypasses the weight.
          if (step > 0 || problem_.for_initial) {
            from_hidden_.pull_back(operands.from_hidden, rows.size(), for_state, is_gru);
          }
        }

        const int64_t count = block.size() * rows.size();
        if (problem_.from_hidden.for_weight) states_.transfer(Timeline::into_planes, block, rows, earlier);
        from_hidden_.add_gradients(earlier, for_products, count, recent + from_input_.gradient_numbers());
        if (problem_.from_input.for_weight) input_.transfer(Timeline::into_planes, block, rows, input);
        from_input_.add_gradients(input, for_projected, count, recent);
        if (recent != totals && ++blocks % most_additions == 0) move_terms(recent, totals);
        if (!problem_.for_input) continue;
        from_input_.pull_back(for_projected, count, input, false);
        Timeline(problem_.for_input, problem_.reversed).transfer(Timeline::out_of_planes, block, rows, input);
      }
      Timeline(problem_.for_initial, false).transfer(Timeline::out_of_planes, parts, rows, for_state);
    }
    if (recent != totals) move_terms(recent, totals);
  }

  const RecurrenceProblem& problem_;
  bool complex_;
  PlanarRows<T> sums_layout_;
  PlanarRows<T> state_layout_;
  PlanarRows<T> input_layout_;
  GateMap<T> from_input_;
  GateMap<T> from_hidden_;
  typename SequenceKernels<T>::Cells cells_;
  /// The cycles that the cells of one row take.
  int64_t cell_cost_;
  Timeline input_;
  Timeline states_;
  Timeline sums_;
  int tasks_ = 1;
  int64_t group_rows_ = 0;
  int64_t block_steps_ = 0;
};

template <class T>
void run_fused(const RecurrenceProblem& problem) {
  const FusedSequence<T> sequence(problem);
  problem.is_gradient ? sequence.backward() : sequence.forward();
}

}  // namespace

void recur_fused(const RecurrenceProblem& problem) {
  real_dtype(problem.state_dtype()) == f64 ? run_fused<double>(problem) : run_fused<float>(problem);
}

}  // namespace argand::kernels::cpu
