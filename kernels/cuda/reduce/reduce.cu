// These are the GPU's reductions: compensated sums, extremes and sums of squared distances, as tree reductions without
// atomics. This file plans their one or two passes, and reduce_kernel.cuh has the kernel. Except in a sum of squared
// distances, the parts of complex numbers are one more dimension that is kept.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/reduce/reduce_kernel.cuh>
#include <argand/kernels/distance.hpp>
#include <argand/kernels/reduce.hpp>

namespace argand::kernels::cuda {
namespace {

/// This is enough to fill the largest cards. It is a constant, so that all cards give the same bits.
constexpr int64_t wanted_blocks = 1024;
/// A thread should have this many terms before they are shared further, within a block and between blocks.
constexpr int64_t terms_per_row = 8;
constexpr int64_t terms_per_share = 16;
/// Reading this much is expected to take less time than a launch.
constexpr int64_t small_input_bytes = 1 << 20;

struct Pass {
  Device device;
  Elements input, centre, values, positions;
  const int64_t* input_positions;
  /// These axes have the operands that the kernel's walks have.
  Axes kept, terms;
  double divisor;
  bool smallest;
};

template <class State>
class ReducePlanner {
 public:
  using T = typename State::Number;

  explicit ReducePlanner(const Pass& pass) : pass_(pass), kept_(pass.kept), terms_(pass.terms) {
    job_.input = pass.input;
    job_.centre = pass.centre;
    job_.input_positions = pass.input_positions;
    job_.outputs_per_pack = 1;
    job_.smallest = pass.smallest;
    has_centre<State> ? pack_distances() : pack();
    arrange_block();
  }

  void run(bool may_share) {
    const int64_t blocks = detail::ceil_div(kept_.count(), job_.columns);
    const int64_t most_shares = std::min(wanted_blocks / blocks, terms_.count() / (job_.rows * terms_per_share));
    if (!may_share || most_shares < 2) return start(kept_, 1, pass_.values, pass_.positions, pass_.divisor);

    // The partial results are dense, in the order of the kept axes.
    const int64_t outputs = pass_.kept.count();
    constexpr bool finds = std::is_same_v<State, Extreme<T>>;
    const detail::Buffer values(most_shares * outputs * number_bytes, pass_.device);
    const detail::Buffer positions(finds ? most_shares * outputs * position_bytes : 0, pass_.device);
    Pass second = pass_;
    second.input = Elements(View{values.data(), detail::dtype_of<T>()});
    second.input_positions = positions.data<int64_t>();
    second.kept = second.terms = Axes();
    for (int i = 0; i < pass_.kept.rank(); ++i) {
      Axis axis = pass_.kept[i];
      axis.strides[in_input] = second.kept.count() * number_bytes;
      second.kept.wrap(axis);
    }
    second.terms.wrap({most_shares, {outputs * number_bytes}});

    Axes shared;
    for (int i = 0; i <= kept_.rank(); ++i) {
      const int64_t inner = shared.count() * job_.outputs_per_pack;
      const Axis axis = i < kept_.rank() ? kept_[i] : Axis{most_shares};
      shared.wrap(
          {axis.size, {axis.strides[in_input], inner * number_bytes, inner * position_bytes, axis.strides[in_centre]}});
    }
    // The shares of a mean are divided at once, exactly, so that they cannot overflow. One share may have nearly all
    // of a sum of squares, so that takes the power of two above the divisor.
    const double early_divisor =
        pass_.divisor >= 1 ? std::ldexp(has_centre<State> ? 2.0 : 1.0, std::ilogb(pass_.divisor)) : 1;
    second.divisor /= early_divisor;
    start(shared, most_shares, second.input, Elements(View{positions.data(), i64}), early_divisor);
    ReducePlanner<std::conditional_t<has_centre<State>, Sum<T>, State>>(second).run(false);
  }

 private:
  static constexpr int64_t number_bytes = sizeof(T);
  static constexpr int64_t position_bytes = sizeof(int64_t);

  static bool can_load_packs(const Elements& from) {
    return from.part == detail::dtype_of<T>() || (std::is_same_v<T, float> && from.part_bytes == 2);
  }

