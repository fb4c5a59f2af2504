#pragma once

#include <argand/core/device.hpp>

#include <atomic>
#include <functional>
#include <string>
#include <string_view>

// These hooks time the kernels, for a Profile and for ARGAND_VERBOSE.
namespace argand::kernels {

/// Describes a problem and its cost, with the members of Profile::Record.
struct Work {
  std::string operation;
  std::string operands;
  double bytes = 0;
  double flops = 0;
};

/// The number of profiles that run on any thread, plus one unless ARGAND_VERBOSE is known to be off.
inline std::atomic<int> observer_count = 1;
bool observes_this_thread();

/// Returns whether anyone wants the time of a kernel that this thread starts now.
inline bool is_measured() { return observer_count.load(std::memory_order_relaxed) > 0 && observes_this_thread(); }

/// Calls `run` and reports its time. A profile counts the kernels that it calls in turn as part of it.
void measure(std::string_view family, std::string_view implementation, Device device, const Work& work,
             const std::function<void()>& run);

/// While it lives, this thread's kernels count as part of a backward pass.
class BackwardScope {
 public:
  BackwardScope();
  BackwardScope(const BackwardScope&) = delete;
  BackwardScope& operator=(const BackwardScope&) = delete;
  ~BackwardScope();

 private:
  bool outer_;
};

}  // namespace argand::kernels
