// The edges of the tiles, blocks and tasks of the CPU's fused recurrence, against the formulas in double precision.
#include <argand/kernels/dispatch.hpp>
#include <argand/tests/layers/recurrent_formulas.hpp>

namespace argand::testing {
namespace {

/// The input, the two parts of the state, and the members of RecurrentWeights.
using LayerOperands = std::vector<Tensor>;

struct LayerCase {
  int64_t length, batch, features, units;
  /// Bit i is set if operand i is complex.
  unsigned complex = 0;
  RecurrentOptions options{};
};

constexpr unsigned all_complex = 127;

LayerOperands draw_operands(bool is_lstm, const LayerCase& sizes, DType precision) {
  const Generator generator(1);
  const auto& [length, batch, features, units, complex, options] = sizes;
  const int64_t rows = (is_lstm ? 4 : 3) * units;
  const Shape state{options.bidirectional ? 2 : 1, batch, units};
  const Shape input = options.batch_first ? Shape{batch, length, features} : Shape{length, batch, features};
  LayerOperands operands;
  for (const Shape& shape : {input, state, state, {rows, features}, {rows, units}, {rows}, {rows}}) {
    const DType dtype = (complex >> operands.size() & 1) != 0 ? complex_dtype(precision) : precision;
    operands.push_back(randn(shape, dtype, {}, generator) / std::sqrt(2.0 * static_cast<double>(shape.back())));
  }
  return operands;
}

/// Gives the output and the last state, by the formulas.
std::vector<Tensor> composed_layer(bool is_lstm, const LayerOperands& in, const RecurrentOptions& options) {
  const auto swapped = [&](const Tensor& x) { return options.batch_first ? x.transpose(0, 1) : x; };
  std::vector<Tensor> outputs;
  std::vector<Tensor> hidden;
  std::vector<Tensor> cells;
  for (int64_t i = 0; i < in[1].size(0); ++i) {
    const auto [output, state] =
        recur_by_formulas(is_lstm, swapped(in[0]), {in[1][i], in[2][i]}, {in[3], in[4], in[5], in[6]}, i == 1);
    outputs.push_back(output);
    hidden.push_back(state.h);
    cells.push_back(state.c);
  }
  return {swapped(cat(outputs, 2)), is_lstm ? cat({stack(hidden), stack(cells)}) : stack(hidden)};
}

/// Gives the same by the layer. Both directions share their weights.
std::vector<Tensor> whole_layer(bool is_lstm, const LayerOperands& in, const RecurrentOptions& options) {
  const std::vector<RecurrentWeights> weights(in[1].size(0), {in[3], in[4], in[5], in[6]});
  if (is_lstm) {
    const auto [output, state] = lstm(in[0], {in[1], in[2]}, weights, options);
    return {output, cat({state.h, state.c})};
  }
  const auto [output, state] = gru(in[0], in[1], weights, options);
  return {output, state};
}

/// Gives the output, the last state, and the gradients of all operands, by an implementation or by the "formulas".
std::vector<Tensor> results_by(const std::string& method, bool is_lstm, LayerOperands in,
                               const RecurrentOptions& options = {}) {
  kernels::DispatchScope scope(method);
  for (Tensor& operand : in) operand = operand.detach().requires_grad_();
  std::vector<Tensor> results = (method == "formulas" ? composed_layer : whole_layer)(is_lstm, in, options);
  if (!is_lstm) in.erase(in.begin() + 2);
  const Generator generator(2);
  const auto score = [&](const Tensor& y) {
    return sum((y * randn(y.shape(), is_complex(y.dtype()) ? cf32 : f32, {}, generator)).real());
  };
  const Tensor from_output = score(results[0]);
  (from_output + score(results[1])).backward();
  for (const Tensor& operand : in) results.push_back(operand.grad());
  EXPECT_EQ(scope.ran().contains("recurrence/fused"), method == "fused");
  return results;
}

void check_fused(const LayerCase& sizes, DType precision = f32) {
  for (const bool is_lstm : {false, true}) {
    SCOPED_TRACE(::testing::Message() << (is_lstm ? "lstm " : "gru ") << precision << " " << sizes.length << " x "
                                      << sizes.batch << " x " << sizes.features << " x " << sizes.units << ", mask "
                                      << sizes.complex);
    const LayerOperands operands = draw_operands(is_lstm, sizes, precision);
    LayerOperands wide;
    for (const Tensor& operand : operands) wide.push_back(operand.to(promote_types(operand.dtype(), f64)));
    const std::vector<Tensor> expected = results_by("formulas", is_lstm, wide, sizes.options);
    const std::vector<Tensor> results = results_by("fused", is_lstm, operands, sizes.options);
    for (std::size_t i = 0; i < results.size(); ++i) {
      EXPECT_LT(relative_error(results[i], expected[i]), 8 * (precision == f64 ? 0x1p-52 : 0x1p-23)) << "result " << i;
    }
  }
}

TEST(FusedRecurrence, TakesTilesOfEveryHeightAndWidth) {
  for_each_simd_target([] {
    for (int64_t batch = 1; batch <= 7; ++batch) check_fused({2, batch, batch, 5 * batch - 3});
    check_fused({2, 13, 3, 33, all_complex});
    check_fused({2, 5, 9, 11, all_complex}, f64);
  });
}

TEST(FusedRecurrence, TakesEveryMixOfRealAndComplex) {
  for (const unsigned complex : {1, 2, 8, 16, 32, 64, 1 | 8, 1 | 16}) check_fused({3, 2, 3, 18, complex});
}

TEST(FusedRecurrence, CutsTimeIntoBlocksInBothDirections) {
  check_fused({31, 10, 2, 3, 0, {.bidirectional = true}});
  check_fused({150, 1, 2, 3, all_complex, {.batch_first = true}});
  check_fused({5, 101, 1, 2, all_complex, {.bidirectional = true, .batch_first = true}});
}

TEST(FusedRecurrence, SharesRowsOrStepsAmongThreads) {
  for (const LayerCase& sizes : {LayerCase{9, 11, 20, 24, all_complex}, LayerCase{2, 2, 150, 170}}) {
    const LayerOperands operands = draw_operands(true, sizes, f32);
    const ThreadCount one(1);
    const std::vector<Tensor> alone = results_by("fused", true, operands);
    const ThreadCount three(3);
    check_fused(sizes);
    const std::vector<Tensor> shared = results_by("fused", true, operands);
    // Only the parameters' gradients are sums over the threads.
    for (int i = 0; i < 5; ++i) EXPECT_TRUE(equal(shared[i], alone[i])) << "result " << i;
  }
}

TEST(FusedRecurrence, ALongSumOfEqualTermsKeepsItsDigits) {
  const kernels::DispatchScope scope("fused");
  // Without weights and with the update gate shut, every step adds the same to the candidate's gradients.
  const Tensor weight = zeros({3, 1}).requires_grad_();
  const Tensor bias = tensor({0.0, -100.0, 0.0}, f32).requires_grad_();
  const Tensor output = gru(ones({40'000, 10, 1}), {}, {{weight, zeros({3, 1}), bias}}).output;
  sum(output * 0.1F).backward();
  const double tolerance = 32 * 0x1p-23;
  EXPECT_TRUE(holds(weight.grad()[2], {400'000 * double{0.1F}}, tolerance));
  EXPECT_TRUE(holds(bias.grad()[2], {400'000 * double{0.1F}}, tolerance));
}

TEST(FusedRecurrence, NanAndInfinityStayInTheirRowAndPart) {
  for (const bool is_lstm : {false, true}) {
    // A real weight never multiplies a part by a padded zero.
    LayerOperands operands = draw_operands(is_lstm, {3, 3, 2, 5, 1}, f32);
    operands[0][0][0][0].fill_(inf);
    operands[0][1][1][1].fill_(nan);
    const std::vector<Tensor> expected = results_by("steps", is_lstm, operands);
    const std::vector<Tensor> results = results_by("fused", is_lstm, operands);
    // These are the output and the input's gradient.
    for (const int i : {0, 2}) {
      EXPECT_TRUE(equal(results[i] == results[i], expected[i] == expected[i]));  // NOLINT(misc-redundant-expression)
      for (const int row : {0, 2}) {
        EXPECT_LT(relative_error(results[i].select(1, row), expected[i].select(1, row)), 1e-6);
      }
    }
  }
}

TEST(FusedRecurrence, GatesKeepTheirDigitsInTheTails) {
  // With no weights, an LSTM's first cell state is sigmoid(i) tanh(g).
  const Tensor sums = cat({linspace(-40, 40, 801), linspace(-1e-3, 1e-3, 10)}).reshape({1, -1, 1});
  for_each_simd_target([&] {
    const kernels::DispatchScope scope("fused");
    const Tensor weight = tensor({1.0, 0.0, 0.5, 0.0}, f32).unsqueeze(1);
    const Tensor x = sums.detach().requires_grad_();
    const Tensor wide = sums.to(f64).requires_grad_();
    const Tensor cell = lstm(x, {}, {{weight, zeros({4, 1})}}).state.c;
    const Tensor expected = sigmoid(wide) * tanh(0.5 * wide);
    EXPECT_LT(max(abs(cell - expected) - 4 * 0x1p-23 * abs(expected)).item<double>(), 1e-37);
    sum(cell).backward();
    sum(expected).backward();
    // The two terms of the slope have one sign only where the sums are positive.
    EXPECT_LT(max(abs(x.grad() / wide.grad() - 1).slice(1, 401, 801)).item<double>(), 8 * 0x1p-23);
  });
}

TEST(FusedRecurrence, APackedWeightIsKeptUntilItChanges) {
  const kernels::DispatchScope scope("fused");
  const NoGrad no_grad;
  const LayerOperands in = draw_operands(false, {2, 1, 4, 4}, f32);
  const auto run = [&](const Tensor& x, const Tensor& weight) { return gru(x, {}, {{weight, weight}}).output; };
  const Tensor first = run(in[0], in[3]);
  EXPECT_TRUE(equal(run(in[0], in[3]), first));
  const Tensor turned = in[0] * 1i;
  EXPECT_TRUE(equal(run(turned, in[3]), run(turned, in[3].clone())));
  in[3].copy_(in[4]);
  EXPECT_TRUE(equal(run(in[0], in[3]), run(in[0], in[4])));
}

TEST(FusedRecurrence, TakesACotangentWithAnyStrides) {
  const kernels::DispatchScope scope("fused");
  for (const unsigned complex : {0U, all_complex}) {
    const LayerOperands in = draw_operands(true, {5, 3, 2, 17, complex}, f32);
    const Tensor cotangent = randn({17, 3, 5}, in[0].dtype(), {}, Generator(3)).transpose(0, 2);
    const auto gradient_for = [&](const Tensor& given) {
      const Tensor x = in[0].detach().requires_grad_();
      lstm(x, {}, {{in[3], in[4]}}).output.backward(given);
      return x.grad();
    };
    EXPECT_TRUE(equal(gradient_for(cotangent), gradient_for(cotangent.contiguous())));
  }
}

TEST(FusedRecurrence, LeavesTheCallersSubnormalsAlone) {
  const LayerOperands operands = draw_operands(false, {2, 1, 1, 1}, f32);
  results_by("fused", false, operands);
  EXPECT_GT((full({1}, 1e-30, f32) * 1e-10).item<double>(), 0);
}

}  // namespace
}  // namespace argand::testing
