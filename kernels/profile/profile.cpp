#include <argand/core/capture.hpp>
#include <argand/core/check.hpp>
#include <argand/core/fork_safety.hpp>
#include <argand/kernels/measure.hpp>
#include <argand/kernels/profile.hpp>
#include <argand/kernels/runtime.hpp>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

namespace argand {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

}  // namespace

/// This is shared with the thread that it watches, so that a profile may be read, stopped or destroyed on any other.
struct detail::ProfileState {
  using Key = std::tuple<std::string, std::string, std::string, std::string, bool>;
  /// From here on, new shapes share a record, so that ever-changing ones do not grow a profile without bound.
  static constexpr std::size_t most_records = 4096;

  void add(Profile::Record call) {
    const std::lock_guard lock(mutex);
    if (stopped) return;
    Key key = {call.operation, call.implementation, call.operands, to_string(call.device), call.backward};
    if (records.size() >= most_records && !records.contains(key)) std::get<2>(key) = call.operands = "other shapes";
    const auto [entry, is_new] = records.try_emplace(std::move(key), call);
    if (is_new) return;
    Profile::Record& total = entry->second;
    total.calls += call.calls;
    total.seconds += call.seconds;
    total.flops += call.flops;
    total.bytes += call.bytes;
  }

  detail::ForkSafeMutex mutex;
  std::map<Key, Profile::Record> records;
  Clock::time_point start = Clock::now();
  std::atomic<bool> stopped = false;
  double seconds_at_stop = 0;
};

namespace {

/// Whether `watchers` has any. Unlike that, it is cheap to read, and can be read while the thread ends.
thread_local bool watched = false;
thread_local bool inside_kernel = false;
thread_local bool inside_backward = false;

struct Watchers {
  ~Watchers() { watched = false; }
  std::vector<std::shared_ptr<detail::ProfileState>> profiles;
};

std::vector<std::shared_ptr<detail::ProfileState>>& running_profiles() {
  thread_local Watchers watchers;
  std::erase_if(watchers.profiles, [](const auto& profile) { return profile->stopped.load(); });
  watched = !watchers.profiles.empty();
  return watchers.profiles;
}

bool verbose() {
  static const bool enabled = [] {
    const char* value = std::getenv("ARGAND_VERBOSE");
    const bool set = value != nullptr && *value != '\0' && std::string_view(value) != "0";
    if (!set) --kernels::observer_count;
    return set;
  }();
  return enabled;
}

double seconds_for(Device device, const std::function<void()>& run) {
  synchronize(device);
  const bool outer = std::exchange(inside_kernel, true);
  const Clock::time_point start = Clock::now();
  try {
    run();
  } catch (...) {
    inside_kernel = outer;
    throw;
  }
  inside_kernel = outer;
  synchronize(device);
  return seconds_since(start);
}

}  // namespace

bool kernels::observes_this_thread() { return verbose() || (watched && !inside_kernel && !running_profiles().empty()); }

void kernels::measure(std::string_view family, std::string_view implementation, Device device, const Work& work,
                      const std::function<void()>& run) {
  if (detail::capture_on(device) != nullptr) return run();  // it is only recorded
  const double seconds = seconds_for(device, run);
  if (verbose()) {
    fmt::print(stderr, "argand: {}/{} on {}: {} of {} in {:.4f} ms\n", family, implementation, device, work.operation,
               work.operands, 1e3 * seconds);
  }
  if (!watched || inside_kernel) return;
  for (const auto& profile : running_profiles()) {
    profile->add({work.operation, std::string(implementation), work.operands, device, inside_backward, 1, seconds,
                  work.flops, work.bytes});
  }
}

kernels::BackwardScope::BackwardScope() : outer_(std::exchange(inside_backward, true)) {}
kernels::BackwardScope::~BackwardScope() { inside_backward = outer_; }

Profile::Profile() : state_(std::make_shared<detail::ProfileState>()) {
  running_profiles().push_back(state_);
  watched = true;
  ++kernels::observer_count;
}

Profile::~Profile() { stop(); }

void Profile::stop() {
  const std::lock_guard lock(state_->mutex);
  if (state_->stopped.exchange(true)) return;
  state_->seconds_at_stop = seconds_since(state_->start);
  --kernels::observer_count;
}

std::vector<Profile::Record> Profile::records() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<Record> all;
  all.reserve(state_->records.size());
  for (const auto& [key, record] : state_->records) all.push_back(record);
  std::ranges::sort(all, std::greater(), &Record::seconds);
  return all;
}

double Profile::elapsed_seconds() const {
  const std::lock_guard lock(state_->mutex);
  return state_->stopped ? state_->seconds_at_stop : seconds_since(state_->start);
}

}  // namespace argand
