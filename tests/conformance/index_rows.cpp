#include <argand/tests/conformance/table.hpp>

#include <algorithm>

namespace argand::conformance {
namespace {

struct Along {
  Index table;
  int64_t dim;
  /// The shape of the index.
  Index index;
  /// That of src, if it is larger.
  Index src{};
  DType index_dtype = i64;

  std::size_t axis() const { return dim < 0 ? dim + std::max<std::size_t>(table.size(), 1) : dim; }
  Input indices() const { return {index, Values::integer, 0, table.empty() ? 1 : static_cast<double>(table[axis()])}; }
  /// Of one slice for each index.
  Index slices() const {
    Index shape = table;
    if (!shape.empty()) shape[axis()] = count_of(index);
    return shape;
  }
  std::string label() const { return text(table) + " along " + std::to_string(dim) + " at " + text(index); }
};

const std::vector<Along> by_element = {{{3, 5, 4}, 1, {3, 7, 4}}, {{4, 3, 5}, -1, {2, 3, 9}, {3, 4, 9}, i32},
                                       {{5, 19}, 0, {2, 18}},     {{37}, 0, {71}, {73}},
                                       {{6, 4}, 1, {6, 1}},       {{}, 0, {}},
                                       {{3, 0}, 1, {3, 0}},       {{3, 2}, 0, {0, 2}, {1, 2}}};
/// Enough for several threads and strips.
const Along many_elements = {{7, 701}, 0, {15, 701}};

const std::vector<Along> by_slice = {{{5, 8}, 0, {11}},    {{3, 4, 7}, 1, {6}, {}, i32},
                                     {{2, 3, 5}, -1, {9}}, {{4, 3}, 0, {}},
                                     {{}, 0, {1}},         {{4, 3}, 1, {0}},
                                     {{4, 0}, 0, {2}},     {{3, 1031}, 0, {5}}};

int64_t whole(Number number) { return static_cast<int64_t>(number.real()); }

/// `at`, with another position along the indexed dimension.
Index moved(Index at, const Along& along, Number position) {
  if (!at.empty()) at[along.axis()] = whole(position);
  return at;
}

Number slice_index(const Array& index, const Along& along, const Index& at) {
  return index.values[at.empty() ? 0 : at[along.axis()]];
}

Tensor longs(const Shape& shape, int64_t value = 0) { return full(shape, value, i64); }

/// A number that takes part in an entry, with what it is ordered by.
struct Term {
  Number value;
  double key;
};
using Terms = std::vector<Term>;
using Combine = std::function<Number(const Terms&, bool is_complex)>;

/// For inputs x, index and src.
Array scattered(const Arrays& in, const Along& along, bool include_self, const Combine& combine) {
  const bool is_complex = in[0].is_complex || in[2].is_complex;
  const auto term = [&](const Array& x, int64_t flat) {
    return Term{x.values[flat], is_complex && !x.is_complex ? x.key(flat) * x.key(flat) : x.key(flat)};
  };
  std::vector<Terms> entries(in[0].values.size());
  for_each_index(along.index, [&](const Index& at) {
    const int64_t entry = in[0].position(moved(at, along, in[1](at)));
    if (include_self && entries[entry].empty()) entries[entry].push_back(term(in[0], entry));
    entries[entry].push_back(term(in[2], in[2].position(at)));
  });
  Array result = in[0];
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (!entries[i].empty()) result.values[i] = combine(entries[i], is_complex);
  }
  return result;
}

Number last(const Terms& terms, bool /*is_complex*/) { return terms.back().value; }

Number total(const Terms& terms, bool /*is_complex*/) {
  std::complex<long double> sum;
  for (const Term& term : terms) sum += term.value;
  return Number(sum);
}

Number average(const Terms& terms, bool is_complex) {
  return total(terms, is_complex) / static_cast<double>(terms.size());
}

Number product(const Terms& terms, bool /*is_complex*/) {
  std::complex<long double> result = 1;
  for (const Term& term : terms) result *= term.value;
  return Number(result);
}

/// `sign` is 1 for the largest and -1 for the smallest.
Combine extreme(double sign) {
  return [sign](const Terms& terms, bool is_complex) {
    const Term best = *std::ranges::max_element(terms, {}, [&](const Term& term) { return sign * term.key; });
    Terms ties = terms;
    std::erase_if(ties, [&](const Term& term) { return term.key != best.key; });
    return is_complex ? best.value : average(ties, false);
  };
}

using Scatter = std::function<Tensor(const Tensor&, int64_t, const Tensor&, const Tensor&)>;

void add_samples(Row& row, const std::vector<Along>& shapes, const Scatter& call, const Combine& combine,
                 bool include_self = true, const std::string& label = "") {
  for (const Along& along : shapes) {
    row.samples.push_back(
        {label + along.label(),
         {{along.table}, along.indices(), {along.src.empty() ? along.index : along.src}},
         [=](const Tensors& in) { return call(in[0], along.dim, in[1].to(along.index_dtype), in[2]); },
         [=](const Arrays& in) { return scattered(in, along, include_self, combine); }});
  }
}

std::vector<BadCall> bad_scatters(const Scatter& call) {
  return {{[=] { call(ones({2, 3}), 1, longs({2, 1}, 3), ones({2, 1})); }, {"index 3", "[0, 3)"}},
          {[=] { call(ones({2, 3}), 0, longs({3, 4}), ones({3, 4})); }, {"[3, 4]", "[2, 3]", "dimension 0"}},
          {[=] { call(ones({2, 3}), 0, longs({3, 2}), ones({2, 2})); }, {"[3, 2]", "src", "[2, 2]"}},
          {[=] { call(ones({2, 3}), 0, longs({2}), ones({2})); }, {"rank", "[2]"}},
          {[=] { call(ones({2}), 0, longs({2}), Tensor()); }, {"undefined"}},
          {[=] { call(ones({2}), 0, ones({2}), ones({2})); }, {"i32 or i64", "f32"}}};
}

Row gather_row() {
  Row row{"gather",
          Accuracy::exact,
          {},
          {{[] { gather(ones({2, 3}), 1, longs({2, 1}, -1)); }, {"index -1", "[0, 3)"}},
           {[] { gather(ones({2, 3}), 1, longs({3, 1})); }, {"[3, 1]", "[2, 3]", "dimension 1"}},
           {[] { gather(ones({2, 3}), 2, longs({2, 3})); }, {"dimension 2"}},
           {[] { gather(ones({2}), 0, ones({2}, boolean)); }, {"i32 or i64", "boolean"}}}};
  std::vector<Along> shapes = by_element;
  shapes.insert(shapes.end(), {many_elements, {{}, -1, {3}}, {{2, 3}, 0, {0}}});
  for (const Along& along : shapes) {
    row.samples.push_back({along.label(),
                           {{along.table}, along.indices()},
                           [=](const Tensors& in) { return gather(in[0], along.dim, in[1].to(along.index_dtype)); },
                           [=](const Arrays& in) {
                             return Array::generate(
                                 along.index, [&](const Index& at) { return in[0](moved(at, along, in[1](at))); });
                           }});
  }
  return row;
}

Row index_select_row() {
  Row row{"index_select",
          Accuracy::exact,
          {},
          {{[] { index_select(ones({2, 8}), 0, longs({1}, 2)); }, {"index 2", "[0, 2)"}},
           {[] { index_select(ones({2, 3}), 0, longs({1, 1})); }, {"one dimension", "[1, 1]"}},
           {[] { index_select(ones({}), 0, longs({2})); }, {"exactly one", "2"}}}};
  for (const Along& along : by_slice) {
    row.samples.push_back(
        {along.label(),
         {{along.table}, along.indices()},
         [=](const Tensors& in) { return index_select(in[0], along.dim, in[1].to(along.index_dtype)); },
         [=](const Arrays& in) {
           return Array::generate(
               along.slices(), [&](const Index& at) { return in[0](moved(at, along, slice_index(in[1], along, at))); });
         }});
  }
  return row;
}

// With a padding_idx the gradient is by definition not that of the value, so ops/index_test.cpp checks it.
Row embedding_row() {
  Row row{"embedding",
          Accuracy::exact,
          {},
          {{[] { embedding(longs({1}, 4), ones({4, 2})); }, {"index 4", "[0, 4)"}},
           {[] { embedding(longs({1}), ones({4})); }, {"[rows, features]", "[4]"}},
           {[] { embedding(longs({1}), ones({4, 2}), {.padding_idx = -5}); }, {"padding_idx -5", "4 rows"}}}};
  for (const Along& along :
       {Along{{6, 16}, 0, {3, 5}}, {{4, 3}, 0, {2, 3, 2}, {}, i32}, {{3, 5}, 0, {}}, {{3, 2}, 0, {2, 0}}}) {
    row.samples.push_back({along.label(),
                           {{along.table}, along.indices()},
                           [=](const Tensors& in) { return embedding(in[1].to(along.index_dtype), in[0]); },
                           [=](const Arrays& in) {
                             Index shape = along.index;
                             shape.push_back(along.table[1]);
                             return Array::generate(shape, [&](const Index& at) {
                               return in[0]({whole(in[1](Index(at.begin(), at.end() - 1))), at.back()});
                             });
                           }});
  }
  return row;
}

Row scatter_row() {
  Tensor (*const call)(const Tensor&, int64_t, const Tensor&, const Operand&) = argand::scatter;
  Row row{"scatter", Accuracy::exact, {}, bad_scatters(call)};
  add_samples(row, by_element, call, last);
  const Along& along = by_element[1];
  row.samples.push_back({"a number",
                         {{along.table}, along.indices()},
                         [=](const Tensors& in) { return scatter(in[0], along.dim, in[1], -0.75); },
                         [=](const Arrays& in) {
                           Array result = in[0];
                           for_each_index(along.index, [&](const Index& at) {
                             result.values[result.position(moved(at, along, in[1](at)))] = -0.75;
                           });
                           return result;
                         }});
  return row;
}

Row scatter_add_row() {
  Tensor (*const op)(const Tensor&, int64_t, const Tensor&, const Tensor&) = scatter_add;
  Row row{"scatter_add", Accuracy::sums, {}, bad_scatters(op)};
  add_samples(row, by_element, op, total);
  add_samples(row, {many_elements}, op, total);
  return row;
}

Row scatter_reduce_row() {
  const auto reducing = [](ScatterReduction reduce, bool include_self) -> Scatter {
    return [=](const Tensor& x, int64_t dim, const Tensor& index, const Tensor& src) {
      return scatter_reduce(x, dim, index, src, reduce, {include_self});
    };
  };
  Row row{"scatter_reduce", Accuracy::smooth, {}, bad_scatters(reducing(ScatterReduction::max, true))};
  row.picks_by_modulus = true;
  row.bad_calls.push_back(
      {[=] { reducing(ScatterReduction::mean, true)(ones({1}, boolean), 0, longs({1}), ones({1}, boolean)); },
       {"boolean", "mean"}});
  const std::vector<std::tuple<std::string, ScatterReduction, Combine>> reductions = {
      {"sum ", ScatterReduction::sum, total},
      {"prod ", ScatterReduction::prod, product},
      {"mean ", ScatterReduction::mean, average},
      {"max ", ScatterReduction::max, extreme(1)},
      {"min ", ScatterReduction::min, extreme(-1)}};
  for (const auto& [name, reduce, combine] : reductions) {
    add_samples(row, {by_element[0], by_element[3], by_element[5]}, reducing(reduce, true), combine, true, name);
    add_samples(row, {by_element[1], by_element[2], by_element[7]}, reducing(reduce, false), combine, false,
                name + "without self ");
  }
  return row;
}

Row index_add_row() {
  Row row{"index_add",
          Accuracy::sums,
          {},
          {{[] { index_add(ones({2, 8}), 0, longs({1}, -1), ones({1, 8})); }, {"index -1", "[0, 2)"}},
           {[] { index_add(ones({2, 3}), 0, longs({2}), ones({1, 3})); }, {"[1, 3]", "2 indices"}},
           {[] { index_add(ones({2, 3}), 0, longs({1}), ones({1, 2})); }, {"[1, 2]", "[2, 3]"}},
           {[] { index_add(ones({2, 3}), 0, longs({1, 1}), ones({1, 3})); }, {"one dimension", "[1, 1]"}}}};
  for (const Along& along : by_slice) {
    const double alpha = row.samples.size() % 2 == 0 ? 1 : 2.5;
    row.samples.push_back({along.label(),
                           {{along.table}, along.indices(), {along.slices()}},
                           [=](const Tensors& in) {
                             return index_add(in[0], along.dim, in[1].to(along.index_dtype), in[2], {.alpha = alpha});
                           },
                           [=](const Arrays& in) {
                             Array result = in[0];
                             for_each_index(along.slices(), [&](const Index& at) {
                               result.values[result.position(moved(at, along, slice_index(in[1], along, at)))] +=
                                   alpha * in[2](at);
                             });
                             return result;
                           }});
  }
  return row;
}

}  // namespace

Rows index_rows() {
  return {gather_row(),      index_select_row(), embedding_row(),     scatter_row(),
          scatter_add_row(), index_add_row(),    scatter_reduce_row()};
}

}  // namespace argand::conformance
