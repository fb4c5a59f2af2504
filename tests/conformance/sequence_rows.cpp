#include <argand/tests/conformance/table.hpp>

#include <cmath>

namespace argand::conformance {
namespace {

using Wide = std::complex<long double>;

/// The inputs are a query, a key, a value and perhaps a mask.
struct Attending {
  std::vector<Input> inputs;
  bool is_causal = false;
  std::optional<double> scale{};
  double dropout = 0;

  static Generator generator() { return Generator(3); }
  /// A call draws one seed, and from that a uniform number for each weight.
  static Array uniform_numbers(const Index& scores) {
    const auto seed = randint(std::numeric_limits<int64_t>::max(), {1}, {}, generator()).item<int64_t>();
    const std::vector<float> numbers = rand(Shape(scores), f32, {}, Generator(seed)).to_vector<float>();
    Array uniform(scores);
    std::ranges::copy(numbers, uniform.values.begin());
    return uniform;
  }

  Array operator()(const Arrays& in) const {
    const auto batch_of = [&](int i) { return Index(in[i].shape.begin(), in[i].shape.end() - 2); };
    Index shape = broadcast({batch_of(0), batch_of(1), batch_of(2)});
    shape.insert(shape.end(), {in[0].shape.end()[-2], in[1].shape.end()[-2]});
    const Array uniform = dropout > 0 ? uniform_numbers(shape) : Array();
    shape.back() = in[2].shape.back();
    const int64_t depth = in[0].shape.back();
    return Array::generate(shape, [&](const Index& at) {
      const auto element = [&](int input, int64_t row, int64_t column) {
        Index index = at;
        index.end()[-2] = row;
        index.back() = column;
        return Wide(in[input](index));
      };
      const int64_t query = at.end()[-2];
      Wide sum;
      long double total = 0;
      for (int64_t key = 0; key < in[1].shape.end()[-2] && !(is_causal && key > query); ++key) {
        long double score = 0;
        for (int64_t i = 0; i < depth; ++i) score += std::real(element(0, query, i) * std::conj(element(1, key, i)));
        long double weight = std::exp(score * scale.value_or(1 / std::sqrt(static_cast<double>(depth))));
        if (in.size() > 3) {
          const long double mask = element(3, query, key).real();
          weight *= inputs[3].values == Values::mask ? mask : std::exp(mask);
        }
        total += weight;
        if (dropout > 0) {
          Index pair = at;
          pair.back() = key;
          weight *= uniform(pair).real() < dropout ? 0 : 1 / (1 - dropout);
        }
        sum += weight * element(2, key, at.back());
      }
      return total > 0 ? Number(sum / total) : 0;
    });
  }
};

Row attention_row() {
  const auto bad = [](const Shape& key, const Shape& value, const AttentionOptions& options = {}) {
    return [=] { scaled_dot_product_attention(ones({2, 3, 4}), ones(key), ones(value), options); };
  };
  const auto bad_mask = [bad](const Shape& shape, DType dtype) {
    return [=] { bad({5, 4}, {5, 2}, {ones(shape, dtype)})(); };
  };
  Row row{"scaled_dot_product_attention",
          Accuracy::smooth,
          {},
          {{bad({5, 3}, {5, 2}), {"[..., S, E]", "[2, 3, 4], [5, 3] and [5, 2]"}},
           {bad({5, 4}, {6, 2}), {"[..., S, Ev]", "[6, 2]"}},
           {bad({4}, {4}), {"[..., S, E]"}},
           {bad({3, 5, 4}, {5, 2}), {"broadcast"}},
           {bad({5, 4}, {5, 2}, {.dropout_p = 2}), {"dropout_p", "[0, 1]"}},
           {bad({5, 4}, {5, 2}, {.scale = INFINITY}), {"finite"}},
           {bad_mask({5, 3}, boolean), {"attn_mask", "[5, 3]", "[2, 3, 5]"}},
           {bad_mask({3, 5}, cf32), {"attn_mask", "cf32", "real()"}},
           {bad_mask({3, 5}, i64), {"attn_mask", "i64"}}}};
  // Two random keys leave a quarter of the queries with none.
  const std::vector<Attending> cases = {
      {{{{2, 3, 4}}, {{2, 5, 4}}, {{2, 5, 3}}}},
      {{{{2, 2, 5, 3}}, {{2, 1, 2, 3}}, {{2, 2}}, {{2, 1, 5, 2}, Values::mask}}},
      {{{{3, 2}}, {{2, 4, 2}}, {{2, 4, 1}}, {{3, 4}, Values::real, -1, 1}}, true, 0.25},
      {{{{5, 1}}, {{3, 1}}, {{3, 2}}, {{3}, Values::mask}}, true},
      {{{{2, 3, 2}}, {{2, 3, 2}}, {{2, 3, 2}}, {{3}, Values::real, -1, 1}}, false, {}, 0.25},
      {{{{3, 1, 2}}, {{3, 2}}, {{2, 1, 3, 1}}}},
      {{{{0, 2, 3}}, {{4, 3}}, {{4, 2}}}},
      {{{{2, 3}}, {{0, 3}}, {{0, 2}}}, true}};
  for (const Attending& sample : cases) {
    const auto call = [sample](const Tensors& in) {
      return scaled_dot_product_attention(
          in[0], in[1], in[2],
          {in.size() > 3 ? in[3] : Tensor(), sample.dropout, sample.is_causal, sample.scale, Attending::generator()});
    };
    row.samples.push_back(
        {text(sample.inputs[0].shape) + " on " + text(sample.inputs[1].shape), sample.inputs, call, sample});
  }
  return row;
}

Row rotary_row() {
  Row row{"rotary_embedding",
          Accuracy::smooth,
          {},
          {{[] { rotary_embedding(ones({4})); }, {"[..., L, E]", "[4]"}},
           {[] { rotary_embedding(ones({2, 3})); }, {"pairs", "even", "3"}},
           {[] { rotary_embedding(ones({2, 2}, i64)); }, {"floating", "i64"}},
           {[] { rotary_embedding(ones({2, 2}), {.base = 0}); }, {"base", "positive", "0"}}}};
  const auto add = [&](const Index& shape, const RotaryOptions& options) {
    // The reference is not told the dtype, so each sample has a domain of its own.
    for (const bool in_pairs : {true, false}) {
      const auto call = [=](const Tensors& in) {
        if (!in_pairs) return rotary_embedding(in[0].to(complex_dtype(in[0].dtype())), options);
        const Tensor turned = rotary_embedding(in[0].real(), options);
        return turned.to(complex_dtype(turned.dtype()));
      };
      const auto reference = [=](const Arrays& in) {
        return Array::generate(shape, [&](const Index& at) {
          const int64_t width = in_pairs ? 2 : 1;
          const int64_t first = at.back() / width * width;
          const long double speed =
              std::pow<long double>(options.base, -static_cast<long double>(first) / shape.back());
          const Wide factor = std::polar(1.0L, speed * (at.end()[-2] + options.offset));
          if (!in_pairs) return Number(Wide(in[0](at)) * factor);
          Index re = at;
          Index im = at;
          re.back() = first;
          im.back() = first + 1;
          const Wide turned = Wide(in[0](re).real(), in[0](im).real()) * factor;
          return Number(static_cast<double>(at == re ? turned.real() : turned.imag()));
        });
      };
      row.samples.push_back({text(shape) + (in_pairs ? " in pairs" : ""), {{shape}}, call, reference});
    }
  };
  row.result = Result::complex;
  add({2, 3, 4}, {});
  add({4, 6}, {.base = 4, .offset = -2});
  add({0, 2}, {});
  return row;
}

using Vector = std::vector<Wide>;

long double gate(Wide sum) { return 1 / (1 + std::exp(-sum.real())); }
Wide squash(Wide z) { return {std::tanh(z.real()), std::tanh(z.imag())}; }

/// The inputs are x, the parts of the initial state if it is given, and the weights of each layer and direction.
/// The result is the output and the parts of the final state, flattened and joined.
struct Network {
  /// So that the sums in the gates are near 1 like the inputs, as after any initialization. It scales exactly.
  static constexpr double gain = 0.25;

