#include <argand/tests/simulator/device/work.hpp>

#include <argand/tests/simulator/device/state.hpp>

#include <array>
#include <atomic>
#include <cmath>

namespace argand::simulator {
namespace {

constexpr std::array fields = {
    &Work::instructions,      &Work::bytes_read,   &Work::bytes_written, &Work::sectors_read,    &Work::sectors_written,
    &Work::sector_bytes_used, &Work::vendor_bytes, &Work::copied_bytes,  &Work::multiplications, &Work::additions};
static_assert(sizeof(Work) == fields.size() * sizeof(std::int64_t));

std::optional<int> most_blocks;
std::atomic<int> traffic_counters = 0;

struct CountingTraffic {
  CountingTraffic() { ++traffic_counters; }
  ~CountingTraffic() { --traffic_counters; }
};

/// Work that was queued earlier keeps the setting under which it was queued.
void plan(std::optional<int> blocks) {
  const auto lock = lock_simulator();
  finished_work();
  most_blocks = blocks;
}

}  // namespace

Work work_of(const std::function<void()>& action) {
  const Work before = finished_work();
  const CountingTraffic counting;
  action();
  Work work = finished_work();
  for (const auto field : fields) work.*field -= before.*field;
  return work;
}

Planning::Planning(int blocks) { plan(blocks); }
Planning::~Planning() { plan(std::nullopt); }

bool is_traffic_counted() { return traffic_counters > 0; }

std::optional<int> planned_blocks() { return most_blocks; }

void extrapolate_work(const Work& before, double factor) {
  Work& work = work_tally();
  for (const auto field : fields) {
    work.*field = before.*field + std::llround(factor * static_cast<double>(work.*field - before.*field));
  }
}

}  // namespace argand::simulator