  /// Loads whole packs if the innermost axes allow it: along the outputs, along the terms, or along the terms of two
  /// adjoining outputs.
  void pack() {
    const Elements& input = pass_.input;
    if (!can_load_packs(input) || pass_.input_positions != nullptr) return;
    const int width = pack_bytes / input.part_bytes;
    const Axis& inner = kept_[0];
    const bool adjoin = inner.strides[in_input] == input.part_bytes &&
                        (pass_.values.data == nullptr || inner.strides[in_values] == pass_.values.part_bytes) &&
                        (pass_.positions.data == nullptr || inner.strides[in_positions] == position_bytes);
    const bool along_outputs = adjoin && inner.size % width == 0;
    const int outputs = along_outputs ? width : (adjoin && inner.size == 2 ? 2 : 1);
    const int turns = width / outputs;
    if (!along_outputs && (terms_[0].strides[term_offset] != outputs * input.part_bytes || terms_[0].size % turns != 0))
      return;
    const Axes kept = kept_.in_packs_of(outputs).outer(0);
    const Axes terms = terms_.in_packs_of(turns).outer(0);
    if (reinterpret_cast<std::uintptr_t>(input.data) % pack_bytes != 0 ||
        !kept.keeps_alignment(in_input, 0, pack_bytes) || !terms.keeps_alignment(term_offset, 0, pack_bytes)) {
      return;
    }
    job_.outputs_per_pack = outputs;
    job_.position_step = terms_[0].strides[term_position];
    width_ = width;
    kept_ = kept;
    terms_ = terms;
  }

  /// Loads whole packs along the terms if the input allows it, and the centre does too or stays the same.
  void pack_distances() {
    const Elements& input = pass_.input;
    const Elements& centre = pass_.centre;
    const bool repeats = terms_[0].strides[term_centre] == 0;
    const int width = pack_bytes / (repeats ? input.part_bytes : std::min(input.part_bytes, centre.part_bytes));
    const int parts = input.complex ? 2 : 1;
    if (centre.complex != input.complex || terms_[0].size * parts % width != 0) return;
    const Axes terms = terms_.in_packs_of(width / parts).outer(0);
    const auto allows = [&](const Elements& operand, KeptStride kept_stride, TermStride term_stride) {
      return can_load_packs(operand) && terms_[0].strides[term_stride] == parts * operand.part_bytes &&
             reinterpret_cast<std::uintptr_t>(operand.data) % pack_bytes == 0 &&
             kept_.keeps_alignment(kept_stride, 0, pack_bytes) && terms.keeps_alignment(term_stride, 0, pack_bytes);
    };
    if (!allows(input, in_input, term_offset) || !(repeats || allows(centre, in_centre, term_centre))) return;
    job_.centre_repeats = repeats;
    width_ = width;
    terms_ = terms;
  }

  /// Returns a warp's worth of columns. A small input gets fewer, down to a sector's worth, if the further rows spare
  /// it a second pass.
  int adjoining_columns() const {
    constexpr int sector_bytes = 32;
    const int usual = power_of_two_for(kept_[0].size, 32);
    const int column_bytes = width_ * pass_.input.part_bytes;
    if (kept_.count() * terms_.count() > small_input_bytes / column_bytes) return usual;
    for (int columns = usual; columns * column_bytes >= sector_bytes; columns /= 2) {
      if (terms_.count() < 2 * terms_per_share * (block_threads / columns)) return columns;
    }
    return usual;
  }

  /// Neighbouring threads go along whichever is contiguous, the outputs or the terms.
  void arrange_block() {
    job_.columns_adjoin =
        kept_.rank() > 0 && std::abs(kept_[0].strides[in_input]) < std::abs(terms_[0].strides[term_offset]);
    const int least_columns = job_.columns_adjoin ? adjoining_columns() : 1;
    job_.rows = power_of_two_for(terms_.count() / terms_per_row, block_threads / least_columns);
    job_.columns = block_threads / job_.rows;
  }

