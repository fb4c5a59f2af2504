// What only the simulated device can show of ranks with GPUs. It has two.
#include <argand/kernels/cuda/vendor/nccl.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tests/distributed/ranks.hpp>
#include <argand/tests/simulator/contexts.hpp>
#include <argand/tests/simulator/simulator.hpp>
#include <argand/tests/simulator/vendor/vendors.hpp>

#include <cstdio>
#include <cstdlib>
#include <thread>

namespace argand::testing {
namespace {

using Gpus = OnRanks;

TEST_F(Gpus, EachRankHasItsOwnOrNoneHasAny) {
  if (size > 2) {
    EXPECT_EQ(own_device, Device::cpu());
    EXPECT_TRUE(throws<DeviceError>([&] { world.gpu(); }, {"ranks 0 and 2 have the same GPU"}));
    EXPECT_FALSE(simulator::has_context(0) || simulator::has_context(1));
    EXPECT_TRUE(throws<DeviceError>([&] { world.all_reduce(ones({1}, f32, Device::cuda(0))); }, {"the same GPU"}));
    return;
  }
  EXPECT_EQ(own_device, Device::cuda(rank));
  const Tensor x = ones({2}, cf32, own_device);
  world.all_reduce(x);
  std::thread([&] { EXPECT_TRUE(holds(x * 2, {4, 4})); }).join();
  EXPECT_FALSE(simulator::has_context(1 - rank));
}

TEST_F(Gpus, BucketsLeaveDuringTheBackwardPassAndTheHostNeverWaits) {
  const Dense first(4, 4, {.device = own_device, .dtype = cf16});
  const Dense last(4, 4, {.device = own_device, .dtype = cf16});
  const DistributedDataParallel parallel(Sequential{first, last}, {.bucket_bytes = 1});
  const Tensor x = randn({3, 4}, cf16, own_device);
  int64_t sent_midway = 0;
  const auto step = [&] {
    const int64_t before = simulator::vendor_counts().collectives;
    const auto look = [&](const Backward& back) {
      sent_midway = simulator::vendor_counts().collectives - before;
      return Gradients{back.grad()};
    };
    const Tensor y = parallel.run(3, [&] {
      const Tensor hidden = first(x);
      return last(record_op("look", hidden, {hidden}, {}, look));
    });
    mean(abs(y)).backward();
    return simulator::vendor_counts().collectives - before;
  };
  for (int i = 0; i < 3; ++i) step();
  const simulator::Counts before = simulator::counts();
  EXPECT_EQ(step(), 4);
  EXPECT_EQ(sent_midway, 2);
  const simulator::Counts after = simulator::counts();
  EXPECT_EQ(after.synchronizations, before.synchronizations);
  EXPECT_EQ(after.uploads + after.downloads, before.uploads + before.downloads);
  EXPECT_EQ(after.allocations, before.allocations);
}

TEST_F(Gpus, ARankCommunicatesFromOne) {
  world.all_reduce(ones({1}, f32, own_device));
  const Tensor x = ones({1}, f32, rank == 0 ? Device::cpu() : own_device);
  EXPECT_TRUE(throws<DistributedError>([&] { world.all_reduce(x); }, {"on cpu", "on cuda"}));
  EXPECT_TRUE(throws<DeviceError>([&] { world.all_reduce(x.to(Device::cuda(1 - rank))); }, {"one GPU", "cuda:0"}));
}

TEST_F(Gpus, ACaptureRefusesACollectiveBeforeTheRanksMeet) {
  const Tensor x = ones({1}, f32, own_device);
  const auto reduce = [&](const std::vector<Tensor>& /*in*/) {
    world.all_reduce(x);
    return std::vector<Tensor>();
  };
  cuda::Graph step(own_device, reduce, {.warmup = 1});
  step();
  EXPECT_TRUE(throws<DeviceError>([&] { step(); }, {"all_reduce: ", "a collective cannot be captured"}));
  world.all_reduce(x);
  EXPECT_TRUE(holds(x, {4}));
}

/// Simulated work stays queued until it is waited for, as a collective does whose network has failed.
void send_without_a_network() {
  namespace nccl = kernels::cuda::nccl;
  using namespace std::chrono_literals;
  setenv("ARGAND_SIMULATOR_NETWORK_DOWN", "1", 1);
  const Device gpu = Device::cuda(0);
  const Tensor x = ones({2}, f32, gpu);
  const auto clique = nccl::connect(gpu, nccl::make_unique_id(gpu), 0, 1, [] { return inf; });
  std::this_thread::sleep_for(1500ms);
  std::fputs("idle and alive, ", stderr);
  clique->all_reduce(detail::view_of(x));
  std::this_thread::sleep_for(60s);
}

void send_to_a_stalled_rank() {
  namespace nccl = kernels::cuda::nccl;
  using namespace std::chrono_literals;
  const Device gpu = Device::cuda(0);
  const Tensor x = ones({2}, f32, gpu);
  const auto clique = nccl::connect(gpu, nccl::make_unique_id(gpu), 0, 1, [] { return 0.5; });
  std::this_thread::sleep_for(2200ms);
  std::fputs("idle and alive, ", stderr);
  clique->all_reduce(detail::view_of(x));
  std::this_thread::sleep_for(60s);
}

// These run without a launcher.

TEST(Network, ATransferThatNeverEndsTimesOut) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(send_to_a_stalled_rank(), ::testing::ExitedWithCode(1),
              "idle and alive, cuda:0: a transfer between GPUs timed out after 0.5 s");
}

TEST(Network, AFailureEndsTheProcessOnceATransferWaits) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(send_without_a_network(), ::testing::ExitedWithCode(1),
              "idle and alive, cuda:0: a transfer between GPUs failed");
}

}  // namespace
}  // namespace argand::testing
