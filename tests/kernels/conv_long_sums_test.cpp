#include <argand/kernels/dispatch.hpp>
#include <argand/tests/support/machines.hpp>
#include <argand/tests/support/testing.hpp>

#include <cmath>

namespace argand::testing {
namespace {

// Equal terms all round alike, so their errors add up. A direct sum of n terms must still be within max(32, √n) ε of
// the sum of their moduli.

struct Layer {
  Shape input;
  Shape weight;
  int64_t groups = 1;
};

/// The error of equal sums of `count` terms, over what is allowed.
double excess(const Tensor& sums, Number term, int64_t count) {
  const auto n = static_cast<double>(count);
  const double allowed = std::max(32.0, std::sqrt(n)) * 0x1p-23 * n * std::abs(term);
  return max(abs(sums.detach().to(cf64) - n * term)).item<double>() / allowed;
}

/// With weights and a cotangent of 1, every term of the output and of the weight's gradient is `value`.
void check(const Layer& layer, DType dtype, Number value) {
  SCOPED_TRACE(to_string(layer.input) + " with " + to_string(layer.weight) + " in " + std::string(to_string(dtype)));
  const Tensor element = make({value}, dtype);
  const Number term = element.to(cf64).item<Number>();
  const Tensor weight = placed(ones(layer.weight, dtype)).requires_grad_();
  const ConvOptions options{.groups = layer.groups, .accuracy = Accuracy::elementwise};
  const Tensor y = conv1d(element.expand(layer.input), weight, {}, options);
  y.backward(placed(ones({1}, dtype)).expand(y.shape()));
  EXPECT_LT(excess(y, term, layer.weight[1] * layer.weight[2]), 1);
  EXPECT_LT(excess(weight.grad(), std::conj(term), y.shape()[0] * y.shape()[2]), 1);
}

/// Each value is rounded by almost half a unit in every addition to sums of some size.
void check_worst_values(const Layer& layer) {
  for (const DType dtype : {f32, cf32}) {
    for (int exponent = -17; exponent <= -13; ++exponent) check(layer, dtype, 1 + std::ldexp(0.99, exponent));
  }
}

TEST(LongSums, OfEqualTermsKeepTheirBoundInTheChosenKernel) {
  for_each_machine([] {
    check_worst_values({{1, 32, 220}, {16, 32, 21}});
    check_worst_values({{1, 8, 1030}, {8, 8, 7}});
    check_worst_values({{1, 2000, 8}, {1, 2000, 1}});
    check_worst_values({{1, 16, 520}, {16, 1, 500}, 16});
    check_worst_values({{1, 16, 1025}, {16, 1, 2}, 16});
  });
}

TEST(LongSums, OfEqualTermsKeepTheirBoundInEachKernel) {
  for (const char* name : {"direct", "implicit", "im2col"}) {
    SCOPED_TRACE(name);
    const kernels::DispatchScope scope(name);
    for_each_simd_target([] {
      check_worst_values({{1, 32, 30}, {9, 32, 21}});
      check_worst_values({{1, 2000, 8}, {1, 2000, 1}});
      check_worst_values({{1, 1, 4001}, {2, 1, 2}});
    });
  }
}

// The sums of many boxes are added in series.
TEST(LongSums, OfAMillionTermsKeepTheirBound) {
  const ThreadCount one(1);
  for (const char* name : {"direct", "implicit", "im2col"}) {
    SCOPED_TRACE(name);
    const kernels::DispatchScope scope(name);
    check({{250, 1, 4001}, {1, 1, 2}}, cf32, 0.1 + 0.7i);
  }
}

}  // namespace
}  // namespace argand::testing
