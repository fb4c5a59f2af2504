// Asks the C library what the process holds, so that no cache and no leak is left out.
#include <argand/io/batches.hpp>
#include <argand/kernels/cuda/vendor/plan_cache.hpp>
#include <argand/kernels/dispatch.hpp>
#include <argand/tests/support/testing.hpp>

#ifdef __GLIBC__

#include <malloc.h>

namespace argand::testing {
namespace {

int64_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

class MemoryGrowth : public ::testing::Test {
 protected:
  /// The most that the heap has grown by in each half of the rounds. Freed tensors have a test of their own.
  static std::array<int64_t, 2> peaks_of(int64_t rounds, const std::function<void(int64_t)>& round) {
    const int64_t start = heap_bytes() - memory_stats().bytes_cached;
    std::array<int64_t, 2> peaks{};
    for (int64_t i = 0; i < rounds; ++i) {
      round(i);
      int64_t& peak = peaks[2 * i / rounds];
      if (i % 16 == 0) peak = std::max(peak, heap_bytes() - memory_stats().bytes_cached - start);
    }
    return peaks;
  }

  ThreadCount threads{1};
};

TEST_F(MemoryGrowth, NoneOverTenThousandSteps) {
  const Sequential net{Conv1d(1, 2, 3, {.dtype = cf16}), BatchNorm1d(2, {.dtype = cf16}), Dropout(0.1),
                       SpectralConv1d(2, 2, 2, {.dtype = cf16}), Abs()};
  Adam optimizer(net.parameters());
  OneCycleLR schedule(optimizer, 1e-3, 10'000);
  GradScaler scaler;
  Batches batches({randn({5, 1, 10}, cf16)}, 2);
  int64_t warm = 0;
  for (int step = 0; step < 10'000; ++step) {
    if (step == 100) warm = heap_bytes();
    optimizer.zero_grad();
    scaler.scale(mean(net(batches.next()[0]))).backward();
    scaler.unscale_(optimizer);
    clip_grad_norm_(net.parameters(), 1);
    scaler.step(optimizer);
    scaler.update();
    schedule.step();
  }
  EXPECT_LT(heap_bytes() - warm, 10'000);  // not a byte for each step
}

TEST_F(MemoryGrowth, LevelsOffOverTenThousandShapes) {
  const Sequential net{Conv1d(2, 2, 9, {.dtype = cf32}), SpectralConv1d(2, 1, 2, {.dtype = cf32})};
  const Tensor signals = randn({4, 2, 2600}, cf32);
  const NoGrad no_grad;
  const Profile profile;
  const kernels::DispatchScope tiles("fourier");
  const auto [early, late] = peaks_of(10'000, [&](int64_t i) {
    const int64_t shape = i * 7919 % 10'000;  // each once, and both halves alike
    fft(net(signals.slice(0, 0, 1 + shape % 4).slice(2, 0, 16 + shape / 4)));
  });
  EXPECT_LT(late, early + 1'000'000);
  EXPECT_LT(late, 16'000'000);
  int64_t convolutions = 0;
  for (const Profile::Record& record : profile.records()) convolutions += record.operation == "conv" ? record.calls : 0;
  EXPECT_EQ(convolutions, 10'000);
}

TEST_F(MemoryGrowth, LevelsOffInOneDnn) {
  if (std::ranges::count(kernels::implementations({}), "conv/onednn") == 0) GTEST_SKIP() << "there is no oneDNN";
  const Tensor weight = randn({2, 2, 3});
  kernels::DispatchScope scope("onednn");
  const auto convolve = [&](int64_t i) { conv1d(zeros({1 + i / 64, 2, 8 + i % 64}), weight); };
  convolve(0);
  ASSERT_TRUE(scope.ran().contains("conv/onednn"));
  empty_cache();
  const int64_t start = heap_bytes();
  const auto [early, late] = peaks_of(2200, convolve);
  EXPECT_LT(late, early + early / 4);
  empty_cache();
  EXPECT_LT(heap_bytes() - start, early / 10);
}

TEST_F(MemoryGrowth, EmptyingTheCacheDropsTheTablesOfTransforms) {
  empty_cache();
  const int64_t start = heap_bytes();
  fft(ones({100'003}, cf32));
  EXPECT_GT(heap_bytes() - memory_stats().bytes_cached - start, 2'000'000);
  empty_cache();
  EXPECT_LT(heap_bytes() - start, 100'000);
}

TEST_F(MemoryGrowth, AGpusPlansAreBoundedInNumberAndInPoints) {
  using Cache = kernels::cuda::PlanCache<std::shared_ptr<int>, 256>;
  const auto plans_kept = [](int64_t points) {
    const auto plan = std::make_shared<int>();
    Cache cache;
    for (int i = 0; i < 1000; ++i)
      cache.find_or_make(kernels::cuda::PlanKey(i), [&] { return std::shared_ptr(plan); }, points);
    return plan.use_count() - 1;
  };
  EXPECT_EQ(plans_kept(1024), 256);
  EXPECT_EQ(plans_kept(Cache::most_points / 32), 32);
  EXPECT_EQ(plans_kept(2 * Cache::most_points), Cache::always_kept);
}

}  // namespace
}  // namespace argand::testing

#endif
