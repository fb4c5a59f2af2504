// These kernels pool directly. A thread takes one result, or a share of its window if that is large and the results are
// few. Later launches then merge the shares, in an order that depends on the sizes alone.
#pragma once

#include <argand/kernels/cuda/support/field.cuh>
#include <argand/kernels/cuda/support/sum.cuh>
#include <argand/kernels/math/pool_window.hpp>

namespace argand::kernels::cuda {

/// The number of shares that one thread merges.
inline constexpr int merged_shares = 64;

/// A Span is the positions first, first + step, ... below `end`.
template <class Index>
struct Span {
  Index first, end, step;
};

template <class Index>
struct Pool {
  using Window = BasicPoolWindow<Index>;

  ARGAND_LANE Window window(int axis, Index position) const {
    return axis < first_axis ? Window{0, 1, 1} : axes[axis].window(position, inputs[axis], outputs[axis]);
  }
  ARGAND_LANE Index divisor_at(Index d, Index h, Index w) const {
    return common_divisor != 0 ? common_divisor : window(0, d).divisor * window(1, h).divisor * window(2, w).divisor;
  }
  /// Returns the row-major position within the input's [D, H, W].
  ARGAND_LANE Index position_of(Index d, Index h, Index w) const { return (d * inputs[1] + h) * inputs[2] + w; }

  Field<Index> input, output, indices;
  BasicPoolAxis<Index, Divisor<Index>> axes[3];
  Divisor<Index> inputs[3], outputs[3];
  /// The axes before this one have a single position.
  int first_axis;
  /// The divisor of every window's average, or 0 if they differ.
  Index common_divisor;
  /// Whether rows are read in aligned words of two elements. Otherwise a stride of 2 would use half of each sector.
  bool in_pairs;
  Sites<Index> results;
  Index items;
  /// The number of threads that share a window: in all, and along each axis.
  Divisor<Index> shares, shares_along[3];
  /// How many results lie between an item and that of the next share.
  Divisor<Index> interleaved;
  /// The states of the shares are [shares, results]. A pointer is null where a kernel reads the input or writes the
  /// result.
  void *shares_read, *shares_written;
};

/// Calls `visit(element, d, h, w)` for a box of one sample's channel, in row-major order.
template <class Access, class Index, class Visit>
ARGAND_LANE void for_each_in_box(const Field<Index>& field, const Site<Index>& site, const Span<Index> (&box)[3],
                                 bool in_pairs, Visit visit) {
#pragma unroll 1
  for (Index d = box[0].first; d < box[0].end; d += box[0].step) {
#pragma unroll 1
    for (Index h = box[1].first; h < box[1].end; h += box[1].step) {
      const Index row = field.offset(site.sample, site.channel, d, h);
      if constexpr (Access::has_pairs) {
        if (in_pairs) {
#pragma unroll 1
          for (Index w = box[2].first & ~1; w < box[2].end; w += 2 * box[2].step) {
            const auto pair = Access::template load_run<2>(Access::address(field, row + w));
            if (w >= box[2].first) visit(pair.get(0), d, h, w);
            if (w + 1 < box[2].end) visit(pair.get(1), d, h, w + 1);
          }
          continue;
        }
      }
#pragma unroll 1
      for (Index w = box[2].first; w < box[2].end; w += box[2].step) {
        visit(Access::load(field, row + w * field.strides[4]), d, h, w);
      }
    }
  }
}

template <class Index>
ARGAND_LANE void covering_box(const Pool<Index>& job, const Site<Index>& site, Span<Index> (&box)[3]) {
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    box[axis] = {0, 1, 1};
    if (axis < job.first_axis) continue;
    const auto outputs = job.axes[axis].covering(site.at[axis], job.inputs[axis], job.outputs[axis]);
    box[axis] = {outputs.first, outputs.first + outputs.count, 1};
  }
}

// These accumulators hold the partial result of some elements of a window.

template <class Z>
struct Average {
  template <class Access, class Index>
  static ARGAND_LANE Average of(const Pool<Index>& job, const Site<Index>& site, const Span<Index> (&box)[3]) {
    auto total = CompensatedSum<Z>::of({});
    for_each_in_box<Access>(job.input, site, box, job.in_pairs,
                            [&](Z z, Index /*d*/, Index /*h*/, Index /*w*/) { total.merge(CompensatedSum<Z>::of(z)); });
    return {total};
  }
  ARGAND_LANE void merge(const Average& other) { sum.merge(other.sum); }
  template <class Access, class Index>
  ARGAND_LANE void write(const Pool<Index>& job, const Site<Index>& site) const {
    const auto divisor = static_cast<typename Access::T>(job.divisor_at(site.at[0], site.at[1], site.at[2]));
    Access::store(job.output, job.output.offset(site), sum.divided_by(divisor));
  }

  CompensatedSum<Z> sum;
};

