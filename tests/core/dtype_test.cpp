#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

TEST(DType, PrecisionAndDomainPromoteSeparately) {
  EXPECT_EQ(promote_types(f32, cf16), cf32);
  EXPECT_EQ(promote_types(f16, bf16), f32);
  EXPECT_EQ(promote_types(cf16, bf16), cf32);
  EXPECT_EQ(promote_types(f64, cbf16), cf64);
  EXPECT_EQ(promote_types(f16, cf16), cf16);
  EXPECT_EQ(promote_types(i64, f16), f16);
  EXPECT_EQ(promote_types(i32, i64), i64);
  EXPECT_EQ(promote_types(boolean, i32), i32);
}

TEST(DType, NamesRoundTrip) {
  for (const DType dtype : floating_dtypes) EXPECT_EQ(parse_dtype(to_string(dtype)), dtype);
  EXPECT_TRUE(throws([] { parse_dtype("complex64"); }, {"complex64", "cf32"}));
}

TEST(Device, ParsesNames) {
  EXPECT_EQ(Device::parse("cpu"), Device::cpu());
  EXPECT_EQ(Device::parse("cuda:3"), Device::cuda(3));
  EXPECT_EQ(Device::parse("best"), Device::best());
  EXPECT_EQ(to_string(Device::cuda(1)), "cuda:1");
  EXPECT_TRUE(throws([] { Device::parse("cuda:x"); }, {"cuda:x"}));
  EXPECT_TRUE(throws([] { Device::parse("cuda:-1"); }, {"negative"}));
}

TEST(Device, AMissingOneIsAnErrorAndNeverTheCpu) {
  const Device missing = Device::cuda(99);
  EXPECT_TRUE(throws<DeviceError>([&] { zeros({0}, f32, missing); }, {"cuda:99"}));
  EXPECT_TRUE(throws<DeviceError>([&] { ones({1}).to(missing); }, {"cuda:99"}));
  EXPECT_TRUE(throws<DeviceError>([&] { Abs().to(missing); }, {"cuda:99"}));
}

}  // namespace
}  // namespace argand::testing
