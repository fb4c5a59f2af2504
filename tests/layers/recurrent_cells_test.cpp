// The cell kernels on layers wide enough for whole vectors and several blocks of threads, against the formulas
// written with other operations.
#include <argand/tests/layers/recurrent_formulas.hpp>

namespace argand::testing {
namespace {

/// The input, the two parts of the state, and the members of RecurrentWeights.
using Operands = std::vector<Tensor>;

Tensor fused(bool is_lstm, const Operands& in) {
  const RecurrentWeights weights{in[3], in[4], in[5], in[6]};
  if (!is_lstm) return gru(in[0], in[1], {weights}).output;
  const auto [output, state] = lstm(in[0], {in[1], in[2]}, {weights});
  return cat({output, state.c});
}

Tensor composed(bool is_lstm, const Operands& in) {
  const auto [output, state] = recur_by_formulas(is_lstm, in[0], {in[1][0], in[2][0]}, {in[3], in[4], in[5], in[6]});
  return is_lstm ? cat({output, state.c.unsqueeze(0)}) : output;
}

void check(bool is_lstm, DType dtype, int64_t batch, int64_t units) {
  SCOPED_TRACE(::testing::Message() << (is_lstm ? "lstm " : "gru ") << dtype << " " << batch << " x " << units);
  const Generator generator(1);
  const int64_t rows = (is_lstm ? 4 : 3) * units;
  Operands tested;
  Operands exact;
  for (const Shape& shape :
       {Shape{3, batch, 2}, {1, batch, units}, {1, batch, units}, {rows, 2}, {rows, units}, {rows}, {rows}}) {
    const Tensor values = randn(shape, dtype, {}, generator) / std::sqrt(static_cast<double>(shape.back()));
    // With gaps between the elements.
    tested.push_back(placed(stack({values, values}, -1)).select(-1, 1).requires_grad_());
    exact.push_back(values.to(promote_types(dtype, f64)).detach().requires_grad_());
  }
  const Tensor result = fused(is_lstm, tested);
  const Tensor expected = composed(is_lstm, exact);
  const Tensor cotangent = randn(result.shape(), dtype, {}, generator);
  result.backward(placed(cotangent));
  expected.backward(cotangent);
  const double tolerance = 8 * (real_dtype(dtype) == f64 ? 0x1p-52 : 0x1p-23);
  EXPECT_LT(relative_error(result, expected), tolerance);
  for (std::size_t i = 0; i < tested.size(); ++i) {
    if (i == 2 && !is_lstm) continue;
    EXPECT_LT(relative_error(tested[i].grad(), exact[i].grad()), tolerance) << "operand " << i;
  }
  const NoGrad no_grad;
  EXPECT_TRUE(equal(fused(is_lstm, tested), result));
}

TEST(RecurrentCells, FollowTheFormulasAtAnyWidth) {
  for_each_implementation("recurrence", [] {
    for (const bool is_lstm : {false, true}) {
      for (const DType dtype : {f32, cf32, f64, cf64}) {
        check(is_lstm, dtype, 15, 19);
        check(is_lstm, dtype, 2, 16);
        check(is_lstm, dtype, 20, 1);
      }
    }
  });
}

TEST(RecurrentCells, AnInputWithoutFeaturesLeavesTheBias) {
  const auto bias_gradient = [](int64_t features) {
    const Tensor bias = placed_noise({6}, f32, 1).requires_grad_();
    const RecurrentWeights weights{zeros({6, features}, f32, device()), placed_noise({6, 2}, f32, 2), bias};
    sum(gru(zeros({3, 2, features}, f32, device()), {}, {weights}).output).backward();
    return bias.grad();
  };
  EXPECT_LT(relative_error(bias_gradient(0), bias_gradient(1)), 1e-6);
}

}  // namespace
}  // namespace argand::testing
