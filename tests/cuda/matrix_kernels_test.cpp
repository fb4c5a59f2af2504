// What the conformance table cannot say about the GPU's linear algebra: teams, pieces, faults and captures.
#include <argand/kernels/cuda/linalg/vendor_pieces.hpp>
#include <argand/kernels/cuda/runtime/launch.hpp>
#include <argand/kernels/cuda/runtime/workspace.hpp>
#include <argand/tests/cuda/comparison.hpp>

namespace argand::testing {
namespace {

using cuda::Graph;

/// Lowers one of the back end's limits while it lives.
class LoweredLimit {
 public:
  LoweredLimit(std::atomic<int64_t>& limit, int64_t value) : limit_(limit), usual_(limit.exchange(value)) {}
  LoweredLimit(const LoweredLimit&) = delete;
  LoweredLimit& operator=(const LoweredLimit&) = delete;
  ~LoweredLimit() { limit_ = usual_; }

 private:
  std::atomic<int64_t>& limit_;
  int64_t usual_;
};

Tensor seeded(const Shape& shape, DType dtype, int seed = 1) { return randn(shape, dtype, {}, Generator(seed)); }

/// Positive definite matrices on the CPU, whose eigenvalues lie within a factor of about 4.
Tensor well_conditioned(int64_t batch, int64_t n, DType dtype) {
  const Tensor root = seeded({batch, n, n}, dtype);
  return matmul(root, adjoint(root)) / n + eye(n, {.dtype = dtype});
}

/// The same with reversed rows, so that elimination must swap them.
Tensor needing_pivots(int64_t batch, int64_t n, DType dtype) {
  return index_select(well_conditioned(batch, n, dtype), 1, n - 1 - arange(n));
}

void for_both_solvers(const std::function<void()>& check) {
  for (const char* name : {"tiny", "cusolver"}) {
    SCOPED_TRACE(name);
    const kernels::DispatchScope scope(name);
    check();
  }
}

::testing::AssertionResult reports(const std::vector<std::string>& phrases) {
  return throws([] { synchronize(device()); }, phrases);
}

Tensor solve_inputs(const Tensors& in) { return solve(in[0], in[1]); }
Tensor cholesky_of_input(const Tensors& in) { return cholesky(in[0]); }

/// How far the GPU's `eigh` is from giving the matrices back. The CPU's would need LAPACK, which the bundle lacks.
double eigh_residual(const Tensor& a) {
  const auto [w, v] = eigh(placed(a));
  return relative_error(matmul(v * w.unsqueeze(1), adjoint(v)), a);
}

TEST(GpuMatrices, TheSizeOfATeamChangesNoBit) {
  for (const auto& [batch, n, dtype] : {std::tuple(300, 4, cf32), std::tuple(270, 3, f64), std::tuple(19, 13, f32)}) {
    SCOPED_TRACE(n);
    const Tensors system = {needing_pivots(batch, n, dtype), seeded({batch, n, 1}, dtype)};
    for (const auto& [operation, inputs] :
         {std::pair(&solve_inputs, system),
          std::pair(&cholesky_of_input, Tensors{well_conditioned(batch, n, dtype)})}) {
      const Tensors in_large_teams = run_on(device(), operation, inputs);
      const Tensors expected = run_on(Device::cpu(), operation, inputs);
      // So small a grid is full with a matrix in each thread, or in the least team that it fits.
      const LoweredLimit one_block(kernels::cuda::most_blocks, 1);
      const Tensors results = run_on(device(), operation, inputs);
      for (std::size_t i = 0; i < results.size(); ++i) {
        EXPECT_TRUE(equal(results[i], in_large_teams[i])) << i;
        EXPECT_LT(relative_error(results[i], expected[i]), tolerance_for(dtype)) << i;
      }
    }
  }
}

TEST(GpuMatrices, RightHandSidesThatDoNotFitGoToOtherBlocks) {
  const Tensors inputs = {needing_pivots(1, 32, cf64), seeded({1, 32, 67}, cf64)};
  EXPECT_EQ(chosen_by("solve", [&] { expect_as_on_cpu(solve_inputs, inputs); }).count("tiny"), 1);
}

TEST(GpuMatrices, TheVendorsGetLongBatchesInPieces) {
  const Tensor a = well_conditioned(7, 3, cf32);
  const kernels::DispatchScope scope("cusolver");
  const LoweredLimit three_matrices(kernels::cuda::most_index, 27);
  expect_as_on_cpu(solve_inputs, {needing_pivots(7, 3, cf32), seeded({7, 3, 2}, cf32)});
  expect_as_on_cpu(cholesky_of_input, {a});
  EXPECT_LT(eigh_residual(a), 3 * tolerance_for(cf32));  // for its three factors
  a[4].fill_(1);
  a[6].fill_(1);
  inv(placed(a));
  EXPECT_TRUE(reports({"inv: ", "[4]"}));
  cholesky(placed(a));
  EXPECT_TRUE(reports({"cholesky: ", "[4]"}));
}

TEST(GpuMatrices, LargeOnesGetACallEach) {
  const Tensor a = well_conditioned(2, 33, cf64);
  const Tensor b = seeded({2, 33, 2}, cf64);
  const LoweredLimit from_the_first(kernels::cuda::linalg::looped_order, 33);
  expect_as_on_cpu(solve_inputs, {needing_pivots(2, 33, cf64), b});
  expect_as_on_cpu(cholesky_of_input, {a});
  expect_as_on_cpu([](const Tensors& in) { return solve_triangular(in[0], in[1], {.upper = true}); }, {a, b});
  EXPECT_LT(eigh_residual(a), 3 * tolerance_for(cf64));
  const Tensor tall = seeded({2, 48, 3}, cf64);
  const auto [q, r] = qr(placed(tall), {.mode = QRMode::complete});
  EXPECT_LT(relative_error(matmul(q, r), tall), tolerance_for(cf64));
  EXPECT_LT(relative_error(matmul(adjoint(q), q), eye(48).expand({2, 48, 48})), tolerance_for(cf64));
  const auto [u, s, vh] = svd(placed(adjoint(tall)), {.full_matrices = false});
  EXPECT_LT(relative_error(matmul(u * s.unsqueeze(1), vh), adjoint(tall)), tolerance_for(cf64));

  a[1][32].fill_(0);
  inv(placed(a));
  EXPECT_TRUE(reports({"inv: ", "[1]"}));
  cholesky(placed(a));
  EXPECT_TRUE(reports({"cholesky: ", "[1]"}));
}

TEST(GpuMatrices, ComplexNumbersMayBeAlignedOnlyToTheirParts) {
  const Tensor a = needing_pivots(3, 4, cf32);
  const Tensor memory = zeros({2 * a.numel() + 1}, f32, device());
  Tensor shifted = from_blob(static_cast<float*>(memory.raw_data()) + 1, a.shape(), cf32, {.device = device()});
  shifted.copy_(a);
  for_both_solvers([&] {
    EXPECT_TRUE(equal(inv(shifted), inv(placed(a))));
    EXPECT_TRUE(equal(matmul(shifted, shifted), matmul(placed(a), placed(a))));
  });
  EXPECT_TRUE(equal(svd(shifted).S, svd(placed(a)).S));
}

TEST(GpuMatrices, IterationsGetScaledAndFiniteMatrices) {
  for (const double s : {0x1p-140, 0x1p120}) {
    const Tensor a = make({2 * s, s, s, 2 * s, 1, 0, inf, 1, 0, 0, 0, 0}, cf32, {3, 2, 2});
    EXPECT_TRUE(holds(eigh(a).eigenvalues, {s, 3 * s, nan, nan, 0, 0}, 1e-6));
    EXPECT_TRUE(holds(svd(a).S, {3 * s, s, nan, nan, 0, 0}, 1e-6));
    EXPECT_TRUE(holds(svd(a[1]).U.real(), {nan, nan, nan, nan}));
  }
}

TEST(GpuMatrices, OneBeyondTheVendorsIntegersIsRefused) {
  const Tensor huge = ones({1, 1}, f32, device()).expand({50'000, 50'000});
  EXPECT_TRUE(throws([&] { solve_triangular(huge, huge.slice(1, 0, 1), {}); },
                     {"solve_triangular: ", "2^31", "[50000, 50000]"}));
}

TEST(GpuMatrices, TinyProductsTakeAnyDtypesAndLayouts) {
  const LoweredLimit two_blocks(kernels::cuda::most_blocks, 2);
  for (const auto& [left, right] : {std::pair(cf32, cf32), std::pair(bf16, cbf16), std::pair(cf64, f16)}) {
    // The batch is innermost in one factor, and broadcast in the other.
    const Tensors inputs = {seeded({3, 2, 5, 61}, left).permute({2, 3, 0, 1}), seeded({61, 2, 4}, right, 2)};
    const Tensors on_device = {placed(inputs[0]), placed(inputs[1])};
    EXPECT_EQ(chosen_by("gemm", [&] { multiply(on_device); }), std::set<std::string>{"tiny"});
    const Tensor expected = multiply(inputs);
    EXPECT_LT(relative_error(multiply(on_device), expected), tolerance_for(expected.dtype()));
  }
  const kernels::DispatchScope scope("tiny");
  EXPECT_EQ(matmul(make({2}, f32, {1, 1}), make({Number(inf, 3)}, cf32, {1, 1})).item<Number>(), Number(inf, 6));
}

TEST(MatrixFault, NamesTheFirstBadMatrixOfTheFirstBadCall) {
  const Tensor a = well_conditioned(300, 2, f32);
  for (const int64_t i : {131, 132, 299}) a[i].fill_(i == 132 ? 0 : 1);
  const Tensor batch = placed(a).reshape({3, 100, 2, 2});
  for_both_solvers([&] {
    inv(batch);
    inv(zeros({2, 2}, f32, device()));
    cholesky(batch);
    EXPECT_TRUE(reports({"inv: ", "singular", "[1, 31]", "[3, 100]", "changed nothing"}));
    cholesky(batch);
    EXPECT_TRUE(reports({"cholesky: ", "positive definite", "[1, 31]"}));
    solve_triangular(batch, batch, {.upper = true});
    EXPECT_TRUE(reports({"solve_triangular: ", "zero on its diagonal", "[1, 32]"}));
    EXPECT_TRUE(holds(det(batch)[1].slice(0, 31, 33), {0, 0}));
  });
}

TEST(MatrixFault, IsAPivotOfRoundingErrorsAtAnyScale) {
  for_both_solvers([] {
    for (const auto& [dtype, epsilon] : {std::pair(cf32, 0x1p-23), std::pair(f64, 0x1p-52)}) {
      for (const double s : {1.0, 0x1p-40}) {
        const Tensor lost = make({1, s, s, s * s * (1 + epsilon)}, dtype, {2, 2});
        const Tensor kept = make({1, s, s, s * s * (1 + 3 * epsilon)}, dtype, {2, 2});
        inv(lost);
        EXPECT_TRUE(reports({"singular"}));
        cholesky(lost);
        EXPECT_TRUE(reports({"positive definite"}));
        inv(kept);
        cholesky(kept);
        EXPECT_NO_THROW(synchronize(device()));
      }
    }
  });
}

TEST(MatrixFault, IsNotNanInASolveButIsInCholesky) {
  const Tensor a = make({2, 0, 0, 4, 1, 1, nan, 1}, f32, {2, 2, 2});
  for_both_solvers([&] {
    EXPECT_TRUE(holds(solve(a, ones({2}, f32, device())), {0.5, 0.25, nan, nan}));
    cholesky(a);
    EXPECT_TRUE(reports({"cholesky: ", "[1]"}));
  });
}

TEST(GpuMatrices, OneMatrixKeepsItsNanAndItsInfinity) {
  for_both_solvers([] {
    for (const DType dtype : {f32, f64}) {
      const Tensor with_nan = make({2, 1, nan, 1}, dtype, {2, 2});
      const Tensor b = ones({2}, dtype, device());
      EXPECT_TRUE(holds(solve(with_nan, b), {nan, nan}));
      EXPECT_TRUE(holds(det(with_nan), {nan}));
      EXPECT_TRUE(holds(solve(make({inf, 0, 0, 2}, dtype, {2, 2}), b), {0, 0.5}));
    }
  });
}

TEST(MatrixFault, StopsTheOptimizerInEagerStepsAndInReplays) {
  for_both_solvers([] {
    Tensor weight = make_leaf({1, 2}, f32, {2, 1});
    SGD optimizer({weight}, {.lr = 1});
    const auto train = [&](const Tensors& in) {
      optimizer.zero_grad();
      sum(solve(in[0], weight)).backward();
      optimizer.step();
      return Tensors();
    };
    Graph step(device(), train, {.warmup = 1});
    const Tensor regular = make({2, 0, 0, 2, 2, 0, 0, 2}, f32, {2, 2, 2});
    const Tensor singular = make({2, 0, 0, 2, 1, 2, 2, 4}, f32, {2, 2, 2});
    for (const double taken : {1, 2, 3}) {
      step({singular});
      step({regular});
      EXPECT_TRUE(reports({"solve: ", "singular", "[1]"}));
      step({regular});
      EXPECT_TRUE(holds(weight, {1 - taken, 2 - taken}));
    }
    EXPECT_GE(step.stats().replays, 6);
  });
}

TEST(GpuMatrices, ACaptureTakesCublasAndRefusesCusolverByName) {
  const Tensor a = placed(well_conditioned(1, 33, f32));
  Graph systems(device(), [](const Tensors& in) { return Tensors{inv(in[0]), qr(in[0]).R}; }, {.warmup = 1});
  const Tensors eager = systems({a});
  systems({2 * a});
  const Tensors replayed = systems({a});
  EXPECT_EQ(systems.stats().replays, 1);
  for (const int i : {0, 1}) EXPECT_LT(relative_error(replayed[i], eager[i]), tolerance_for(f32));

  const LoweredLimit as_if_large(kernels::cuda::linalg::looped_order, 33);
  const Tensor small = a.slice(1, 0, 3).slice(2, 0, 3);
  const std::vector<std::pair<std::string, std::function<void()>>> calls = {
      {"inv: ", [&] { inv(a); }},       {"cholesky: ", [&] { cholesky(a); }},
      {"eigh: ", [&] { eigh(small); }}, {"svd: ", [&] { svd(small); }},
      {"pinv: ", [&] { pinv(small); }}, {"qr: ", [&] { qr(ones({257, 1}, f32, device())); }}};
  for (const auto& call : calls) {
    Graph step(device(), [&](const Tensors& /*in*/) { return call.second(), Tensors(); }, {.warmup = 1});
    step();
    EXPECT_TRUE(throws<DeviceError>([&] { step(); }, {call.first, "cuSOLVER", "cannot be captured"}));
  }
}

}  // namespace
}  // namespace argand::testing
