// The element-wise functions and tests of ops/math/, and logsigmoid.
#include <argand/tests/conformance/table.hpp>

#include <numbers>

namespace argand::conformance {
namespace {

using Extended = std::complex<long double>;
using Elements = std::vector<Number>;
using ElementFormula = std::function<Number(const Elements&)>;
using TwoOperands = Tensor (*)(const Operand&, const Operand&);

Sample element_sample(const std::string& label, const std::vector<Input>& inputs,
                      const std::function<Tensor(const Tensors&)>& call, const ElementFormula& formula) {
  const auto reference = [formula](const Arrays& in) {
    std::vector<Index> shapes;
    for (const Array& array : in) shapes.push_back(array.shape);
    return Array::generate(broadcast(shapes), [&](const Index& index) {
      Elements operands;
      for (const Array& array : in) operands.push_back(array(index));
      return formula(operands);
    });
  };
  return {label, inputs, call, reference};
}

Row function_row(const std::string& name, Tensor (*op)(const Tensor&), Extended (*formula)(Extended),
                 Values values = Values::any, Domain domain = Domain::any) {
  Row row{name, Accuracy::smooth, {}, {{[op] { op(Tensor()); }, {"undefined"}}}, Result::same, domain};
  for (const Index& shape : {Index{2, 3, 8}, {}, {0, 3}}) {
    row.samples.push_back(element_sample(
        text(shape), {{shape, values}}, [op](const Tensors& in) { return op(in[0]); },
        [formula](const Elements& z) { return Number(formula(z[0])); }));
  }
  return row;
}

/// 16-bit inputs often lie on a step, so a nudged value stays on the stair of its key.
Row staircase_row(const std::string& name, Tensor (*op)(const Tensor&), double (*formula)(double)) {
  Row row{name, Accuracy::exact, {}, {{[op] { op(ones({2}, cf32)); }, {"no order"}}}, Result::same, Domain::real_only};
  const auto reference = [formula](const Arrays& in) {
    Array result(in[0].shape);
    std::ranges::transform(in[0].keys, result.values.begin(), formula);
    return result;
  };
  for (const Index& shape : {Index{2, 3, 8}, {}, {0, 3}}) {
    row.samples.push_back(
        {text(shape), {{shape, Values::any}}, [op](const Tensors& in) { return op(in[0]); }, reference});
  }
  return row;
}

/// An operand, and what it was before any nudge: its value if it is real, and else its squared modulus.
struct Keyed {
  Number value;
  double key;
};

/// The formula is also told whether any operand is complex.
Row pair_row(const std::string& name, Accuracy accuracy, TwoOperands op, Domain domain,
             const std::function<Number(Keyed, Keyed, bool)>& formula) {
  Row row{name,
          accuracy,
          {},
          {{[op] { op(ones({2, 3}), ones({4})); }, {"[2, 3]", "[4]", "broadcast"}},
           {[op] { op(ones({2, 3}, cf32), ones({4})); }, {}},
           {[op] { op(ones({2}), Tensor()); }, {"undefined"}}},
          Result::same,
          domain};
  constexpr double number = 1.375;
  const auto add = [&](const std::string& label, const std::vector<Input>& inputs, int number_at) {
    const auto call = [=](const Tensors& in) {
      return op(number_at == 0 ? Operand(number) : in.front(), number_at == 1 ? Operand(number) : in.back());
    };
    const auto reference = [=](const Arrays& in) {
      const bool any_complex = in.front().is_complex || in.back().is_complex;
      return Array::generate(broadcast({in.front().shape, in.back().shape}), [&](const Index& index) {
        const auto operand = [&](int at, const Array& array) {
          Keyed found = at == number_at ? Keyed{number, number} : Keyed{array(index), array.key(array.position(index))};
          if (any_complex && (at == number_at || !array.is_complex)) found.key *= found.key;
          return found;
        };
        return formula(operand(0, in.front()), operand(1, in.back()), any_complex);
      });
    };
    row.samples.push_back({label, inputs, call, reference});
  };
  add("broadcast", {{{3, 1, 8}}, {{2, 8}}}, -1);
  add("number on the right", {{{19}}}, 1);
  add("number on the left", {{{19}}}, 0);
  add("no dimensions", {{{}}, {{}}}, -1);
  add("empty", {{{0, 3}}, {{3}}}, -1);
  return row;
}

/// `sign` is 1 for the larger and -1 for the smaller.
Row extremum_row(const std::string& name, TwoOperands op, double sign) {
  Row row = pair_row(name, Accuracy::exact, op, Domain::any, [sign](Keyed a, Keyed b, bool any_complex) {
    if (a.key == b.key) return any_complex ? a.value : (a.value + b.value) / 2.0;
    return sign * a.key > sign * b.key ? a.value : b.value;
  });
  row.picks_by_modulus = true;
  return row;
}

Row remainder_row() {
  Row row = pair_row("remainder", Accuracy::smooth, remainder, Domain::real_only, [](Keyed a, Keyed b, bool) {
    return Number(Extended(a.value) - std::floor(static_cast<long double>(a.key) / b.key) * Extended(b.value));
  });
  row.bad_calls.push_back({[] { remainder(tensor({3, 4}), 0); }, {"divisor", "0"}});
  row.bad_calls.push_back({[] { remainder(7, tensor({3, 0})); }, {"divisor", "0"}});
  return row;
}

/// Dividing by the second input, a mask, makes infinities. A product with the third first turns some into NaN.
Row classifying_row(const std::string& name, Tensor (*op)(const Tensor&), bool (*holds)(bool infinite, bool nan)) {
  const Sample sample = element_sample(
      "finite, infinite and NaN", {{{4, 8}}, {{4, 8}, Values::mask}, {{8}, Values::mask}},
      [op](const Tensors& in) { return op(in[0] * in[2] / in[1]); },
      [holds](const Elements& z) { return holds(z[1] == 0.0 && z[2] != 0.0, z[1] == 0.0 && z[2] == 0.0) ? 1 : 0; });
  return {name, Accuracy::exact, {sample}, {{[op] { op(Tensor()); }, {"undefined"}}}, Result::boolean};
}

/// The tolerances are no simple fractions, so that no distance of 16-bit numbers lies on the limit.
constexpr CloseOptions loose{.rtol = 0.3171, .atol = 0.6113};

bool is_close(Number a, Number b, const CloseOptions& options) {
  return std::abs(a - b) <= options.atol + options.rtol * std::abs(b);
}

std::vector<BadCall> bad_comparisons(const std::function<void(const Tensor&, const Tensor&, const CloseOptions&)>& op) {
  return {{[op] { op(ones({2, 3}), ones({4}), {}); }, {"[2, 3]", "[4]"}},
          {[op] { op(ones({2}), ones({2}), {.rtol = -1}); }, {"rtol", "-1"}}};
}

Row isclose_row() {
  Row row{"isclose", Accuracy::exact, {}, bad_comparisons(isclose), Result::boolean};
  for (const Index& shape : {Index{3, 1, 8}, {0, 1}}) {
    row.samples.push_back(element_sample(
        text(shape), {{shape}, {{8}}}, [](const Tensors& in) { return isclose(in[0], in[1], loose); },
        [](const Elements& z) { return is_close(z[0], z[1], loose) ? 1 : 0; }));
  }
  return row;
}

Row allclose_row() {
  Row row{"allclose", Accuracy::exact, {}, bad_comparisons(allclose), Result::boolean};
  row.reads_values = true;
  const auto add = [&](const Index& shape, const CloseOptions& options) {
    const auto call = [=](const Tensors& in) {
      return full({}, allclose(in[0], in[1], options), boolean, in[0].device());
    };
    const auto reference = [=](const Arrays& in) {
      const auto close = [&](Number a, Number b) { return is_close(a, b, options); };
      return Array::generate({}, [&](const Index&) { return std::ranges::equal(in[0].values, in[1].values, close); });
    };
    row.samples.push_back({text(shape), {{shape}, {shape}}, call, reference});
  };
  add({2}, loose);
  add({3, 5}, {.atol = 5});
  add({0}, {});
  return row;
}

Extended sinc_of(Extended z) {
  return std::sin(std::numbers::pi_v<long double> * z) / (std::numbers::pi_v<long double> * z);
}

}  // namespace

Rows elementary_rows() {
  return {
      function_row("square", square, [](Extended z) { return z * z; }),
      function_row(
          "log10", log10, [](Extended z) { return std::log10(z); }, Values::positive),
      function_row(
          "log1p", log1p, [](Extended z) { return std::log(1.0L + z); }, Values::positive),
      function_row("expm1", expm1, [](Extended z) { return std::exp(z) - 1.0L; }),
      function_row("sinc", sinc, sinc_of),
      function_row(
          "logsigmoid", logsigmoid, [](Extended z) { return -std::log(1.0L + std::exp(-z)); }, Values::any,
          Domain::real_only),
      staircase_row("floor", floor, [](double x) { return std::floor(x); }),
      staircase_row("round", round, [](double x) { return std::nearbyint(x); }),
      pair_row("atan2", Accuracy::smooth, atan2, Domain::real_only,
               [](Keyed y, Keyed x, bool) { return std::atan2(y.value.real(), x.value.real()); }),
      remainder_row(),
      extremum_row("maximum", maximum, 1),
      extremum_row("minimum", minimum, -1),
      classifying_row("isnan", isnan, [](bool /*infinite*/, bool nan) { return nan; }),
      classifying_row("isfinite", isfinite, [](bool infinite, bool nan) { return !infinite && !nan; }),
      isclose_row(),
      allclose_row(),
  };
}

}  // namespace argand::conformance
