// What the conformance rows leave out: singular and degenerate matrices, Autocast, and larger sizes.
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

Tensor identity(int64_t n, DType dtype) { return eye(n, {.dtype = dtype, .device = device()}); }

Tensor with_diagonal(const Numbers& values, DType dtype) {
  return identity(std::ssize(values), dtype) * make(values, dtype);
}

using Loss = std::function<Tensor(const Tensor&)>;

Tensor gradient_of(const Loss& loss, const Tensor& at) {
  const Tensor a = at.detach().requires_grad_();
  return grad(loss(a), a)[0];
}

/// Re <w, x> for fixed random weights.
Tensor weighed(const Tensor& x) { return sum(x * placed_noise(x.shape(), x.dtype(), 99)).real(); }

void expect_true_slope(const Loss& loss, const Tensor& at, const Tensor& direction) {
  constexpr double h = 1e-6;
  const auto slope = ((loss(at + h * direction) - loss(at - h * direction)) / (2 * h)).item<double>();
  EXPECT_NEAR(sum(conj(gradient_of(loss, at)) * direction).real().item<double>(), slope, 1e-6 * (1 + std::abs(slope)));
}

void expect_true_slope(const Loss& loss, const Tensor& at) {
  expect_true_slope(loss, at, placed_noise(at.shape(), at.dtype(), 7));
}

/// A GPU throws at the read.
::testing::AssertionResult refuses(const std::function<Tensor()>& call, const std::vector<std::string>& phrases) {
  return throws(
      [&] {
        call();
        zeros({1}, f32, device()).item<float>();
      },
      phrases);
}

TEST(Linalg, NamesTheSingularMatrixOfABatch) {
  for (const DType dtype : {f32, cf64, bf16}) {
    const Tensor a = identity(3, dtype).expand({2, 3, 3, 3}).clone();
    a[1][2][1].fill_(0);
    const Tensor b = ones({3, 1}, dtype, device());
    EXPECT_TRUE(refuses([&] { return solve(a, b); }, {"solve: ", "singular", "[1, 2]"}));
    EXPECT_TRUE(refuses([&] { return inv(a); }, {"inv: ", "singular", "[1, 2]"}));
    EXPECT_TRUE(refuses([&] { return solve_triangular(a, b, {}); }, {"solve_triangular: ", "singular", "[1, 2]"}));
    EXPECT_TRUE(refuses([&] { return cholesky(a); }, {"cholesky: ", "positive definite", "[1, 2]"}));
    // The place is in the matrix's own batch, whatever the right-hand sides are.
    EXPECT_TRUE(refuses([&] { return solve(a, b.expand({4, 1, 1, 3, 1})); }, {"solve: ", "[1, 2]"}));
    EXPECT_TRUE(refuses([&] { return solve(a, b.slice(1, 0, 0)); }, {"solve: ", "[1, 2]"}));
  }
  const Tensor dependent_rows = make({1, 2, 3, 4, 5, 6, 7, 8, 9}, f64, {3, 3});
  EXPECT_TRUE(refuses([&] { return inv(dependent_rows); }, {"inv: ", "singular"}));
}

/// Small integers on the CPU, whose products are exact.
Tensor small_integers(const Shape& shape, DType dtype, int seed) {
  const auto part = [&](int which) { return (4 * randn(shape, f64, {}, Generator(2 * seed + which))).to(i32).to(f64); };
  return (is_complex(dtype) ? complex(part(0), part(1)) : part(0)).to(dtype);
}

/// Calls `check(dtype, order, seed)`, with orders for a GPU's own kernels and for its vendor's.
void for_dtypes_and_orders(const std::function<void(DType, int64_t, int)>& check) {
  for (const DType dtype : {f32, cf32, f64, cf64}) {
    for (const auto& [n, seed] : {std::pair(12, 1), std::pair(12, 2), std::pair(33, 3)}) {
      SCOPED_TRACE(::testing::Message() << dtype << " of order " << n << " from seed " << seed);
      check(dtype, n, seed);
    }
  }
}

