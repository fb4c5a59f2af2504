// The launches, waits and memory traffic of linear algebra, and what happens if cuSOLVER does not converge.
#include <argand/tests/cuda/comparison.hpp>
#include <argand/tests/cuda/counting.hpp>
#include <argand/tests/simulator/vendor/vendors.hpp>

namespace argand::testing {
namespace {

Tensor dominant_matrices(int64_t batch, int64_t n) {
  return placed(rand({batch, n, n}, cf32, {}, Generator(1)) + 2 * n * eye(n));
}

TEST(MatrixTraffic, TinyKernelsTouchEachSectorOnceInOneLaunch) {
  for (const auto& [batch, n] : {std::pair(256, 2), std::pair(256, 4), std::pair(16, 16)}) {
    const Tensor a = dominant_matrices(batch, n);
    const Tensor b = ones({batch, n, 1}, cf32, device());
    const int64_t matrices = a.numel() * 8;
    const int64_t vectors = b.numel() * 8;
    const auto expect_traffic = [](const char* name, const std::function<void()>& action, int64_t bytes) {
      const kernels::DispatchScope scope("tiny");
      simulator::Counts counts;
      const simulator::Work work = simulator::work_of([&] { counts = counts_of(action); });
      EXPECT_EQ(counts.launches + counts.vendor_calls, 1) << name;
      EXPECT_EQ(touched_bytes(work), bytes) << name;
    };
    SCOPED_TRACE(n);
    for (const Tensor& matrix : {a, a.transpose(1, 2)}) {
      expect_traffic("solve", [&] { solve(matrix, b); }, matrices + 2 * vectors);
      expect_traffic("matmul", [&] { matmul(matrix, b); }, matrices + 2 * vectors);
    }
    expect_traffic("cholesky", [&] { cholesky(a); }, 2 * matrices);
  }
}

TEST(MatrixTraffic, TheProductIsChosenForManyTinyMatrices) {
  const auto is_chosen = [](int64_t batch, int64_t m, int64_t k, int64_t n) {
    const simulator::Planning planning(1);
    const Tensors factors = {empty({batch, m, k}, cf32, device()), empty({batch, k, n}, cf32, device())};
    const bool chosen = chosen_by("gemm", [&] { multiply(factors); }).contains("tiny");
    synchronize(device());
    return chosen;
  };
  EXPECT_TRUE(is_chosen(16'384, 2, 2, 2));
  EXPECT_TRUE(is_chosen(1000, 4, 64, 1));
  EXPECT_TRUE(is_chosen(1000, 8, 8, 8));
  EXPECT_FALSE(is_chosen(4, 2, 2, 2));
  EXPECT_FALSE(is_chosen(1000, 16, 16, 16));
}

TEST(MatrixTraffic, ABatchTakesNoMoreVendorCallsThanOneMatrixAndOnlyIterationsWait) {
  const Tensor a = dominant_matrices(9, 3);
  const kernels::DispatchScope scope("cusolver");
  const auto expect_calls = [](const std::function<void()>& action, int64_t calls, bool waits) {
    action();
    const simulator::Counts counts = counts_of(action);
    EXPECT_EQ(counts.vendor_calls, calls);
    EXPECT_EQ(counts.synchronizations > 0, waits);
  };
  expect_calls([&] { solve(a, a); }, 2, false);
  expect_calls([&] { solve_triangular(a, a, {}); }, 1, false);
  expect_calls([&] { cholesky(a); }, 1, false);
  expect_calls([&] { qr(a); }, 1, false);
  expect_calls([&] { eigh(a); }, 1, true);
  expect_calls([&] { svd(a); }, 1, true);
}

TEST(Cusolver, RepeatsWhatJacobiCannotDoAndReportsWhatNothingCan) {
  const Tensor a = dominant_matrices(6, 3).reshape({2, 3, 3, 3});
  const Tensor eigenvalues = eigh(a).eigenvalues;
  const Tensor singular_values = svd(a).S;
  simulator::make_cusolver_diverge(simulator::Divergence::jacobi);
  EXPECT_TRUE(equal(eigh(a).eigenvalues, eigenvalues));
  EXPECT_TRUE(equal(svd(a).S, singular_values));
  simulator::make_cusolver_diverge(simulator::Divergence::all);
  EXPECT_TRUE(throws([&] { eigh(a); }, {"eigh: ", "[1, 2]", "did not converge"}));
  EXPECT_TRUE(throws([&] { svd(a); }, {"svd: ", "[1, 2]", "did not converge"}));
  simulator::make_cusolver_diverge(simulator::Divergence::none);
}

TEST(Cusolver, IsListedAmongTheBackEnds) {
  const auto is_cusolver = [](const std::string& name) { return name.starts_with("cuSOLVER 1"); };
  EXPECT_EQ(std::ranges::count_if(runtime_info().backends, is_cusolver), 1);
}

}  // namespace
}  // namespace argand::testing