  bool is_lstm;
  int64_t length, batch, features, hidden;
  int layers = 1;
  int directions = 1;
  bool has_state = false;
  bool has_bias = false;
  bool batch_first = false;

  int parts() const { return is_lstm ? 2 : 1; }
  int first_weight(int set) const { return 1 + (has_state ? parts() : 0) + set * (has_bias ? 4 : 2); }

  std::vector<Input> inputs() const {
    std::vector<Input> all = {{batch_first ? Index{batch, length, features} : Index{length, batch, features}}};
    if (has_state) all.insert(all.end(), parts(), {{int64_t{layers} * directions, batch, hidden}});
    const int64_t rows = (is_lstm ? 4 : 3) * hidden;
    for (int set = 0; set < layers * directions; ++set) {
      all.push_back({{rows, set < directions ? features : directions * hidden}});
      all.push_back({{rows, hidden}});
      if (has_bias) all.insert(all.end(), 2, {{rows}});
    }
    return all;
  }

  Tensor call(const Tensors& in) const {
    std::vector<RecurrentWeights> weights;
    for (int set = 0; set < layers * directions; ++set) {
      const auto scaled = [&](int i) { return i < 2 || has_bias ? in[first_weight(set) + i] * gain : Tensor(); };
      weights.push_back({scaled(0), scaled(1), scaled(2), scaled(3)});
    }
    const RecurrentOptions options{.bidirectional = directions == 2, .batch_first = batch_first};
    if (!is_lstm) {
      const auto [output, h] = gru(in[0], has_state ? in[1] : Tensor(), weights, options);
      return cat({output.flatten(), h.flatten()});
    }
    const auto [output, state] = lstm(in[0], has_state ? LSTMState{in[1], in[2]} : LSTMState(), weights, options);
    return cat({output.flatten(), state.h.flatten(), state.c.flatten()});
  }

