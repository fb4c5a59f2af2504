// Every operation of the conformance table and every kind of layer gives in a replay what it gives eagerly.
#include <argand/tests/conformance/expectation.hpp>
#include <argand/tests/conformance/runner.hpp>
#include <argand/tests/cuda/comparison.hpp>

namespace argand::testing {
namespace {

using namespace conformance;

void expect_same(const Tensors& replayed, const Tensors& eager, DType dtype) {
  ASSERT_EQ(replayed.size(), eager.size());
  for (std::size_t i = 0; i < eager.size(); ++i) {
    ASSERT_EQ(replayed[i].defined(), eager[i].defined()) << "result " << i;
    if (!eager[i].defined()) continue;
    ASSERT_EQ(replayed[i].dtype(), eager[i].dtype()) << "result " << i;
    const Tensor got = replayed[i].to(Device::cpu());
    const Tensor wanted = eager[i].to(Device::cpu());
    // Atomic additions come in any order.
    if (!equal(got, wanted)) {
      EXPECT_LT(relative_error(got, wanted), tolerance_for(dtype)) << "result " << i;
    }
  }
}

Tensors inputs_of(const Sample& sample, DType dtype, Dice& dice) {
  Tensors inputs;
  for (const Input& input : sample.inputs) {
    DType own = follows_dtype(input) ? dtype : real_dtype(dtype);
    if (input.values == Values::mask) own = boolean;
    if (input.values == Values::integer) own = i64;
    inputs.push_back(to_tensor(random_array(input, own, dice), own).to(device()));
  }
  return inputs;
}

Tensors value_and_gradients(const Sample& sample, const Tensors& inputs) {
  Tensors leaves;
  for (const Tensor& input : inputs) leaves.push_back(input.detach().requires_grad_(is_floating(input.dtype())));
  const Tensor value = sample.call(leaves);
  if (value.requires_grad()) value.backward(value.detach());
  Tensors results = {value.detach()};
  for (const Tensor& leaf : leaves) results.push_back(leaf.grad());
  return results;
}

/// The gradients of a penalty on the gradients.
Tensors second_derivatives(const Sample& sample, const Tensors& inputs) {
  Tensors leaves;
  for (const Tensor& input : inputs) leaves.push_back(input.detach().requires_grad_(is_floating(input.dtype())));
  const Tensor value = sample.call(leaves);
  std::erase_if(leaves, [](const Tensor& x) { return !x.requires_grad(); });
  const Tensors first = grad(value, leaves, {.grad_outputs = value, .create_graph = true});
  return grad(first, leaves, {.grad_outputs = first});
}

using Computation = Tensors (*)(const Sample&, const Tensors&);

void check_replay(const Sample& sample, DType dtype, Dice& dice, Computation compute) {
  SCOPED_TRACE(sample.label + " in " + std::string(to_string(dtype)));
  const auto step = [&](const Tensors& inputs) { return compute(sample, inputs); };
  cuda::Graph graph(device(), step, {.warmup = 1});
  const Tensors later = inputs_of(sample, dtype, dice);
  const Tensors eager = graph(later);
  graph(inputs_of(sample, dtype, dice));
  expect_same(graph(later), eager, dtype);
  EXPECT_EQ(graph.stats().replays, 1) << graph.stats().obstacle;
}

void check_row(const Row& row, std::initializer_list<DType> dtypes, Computation compute) {
  // These check their window on the host, which a capture refuses. The layer is tested below.
  if (row.name == "istft" || row.name == "inverse_spectrogram") return;
  // These wait for cuSOLVER. matrix_kernels_test.cpp tests that they refuse.
  if (row.name == "eigh" || row.name == "svd" || row.name == "pinv" || row.name == "lstsq") return;
  // The host must read these to know the result or its shape.
  if (row.name == "nonzero" || row.name == "masked_select" || row.name == "allclose") return;
  SCOPED_TRACE(row.name);
  const auto is_small = [](const Input& input) { return count_of(input.shape) < 3000; };
  Dice dice(row.name.size());
  for (const Sample& sample : row.samples) {
    if (sample.fading || !std::ranges::all_of(sample.inputs, is_small)) continue;
    for (const DType dtype : dtypes) {
      if (row.domain != (is_complex(dtype) ? Domain::real_only : Domain::complex_only)) {
        check_replay(sample, dtype, dice, compute);
      }
    }
  }
}

TEST(Replayed, OperationsAndTheirGradients) {
  for (const Row& row : table()) check_row(row, {f32, cf32, f16, cf16}, value_and_gradients);
}

TEST(Replayed, SecondDerivatives) {
  for (const Row& row : table()) {
    if (has_gradient(row)) check_row(row, {f32, cf32}, second_derivatives);
  }
}

/// Trains the layer for some steps on new inputs, evaluates it after each, and gives all outputs and its last state.
Tensors course_of(const std::function<Sequential()>& make, const Shape& shape, DType dtype, bool replay) {
  constexpr int steps = 4;
  manual_seed(1);
  Sequential net = make();
  net.to(device());
  SGD optimizer(net.parameters(), {.lr = 0.05, .momentum = 0.5});
  const auto step = [&](const Tensors& in) -> Tensors {
    const Tensor output = net(in[0]);
    if (!net.is_training()) return {output.detach()};
    optimizer.zero_grad();
    norm(output - 1).backward();
    optimizer.step();
    return {output.detach()};
  };
  cuda::Graph graph(device(), step, {.max_graphs = replay ? 2 : 0});
  Tensors results;
  for (int i = 0; i < steps; ++i) {
    for (const bool training : {true, false}) {
      net.train(training);
      results.push_back(graph({randn(shape, dtype, device())})[0]);
    }
  }
  EXPECT_EQ(graph.stats().replays, replay ? 2 : 0) << graph.stats().obstacle;
  for (const auto& [name, tensor] : net.state_dict()) results.push_back(tensor.detach());
  return results;
}

void check_layers(const Shape& shape, DType dtype, const std::function<Sequential()>& make) {
  const SwitchedOn ordered(set_deterministic);
  expect_same(course_of(make, shape, dtype, true), course_of(make, shape, dtype, false), dtype);
}

TEST(Replayed, ConvolutionalLayers) {
  for (const DType dtype : {f32, cf32, cf16}) {
    SCOPED_TRACE(to_string(dtype));
    check_layers({3, 2, 6, 6}, dtype, [&] {
      return Sequential{Conv2d(2, 4, 3, {.padding = same, .dtype = dtype}),
                        BatchNorm2d(4, {.dtype = dtype}),
                        Dropout2d(0.25),
                        Conv2d(4, 4, 3, {.groups = 4, .dtype = dtype}),
                        MaxPool2d(2),
                        ConvTranspose2d(4, 2, 2, {.stride = 2, .dtype = dtype}),
                        GroupNorm(1, 2, {.dtype = dtype}),
                        Upsample({.scale_factor = 2, .mode = InterpolateMode::linear}),
                        AdaptiveAvgPool2d(3)};
    });
  }
}

TEST(Replayed, SequenceLayers) {
  for (const DType dtype : {f32, cf32}) {
    SCOPED_TRACE(to_string(dtype));
    check_layers({3, 2, 4}, dtype, [&] {
      return Sequential{GRU(4, 4, {.num_layers = 2, .dropout = 0.5, .dtype = dtype}),
                        LSTM(4, 2, {.bidirectional = true, .dtype = dtype}),
                        LayerNorm(4, {.dtype = dtype}),
                        MultiheadAttention(4, 2, {.dropout = 0.5, .dtype = dtype}),
                        LRU(4, 3, {.dtype = dtype}),
                        S4D(4, 3, {.dtype = dtype}),
                        Dropout(0.25),
                        Dense(4, 2, {.dtype = dtype})};
    });
  }
}

TEST(Replayed, SpectralLayers) {
  check_layers({2, 64}, f32, [] {
    return Sequential{Spectrogram({.n_fft = 16, .power = std::nullopt}),
                      Conv1d(9, 9, 1, {.dtype = cf32}),
                      ModReLU(9),
                      InverseSpectrogram({.n_fft = 16}),
                      MelSpectrogram({.n_fft = 16, .n_mels = 2}),
                      SpectralConv1d(2, 2, 3)};
  });
}

}  // namespace
}  // namespace argand::testing
