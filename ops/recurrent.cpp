// Stacks of GRU and LSTM layers. Each direction of a layer is a Recurrence.
#include <argand/core/unit_interval.hpp>
#include <argand/ops/detail/composite.hpp>
#include <argand/ops/detail/recurrence.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/dropout.hpp>
#include <argand/ops/join.hpp>
#include <argand/ops/recurrent.hpp>
#include <argand/tensor/creation.hpp>

namespace argand {

using namespace detail;

namespace {

using WeightList = std::vector<RecurrentWeights>;

/// Checks that the weights fit each other and the input, and gives the size of the hidden state.
int64_t checked_hidden_size(CellKind kind, const WeightList& weights, int directions, const Shape& input) {
  const std::string_view op = name_of(kind);
  if (weights.empty() || weights.size() % directions != 0) {
    fail(op, "each layer needs {} set(s) of weights, one for each direction, but there are {} in all", directions,
         weights.size());
  }
  const Shape& first = view_of(op, weights.front().weight_hh).shape;
  if (first.size() != 2 || first[1] < 1 || first[0] != weight_blocks(kind) * first[1]) {
    fail(op, "weight_hh must be [{} x hidden, hidden] and not empty, but has shape {}", weight_blocks(kind), first);
  }
  const int64_t rows = first[0];
  const int64_t hidden = first[1];
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    const auto require = [&](std::string_view name, const Tensor& tensor, const Shape& wanted) {
      if (view_of(op, tensor).shape == wanted) return;
      fail(op, "{} of layer {} has shape {}, but the input (shape {}) and the hidden size {} need {}", name,
           i / directions, tensor.shape(), input, hidden, wanted);
    };
    const RecurrentWeights& set = weights[i];
    require("weight_ih", set.weight_ih, {rows, i < directions ? input.back() : directions * hidden});
    require("weight_hh", set.weight_hh, first);
    if (set.bias_ih.defined()) require("bias_ih", set.bias_ih, {rows});
    if (set.bias_hh.defined()) require("bias_hh", set.bias_hh, {rows});
  }
  return hidden;
}

/// Stacks the parts of the state, with zeros for undefined ones, into [layers x directions, parts, N, H].
Tensor initial_states(std::string_view op, const Composite& in, std::vector<Tensor> parts, const Shape& shape,
                      Device device) {
  for (Tensor& part : parts) {
    if (part.defined() && part.shape() != shape) {
      fail(op, "the state must be [layers x directions, {}hidden], here {}, but has shape {}",
           shape.size() == 3 ? "N, " : "", shape, part.shape());
    }
    part = part.defined() ? in.widen(part).to(in.arithmetic()) : zeros(shape, in.arithmetic(), device);
    if (shape.size() == 2) part = part.unsqueeze(1);
  }
  return stack(parts, 1);
}

/// The state of the result has its parts stacked in front.
RecurrentResult<Tensor> run_layers(CellKind kind, const Tensor& x, const std::vector<Tensor>& state,
                                   const WeightList& weights, const RecurrentOptions& options) {
  const std::string_view op = name_of(kind);
  const Shape& input = view_of(op, x).shape;
  if (input.size() != 2 && input.size() != 3) {
    fail(op, "the input must be [{}, features] or [L, features], but has shape {}",
         options.batch_first ? "N, L" : "L, N", input);
  }
  require_unit_interval(op, "the dropout", options.dropout);
  const int directions = options.bidirectional ? 2 : 1;
  const int64_t hidden = checked_hidden_size(kind, weights, directions, input);
  std::vector<Tensor> operands = {x};
  operands.insert(operands.end(), state.begin(), state.end());
  for (const RecurrentWeights& set : weights) {
    operands.insert(operands.end(), {set.weight_ih, set.weight_hh, set.bias_ih, set.bias_hh});
  }
  const Composite in(op, operands);

  const bool batched = input.size() == 3;
  const bool swaps = batched && options.batch_first;
  Tensor sequence = in.widen(x);
  if (swaps) sequence = sequence.transpose(0, 1);
  if (!batched) sequence = sequence.unsqueeze(1);
  const int64_t sets = std::ssize(weights);
  const Tensor initial =
      initial_states(op, in, state, batched ? Shape{sets, sequence.size(1), hidden} : Shape{sets, hidden}, x.device());
  std::vector<Tensor> finals;
  for (int64_t first = 0; first < sets; first += directions) {
    if (first > 0 && options.dropout > 0)
      sequence = dropout(sequence, options.dropout, {.generator = options.generator});
    std::vector<Tensor> outputs;
    for (int64_t i = first; i < first + directions; ++i) {
      const bool is_result = directions == 1 && i + 1 == sets;
      const Recurrence layer{.kind = kind, .reversed = i > first, .batch_major = is_result && swaps};
      const auto [output, last] = recurrence(layer, sequence, initial[i], weights[i]);
      outputs.push_back(output);
      finals.push_back(last);
    }
    sequence = directions == 1 ? outputs.front() : cat(outputs, 2);
  }
  const Tensor output = sequence.to(in.dtype());
  const Tensor last = (sets == 1 ? finals.front().unsqueeze(1) : stack(finals, 1)).to(in.dtype());
  if (batched) return {swaps ? output.transpose(0, 1).contiguous() : output, last};
  return {output.squeeze(1), last.squeeze(2)};
}

}  // namespace

RecurrentResult<Tensor> gru(const Tensor& x, const Tensor& state, const WeightList& weights,
                            const RecurrentOptions& options) {
  const auto [output, last] = run_layers(CellKind::gru, x, {state}, weights, options);
  return {output, last.squeeze(0)};
}

RecurrentResult<LSTMState> lstm(const Tensor& x, const LSTMState& state, const WeightList& weights,
                                const RecurrentOptions& options) {
  const auto [output, last] = run_layers(CellKind::lstm, x, {state.h, state.c}, weights, options);
  return {output, {last[0], last[1]}};
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(RecurrentOptions& o) {
  return {{"dropout", o.dropout},
          {"bidirectional", o.bidirectional},
          {"batch_first", o.batch_first},
          {"generator", o.generator}};
}

namespace {

// The table knows tensors and lists of them, so it gets these flat forms. The weights come in sets of four.
std::vector<RecurrentWeights> in_sets(std::string_view op, const std::vector<Tensor>& flat) {
  if (flat.size() % 4 != 0) fail(op, "the weights must come in sets of 4, but there are {}", flat.size());
  std::vector<RecurrentWeights> sets;
  for (std::size_t i = 0; i < flat.size(); i += 4) sets.push_back({flat[i], flat[i + 1], flat[i + 2], flat[i + 3]});
  return sets;
}

std::array<Tensor, 2> flat_gru(const Tensor& x, const Tensor& h, const std::vector<Tensor>& weights,
                               const RecurrentOptions& options) {
  const auto [output, state] = gru(x, h, in_sets("gru", weights), options);
  return {output, state};
}

std::array<Tensor, 3> flat_lstm(const Tensor& x, const Tensor& h, const Tensor& c, const std::vector<Tensor>& weights,
                                const RecurrentOptions& options) {
  const auto [output, state] = lstm(x, {h, c}, in_sets("lstm", weights), options);
  return {output, state.h, state.c};
}

}  // namespace

void list_recurrent(Table& table) {
  table.add("gru", flat_gru, {"input", {"h", std::nullopt}, "weights"});
  table.add("lstm", flat_lstm, {"input", {"h", std::nullopt}, {"c", std::nullopt}, "weights"});
}

}  // namespace argand::table