double spacing_of(DType dtype) { return real_dtype(dtype) == f32 ? 0x1p-23 : 0x1p-52; }

TEST(Linalg, InheritedErrorsHideNoSingularMatrix) {
  for_dtypes_and_orders([](DType dtype, int64_t n, int seed) {
    const Tensor roots = small_integers({2, n, n - 1}, dtype, seed);
    const Tensor a = small_integers({3, n, n}, dtype, seed + 10);
    const Tensor b = ones({n, 1}, dtype, device());
    // This matrix is in doubt, but its last pivot is no rounding error.
    a[0][n - 1].copy_(a[0][seed] + 2000 * spacing_of(dtype) * a[1][0]);
    a[2].copy_(matmul(roots[0], adjoint(roots[1])));
    EXPECT_TRUE(refuses([&] { return solve(placed(a), b); }, {"solve: ", "singular", "[2]"}));
  });
}

TEST(Linalg, CholeskyRefusesACovarianceOfTooFewSnapshots) {
  for_dtypes_and_orders([](DType dtype, int64_t n, int seed) {
    const Tensor snapshots = small_integers({n, n - 1}, dtype, seed);
    const Tensor exact = matmul(snapshots, adjoint(snapshots));
    const Tensor loaded = exact + 16 * spacing_of(dtype) * exact * eye(n);
    const Tensor scales = exp(linspace(-15, 15, n)).to(dtype);
    for (const Tensor& covariance : {exact, exact / 7}) {
      const Tensor a = placed(tril(stack({loaded * outer(scales, scales), covariance})));
      EXPECT_TRUE(refuses([&] { return cholesky(a); }, {"cholesky: ", "positive definite", "[1]"}));
    }
  });
}

TEST(Linalg, ReadsOnlyOneTriangle) {
  const Tensor x = placed_noise({2, 3, 3}, cf32, 1);
  const Tensor a = matmul(x, adjoint(x)) + identity(3, cf32);
  const Tensor b = placed_noise({3, 2}, cf32, 2);
  const Tensor unread = full({3, 3}, nan, cf32, device());
  for (const bool upper : {false, true}) {
    const Tensor half = a + (upper ? tril(unread, -1) : triu(unread, 1));
    EXPECT_LT(relative_error(cholesky(half, {upper}), cholesky(a, {upper})), 1e-6);
    EXPECT_LT(relative_error(eigh(half, {upper}).eigenvectors, eigh(a).eigenvectors), 1e-5);
    EXPECT_LT(relative_error(solve_triangular(half, b, {upper}), solve(upper ? triu(a) : tril(a), b)), 1e-5);
  }
  const Loss inverted = [](const Tensor& m) { return weighed(pinv(m, {.hermitian = true})); };
  EXPECT_LT(relative_error(gradient_of(inverted, a + triu(unread, 1)), gradient_of(inverted, a)), 1e-5);
}

TEST(Linalg, AutocastKeepsThirtyTwoBits) {
  const Tensor x = placed_noise({4, 4}, cf32, 1);
  const Tensor a = matmul(x, adjoint(x)) + identity(4, cf32);
  const auto results = [&] {
    return std::vector{solve(a, x), solve_triangular(a, x, {}), inv(a),   cholesky(a), det(a),     slogdet(a).sign,
                       qr(a).Q,     eigh(a).eigenvectors,       svd(a).U, pinv(a),     lstsq(a, x)};
  };
  const std::vector<Tensor> plain = results();
  const Autocast autocast(bf16);
  const std::vector<Tensor> mixed = results();
  for (std::size_t i = 0; i < plain.size(); ++i) EXPECT_TRUE(equal(mixed[i], plain[i])) << i;
  EXPECT_EQ(inv(a.to(cbf16)).dtype(), cf32);
}

