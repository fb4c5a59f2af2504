#include <argand/core/fork_safety.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>
#include <argand/tests/support/parallel_work.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <latch>
#include <thread>

namespace argand::testing {
namespace {

/// A child that hangs is ended by an alarm.
bool holds_in_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    try {
      _exit(check() ? 0 : 1);
    } catch (...) {
      _exit(2);
    }
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

TEST(Fork, ChildAndGrandchildGetTheParentsBits) {
  const ThreadCount two(2);
  const Tensor expected = results_of_parallel_kernels();
  const auto is_same = [&] { return static_cast<bool>(equal(results_of_parallel_kernels(), expected)); };
  EXPECT_TRUE(holds_in_child([&] { return is_same() && holds_in_child(is_same) && is_same(); }));
  EXPECT_TRUE(is_same());
}

TEST(Fork, OtherThreadsMayBeComputing) {
  const ThreadCount two(2);
  const Tensor expected = results_of_parallel_kernels();
  const auto is_same = [&] { return static_cast<bool>(equal(results_of_parallel_kernels(), expected)); };
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      empty_cache();  // so that much of the time is spent under the locks of the caches
      EXPECT_TRUE(is_same());
    }
  });
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(is_same());
    ASSERT_TRUE(holds_in_child(is_same));
  }
}

TEST(Fork, WaitsForAHolderOfALockAndForItsTasks) {
  detail::ForkSafeMutex outer;
  detail::ForkSafeMutex inner;
  int done = 0;
  std::latch locked(1);
  const std::jthread holder([&] {
    const std::lock_guard lock(outer);
    locked.count_down();
    kernels::cpu::parallel_for(20, 2, [&](int64_t) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      const std::lock_guard inner_lock(inner);
      ++done;
    });
  });
  locked.wait();
  EXPECT_TRUE(holds_in_child([&] {
    const std::lock_guard lock(outer);
    return done == 20;
  }));
}

}  // namespace
}  // namespace argand::testing
