#include <argand/kernels/cpu/conv/direct/conv_direct_kernels.hpp>
#include <argand/kernels/dispatch.hpp>
#include <argand/tests/support/guarded_memory.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

// The edges of boxes, lines and strips lie beyond the conformance table's sizes. Sums of small integers are exact in
// any order, so here the result must equal that of im2col, which the table checks, down to its one rounding.

struct DirectCase {
  Shape input;
  Shape weight;
  ConvOptions options;
};

Tensor integers(const Shape& shape, DType dtype, bool channels_last) {
  const Shape stored = channels_last ? Shape{shape[0], shape[2], shape[3], shape[1]} : shape;
  const auto part = [&] { return randint(15, stored).to(f32) - 7; };
  const Tensor values = (is_complex(dtype) ? part() + part() * 1i : part()).to(dtype);
  return channels_last ? values.permute({0, 3, 1, 2}) : values;
}

/// The value and both gradients.
std::vector<Tensor> passes(const std::string& implementation, const Tensor& x, const Tensor& weight,
                           const ConvOptions& options) {
  kernels::DispatchScope scope(implementation);
  const Tensor a = x.detach().requires_grad_();
  const Tensor b = weight.detach().requires_grad_();
  const Tensor y = conv2d(a, b, {}, options);
  manual_seed(1);
  y.backward(integers(y.shape(), y.dtype(), x.strides()[1] == 1));
  for (const std::string& ran : scope.ran()) {
    if (ran.starts_with("conv/")) {
      EXPECT_EQ(ran, "conv/" + implementation);
    }
  }
  return {y, a.grad(), b.grad()};
}

void check(const std::string& implementation, const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  SCOPED_TRACE(to_string(x.shape()) + " with " + to_string(weight.shape()) + " in " +
               std::string(to_string(x.dtype())));
  const std::vector<Tensor> expected = passes("im2col", x, weight, options);
  for_each_simd_target([&] {
    if (implementation == "depthwise" && kernels::cpu::direct_kernels(f32).lanes == 1) return;
    const std::vector<Tensor> results = passes(implementation, x, weight, options);
    for (std::size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(equal(results[i], expected[i])) << "result " << i;
  });
}

void check_cases(const std::string& implementation, const std::vector<DirectCase>& cases) {
  const GuardedMemory guarded;
  const ThreadCount three(3);
  manual_seed(0);
  for (const auto& [input, weight, options] : cases) {
    for (const auto& [dtype, channels_last] :
         {std::pair{cf32, true}, {cbf16, true}, {f16, true}, {f64, true}, {cf16, false}, {f32, false}}) {
      check(implementation, integers(input, dtype, channels_last), integers(weight, dtype, false), options);
    }
  }
}

constexpr int64_t far = int64_t{1} << 40;

TEST(DirectConv, IsExactAcrossBoxesAndStripsOfGroups) {
  check_cases("direct", {{{2, 1, 61, 53}, {3, 1, 3, 3}, {.padding = same}},
                         {{1, 5, 2, 2503}, {1, 5, 1, 4}, {.padding = same}},
                         {{37, 2, 9, 11}, {2, 2, 3, 2}, {.stride = {2, 3}, .padding = 2}},
                         {{1, 1, 3, 4099}, {2, 1, 2, 3}, {.padding = same, .dilation = {1, 1500}}},
                         {{1, 37, 5, 19}, {74, 1, 2, 3}, {.padding = 1, .groups = 37}},
                         {{2, 3, 4, 5}, {2, 3, 1, 3}, {.stride = {1, far}, .padding = {0, far}}}});
}

TEST(ImplicitConv, IsExactAcrossBoxesPanelsAndBlocks) {
  check_cases("implicit", {{{1, 3, 67, 71}, {9, 3, 3, 3}, {.padding = same}},
                           {{5, 53, 4, 5}, {35, 53, 3, 2}, {.padding = 2}},
                           {{1, 2, 2, 4201}, {3, 2, 1, 4}, {.padding = same}},
                           {{37, 2, 9, 11}, {2, 2, 3, 2}, {.stride = {2, 3}, .padding = 2}},
                           {{1, 1, 3, 4099}, {2, 1, 2, 3}, {.padding = same, .dilation = {1, 1500}}},
                           {{2, 12, 9, 19}, {34, 6, 2, 3}, {.padding = 3, .dilation = 2, .groups = 2}},
                           {{2, 17, 9, 8}, {5, 17, 1, 1}, {.stride = 3}},
                           {{2, 3, 4, 5}, {2, 3, 1, 3}, {.stride = {1, far}, .padding = {0, far}}}});
}

TEST(DepthwiseConv, IsExactAcrossLinesAndStrips) {
  check_cases("depthwise",
              {{{2, 17, 3, 301}, {17, 1, 2, 3}, {.padding = same, .groups = 17}},
               {{1, 531, 2, 5}, {531, 1, 1, 2}, {.padding = 1, .groups = 531}},
               {{1, 16, 11, 13}, {16, 1, 3, 5}, {.stride = {2, 3}, .padding = 4, .dilation = {3, 2}, .groups = 16}},
               {{2, 16, 4, 5}, {16, 1, 1, 3}, {.stride = {1, far}, .padding = {0, far}, .dilation = 1, .groups = 16}}});
}

TEST(DepthwiseConv, StreamsALargeResult) {
  const kernels::DispatchScope scope("depthwise");
  const Tensor x = integers({1, 64, 1, 67}, cf32, true);
  const Tensor weight = integers({64, 1, 1, 2}, cf32, false);
  const Tensor y = conv2d(x.expand({512, 64, 1, 67}), weight, {}, {.groups = 64});
  EXPECT_EQ(sum(y != conv2d(x, weight, {}, {.groups = 64})).item<int64_t>(), 0);
}

TEST(DirectConv, ValuesThatAreNotFiniteReachOnlyWhatTheyMeet) {
  for (const auto& [implementation, groups] : {std::pair{"direct", 1}, {"implicit", 1}, {"depthwise", 16}}) {
    for (const DType dtype : {f32, cf32, bf16}) {
      const Tensor x = integers({1, groups, 5, 6}, dtype, true);
      x[0][0][1][5].fill_(nan);  // no tap of the first two columns meets it
      x[0][0][4][0].fill_(inf);
      check(implementation, x, integers({groups, 1, 3, 3}, dtype, false), {.groups = groups});
    }
  }
}

}  // namespace
}  // namespace argand::testing
