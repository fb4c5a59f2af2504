#include <argand/kernels/cpu/support/parallel.hpp>
#include <argand/kernels/cpu/support/thread_pool.hpp>
#include <argand/tests/support/parallel_work.hpp>

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <latch>
#include <thread>

namespace argand::testing {
namespace {

using namespace kernels::cpu;

template <class Task>
void run_on(ThreadPool& pool, int64_t tasks, int workers, const Task& task) {
  ParallelJob job(
      tasks, workers, [](const void* context, int64_t i) { (*static_cast<const Task*>(context))(i); }, &task);
  pool.run(job);
  job.rethrow_failure();
}

// The pool takes more workers than there are cores, so that many lose theirs at any point.
TEST(Threads, EachTaskRunsOnce) {
  ThreadPool pool;
  for (int round = 0; round < 20; ++round) {
    for (const int workers : {1, 2, 5, 70}) {
      for (const int tasks : {workers, workers + 1, 33 * workers + 7}) {
        std::vector<int> runs(tasks);
        run_on(pool, tasks, workers, [&](int64_t i) { ++runs[i]; });
        ASSERT_EQ(std::ranges::count(runs, 1), tasks) << workers << " workers";
      }
    }
  }
}

TEST(Threads, AJobEndsThoughOnlyOneMemberComes) {
  std::vector<int> runs(1000);
  int* const counts = runs.data();
  ParallelJob job(1000, 70, [](const void* context, int64_t i) { ++(*static_cast<int* const*>(context))[i]; }, &counts);
  job.work(0);
  EXPECT_EQ(std::ranges::count(runs, 1), 1000);
}

TEST(Threads, TheCallerDoesTheWorkOfThreadsThatCannotStart) {
  pthread_attr_t usual;
  pthread_attr_t impossible;
  ASSERT_EQ(pthread_getattr_default_np(&usual), 0);
  pthread_attr_init(&impossible);
  pthread_attr_setstacksize(&impossible, std::size_t{1} << 60);
  ASSERT_EQ(pthread_setattr_default_np(&impossible), 0);
  ThreadPool pool;
  std::vector<std::thread::id> runners(10);
  run_on(pool, 10, 4, [&](int64_t i) { runners[i] = std::this_thread::get_id(); });
  pthread_setattr_default_np(&usual);
  pthread_attr_destroy(&usual);
  pthread_attr_destroy(&impossible);
  EXPECT_EQ(std::ranges::count(runners, std::this_thread::get_id()), 10);
}

TEST(Threads, SleepingWorkersWakeAndRoundAsTheCallerDoes) {
  ThreadPool pool;
  for (const int mode : {FE_TONEAREST, FE_UPWARD, FE_TONEAREST}) {
    std::latch all_running(3);
    std::array<int, 3> modes{};
    std::fesetround(mode);
    run_on(pool, 3, 3, [&](int64_t i) {
      all_running.arrive_and_wait();
      modes[i] = std::fegetround();
    });
    EXPECT_EQ(modes, (std::array{mode, mode, mode}));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

TEST(Threads, AnExceptionOfAnyTaskReachesTheCaller) {
  for (const int64_t faulty : {0, 1, 99}) {
    const auto task = [&](int64_t i) {
      if (i == faulty) throw ValueError("this task fails");
    };
    EXPECT_TRUE(throws([&] { parallel_for(100, 2, task); }, {"this task fails"}));
  }
}

TEST(Threads, ALoopInsideATaskStaysOnItsThread) {
  const ThreadCount count(4);
  std::atomic<int> at_home = 0;
  parallel_for(4, 4, [&](int64_t) {
    EXPECT_EQ(threads_for(1e9), 1);
    const std::thread::id outer = std::this_thread::get_id();
    parallel_for(5, 4, [&](int64_t) { at_home += std::this_thread::get_id() == outer ? 1 : 0; });
  });
  EXPECT_EQ(at_home, 20);
}

TEST(Threads, ResultsDoNotDependOnTheCoresOrTheirLoad) {
  for (const int threads : {2, 64}) {
    const ThreadCount count(threads);
    const Tensor expected = results_of_parallel_kernels();
    // Each is the other's load. A busy thread in the process also sends some of the jobs to OpenMP's team.
    const std::jthread on_one_core([&] {
      cpu_set_t core;
      CPU_ZERO(&core);
      CPU_SET(sched_getcpu(), &core);
      ASSERT_EQ(sched_setaffinity(0, sizeof core, &core), 0);
      for (int i = 0; i < 3; ++i) EXPECT_TRUE(equal(results_of_parallel_kernels(), expected)) << "on one core";
    });
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(equal(results_of_parallel_kernels(), expected)) << threads << " threads";
  }
}

}  // namespace
}  // namespace argand::testing
