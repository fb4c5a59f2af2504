// The hard cases of sorting, masks, repeats and random permutations.
#include <argand/kernels/cuda/runtime/launch.hpp>
#include <argand/tests/support/testing.hpp>

#include <cmath>
#include <map>
#include <numeric>

namespace argand::testing {
namespace {

using Positions = std::vector<int64_t>;

/// The first k positions of each row of a matrix, by the standard library.
template <class T>
Positions stable_order(const Tensor& rows, int64_t k, bool descending) {
  const std::vector<T> values = rows.to_vector<T>();
  Positions all;
  Positions line(rows.size(1));
  for (int64_t row = 0; row < rows.size(0); ++row) {
    const T* keys = values.data() + row * rows.size(1);
    std::iota(line.begin(), line.end(), 0);
    std::ranges::sort(line, {}, [&](int64_t i) { return std::pair(descending ? -keys[i] : keys[i], i); });
    all.insert(all.end(), line.begin(), line.begin() + k);
  }
  return all;
}

Positions positions(const ValuesAndIndices& sorted) { return sorted.indices.to_vector<int64_t>(); }

TEST(Sort, NanIsGreatestAndTheZerosTie) {
  for (const DType dtype : {f16, bf16, f32, f64}) {
    const Tensor x = make({-nan, 0.0, inf, -0.0, nan, -inf, 0.0, -1, 6e-5}, dtype);
    EXPECT_EQ(positions(sort(x)), (Positions{5, 7, 1, 3, 6, 8, 2, 0, 4}));
    EXPECT_EQ(positions(sort(x, 0, {.descending = true})), (Positions{0, 4, 2, 8, 1, 3, 6, 7, 5}));
    EXPECT_TRUE(std::signbit(sort(x).values[3].item<double>()));
  }
}

TEST(Sort, ComplexValuesGoByModulusAsInMax) {
  for (const auto& [dtype, unit] :
       {std::pair{cf16, 0x1.cp13}, {cf32, 0x1p100}, {cf32, 0x1p-140}, {cf64, 0x1p1000}, {cf64, 0x1p-1000}}) {
    const Tensor z = make({(3.0 + 4i) * unit, (4.0 + 4i) * unit, (-4.0 + 3i) * unit, (4.0 - 4i) * unit, unit}, dtype);
    EXPECT_EQ(positions(sort(z)), (Positions{4, 0, 2, 1, 3}));
    EXPECT_EQ(positions(topk(z, 1)), Positions{argmax(z).item<int64_t>()});
  }
  EXPECT_EQ(positions(sort(make({{1, nan}, {inf, 0}, 2}, cf32))), (Positions{2, 1, 0}));
}

TEST(Sort, ModuliBeyondTheLargestNumberKeepTheirOrder) {
  for (const auto& [dtype, big] : {std::pair{cf32, 3e38}, {cbf16, 3e38}, {cf64, 1.7e308}}) {
    const Tensor z = make({{inf, nan}, {inf, 0}, {big, big}, {big, 0.9 * big}, {big, 0}, 1}, dtype);
    EXPECT_EQ(positions(sort(z)), (Positions{5, 4, 3, 2, 1, 0})) << dtype;
    EXPECT_TRUE(equal(maximum(z[3], z[2]), z[2])) << dtype;
    EXPECT_TRUE(equal(minimum(z[2], z[3]), z[3])) << dtype;
  }
}

TEST(Sort, IntegersKeepEveryBit) {
  const Positions values = {INT64_MAX, -1, INT64_MAX - 1, INT64_MIN + 1, 0, INT64_MIN};
  EXPECT_EQ(sort(placed(tensor(values))).values.to_vector<int64_t>(),
            (Positions{INT64_MIN, INT64_MIN + 1, -1, 0, INT64_MAX - 1, INT64_MAX}));
  EXPECT_EQ(positions(topk(placed(tensor({INT32_MAX - 1, INT32_MIN, INT32_MAX, 0})), 3)), (Positions{2, 0, 3}));
  EXPECT_EQ(positions(sort(placed(tensor({true, false, true, false})))), (Positions{1, 3, 0, 2}));
}

TEST(Sort, ATensorWithoutDimensionsIsOneLine) {
  const auto [values, indices] = topk(make({3}, f32, {}), 1);
  EXPECT_TRUE(equal(values, make({3}, f32, {})));
  EXPECT_TRUE(equal(indices, zeros({}, i64, device())));
}

TEST(Sort, LinesOfEveryLengthMatchAStableSort) {
  // A GPU's blocks then take several tiles each.
  const int64_t usual = kernels::cuda::most_blocks.exchange(2);
  std::vector<Shape> shapes = {{3, 1}, {300, 3}, {9, 30}, {5, 65}, {2, 1025}, {1, 4200}};
  if (device().is_cpu()) shapes.push_back({1, 40000});
  for (const Shape& shape : shapes) {
    SCOPED_TRACE(to_string(shape));
    const int64_t length = shape[1];
    const Tensor noise = placed_noise(shape, f64, 1);
    const Tensor rising = arange(length, f32, device()).expand(shape);
    const bool descending = length % 2 == 0;
    for (const Tensor& x : {noise.to(f32), (3 * noise).to(i64), rising}) {
      const Positions expected = stable_order<double>(x, length, descending);
      EXPECT_EQ(positions(sort(x, 1, {.descending = descending})), expected);
      for (const int64_t k : {std::min<int64_t>(length, 3), length / 3}) {
        const Tensor columns = topk(x.transpose(0, 1).contiguous(), k, {.dim = 0, .largest = descending}).indices;
        EXPECT_TRUE(equal(columns.transpose(0, 1), placed(tensor(expected, shape).slice(1, 0, k))));
      }
    }
  }
  kernels::cuda::most_blocks = usual;
}

TEST(Sort, KeysOfAnyDistributionAreOrderedOnAnyNumberOfThreads) {
  if (!device().is_cpu()) GTEST_SKIP() << "it is the radix sort that depends on the distribution";
  const Tensor noise = placed_noise({1, 20000}, f64, 2);
  for (const Tensor& x : {exp(100 * noise), 1 + 1e-13 * noise, where(noise > 3, 1e300, 5e-324 * noise), 0 * noise}) {
    const Positions expected = stable_order<double>(x, x.size(1), false);
    for (const int threads : {1, 3}) {
      const ThreadCount count(threads);
      EXPECT_EQ(positions(sort(x)), expected);
    }
  }
}

TEST(Masks, ALongMaskIsPartitionedStably) {
  const Tensor mask = (placed_noise({1, 5000}, f32, 3) > 0.5).slice(1, 0, 5000, 2);
  for_each_implementation("sort", [&] {
    EXPECT_EQ(positions(sort(mask)), stable_order<int>(mask, 2500, false));
    EXPECT_EQ(nonzero(mask).select(1, 1).to_vector<int64_t>(),
              stable_order<int>(mask, sum(mask).item<int64_t>(), true));
  });
}

TEST(Masks, NanIsNotZeroAndNegativeZeroIs) {
  EXPECT_EQ(nonzero(make({-0.0, nan, 0, 1i, 1e-40}, cf32)).to_vector<int64_t>(), (Positions{1, 3, 4}));
  EXPECT_EQ(nonzero(zeros({2, 3}, i64, device())).shape(), (Shape{0, 2}));
}

TEST(Masks, AFillKeepsTheDtypeAndHidesWhatItReplaces) {
  const Tensor mask = placed(tensor({true, false}));
  const Tensor x = make_leaf({nan, 2}, f16);
  const Tensor filled = masked_fill(x, mask, -inf);
  EXPECT_TRUE(equal(filled, make({-inf, 2}, f16)));
  filled.backward(make({nan, 3}, f16));
  EXPECT_TRUE(holds(x.grad(), {0, 3}));
  EXPECT_EQ(masked_fill(x, mask, make({1, 1}, f64)).dtype(), f16);
  EXPECT_EQ(masked_fill(placed(tensor(Positions{0, INT64_MAX - 1})), mask, INT64_MAX).to_vector<int64_t>(),
            (Positions{INT64_MAX, INT64_MAX - 1}));
  EXPECT_TRUE(equal(masked_fill(mask, mask, 0), zeros({2}, boolean, device())));
  EXPECT_TRUE(throws([&] { masked_fill(mask.to(i32), mask, int64_t{1} << 31); }, {"masked_fill: ", "i32"}));
  EXPECT_TRUE(throws([&] { masked_fill(mask.to(i64), mask, -inf); }, {"masked_fill: ", "-inf"}));
}

TEST(Rearrange, GradientsOfCopiesAreAddedIn32Bits) {
  // A running sum in bf16 would stop at 256.
  const Tensor x = make_leaf({1}, bf16);
  sum(repeat(x, 300)).backward();
  EXPECT_TRUE(holds(x.grad(), {300}));
  const Tensor signal = make_leaf(Numbers(5, 1), bf16);
  unfold(signal, 0, 3, 1).backward(make({0, 0, 256, 0, 1, 0, 1, 0, 0}, bf16, {3, 3}));
  EXPECT_TRUE(holds(signal.grad(), {0, 0, 258, 0, 0}));
}

TEST(Rearrange, AFlipOfAnyLayoutMovesIntegersExactly) {
  const Tensor x = (arange(9 * 20, i64, device()) + (int64_t{1} << 60)).reshape({9, 20});
  const auto reversed = [](const Tensor& y, int64_t dim) {
    return index_select(y, dim, y.size(dim) - 1 - arange(y.size(dim), i64, device()));
  };
  for (const Tensor& y : {x, x.transpose(0, 1), x.slice(1, 1, 20, 2), x[0].expand({9, 20})}) {
    for (const int64_t dim : {0, 1})
      EXPECT_EQ(flip(y, dim).to_vector<int64_t>(), reversed(y, dim).to_vector<int64_t>());
  }
}

TEST(OneHot, ALabelOutOfRangeIsAnErrorOnEveryDevice) {
  EXPECT_TRUE(holds(one_hot(placed(tensor({2, 0}))), {0, 0, 1, 1, 0, 0}));
  for (const int label : {-1, 3}) {
    EXPECT_TRUE(throws([&] { one_hot(placed(tensor({0, label})), 3).to_vector<int>(); },
                       {"one_hot: ", "label " + std::to_string(label), "[0, 3)"}));
  }
}

TEST(Randperm, EveryOrderIsEquallyLikely) {
  if (!device().is_cpu()) GTEST_SKIP() << "a GPU gives the CPU's permutations";
  const Generator generator(1);
  std::map<Positions, int> counts;
  constexpr int each = 200;
  for (int i = 0; i < 24 * each; ++i) ++counts[randperm(4, {.generator = generator}).to_vector<int64_t>()];
  ASSERT_EQ(counts.size(), 24);
  double chi_squared = 0;
  for (const auto& [order, count] : counts) chi_squared += std::pow(count - each, 2) / each;
  EXPECT_LT(chi_squared, 49.7);  // the 99.9th percentile for 23 degrees of freedom
}

TEST(Randperm, IsTheSameOnEveryDeviceAndNumberOfThreads) {
  // The long one is shuffled twice.
  const int64_t n = device().is_cpu() ? 70000 : 1500;
  const Tensor order = randperm(n, {.device = device(), .generator = Generator(2)});
  EXPECT_TRUE(equal(sort(order).values, arange(n, i64, device())));
  const auto rises = sum(order.slice(0, 1) > order.slice(0, 0, -1)).item<double>();
  EXPECT_NEAR(rises, static_cast<double>(n - 1) / 2, 4 * std::sqrt(static_cast<double>(n + 1) / 12));
  for (const int threads : {1, 3}) {
    const ThreadCount count(threads);
    EXPECT_TRUE(equal(placed(randperm(n, {.generator = Generator(2)})), order));
  }
}

}  // namespace
}  // namespace argand::testing
