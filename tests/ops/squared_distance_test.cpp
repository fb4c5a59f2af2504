// The sums of squares behind `mse_loss` and `var`, in each way that their kernels load the operands.
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

Tensor exact(const Tensor& x) { return x.to(Device::cpu()).to(cf64); }

/// Four roundings of the arithmetic, or one of a 16-bit result.
double tolerance_of(DType dtype) { return std::array{0x1p-10, 0x1p-7, 0x1p-21, 0x1p-50}[static_cast<int>(dtype)]; }

void check_mse(const Tensor& a, const Tensor& b) {
  const Tensor loss = mse_loss(a, b);
  EXPECT_LT(relative_error(loss, mean(pow(abs(exact(a) - exact(b)), 2))), tolerance_of(loss.dtype()))
      << a.dtype() << " and " << b.dtype() << " " << a.shape();
}

TEST(SquaredDistance, TakesAnyPairOfDtypesAndLayouts) {
  for (const DType first : floating_dtypes) {
    const Tensor a = placed_noise({3, 40}, first, 1);
    for (const DType second : floating_dtypes) check_mse(a, placed_noise({3, 40}, second, 2));
    const Tensor b = placed_noise({3, 40}, first, 2);
    check_mse(a.slice(1, 8), b.slice(1, 0, 32));
    check_mse(a.slice(1, 8), b.slice(1, 1, 33));
    check_mse(a, placed_noise({40, 3}, first, 2).transpose(0, 1));
    check_mse(a, b.slice(1, 0, 1).expand({3, 40}));
    check_mse(a.slice(1, 0, 1).expand({3, 40}), b);
  }
  EXPECT_TRUE(holds(mse_loss(placed(tensor({1, 2})), placed(tensor({0, 5}))), {5}));
}

TEST(SquaredDistance, GivesTheVarianceAlongAnyDimensions) {
  for (const DType dtype : floating_dtypes) {
    const Tensor x = placed_noise({3, 5, 16}, dtype, 1);
    for (const Dims& dims : {Dims{0}, Dims{1}, Dims{2}, Dims{0, 2}, Dims{0, 1, 2}}) {
      const Tensor squares = pow(abs(exact(x) - mean(exact(x), dims, {.keepdim = true})), 2);
      const Tensor variance = var(x, dims, {.correction = 0});
      EXPECT_LT(relative_error(variance, mean(squares, dims)), tolerance_of(variance.dtype())) << dtype;
    }
  }
}

TEST(SquaredDistance, ALongSumHasTheWholeRangeOfItsResult) {
  constexpr int64_t count = 60'000;
  const Tensor zero = zeros({2, count}, f32, device());
  check_mse(placed_noise({2, count}, f32, 1), zero);
  EXPECT_TRUE(holds(mse_loss(zero + 1e-18, zero), {1e-36}, 1e-6));
  EXPECT_TRUE(holds(mse_loss(zero + 1.8e19, zero), {3.24e38}, 1e-6));
  // One square makes nearly the largest float.
  const Tensor spiked = zero.clone();
  spiked[1][7].fill_(std::sqrt(3.3e38 * count));
  EXPECT_TRUE(holds(mse_loss(spiked[1], zero[1]), {3.3e38}, 1e-6));
  EXPECT_TRUE(holds(var(spiked, 1), {0, 3.3e38}, 1e-6));
}

}  // namespace
}  // namespace argand::testing
