#include <argand/core/fork_safety.hpp>

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>

namespace argand::detail {
namespace {

constexpr int fork_pending = 1 << 30;

/// The number of threads that are inside a scope, plus `fork_pending`.
constinit std::atomic<int> gate = 0;
constinit int generation = 0;
thread_local constinit int depth = 0;
/// The handlers may be registered more than once. The first to run before a fork, and the last after it, do the work.
thread_local constinit int open_handlers = 0;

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
  if (open_handlers++ > 0) return;
  while ((gate.fetch_or(fork_pending) & fork_pending) != 0) wait_briefly();
  while (gate != fork_pending + own_share()) wait_briefly();
  ++depth;  // other libraries' handlers may call us on this thread
}

void in_parent() {
  if (--open_handlers > 0) return;
  --depth;
  gate -= fork_pending;
}

void in_child() {
  if (--open_handlers > 0) return;
  --depth;
  gate = own_share();
  ++generation;
}

/// Reads Linux's flag PF_FORKNOEXEC. The flags are the seventh field after the program's name, which may hold spaces.
bool was_forked_without_exec() {
  constexpr unsigned forked_without_exec = 0x40;
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string skipped;
  for (int i = 0; i < 6; ++i) fields >> skipped;
  unsigned flags = 0;
  fields >> flags;
  return (flags & forked_without_exec) != 0;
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

void precede_other_fork_handlers() { pthread_atfork(before_fork, in_parent, in_child); }

int fork_generation() { return generation; }

bool is_forked_child() {
  if (generation > 0) return true;
  static const bool before_loading = was_forked_without_exec();
  return before_loading;
}

}  // namespace argand::detail
