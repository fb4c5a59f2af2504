#pragma once

#include <argand/core/recycler.hpp>
#include <argand/kernels/cpu/conv/direct/conv_implicit_boxes.hpp>
#include <argand/kernels/cpu/conv/direct/conv_implicit_kernels.hpp>

namespace argand::kernels::cpu {

/// Lists the rows of one box's product in groups, each with the runs of terms that it sums. Rows that meet the padding
/// with the same terms are listed together, so that their group can skip those.
class ImplicitRows {
 public:
  using Box = PaddedBoxes::Box;

  ImplicitRows(const Correlation& operands, const PaddedBoxes& boxes);

  /// Lists a row for each position, and a term for each (tap, channel). `result_steps` are the real numbers between the
  /// results of neighbours along the three axes and the samples.
  void list_positions(const Box& box, const std::array<int64_t, 4>& result_steps);
  /// Lists the weight gradient's product, with a row for each (tap, channel) and a term for each position. The results
  /// of the rows follow one another at `result_step`, up to a whole group.
  void list_taps(const Box& box, int64_t result_step);

  std::span<const RowGroup> groups() const { return groups_; }
  const TermRun* runs() const { return runs_.data(); }

 private:
  /// A Reach says which taps, or which positions, a row sums over on each axis.
  using Reach = std::array<Range, 3>;

  /// A Stretch is a range of positions on one axis, counted from the box's first, that have the same taps inside the
  /// signal.
  struct Stretch {
    Range positions;
    Range taps;
  };

  void find_stretches(int axis, Range positions);
  /// Rows are added after their reach has been set. `add_runs` lists the terms of a reach.
  void set_reach(const Reach& reach);
  template <class AddRuns>
  void add_row(int64_t signal, int64_t result, const AddRuns& add_runs);
  template <class AddRuns>
  void end_group(const AddRuns& add_runs);
  void add_run(int64_t signal, int64_t step, int64_t first, int64_t count);
  void clear();

  const PaddedBoxes& boxes_;
  int64_t parts_;
  int64_t channels_;
  std::array<int64_t, 3> taps_;
  detail::RecycledVector<RowGroup> groups_;
  detail::RecycledVector<TermRun> runs_;
  std::array<detail::RecycledVector<Stretch>, 3> stretches_;

  /// The group that is being filled, and how many rows it has.
  RowGroup open_{};
  int filled_ = 0;
  Reach row_reach_{};
  /// Covers the reach of each row of that group.
  Reach group_reach_{};
  /// The reach that the last runs were listed for.
  std::optional<Reach> listed_reach_;
  /// The offset of their first term, if they have one, and how many terms their last block has so far.
  std::optional<int64_t> first_term_;
  int64_t block_terms_ = 0;
};

}  // namespace argand::kernels::cpu
