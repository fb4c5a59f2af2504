// Rows for the functions that build and contract matrices.
#include <argand/tests/conformance/table.hpp>

#include <map>

namespace argand::conformance {
namespace {

Sample matrix_sample(const std::string& label, const Index& from, const Index& to,
                     const std::function<Tensor(const Tensor&)>& op,
                     const std::function<Number(const Array&, const Index&)>& element) {
  return {label,
          {{from}},
          [=](const Tensors& in) { return op(in[0]); },
          [=](const Arrays& in) { return Array::generate(to, [&](const Index& i) { return element(in[0], i); }); }};
}

Row eye_row() {
  Row row{"eye", Accuracy::exact, {}, {{[] { eye(2, {.m = -3}); }, {"negative", "2 and -3"}}}};
  row.constant = true;
  for (const Index& shape : {Index{3, 3}, {2, 5}, {4, 1}, {0, 2}}) {
    row.samples.push_back(matrix_sample(
        text(shape), {1}, shape,
        [=](const Tensor& x) { return eye(shape[0], {.m = shape[1], .dtype = x.dtype(), .device = x.device()}); },
        [](const Array& /*x*/, const Index& i) { return i[0] == i[1] ? 1.0 : 0.0; }));
  }
  return row;
}

Row diagonal_row() {
  Row row{"diagonal",
          Accuracy::exact,
          {},
          {{[] { diagonal(ones({3})); }, {"2 dimensions", "[3]"}},
           {[] { diagonal(ones({3, 3}), {.dim1 = 1, .dim2 = -1}); }, {"must differ", "1 and -1"}}}};
  for (const auto& [offset, length] : {std::pair<int64_t, int64_t>{0, 3}, {1, 2}, {-3, 1}, {INT64_MAX, 0}}) {
    row.samples.push_back(matrix_sample(
        "offset " + std::to_string(offset), {3, 2, 4}, {2, length},
        [k = offset](const Tensor& x) { return diagonal(x, {.offset = k, .dim1 = -1, .dim2 = 0}); },
        [k = offset](const Array& x, const Index& i) {
          return x({i[1] + std::max<int64_t>(k, 0), i[0], i[1] - std::min<int64_t>(k, 0)});
        }));
  }
  return row;
}

Row triangle_row(const std::string& name, Tensor (*op)(const Tensor&, int64_t), bool upper) {
  Row row{name, Accuracy::exact, {}, {{[=] { op(ones({3}), 0); }, {"2 dimensions", "[3]"}}}};
  for (const int64_t offset : {int64_t{0}, int64_t{2}, int64_t{-1}, INT64_MIN}) {
    row.samples.push_back(matrix_sample(
        "diagonal " + std::to_string(offset), {2, 3, 4}, {2, 3, 4}, [=](const Tensor& x) { return op(x, offset); },
        [=](const Array& x, const Index& i) {
          return (upper ? i[2] - i[1] >= offset : i[2] - i[1] <= offset) ? x(i) : 0;
        }));
  }
  return row;
}

Row adjoint_row() {
  return {"adjoint",
          Accuracy::exact,
          {matrix_sample(
              "a batch", {2, 3, 4}, {2, 4, 3}, [](const Tensor& x) { return adjoint(x); },
              [](const Array& x, const Index& i) { return std::conj(x({i[0], i[2], i[1]})); })},
          {{[] { adjoint(ones({3})); }, {"2 dimensions", "[3]"}}}};
}

/// Visits every value of every letter. The letters of `terms` are spelt out in full, with the result's last.
Array sum_of_products(const Arrays& in, const std::vector<std::string>& terms) {
  std::map<char, int64_t> sizes;
  for (std::size_t i = 0; i < in.size(); ++i) {
    for (std::size_t dim = 0; dim < terms[i].size(); ++dim) {
      if (!sizes.contains(terms[i][dim]) || in[i].shape[dim] != 1) sizes[terms[i][dim]] = in[i].shape[dim];
    }
  }
  std::string letters;
  Index ranges;
  for (const auto& [letter, size] : sizes) {
    letters += letter;
    ranges.push_back(size);
  }
  const auto picked = [&](const Index& values, const std::string& term) {
    Index index;
    for (const char letter : term) index.push_back(values[letters.find(letter)]);
    return index;
  };
  Array result(picked(ranges, terms.back()));
  for_each_index(ranges, [&](const Index& values) {
    Number product = 1;
    for (std::size_t i = 0; i < in.size(); ++i) product *= in[i](picked(values, terms[i]));
    result.values[result.position(picked(values, terms.back()))] += product;
  });
  return result;
}

Row einsum_row() {
  const auto refused = [](const char* equation, const std::vector<Shape>& shapes, std::vector<std::string> phrases) {
    const auto call = [=] {
      Tensors operands;
      for (const Shape& shape : shapes) operands.push_back(ones(shape));
      einsum(equation, operands);
    };
    phrases.push_back("'" + std::string(equation) + "'");
    return BadCall{call, phrases};
  };
  Row row{"einsum",
          Accuracy::sums,
          {},
          {refused("i1->i", {{2, 3}}, {"letters", "position 1"}), refused("i..->i", {{2, 3}}, {"position 1"}),
           refused("ij-i", {{2, 3}}, {"position 2"}), refused("ij->i->j", {{2, 3}}, {"one '->'", "position 5"}),
           refused("...i...", {{2, 3}}, {"only one '...'"}), refused("ij->i,j", {{2, 3}}, {"comma"}),
           refused("ij->k", {{2, 3}}, {"subscript k is in no operand"}), refused("ij->ii", {{2, 3}}, {"i twice"}),
           refused("ij,jk", {{2, 3}}, {"2 operands", "there are 1"}), refused("i", {}, {"there are 0"}),
           refused("i", {{2, 3}}, {"1 subscripts", "[2, 3]"}), refused("ijk...", {{2, 3}}, {"3 subscripts", "[2, 3]"}),
           refused("ii", {{1, 3}}, {"repeats the subscript i", "[1, 3]"}),
           refused("ij,jk", {{2, 3}, {4, 5}}, {"subscript j has the size 4", "but 3"}),
           refused("...,...", {{2}, {3}}, {"a dimension of '...'"})}};
  struct Case {
    std::string equation;
    std::vector<Input> inputs;
    std::vector<std::string> terms;
  };
  for (const Case& one :
       std::vector<Case>{{"iji->j", {{{3, 2, 3}}}, {"iji", "j"}},
                         {"...ji , ...Aj", {{{2, 1, 4, 3}}, {{3, 2, 4}}}, {"xyji", "yAj", "xyAi"}},
                         {"bixy,ioxy->boxy", {{{2, 3, 2, 2}}, {{3, 2, 2, 2}}}, {"bixy", "ioxy", "boxy"}},
                         {"ijk,kjl->l", {{{2, 3, 2}}, {{2, 3, 3}}}, {"ijk", "kjl", "l"}},
                         {"ij,j->ji", {{{3, 1}}, {{4}}}, {"ij", "j", "ji"}},
                         {"i,,ij,j", {{{3}}, {{}}, {{3, 4}}, {{4}}}, {"i", "", "ij", "j", ""}},
                         {"ij,jk->ik", {{{2, 0}}, {{0, 3}}}, {"ij", "jk", "ik"}}}) {
    row.samples.push_back({one.equation, one.inputs, [=](const Tensors& in) { return einsum(one.equation, in); },
                           [=](const Arrays& in) { return sum_of_products(in, one.terms); }});
  }
  return row;
}

Row outer_row() {
  return {"outer",
          Accuracy::sums,
          {{"3 by 5",
            {{{3}}, {{5}}},
            [](const Tensors& in) { return outer(in[0], in[1]); },
            [](const Arrays& in) { return sum_of_products(in, {"i", "j", "ij"}); }}},
          {{[] { outer(ones({2, 2}), ones({2})); }, {"vectors", "[2, 2] and [2]"}}}};
}

Row vdot_row() {
  Row row{"vdot",
          Accuracy::sums,
          {},
          {{[] { vdot(ones({}), ones({2})); }, {"vectors", "[] and [2]"}},
           {[] { vdot(ones({1}), ones({2})); }, {"lengths", "1 and 2"}}}};
  for (const int64_t length : {0, 37}) {
    row.samples.push_back({std::to_string(length),
                           {{{length}}, {{length}}},
                           [](const Tensors& in) { return vdot(in[0], in[1]); },
                           [](Arrays in) {
                             for (Number& value : in[0].values) value = std::conj(value);
                             return sum_of_products(in, {"i", "i", ""});
                           }});
  }
  return row;
}

}  // namespace

Rows matrices_rows() {
  return {eye_row(),
          diagonal_row(),
          triangle_row("tril", tril, false),
          triangle_row("triu", triu, true),
          adjoint_row(),
          outer_row(),
          vdot_row(),
          einsum_row()};
}

}  // namespace argand::conformance
