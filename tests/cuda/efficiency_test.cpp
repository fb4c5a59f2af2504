// How many instructions our kernels take, and how much of the memory that they touch they use. The shapes are the
// benchmark's with fewer samples or rows, and some others. Each test prints what it has counted.
#include <argand/kernels/cuda/conv/columns.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tests/cuda/comparison.hpp>
#include <argand/tests/cuda/counting.hpp>

#include <fmt/core.h>

namespace argand::testing {
namespace {

struct Cost {
  int64_t launches, uploads;
  /// Of all threads, as if each warp were full.
  double instructions;
  /// The bytes that were moved, over the size of the sectors that were touched for them.
  double use_in_reads, use_in_writes;
  /// The same for both, where lanes that read the same bytes cannot lift an instruction above 1.
  double use;
};

Cost cost_of(const std::function<void()>& action) {
  simulator::Counts counts;
  const simulator::Work work = simulator::work_of([&] { counts = counts_of(action); });
  const auto use = [](int64_t bytes, int64_t sectors) {
    return sectors == 0 ? 1 : static_cast<double>(bytes) / static_cast<double>(sector_bytes * sectors);
  };
  return {counts.launches,
          counts.uploads,
          32 * static_cast<double>(work.instructions),
          use(work.bytes_read, work.sectors_read),
          use(work.bytes_written, work.sectors_written),
          use(work.sector_bytes_used, work.sectors_read + work.sectors_written)};
}

void expect_full_sectors(const std::string& label, const Cost& cost) {
  fmt::print("{}: uses {:.2f} of its sectors\n", label, cost.use);
  EXPECT_GE(cost.use_in_reads, 0.8) << label;
  EXPECT_GE(cost.use_in_writes, 0.8) << label;
  EXPECT_GE(cost.use, 0.8) << label;
}

struct Layout {
  DType dtype;
  bool channels_last;

