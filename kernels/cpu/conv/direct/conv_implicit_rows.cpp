#include <argand/kernels/cpu/conv/direct/conv_implicit_rows.hpp>
#include <argand/kernels/long_sums.hpp>

namespace argand::kernels::cpu {
namespace {

bool is_same(Range a, Range b) { return a.begin == b.begin && a.end == b.end; }

}  // namespace

ImplicitRows::ImplicitRows(const Correlation& operands, const PaddedBoxes& boxes)
    : boxes_(boxes),
      parts_(detail::parts(operands.signal.dtype)),
      channels_(operands.weight.shape[2]),
      taps_{operands.weight.shape[3], operands.weight.shape[4], operands.weight.shape[5]} {}

void ImplicitRows::clear() {
  groups_.clear();
  runs_.clear();
  listed_reach_.reset();
}

void ImplicitRows::set_reach(const Reach& reach) {
  row_reach_ = reach;
  if (filled_ == 0) group_reach_ = reach;
  for (int axis = 0; axis < 3; ++axis) {
    Range& covered = group_reach_[axis];
    covered = {std::min(covered.begin, reach[axis].begin), std::max(covered.end, reach[axis].end)};
  }
}

template <class AddRuns>
void ImplicitRows::add_row(int64_t signal, int64_t result, const AddRuns& add_runs) {
  open_.signal[filled_] = signal * parts_;
  open_.result[filled_] = result;
  if (++filled_ == RowGroup::rows) end_group(add_runs);
}

template <class AddRuns>
void ImplicitRows::end_group(const AddRuns& add_runs) {
  if (!listed_reach_ || !std::ranges::equal(*listed_reach_, group_reach_, is_same)) {
    open_.first_run = static_cast<int32_t>(runs_.size());
    first_term_.reset();
    block_terms_ = 0;
    add_runs(group_reach_);
    if (first_term_) runs_.back().ends_block = true;
    open_.end_run = static_cast<int32_t>(runs_.size());
    listed_reach_ = group_reach_;
  }
  // A row starts at its first term, since its first tap may lie outside the signal's memory.
  for (int64_t& start : groups_.emplace_back(open_).signal) start = first_term_ ? start + *first_term_ * parts_ : 0;
  filled_ = 0;
  group_reach_ = row_reach_;
}

/// Cuts the run where a block is full. Offsets are in elements.
void ImplicitRows::add_run(int64_t signal, int64_t step, int64_t first, int64_t count) {
  const int64_t most_terms = most_additions / parts_;
  for (int64_t done = 0; done < count;) {
    if (!first_term_) first_term_ = signal;
    const int64_t terms = std::min(most_terms - block_terms_, count - done);
    block_terms_ = block_terms_ + terms == most_terms ? 0 : block_terms_ + terms;
    runs_.push_back({(signal - *first_term_ + done * step) * parts_, static_cast<int32_t>(first + done),
                     static_cast<int16_t>(terms), block_terms_ == 0});
    done += terms;
  }
}

void ImplicitRows::find_stretches(int axis, Range positions) {
  auto& stretches = stretches_[axis];
  stretches.clear();
  // Between these, every tap is inside.
  const int64_t inner_begin = boxes_.positions_inside(axis, 0, positions).begin;
  const int64_t inner_end = boxes_.positions_inside(axis, taps_[axis] - 1, positions).end;
  for (int64_t i = 0; i < positions.size();) {
    const int64_t end = i == inner_begin ? std::max(inner_end, i + 1) : i + 1;
    const Range taps = boxes_.taps_inside(axis, positions.begin + i);
    if (stretches.empty() || !is_same(stretches.back().taps, taps)) stretches.push_back({{i, end}, taps});
    i = stretches.back().positions.end = end;
  }
}

void ImplicitRows::list_positions(const Box& box, const std::array<int64_t, 4>& result_steps) {
  clear();
  const std::array tap_steps{boxes_.tap_step(0), boxes_.tap_step(1), boxes_.tap_step(2)};
  const auto add_runs = [&](const Reach& taps) {
    // Without gaps between them, the taps of a line make one run.
    const int64_t together = tap_steps[2] == channels_ ? taps[2].size() : 1;
    for (int64_t z = taps[0].begin; z < taps[0].end; ++z) {
      for (int64_t y = taps[1].begin; y < taps[1].end; ++y) {
        for (int64_t x = taps[2].begin; x < taps[2].end; x += together) {
          add_run(z * tap_steps[0] + y * tap_steps[1] + x * tap_steps[2], 1,
                  ((z * taps_[1] + y) * taps_[2] + x) * channels_, together * channels_);
        }
      }
    }
  };
  const std::array steps{boxes_.position_step(0), boxes_.position_step(1), boxes_.position_step(2)};
  const int64_t corner = boxes_.corner(box);
  const auto add_rows = [&](Range planes, Range lines, Range columns) {
    for (int64_t n = 0; n < box.samples.size(); ++n) {
      for (int64_t z = planes.begin; z < planes.end; ++z) {
        for (int64_t y = lines.begin; y < lines.end; ++y) {
          const int64_t signal = corner + n * boxes_.sample_step() + z * steps[0] + y * steps[1];
          const int64_t result = n * result_steps[3] + z * result_steps[0] + y * result_steps[1];
          for (int64_t x = columns.begin; x < columns.end; ++x) {
            add_row(signal + x * steps[2], result + x * result_steps[2], add_runs);
          }
        }
      }
    }
  };
  // Spare rows repeat the last position, and store the same results again.
  const auto fill_group = [&] {
    while (filled_ > 0) add_row(open_.signal[filled_ - 1] / parts_, open_.result[filled_ - 1], add_runs);
  };
  for (int axis = 0; axis < 3; ++axis) find_stretches(axis, box.axes[axis]);
  for (const Stretch& z : stretches_[0]) {
    for (const Stretch& y : stretches_[1]) {
      for (const Stretch& x : stretches_[2]) {
        set_reach({z.taps, y.taps, x.taps});
        add_rows(z.positions, y.positions, x.positions);
        if (boxes_.is_in_place()) fill_group();
      }
    }
  }
  fill_group();
}

void ImplicitRows::list_taps(const Box& box, int64_t result_step) {
  clear();
  const std::array steps{boxes_.position_step(0), boxes_.position_step(1), boxes_.position_step(2)};
  const auto add_runs = [&](const Reach& positions) {
    for (int64_t n = 0; n < box.samples.size(); ++n) {
      for (int64_t z = positions[0].begin; z < positions[0].end; ++z) {
        for (int64_t y = positions[1].begin; y < positions[1].end; ++y) {
          const int64_t line = (n * box.axes[0].size() + z) * box.axes[1].size() + y;
          add_run(n * boxes_.sample_step() + z * steps[0] + y * steps[1] + positions[2].begin * steps[2], steps[2],
                  line * box.axes[2].size() + positions[2].begin, positions[2].size());
        }
      }
    }
  };
  int64_t row = 0;
  for (int64_t tap = 0; tap < taps_[0] * taps_[1] * taps_[2]; ++tap) {
    const std::array index{tap / taps_[2] / taps_[1], tap / taps_[2] % taps_[1], tap % taps_[2]};
    Reach reach;
    int64_t signal = 0;
    for (int axis = 0; axis < 3; ++axis) {
      reach[axis] = boxes_.positions_inside(axis, index[axis], box.axes[axis]);
      signal += index[axis] * boxes_.tap_step(axis);
    }
    set_reach(reach);
    for (int64_t c = 0; c < channels_; ++c) add_row(signal + c * boxes_.channel_step(), row++ * result_step, add_runs);
  }
  while (filled_ > 0) add_row(0, row++ * result_step, add_runs);
}

}  // namespace argand::kernels::cpu
