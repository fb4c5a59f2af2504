#include <argand/tests/support/testing.hpp>

#include <numbers>

namespace argand::testing {
namespace {

// 40,000 weights: a tolerance of 2.5% is five standard errors of a complex normal's power.
constexpr double fan_in = 100;
constexpr double fan_out = 2000;

Tensor drawn(Init scheme, DType dtype, double gain = 1) {
  return initialize(empty({400, 20, 5}, dtype), scheme, {.gain = gain, .generator = Generator(3)})
      .to(promote_types(dtype, f64));
}

double moment(const Tensor& w, double power) { return mean(pow(abs(w), power)).item<double>(); }
double share(const Tensor& mask) { return mean(mask.to(f64)).item<double>(); }

struct Scheme {
  Init init;
  double variance;
  bool uniform;
};

void check_statistics(const Scheme& scheme, DType dtype) {
  const Tensor w = drawn(scheme.init, dtype);
  EXPECT_NEAR(moment(w, 2) / scheme.variance, 1, 0.025);
  for (const Tensor& part : is_complex(dtype) ? std::vector{w.real(), w.imag()} : std::vector{w}) {
    EXPECT_NEAR(share(part < 0), 0.5, 0.0125);
    EXPECT_NEAR(moment(part, 2) / scheme.variance, is_complex(dtype) ? 0.5 : 1, 0.025);
    EXPECT_NEAR(moment(part, 4) / std::pow(moment(part, 2), 2), scheme.uniform ? 1.8 : 3, 0.12);
  }
}

TEST(Init, HasItsVarianceAndShapeInEveryDtype) {
  constexpr double glorot = 2 / (fan_in + fan_out);
  for (const Scheme& scheme : {Scheme{Init::standard, 1 / (3 * fan_in), true},
                               {Init::glorot_uniform, glorot, true},
                               {Init::glorot_normal, glorot, false},
                               {Init::he_uniform, 0.02, true},
                               {Init::he_normal, 0.02, false}}) {
    for (const DType dtype : floating_dtypes) {
      SCOPED_TRACE(std::to_string(static_cast<int>(scheme.init)) + " " + std::string(to_string(dtype)));
      check_statistics(scheme, dtype);
    }
  }
}

TEST(Init, RayleighHasItsModulusAndAUniformPhase) {
  for (const auto& [scheme, fans] : {std::pair(Init::glorot_rayleigh, fan_in + fan_out), {Init::he_rayleigh, fan_in}}) {
    const Tensor w = drawn(scheme, cf32);
    for (const double r : {0.5, 1.0, 2.0, 3.0}) {
      EXPECT_NEAR(share(abs(w) < r / std::sqrt(fans)), 1 - std::exp(-r * r / 2), 0.0125);
      EXPECT_NEAR(share(angle(w) < r), 0.5 + r / (2 * std::numbers::pi), 0.0125);
    }
    EXPECT_NEAR(moment(w, 2) * fans, 2, 0.05);
  }
  EXPECT_TRUE(throws<TypeError>([] { drawn(Init::he_rayleigh, f32); }, {"complex", "he_normal"}));
}

TEST(Init, UnitaryHasOrthonormalRowsOrColumns) {
  for (const auto& [dtype, tolerance] : {std::pair(cf64, 1e-14), {cf32, 1e-6}, {f32, 1e-6}, {cf16, 1e-3}}) {
    for (const Shape& shape : {Shape{8, 4, 5}, {40, 2, 3}, {64, 64}}) {
      const Tensor w = initialize(empty(shape, dtype), Init::unitary, {.gain = 2}).flatten(1).to(cf64);
      const Tensor rows = w.size(0) <= w.size(1) ? w : w.transpose(0, 1);
      const Tensor indices = arange(rows.size(0));
      EXPECT_LT(relative_error(dense(rows, conj(rows)), 4 * (indices == indices.unsqueeze(1))), tolerance)
          << dtype << shape;
    }
  }
}

TEST(Init, IsSeededAndScaled) {
  EXPECT_TRUE(equal(drawn(Init::he_normal, cf32, 2), 2 * drawn(Init::he_normal, cf32)));
  EXPECT_TRUE(equal(drawn(Init::he_uniform, cf16).to(cf16), drawn(Init::he_uniform, cf32).to(cf16)));
  EXPECT_TRUE(throws([] { initialize(empty({3}), Init::he_normal); }, {"[out, in, ...]", "[3]"}));
}

TEST(Init, LayersDefaultToPyTorchsVarianceAndTakeAnother) {
  manual_seed(0);
  const Dense layer(100, 8000, {.dtype = cf32});
  EXPECT_NEAR(moment(layer.weight(), 2) * 300, 1, 0.025);
  EXPECT_NEAR(moment(layer.bias(), 2) * 300, 1, 0.04);
  EXPECT_NEAR(moment(Conv1d(20, 400, 5, {.dtype = cf32, .init = Init::he_normal}).weight(), 2), 0.02, 0.0005);
}

}  // namespace
}  // namespace argand::testing