  /// W x + b, for the weight at `at`.
  Vector affine(const Arrays& in, int at, const Vector& x) const {
    Vector y(in[at].shape[0]);
    for (std::size_t i = 0; i < y.size(); ++i) {
      if (has_bias) y[i] = gain * in[at + 2].values[i];
      for (std::size_t j = 0; j < x.size(); ++j) y[i] += Wide(gain * in[at].values[i * x.size() + j]) * x[j];
    }
    return y;
  }

  void step(const Arrays& in, int set, const Vector& x, Vector& h, Vector& c) const {
    const Vector from_x = affine(in, first_weight(set), x);
    const Vector from_h = affine(in, first_weight(set) + 1, h);
    for (int64_t i = 0; i < hidden; ++i) {
      const auto sum = [&](int block) { return from_x[block * hidden + i] + from_h[block * hidden + i]; };
      if (is_lstm) {
        c[i] = gate(sum(1)) * c[i] + gate(sum(0)) * squash(sum(2));
        h[i] = gate(sum(3)) * squash(c[i]);
      } else {
        const Wide candidate = squash(from_x[2 * hidden + i] + gate(sum(0)) * from_h[2 * hidden + i]);
        h[i] = (1 - gate(sum(1))) * candidate + gate(sum(1)) * h[i];
      }
    }
  }

  /// The row of a sample and a step in the input and the output.
  int64_t row(int64_t sample, int64_t t) const { return batch_first ? sample * length + t : t * batch + sample; }

