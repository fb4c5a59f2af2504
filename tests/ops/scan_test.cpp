// The scans and filters where they are cut into tiles and segments, and on values that a parallel scan gets wrong.
#include <argand/tests/support/testing.hpp>

#include <numbers>

namespace argand::testing {
namespace {

/// One line is cut into segments on both back ends from this length on.
constexpr int64_t long_line = 8403;

/// The recurrence along the last dimension, a step at a time.
Tensor sequential_scan(const Tensor& a, const Tensor& b, const Tensor& initial = {}) {
  const Numbers factors = a.expand(b.shape()).to_vector<Number>();
  const Numbers starts = initial.defined() ? initial.to_vector<Number>() : Numbers(b.numel() / b.size(-1));
  Numbers h = b.to_vector<Number>();
  const int64_t length = b.size(-1);
  for (int64_t i = 0; i < std::ssize(h); ++i) h[i] += factors[i] * (i % length > 0 ? h[i - 1] : starts[i / length]);
  return tensor(h, b.shape());
}

double worst_error(const Tensor& actual, const Tensor& expected) {
  const Tensor wanted = expected.to(Device::cpu());
  return abs(actual.to(Device::cpu()) - wanted).max().item<double>() / abs(wanted).max().item<double>();
}

TEST(Scan, MatchesTheRecurrenceInEveryArrangement) {
  struct Case {
    int64_t lines, length;
    bool time_first, is_constant;
    DType a, b;
  };
  for (const Case& c : {Case{1, long_line, false, false, cf32, cf32}, Case{2, 4203, true, true, f32, cf32},
                        Case{19, 150, false, false, f32, f32}, Case{35, 530, true, true, cf32, f32},
                        Case{300, 3, false, false, cf64, cf64}, Case{3, 2100, false, true, f64, f64}}) {
    SCOPED_TRACE(std::to_string(c.lines) + " lines of " + std::to_string(c.length));
    const auto noise = [&](int64_t length, DType dtype, std::uint64_t seed) {
      if (!c.time_first) return placed_noise({c.lines, length}, dtype, seed);
      return placed_noise({length, c.lines}, dtype, seed).transpose(0, 1);
    };
    const Tensor a = (0.995 * sgn(noise(c.is_constant ? 1 : c.length, c.a, 1))).requires_grad_();
    const Tensor b = noise(c.length, c.b, 2).requires_grad_();
    const Tensor initial = placed_noise({c.lines}, c.b, 3).requires_grad_();
    const Tensor cotangent = noise(c.length, promote_types(c.a, c.b), 4);
    const double tolerance = real_dtype(c.b) == f64 ? 1e-13 : 2e-7;
    const Tensor expected = sequential_scan(a, b, initial);

    const Tensor backwards = arange(c.length - 1, -1, -1, i64, device());
    const Tensor next = c.is_constant ? a.detach() : index_select(pad(a.detach(), {-1, 1}), 1, backwards);
    const Tensor for_b =
        index_select(placed(sequential_scan(conj(next), index_select(cotangent, 1, backwards))), 1, backwards);
    for_each_simd_target([&] {
      const Tensor h = linear_scan(a, b, 1, initial);
      EXPECT_LE(worst_error(h, expected), tolerance);
      EXPECT_LE(worst_error(grad(h, {b}, {.grad_outputs = cotangent})[0], is_complex(c.b) ? for_b : for_b.real()),
                tolerance);
    });
  }
}

TEST(Scan, AMillionStepsWithALongMemoryKeepTheirDigits) {
  const int64_t length = device().is_cpu() ? 1'000'000 : 40'000;
  // A constant input is the hard case, since its roundings do not average out.
  const Tensor b = placed_noise({length}, cf32, 1) * 1e-3 + 1;
  for (const double phase : {0.0, 0.3}) {
    const Tensor a = make({std::polar(0.9999, phase)}, cf32);
    EXPECT_LE(worst_error(linear_scan(a, b, 0), sequential_scan(a, b)), 2e-7);
  }
}

TEST(Scan, AZeroFactorLeavesNothingOfThePast) {
  for (const int64_t length : {int64_t{40}, long_line}) {
    const int64_t restart = length / 3;
    const Tensor a = full({length}, std::polar(0.9999, 0.1), cf32, device());
    a[restart].fill_(0);
    const Tensor b = placed_noise({length}, cf32, 1);
    const Tensor calm = linear_scan(a, b, 0).slice(0, restart);
    EXPECT_TRUE(equal(calm[0], b[restart]));
    for (const double past : {1e30, inf, nan}) {
      b[2].fill_(past);
      EXPECT_TRUE(equal(linear_scan(a, b, 0).slice(0, restart), calm)) << past;
    }
  }
}

TEST(Scan, ProductsThatOverflowOrCancelDoNoHarm) {
  for (const int64_t length : {int64_t{1500}, long_line}) {
    const Tensor impulse = zeros({length}, f32, device());
    impulse[-3].fill_(1);
    const Tensor h = linear_scan(make({1e9}, f32), impulse, 0);
    EXPECT_TRUE(equal(h.slice(0, 0, -3), impulse.slice(0, 0, -3)));
    EXPECT_TRUE(holds(h.slice(0, -3), {1, 1e9, 1e18}, 1e-7));
    // 1 is a fixed point of 2 h - 1.
    const Tensor one = ones({length}, f64, device());
    EXPECT_TRUE(equal(linear_scan(make({2}, f64), -one, 0, one[0]), one));
  }
}

TEST(Scan, ProductsThatUnderflowDoNoHarm) {
  const Tensor x = ones({long_line}, f64, device());
  x[0].fill_(0x1p1000);
  x.slice(0, 5001, 5003).fill_(0x1p-900);
  EXPECT_TRUE(holds(cumprod(x, 0)[-1], {0x1p-800}));
}

TEST(Scan, AHugeStateOutlivesAProductThatUnderflows) {
  // The state shrinks by 2^-1400, or by a product that has lost digits, and grows back at once or much later.
  for (const double factor : {0x1p-700, 0x1.23456789p-535}) {
    for (const auto& [length, distance] : {std::pair<int64_t, int64_t>(1500, 2), {1500, 700}, {long_line, 5000}}) {
      const Tensor a = ones({length}, f64, device());
      a.slice(0, 402, 404).fill_(factor);
      a.slice(0, 402 + distance, 404 + distance).fill_(1 / factor);
      // These terms never matter, but they keep the summaries from being all zero.
      const Tensor b = zeros({length}, f64, device());
      for (const int64_t step : {403, 405}) b[step].fill_(0x1p-600);
      const Tensor from_initial = linear_scan(a, b, 0, full({}, 0x1p1000, f64, device()));
      b[100].fill_(0x1p1000);
      for (const Tensor& h : {from_initial, linear_scan(a, b, 0)}) {
        EXPECT_NEAR(h[-1].item<double>() * 0x1p-1000, 1, 1e-14) << factor << " for " << distance << " steps";
      }
    }
  }
}

TEST(Scan, ProdIsTheLastStepOfCumprod) {
  for (const Shape& shape : {Shape{2, long_line}, Shape{35, 140}}) {
    const Tensor x = sgn(placed_noise(shape, cf64, 1));
    for (const int dim : {0, 1}) EXPECT_LE(worst_error(prod(x, dim), cumprod(x, dim).select(dim, -1)), 1e-13);
  }
  const Tensor x = make_leaf({2, 0, 3, 5}, f32);
  EXPECT_TRUE(holds(grad(prod(x), {x})[0], {0, 30, 0, 0}));
}

TEST(Scan, SumsAndProductsKeepInfinitiesAndNaNs) {
  EXPECT_TRUE(holds(cumprod(make({2, inf, 0, 3}, f32), 0), {2, inf, nan, nan}));
  EXPECT_TRUE(holds(prod(make({nan, 0}, f32)), {nan}));
  const Tensor x = ones({long_line}, cf32, device());
  x[5].fill_(Number(1, inf));
  EXPECT_TRUE(holds(cumsum(x, 0)[-1], {Number(long_line, inf)}));
}

TEST(Scan, LongSumsAreRoundedOnce) {
  for (const DType dtype : {f32, bf16}) {
    const Tensor x = full({long_line}, 0.1, dtype, device());
    EXPECT_TRUE(equal(cumsum(x, 0), (arange(1, long_line + 1, f64, device()) * x[0].item<double>()).to(dtype)));
  }
}

TEST(Scan, IntegersAreExact) {
  constexpr int64_t large = (int64_t{1} << 48) + 1;
  const Tensor counts = arange(1, long_line + 1, i64, device());
  EXPECT_TRUE(equal(cumsum(full({long_line}, large, i64, device()), 0), counts * large));
  EXPECT_TRUE(equal(cumsum(ones({long_line}, boolean, device()), 0), counts));
  const Tensor threes = full({2, 39}, 3, i32, device());
  EXPECT_EQ(prod(threes, 1).to_vector<int64_t>(), std::vector<int64_t>(2, 4'052'555'153'018'976'267));
  EXPECT_EQ(linear_scan(threes, threes, 1)[1][2].item<int64_t>(), 39);
}

TEST(Scan, TheThreadCountDoesNotChangeTheBits) {
  if (!device().is_cpu()) GTEST_SKIP() << "this is about the CPU's threads";
  const Tensor x = placed_noise({300'000}, f64, 1);
  const auto on = [&](int threads) {
    const ThreadCount count(threads);
    return cumsum(x, 0);
  };
  EXPECT_TRUE(equal(on(1), on(3)));
}

/// The coefficients of the polynomial in 1 / z that has these roots.
Numbers polynomial_with(const Numbers& roots) {
  Numbers coefficients = {1};
  for (const Number root : roots) {
    coefficients.emplace_back();
    for (std::size_t k = coefficients.size() - 1; k > 0; --k) coefficients[k] -= root * coefficients[k - 1];
  }
  return coefficients;
}

Tensor sequential_filter(const Tensor& signal, const Tensor& a_coeffs, const Tensor& b_coeffs) {
  using Long = std::complex<long double>;
  const Numbers x = signal.to_vector<Number>();
  const Numbers a = a_coeffs.to_vector<Number>();
  const Numbers b = b_coeffs.to_vector<Number>();
  std::vector<Long> y(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    const std::size_t time = i % signal.size(-1);
    for (std::size_t k = 0; k < b.size() && k <= time; ++k) y[i] += Long(b[k]) * Long(x[i - k]);
    for (std::size_t k = 1; k < a.size() && k <= time; ++k) y[i] -= Long(a[k]) * y[i - k];
    y[i] /= Long(a[0]);
  }
  return tensor(Numbers(y.begin(), y.end()), signal.shape());
}

TEST(Lfilter, MatchesTheRecurrenceForAnyPoles) {
  const Number turn = std::polar(1.0, 0.5);
  struct Case {
    Numbers a;
    int64_t taps, lines;
    DType coefficients, signal;
  };
  for (const Case& c : {Case{polynomial_with({0.9, 0.9, 0.9}), 2, 1, f64, f64},
                        Case{polynomial_with({turn, std::conj(turn), 1}), 4, 1, f64, cf64},
                        Case{polynomial_with({turn, 0.5i}), 3, 1, cf64, f64}, Case{{3i, 1, 0, 0}, 4, 5, cf64, cf64},
                        Case{{2, 0, 0}, 35, 1, f64, f64}, Case{{-4, 1, 2}, 1, 9, f64, f64}}) {
    const Tensor x = placed_noise({c.lines, c.lines == 1 ? 1100 : 270}, c.signal, 1);
    const Tensor a = make(c.a, c.coefficients);
    const Tensor b = placed_noise({c.taps}, c.coefficients, 2);
    const Tensor expected = sequential_filter(x, a, b);
    for_each_simd_target([&] { EXPECT_LE(worst_error(lfilter(x, a, b), expected), 1e-12) << a; });
  }
}

TEST(Lfilter, NarrowFiltersAreAsAccurateAsTheRecurrenceInDoubles) {
  // This Butterworth filter of order 8 cuts off at 2% of the Nyquist frequency, and magnifies roundings 10^9 times.
  Numbers poles;
  for (int k = 0; k < 8; ++k) {
    const Number analog = std::polar(std::tan(0.01 * std::numbers::pi), std::numbers::pi * (9 + 2 * k) / 16);
    poles.push_back((1.0 + analog) / (1.0 - analog));
  }
  const Tensor a = make(polynomial_with(poles), f64);
  const Tensor x = placed_noise({2500}, f32, 1);
  for (const double zero : {-1.0, 1.0}) {
    const Tensor b = make(polynomial_with(Numbers(8, zero)), f64);
    EXPECT_LE(worst_error(lfilter(x, a, b), sequential_filter(x, a, b)), 2e-5) << zero;
  }
}

TEST(Lfilter, TheGradientIsTheAdjointOnLongSignals) {
  const Tensor x = placed_noise({1100}, cf64, 1).requires_grad_();
  const Tensor cotangent = placed_noise({1100}, cf64, 2);
  const Tensor y = lfilter(x, make(polynomial_with({0.99i, 0.9}), cf64), make({1, 2i, 3}, cf64));
  const Tensor for_x = grad(y, {x}, {.grad_outputs = cotangent})[0];
  EXPECT_LE(worst_error(sum(conj(for_x) * x.detach()), sum(conj(cotangent) * y.detach())), 1e-12);
}

TEST(Lfilter, AnUnstableFilterStaysAtRest) {
  const Tensor x = zeros({600}, f32, device());
  x[-1].fill_(1);
  EXPECT_TRUE(equal(lfilter(x, make({1, -1e30}, f32), make({1}, f32)), x));
}

TEST(Lfilter, ALeadingZeroIsAnErrorOnEveryDevice) {
  const Tensor a = make({1, 2, 0, 1}, f32).reshape({2, 2});
  EXPECT_TRUE(throws([&] { lfilter(a, a, a).to_vector<float>(); }, {"lfilter: ", "a_coeffs must not be 0"}));
}

TEST(Resample, NearlyEqualRatesKeepATone) {
  const auto tone = [](int64_t length, double rate) {
    return exp(arange(length, f64, device()) * Number(0, 2 * std::numbers::pi * 1000 / rate));
  };
  const Tensor y = resample(tone(441, 44'100), 44'100, 48'001);
  ASSERT_EQ(y.size(0), 481);
  EXPECT_LE(worst_error(y.slice(0, 10, -10), tone(481, 48'001).slice(0, 10, -10)), 2e-3);
}

}  // namespace
}  // namespace argand::testing
