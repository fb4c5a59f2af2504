// These are the kernels of im2col and of its transpose, col2im. columns.hpp gives the layout.
#include <argand/kernels/cuda/conv/columns.hpp>
#include <argand/kernels/cuda/conv/taps.cuh>
#include <argand/kernels/staging.hpp>

#include <optional>

namespace argand::kernels::cuda {
namespace {

/// The number of positions along the last axis that one thread of im2col takes.
constexpr int column_strip_length = 8;

template <class Index>
struct Columns {
  Columns(const ConvProblem& problem, const View& view, const Shape& shape)
      : input(problem.input),
        bias(problem.bias),
        sites(shape, true),
        group_channels(problem.weight.shape[1]),
        depth(static_cast<Index>(problem.weight.count() / problem.weight.shape[0])),
        row_length(static_cast<Index>(problem.output.shape[4])) {
    Shape all = problem.output.shape;
    all[1] = problem.groups * depth;
    columns = Field<Index>(detail::dense_view(view.data, view.dtype, view.device, all, detail::channels_last_order(5)));
    for (int axis = 0; axis < 3; ++axis) {
      taps[axis] = Taps<Index>(problem, axis);
      tap_counts[axis] = Divisor<Index>(problem.weight.shape[2 + axis]);
    }
  }

  /// The columns are like the output, with a channel for each group, tap and channel of a group.
  Field<Index> input, columns;
  Bias bias;
  Taps<Index> taps[3];
  Sites<Index> sites;
  Divisor<Index> group_channels, tap_counts[3];
  Index depth, row_length;
  bool conjugate = false;
  bool accumulate = false;
};

/// A thread takes one column of a strip of positions. So a warp writes a run of columns, and reads runs of channels.
template <class Access, class Index = typename Access::Index>
ARGAND_KERNEL im2col_kernel(const __grid_constant__ Columns<Index> job) {
  for (auto item = static_cast<Index>(first_item()); item < job.sites.count; item += static_cast<Index>(item_step())) {
    Site<Index> site = job.sites[item];
    site.at[2] *= column_strip_length;
    Index group = site.channel;
    const Index in_group = peel(group, job.group_channels);
    Index at[3];
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      const Taps<Index>& taps = job.taps[axis];
      at[axis] = site.at[axis] * taps.stride + taps.shift + peel(group, job.tap_counts[axis]) * taps.dilation;
    }
    const bool has_line = is_within(at[0], job.taps[0].sources) && is_within(at[1], job.taps[1].sources);
    const Index line =
        has_line ? job.input.offset(site.sample, group * job.group_channels + in_group, at[0], at[1]) : 0;
    const Index length = has_line ? job.taps[2].sources : 0;
    typename Access::Z values[column_strip_length]{};
#pragma unroll
    for (int i = 0; i < column_strip_length; ++i) {
      const Index w = at[2] + i * job.taps[2].stride;
      if (is_within(w, length)) values[i] = Access::load(job.input, line + w * job.input.strides[4]);
    }
    const Index first = job.columns.offset(site);
#pragma unroll
    for (int i = 0; i < column_strip_length; ++i) {
      if (site.at[2] + i >= job.row_length) break;
      Access::store(job.columns, first + i * job.columns.strides[4], job.conjugate ? conj(values[i]) : values[i]);
    }
  }
}

/// The columns are our own memory, so in any case an element of theirs is aligned and has the lanes' type.
template <class Access, class Index = typename Access::Index>
ARGAND_KERNEL col2im_kernel(const __grid_constant__ Columns<Index> job) {
  using Z = typename Access::Z;
  using Column = Compact<typename Access::T, !std::is_same_v<Z, typename Access::T>>;
  for (auto item = static_cast<Index>(first_item()); item < job.sites.count; item += static_cast<Index>(item_step())) {
    const Site<Index> site = job.sites[item];
    Index group = site.channel;
    const Index in_group = peel(group, job.group_channels);
    // The taps are counted from the far end.
    const Index last_column = (group + 1) * job.depth - job.group_channels + in_group;
    LongSums<Z, 1> sum;
    const Taps<Index>* taps = job.taps;
    const Tap<Index> first[3] = {taps[0].first(site.at[0]), taps[1].first(site.at[1]), taps[2].first(site.at[2])};
    taps[0].for_each(first[0], [&](Tap<Index> d) {
      taps[1].for_each(first[1], [&](Tap<Index> h) {
        const Index column = last_column - (d.number * taps[1].count + h.number) * taps[2].count * job.group_channels;
        const Index line = job.columns.offset(site.sample, column, d.source, h.source);
        taps[2].for_each(first[2], [&](Tap<Index> w) {
          const int64_t offset = line + w.source * job.columns.strides[4] - w.number * job.group_channels;
          sum.recent[0] = sum.recent[0] + Column::load(job.columns.data + offset * Column::bytes);
          sum.count(1);
        });
      });
    });
    const Index offset = job.input.offset(site);
    const Z start = job.accumulate ? Access::load(job.input, offset) : job.bias.template of<Z>(site.channel);
    Access::store(job.input, offset, sum.total(0) + start);
  }
}

bool are_compact(const ConvProblem& problem, const View& columns) {
  return is_compact(problem.input) && columns.count() <= most_index &&
         has_small_positions(problem, column_strip_length);
}

}  // namespace

void im2col(const ConvProblem& problem, const View& columns) {
  // Each input is read for many columns, so one that has another dtype or memory order is worth a copy.
  ConvProblem ready = problem;
  std::optional<Staged> staged;
  const View& input = problem.input;
  if (!suits_channel_threads(input, columns.dtype) && input.count() <= columns.count()) {
    staged.emplace(input, columns.dtype, detail::channels_last_order(5), element_size(columns.dtype)).load();
    ready.input = staged->view();
  }
  Shape shape = problem.output.shape;
  shape[1] = problem.groups * (problem.weight.count() / problem.weight.shape[0]);
  shape[4] = detail::ceil_div(shape[4], column_strip_length);
  const auto run = [&](auto access) {
    using Access = decltype(access);
    Columns<typename Access::Index> job(ready, columns, shape);
    job.conjugate = problem.conjugated == ConvOperand::input;
    launch(columns.device, im2col_kernel<Access>, job, job.sites.count);
  };
  if (ready.input.dtype != columns.dtype || !are_compact(ready, columns))
    return with_general_access(columns.dtype, run);
  with_compact_access(columns.dtype, [&](auto access) {
    // Complex columns have 32 bits or more.
    using Access = decltype(access);
    if constexpr (Access::bytes == 2 || Access::bytes == sizeof(typename Access::Z)) run(access);
  });
}

void col2im(const ConvProblem& problem, const View& columns, bool accumulate) {
  const auto run = [&](auto access) {
    using Access = decltype(access);
    Columns<typename Access::Index> job(problem, columns, problem.input.shape);
    job.accumulate = accumulate;
    launch(columns.device, col2im_kernel<Access>, job, job.sites.count);
  };
  if (detail::widened(problem.input.dtype) == columns.dtype && are_compact(problem, columns)) {
    return with_compact_access(problem.input.dtype, run);
  }
  with_general_access(columns.dtype, run);
}

}  // namespace argand::kernels::cuda
