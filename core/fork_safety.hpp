#pragma once

#include <mutex>

// The child of a `fork` has only the thread that called it. A lock that another thread held would stay locked for ever,
// over data that is half changed.
namespace argand::detail {

/// While it lives, a `fork` on another thread waits. Scopes may nest.
class [[nodiscard]] NoForkScope {
 public:
  /// A new scope waits for a pending fork to end. Set `is_covered` in a task that another thread awaits from inside its
  /// own scope, where that wait would be a deadlock.
  explicit NoForkScope(bool is_covered = false);
  NoForkScope(const NoForkScope&) = delete;
  NoForkScope& operator=(const NoForkScope&) = delete;
  ~NoForkScope();

  /// Returns whether this thread is inside a scope.
  static bool is_active();
};

/// A mutex that the child of a `fork` always finds unlocked.
class ForkSafeMutex {
 public:
  void lock();
  void unlock();

 private:
  std::mutex mutex_;
};

/// Makes `fork` wait for the scopes before it runs the handlers that other libraries have registered so far. Call it
/// once for a library whose handler takes a lock that code inside a scope needs.
void precede_other_fork_handlers();

/// Returns how many forks lie between the process that loaded the library and this one.
int fork_generation();

/// Returns whether this process comes from a `fork` with no `exec`, even if it loaded the library only afterwards.
bool is_forked_child();

}  // namespace argand::detail
