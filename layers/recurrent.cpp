#include <argand/core/unit_interval.hpp>
#include <argand/layers/description.hpp>
#include <argand/layers/recurrent.hpp>
#include <argand/ops/detail/recurrence.hpp>
#include <argand/tensor/impl.hpp>

namespace argand::detail {
namespace {

template <class State>
constexpr CellKind cell_kind = std::same_as<State, Tensor> ? CellKind::gru : CellKind::lstm;

template <class State>
constexpr std::string_view layer_name = cell_kind<State> == CellKind::gru ? "GRU" : "LSTM";

Tensor initialized(const Tensor& parameter, int64_t hidden_size, Init scheme) {
  // PyTorch draws every parameter like a bias, with the hidden size as the fan-in.
  if (parameter.dim() == 1 || scheme == Init::standard) return initialize_bias(parameter, hidden_size);
  for (int64_t row = 0; row < parameter.size(0); row += hidden_size) {
    initialize(parameter.slice(0, row, row + hidden_size), scheme);
  }
  return parameter;
}

}  // namespace

template <class State>
RecurrentLayer<State>::RecurrentLayer(int64_t input_size, int64_t hidden_size, const Options& options)
    : Module(Description(layer_name<State>)
                 .argument(input_size)
                 .argument(hidden_size)
                 .option("num_layers", options.num_layers, 1)
                 .flag("batch_first", options.batch_first, false)
                 .option("dropout", fmt::format("{}", options.dropout), "0")
                 .flag("bidirectional", options.bidirectional, false)
                 .text()),
      options_{.dropout = options.dropout, .bidirectional = options.bidirectional, .batch_first = options.batch_first} {
  constexpr std::string_view op = layer_name<State>;
  if (std::min({input_size, hidden_size, options.num_layers}) < 1) {
    fail(op, "input_size, hidden_size and num_layers must be positive, but are {}, {} and {}", input_size, hidden_size,
         options.num_layers);
  }
  require_unit_interval(op, "the dropout", options.dropout);
  require_floating(op, options.dtype);
  const int64_t rows = checked_multiply(op, weight_blocks(cell_kind<State>), hidden_size);
  checked_count(op, {options.num_layers, rows, hidden_size});
  const int directions = options.bidirectional ? 2 : 1;
  for (int64_t i = 0; i < options.num_layers * directions; ++i) {
    const auto drawn = [&](std::string_view name, const Shape& shape) {
      return register_parameter(
          fmt::format("{}_l{}{}", name, i / directions, i % directions == 1 ? "_reverse" : ""),
          initialized(allocate(op, shape, options.dtype, options.device), hidden_size, options.init));
    };
    RecurrentWeights& set = weights_.emplace_back();
    set.weight_ih = drawn("weight_ih", {rows, i < directions ? input_size : directions * hidden_size});
    set.weight_hh = drawn("weight_hh", {rows, hidden_size});
    if (!options.bias) continue;
    set.bias_ih = drawn("bias_ih", {rows});
    set.bias_hh = drawn("bias_hh", {rows});
  }
}

template <class State>
RecurrentResult<State> RecurrentLayer<State>::forward(const Tensor& x, const State& state) const {
  RecurrentOptions options = options_;
  if (!is_training()) options.dropout = 0;
  if constexpr (cell_kind<State> == CellKind::gru) {
    return gru(x, state, weights_, options);
  } else {
    return lstm(x, state, weights_, options);
  }
}

template class RecurrentLayer<Tensor>;
template class RecurrentLayer<LSTMState>;

}  // namespace argand::detail