TEST(Linalg, TheDtypeOfEinsumDoesNotDependOnTheSizes) {
  for (const int64_t n : {1, 3}) {
    const auto length = static_cast<double>(n);
    const Tensor large = full({n}, 100'000, i32, device());
    EXPECT_TRUE(holds(einsum("i,i", {large, large}), {1e10 * length}));
    EXPECT_EQ(einsum("i->", {large > 0}).dtype(), i64);
    EXPECT_EQ(einsum("i,j", {large, large}).dtype(), i32);
    const Tensor x = ones({n}, f32, device());
    const Autocast autocast(bf16);
    EXPECT_EQ(einsum("i,i", {x, x}).dtype(), bf16);
    EXPECT_EQ(einsum("i,i,i->i", {x, x, x}).dtype(), f32);
  }
}

TEST(Linalg, EinsumSumsManyIntegersInPieces) {
  if (!device().is_cpu()) GTEST_SKIP() << "The pieces are too large for the simulator.";
  const Tensor a = (9 * placed_noise({2, 40, 170}, f64, 1)).to(i64);
  const Tensor product = einsum("bij,bkj->bik", {a, a});
  EXPECT_TRUE(equal(product, matmul(a.to(f64), adjoint(a.to(f64))).to(i64)));
}

TEST(Linalg, DeterminantsKeepTheirRange) {
  EXPECT_TRUE(holds(det(with_diagonal({1e30, 1e-30, 1e30, 1e-30}, f32)), {1}, 1e-6));
  const auto [sign, logabsdet] = slogdet(with_diagonal({1e200, -1e200, 1e200}, f64));
  EXPECT_TRUE(holds(sign, {-1}));
  EXPECT_TRUE(holds(logabsdet, {600 * std::log(10.0)}, 1e-14));
  const Tensor singular = ones({3, 3}, cf32, device());
  EXPECT_TRUE(holds(det(singular), {0}));
  EXPECT_TRUE(holds(slogdet(singular).sign, {0}));
  EXPECT_EQ(slogdet(singular).logabsdet.item<double>(), -inf);
  const Tensor gradient = gradient_of([](const Tensor& m) { return slogdet(m).logabsdet; }, singular);
  EXPECT_FALSE(std::isfinite(sum(abs(gradient)).item<double>()));
}

TEST(Linalg, TheGradientOfASingularDeterminantIsItsCofactors) {
  EXPECT_TRUE(holds(gradient_of(det, make({1, 2, 2, 4}, f32, {2, 2})), {4, -2, -2, 1}, 1e-6));
  EXPECT_TRUE(holds(gradient_of(det, with_diagonal({1e10, 1, 0}, f32)), {0, 0, 0, 0, 0, 0, 0, 0, 1e10}, 1e-6));
  // Every pivot of this one is 0, though its rank is 2.
  EXPECT_TRUE(holds(gradient_of(det, make({0, 2, 0, 0, 0, 3, 0, 0, 0}, f32, {3, 3})), {0, 0, 0, 0, 0, 0, 6, 0, 0}));
}

TEST(Linalg, RepeatedValuesHaveAGradientWhileTheirVectorsAreUnused) {
  const Tensor a = with_diagonal({1, 3, 1}, cf64);
  const Tensor noise = placed_noise({3, 3}, cf64, 1);
  const Tensor hermitian = noise + adjoint(noise);
  expect_true_slope([](const Tensor& m) { return sum(exp(eigh(m).eigenvalues)); }, a, hermitian);
  expect_true_slope([](const Tensor& m) { return weighed(eigh(m).eigenvectors.select(-1, 2)); }, a, hermitian);
  expect_true_slope([](const Tensor& m) { return sum(svd(m).S); }, a);
  const Loss first_pair = [](const Tensor& m) {
    const auto [u, s, vh] = svd(m);
    return weighed(u.select(-1, 0)) + s[0] + weighed(vh[0]);
  };
  expect_true_slope(first_pair, a);
  expect_true_slope(first_pair, with_diagonal({0, 3, 0, 0}, cf64).slice(1, 0, 3));
}

TEST(Linalg, TheVectorsOfRepeatedValuesGetNoFiniteGradient) {
  const Tensor a = identity(2, f64);
  const Loss rebuilt = [](const Tensor& m) {
    const auto [w, v] = eigh(m);
    return sum(matmul(v * w, adjoint(v)));
  };
  EXPECT_FALSE(std::isfinite(sum(gradient_of(rebuilt, a)).item<double>()));
  EXPECT_FALSE(std::isfinite(sum(gradient_of([](const Tensor& m) { return weighed(svd(m).U); }, a)).item<double>()));
}

TEST(Linalg, NullSpacesHaveGradients) {
  const Loss projector = [](const Tensor& m) {
    const Tensor basis = svd(m).Vh.slice(0, 2);
    return weighed(matmul(adjoint(basis), basis));
  };
  expect_true_slope(projector, placed_noise({2, 5}, cf64, 1));
  // The phase of the last left vector is ill-conditioned, but this loss does not depend on it.
  const Tensor of_rank_two = matmul(placed_noise({3, 2}, cf64, 2), placed_noise({2, 3}, cf64, 3));
  expect_true_slope([](const Tensor& m) { return weighed(abs(svd(m).U.select(-1, 2))); }, of_rank_two);
}

TEST(Linalg, ThePseudoinverseHasAGradientAtDeficientRankAndRepeatedValues) {
  const Tensor b = placed_noise({5, 2}, cf64, 1);
  // Both factors move, and the rank stays 2.
  const auto of_rank_two = [](const Tensor& factors) {
    return matmul(factors.slice(0, 0, 5), adjoint(factors.slice(0, 5)));
  };
  const Tensor factors = placed_noise({9, 2}, cf64, 2);
  expect_true_slope([&](const Tensor& f) { return weighed(pinv(of_rank_two(f))); }, factors);
  expect_true_slope([&](const Tensor& f) { return weighed(lstsq(of_rank_two(f), b)); }, factors);
  const Tensor orthonormal = identity(5, cf64).slice(1, 0, 3);
  expect_true_slope([](const Tensor& m) { return weighed(pinv(m)); }, orthonormal);
  expect_true_slope([&](const Tensor& m) { return weighed(lstsq(m, b, {.rcond = 0.1})); }, orthonormal);
  expect_true_slope([](const Tensor& m) { return weighed(pinv(m, {.atol = 0.5})); }, with_diagonal({1, 0, 1, 0}, cf64));
}

TEST(Linalg, ThePseudoinverseHasASecondDerivativeThereToo) {
  const Tensor factors = cat({identity(4, cf64), identity(4, cf64)}).slice(1, 0, 2);
  for (const PinvOptions& options : {PinvOptions(), PinvOptions{.rtol = 1e-3}}) {
    const Loss slope = [&](const Tensor& at) {
      const Tensor f = at.requires_grad() ? at : at.detach().requires_grad_();
      const Tensor loss = weighed(pinv(matmul(f.slice(0, 0, 4), adjoint(f.slice(0, 4))), options));
      return weighed(grad(loss, f, {.create_graph = true})[0]);
    };
    expect_true_slope(slope, factors);
  }
}

TEST(Linalg, ThePseudoinversesGradientKeepsItsRange) {
  const Loss loss = [](const Tensor& m) { return sum(pinv(m)); };
  const Tensor a = placed_noise({3, 2}, f32, 1);
  for (const double scale : {1e-16, 1e16}) {
    EXPECT_LT(relative_error(gradient_of(loss, a * scale) * (scale * scale), gradient_of(loss, a)), 1e-4) << scale;
  }
}

Tensor with_singular_values(const Numbers& values) {
  return matmul(qr(placed_noise({6, 3}, f32, 1)).Q * make(values, f32), qr(placed_noise({3, 3}, f32, 2)).Q);
}

TEST(Linalg, LeastSquaresLeavesASmallResidualWhenIllConditioned) {
  const Tensor a = with_singular_values({1, 1e-2, 1e-5});
  const Tensor b = matmul(a, placed_noise({3}, f32, 3));
  EXPECT_LT(relative_error(matmul(a, lstsq(a, b)), b), 1e-5);
}

TEST(Linalg, TheGradientOfAnExactFitDoesNotSquareTheConditionNumber) {
  const Tensor a = with_singular_values({1, 1e-2, 1e-4});
  const Tensor b = matmul(a, placed_noise({3}, f32, 3));
  const Loss fit = [&](const Tensor& m) { return sum(lstsq(m, b)); };
  EXPECT_LT(relative_error(gradient_of(fit, a).to(f64), gradient_of(fit, a.to(f64))), 0.02);
}

TEST(Linalg, FullBasesAreUnitary) {
  for (const int64_t columns : {2, 0}) {
    const Tensor a = placed_noise({5, columns}, cf64, 1);
    for (const Tensor& basis : {qr(a, {QRMode::complete}).Q, svd(a).U, svd(adjoint(a)).Vh}) {
      EXPECT_LT(relative_error(matmul(adjoint(basis), basis), identity(5, cf64)), 1e-14);
    }
  }
  const Loss of_complete_q = [](const Tensor& m) { return sum(qr(m, {QRMode::complete}).Q); };
  EXPECT_TRUE(throws<GradientError>([&] { gradient_of(of_complete_q, placed_noise({3, 2}, f64, 1)); },
                                    {"qr: ", "[3, 2]", "reduced"}));
}

TEST(Linalg, ThePhasesOfEqualModuliDoNotDependOnRounding) {
  const Tensor circulant = make({2, 1i, -1i, -1i, 2, 1i, 1i, -1i, 2}, cf32, {3, 3});
  const double modulus = 1 / std::sqrt(3.0);
  EXPECT_TRUE(holds(eigh(circulant).eigenvectors[0], {modulus, modulus, modulus}, 1e-5));
  EXPECT_TRUE(holds(svd(circulant).Vh.select(1, 0), {modulus, modulus, modulus}, 1e-5));
}

TEST(Linalg, SolversAndTheirGradientsReplayInAGraph) {
  const auto step = [](const std::vector<Tensor>& arguments) {
    const Loss loss = [](const Tensor& x) {
      const Tensor a = matmul(x, adjoint(x)) + identity(3, cf32);
      return sum(abs(solve(a, cholesky(a)) + det(x))) + slogdet(x).logabsdet;
    };
    return std::vector{gradient_of(loss, arguments[0])};
  };
  cuda::Graph graph(device(), step, {.warmup = 1});
  for (const int seed : {1, 2, 3}) {
    const Tensor x = placed_noise({3, 3}, cf32, seed);
    EXPECT_TRUE(equal(graph({x})[0], step({x})[0]));
  }
  EXPECT_EQ(graph.stats().replays, device().is_cpu() ? 0 : 1) << graph.stats().obstacle;
}

TEST(Linalg, LargerFactorsGiveTheMatrixBack) {
  const int64_t n = device().is_cpu() ? 150 : 36;
  const Tensor x = placed_noise({n, n}, cf32, 1);
  const Tensor a = matmul(x, adjoint(x)) / n + identity(n, cf32);
  const double tolerance = 1e-5;
  EXPECT_LT(relative_error(matmul(a, solve(a, x)), x), tolerance);
  const Tensor l = cholesky(a);
  EXPECT_LT(relative_error(matmul(l, adjoint(l)), a), tolerance);
  EXPECT_LT(relative_error(slogdet(a).logabsdet, 2 * sum(log(diagonal(l).real()))), tolerance);
  const auto [q, r] = qr(x);
  EXPECT_LT(relative_error(matmul(q, r), x), tolerance);
  const auto [w, v] = eigh(a);
  EXPECT_LT(relative_error(matmul(v * w, adjoint(v)), a), tolerance);
  const auto [u, s, vh] = svd(x);
  EXPECT_LT(relative_error(matmul(u * s, vh), x), tolerance);
}

}  // namespace
}  // namespace argand::testing