template <class T, class Z>
struct Maximum {
  template <class Access, class Index>
  static ARGAND_LANE Maximum of(const Pool<Index>& job, const Site<Index>& site, const Span<Index> (&box)[3]) {
    Z best{};
    T best_key = 0;
    Index best_position = -1;
    for_each_in_box<Access>(job.input, site, box, job.in_pairs, [&](Z z, Index d, Index h, Index w) {
      T candidate = 0;
      if constexpr (std::is_same_v<Z, T>) {
        candidate = z;
      } else {
        candidate = modulus(z);
      }
      if (best_position >= 0 && !beats(candidate, best_key)) return;
      best = z;
      best_key = candidate;
      best_position = job.position_of(d, h, w);
    });
    return {best, best_key, best_position};
  }
  static ARGAND_LANE bool beats(T a, T b) { return !is_nan(b) && !(a <= b); }
  ARGAND_LANE void merge(const Maximum& other) {
    if (other.position < 0) return;
    if (position < 0 || (other.position < position ? !beats(key, other.key) : beats(other.key, key))) *this = other;
  }
  template <class Access, class Index>
  ARGAND_LANE void write(const Pool<Index>& job, const Site<Index>& site) const {
    Access::store(job.output, job.output.offset(site), value);
    if (job.indices.data == nullptr) return;
    std::byte* address = job.indices.data + job.indices.in_bytes(job.indices.offset(site));
    if (job.indices.part == i32) {
      as<std::int32_t>(address) = static_cast<std::int32_t>(position);
    } else {
      as<int64_t>(address) = position;
    }
  }

  Z value;
  T key;
  /// The position is -1 for a share without elements.
  int64_t position;
};

template <class Access, class State, class Index = typename Access::Index>
ARGAND_KERNEL pool_kernel(const __grid_constant__ Pool<Index> job) {
  for (auto item = static_cast<Index>(first_item()); item < job.items; item += static_cast<Index>(item_step())) {
    Index result = item;
    Index share = 0;
    if (job.shares > 1) {
      const Index inner = peel(result, job.interleaved);
      share = peel(result, job.shares);
      result = result * job.interleaved + inner;
    }
    const Site<Index> site = job.results[result];
    Span<Index> box[3];
    Index rest = share;
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      const auto window = job.window(axis, site.at[axis]);
      const Index dilation = job.axes[axis].dilation;
      box[axis] = {window.first, window.first + (window.count - 1) * dilation + 1, dilation * job.shares_along[axis]};
      const Index skipped = rest > 0 ? peel(rest, job.shares_along[axis]) : 0;
      if (skipped == 0) continue;
      box[axis].first =
          axis == 2 && job.in_pairs ? (window.first & ~1) + 2 * skipped : window.first + skipped * dilation;
    }
    const State state = State::template of<Access>(job, site, box);
    if (job.shares_written == nullptr) {
      state.template write<Access>(job, site);
    } else {
      static_cast<State*>(job.shares_written)[share * job.results.count + result] = state;
    }
  }
}

template <class Access, class State>
ARGAND_KERNEL pool_merge_kernel(const __grid_constant__ Pool<int64_t> job) {
  for (int64_t item = first_item(); item < job.items; item += item_step()) {
    // The item is the first of the shares, which lie all items apart.
    const State* states = static_cast<const State*>(job.shares_read);
    State state = states[item];
    for (int64_t next = item + job.items; next < job.shares * job.results.count; next += job.items) {
      state.merge(states[next]);
    }
    if (job.shares_written == nullptr) {
      state.template write<Access>(job, job.results[item]);
    } else {
      static_cast<State*>(job.shares_written)[item] = state;
    }
  }
}

template <class Access, class Index = typename Access::Index>
ARGAND_KERNEL pool_average_gradient_kernel(const __grid_constant__ Pool<Index> job) {
  using T = typename Access::T;
  using Z = typename Access::Z;
  for (auto item = static_cast<Index>(first_item()); item < job.items; item += static_cast<Index>(item_step())) {
    const Site<Index> site = job.results[item];
    Span<Index> box[3];
    covering_box(job, site, box);
    auto sum = CompensatedSum<Z>::of({});
    for_each_in_box<Access>(job.output, site, box, job.in_pairs, [&](Z cotangent, Index d, Index h, Index w) {
      if (job.common_divisor == 0) cotangent = cotangent / static_cast<T>(job.divisor_at(d, h, w));
      sum.merge(CompensatedSum<Z>::of(cotangent));
    });
    const auto divisor = static_cast<T>(job.common_divisor == 0 ? 1 : job.common_divisor);
    Access::store(job.input, job.input.offset(site), sum.divided_by(divisor));
  }
}

/// Each input asks the windows that may hold it whether it won, so nothing is sorted or added atomically.
template <class Access, class Index = typename Access::Index>
ARGAND_KERNEL pool_max_gradient_kernel(const __grid_constant__ Pool<Index> job) {
  using Z = typename Access::Z;
  for (auto item = static_cast<Index>(first_item()); item < job.items; item += static_cast<Index>(item_step())) {
    const Site<Index> site = job.results[item];
    const Index position = job.position_of(site.at[0], site.at[1], site.at[2]);
    Span<Index> box[3];
    covering_box(job, site, box);
    Z sum{};
    for_each_in_box<Access>(job.output, site, box, false, [&](Z cotangent, Index d, Index h, Index w) {
      const int64_t offset = job.indices.in_bytes(job.indices.offset(site.sample, site.channel, d, h, w));
      // A position that fits 32 bits is in the first half of an i64.
      const Index winner =
          sizeof(Index) == 4 ? as<Index>(job.indices.data + offset) : loaded<int64_t>(job.indices, offset);
      sum = sum + zero_where(winner != position, cotangent);
    });
    Access::store(job.input, job.input.offset(site), sum);
  }
}

}  // namespace argand::kernels::cuda
