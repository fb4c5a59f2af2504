#pragma once

#include <argand/tests/simulator/simulator.hpp>

#include <optional>

namespace argand::simulator {

/// The blocks that a launch may run, while a Planning lives.
std::optional<int> planned_blocks();

/// Counting the bytes and sectors of each access is slow, so it happens only within `work_of`.
bool is_traffic_counted();

/// Multiplies by `factor` what the tally has gained since it was `before`.
void extrapolate_work(const Work& before, double factor);

}  // namespace argand::simulator