  /// The counts do not depend on the values.
  Tensor ones_of(Shape shape) const {
    if (!channels_last) return ones(shape, dtype, device());
    return detail::allocate("test", shape, dtype, device(), detail::channels_last_order(shape.size())).fill_(1);
  }
  std::string label(const std::string& name) const {
    return fmt::format("{}, {} {}", name, to_string(dtype), channels_last ? "channels-last" : "row-major");
  }
};

constexpr std::array layouts = {Layout{cf32, true}, Layout{cf32, false}, Layout{cf16, true}, Layout{cf16, false}};

/// The costs of the output, the input's gradient and the weight's, with the instructions for each tap of an output.
std::array<Cost, 3> depthwise_costs(const std::string& name, const Layout& layout, const Shape& input,
                                    const Shape& filters, const ConvOptions& options) {
  const Tensor x = layout.ones_of(input);
  const Tensor weight = ones(filters, layout.dtype, device());
  const Tensor bias = ones({filters[0]}, layout.dtype, device());
  const auto convolution = input.size() == 3 ? conv1d : conv2d;
  Tensor y;
  std::array<Cost, 3> costs{cost_of([&] { y = convolution(x, weight, bias, options); })};
  const Tensor cotangent = Layout{layout.dtype, true}.ones_of(y.shape());
  for (const int pass : {1, 2}) {
    y = convolution(x.detach().requires_grad_(pass == 1), weight.detach().requires_grad_(pass == 2), bias, options);
    costs[pass] = cost_of([&] { y.backward(cotangent); });
  }
  const int64_t taps = y.numel() * (weight.numel() / filters[0]);
  for (Cost& cost : costs) cost.instructions /= static_cast<double>(taps);
  fmt::print("{}: {:.1f}, {:.1f} and {:.1f} instructions a tap\n", layout.label(name), costs[0].instructions,
             costs[1].instructions, costs[2].instructions);
  return costs;
}

TEST(Efficiency, DepthwiseTakesFewInstructionsAndFullSectors) {
  for (const Layout& layout : layouts) {
    for (const Cost& cost :
         depthwise_costs("3x3", layout, {1, 64, 56, 56}, {64, 1, 3, 3}, {.padding = 1, .groups = 64})) {
      EXPECT_LE(cost.instructions, 15);
      expect_full_sectors(layout.label("3x3"), cost);
    }
  }
}

TEST(Efficiency, DepthwiseTakesFewInstructionsOnOtherShapes) {
  const auto check = [](const std::string& name, const Shape& input, const Shape& filters, ConvOptions options,
                        std::array<double, 3> most = {15, 15, 15}) {
    options.groups = input[1];
    for (const DType dtype : {cf32, cf16}) {
      const std::array costs = depthwise_costs(name, {dtype, true}, input, filters, options);
      for (int pass = 0; pass < 3; ++pass) EXPECT_LE(costs[pass].instructions, most[pass]) << name << ", pass " << pass;
    }
  };
  check("3x3, multiplier 2", {1, 32, 24, 56}, {64, 1, 3, 3}, {.padding = 1});
  check("3x3, dilation 2", {1, 32, 24, 64}, {32, 1, 3, 3}, {.padding = 2, .dilation = 2});
  check("5x5", {1, 32, 28, 28}, {32, 1, 5, 5}, {.padding = 2});
  check("7x7", {2, 32, 14, 14}, {32, 1, 7, 7}, {.padding = 3});
  check("7", {1, 32, 1024}, {32, 1, 7}, {.padding = 3});
  check("31", {1, 32, 512}, {32, 1, 31}, {.padding = 15});
  // Fewer taps share each load, and the input's gradient has four results for each output.
  check("3x3, stride 2", {1, 32, 48, 112}, {32, 1, 3, 3}, {.stride = 2, .padding = 1}, {17, 30, 17});
}

TEST(Efficiency, ColumnsUseFullSectors) {
  struct Row {
    Shape input, kernel;
    int64_t stride;
  };
  for (const auto& [input, kernel, stride] :
       {Row{{1, 64, 1, 4, 56}, {1, 3, 3}, 1}, Row{{1, 256, 1, 4, 14}, {1, 3, 3}, 1},
        Row{{1, 32, 1, 2, 320}, {1, 3, 3}, 1}, Row{{1, 32, 1, 4, 100}, {1, 5, 5}, 2},
        Row{{1, 32, 1, 1, 256}, {1, 1, 7}, 1}, Row{{1, 8, 1, 1, 128}, {1, 1, 129}, 1},
        Row{{1, 16, 2, 3, 32}, {3, 3, 3}, 1}}) {
    for (const bool channels_last : {false, true}) {
      const Layout layout{cf32, channels_last};
      const Tensor x = layout.ones_of(input);
      // The kernels read only the shapes of the weight and the output.
      kernels::ConvProblem problem{.input = detail::view_of(x),
                                   .weight = {.shape = detail::joined({1, input[1]}, kernel)},
                                   .output = {.shape = {1, 1}}};
      for (int axis = 0; axis < 3; ++axis) {
        problem.axes[axis] = {.stride = stride, .padding = kernel[axis] / 2};
        problem.output.shape.push_back((input[2 + axis] - 1) / stride + 1);
      }
      const Tensor columns = empty({problem.output.count() * problem.weight.count()}, cf32, device());
      const std::string label = layout.label(to_string(input));
      expect_full_sectors("im2col " + label,
                          cost_of([&] { kernels::cuda::im2col(problem, detail::view_of(columns)); }));
      if (!channels_last) continue;  // an input's gradient always is
      problem.computed = kernels::ConvOperand::input;
      expect_full_sectors("col2im " + label,
                          cost_of([&] { kernels::cuda::col2im(problem, detail::view_of(columns), false); }));
    }
  }
}

/// Forward and backward, with a bias for each channel as the second operand.
void expect_full_sectors(const std::string& name, const Shape& shape, const Operation& operation) {
  const kernels::DispatchScope our_pooling("direct");
  for (const Layout& layout : layouts) {
    const Tensors inputs = {layout.ones_of(shape).requires_grad_(),
                            ones({shape[1]}, layout.dtype, device()).requires_grad_()};
    Tensor y;
    expect_full_sectors(layout.label(name), cost_of([&] { y = operation(inputs); }));
    const Tensor cotangent = Layout{y.dtype(), layout.channels_last}.ones_of(y.shape());
    expect_full_sectors(layout.label(name + " backward"), cost_of([&] { y.backward(cotangent); }));
  }
}

TEST(Efficiency, PoolingUsesFullSectors) {
  expect_full_sectors("mean 5x5", {1, 3, 32, 64},
                      [](const Tensors& in) { return avg_pool2d(in[0], 5, {.stride = 1}); });
  expect_full_sectors("max 2x2", {1, 64, 8, 56}, [](const Tensors& in) { return max_pool2d(in[0], 2); });
  expect_full_sectors("max 3x3 by 2", {1, 32, 8, 56},
                      [](const Tensors& in) { return max_pool2d(in[0], 3, {.stride = 2, .padding = 1}); });
}

TEST(Efficiency, ElementwiseKernelsAndTheirSumsUseFullSectors) {
  const Shape shape = {1, 64, 20, 56};
  expect_full_sectors("modrelu", shape, [](const Tensors& in) { return modrelu(in[0], in[1].real()); });
  expect_full_sectors("bias", shape, [](const Tensors& in) { return in[0] + in[1].reshape({-1, 1, 1}); });
  expect_full_sectors("abs", {1, 64, 4, 56}, [](const Tensors& in) { return abs(in[0]); });
  expect_full_sectors("conversion", {1, 64, 4, 56},
                      [](const Tensors& in) { return in[0].to(in[0].dtype() == cf32 ? cf16 : cf32); });
  // Three channels fill no packs.
  expect_full_sectors("odd bias", {1, 3, 64, 64},
                      [](const Tensors& in) { return in[0] + in[1].detach().reshape({-1, 1, 1}); });
}

TEST(Efficiency, AMaximumOverAWholeSignalKeepsWarpsFull) {
  for (const Layout& layout : layouts) {
    const Tensor x = layout.ones_of({1, 4, 128, 128});
    const Cost cost = cost_of([&] { adaptive_max_pool2d(x, 1); });
    // With a thread for each of the four results, a warp's 32 lanes would take eight times as many.
    EXPECT_LT(cost.instructions / static_cast<double>(x.numel()), 100) << layout.label("");
    EXPECT_LE(cost.launches, 3);
  }
}

TEST(Efficiency, ADeterministicMaxPoolGradientIsOneLaunch) {
  const SwitchedOn switched(set_deterministic);
  const Tensor x = randn({2, 3, 9, 9}, cf32, device()).requires_grad_();
  const Tensor y = max_pool2d(x, 3, {.stride = 1});
  const Tensor cotangent = ones_like(y);
  EXPECT_EQ(cost_of([&] { y.backward(cotangent); }).launches, 1);
}

TEST(Efficiency, PositionsAreNotUploaded) {
  const Tensor x = randn({1, 2, 5, 4}, cf16, device()).requires_grad_();
  const Cost cost = cost_of([&] {
    for (const auto mode : {InterpolateMode::nearest, InterpolateMode::linear}) {
      norm(interpolate(x, {.size = 7, .mode = mode})).backward();
    }
    arange(100, f16, device());
  });
  EXPECT_EQ(cost.uploads, 0);
}

}  // namespace
}  // namespace argand::testing
