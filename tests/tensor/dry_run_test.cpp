// A dry run infers and records what a real one does, without memory or a device.
#include <argand/core/dry_run.hpp>
#include <argand/tensor/placeholder.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand {
namespace {

using testing::throws;

Tensor network(const Tensor& x) {
  const Tensor weight = ones({4, 2, 3}, x.dtype(), x.device()).requires_grad_();
  const Tensor features = max_pool1d(cardioid(conv1d(x, weight, {}, {.stride = 2})), 2);
  const Tensor window = hann_window(8, {.device = x.device()});
  return istft(stft(resample(abs(features), 2, 3).flatten(0, 1), 8, {.window = window}), 8, {.window = window});
}

TEST(DryRun, GivesTheLayoutAndTheHistoryOfARealRun) {
  const Tensor x = randn({3, 2, 50}, cf32);
  const Tensor real = network(x);
  const detail::DryRun dry_run;
  const Tensor inferred = network(detail::placeholder(detail::view_of(x)));
  EXPECT_EQ(inferred.shape(), real.shape());
  EXPECT_EQ(inferred.strides(), real.strides());
  EXPECT_EQ(inferred.dtype(), real.dtype());
  EXPECT_TRUE(inferred.requires_grad());
}

TEST(DryRun, NeedsNeitherMemoryNorTheDevice) {
  const int64_t before = memory_stats().bytes_in_use;
  const detail::DryRun dry_run;
  const Tensor y = network(randn({int64_t{1} << 40, 2, 50}, cf32, Device::cuda(7)));
  EXPECT_EQ(y.size(0), int64_t{4} << 40);
  EXPECT_EQ(y.device(), Device::cuda(7));
  EXPECT_EQ(memory_stats().bytes_in_use, before);
}

TEST(DryRun, RefusesBadArgumentsAndReads) {
  const detail::DryRun dry_run;
  EXPECT_TRUE(throws<ValueError>([] { ones({2}) + ones({3}); }, {"add", "broadcast"}));
  EXPECT_TRUE(throws<ValueError>([] { nonzero(ones({3})); }, {"depends on the values"}));
}

}  // namespace
}  // namespace argand
