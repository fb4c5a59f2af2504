#include <argand/tests/support/testing.hpp>

#include <span>

namespace argand::testing {
namespace {

TEST(Tensor, IsMadeFromAndReadIntoUsersBuffers) {
  std::vector<std::complex<float>> samples = {{1, 2}, {3, 4}, {5, 6}, {7, 8}};
  const Tensor copy = tensor(samples, {2, -1});
  const Tensor borrowed = from_blob(samples.data(), {2, 2});
  samples[0] = {0, 1};
  EXPECT_EQ(copy.dtype(), cf32);
  EXPECT_TRUE(holds(copy[0], {1.0 + 2i, 3.0 + 4i}));
  EXPECT_TRUE(holds(borrowed[0], {1i, 3.0 + 4i}));
  EXPECT_EQ(borrowed.data<std::complex<float>>(), samples.data());

  borrowed.imag().fill_(-1);
  EXPECT_EQ(samples[3], std::complex<float>(7, -1));
  std::array<float, 4> real_parts{};
  borrowed.transpose(0, 1).real().copy_to(std::span(real_parts));
  EXPECT_EQ(real_parts, (std::array<float, 4>{0, 5, 3, 7}));
}

TEST(Tensor, BorrowedMemoryTakesStridesAndAnOwner) {
  auto memory = std::make_shared<std::array<double, 6>>(std::array<double, 6>{0, 1, 2, 3, 4, 5});
  const std::weak_ptr watcher = memory;
  Tensor column = from_blob(memory->data(), {2, 3}, {.strides = {1, 2}, .owner = memory})[1];
  memory.reset();
  EXPECT_TRUE(holds(column, {1, 3, 5}));
  column = {};
  EXPECT_TRUE(watcher.expired());
}

TEST(Tensor, RefusesBadBuffers) {
  std::array<float, 4> numbers{};
  EXPECT_TRUE(throws([] { from_blob(nullptr, {2}, f32); }, {"from_blob", "null"}));
  EXPECT_TRUE(throws([&] { from_blob(reinterpret_cast<char*>(numbers.data()) + 1, {2}, f32); }, {"aligned"}));
  EXPECT_TRUE(throws([&] { from_blob(numbers.data(), {2}, {.strides = {-1}}); }, {"stride", "[-1]"}));
  EXPECT_TRUE(throws([&] { from_blob(numbers.data(), {3}, {.strides = {INT64_MAX}}); }, {"overflows"}));
  EXPECT_TRUE(throws([&] { tensor(numbers, {3}); }, {"4 values", "[3]"}));
  EXPECT_TRUE(throws([&] { ones({5}).copy_to(numbers); }, {"5 elements", "4"}));
}

TEST(Tensor, DataIsOnlyForRowMajorElementsOfTheRightType) {
  EXPECT_TRUE(throws<TypeError>([] { ones({2}, cf32).data<float>(); }, {"cf32", "f32"}));
  EXPECT_TRUE(throws([] { ones({2, 3}).transpose(0, 1).data<float>(); }, {"row-major", "contiguous()"}));
  EXPECT_TRUE(throws([] { ones({2}).item<float>(); }, {"item", "2 elements"}));
}

TEST(Tensor, NeverDropsAnImaginaryPart) {
  const Tensor z = ones({1}, cf16);
  for (const auto& action : std::vector<std::function<void()>>{
           [&] { z.to(f32); }, [&] { z.to(i64); }, [&] { z.item<double>(); }, [&] { z.to_vector<float>(); },
           [&] { ones({1}).copy_(z); }, [&] { ones({1}).fill_(1i); }, [&] { full({1}, 1i); },
           [&] { pad(ones({1}), {1, 1}, {.value = 1i}); }}) {
    EXPECT_TRUE(throws<TypeError>(action, {"imaginary", "real()", "abs()"}));
  }
}

TEST(Tensor, CopiesShareAndClonesDoNot) {
  const Tensor x = zeros({2, 3});
  const std::vector<Tensor> sharing = {x, x.reshape({6}), x.permute({1, 0}), x.slice(1, 1), x.detach(), x.real()};
  const Tensor separate = x.clone();
  x.fill_(7);
  for (const Tensor& view : sharing) EXPECT_TRUE(holds(min(view), {7}));
  EXPECT_TRUE(holds(max(separate), {0}));
}

template <class T>
concept TakesOptionsForDims = requires(T x) { var(x, {.correction = 0}); };

TEST(Tensor, MisleadingSpellingsAreRefusedOrSafe) {
  static_assert(!std::is_assignable_v<Tensor, Tensor>, "x[0] = y would do nothing");
  static_assert(!TakesOptionsForDims<Tensor>, "the correction would be taken for a dimension");
  static_assert(!std::is_reference_v<decltype(Tensor().shape())>, "a temporary's shape would dangle");
  const Tensor x = ones({2, 3});
  conj(x).fill_(5);
  EXPECT_TRUE(holds(sum(sum(x), 0), {6}));
  EXPECT_EQ(x.shape()[-1], 3);
  EXPECT_TRUE(throws([&] { x.shape()[2]; }, {"[2, 3]", "position 2"}));
}

TEST(Tensor, CopiesCorrectlyOntoItself) {
  const Tensor x = arange(5000, f32);
  x.slice(0, 1).copy_(x.slice(0, 0, -1));
  EXPECT_TRUE(equal(x.slice(0, 1), arange(4999, f32)));
  EXPECT_TRUE(throws([] { ones({1}).expand({3}).fill_(0); }, {"share memory"}));
  EXPECT_TRUE(throws([] { ones({2}).copy_(ones({3})); }, {"[3]", "[2]"}));
}

TEST(Tensor, RefusesImpossibleShapes) {
  EXPECT_TRUE(throws([] { zeros({2, -1}); }, {"zeros", "negative", "[2, -1]"}));
  EXPECT_TRUE(throws([] { zeros({1LL << 32, 1LL << 32}); }, {"overflows"}));
  EXPECT_TRUE(throws([] { zeros({0, 1LL << 62, 4}); }, {"overflows"}));
  EXPECT_TRUE(throws([] { zeros(std::vector<int64_t>(13, 1)); }, {"at most 12"}));
  EXPECT_TRUE(throws([] { ones({1LL << 10, 1}).expand({1LL << 50, 1LL << 10, 1}); }, {"overflows"}));
  EXPECT_TRUE(throws([] { Tensor().shape(); }, {"undefined"}));
}

TEST(Tensor, NumbersAndScalarTensorsDoNotWiden) {
  const Tensor half = ones({2}, f16);
  EXPECT_EQ((half * 2.5).dtype(), f16);
  EXPECT_EQ((half * 1i).dtype(), cf16);
  EXPECT_EQ((half + ones({}, f64)).dtype(), f16);
  EXPECT_EQ((half + ones({}, cf64)).dtype(), cf16);
  EXPECT_EQ((half + ones({1}, cf64)).dtype(), cf64);
  EXPECT_EQ((ones({}, f16) + ones({}, f64)).dtype(), f64);
  EXPECT_EQ((arange(2) * 0.5).dtype(), f32);
  EXPECT_EQ((arange(2) / 2).dtype(), f32);
  EXPECT_EQ((arange(2, i32) + 1).dtype(), i32);
  EXPECT_EQ(((half > 0) + 1).dtype(), i64);
  // The number itself is not rounded to 16 bits.
  EXPECT_TRUE(holds(full({1}, 0x1p-10, f16) * 0x1p20, {1024}));
  EXPECT_TRUE(holds(full({1}, 0.1, f16) == 0.1, {1}));
}

TEST(Tensor, IntegersAreExact) {
  const int64_t big = (int64_t{1} << 60) + 1;
  for_each_simd_target([&] {
    const Tensor x = tensor({big, int64_t{-3}});
    EXPECT_EQ((x * 3 - 1).to_vector<int64_t>(), (std::vector<int64_t>{3 * big - 1, -10}));
    EXPECT_EQ(sum(abs(-x)).item<int64_t>(), big + 3);
    EXPECT_EQ(max(x).item<int64_t>(), big);
    EXPECT_EQ(clamp(x, 0).to_vector<int64_t>(), (std::vector<int64_t>{big, 0}));
    EXPECT_TRUE(holds(x == big - 1, {0, 0}));
    EXPECT_TRUE(holds(sum(x <= -3), {1}));
  });
}

TEST(Tensor, OperationsKeepChannelsLastMemory) {
  const Tensor y = conv2d(ones({2, 3, 6, 6}, cf32), ones({4, 3, 1, 1}));
  for (const Tensor& z : {y, modrelu(y, zeros({4})), ones({4, 1, 1}) + y, max_pool2d(y, 2), avg_pool2d(y, 2),
                          cat({y, y}, 1), pad(y, {1, 1}), y.to(cf16)}) {
    EXPECT_EQ(z.strides()[1], 1) << z.strides();
  }
}

TEST(Tensor, Prints) {
  EXPECT_EQ(to_string(make({1.0 + 2i, -0.5i, 10, nan}, cf32, {2, 2})),
            "tensor([[   1+2i, -0-0.5i],\n        [  10+0i,  nan+0i]], shape=[2, 2], dtype=cf32)");
  EXPECT_EQ(to_string(arange(1000)), "tensor([  0,   1,   2, ..., 997, 998, 999], shape=[1000], dtype=i64)");
  EXPECT_EQ(to_string(full({}, 0.25, bf16).requires_grad_()), "tensor(0.25, shape=[], dtype=bf16, requires_grad)");
  EXPECT_EQ(to_string(zeros({0, 3}, boolean)), "tensor([], shape=[0, 3], dtype=boolean)");
  EXPECT_EQ(to_string(Tensor()), "tensor(undefined)");
}

TEST(Random, SeedsRepeatAndDrawsDiffer) {
  manual_seed(5);
  const Tensor first = randn({8}, cf32);
  EXPECT_FALSE(equal(randn({8}, cf32), first));
  EXPECT_TRUE(equal(randn({8}, cf32, {}, Generator(5)), first));
}

TEST(Random, IntegersCoverTheirRangeEvenly) {
  const Tensor draws = randint(-2, 3, {50'000}, {}, Generator(1));
  for (int value = -2; value < 3; ++value) EXPECT_NEAR(sum(draws == value).item<double>(), 10'000, 450);
  EXPECT_TRUE(holds(stack({min(draws), max(draws)}), {-2, 2}));
  EXPECT_TRUE(throws([] { randint(0, {1}); }, {"[0, 0)", "empty"}));
}

}  // namespace
}  // namespace argand::testing
