// Lp pooling of windows that overlap too much to be written out at once.
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

using Pool = std::function<Tensor(const Tensor&)>;

void check_memory_and_values(const Tensor& values, double p, const Pool& pool, const Pool& average, int64_t taps) {
  SCOPED_TRACE(to_string(values.shape()));
  const Tensor x = placed(values).detach().requires_grad_();
  const int64_t before = memory_stats(device()).bytes_in_use;
  reset_peak_memory(device());
  const Tensor y = pool(x);
  sum(y).backward();
  // A few tensors like the input, and three parts of the windows.
  const int64_t allowed = 4 * (5 * x.numel() + 3 * (int64_t{1} << 17));
  EXPECT_LT(memory_stats(device()).peak_bytes_in_use - before, allowed);
  EXPECT_GT(4 * taps * y.numel(), allowed / 2) << "two copies of all windows would not fit";

  const Tensor exact = values.to(f64).requires_grad_();
  const Tensor expected = pow(average(pow(exact, p)) * taps, 1 / p);
  sum(expected).backward();
  EXPECT_LT(relative_error(y, expected), 1e-6);
  EXPECT_LT(relative_error(x.grad(), exact.grad()), 1e-6);
}

Tensor positive(const Shape& shape) { return rand(shape, f32, {}, Generator(1)) + 0.1; }

TEST(LpPool, TheMemoryDoesNotGrowWithTheOverlap) {
  // The simulated device is too slow for more than a few parts.
  const int64_t length = device().is_cpu() ? 1 << 16 : 1300;
  check_memory_and_values(
      positive({1, 2, length}), 2, [](const Tensor& x) { return lp_pool1d(x, 2, 128, {.stride = 1}); },
      [](const Tensor& x) { return avg_pool1d(x, 128, {.stride = 1}); }, 128);
  check_memory_and_values(
      positive({1, 45, 71, 3}).permute({0, 3, 1, 2}), 3,
      [](const Tensor& x) { return lp_pool2d(x, 3, {9, 8}, {.stride = {1, 2}}); },
      [](const Tensor& x) { return avg_pool2d(x, {9, 8}, {.stride = {1, 2}}); }, 72);
  check_memory_and_values(
      positive({1, 1, 17, 18, 19}), 1, [](const Tensor& x) { return lp_pool3d(x, 1, 5, {.stride = 1}); },
      [](const Tensor& x) { return avg_pool3d(x, 5, {.stride = 1}); }, 125);
}

}  // namespace
}  // namespace argand::testing
