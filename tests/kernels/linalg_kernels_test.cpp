#include <argand/core/precision.hpp>
#include <argand/kernels/dispatch.hpp>
#include <argand/kernels/gemm.hpp>
#include <argand/kernels/linalg.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tests/support/guarded_memory.hpp>
#include <argand/tests/support/testing.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

namespace argand::testing {
namespace {

// What the conformance table cannot say about the CPU's linear algebra: long batches, large matrices and faults.

using detail::view_of;
using kernels::Factorization;
using kernels::MatrixForm;

constexpr std::array arithmetic_dtypes = {f32, f64, cf32, cf64};

Tensor random_matrices(const Shape& shape, DType dtype, int seed) { return randn(shape, dtype, {}, Generator(seed)); }
Tensor in_column_order(const Tensor& x) { return x.transpose(-2, -1).contiguous().transpose(-2, -1); }
Tensor adjoint_of(const Tensor& x) { return conj(x).transpose(-2, -1); }
Tensor in_double(const Tensor& x) { return x.to(promote_types(x.dtype(), f64)); }
double epsilon_of(DType dtype) { return std::ldexp(1.0, 1 - detail::significant_bits(dtype)); }

/// a b in double precision, without the kernels under test.
Tensor double_product(const Tensor& a, const Tensor& b) {
  const kernels::DispatchScope scope("packed");
  return matmul(in_double(a), in_double(b));
}

Tensor definite_matrices(int64_t batch, int64_t n, DType dtype) {
  const Tensor root = random_matrices({batch, n, 2 * n}, dtype, 3);
  return double_product(root, adjoint_of(root)).to(dtype);
}

/// Whether a x = b holds as well as a backward stable method makes it hold.
::testing::AssertionResult solves(const Tensor& a, const Tensor& x, const Tensor& b) {
  const Tensor residual = sum(abs(double_product(a, x) - b), {1, 2});
  const Tensor ratio = residual / sum(double_product(abs(a), abs(x)), {1, 2});
  const double worst = ratio.max().item<double>() / epsilon_of(x.dtype());
  if (worst < 4) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "a residual of " << worst << " epsilons";
}

struct Solution {
  Tensor x, factors, pivots;
};

Solution solve_general(const Tensor& a, const Tensor& b, const Shape& batch = {}) {
  Solution out{empty(b.shape(), b.dtype()), empty(a.shape(), a.dtype()), empty({a.size(0), a.size(1)}, i32)};
  kernels::solve({.a = view_of(a),
                  .b = view_of(b),
                  .x = view_of(out.x),
                  .factors = view_of(out.factors),
                  .pivots = view_of(out.pivots),
                  .origin = {"solve", batch}});
  return out;
}

Tensor solve_in_form(kernels::SolveProblem problem, const Tensor& a, const Tensor& b) {
  Tensor x = empty(b.shape(), b.dtype());
  problem.a = view_of(a);
  problem.b = view_of(b);
  problem.x = view_of(x);
  kernels::solve(problem);
  return x;
}

Tensor cholesky_of(const Tensor& a, const Shape& batch = {}) {
  Tensor factor = empty(a.shape(), a.dtype());
  kernels::factor(
      {.kind = Factorization::cholesky, .a = view_of(a), .left = view_of(factor), .origin = {"cholesky", batch}});
  return factor;
}

/// Runs `check` with the lanes of each instruction set, and with LAPACK.
void for_each_solver(const std::function<void()>& check) {
  const auto force = [&](const std::string& name) {
    SCOPED_TRACE(name);
    kernels::DispatchScope scope(name);
    check();
    EXPECT_TRUE(scope.ran().contains("solve/" + name) || scope.ran().contains("factor/" + name));
  };
  for_each_simd_target([&] { force("lanes"); });
  force("lapack");
}

void check_every_form(int64_t batch, int64_t n, int64_t sides, DType dtype) {
  SCOPED_TRACE(to_string(Shape{batch, n, sides}) + " in " + std::string(to_string(dtype)));
  const Tensor a = random_matrices({batch, n, n}, dtype, 1);
  const Tensor b = random_matrices({batch, n, sides}, dtype, 2);
  const auto [x, factors, pivots] = solve_general(a, b);
  EXPECT_TRUE(solves(a, x, b));
  EXPECT_TRUE(equal(solve_in_form({}, in_column_order(a), in_column_order(b)), x));
  EXPECT_TRUE(equal(solve_in_form({.form = MatrixForm::lu_factors, .pivots = view_of(pivots)}, factors, b), x));
  EXPECT_TRUE(solves(
      adjoint_of(a),
      solve_in_form({.form = MatrixForm::lu_factors, .pivots = view_of(pivots), .adjoint = true}, factors, b), b));

  const Tensor lu = empty(factors.shape(), dtype);
  const Tensor swaps = empty(pivots.shape(), i32);
  kernels::factor({.kind = Factorization::lu, .a = view_of(a), .left = view_of(lu), .pivots = view_of(swaps)});
  EXPECT_TRUE(equal(lu, factors));
  EXPECT_TRUE(equal(swaps, pivots));

  const Tensor lower = tril(factors, -1) + eye(n, {.dtype = dtype});
  EXPECT_TRUE(solves(lower, solve_in_form({.form = MatrixForm::lower, .unit_diagonal = true}, factors, b), b));
  EXPECT_TRUE(solves(adjoint_of(triu(factors)),
                     solve_in_form({.form = MatrixForm::upper, .adjoint = true}, in_column_order(factors), b), b));

  const Tensor definite = definite_matrices(batch, n, dtype);
  const Tensor root = cholesky_of(tril(definite) + triu(ones({n, n}, dtype) * nan, 1));
  EXPECT_TRUE(equal(root, tril(root)));
  EXPECT_TRUE(solves(root, adjoint_of(root), definite));
}

TEST(LinalgKernels, EveryFormSolvesWholeVectorsAndTails) {
  const GuardedMemory guarded;
  for_each_solver([] {
    for (const DType dtype : arithmetic_dtypes) check_every_form(19, 5, 2, dtype);
    check_every_form(1, 1, 1, cf32);
    check_every_form(611, 2, 1, f32);
    check_every_form(16, 16, 3, cf32);
    check_every_form(3, 3, 70, cf64);
  });
}

TEST(LinalgKernels, LargeMatricesCrossStrips) {
  const GuardedMemory guarded;
  check_every_form(1, 131, 67, cf32);
  check_every_form(2, 128, 1, f64);
}

TEST(LinalgKernels, ResultsDoNotDependOnTheThreads) {
  for (const Shape& shape : {Shape{3001, 4, 4}, Shape{1, 200, 200}, Shape{5, 70, 70}}) {
    const Tensor a = definite_matrices(shape[0], shape[1], cf32);
    const auto results = [&](int count) {
      const ThreadCount threads(count);
      return cat({solve_general(a, conj(a)).x, cholesky_of(a)});
    };
    EXPECT_TRUE(equal(results(3), results(1)));
  }
}

TEST(LinalgKernels, EachLanePivotsForItself) {
  // Matrix i shifts the rows by i, so that the lanes differ in their pivots and have zeros everywhere else.
  constexpr int64_t n = 5;
  const Tensor a = zeros({21, n, n}, cf32);
  for (int64_t i = 0; i < a.size(0); ++i) {
    for (int64_t j = 0; j < n; ++j) a.select(0, i).select(0, j).select(0, (i + j) % n).fill_(2i);
  }
  const Tensor b = random_matrices({21, n, 2}, cf32, 1);
  const Tensor expected = (double_product(adjoint_of(a), b) / 4).to(cf32);
  const Tensor pivots = [&] {
    const kernels::DispatchScope scope("lapack");
    return solve_general(a, b).pivots;
  }();
  for_each_solver([&] {
    const Solution solution = solve_general(a, b);
    EXPECT_TRUE(equal(solution.x, expected));
    EXPECT_TRUE(equal(solution.pivots, pivots));
  });
}

TEST(LinalgKernels, PivotsMayLieAtTheEndsOfTheRange) {
  for_each_solver([] {
    for (const DType dtype : arithmetic_dtypes) {
      const bool is_single = real_dtype(dtype) == f32;
      const Number turn = is_complex(dtype) ? 1.0 + 1i : 1.0;
      for (const int exponent : {is_single ? -140 : -1060, is_single ? -80 : -600, is_single ? 125 : 1021}) {
        SCOPED_TRACE(exponent);
        const Number s = turn * std::ldexp(1.0, exponent);
        const Tensor a = make({s, 3.0 * s, 4.0 * s, 4.0 * s}, dtype, {1, 2, 2});
        const Tensor b = make({-2.0 * s, 0}, dtype, {1, 2, 1});
        EXPECT_TRUE(holds(solve_general(a, b).x, {1, -1}, 4 * epsilon_of(dtype)));
      }
    }
  });
}

TEST(LinalgKernels, AFaultNamesTheFirstBadMatrixOfALongBatch) {
  const ThreadCount threads(3);
  const Shape batch{7, 301};
  const Tensor good = definite_matrices(7 * 301, 3, cf32);
  const Tensor b = ones({7 * 301, 3, 1}, cf32);
  for_each_solver([&] {
    for (const auto& [first, place] :
         {std::pair(0, "[0, 0]"), std::pair(1234, "[4, 30]"), std::pair(2106, "[6, 300]")}) {
      const Tensor repeated = good.clone();
      const Tensor hollow = good.clone();
      for (const int64_t i : {first, std::min(first + 3, 2106), 2106}) {
        repeated.select(0, i).select(0, 2).copy_(good.select(0, i).select(0, 0));
        hollow.select(0, i).select(0, 1).select(0, 1).fill_(0);
      }
      EXPECT_TRUE(throws([&] { solve_general(repeated, b, batch); }, {"solve: ", "singular", place}));
      EXPECT_TRUE(throws([&] { cholesky_of(hollow, batch); }, {"cholesky: ", "positive definite", place}));
      EXPECT_TRUE(throws([&] { solve_in_form({.form = MatrixForm::upper, .origin = {"solve", batch}}, hollow, b); },
                         {"zero on its diagonal", place}));
    }
  });
}

TEST(LinalgKernels, APivotOfRoundingErrorsCountsAsZeroAtAnyScale) {
  for_each_solver([] {
    for (const DType dtype : arithmetic_dtypes) {
      const double e = epsilon_of(dtype);
      const Tensor b = ones({1, 2, 1}, dtype);
      for (const double s : {1.0, 0x1p-40}) {
        const auto matrix = [&](double excess) { return make({1, s, s, s * s * (1 + excess)}, dtype, {1, 2, 2}); };
        EXPECT_TRUE(throws([&] { solve_general(matrix(e), b); }, {"singular"}));
        EXPECT_TRUE(throws([&] { cholesky_of(matrix(e)); }, {"positive definite"}));
        EXPECT_NO_THROW(solve_general(matrix(3 * e), b));
        EXPECT_NO_THROW(cholesky_of(matrix(3 * e)));
      }
    }
  });
}

TEST(LinalgKernels, InheritedErrorsHideNoSingularMatrix) {
  constexpr int64_t n = 24;
  for (const DType dtype : arithmetic_dtypes) {
    const Tensor b = ones({3, n, 1}, dtype);
    for (int seed = 0; seed < 8; ++seed) {
      SCOPED_TRACE(seed);
      // Products of small integers are exact.
      const Tensor integers = (4 * random_matrices({2, 2, n, n - 1}, f64, seed)).to(i32).to(f64);
      const Tensor roots = is_complex(dtype) ? complex(integers[0], integers[1]) : integers[0];
      const Tensor deficient = random_matrices({3, n, n}, dtype, seed);
      const Tensor repeated = deficient.clone();
      deficient[1].copy_(double_product(roots[0], adjoint_of(roots[1])));
      repeated[2][n - 1].copy_(repeated[2][seed]);
      // This one is in doubt too, but its last pivot is no rounding error.
      const Tensor regular = repeated.clone();
      regular[2][n - 1].copy_(repeated[2][seed] + 4000 * epsilon_of(dtype) * repeated[0][0]);
      for_each_solver([&] {
        EXPECT_TRUE(throws([&] { solve_general(in_column_order(deficient), b, {3}); }, {"singular", "[1]"}));
        EXPECT_TRUE(throws([&] { solve_general(repeated, b, {3}); }, {"singular", "[2]"}));
        EXPECT_NO_THROW(solve_general(regular, b));
      });
    }
  }
}

TEST(LinalgKernels, NanStaysInItsOwnMatrix) {
  const Tensor a = make({2, 0, 0, 4, nan, 1, 1, 1, 0, 1, 1, 0}, f32, {3, 2, 2});
  for_each_solver([&] {
    EXPECT_TRUE(holds(solve_general(a, ones({3, 2, 1})).x, {0.5, 0.25, nan, nan, 1, 1}));
    EXPECT_TRUE(throws([&] { cholesky_of(a, {3}); }, {"[1]"}));
  });
}

struct Factors {
  Tensor left, values, right;
};

Factors factors_of(Factorization kind, const Tensor& a, bool full = false) {
  const int64_t batch = a.size(0);
  const int64_t m = a.size(1);
  const int64_t n = a.size(2);
  const int64_t k = std::min(m, n);
  Factors out{empty({batch, m, full ? m : k}, a.dtype()), {}, {}};
  if (kind != Factorization::qr) out.values = empty({batch, k}, real_dtype(a.dtype()));
  if (kind != Factorization::eigh) {
    out.right = empty({batch, !full ? k : kind == Factorization::qr ? m : n, n}, a.dtype());
  }
  kernels::factor({kind, view_of(a), view_of(out.left), view_of(out.right), view_of(out.values)});
  return out;
}

TEST(LinalgKernels, LapacksBlockedDriversRebuildTheMatrix) {
  const GuardedMemory guarded;
  for (const auto& [m, n, dtype] : {std::tuple(70, 33, f32), std::tuple(31, 45, cf64), std::tuple(140, 131, cf32),
                                    std::tuple(29, 80, f64), std::tuple(90, 27, cf32)}) {
    SCOPED_TRACE(m);
    const double tolerance = 30 * epsilon_of(dtype);
    const auto is_unitary = [&](const Tensor& q) {
      return relative_error(double_product(adjoint_of(q), q), eye(q.size(2))) < tolerance;
    };
    const Tensor a = random_matrices({1, m, n}, dtype, 1);
    const int64_t k = std::min(m, n);
    for (const bool full : {false, true}) {
      const Factors qr = factors_of(Factorization::qr, a, full);
      EXPECT_LT(relative_error(double_product(qr.left, qr.right), a), tolerance);
      EXPECT_TRUE(is_unitary(qr.left) && equal(qr.right, triu(qr.right)));
      const Factors svd = factors_of(Factorization::svd, a, full);
      const Tensor rebuilt = double_product(svd.left.slice(2, 0, k) * svd.values, svd.right.slice(1, 0, k));
      EXPECT_LT(relative_error(rebuilt, a), tolerance);
      EXPECT_TRUE(is_unitary(svd.left) && is_unitary(adjoint_of(svd.right)));
    }
    const Tensor hermitian = definite_matrices(1, n, dtype);
    const Factors eigh = factors_of(Factorization::eigh, tril(hermitian));
    EXPECT_LT(relative_error(double_product(eigh.left * eigh.values, adjoint_of(eigh.left)), hermitian), tolerance);
    EXPECT_TRUE(is_unitary(eigh.left));
  }
}

TEST(LinalgKernels, IterationsAreNotStartedOnAMatrixThatIsNotFinite) {
  const Tensor a = make({1, 0, inf, 1, 2, 0, 0, 2}, f32, {2, 2, 2});
  for (const Factorization kind : {Factorization::eigh, Factorization::svd}) {
    const Factors factors = factors_of(kind, a);
    EXPECT_TRUE(holds(factors.values, {nan, nan, 2, 2}));
    EXPECT_TRUE(holds(factors.left.select(0, 0), {nan, nan, nan, nan}));
  }
}

TEST(LinalgKernels, AMatrixBeyondLapacksIntegersIsRefused) {
  const Tensor huge = ones({1, 1, 1}).expand({1, 50'000, 50'000});
  EXPECT_TRUE(throws(
      [&] {
        kernels::factor({.kind = Factorization::eigh, .a = view_of(huge), .left = view_of(huge), .origin = {"eigh"}});
      },
      {"eigh: ", "50000 by 50000", "too large"}));
}

TEST(LinalgKernels, TheChildOfAForkFactorizes) {
  const ThreadCount threads(2);
  const Tensor a = definite_matrices(1, 200, cf32);
  const Tensor expected = cholesky_of(a);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(equal(cholesky_of(a), expected) ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST(LinalgKernels, WithoutLapackOnlyItsOwnWorkIsMissing) {
  // This style starts the program afresh, so the library is not open yet.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto check = [] {
    setenv("ARGAND_LAPACK", "/nonexistent/liblapack.so", 1);
    const Tensor a = definite_matrices(1, 60, f32);
    const bool works = solves(a, solve_general(a, a).x, a);
    const bool explains =
        throws<Error>([] { cholesky_of(ones({1, 65, 65})); }, {"cholesky: ", "/nonexistent", "libopenblas0-openmp"});
    _exit(works && explains ? 0 : 1);
  };
  EXPECT_EXIT(check(), ::testing::ExitedWithCode(0), "");
}

Tensor product_in_lanes(const Tensor& a, const Tensor& b, DType dtype, bool conjugate_a = false,
                        bool conjugate_b = false) {
  Shape shape = a.shape();
  shape[-1] = b.size(-1);
  Tensor c = empty(shape, dtype);
  kernels::DispatchScope scope("lanes");
  kernels::gemm({view_of(a), view_of(b), view_of(c), {}, conjugate_a, conjugate_b});
  EXPECT_TRUE(scope.ran().contains("gemm/lanes"));
  return c;
}

TEST(LaneProducts, TakeEveryMixOfDtypesAndLayouts) {
  const GuardedMemory guarded;
  const ThreadCount threads(3);
  for (const auto& [left, right, result] :
       {std::tuple(cf32, cf32, cf32), std::tuple(f32, cf16, cf32), std::tuple(cf64, f32, cf64),
        std::tuple(f64, f64, f64), std::tuple(cf32, cbf16, f32), std::tuple(bf16, f32, cf32)}) {
    SCOPED_TRACE(std::string(to_string(left)) + " by " + std::string(to_string(right)));
    const Tensor a = random_matrices({7, 43, 3, 5}, left, 1);
    const Tensor b = random_matrices({7, 43, 5, 3}, right, 2);
    const Tensor shared = b.slice(1, 0, 1).expand(b.shape());
    const std::vector<std::pair<Tensor, Tensor>> pairs = {{a, b},
                                                          {in_column_order(a), shared},
                                                          {a.slice(3, 1, 2), b.slice(2, 2, 3)},
                                                          {a.transpose(0, 1), b.transpose(0, 1).slice(3, 1, 2)}};
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      const Tensor& x = pairs[i].first;
      const Tensor& y = pairs[i].second;
      const DType dtype = result;
      const Tensor whole = double_product(i % 2 == 1 ? conj(x) : x, i / 2 == 1 ? conj(y) : y);
      const Tensor expected = is_complex(dtype) ? whole : whole.real();
      for_each_simd_target([&] {
        EXPECT_LT(relative_error(product_in_lanes(x, y, dtype, i % 2 == 1, i / 2 == 1), expected),
                  3 * epsilon_of(dtype))
            << "pair " << i;
      });
    }
  }
}

TEST(LaneProducts, ARealFactorKeepsAnInfinityInItsOwnPart) {
  const Tensor a = make({2}, f32, {1, 1, 1});
  const Tensor b = make({Number(inf, 3)}, cf32, {1, 1, 1});
  for (const Tensor& c : {product_in_lanes(a, b, cf32), product_in_lanes(b, a, cf32)}) {
    EXPECT_EQ(c.item<Number>(), Number(inf, 6));
  }
}

TEST(LaneProducts, AreChosenForBatchesOfTinyMatricesOnly) {
  const auto chosen = [](int64_t batch, int64_t n) {
    kernels::DispatchScope scope;
    matmul(ones({batch, n, n}, cf32), ones({batch, n, n}, cf32));
    return scope.ran().contains("gemm/lanes");
  };
  for_each_simd_target([&] {
    EXPECT_TRUE(chosen(100, 2));
    EXPECT_FALSE(chosen(1, 2));
    EXPECT_FALSE(chosen(2, 24));
    EXPECT_FALSE(chosen(32, 32));
  });
}

}  // namespace
}  // namespace argand::testing
