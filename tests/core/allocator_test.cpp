#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

TEST(Allocator, ReusesFreedBlocks) {
  const void* first = empty({1000}).data<const float>();
  const int64_t allocations = memory_stats().system_allocations;
  EXPECT_EQ(empty({999}).data<const float>(), first);
  EXPECT_EQ(memory_stats().system_allocations, allocations);
}

TEST(Allocator, CountsAndAlignsEverySize) {
  for (int64_t bytes = 1; bytes < 50'000'000; bytes += bytes / 3 + 1) {
    const int64_t before = memory_stats().bytes_in_use;
    const Tensor block = empty({bytes}, boolean);
    const int64_t held = memory_stats().bytes_in_use - before;
    EXPECT_GE(held, bytes);
    EXPECT_LE(held, bytes + bytes / 8 + 64);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(block.raw_data()) % 64, 0U);
  }
  EXPECT_GT(memory_stats().bytes_cached, 0);
  empty_cache();
  EXPECT_EQ(memory_stats().bytes_cached, 0);
}

TEST(Allocator, ChangingShapesDoNotGrowTheCacheWithoutBound) {
  empty_cache();
  for (int64_t bytes = 1'000'000; bytes < 100'000'000; bytes += bytes / 8) empty({bytes}, boolean);
  EXPECT_LT(memory_stats().bytes_cached, 400'000'000);
  empty_cache();
}

TEST(Allocator, RunningOutLeavesTheLibraryUsable) {
  EXPECT_TRUE(throws<MemoryError>([] { empty({1LL << 55}, f64); }, {"288230376151711744 bytes"}));
  EXPECT_TRUE(holds(sum(ones({3})), {3}));
}

TEST(Allocator, AWarmTrainingStepAsksTheSystemForNothing) {
  const ThreadCount one(1);
  const Sequential net{Conv1d(1, 4, 3, {.dtype = cf32}), ModReLU(4), MaxPool1d(2), Flatten(), Abs()};
  Adam optimizer(net.parameters());
  const auto step = [&] {
    optimizer.zero_grad();
    cross_entropy(net(randn({8, 1, 32}, cf32)), randint(4, {8})).backward();
    optimizer.step();
    return memory_stats();
  };
  step();
  const MemoryStats warm = step();
  const MemoryStats later = step();
  EXPECT_EQ(later.system_allocations, warm.system_allocations);
  EXPECT_EQ(later.bytes_in_use, warm.bytes_in_use);
}

}  // namespace
}  // namespace argand::testing
