// The element-wise functions of ops/math/ where the conformance table does not look: near 0, at both ends of the range,
// on ties and on integers.
#include <argand/tests/support/testing.hpp>

#include <numbers>

namespace argand::testing {
namespace {

using Integers = std::vector<int64_t>;
using LongComplex = std::complex<long double>;
constexpr int64_t most = std::numeric_limits<int64_t>::max();
constexpr int64_t least = std::numeric_limits<int64_t>::min();
constexpr long double long_pi = std::numbers::pi_v<long double>;

void in_both_precisions(const std::function<void(DType dtype, double epsilon)>& check) {
  for_each_simd_target([&] {
    check(f32, 0x1p-23);
    check(f64, 0x1p-52);
  });
}

/// Applies an extended-precision formula to the values as the tensor holds them.
Numbers exactly(const Tensor& x, const std::function<LongComplex(LongComplex)>& formula) {
  Numbers values = x.to_vector<Number>();
  for (Number& value : values) value = Number(formula(value));
  return values;
}

Numbers part_of(Numbers values, bool imaginary) {
  for (Number& value : values) value = imaginary ? value.imag() : value.real();
  return values;
}

TEST(Elementary, Log10OfAPowerOfTenIsItsExponent) {
  in_both_precisions([](DType dtype, double epsilon) {
    const int largest = dtype == f32 ? 37 : 307;
    Numbers powers;
    Numbers exponents;
    for (int n = -largest; n <= largest; ++n) {
      powers.emplace_back(std::stod("1e" + std::to_string(n)));
      exponents.emplace_back(n);
    }
    EXPECT_TRUE(holds(log10(make(powers, dtype)), exponents));
    EXPECT_TRUE(holds(log10(make(powers, complex_dtype(dtype))), exponents));
    EXPECT_TRUE(holds(log10(make({0, -1, inf, nan}, dtype)), {-inf, nan, inf, nan}));
    const Tensor x = make({1 + epsilon, 1 - epsilon, 0.70710678, 3e38, dtype == f32 ? 3e-45 : 1e-323}, dtype);
    EXPECT_TRUE(holds(log10(x), exactly(x, [](LongComplex z) { return std::log10(z.real()); }), 2 * epsilon));
  });
}

TEST(Elementary, Log1pAndExpm1KeepTheDigitsOfBothPartsNearZero) {
  in_both_precisions([](DType dtype, double epsilon) {
    const Tensor z =
        make({{1e-20, 1e-3}, {1e-3, 1e-20}, {0, 1e-10}, {-3e-9, 2e-5}, {1e-30, -1e-30}, 0}, complex_dtype(dtype));
    const auto check = [&](const Tensor& result, const std::function<long double(int)>& coefficient) {
      const Numbers expected = exactly(z, [&](LongComplex w) {
        LongComplex series;
        for (int k = 9; k > 0; --k) series = (series + coefficient(k)) * w;
        return series;
      });
      EXPECT_TRUE(holds(result.real(), part_of(expected, false), 4 * epsilon));
      EXPECT_TRUE(holds(result.imag(), part_of(expected, true), 4 * epsilon));
    };
    check(log1p(z), [](int k) { return (k % 2 == 0 ? -1.0L : 1.0L) / k; });
    check(expm1(z), [](int k) { return 1 / std::tgamma(k + 1.0L); });
    EXPECT_TRUE(holds(log1p(make({0x1p-90, -1, -2, inf, nan}, dtype)), {0x1p-90, -inf, nan, inf, nan}));
    EXPECT_TRUE(holds(expm1(make({0x1p-90, -inf, 1000, inf, nan}, dtype)), {0x1p-90, -1, inf, inf, nan}));
    EXPECT_TRUE(holds(expm1(make({-inf, {-1000, 2}}, complex_dtype(dtype))), {-1, -1}));
  });
}

TEST(Elementary, Log1pAndExpm1KeepTheLeastNumberAndTheSignOfZero) {
  in_both_precisions([](DType dtype, double /*epsilon*/) {
    const Tensor tiny = make({dtype == f32 ? -0x1p-149 : -0x1p-1074}, dtype);
    EXPECT_TRUE(equal(log1p(tiny), tiny));
    EXPECT_TRUE(holds(1 / expm1(make({0.0, -0.0}, dtype)), {inf, -inf}));
  });
}

TEST(Elementary, SincIsZeroAtTheIntegersAndOverflowsOnlyIfItsResultDoes) {
  in_both_precisions([](DType dtype, double epsilon) {
    for (const DType domain : {dtype, complex_dtype(dtype)}) {
      EXPECT_TRUE(holds(sinc(make({0, 1, -2, 1001, 0x1p23 + 1, 1e30}, domain)), {1, 0, 0, 0, 0, 0}));
    }
    const auto formula = [](LongComplex z) { return std::sin(long_pi * z) / (long_pi * z); };
    const Tensor x = make({1e-40, 1e-10, 0.5, 1.0625, -7.25, 100.5}, dtype);
    EXPECT_TRUE(holds(sinc(x), exactly(x, formula), 4 * epsilon));
    const Tensor z = make({{1e-30, 1e-30}, {0.25, -1.5}, {3.5, dtype == f32 ? 29.0 : 227.0}}, complex_dtype(dtype));
    EXPECT_TRUE(holds(sinc(z), exactly(z, formula), 8 * epsilon));
    EXPECT_TRUE(holds(sinc(make({1e4i, -1e4i}, complex_dtype(dtype))), {inf, inf}));
  });
}

TEST(Elementary, SincHasItsDerivativesAtAndNearZero) {
  in_both_precisions([](DType dtype, double epsilon) {
    const Tensor x = make_leaf({0, 1e-20, -1e-4, 0.03, 0.3, 0.499, -0.501}, dtype);
    const auto derivative = [&](int order) {
      return exactly(x, [order](LongComplex z) {
        long double total = 0;
        for (int n = 2; n < 40; n += 2) {
          total += std::pow(-long_pi * long_pi, n / 2) * std::pow(z.real(), n - order) / (n + 1) /
                   std::tgamma(n - order + 1.0L);
        }
        return total;
      });
    };
    EXPECT_TRUE(holds(grad(sum(sinc(x)), {x})[0], derivative(1), 4 * epsilon));
    const Tensor slope = grad(sum(sinc(x)), {x}, {.create_graph = true})[0];
    EXPECT_TRUE(holds(slope, derivative(1), 4 * epsilon));
    EXPECT_TRUE(holds(grad(sum(slope), {x})[0], derivative(2), 16 * epsilon));
  });
}

TEST(Elementary, RoundingTakesHalvesToEvenAndLeavesLargeNumbers) {
  in_both_precisions([](DType dtype, double epsilon) {
    const double whole = 1 / epsilon;
    const Tensor x = make({0.5, 1.5, -2.5, 0.5 - epsilon / 4, -1e-40, whole - 0.5, whole + 1, -inf, nan}, dtype);
    EXPECT_TRUE(holds(round(x), {0, 2, -2, 0, 0, whole, whole + 1, -inf, nan}));
    EXPECT_TRUE(holds(floor(x), {0, 1, -3, 0, -1, whole - 1, whole + 1, -inf, nan}));
    EXPECT_TRUE(holds(1 / round(make({-0.25, 0.25}, dtype)), {-inf, inf}));
  });
}

TEST(Elementary, RemainderIsExactForAnyQuotient) {
  in_both_precisions([](DType dtype, double /*epsilon*/) {
    const Tensor a = (placed_noise({96}, f64, 1) * pow(2, linspace(-4, 120, 96, f64, device()))).to(dtype);
    const Tensor b = placed_noise({96}, dtype, 2) * sgn(a);
    Numbers expected = a.to_vector<Number>();
    const std::vector<double> divisors = b.to_vector<double>();
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const double rest = std::fmod(expected[i].real(), divisors[i]);
      expected[i] = rest * divisors[i] < 0 ? rest + divisors[i] : rest;
    }
    EXPECT_TRUE(equal(remainder(a, b), make(expected, dtype)));
    EXPECT_TRUE(holds(remainder(make({1, inf, 1, -1, 6, nan}, dtype), make({0, 2, inf, inf, -3, 1}, dtype)),
                      {nan, nan, 1, inf, 0, nan}));
    // The divisor is a little over a tenth, so it fits 9 times although the rounded quotient is 10.
    const Tensor tenth = make_leaf({0.1}, dtype);
    EXPECT_TRUE(holds(grad(sum(remainder(1, tenth)), {tenth})[0], {-9}));
  });
}

TEST(Elementary, IntegersKeepTheirDtypeAndAllTheirBits) {
  for_each_simd_target([] {
    const Tensor a = placed(tensor(Integers{most, least, most - 1, -7, least}));
    const Tensor b = placed(tensor(Integers{most - 1, -1, -10, 3, most}));
    EXPECT_TRUE(equal(floor(a), a));
    EXPECT_EQ(round(a).to_vector<int64_t>(), a.to_vector<int64_t>());
    EXPECT_EQ(remainder(a, b).to_vector<int64_t>(), (Integers{1, 0, -4, 2, most - 1}));
    EXPECT_EQ(maximum(a, b).to_vector<int64_t>(), (Integers{most, -1, most - 1, 3, most}));
    EXPECT_EQ(minimum(a, b).to_vector<int64_t>(), (Integers{most - 1, least, -10, -7, least}));
    EXPECT_EQ(square(placed(tensor(Integers{3'037'000'499}))).item<int64_t>(), 9'223'372'030'926'249'001);
    EXPECT_TRUE(holds(isclose(a, b, {.rtol = 0, .atol = 0.5}), {0, 0, 0, 0, 0}));
    EXPECT_TRUE(holds(isclose(a, b, {.rtol = 0, .atol = 10}), {1, 0, 0, 1, 0}));
  });
  const Tensor small = placed(tensor({5, -3}));
  for (const Tensor& result : {square(small), floor(small), round(small), remainder(small, 2), maximum(small, 0)}) {
    EXPECT_EQ(result.dtype(), i32);
  }
  EXPECT_TRUE(equal(maximum(small > 0, small < 0), small != 0));
  EXPECT_TRUE(equal(square(small > 0), (small > 0).to(i64)));
  EXPECT_TRUE(holds(log10(small * 200).slice(0, 0, 1), {3}));
  EXPECT_TRUE(holds(isfinite(small) & !isnan(small), {1, 1}));
  EXPECT_TRUE(throws([&] { remainder(7, small + 3).to_vector<int>(); }, {"remainder: ", "divisor"}));
}

TEST(Elementary, ExtremaTreatTiesAndNaNAsPyTorchDoes) {
  const Tensor a = make_leaf({1, 2, nan, 3, inf, -inf}, f32);
  const Tensor b = make_leaf({1, 5, 0, nan, inf, -inf}, f32);
  EXPECT_TRUE(holds(maximum(a, b), {1, 5, nan, nan, inf, -inf}));
  EXPECT_TRUE(holds(minimum(a, b), {1, 2, nan, nan, inf, -inf}));
  const std::vector<Tensor> slopes = grad(sum(maximum(a, b)), {a, b});
  EXPECT_TRUE(holds(slopes[0], {0.5, 0, 1, 1, 0.5, 0.5}));
  EXPECT_TRUE(holds(slopes[1], {0.5, 1, 1, 1, 0.5, 0.5}));

  const Tensor z = make({3i, -4, {nan, 1}, 1, {inf, nan}}, cf32);
  const Tensor w = make({3, 1i, inf, {0, nan}, 0}, cf32);
  EXPECT_TRUE(holds(maximum(z, w), {3i, -4, {nan, 1}, {0, nan}, {inf, nan}}));
  EXPECT_TRUE(holds(minimum(z, w), {3i, 1i, {nan, 1}, {0, nan}, {inf, nan}}));
  EXPECT_TRUE(holds(maximum(make({-3, 1}, f32), 2i), {-3, 2i}));
}

TEST(Elementary, Atan2KnowsTheSignsOfZerosAndHasNoGradientAtTheOrigin) {
  using std::numbers::pi;
  const Tensor y = make_leaf({0.0, -0.0, 0, inf, 3e38}, f32);
  const Tensor x = make_leaf({-1, -1, 0, -inf, 3e38}, f32);
  EXPECT_TRUE(holds(atan2(y, x), {pi, -pi, 0, 0.75 * pi, pi / 4}, 2e-7));
  EXPECT_TRUE(holds(grad(sum(atan2(y, x)), {y})[0], {-1, -1, 0, 0, 0.5 / 3e38}, 1e-5));
}

TEST(Elementary, LogSigmoidKeepsBothTails) {
  const Tensor x = make_leaf({-inf, -1e30, 0, 50, inf}, f32);
  EXPECT_TRUE(holds(LogSigmoid()(x), {-inf, -1e30, -std::numbers::ln2, -std::exp(-50), 0}, 5e-7));
  EXPECT_TRUE(holds(grad(sum(logsigmoid(x)), {x})[0], {1, 1, 0.5, std::exp(-50), 0}, 5e-7));
}

TEST(Elementary, OnlyEqualInfinitiesAreClose) {
  const Tensor a = make({inf, inf, 1, nan, 6e4}, f16);
  const Tensor b = make({inf, -inf, inf, nan, -6e4}, f16);
  EXPECT_TRUE(holds(isclose(a, b, {.rtol = 2}), {1, 0, 0, 0, 1}));
  EXPECT_TRUE(holds(isclose(a, b, {.equal_nan = true}), {1, 0, 0, 1, 0}));
  EXPECT_FALSE(allclose(a, a));
  EXPECT_TRUE(allclose(a, a, {.equal_nan = true}));
  EXPECT_TRUE(holds(isfinite(make({{1, inf}, {nan, 0}, {3e38, 3e38}}, cf32)), {0, 0, 1}));
  EXPECT_TRUE(holds(isnan(make({{1, inf}, {inf, nan}}, cf32)), {0, 1}));
}

}  // namespace
}  // namespace argand::testing
