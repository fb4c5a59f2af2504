// Fourier tiles on a GPU: the plans that the cost model passes over, and the promise of Accuracy::checked.
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cuda/conv/fourier/conv_fourier.hpp>
#include <argand/kernels/cuda/runtime/launch.hpp>
#include <argand/kernels/cuda/runtime/workspace.hpp>
#include <argand/tests/cuda/comparison.hpp>
#include <argand/tests/kernels/tile_cases.hpp>
#include <argand/tests/ops/hard_draw.hpp>
#include <argand/tests/ops/periodic_draw.hpp>

namespace argand::testing {
namespace {

using kernels::cuda::TilePlan;

/// Lowers one of the limits in workspace.hpp or launch.hpp while it lives.
class Lowered {
 public:
  Lowered(std::atomic<int64_t>& limit, int64_t value) : limit_(limit), usual_(limit) {
    limit = std::min(usual_, value);
  }
  Lowered(const Lowered&) = delete;
  Lowered& operator=(const Lowered&) = delete;
  ~Lowered() { limit_ = usual_; }

 private:
  std::atomic<int64_t>& limit_;
  int64_t usual_;
};

Tensor noise(const Shape& shape, std::uint64_t seed, DType dtype = cf32) {
  return randn(shape, dtype, {}, Generator(seed));
}

Layer same_layer(const Shape& input, const Shape& weight) {
  const auto call = [](const Tensor& x, const Tensor& w, const Tensor& b, Choice choice) {
    return std::array{conv1d, conv2d, conv3d}.at(x.dim() - 3)(x, w, b, {.padding = same, .accuracy = choice});
  };
  Shape output = input;
  output[1] = weight[0];
  return {"conv", input, weight, output, call};
}

Triple noise_for(const Layer& layer, DType dtype = cf32) {
  return {noise(layer.input, 1, dtype), noise(layer.weight, 2, dtype), noise(layer.output, 3, dtype)};
}

Triple on_tiles(const Layer& layer, const Triple& in, const Tensor& bias = {}, Choice choice = {}) {
  kernels::DispatchScope scope("fourier");
  const Triple all = results(layer, each(in, placed), bias.defined() ? placed(bias) : bias, choice);
  EXPECT_TRUE(scope.ran().contains("conv/fourier") && !scope.ran().contains("conv/im2col"));
  return each(all, [](const Tensor& z) { return z.to(Device()); });
}

void expect_promise(const Layer& layer, const Triple& in, const Tensor& bias = {}) {
  const Expected expected(layer, in, bias);
  const Triple actual = on_tiles(layer, in, bias);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(expected.admits(i, actual[i], Accuracy::checked));
}

TEST(GpuTiles, EveryKindOfPlanAgreesWithDirectSums) {
  std::set<int64_t> lengths;
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Lottery lottery(seed);
    const Case drawn = lottery.draw(std::array{ConvOperand::output, ConvOperand::input, ConvOperand::weight}[seed % 3]);
    const DType dtype = lottery.below(3) == 0 ? cf64 : cf32;
    const Lowered pieces(kernels::cuda::piece_bytes, lottery.below(3) == 0 ? 1 << 16 : 1 << 30);
    const Lowered grid(kernels::cuda::most_blocks, lottery.below(2) == 0 ? 2 : 1 << 30);
    const auto run = [&](const ConvProblem& problem) {
      const std::vector<TilePlan> plans = kernels::cuda::tile_plans(problem);
      ASSERT_FALSE(plans.empty());
      const TilePlan plan = plans[lottery.below(std::ssize(plans))];
      lengths.insert(plan.lengths.begin(), plan.lengths.end());
      kernels::cuda::run_tile_plan(problem, plan);
    };
    expect_like_direct_sums(drawn, drawn.solved(dtype, run, device()), drawn.solved(cf64, kernels::cpu::conv_im2col),
                            dtype == cf64 ? 0x1p-52 : 0x1p-23);
  }
  for (const int64_t length : {1, 4, 8, 16, 32, 64}) EXPECT_TRUE(lengths.contains(length)) << length;
}

TEST(GpuTiles, TheLongestTilesKeepThePromise) {
  for (const auto& [dtype, taps] : {std::pair(cf32, 900), std::pair(cf64, 450)}) {
    const Layer layer = same_layer({1, 2, 2500}, {2, 2, taps});
    expect_promise(layer, noise_for(layer, dtype));
  }
}

// Unlike the CPU's products, cuBLAS may add hundreds of channels in a row, and their errors can add up in phase.
TEST(GpuTiles, ManyChannelsInPhaseKeepThePromise) {
  const Layer layer = same_layer({1, 700, 24}, {2, 700, 3});
  const Tensor phases = polar(1, angle(noise({1, 700, 1}, 4, cf64)));
  const Tensor varied = phases * exp(0.3 * noise({2, 700, 1}, 5, f64));
  for (const Tensor& channels : {full({1, 700, 1}, Number(0.3, 0.4), cf64), varied}) {
    for (const double quiet : {1.0, 0.2, 0.03}) {
      const Tensor x = (conj(channels[0]) * ones(layer.input, cf64) * Number(0.7, 0.2)).to(cf32);
      x.slice(2, 0, 11).copy_(quiet * x.slice(2, 0, 11));
      const Triple in = {x, (channels * ones(layer.weight, cf64)).to(cf32), {}};
      const Expected expected(layer, {in[0], in[1], noise(layer.output, 3)}, {});
      const kernels::DispatchScope scope("fourier");
      EXPECT_TRUE(expected.admits(2, layer.call(placed(in[0]), placed(in[1]), {}, {}), Accuracy::checked)) << quiet;
    }
  }
}

TEST(GpuTiles, EqualTilesKeepThePromiseInTheWeightGradient) {
  constexpr int64_t channels = 8;
  constexpr int64_t tiles = 128;
  for (const int64_t length : {4, 8, 32}) {
    const PeriodicDraw drawn(channels, tiles * (length - 2), 3, 0.2);
    const Triple lifted = each(drawn.operands, [](const Tensor& z) { return z.unsqueeze(2).unsqueeze(2); });
    const Case problem{{zeros({channels}), lifted[0], lifted[1], lifted[2]},
                       {.computed = ConvOperand::weight, .conjugated = ConvOperand::input}};
    // A single share, as a wide layer gets.
    const TilePlan plan{.lengths = {1, 1, length}, .tiles = tiles, .piece_tiles = tiles, .shares = 1};
    const auto run = [&](const ConvProblem& filled) { kernels::cuda::run_tile_plan(filled, plan); };
    const Expected expected(drawn.layer, drawn.operands, {});
    EXPECT_TRUE(expected.admits(1, problem.solved(cf32, run, device()), Accuracy::checked)) << length;
  }
}

// Direct sums everywhere would keep the promise too.
TEST(GpuTiles, OrdinaryDataNeedNoRepair) {
  for (const Layer& layer : {same_layer({2, 16, 28, 28}, {8, 16, 3, 3}), same_layer({4, 8, 700}, {8, 8, 33})}) {
    for (const DType dtype : {cf32, cf64}) {
      const Triple in = noise_for(layer, dtype);
      const Triple checked = on_tiles(layer, in);
      const Triple unchecked = on_tiles(layer, in, {}, Accuracy::normwise);
      for (int i = 0; i < 3; ++i) EXPECT_TRUE(equal(checked[i], unchecked[i])) << result_names.at(i);
    }
  }
}

TEST(GpuTiles, ASpikeIsRepairedInItsOwnTilesAlone) {
  const Layer layer = same_layer({1, 8, 2000}, {8, 8, 7});
  const Triple in = noise_for(layer);
  in[0].select(2, 1000).fill_(Number(1e6, 1e6));
  expect_promise(layer, in);
  const Tensor repaired = on_tiles(layer, in)[2] != on_tiles(layer, in, {}, Accuracy::normwise)[2];
  EXPECT_GT(sum(repaired.slice(2, 800, 1200)).item<int64_t>(), 8);
  EXPECT_EQ(sum(repaired.slice(2, 0, 800)).item<int64_t>() + sum(repaired.slice(2, 1200)).item<int64_t>(), 0);
}

TEST(GpuTiles, UnsuitedWeightsGetDirectSums) {
  const Layer layer = same_layer({1, 40, 9, 20}, {40, 40, 3, 3});
  Triple in = noise_for(layer);
  const Tensor scales = exp(12 * rand({1, 40, 9, 20}, f32, {}, Generator(4)));
  in = {in[0] * scales, in[1] * (rand(layer.weight, f32, {}, Generator(5)) < 0.05).to(f32), in[2] * scales};
  expect_promise(layer, in, 1e-3 * noise({40}, 6));

  in[1].fill_(0);
  for (int64_t c = 0; c < 40; ++c) in[1][c][c][1][1].fill_(1);
  const Triple identical = on_tiles(layer, in);
  EXPECT_TRUE(equal(identical[2], in[0]));
  EXPECT_TRUE(equal(identical[0], in[2]));
}

// Each side of a square of channels in the repair of the weight gradient, and sums of thousands of equal terms.
TEST(GpuTiles, RealDataGiveRealResultsAtEverySize) {
  for (const Layer& layer : {same_layer({2, 3, 3000}, {2, 3, 5}), same_layer({1, 32, 70}, {32, 32, 64}),
                             same_layer({1, 64, 40}, {33, 64, 64})}) {
    const Triple in =
        each(noise_for(layer), [](const Tensor& z) { return full(z.shape(), 0.3, cf32) + 1e-3 * z.real(); });
    const Expected expected(layer, in, {});
    const Triple actual = on_tiles(layer, in);
    for (int i = 0; i < 3; ++i) {
      EXPECT_TRUE(expected.admits(i, actual[i], Accuracy::checked));
      EXPECT_EQ(max(abs(actual[i].imag())).item<double>(), 0);
    }
  }
}

TEST(GpuTiles, ResultsRepeatBitForBit) {
  const Layer layer = same_layer({3, 6, 900}, {5, 6, 4});
  Triple in = noise_for(layer);
  in[0] = in[0] * exp(3 * noise({3, 1, 900}, 4, f32));
  // The second call keeps the weight's transform, and the third uses it.
  in[1] = placed(in[1]);
  const Triple first = on_tiles(layer, in);
  for (int call = 0; call < 2; ++call) {
    const Triple again = on_tiles(layer, in);
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(equal(again[i], first[i])) << result_names.at(i);
  }
}

TEST(GpuTiles, AReplayedGraphRepairsWhatItsOwnDataNeed) {
  const Layer layer = same_layer({2, 4, 200}, {4, 4, 7});
  cuda::Graph step(device(), [&](const Tensors& in) {
    const kernels::DispatchScope scope("fourier");
    const Triple all = results(layer, {in[0], in[1], in[2]}, {}, {});
    return Tensors(all.begin(), all.end());
  });
  const Triple in = noise_for(layer);
  for (int call = 0; call < 5; ++call) {
    if (call == 3) in[0].select(2, 90).fill_(Number(1e6, 1e6));
    if (call == 4) in[2].slice(2, 50).fill_(0);
    const Tensors replayed = step({placed(in[0]), placed(in[1]), placed(in[2])});
    const Triple eager = on_tiles(layer, in);
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(equal(replayed[i].to(Device()), eager[i])) << result_names.at(i);
  }
  EXPECT_EQ(step.stats().replays, 2);
}

/// ARGAND_SWEEP_SEEDS asks for a longer run.
TEST(PromiseSweep, OnAGpu) {
  const char* wanted = std::getenv("ARGAND_SWEEP_SEEDS");
  const unsigned count = wanted != nullptr ? std::stoul(wanted) : 30;
  unsigned tiled = 0;
  double worst = 0;
  for (unsigned seed = 0; seed < count; ++seed) {
    const Draw drawn(seed);
    const DType dtype = drawn.operands[0].dtype();
    if ((dtype != cf32 && dtype != cf64) || drawn.operands[1].dtype() != dtype) continue;
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, drawn.label));
    const Expected expected(drawn.layer, drawn.operands, drawn.bias);
    kernels::DispatchScope scope("fourier");
    const Tensor bias = drawn.bias.defined() ? placed(drawn.bias) : drawn.bias;
    const Triple actual = results(drawn.layer, each(drawn.operands, placed), bias, {});
    if (!scope.ran().contains("conv/fourier")) continue;
    tiled += 1;
    for (int i = 0; i < 3; ++i) {
      EXPECT_TRUE(expected.admits(i, actual[i], Accuracy::checked));
      const double share = expected.share_of_promise(i, actual[i]);
      if (wanted != nullptr && share > 0.5) {
        fmt::print("{:.2f} of the promise in {}, seed {}: {}\n", share, result_names.at(i), seed, drawn.label);
      }
      worst = std::max(worst, share);
    }
  }
  fmt::print("{} geometries on tiles; at worst {:.2f} of the promise\n", tiled, worst);
  EXPECT_GT(tiled, count / 3);
}

}  // namespace
}  // namespace argand::testing
