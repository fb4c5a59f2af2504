#include <argand/core/fork_safety.hpp>

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace argand::detail {
namespace {

constexpr int fork_pending = 1 << 30;

/// The number of threads that are inside a scope, plus `fork_pending`.
constinit std::atomic<int> gate = 0;
constinit int generation = 0;
thread_local constinit int depth = 0;

/// Forks are rare and slow, and polling leaves no state of waiters for the child to inherit.
void wait_briefly() { std::this_thread::sleep_for(std::chrono::microseconds(50)); }

void enter(bool is_covered) {
  if (depth++ > 0) return;
  while ((gate++ & fork_pending) != 0 && !is_covered) {
    --gate;
    while ((gate & fork_pending) != 0) wait_briefly();
  }
}

void leave() {
  if (--depth == 0) --gate;
}

int own_share() { return depth > 0 ? 1 : 0; }

void before_fork() {
  while ((gate.fetch_or(fork_pending) & fork_pending) != 0) wait_briefly();
  while (gate != fork_pending + own_share()) wait_briefly();
  ++depth;  // other libraries' handlers may call us on this thread
}

void in_parent() {
  --depth;
  gate -= fork_pending;
}

void in_child() {
  --depth;
  gate = own_share();
  ++generation;
}

[[maybe_unused]] const int registration = pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

NoForkScope::NoForkScope(bool is_covered) { enter(is_covered); }
NoForkScope::~NoForkScope() { leave(); }
bool NoForkScope::is_active() { return depth > 0; }

void ForkSafeMutex::lock() {
  enter(false);
  mutex_.lock();
}

void ForkSafeMutex::unlock() {
  mutex_.unlock();
  leave();
}

int fork_generation() { return generation; }

}  // namespace argand::detail
