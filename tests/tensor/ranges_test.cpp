// `arange`, `linspace`, and tensors from single numbers and small integers.
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

TEST(Arange, StopsBeforeItsEnd) {
  EXPECT_TRUE(equal(arange(2, 9, 3, {}, device()), make({2, 5, 8}, i64)));
  EXPECT_TRUE(equal(arange(5, 1, -2, {}, device()), make({5, 3}, i64)));
  EXPECT_TRUE(equal(arange(0, 1, 0.25, {}, device()), make({0, 0.25, 0.5, 0.75}, f32)));
  EXPECT_TRUE(equal(arange(-1, 1, cf16, device()), make({-1, 0}, cf16)));
  EXPECT_EQ(arange(3, 3).shape(), Shape{0});
  constexpr int64_t large = (int64_t{1} << 60) + 1;
  EXPECT_EQ(arange(large, large + 3, 2, {}, device()).to_vector<int64_t>(), (std::vector{large, large + 2}));
  EXPECT_EQ(arange(0, 1e4, 0.1, f32, device())[99'999].item<float>(), 9999.9F);
}

TEST(Arange, TakesEmptyBracesForTheDefaultDtype) {
  EXPECT_TRUE(equal(arange(2, {}, device()), make({0, 1}, i64)));
  EXPECT_TRUE(equal(arange(4097, 4099, {}, device()), make({4097, 4098}, i64)));
  EXPECT_TRUE(equal(arange(4096.5, 4098, {}, device()), make({4096.5, 4097.5}, f32)));
}

TEST(Arange, RefusesStepsThatNeverArrive) {
  for (const double step : {0.0, -1.0, nan, inf, 1e-300})
    EXPECT_TRUE(throws([&] { arange(0, 5, step); }, {"arange: ", "from 0 to 5"}));
  for (const int step : {0, -9}) EXPECT_TRUE(throws([&] { arange(0, 5, step); }, {"arange: ", "from 0 to 5"}));
  EXPECT_TRUE(throws<TypeError>([] { arange(0, 1i); }, {"arange: ", "complex"}));
}

TEST(Linspace, HasExactEndsInEveryDtype) {
  for (const DType dtype : floating_dtypes)
    EXPECT_TRUE(equal(linspace(-1, 2, 5, dtype, device()), make({-1, -0.25, 0.5, 1.25, 2}, dtype)));
  const Tensor thirds = linspace(0.1, 0.7, 50, f64, device());
  EXPECT_EQ(thirds[0].item<double>(), 0.1);
  EXPECT_EQ(thirds[-1].item<double>(), 0.7);
  EXPECT_TRUE(equal(linspace(1, 1i, 3, {}, device()), make({1, 0.5 + 0.5i, 1i}, cf32)));
  EXPECT_TRUE(holds(linspace(-1e308, 1e308, 3, f64, device()), {-1e308, 0, 1e308}));
  EXPECT_TRUE(equal(linspace(4, 9, 1, {}, device()), make({4}, f32)));
  EXPECT_EQ(linspace(0, 1, 0).shape(), Shape{0});
  EXPECT_TRUE(throws([] { linspace(0, 1, -1); }, {"linspace: ", "-1"}));
  EXPECT_TRUE(throws<TypeError>([] { linspace(0, 1i, 2, f32); }, {"linspace: ", "imaginary"}));
}

TEST(TensorOfANumber, HasNoDimensionsAndWidensNothing) {
  EXPECT_TRUE(equal(tensor(0.1), full({}, 0.1, f64)));
  EXPECT_TRUE(equal(tensor(std::complex(1.0F, 2.0F)), full({}, 1.0 + 2i, cf32)));
  EXPECT_TRUE(equal(tensor(3, bf16, device()), full({}, 3, bf16, device())));
  EXPECT_EQ(tensor({1.0}).shape(), Shape{1});
  EXPECT_EQ((tensor(1.0) * ones({2}, f16)).dtype(), f16);
}

TEST(TensorOfAList, TakesADtypeAndADevice) {
  EXPECT_TRUE(equal(tensor({1, 2}, f32, device()), make({1, 2}, f32)));
  EXPECT_TRUE(equal(tensor(std::vector<std::int16_t>{1, -2}, cf16, device()), make({1, -2}, cf16)));
  EXPECT_EQ(tensor({1.0}, f32).shape(), Shape{1});
  EXPECT_TRUE(equal(tensor({5}, {}), tensor(5)));
  EXPECT_TRUE(throws<TypeError>([] { tensor({1i}, f32); }, {"imaginary"}));
}

TEST(SmallIntegers, ServeEveryWayInAndOut) {
  EXPECT_TRUE(equal(tensor<std::int16_t>({3, -4}), tensor({3, -4})));
  EXPECT_TRUE(equal(tensor({std::uint8_t{200}}), tensor({200})));
  EXPECT_EQ(make({1e6}, f32).item<std::int16_t>(), 32767);
  std::array<std::uint8_t, 3> bytes{};
  make({nan, 7.9, inf}, f32).copy_to(bytes);
  EXPECT_EQ(bytes, (std::array<std::uint8_t, 3>{0, 7, 255}));
  EXPECT_TRUE(throws([&] { ones({2}).copy_to(bytes); }, {"copy_to: ", "2 elements", "3 are"}));
  EXPECT_TRUE(throws<TypeError>([] { tensor(1i).item<std::int16_t>(); }, {"item: ", "imaginary"}));
}

TEST(SmallIntegers, MayBeIqPairs) {
  using Pairs = std::vector<std::complex<std::int16_t>>;
  Pairs samples = {{-32768, 32767}, {5, -6}};
  const Tensor z = placed(tensor(samples));
  EXPECT_TRUE(equal(z, make({-32768.0 + 32767i, 5.0 - 6i}, cf32)));
  EXPECT_EQ(z.to_vector<std::complex<std::int16_t>>(), samples);
  (z * 1.5).copy_to(samples);
  EXPECT_EQ(samples, (Pairs{{-32768, 32767}, {7, -9}}));
}

TEST(SmallIntegers, KeepTheirValuesAndSaturateOnTheWayOut) {
  const std::vector<std::int16_t> samples = {-32768, 32767, 5, -5};
  EXPECT_TRUE(equal(tensor(samples, {2, 2}), tensor({-32768, 32767, 5, -5}, {2, 2})));
  EXPECT_EQ(placed(tensor(samples)).to_vector<std::int16_t>(), samples);
  EXPECT_TRUE(equal(tensor(std::array<std::uint8_t, 2>{0, 255}), tensor({0, 255})));
  EXPECT_EQ(make({-3, 7.9, 1e12}, f32).to_vector<std::uint8_t>(), (std::vector<std::uint8_t>{0, 7, 255}));
}

}  // namespace
}  // namespace argand::testing
