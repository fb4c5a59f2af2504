// Activations other than relu, crelu and modrelu, and dropout.
#include <argand/tests/conformance/table.hpp>

#include <numbers>

namespace argand::conformance {
namespace {

using Op = std::function<Tensor(const Tensor&)>;
using Unary = std::function<Number(Number)>;
using RealFunction = std::function<double(double)>;
using Extended = std::complex<long double>;

std::vector<Sample> unary(const Op& op, const Unary& formula) {
  std::vector<Sample> samples;
  for (const Index& shape : {Index{3, 5, 7}, {}, {0, 3}, {2, 1, 8}, {3001}}) {
    samples.push_back({text(shape),
                       {{shape}},
                       [op](const Tensors& in) { return op(in[0]); },
                       [formula](const Arrays& in) {
                         Array result(in[0].shape);
                         std::ranges::transform(in[0].values, result.values.begin(), formula);
                         return result;
                       }});
  }
  return samples;
}

Row holomorphic(const std::string& name, Tensor (*op)(const Tensor&), Extended (*formula)(Extended)) {
  return {name, Accuracy::smooth, unary(op, [formula](Number z) { return Number(formula(z)); })};
}

/// A real value has no imaginary part for `f` to move.
Number on_parts(const RealFunction& f, Number z) { return {f(z.real()), z.imag() == 0 ? 0 : f(z.imag())}; }

/// One choice of options.
struct Variant {
  std::function<Tensor(const Tensor&)> call;
  RealFunction formula;
};

Row part_by_part(const std::string& name, const std::vector<Variant>& variants, const std::vector<BadCall>& bad = {}) {
  Row row{name, Accuracy::smooth, {}, bad};
  for (const Variant& variant : variants) {
    std::vector<Sample> samples = unary(variant.call, [f = variant.formula](Number z) { return on_parts(f, z); });
    if (!row.samples.empty()) samples.resize(1);
    std::ranges::move(samples, std::back_inserter(row.samples));
  }
  return row;
}

Row real_only(Row row) {
  row.domain = Domain::real_only;
  const Sample sample = row.samples.front();
  row.bad_calls.push_back({[sample] { sample.call({ones({2, 1}, cf32), ones({1})}); }, {"use c" + row.name}});
  return row;
}

double leaky(double x, double slope) { return x > 0 ? x : slope * x; }
double logistic(double x) { return 1 / (1 + std::exp(-x)); }

Row leaky_relu_row(const std::string& name, decltype(&leaky_relu) op) {
  return part_by_part(
      name,
      {{[op](const Tensor& x) { return op(x, {}); }, [](double x) { return leaky(x, 0.01); }},
       {[op](const Tensor& x) { return op(x, {.negative_slope = -1.5}); }, [](double x) { return leaky(x, -1.5); }}},
      {{[op] { op(ones({2}), {.negative_slope = NAN}); }, {"negative_slope", "nan"}}});
}

Row elu_row(const std::string& name, decltype(&elu) op, Domain domain) {
  const auto variant = [op](double alpha) {
    return Variant{[=](const Tensor& x) { return op(x, {.alpha = alpha}); },
                   [=](double x) { return x > 0 ? x : alpha * std::expm1(x); }};
  };
  Row row =
      part_by_part(name, {variant(1), variant(0.375)}, {{[op] { op(ones({2}), {.alpha = NAN}); }, {"alpha", "nan"}}});
  row.domain = domain;
  return row;
}

Row prelu_row(const std::string& name, decltype(&prelu) op) {
  const auto reference = [](const Arrays& in) {
    return Array::generate(in[0].shape, [&](const Index& index) {
      const double slope = in[1].values[in[1].values.size() == 1 ? 0 : index[1]].real();
      return on_parts([slope](double x) { return leaky(x, slope); }, in[0](index));
    });
  };
  Row row{name,
          Accuracy::smooth,
          {},
          {{[op] { op(ones({2, 3, 5}), ones({5})); }, {"[5]", "[2, 3, 5]", "channel"}},
           {[op] { op(ones({2, 3}), ones({3}, cf32)); }, {"weight must be real", "cf32"}}}};
  const std::vector<std::pair<Index, Index>> pairs = {{{2, 12, 7}, {12}}, {{5, 2}, {2}}, {{2, 5, 3, 4}, {1}},
                                                      {{0, 3, 4}, {3}},   {{9}, {}},     {{}, {1}}};
  for (const auto& [shape, slopes] : pairs) {
    row.samples.push_back({text(shape) + " with " + text(slopes),
                           {{shape}, {slopes, Values::real, -0.5, 1.5}},
                           [op](const Tensors& in) { return op(in[0], in[1]); },
                           reference});
  }
  return row;
}

Row gelu_row(const std::string& name, decltype(&gelu) op) {
  const auto exact = [](double x) { return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2; };
  const auto approximate = [](double x) {
    return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
  };
  return part_by_part(name, {{[op](const Tensor& x) { return op(x, {}); }, exact},
                             {[op](const Tensor& x) { return op(x, {GELUApproximation::tanh}); }, approximate}});
}

Row silu_row(const std::string& name, decltype(&silu) op) {
  return part_by_part(name, {{op, [](double x) { return x * logistic(x); }}});
}

Row softplus_row(const std::string& name, decltype(&softplus) op) {
  const auto variant = [op](double beta, double threshold) {
    return Variant{[=](const Tensor& x) { return op(x, {.beta = beta, .threshold = threshold}); },
                   [=](double x) { return beta * x > threshold ? x : std::log(1 + std::exp(beta * x)) / beta; }};
  };
  // No part of an input lies within a finite difference of 0, which is why the last threshold is there.
  return part_by_part(name, {variant(1, 20), variant(-2.5, 20), variant(3, 0)},
                      {{[op] { op(ones({2}), {.beta = 0}); }, {"beta", "0"}},
                       {[op] { op(ones({2}), {.threshold = NAN}); }, {"threshold", "nan"}}});
}

/// The uniform numbers come from the CPU's `rand`, which has a reference of its own.
Row dropout_row(const std::string& name, Tensor (*op)(const Tensor&, double, const DropoutOptions&), int axes,
                const std::vector<Index>& shapes) {
  Row row{name,
          Accuracy::sums,
          {},
          {{[op, shapes] { op(ones(shapes[0]), 1.5, {}); }, {"[0, 1]", "1.5"}},
           {[op, shapes] { op(ones(shapes[0]), NAN, {.training = false}); }, {"[0, 1]", "nan"}},
           {[op, shapes] { op(ones(shapes[0], i64), 0.5, {}); }, {"floating", "i64"}}}};
  if (axes > 0) row.bad_calls.push_back({[op] { op(ones({4}), 0.5, {}); }, {"[N, C, ", "[4]"}});
  const auto add = [&](const Index& shape, double p) {
    Index drawn = shape;
    std::fill(drawn.end() - axes, drawn.end(), 1);
    Array uniform(drawn);
    rand(drawn, f32, {}, Generator(5)).copy_to(uniform.values);
    row.samples.push_back({text(shape) + " with p = " + std::to_string(p),
                           {{shape}},
                           [=](const Tensors& in) { return op(in[0], p, {.generator = Generator(5)}); },
                           [=](const Arrays& in) {
                             return Array::generate(in[0].shape, [&](const Index& index) {
                               return uniform(index).real() < p ? 0.0 : in[0](index) / (1 - p);
                             });
                           }});
  };
  for (const Index& shape : shapes) add(shape, 0.375);
  for (const double p : {0.0, 1.0}) add(shapes[0], p);
  return row;
}

}  // namespace

Rows activation_rows() {
  const auto first_quadrant = [](Number z) { return z.real() >= 0 && z.imag() >= 0 ? z : 0.0; };
  return {
      real_only(leaky_relu_row("leaky_relu", leaky_relu)),
      leaky_relu_row("cleaky_relu", cleaky_relu),
      elu_row("elu", elu, Domain::real_only),
      elu_row("split_elu", split_elu, Domain::any),
      real_only(prelu_row("prelu", prelu)),
      prelu_row("cprelu", cprelu),
      real_only(gelu_row("gelu", gelu)),
      gelu_row("cgelu", cgelu),
      real_only(silu_row("silu", silu)),
      silu_row("csilu", csilu),
      real_only(softplus_row("softplus", softplus)),
      softplus_row("csoftplus", csoftplus),
      holomorphic("sigmoid", sigmoid, [](Extended z) { return 1.0L / (1.0L + std::exp(-z)); }),
      part_by_part("csigmoid", {{csigmoid, logistic}}),
      holomorphic("tanh", argand::tanh, [](Extended z) { return std::tanh(z); }),
      part_by_part("ctanh", {{argand::ctanh, [](double x) { return std::tanh(x); }}}),
      holomorphic("sin", argand::sin, [](Extended z) { return std::sin(z); }),
      holomorphic("cos", argand::cos, [](Extended z) { return std::cos(z); }),
      {"zrelu", Accuracy::smooth, unary(zrelu, first_quadrant)},
      {"cardioid", Accuracy::smooth, unary(cardioid, [](Number z) { return (1 + std::cos(std::arg(z))) * z / 2.0; })},
      dropout_row("dropout", dropout, 0, {{3, 5, 7}, {}, {0, 3}, {2, 1, 8}, {3001}}),
      dropout_row("dropout1d", dropout1d, 1, {{3, 5, 8}, {9, 3}, {0, 3, 2}}),
      dropout_row("dropout2d", dropout2d, 2, {{2, 8, 3, 2}, {7, 1, 3}}),
      dropout_row("dropout3d", dropout3d, 3, {{2, 5, 2, 1, 3}, {7, 2, 2, 2}}),
  };
}

}  // namespace argand::conformance
