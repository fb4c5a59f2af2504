#include <argand/kernels/dispatch.hpp>
#include <argand/tests/support/guarded_memory.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

// What the conformance table cannot say about the CPU's products, and shapes too large for it.

Tensor noise(const Shape& shape, DType dtype, int seed) { return randn(shape, dtype, {}, Generator(seed)); }

/// a b in double precision, without the kernels under test.
Tensor exact_product(const Tensor& a, const Tensor& b) {
  return sum(a.to(promote_types(a.dtype(), f64)).unsqueeze(2) * b.unsqueeze(0), 1);
}

Tensor product_by(const std::string& name, const Tensor& a, const Tensor& b) {
  kernels::DispatchScope scope(name);
  Tensor result = matmul(a, b);
  EXPECT_TRUE(scope.ran().contains("gemm/" + name));
  return result;
}

Tensor column_major(const Tensor& x) { return x.transpose(0, 1).contiguous().transpose(0, 1); }

/// In every order of the factors' memory, on each instruction set, on one thread and on several.
void check_product(const std::string& name, int64_t rows, int64_t depth, int64_t columns, DType left, DType right) {
  SCOPED_TRACE(to_string(Shape{rows, depth, columns}) + " in " + std::string(to_string(right)));
  const Tensor a = noise({rows, depth}, left, 1);
  const Tensor b = noise({depth, columns}, right, 2);
  const Tensor expected = exact_product(a, b);
  const double tolerance = real_dtype(left) == f64 ? 1e-14 : 2e-6;
  const GuardedMemory guarded;
  for_each_simd_target([&] {
    for (int order = 0; order < 4; ++order) {
      const ThreadCount threads(order % 3 == 0 ? 3 : 1);
      const Tensor result =
          product_by(name, order / 2 == 0 ? a : column_major(a), order % 2 == 0 ? b : column_major(b));
      EXPECT_LT(relative_error(result, expected), tolerance) << "order " << order;
    }
  });
}

TEST(Product, FewRowsReadWeightsOfEveryPrecision) {
  for (const DType weights : floating_dtypes) {
    const DType inputs = promote_types(weights, f32);
    for (const int64_t rows : {1, 3, 8}) check_product("packed", rows, 1031, 67, inputs, weights);
  }
  check_product("packed", 2, 9, 8300, cf32, f16);
  check_product("packed", 13, 1100, 70, f32, cbf16);
}

TEST(Product, ThreeMultiplicationsCrossEveryBlock) {
  check_product("packed3m", 190, 133, 270, cf32, cf32);
  check_product("packed3m", 21, 2900, 19, cf32, cf16);
  check_product("packed3m", 70, 131, 77, cf64, cf64);
}

TEST(Product, ThreeMultiplicationsAreChosenOnlyWhereTheyPay) {
  const auto chosen = [](int64_t rows, int64_t depth) {
    kernels::DispatchScope scope;
    matmul(ones({rows, depth}, cf32), ones({depth, 256}, cf32));
    return scope.ran().contains("gemm/packed3m");
  };
  for_each_simd_target([&] {
    EXPECT_TRUE(chosen(256, 128));
    EXPECT_FALSE(chosen(1, 128));
    EXPECT_FALSE(chosen(256, 2));
  });
}

TEST(Product, ThreeMultiplicationsLoseLessThanOneBit) {
  const Tensor a = noise({30, 1024}, cf32, 1);
  const Tensor b = noise({1024, 64}, cf32, 2);
  const Tensor expected = exact_product(a, b);
  for_each_simd_target([&] {
    EXPECT_LT(relative_error(product_by("packed3m", a, b), expected),
              2 * relative_error(product_by("packed", a, b), expected));
  });
}

TEST(Product, ThreeMultiplicationsOfRealValuesAreReal) {
  for (const DType dtype : {cf16, cf32, cf64}) {
    const Tensor a = noise({37, 300}, real_dtype(dtype), 1).to(dtype);
    const Tensor b = noise({300, 51}, real_dtype(dtype), 2).to(dtype);
    for_each_simd_target([&] { EXPECT_EQ(sum(imag(product_by("packed3m", a, b)) != 0).item<int64_t>(), 0); });
  }
}

