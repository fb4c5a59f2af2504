// The paths of our kernels that the conformance table's small samples do not reach.
#include <argand/kernels/cuda/runtime/launch.hpp>
#include <argand/kernels/cuda/runtime/workspace.hpp>
#include <argand/tests/cuda/comparison.hpp>
#include <argand/tests/support/guarded_memory.hpp>

#include <thread>

namespace argand::testing {
namespace {

TEST(GpuKernels, PacksHandleTailsRowsAndOffsets) {
  const GuardedMemory guarded;
  for (const DType dtype : floating_dtypes) {
    for (const int64_t start : {0, 1, 8}) {
      const auto sliced = [=](const Tensors& in) { return abs(in[0].slice(-1, start) * in[1].slice(-1, start)); };
      expect_as_on_cpu(sliced, {randn({16'403}, dtype), randn({16'403}, dtype)});
      expect_as_on_cpu(sliced, {randn({5, 40}, dtype), randn({40}, dtype)});
    }
    const auto masked = [](const Tensors& in) {
      return where(real(in[0]) < 0, in[1], where(in[0] == in[1], 1, in[0]));
    };
    for (const int64_t size : {64, 16'403}) expect_as_on_cpu(masked, {randn({size}, dtype), randn({size}, dtype)});
    const auto shrink = [](const Tensors& in) { return modrelu(in[0], in[1]); };
    expect_as_on_cpu(shrink, {randn({2, 8, 24}, dtype), randn({8}, real_dtype(dtype))});
  }
}

TEST(GpuKernels, AFloatFormulaTakesADoubleScalar) {
  expect_as_on_cpu([](const Tensors& in) { return in[0] * in[1]; }, {rand({33}), full({}, 0.5, f64)});
}

TEST(GpuKernels, ComplexElementsNeedOnlyTheAlignmentOfAPart) {
  const GuardedMemory guarded;
  const auto shifted = [](const Tensor& numbers) {
    return view_as_complex(numbers.slice(0, 1).reshape({2, 8, 8, 8, 2}));
  };
  const std::vector<std::function<Tensor(const Tensor&)>> operations = {
      [](const Tensor& z) { return z * z.transpose(1, 3).contiguous(); }, [](const Tensor& z) { return matmul(z, z); },
      [](const Tensor& z) { return conv2d(z.permute({0, 3, 1, 2}), z.slice(2, 0, 3).slice(3, 0, 3)); },
      [](const Tensor& z) { return avg_pool2d(z.permute({0, 3, 1, 2}), 2); },
      [](const Tensor& z) { return sum(z, 1) + max(z, 2).values; }};
  for (const DType dtype : {f32, f64}) {
    for (const auto& operation : operations) {
      expect_as_on_cpu([&](const Tensors& in) { return operation(shifted(in[0])); }, {randn({2049}, dtype)});
    }
  }
}

TEST(GpuKernels, TransposingCopiesGoThroughTiles) {
  const GuardedMemory guarded;
  for (const DType dtype : floating_dtypes) {
    const Tensor x = randn({3, 37, 5, 14}, dtype);
    Tensor y;
    EXPECT_TRUE(chosen_by("copy", [&] { y = placed(x).permute({0, 2, 3, 1}).contiguous(); }).contains("tiles"));
    EXPECT_TRUE(equal(y, x.permute({0, 2, 3, 1})));
  }
}

TEST(GpuKernels, LongReductionsAreSharedBetweenBlocks) {
  const GuardedMemory guarded;
  const std::vector<std::pair<Shape, Dims>> cases = {{{20'000}, 0},          {{20'001}, 0},    {{2, 12'000}, 1},
                                                     {{12'000, 2}, 0},       {{1500, 24}, 0},  {{1500, 23}, 0},
                                                     {{40, 3, 256}, {0, 2}}, {{3, 700, 16}, 1}};
  for (const auto& [shape, dims] : cases) {
    for (const DType dtype : floating_dtypes) {
      expect_as_on_cpu([&](const Tensors& in) { return mean(in[0], dims); }, {rand(shape, dtype)});
    }
    for (const DType dtype : {f16, f32, f64, i32, i64}) {
      // With many ties, so that the first must win across threads and blocks.
      const Tensor x = randint(-900, 900, shape).to(dtype);
      const auto positions = [&](const Tensors& in) {
        return cat({argmax(in[0], dims[0]).flatten(), argmin(in[0], dims[0]).flatten(),
                    argmin(in[0].transpose(0, -1)).flatten()});
      };
      expect_as_on_cpu(positions, {x});
    }
    expect_as_on_cpu([&](const Tensors& in) { return sum(in[0], dims); }, {randint(1LL << 40, shape)});
    expect_as_on_cpu([&](const Tensors& in) { return sum(in[0], dims); }, {rand(shape) < 0.5});
  }
}

// Only huge problems exceed the grid. A block then takes several turns, with barriers between their uses of shared
// memory.
TEST(GpuKernels, ASmallGridLoopsOverTheWork) {
  const GuardedMemory guarded;
  const Tensor index = randint(24, {300}, device());
  const std::vector<std::function<Tensor(const Tensor&)>> operations = {
      [](const Tensor& x) { return x * exp(x) + randn(x.shape(), x.dtype(), x.device(), Generator(1)); },
      [](const Tensor& x) { return cat({sum(x, 0).flatten(), mean(x, 2).flatten(), sum(x).flatten()}); },
      [](const Tensor& x) { return x.transpose(1, 2).contiguous(); },
      [](const Tensor& x) { return layer_norm(x, {x.size(2)}) + group_norm(x, 4); },
      // Among these lengths is the one that two threads share, which alone needs the barrier after each turn.
      [](const Tensor& x) {
        Tensors parts;
        for (const int64_t length : {2, 4, 8, 16, 32}) {
          const Tensor lines = x.flatten().slice(0, 0, 512 * length).reshape({-1, length});
          parts.insert(parts.end(), {sum(lines, 1), rms_norm(lines, {length}).flatten()});
        }
        return cat(parts);
      },
      [](const Tensor& x) {
        const Tensor rows = real(x).flatten().slice(0, 0, 15'000).reshape({3, -1});
        return cat({softmax(rows, 0), softmax(rows, 1), log_softmax(rows.reshape({15, -1}), 1).reshape({3, -1})});
      },
      [](const Tensor& x) { return var(x, 2) + mse_loss(x, x * x); },
      [](const Tensor& x) {
        const Tensor rows = x.flatten().slice(0, 0, 6000).reshape({2, -1, 3});
        return gru(rows, {}, {{rows[0].slice(0, 0, 9), rows[1].slice(0, 0, 9)}}).output;
      },
      [](const Tensor& x) { return max_pool1d(x, 2) + avg_pool1d(x, 2); },
      [](const Tensor& x) { return conv1d(x, x.slice(2, 0, 3)); },
      [](const Tensor& x) { return conv1d(x, x.slice(0, 0, 1).slice(2, 0, 3).transpose(0, 1), {}, {.groups = 24}); },
      [&](const Tensor& x) { return index_select(x, 1, index); },
      [](const Tensor& x) { return spectrogram(real(x).flatten(), {.n_fft = 16}); },
      [](const Tensor& x) {
        const Tensor weight = x.detach().clone().requires_grad_();
        weight.set_grad(x.detach().clone());
        clip_grad_norm_({weight}, 1);
        SGD({weight}, {.lr = 50}).step();
        return weight.detach();
      }};
  const SwitchedOn sorted_scatters(set_deterministic);
  for (const DType dtype : {f32, cf64}) {
    const Tensors inputs = {randn({6, 24, 130}, dtype)};
    for (const auto& operation : operations) {
      const auto run = [&] { return run_on(device(), [&](const Tensors& in) { return operation(in[0]); }, inputs); };
      const Tensors expected = run();
      const int64_t usual = kernels::cuda::most_blocks.exchange(2);
      const Tensors results = run();
      kernels::cuda::most_blocks = usual;
      for (std::size_t i = 0; i < results.size(); ++i) {
        EXPECT_LT(relative_error(results[i], expected[i]), tolerance_for(dtype)) << &operation - operations.data();
      }
    }
  }
}

TEST(GpuKernels, LongSumsKeepTheirDigitsAndTheirInfinities) {
  EXPECT_TRUE(holds(mean(full({1}, 0.1, cf32, device()).expand({3'000'000})), {0.1F}, 0x1p-23));
  EXPECT_TRUE(holds(sum(ones({1024}, bf16, device())), {1024}));
  EXPECT_TRUE(holds(sum(cat({ones({30'000}, f32, device()), make({inf}, f32)})), {inf}));
  const Number tenth(0.1F, 0.1F);
  EXPECT_TRUE(holds(adaptive_avg_pool1d(full({1, 1, 200'001}, tenth, cf32, device()), 2), {tenth, tenth}, 0x1p-23));
  EXPECT_TRUE(std::signbit(sum(full({3}, -0.0, f32, device())).item<float>()));
}

TEST(GpuKernels, AMeanOverflowsOnlyIfItsResultDoes) {
  for (const int64_t count : {4, 40'000}) {
    EXPECT_TRUE(holds(mean(full({count}, 0x1p127, f32, device())), {0x1p127}));
    EXPECT_TRUE(holds(mean(full({count}, 0x1p120, bf16, device())), {0x1p120}));
    EXPECT_TRUE(holds(mean(full({count}, 0x1p-110, f32, device())), {0x1p-110}));
  }
}

TEST(GpuKernels, LongRunsOfOneIndexAreFoldedInChunks) {
  const GuardedMemory guarded;
  const Tensor index = randint(2, {200});
  using enum ScatterReduction;
  for (const DType dtype : {f32, f64, cf32, cf64, i64}) {
    // Sums and products of these are exact in any order, and the extremes stand once in the middle of the runs.
    const Tensor values = (2 * randint(2, {200}) - 1).to(dtype);
    values.slice(0, 100, 104).copy_(tensor<int64_t>({4, -8, 16, -2}).to(dtype));
    for (const auto reduce : {sum, prod, mean, max, min}) {
      const auto scatter_on = [&](Device where) {
        return scatter_reduce(ones({3}, dtype, where), 0, index.to(where), values.to(where), reduce);
      };
      const Tensor expected = scatter_on(Device::cpu());
      for_each_implementation("scatter", [&] {
        EXPECT_LE(relative_error(scatter_on(device()), expected), dtype == i64 ? 0 : tolerance_for(dtype)) << dtype;
      });
    }
  }
}

TEST(GpuKernels, AnIndexFaultReachesItsThreadAndOtherGpus) {
  const auto faulty_loss = [] { return cross_entropy(zeros({1, 3}, f32, device()), placed(tensor({7}))); };
  const Tensor loss = faulty_loss();
  std::jthread([] { EXPECT_TRUE(throws([] { synchronize(device()); }, {"cross_entropy: ", "7"})); }).join();
  EXPECT_TRUE(throws([&] { loss.item<float>(); }, {"cross_entropy: ", "7"}));
  EXPECT_NO_THROW(synchronize(device()));
  if (Device::available().size() < 3) return;
  EXPECT_TRUE(throws([&] { faulty_loss().to(Device::cuda(1)).item<float>(); }, {"cross_entropy: ", "on cuda:0"}));
  EXPECT_NO_THROW(synchronize(device()));
}

TEST(GpuKernels, OneLargeSampleIsCutForCudnn) {
  if (!has_cudnn()) GTEST_SKIP() << "there is no cuDNN";
  const GuardedMemory guarded;
  const int64_t usual = kernels::cuda::piece_bytes.exchange(200'000);
  for (const DType dtype : {f32, bf16, cf16}) {
    // Small integers, whose sums are exact in any order.
    const auto integers = [&](const Shape& shape) {
      const Tensor re = randint(-3, 4, shape).to(f32);
      return (is_complex(dtype) ? complex(re, randint(-3, 4, shape).to(f32)) : re).to(dtype);
    };
    const Tensor factors = integers({1, 4, 91, 90});
    const auto strided = [&](const Tensors& in) {
      const Tensor y = conv2d(in[0], in[1], in[2], {.stride = {2, 1}, .padding = 1});
      y.backward(factors.to(y.device()));
      return cat({y.detach().flatten(), in[0].grad().flatten(), in[1].grad().flatten()});
    };
    const Tensors inputs = {integers({1, 4, 181, 90}), integers({4, 4, 3, 3}), integers({4})};
    Tensor results;
    EXPECT_FALSE(chosen_by("conv", [&] { results = run_on(device(), strided, inputs)[0]; }).contains("im2col"))
        << dtype;
    EXPECT_TRUE(equal(results, run_on(Device::cpu(), strided, inputs)[0])) << dtype;
  }
  kernels::cuda::piece_bytes = usual;
}

TEST(GpuKernels, AnIndexOutOfRangeThrowsAtTheNextSynchronisation) {
  const GuardedMemory guarded;
  const Tensor logits = zeros({3, 4}, f32, device()).requires_grad_();
  for (const int64_t label : {int64_t{4}, int64_t{-1}, int64_t{1} << 40}) {
    const Tensor loss = cross_entropy(logits, placed(tensor({int64_t{0}, label, int64_t{1}})));
    loss.backward();
    EXPECT_TRUE(throws([&] { loss.item<float>(); }, {"cross_entropy: ", std::to_string(label), "[0, 4)"}));
    EXPECT_TRUE(holds(cross_entropy(logits, placed(tensor({0, 1, 2}))), {std::log(4)}, 1e-6));
  }
}

TEST(Slow, GpuPositionsBeyond32BitsAreReached) {
  const int64_t far = (int64_t{1} << 31) + 8;
  {
    const Tensor ends = empty({far + 1}, f16, device()).slice(0, 0, far + 1, far);
    ends.copy_(tensor({2.0, 3.0}));
    const Tensor signal = ends.reshape({1, 1, 2});
    EXPECT_TRUE(holds(ends * ends, {4, 9}));
    EXPECT_TRUE(holds(sum(ends), {5}));
    EXPECT_TRUE(holds(max(ends, 0).values, {3}));
    for_each_implementation("conv", [&] { EXPECT_TRUE(holds(conv1d(signal, make({1, 2}, f16, {1, 1, 2})), {8})); });
    EXPECT_TRUE(holds(matmul(ends, ends), {13}));
    EXPECT_TRUE(holds(max_pool1d(signal, 2), {3}));
  }
  empty_cache(device());
}

TEST(Slow, GpuCountsBeyond32BitsAreWhole) {
  constexpr int64_t columns = 4096;
  constexpr int64_t rows = (int64_t{1} << 19) + 3;
  {
    const Tensor row = (arange(columns, f32, device()) == columns - 8).to(f16);
    const Tensor factors = ones({rows, 1}, f16, device());
    factors[-1].fill_(2);
    const Tensor table = factors * row;
    EXPECT_TRUE(equal(table[-1], 2 * row));
    EXPECT_EQ(argmax(table).item<int64_t>(), rows * columns - 8);
  }
  empty_cache(device());
}

TEST(Slow, GpuConvolutionWorkspaceIsBounded) {
  const auto workspace_of = [](const std::function<Tensor()>& compute) {
    reset_peak_memory(device());
    const Tensor result = compute();
    return memory_stats(device()).peak_bytes_in_use - memory_stats(device()).bytes_in_use;
  };
  // The columns of either would take 600 MB.
  const kernels::DispatchScope scope("im2col");
  for (const Shape& shape : {Shape{1, 8, 150'000}, Shape{100, 8, 1500}}) {
    const Tensor x = ones({1}, cf64, device()).expand(shape).detach().requires_grad_();
    const Tensor weight = ones({1, 8, 32}, cf64, device()).requires_grad_();
    Tensor y;
    EXPECT_LT(workspace_of([&] { return y = conv1d(x, weight); }), 256'000'000);
    EXPECT_TRUE(holds(y[-1][-1][-1], {256}));
    const auto backward = [&] {
      y.backward(ones({}, cf64, device()).expand(y.shape()));
      return x.grad();
    };
    EXPECT_LT(workspace_of(backward), 256'000'000);
    EXPECT_TRUE(holds(x.grad()[-1][-1][700], {32}));
    EXPECT_TRUE(holds(weight.grad()[0][-1][-1], {static_cast<double>(y.numel())}));
  }
  empty_cache(device());
}

}  // namespace
}  // namespace argand::testing