  Array operator()(const Arrays& in) const {
    const auto row_of = [](const Array& x, int64_t i) {
      return Vector(x.values.begin() + i * x.shape.back(), x.values.begin() + (i + 1) * x.shape.back());
    };
    std::vector<Vector> rows(length * batch);
    std::array<std::vector<Vector>, 2> finals;
    for (int64_t i = 0; i < length * batch; ++i) rows[i] = row_of(in[0], i);
    for (int layer = 0; layer < layers; ++layer) {
      std::vector<Vector> outputs(rows.size());
      for_each_index({directions, batch}, [&](const Index& run) {
        const int set = layer * directions + static_cast<int>(run[0]);
        Vector h = has_state ? row_of(in[1], set * batch + run[1]) : Vector(hidden);
        Vector c = has_state ? row_of(in[parts()], set * batch + run[1]) : Vector(hidden);
        for (int64_t t = 0; t < length; ++t) {
          const int64_t at = row(run[1], run[0] == 0 ? t : length - 1 - t);
          step(in, set, rows[at], h, c);
          outputs[at].insert(outputs[at].end(), h.begin(), h.end());
        }
        finals[0].push_back(h);
        finals[1].push_back(c);
      });
      rows = outputs;
    }
    for (int part = 0; part < parts(); ++part) rows.insert(rows.end(), finals[part].begin(), finals[part].end());
    Array result;
    for (const Vector& values : rows) {
      for (const Wide value : values) result.values.emplace_back(value);
    }
    result.shape = {std::ssize(result.values)};
    return result;
  }
};

Row recurrent_row(bool is_lstm) {
  const int64_t rows = is_lstm ? 8 : 6;
  const auto run = [=](const Tensor& x, const Tensor& state, const RecurrentWeights& set,
                       const RecurrentOptions& options = {}) {
    if (is_lstm) lstm(x, {{}, state}, {set}, options);
    gru(x, state, {set}, options);
  };
  const auto fitting = [=] { return RecurrentWeights{ones({rows, 3}), ones({rows, 2})}; };
  Row row{is_lstm ? "lstm" : "gru",
          Accuracy::smooth,
          {},
          {{[=] { run(ones({3}), {}, fitting()); }, {"[L, N, features]", "[3]"}},
           {[=] { run(ones({5, 4}), {}, fitting()); }, {"weight_ih of layer 0", "[5, 4]"}},
           {[=] { run(ones({5, 3}, i64), {}, fitting()); }, {"floating", "i64"}},
           {[=] { run(ones({5, 4, 3}), ones({4, 2}), fitting()); }, {"state", "[1, 4, 2]", "[4, 2]"}},
           {[=] { run(ones({5, 3}), {}, {ones({rows, 3}), ones({rows, 3})}); }, {"weight_hh", "x hidden, hidden]"}},
           {[=] { run(ones({5, 3}), {}, {ones({rows, 3}), ones({rows, 2}), {}, ones({2})}); }, {"bias_hh", "[2]"}},
           {[=] { run(ones({5, 3}), {}, fitting(), {.bidirectional = true}); }, {"2 set", "1 in all"}},
           {[=] { run(ones({5, 3}), {}, fitting(), {.dropout = -1}); }, {"dropout", "[0, 1]"}}}};
  const std::vector<Network> cases = {{is_lstm, 3, 2, 2, 3, 1, 1, true, true},
                                      {is_lstm, 2, 3, 1, 2, 1, 2, true, false, true},
                                      {is_lstm, 2, 1, 2, 1, 2, 1},
                                      {is_lstm, 0, 2, 1, 2, 1, 1, true},
                                      {is_lstm, 2, 0, 1, 2}};
  for (const Network& network : cases) {
    row.samples.push_back({"case " + std::to_string(row.samples.size()), network.inputs(),
                           [network](const Tensors& in) { return network.call(in); }, network});
  }
  return row;
}

}  // namespace

Rows sequence_rows() { return {attention_row(), rotary_row(), recurrent_row(false), recurrent_row(true)}; }

}  // namespace argand::conformance
