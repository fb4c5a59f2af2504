#include <argand/kernels/cpu/conv/fourier/tile_window.hpp>

#include <bit>

namespace argand::kernels::cpu {

TileWindow::TileWindow(const ConvProblem& problem, const Tiling& tiling)
    : pitches{tiling.lengths[1] * tiling.lengths[2], tiling.lengths[2], 1} {
  constexpr int64_t least_segments = 6;
  const bool reversed = problem.computed == ConvOperand::input;
  const Lattice& phased = reversed ? tiling.other : tiling.signal;
  const auto along = static_cast<int>(std::ranges::max_element(tiling.taps) - tiling.taps.begin());
  const int outer = along == 0 ? 1 : 0;
  const int inner = along == 2 ? 1 : 2;
  const auto longest = static_cast<std::uint64_t>(std::max<int64_t>(tiling.taps[along] / least_segments, 1));
  phases = phased.phases();
  tap_pitch = pitches[along];
  segment_of.resize(detail::product(detail::part(problem.weight.shape, 2, 5)));
  taps.reserve(segment_of.size());

  const auto add_segment = [&](int64_t index, const Triple& phase, Triple point, int level) {
    levels = std::max(levels, level + 1);
    segments.push_back({index, level, point[0] * pitches[0] + point[1] * pitches[1] + point[2]});
    for (const int64_t end = point[along] + (int64_t{1} << level); point[along] < end; ++point[along]) {
      int64_t tap = 0;
      for (int axis = 0; axis < 3; ++axis) {
        const int64_t step = reversed ? tiling.taps[axis] - 1 - point[axis] : point[axis];
        tap = tap * problem.weight.shape[2 + axis] + step * tiling.weight.axes[axis].point_step + phase[axis];
      }
      segment_of[tap] = std::ssize(segments) - 1;
      taps.push_back(tap);
    }
  };
  for (int64_t index = 0; index < phases; ++index) {
    const Triple phase = phased.phase_of(index);
    const std::array present = {tiling.taps_of(0, phase[0]), tiling.taps_of(1, phase[1]), tiling.taps_of(2, phase[2])};
    phase_segments.push_back({std::ssize(segments), 0});
    phase_taps.push_back({std::ssize(taps), 0});
    Triple point{};
    for (point[outer] = present[outer].begin; point[outer] < present[outer].end; ++point[outer]) {
      for (point[inner] = present[inner].begin; point[inner] < present[inner].end; ++point[inner]) {
        for (point[along] = present[along].begin; point[along] < present[along].end;) {
          const auto rest = static_cast<std::uint64_t>(present[along].end - point[along]);
          const int level = static_cast<int>(std::bit_width(std::min(rest, longest))) - 1;
          add_segment(index, phase, point, level);
          point[along] += int64_t{1} << level;
        }
      }
    }
    phase_segments.back().end = std::ssize(segments);
    phase_taps.back().end = std::ssize(taps);
  }
}

}  // namespace argand::kernels::cpu