TEST(Product, ThreeMultiplicationsGiveWayNearOverflowAndToInfAndNan) {
  constexpr int64_t size = 35;
  const Tensor b = noise({size, size}, cf32, 2) / 1000;
  // The first is finite, but the sum of its parts is not.
  for (const Number special : {Number(3e38, 3e38), Number(inf, 1), Number(1, -inf), Number(nan, 0)}) {
    Numbers values = noise({size * size}, cf64, 1).to_vector<Number>();
    values[2 * size - 1] = special;
    const Tensor a = tensor(values).to(cf32).reshape({size, size});
    for_each_simd_target([&] {
      // On the right it reaches one column: after the last whole vector or, transposed, within the first.
      for (const auto& [left, right] : {std::pair(a, b), std::pair(b, a), std::pair(b, a.transpose(0, 1))}) {
        const Tensor three = product_by("packed3m", left, right);
        const Tensor four = product_by("packed", left, right);
        for (const auto part : {real, imag}) {
          const Tensor x = part(three);
          const Tensor y = part(four);
          EXPECT_EQ(sum(x != y).item<int64_t>(), sum(y != y).item<int64_t>()) << special;
          EXPECT_EQ(sum(x != x).item<int64_t>(), sum(y != y).item<int64_t>()) << special;
        }
        if (special.real() == 3e38) {
          EXPECT_LT(relative_error(three, exact_product(left, right)), 1e-6);
        }
      }
    });
  }
}

using ProductLayer = std::function<Tensor(const Tensor&, const Tensor&)>;

/// Compares the values and both gradients.
void check_layer(const ProductLayer& layer, const ProductLayer& reference, const Shape& input, const Shape& filters) {
  const auto results = [&](const ProductLayer& op, DType dtype) {
    const Tensor x = noise(input, cf32, 1).to(dtype).requires_grad_();
    const Tensor weight = noise(filters, cf32, 2).to(dtype).requires_grad_();
    const Tensor y = op(x, weight);
    y.backward(noise(y.shape(), cf32, 3).to(dtype));
    return std::array{y, x.grad(), weight.grad()};
  };
  const std::array expected = results(reference, cf64);
  const GuardedMemory guarded;
  for (const std::string name : {"im2col", "im2col3m"}) {
    const kernels::DispatchScope scope(name);
    for_each_simd_target([&] {
      const std::array actual = results(layer, cf32);
      for (int i = 0; i < 3; ++i) EXPECT_LT(relative_error(actual[i], expected[i]), 2e-6) << name << ", result " << i;
    });
  }
}

TEST(Product, PointwiseConvolutionIsADenseLayer) {
  for (const int64_t stride : {1, 2}) {
    check_layer([=](const Tensor& x, const Tensor& w) { return conv2d(x, w, {}, {.stride = stride}); },
                [=](const Tensor& x, const Tensor& w) {
                  const Tensor pixels = x.slice(2, 0, 13, stride).slice(3, 0, 10, stride).permute({0, 2, 3, 1});
                  return dense(pixels, w.flatten(1)).permute({0, 3, 1, 2});
                },
                {3, 37, 13, 10}, {50, 37, 1, 1});
  }
}

TEST(Product, FewPositionsFollowTheOrderOfTheWeight) {
  for (const int64_t stride : {1, 2}) {
    const auto conv = [=](const Tensor& x, const Tensor& w) {
      return conv2d(x, w, {}, {.stride = stride, .padding = 1, .dilation = 1, .groups = 2});
    };
    // A channels-last weight is in the patches' own order, so nothing is gathered for it.
    const auto reordered = [=](const Tensor& x, const Tensor& w) {
      return conv(x, w.permute({0, 2, 3, 1}).contiguous().permute({0, 3, 1, 2}));
    };
    check_layer(conv, reordered, {2, 82, 5, 4}, {86, 41, 3, 2});
  }
}

}  // namespace
}  // namespace argand::testing