  void start(const Axes& kept, int64_t shares, const Elements& values, const Elements& positions, double divisor) {
    job_.values = values;
    job_.positions = positions;
    job_.kept = Walk<4>(kept);
    job_.terms = Walk<3>(terms_);
    job_.columns_per_share = Divider(kept_.count());
    job_.shares = shares;
    job_.divisor = static_cast<T>(divisor);
    void (*kernel)(Reduction<T>) = width_ == 1 ? reduce_kernel<State, 1> : reduce_kernel<State, pack_bytes / sizeof(T)>;
    if constexpr (std::is_same_v<T, float>) {
      if (width_ == 8) kernel = reduce_kernel<State, 8>;
    }
    launch_blocks(pass_.device, kernel, job_, detail::ceil_div(job_.kept.count, job_.columns),
                  job_.rows > 1 ? sizeof(State) * block_threads * job_.outputs_per_pack : 0);
  }

  const Pass& pass_;
  Axes kept_, terms_;
  int width_ = 1;
  Reduction<T> job_{};
};

Pass first_pass(const ReduceProblem& problem) {
  const View& input = problem.input;
  const View& output = problem.output;
  const bool sums = problem.reducer == Reducer::sum;
  const bool finds = problem.reducer == Reducer::argmax || problem.reducer == Reducer::argmin;
  Pass pass{};
  pass.device = output.device;
  pass.input = Elements(input.plane(0));
  (finds ? pass.positions : pass.values) = Elements(output.plane(0));
  pass.divisor = problem.divisor;
  pass.smallest = problem.reducer == Reducer::min || problem.reducer == Reducer::argmin;

  Shape reduced = input.shape;
  for (int dim = 0; dim < input.rank(); ++dim) reduced[dim] = output.shape[dim] == 1 ? input.shape[dim] : 1;
  const Shape position_strides = detail::dense_strides(reduced, detail::row_major_order(input.rank()));
  pass.kept.wrap({detail::parts(input.dtype), {pass.input.part_bytes, pass.values.part_bytes}});
  const Shape order = input.order();
  for (int i = input.rank() - 1; i >= 0; --i) {
    const int64_t dim = order[i];
    const int64_t from = input.strides[dim] * element_size(input.dtype);
    const int64_t to = output.strides[dim] * element_size(output.dtype);
    pass.kept.wrap({output.shape[dim], {from, finds ? 0 : to, finds ? to : 0}});
    pass.terms.wrap({reduced[dim], {from, sums ? 0 : position_strides[dim]}});
  }
  return pass;
}

template <template <class> class State>
void reduce_with(const ReduceProblem& problem) {
  const Pass pass = first_pass(problem);
  const DType from = real_dtype(problem.input.dtype);
  const DType to = real_dtype(problem.output.dtype);
  if (from == f64 || to == f64) return ReducePlanner<State<double>>(pass).run(true);
  if (is_floating(from) || is_floating(to)) return ReducePlanner<State<float>>(pass).run(true);
  ReducePlanner<State<int64_t>>(pass).run(true);
}

}  // namespace

void reduce_tree(const ReduceProblem& problem) {
  problem.reducer == Reducer::sum ? reduce_with<Sum>(problem) : reduce_with<Extreme>(problem);
}

void distance_tree(const DistanceProblem& problem) {
  const auto& [input, centre, output, divisor] = problem;
  Pass pass{};
  pass.device = output.device;
  pass.input = Elements(input);
  pass.centre = Elements(centre);
  pass.values = Elements(output);
  pass.divisor = divisor;
  const Shape order = input.order();
  for (int i = input.rank() - 1; i >= 0; --i) {
    const int64_t dim = order[i];
    const auto step_of = [dim](const View& view) { return view.strides[dim] * element_size(view.dtype); };
    pass.kept.wrap({output.shape[dim], {step_of(input), step_of(output), 0, step_of(centre)}});
    pass.terms.wrap({output.shape[dim] == 1 ? input.shape[dim] : 1, {step_of(input), 0, step_of(centre)}});
  }
  if (output.dtype == f64) return ReducePlanner<Distances<double>>(pass).run(true);
  ReducePlanner<Distances<float>>(pass).run(true);
}

}  // namespace argand::kernels::cuda
