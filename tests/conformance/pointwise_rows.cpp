#include <argand/tests/conformance/table.hpp>

namespace argand::conformance {
namespace {

using Unary = std::function<Number(Number)>;
using Binary = std::function<Number(Number, Number)>;
using BinaryOp = Tensor (*)(const Operand&, const Operand&);

std::function<Array(const Arrays&)> mapped(const std::function<Number(const std::vector<Number>&)>& formula) {
  return [formula](const Arrays& in) {
    std::vector<Index> shapes;
    for (const Array& array : in) shapes.push_back(array.shape);
    return Array::generate(broadcast(shapes), [&](const Index& index) {
      std::vector<Number> operands;
      for (const Array& array : in) operands.push_back(array(index));
      return formula(operands);
    });
  };
}

std::vector<Sample> unary(const std::function<Tensor(const Tensor&)>& op, const Unary& formula,
                          Values values = Values::any) {
  std::vector<Sample> samples;
  for (const Index& shape : {Index{3, 5, 7}, {}, {1}, {0, 3}, {16}, {2, 521}, {21'001}}) {
    samples.push_back({text(shape),
                       {{shape, values}},
                       [op](const Tensors& in) { return op(in[0]); },
                       mapped([formula](const auto& z) { return formula(z[0]); })});
  }
  return samples;
}

/// With tensors that broadcast in every way, and with a number on either side.
std::vector<Sample> binary(BinaryOp op, const Binary& formula, Values left = Values::any) {
  std::vector<Sample> samples;
  const std::vector<std::pair<Index, Index>> pairs = {
      {{3, 5, 7}, {3, 5, 7}}, {{2, 12, 47}, {12, 1}}, {{5, 1, 3}, {4, 1}},    {{}, {}},          {{19}, {}},
      {{1}, {2, 17}},         {{0, 3}, {3}},          {{67, 263}, {67, 263}}, {{1201, 12}, {12}}};
  samples.reserve(pairs.size() + 2);
  for (const auto& [a, b] : pairs) {
    samples.push_back({text(a) + " with " + text(b),
                       {{a, left}, {b}},
                       [op](const Tensors& in) { return op(in[0], in[1]); },
                       mapped([formula](const auto& z) { return formula(z[0], z[1]); })});
  }
  samples.push_back({"number on the right",
                     {{{37}, left}},
                     [op](const Tensors& in) { return op(in[0], 0.75); },
                     mapped([formula](const auto& z) { return formula(z[0], 0.75); })});
  samples.push_back({"number on the left",
                     {{{37}}},
                     [op](const Tensors& in) { return op(3, in[0]); },
                     mapped([formula](const auto& z) { return formula(3, z[0]); })});
  return samples;
}

Row binary_row(const std::string& name, Accuracy accuracy, BinaryOp op, const Binary& formula,
               Result result = Result::same, Domain domain = Domain::any) {
  const BadCall mismatch{[op] { op(ones({2, 3}), ones({4})); }, {"[2, 3]", "[4]", "broadcast"}};
  const BadCall undefined{[op] { op(ones({2}), Tensor()); }, {"undefined"}};
  return {name, accuracy, binary(op, formula), {mismatch, undefined}, result, domain};
}

Row comparison(const std::string& name, BinaryOp op, const std::function<bool(Number, Number)>& holds, Domain domain) {
  Row row = binary_row(
      name, Accuracy::exact, op, [holds](Number a, Number b) { return holds(a, b) ? 1 : 0; }, Result::boolean, domain);
  row.samples.push_back(
      {"with itself", {{{37}}}, [op](const Tensors& in) { return op(in[0], in[0]); }, mapped([holds](const auto& z) {
         return holds(z[0], z[0]) ? 1 : 0;
       })});
  return row;
}

Row logical(const std::string& name, const std::function<Tensor(const Tensor&, const Tensor&)>& op,
            const std::function<bool(bool, bool)>& holds) {
  const Sample sample{"zeros where the first mask is false",
                      {{{5, 7}}, {{5, 7}, Values::mask}, {{7}, Values::mask}},
                      [op](const Tensors& in) { return op(in[0] * in[1], in[2]); },
                      mapped([holds](const auto& z) { return holds(z[1] != 0.0, z[2] != 0.0) ? 1 : 0; })};
  return {name, Accuracy::exact, {sample}, {}, Result::boolean};
}

Row pow_row() {
  // In double precision, std::pow's own error would use up the tolerance.
  using Extended = std::complex<long double>;
  const auto power = [](Number a, Number b) { return Number(std::pow(Extended(a), Extended(b))); };
  Row row{"pow", Accuracy::smooth, binary(argand::pow, power, Values::positive)};
  for (const int exponent : {2, 3, -1, 0}) {
    row.samples.push_back({"to the " + std::to_string(exponent),
                           {{{53}}},
                           [exponent](const Tensors& in) { return pow(in[0], exponent); },
                           mapped([exponent](const auto& z) { return std::pow(z[0], exponent); })});
  }
  row.samples.push_back({"to the 0.5",
                         {{{53}, Values::positive}},
                         [](const Tensors& in) { return pow(in[0], 0.5); },
                         mapped([](const auto& z) { return std::sqrt(z[0]); })});
  return row;
}

Row where_row() {
  const auto choose = mapped([](const auto& z) { return z[2] != 0.0 ? z[0] : z[1]; });
  const auto call = [](const Tensors& in) { return where(in[2], in[0], in[1]); };
  return {"where",
          Accuracy::exact,
          {{"same shapes", {{{3, 5, 7}}, {{3, 5, 7}}, {{3, 5, 7}, Values::mask}}, call, choose},
           {"broadcast", {{{5, 1}}, {{3, 1, 7}}, {{5, 7}, Values::mask}}, call, choose},
           {"empty", {{{0, 2}}, {{2}}, {{0, 1}, Values::mask}}, call, choose}},
          {{[] { where(ones({2}), 1, 0); }, {"boolean", "f32"}}}};
}

Row clamp_row() {
  const auto clamped = [](Number x, Number low, Number high) { return std::clamp(x.real(), low.real(), high.real()); };
  Row row{
      "clamp",
      Accuracy::smooth,
      unary([](const Tensor& x) { return clamp(x, -0.75, 0.625); }, [=](Number x) { return clamped(x, -0.75, 0.625); }),
      {{[] { clamp(ones({2}), std::nullopt); }, {"min", "max"}}},
      Result::same,
      Domain::real_only};
  row.samples.push_back({"tensor bounds",
                         {{{4, 5, 6}}, {{5, 1}, Values::real, -0.9, -0.6}, {{6}, Values::real, 0.6, 0.9}},
                         [](const Tensors& in) { return clamp(in[0], in[1], in[2]); },
                         mapped([=](const auto& z) { return clamped(z[0], z[1], z[2]); })});
  row.samples.push_back(
      {"only a minimum", {{{41}}}, [](const Tensors& in) { return clamp(in[0], -0.75); }, mapped([=](const auto& z) {
         return clamped(z[0], -0.75, 9);
       })});
  row.samples.push_back({"only a maximum",
                         {{{41}}},
                         [](const Tensors& in) { return clamp(in[0], std::nullopt, 0); },
                         mapped([=](const auto& z) { return clamped(z[0], -9, 0); })});
  return row;
}

Row modrelu_row() {
  const auto reference = [](Arrays in) {
    if (in[0].rank() > 2) in[1].shape.resize(in[0].rank() - 1, 1);
    return mapped([](const auto& z) { return std::max(std::abs(z[0]) + z[1].real(), 0.0) * z[0] / std::abs(z[0]); })(
        in);
  };
  Row row{"modrelu",
          Accuracy::smooth,
          {},
          {{[] { modrelu(ones({2, 3, 5}), ones({5})); }, {"[5]", "[2, 3, 5]", "channel"}},
           {[] { modrelu(ones({2, 3}), ones({3}, cf32)); }, {"real", "cf32"}}}};
  for (const Index& shape : {Index{2, 12, 47}, {5, 3}, {0, 3, 4}, {2, 5, 3, 4}, {3, 67, 71}}) {
    for (const auto& [low, high] : {std::pair(-0.9, -0.6), std::pair(-0.1, 0.5)}) {
      row.samples.push_back({text(shape),
                             {{shape}, {{low < -0.5 || shape[0] != 2 ? shape[1] : 1}, Values::real, low, high}},
                             [](const Tensors& in) { return modrelu(in[0], in[1]); },
                             reference});
    }
  }
  return row;
}

Array parts_as_channels(const Array& z, int dim) {
  Index shape = z.shape;
  shape[dim] *= 2;
  return Array::generate(shape, [&](Index index) {
    const bool imaginary = index[dim] >= z.shape[dim];
    index[dim] %= z.shape[dim];
    return imaginary ? z(index).imag() : z(index).real();
  });
}

Array channels_as_parts(const Array& x, int dim) {
  Index shape = x.shape;
  shape[dim] /= 2;
  return Array::generate(shape, [&](const Index& index) {
    Index partner = index;
    partner[dim] += shape[dim];
    return Number(x(index).real(), x(partner).real());
  });
}

std::vector<Sample> along_channels(Tensor (*op)(const Tensor&, int64_t), Array (*reference)(const Array&, int)) {
  std::vector<Sample> samples;
  for (const auto& [shape, dim] : {std::pair<Index, int>{{3, 6, 5}, 1}, {{2, 2, 3, 4}, 1}, {{3, 4}, -1}, {{0, 2}, 1}}) {
    samples.push_back({text(shape),
                       {{shape}},
                       [op, axis = dim](const Tensors& in) { return op(in[0], axis); },
                       [reference, axis = dim](const Arrays& in) {
                         return reference(in[0], axis < 0 ? axis + in[0].rank() : axis);
                       }});
  }
  return samples;
}

Number positive_parts(Number z) { return {std::max(z.real(), 0.0), std::max(z.imag(), 0.0)}; }

}  // namespace

Rows pointwise_rows() {
  constexpr Accuracy smooth = Accuracy::smooth;
  constexpr Domain real_only = Domain::real_only;
  return {
      binary_row("add", Accuracy::sums, add, std::plus()),
      binary_row("sub", smooth, sub, std::minus()),
      binary_row("mul", Accuracy::sums, mul, std::multiplies()),
      binary_row("div", smooth, argand::div, std::divides()),
      {"neg", Accuracy::exact, unary(neg, std::negate()), {{[] { neg(ones({1}, boolean)); }, {"boolean"}}}},
      {"exp", smooth, unary(argand::exp, [](Number z) { return std::exp(z); })},
      {"log", smooth,
       unary(
           argand::log, [](Number z) { return std::log(z); }, Values::positive)},
      {"sqrt", smooth,
       unary(
           argand::sqrt, [](Number z) { return std::sqrt(z); }, Values::positive)},
      pow_row(),
      {"conj", Accuracy::exact, unary(argand::conj, [](Number z) { return std::conj(z); })},
      {"abs", smooth, unary(argand::abs, [](Number z) { return std::abs(z); }), {}, Result::real},
      {"angle", smooth, unary(angle, [](Number z) { return std::arg(z); }), {}, Result::real},
      {"sgn", smooth, unary(sgn, [](Number z) { return z / std::abs(z); })},
      binary_row(
          "complex", smooth, complex, [](Number a, Number b) { return Number(a.real(), b.real()); }, Result::complex,
          real_only),
      binary_row(
          "polar", smooth, polar, [](Number a, Number b) { return a * std::exp(b * Number(0, 1)); }, Result::complex,
          real_only),
      {"complex_to_channels",
       Accuracy::exact,
       along_channels(complex_to_channels, parts_as_channels),
       {{[] { complex_to_channels(ones({2, 3})); }, {"complex(x, 0)"}}},
       Result::real,
       Domain::complex_only},
      {"channels_to_complex",
       Accuracy::exact,
       along_channels(channels_to_complex, channels_as_parts),
       {{[] { channels_to_complex(ones({2, 3})); }, {"even", "[2, 3]"}}},
       Result::complex,
       real_only},
      comparison("eq", eq, std::equal_to(), Domain::any),
      comparison("ne", ne, std::not_equal_to(), Domain::any),
      comparison(
          "lt", lt, [](Number a, Number b) { return a.real() < b.real(); }, real_only),
      comparison(
          "le", le, [](Number a, Number b) { return a.real() <= b.real(); }, real_only),
      comparison(
          "gt", gt, [](Number a, Number b) { return a.real() > b.real(); }, real_only),
      comparison(
          "ge", ge, [](Number a, Number b) { return a.real() >= b.real(); }, real_only),
      logical("logical_and", logical_and, std::logical_and()),
      logical("logical_or", logical_or, std::logical_or()),
      logical(
          "logical_not", [](const Tensor& a, const Tensor&) { return logical_not(a); },
          [](bool a, bool) { return !a; }),
      where_row(),
      clamp_row(),
      {"relu",
       smooth,
       unary(relu, positive_parts),
       {{[] { relu(ones({1}, cf32)); }, {"crelu", "modrelu"}}},
       Result::same,
       real_only},
      {"crelu", smooth, unary(crelu, positive_parts)},
      modrelu_row(),
  };
}

}  // namespace argand::conformance
