// Arithmetic, comparisons and activations.
#include <argand/core/precision.hpp>
#include <argand/ops/activation.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/pointwise.hpp>
#include <argand/python/extension/operation.hpp>

namespace argand::python {

using namespace nb::literals;

namespace {

/// A third operand is PyTorch's alpha, which scales the second without rounding it to less than the arithmetic has.
Tensor combine_scaled(Tensor (*combine)(const Operand&, const Operand&), const Operands& in) {
  if (in.all.size() == 2) return combine(in.operand(0), in.operand(1));
  const DType dtype = detail::result_dtype({in.operand(0), in[1], in.operand(2)});
  const DType wide =
      is_floating(dtype) ? detail::with_domain(detail::widened(dtype), is_complex(in[1].dtype())) : dtype;
  return combine(in.operand(0), mul(in[1].to(wide), in.operand(2))).to(dtype);
}

void define_plain(nb::module_& module) {
  define(module, "add", [](const Operands& in) { return combine_scaled(add, in); });
  define(module, "sub", [](const Operands& in) { return combine_scaled(sub, in); });
  const Family<Tensor> unary = {{"neg", neg},           {"exp", exp},         {"log", log},
                                {"sqrt", sqrt},         {"conj", conj},       {"abs", abs},
                                {"angle", angle},       {"sgn", sgn},         {"relu", relu},
                                {"silu", silu},         {"sigmoid", sigmoid}, {"tanh", tanh},
                                {"sin", sin},           {"cos", cos},         {"crelu", crelu},
                                {"csilu", csilu},       {"ctanh", ctanh},     {"csigmoid", csigmoid},
                                {"cardioid", cardioid}, {"zrelu", zrelu},     {"logical_not", logical_not}};
  for (const auto& [name, function] : unary) {
    define(module, name, [function](const Operands& in) { return function(in[0]); });
  }
  const Family<Operand, Operand> binary = {{"mul", mul}, {"div", div},         {"pow", pow},    {"eq", eq},
                                           {"ne", ne},   {"lt", lt},           {"le", le},      {"gt", gt},
                                           {"ge", ge},   {"complex", complex}, {"polar", polar}};
  for (const auto& [name, function] : binary) {
    define(module, name, [function](const Operands& in) { return function(in.operand(0), in.operand(1)); });
  }
  const Family<Tensor, Tensor> of_two_tensors = {{"prelu", prelu},
                                                 {"cprelu", cprelu},
                                                 {"modrelu", modrelu},
                                                 {"logical_and", logical_and},
                                                 {"logical_or", logical_or}};
  for (const auto& [name, function] : of_two_tensors) {
    define(module, name, [function](const Operands& in) { return function(in[0], in[1]); });
  }
  define(module, "where", [](const Operands& in) { return where(in[0], in.operand(1), in.operand(2)); });
  define(module, "clamp", [](const Operands& in) {
    const auto bound = [&](std::size_t index) -> std::optional<Operand> {
      if (in.operand(index).is_tensor() && !in[index].defined()) return std::nullopt;
      return in.operand(index);
    };
    return clamp(in[0], bound(1), bound(2));
  });
}

}  // namespace

void define_elementwise(nb::module_& module) {
  define_plain(module);
  for (const auto& [name, function] :
       Family<Tensor, LeakyReLUOptions>{{"leaky_relu", leaky_relu}, {"cleaky_relu", cleaky_relu}}) {
    const auto run = [function](const Operands& in, double slope) {
      return function(in[0], {.negative_slope = slope});
    };
    define(module, name, run, "negative_slope"_a);
  }
  for (const auto& [name, function] : Family<Tensor, GELUOptions>{{"gelu", gelu}, {"cgelu", cgelu}}) {
    const auto run = [function](const Operands& in, const std::string& approximate) {
      return function(in[0], {parse<GELUApproximation>(in, "approximate", approximate, {"none", "tanh"})});
    };
    define(module, name, run, "approximate"_a);
  }
  for (const auto& [name, function] :
       Family<Tensor, SoftplusOptions>{{"softplus", softplus}, {"csoftplus", csoftplus}}) {
    const auto run = [function](const Operands& in, double beta, double threshold) {
      return function(in[0], {.beta = beta, .threshold = threshold});
    };
    define(module, name, run, "beta"_a, "threshold"_a);
  }
  for (const auto& [name, function] :
       Named<Tensor(const Tensor&, int64_t)>{{"softmax", softmax},
                                             {"log_softmax", log_softmax},
                                             {"complex_to_channels", complex_to_channels},
                                             {"channels_to_complex", channels_to_complex}}) {
    const auto run = [function](const Operands& in, int64_t dim) { return function(in[0], dim); };
    define(module, name, run, "dim"_a);
  }
}

}  // namespace argand::python
