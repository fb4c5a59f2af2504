#include <argand/tests/conformance/fading.hpp>
#include <argand/tests/conformance/table.hpp>

namespace argand::conformance {
namespace {

Array product_of(Array a, Array b) {
  const bool row_vector = a.rank() == 1;
  const bool column_vector = b.rank() == 1;
  if (row_vector) a.shape.insert(a.shape.begin(), 1);
  if (column_vector) b.shape.push_back(1);
  const int64_t m = a.shape[a.rank() - 2];
  const int64_t depth = a.shape.back();
  const int64_t n = b.shape.back();
  Index shape = broadcast({{a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2}});
  Array result;
  for_each_index(shape, [&](Index corner) {
    corner.insert(corner.end(), {0, 0});
    const int64_t left = a.position(corner);
    const int64_t right = b.position(corner);
    for (int64_t i = 0; i < m * n; ++i) {
      Number& sum = result.values.emplace_back();
      for (int64_t k = 0; k < depth; ++k) sum += a.values[left + i / n * depth + k] * b.values[right + k * n + i % n];
    }
  });
  if (!row_vector) shape.push_back(m);
  if (!column_vector) shape.push_back(n);
  result.shape = shape;
  return result;
}

Row matmul_row() {
  Row row{"matmul",
          Accuracy::sums,
          {},
          {{[] { matmul(ones({2, 3}), ones({4, 5})); }, {"3 and 4", "[2, 3]", "[4, 5]"}},
           {[] { matmul(ones({2, 2, 3}), ones({3, 3, 5})); }, {"broadcast"}},
           {[] { matmul(ones({}), ones({2})); }, {"scalar"}},
           {[] { matmul(ones({2}, i64), ones({2})); }, {"floating", "i64"}}}};
  std::vector<std::pair<Index, Index>> pairs = {
      {{5, 7}, {7, 3}},          {{1, 1}, {1, 1}},      {{67}, {67}},
      {{3, 41}, {41}},           {{7}, {2, 7, 5}},      {{2, 3, 7}, {7, 5}},
      {{2, 1, 3, 5}, {3, 5, 4}}, {{0, 3}, {3, 2}},      {{2, 0}, {0, 3}},
      {{0, 2, 3}, {1, 3, 2}},    {{3, 5}, {2, 5, 4}},   {{12, 16}, {16, 24}},
      {{263, 259}, {259, 9}},    {{13, 17}, {17, 523}}, {{5, 2311}, {2311, 7}},
      {{9, 4201}, {4201, 1}},    {{1, 131}, {131, 67}}, {{3, 33, 35}, {3, 35, 37}}};
  // Few rows with a ragged last vector, and panels of every width with one to four rows left over.
  pairs.insert(pairs.end(), {{{7, 19}, {19, 69}}, {{19, 17}, {17, 79}}, {{22, 16}, {16, 61}}});
  // Batches of tiny matrices, which fill a vector's lanes and leave a tail.
  pairs.insert(pairs.end(), {{{19, 2, 3}, {19, 3, 2}}, {{3, 1, 4, 4}, {3, 6, 4, 1}}});
  Dice dice(1);
  for (int i = 0; i < 8; ++i) {
    const int64_t depth = dice.between(1, 40);
    pairs.push_back({{dice.between(1, 30), depth}, {depth, dice.between(1, 50)}});
  }
  for (const auto& [a, b] : pairs) {
    row.samples.push_back({text(a) + " by " + text(b),
                           {{a}, {b}},
                           [](const Tensors& in) { return matmul(in[0], in[1]); },
                           [](const Arrays& in) { return product_of(in[0], in[1]); }});
  }
  return row;
}

Array dense_of(const Arrays& in) {
  const Array& weight = in[1];
  const Array transposed =
      Array::generate({weight.shape[1], weight.shape[0]}, [&](const Index& i) { return weight({i[1], i[0]}); });
  const Array product = product_of(in[0], transposed);
  return Array::generate(product.shape, [&](const Index& i) { return product(i) + (in.size() > 2 ? in[2](i) : 0.0); });
}

Row dense_row() {
  Row row{"dense",
          Accuracy::sums,
          {},
          {{[] { dense(ones({2, 3}), ones({5, 4})); }, {"[2, 3]", "4 features", "[5, 4]"}},
           {[] { dense(ones({2, 3}), ones({3})); }, {"[out, in]"}},
           {[] { dense(ones({2, 3}), ones({5, 3}), ones({3})); }, {"bias", "[3]", "[5]"}}}};
  const std::vector<std::pair<Index, int64_t>> cases = {{{5, 7}, 3},    {{7}, 4},       {{2, 3, 5}, 17},
                                                        {{0, 3}, 2},    {{2, 0}, 3},    {{1, 131}, 67},
                                                        {{3, 70}, 151}, {{47, 67}, 53}, {{4, 40}, 1}};
  for (const auto& [shape, outputs] : cases) {
    std::vector<Input> inputs = {{shape}, {{outputs, shape.back()}}};
    if (outputs != 4) inputs.push_back({{outputs}});
    row.samples.push_back({text(shape) + " to " + std::to_string(outputs), inputs,
                           [](const Tensors& in) { return dense(in[0], in[1], in.size() > 2 ? in[2] : Tensor()); },
                           dense_of});
  }
  for (const auto& [signal, weight] : {std::pair(&spikes, &uneven_channels), std::pair(&decay, &zero_taps)}) {
    row.samples.push_back({.label = "of wide range " + std::to_string(row.samples.size()),
                           .inputs = {{.shape = {13, 21}, .fading = signal}, {.shape = {18, 21}, .fading = weight}},
                           .call = [](const Tensors& in) { return dense(in[0], in[1]); },
                           .reference = dense_of,
                           .fading = signal});
  }
  return row;
}

/// `linear` is PyTorch's name for `dense`.
Row linear_row() {
  const auto call = [](const Tensors& in) { return linear(in[0], in[1], in[2]); };
  return {"linear", Accuracy::sums, {{"[2, 3, 5] to 4", {{{2, 3, 5}}, {{4, 5}}, {{4}}}, call, dense_of}}};
}

Array bilinear_of(const Arrays& in) {
  const Index& form = in[2].shape;
  Index shape = in[0].shape;
  shape.back() = form[0];
  return Array::generate(shape, [&](Index at) {
    const int64_t k = at.back();
    std::complex<long double> sum = in.size() > 3 ? in[3].values[k] : 0.0;
    for_each_index({form[1], form[2]}, [&](const Index& pair) {
      at.back() = pair[0];
      const Number first = in[0](at);
      at.back() = pair[1];
      sum += first * in[2]({k, pair[0], pair[1]}) * in[1](at);
    });
    return Number(sum);
  });
}

Row bilinear_row() {
  Row row{"bilinear",
          Accuracy::sums,
          {},
          {{[] { bilinear(ones({2}), ones({3}), ones({2, 3})); }, {"[out, in1, in2]", "[2, 3]"}},
           {[] { bilinear(ones({3}), ones({2}), ones({4, 2, 3})); }, {"2 and 3 features", "[3] and [2]"}},
           {[] { bilinear(ones({5, 2}), ones({1, 3}), ones({4, 2, 3})); }, {"last dimension", "[5, 2] and [1, 3]"}},
           {[] { bilinear(ones({2}), ones({3}), ones({4, 2, 3}), ones({2})); }, {"bias", "[4]"}},
           {[] { bilinear(ones({2}), ones({3}, i64), ones({4, 2, 3})); }, {"floating", "i64"}}}};
  const std::vector<std::vector<Input>> cases = {{{{5, 3}}, {{5, 7}}, {{2, 3, 7}}, {{2}}},
                                                 {{{2, 3, 4}}, {{2, 3, 1}}, {{5, 4, 1}}},
                                                 {{{1}}, {{2}}, {{1, 1, 2}}, {{1}}},
                                                 {{{0, 2}}, {{0, 3}}, {{2, 2, 3}}, {{2}}}};
  for (const std::vector<Input>& inputs : cases) {
    row.samples.push_back(
        {text(inputs[0].shape) + " through " + text(inputs[2].shape), inputs,
         [](const Tensors& in) { return bilinear(in[0], in[1], in[2], in.size() > 3 ? in[3] : Tensor()); },
         bilinear_of});
  }
  return row;
}

}  // namespace

Rows matmul_rows() { return {matmul_row(), dense_row(), linear_row(), bilinear_row()}; }

}  // namespace argand::conformance
