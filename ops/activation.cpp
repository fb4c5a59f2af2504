#include <argand/ops/activation.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/chain_rule.hpp>
#include <argand/ops/detail/table.hpp>

#include <cmath>
#include <numbers>

namespace argand {

using namespace detail;

namespace {

// The primitives. detail/pointwise.hpp says what a definition holds.

Gradients relu_gradient(const Terms& z) {
  const auto passed = [](const Tensor& grad, const Tensor& x) { return where(x <= 0, 0, grad); };
  if (!is_complex(z[0].dtype())) return {passed(z.grad(), z[0])};
  return {view_as_complex(passed(view_as_real(z.grad()), view_as_real(z[0])))};
}
constexpr Pointwise relu_op{.name = "relu", .formula = Formula::Relu, .gradient = relu_gradient};

Gradients leaky_relu_gradient(const Terms& x) {
  const Tensor is_positive = x[0] > 0;
  return {where(is_positive, x.grad(), chain(x.grad(), x[1])),
          x.needs(1) ? chain(where(is_positive, 0, x.grad()), x[0]) : Tensor()};
}
constexpr Pointwise leaky_relu_op{
    .name = "leaky_relu", .formula = Formula::LeakyRelu, .yields = Yields::activation, .gradient = leaky_relu_gradient};

/// The operands are x and alpha. The exponent is kept from overflowing on the side that is not taken.
Gradients elu_gradient(const Terms& x) {
  const Tensor is_positive = x[0] > 0;
  return {chain(x.grad(), where(is_positive, 1, x[1] * exp(where(is_positive, 0, x[0]))))};
}
constexpr Pointwise elu_op{.name = "elu", .formula = Formula::Elu, .gradient = elu_gradient};

/// Keeps an infinity from meeting a factor that has underflowed to 0. Beyond this bound, the slopes of gelu and silu
/// are constant in every dtype.
Tensor held(const Tensor& x) { return clamp(x, -2000, 2000); }

Gradients gelu_slope_gradient(const Terms& x) {
  constexpr double peak_density = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  const Tensor square = pow(held(x[1]), 2);
  return {Tensor(), chain(x.grad(), peak_density * (2 - square) * exp(-0.5 * square))};
}
/// The derivative of gelu, for the operands 1 and x. Only the gradient kernel knows the normal distribution function.
constexpr Pointwise gelu_slope_op{.name = "gelu_slope",
                                  .formula = Formula::Gelu,
                                  .gradient = gelu_slope_gradient,
                                  .save = save_operands,
                                  .run = run_gradient_kernel};

Gradients gelu_gradient(const Terms& x) { return {chain(x.grad(), pointwise<gelu_slope_op>("gelu", {1, x[0]}))}; }
constexpr Pointwise gelu_op{.name = "gelu", .formula = Formula::Gelu, .gradient = gelu_gradient};

/// The derivative of x sigmoid(u(x)), given u and x u'(x).
Tensor gated_slope(const Tensor& u, const Tensor& stretch) { return sigmoid(u) * (1 + stretch * sigmoid(-u)); }

Gradients gelu_tanh_gradient(const Terms& terms) {
  const Tensor x = held(terms[0]);
  const Tensor linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi * x;
  const Tensor cubic = 0.044715 * pow(x, 2) * linear;
  return {chain(terms.grad(), gated_slope(linear + cubic, linear + 3 * cubic))};
}
constexpr Pointwise gelu_tanh_op{.name = "gelu_tanh", .formula = Formula::GeluTanh, .gradient = gelu_tanh_gradient};

Gradients silu_gradient(const Terms& x) { return {chain(x.grad(), gated_slope(x[0], held(x[0])))}; }
constexpr Pointwise silu_op{.name = "silu", .formula = Formula::Silu, .gradient = silu_gradient};

/// The operands are x, beta and the threshold.
Gradients softplus_gradient(const Terms& x) {
  const Tensor scaled = x[0] * x[1];
  return {chain(x.grad(), where(scaled > x[2], 1, sigmoid(scaled)))};
}
constexpr Pointwise softplus_op{
    .name = "softplus", .formula = Formula::Softplus, .yields = Yields::wide, .gradient = softplus_gradient};

Gradients sigmoid_gradient(const Terms& z) { return {chain_sigmoid(z.grad(), z[0])}; }
constexpr Pointwise sigmoid_op{.name = "sigmoid", .formula = Formula::Sigmoid, .gradient = sigmoid_gradient};

Gradients tanh_gradient(const Terms& z) { return {chain_tanh(z.grad(), z[0])}; }
constexpr Pointwise tanh_op{.name = "tanh", .formula = Formula::Tanh, .gradient = tanh_gradient};

Gradients sin_gradient(const Terms& z) { return {chain(z.grad(), cos(z[0]))}; }
constexpr Pointwise sin_op{.name = "sin", .formula = Formula::Sin, .gradient = sin_gradient};

Gradients cos_gradient(const Terms& z) { return {chain(z.grad(), -sin(z[0]))}; }
constexpr Pointwise cos_op{.name = "cos", .formula = Formula::Cos, .gradient = cos_gradient};

/// Where modrelu is not 0, it is z + bias sgn(z).
Gradients modrelu_gradient(const Terms& terms) {
  const Tensor& z = terms[0];
  const Tensor& bias = terms[1];
  const Tensor passed = where(logical_or(z == 0, abs(z) + bias <= 0), 0, terms.grad());
  const Tensor turned_back = chain(passed, sgn(z));
  if (!is_complex(z.dtype())) return {passed, turned_back};
  return {passed + angle_gradient(chain(turned_back.imag(), bias), z), turned_back.real()};
}
constexpr Pointwise modrelu_op{
    .name = "modrelu", .formula = Formula::ModRelu, .yields = Yields::activation, .gradient = modrelu_gradient};

Gradients zrelu_gradient(const Terms& z) { return {where(zrelu(z[0]) == 0, 0, z.grad())}; }
constexpr Pointwise zrelu_op{.name = "zrelu", .formula = Formula::ZRelu, .gradient = zrelu_gradient};

Gradients cardioid_gradient(const Terms& z) {
  const Tensor grad = where(z[0] == 0, 0, z.grad());
  const Tensor unit = sgn(z[0]);
  const Tensor cosine = unit.real();
  const Tensor sine = unit.imag();
  // This is 1 + cos(arg z), in a form that does not cancel on the left.
  const Tensor gain = where(cosine < 0, pow(sine, 2) / (1 - cosine), 1 + cosine);
  const Tensor turn = chain(chain(grad, unit).real(), sine);
  return {0.5 * (chain(grad, gain) - chain_times(complex(0, turn), unit))};
}
constexpr Pointwise cardioid_op{.name = "cardioid", .formula = Formula::Cardioid, .gradient = cardioid_gradient};

/// `values` has one value, or one for each channel of x [N, C, ...]. The result broadcasts against x.
Tensor per_channel(std::string_view op, std::string_view name, const Tensor& values, const Tensor& x) {
  const Shape& shape = view_of(op, x).shape;
  const View& view = view_of(op, values);
  if (is_complex(view.dtype)) fail<TypeError>(op, "the {} must be real, not {}", name, view.dtype);
  const int64_t channels = shape.size() > 1 ? shape[1] : 1;
  if (view.rank() > 1 || (view.count() != 1 && view.count() != channels)) {
    fail(op, "the {} (shape {}) needs one value, or one for each channel of the [N, C, ...] input (shape {})", name,
         view.shape, shape);
  }
  Shape aligned = view.rank() == 0 ? Shape() : repeated(shape.size(), 1);
  if (aligned.size() > 1) aligned[1] = view.count();
  return values.reshape(aligned);
}

/// Applies a real primitive, to the real view if z is complex.
template <const Pointwise& Definition, class... Parameters>
Tensor part_by_part(std::string_view op, const Tensor& z, const Parameters&... parameters) {
  if (!is_complex(view_of(op, z).dtype)) return pointwise<Definition>(op, {z, parameters...});
  return view_as_complex(pointwise<Definition>(op, {view_as_real(z), parameters...}));
}

/// Refuses complex values, and names the function that takes them part by part.
Tensor real_only(std::string_view op, const Tensor& x) {
  const DType dtype = view_of(op, x).dtype;
  if (is_complex(dtype)) require_real(op, dtype, fmt::format("use c{}, which acts on each part", op));
  return x;
}

/// Applies a complex primitive that is relu on the real axis.
template <const Pointwise& Definition>
Tensor by_phase(std::string_view op, const Tensor& z) {
  return is_complex(view_of(op, z).dtype) ? pointwise<Definition>(op, {z}) : pointwise<relu_op>(op, {z});
}

Tensor leaky_relu_of_parts(std::string_view op, const Tensor& z, const LeakyReLUOptions& options) {
  const double slope = options.negative_slope;
  if (!std::isfinite(slope)) fail(op, "negative_slope must be finite, but is {}", slope);
  return part_by_part<leaky_relu_op>(op, z, slope);
}

Tensor elu_of_parts(std::string_view op, const Tensor& z, const ELUOptions& options) {
  if (!std::isfinite(options.alpha)) fail(op, "alpha must be finite, but is {}", options.alpha);
  return part_by_part<elu_op>(op, z, options.alpha);
}

Tensor prelu_of_parts(std::string_view op, const Tensor& z, const Tensor& weight) {
  Tensor slopes = per_channel(op, "weight", weight, z);
  if (is_complex(z.dtype()) && slopes.dim() == z.dim()) slopes = slopes.unsqueeze(-1);
  return part_by_part<leaky_relu_op>(op, z, slopes);
}

Tensor gelu_of_parts(std::string_view op, const Tensor& z, const GELUOptions& options) {
  return options.approximate == GELUApproximation::tanh ? part_by_part<gelu_tanh_op>(op, z)
                                                        : part_by_part<gelu_op>(op, z);
}

Tensor softplus_of_parts(std::string_view op, const Tensor& z, const SoftplusOptions& options) {
  if (!std::isfinite(options.beta) || options.beta == 0) {
    fail(op, "beta must be finite and not 0, but is {}", options.beta);
  }
  if (std::isnan(options.threshold)) fail(op, "the threshold must be a number, but is {}", options.threshold);
  return part_by_part<softplus_op>(op, z, options.beta, options.threshold);
}

}  // namespace

Tensor relu(const Tensor& x) {
  require_real("relu", view_of("relu", x).dtype, "use crelu or modrelu");
  return pointwise<relu_op>("relu", {x});
}
Tensor leaky_relu(const Tensor& x, const LeakyReLUOptions& options) {
  return leaky_relu_of_parts("leaky_relu", real_only("leaky_relu", x), options);
}
Tensor elu(const Tensor& x, const ELUOptions& options) {
  require_real("elu", view_of("elu", x).dtype, "use split_elu, which acts on each part");
  return elu_of_parts("elu", x, options);
}
Tensor prelu(const Tensor& x, const Tensor& weight) { return prelu_of_parts("prelu", real_only("prelu", x), weight); }
Tensor gelu(const Tensor& x, const GELUOptions& options) {
  return gelu_of_parts("gelu", real_only("gelu", x), options);
}
Tensor silu(const Tensor& x) { return pointwise<silu_op>("silu", {real_only("silu", x)}); }
Tensor softplus(const Tensor& x, const SoftplusOptions& options) {
  return softplus_of_parts("softplus", real_only("softplus", x), options);
}
Tensor logsigmoid(const Tensor& x) {
  require_real("logsigmoid", view_of("logsigmoid", x).dtype, "take abs() or real() first");
  // It is softplus with beta = -1 and no threshold.
  return pointwise<softplus_op>("logsigmoid", {x, -1.0, HUGE_VAL});
}

Tensor sigmoid(const Tensor& z) { return pointwise<sigmoid_op>("sigmoid", {z}); }
Tensor tanh(const Tensor& z) { return pointwise<tanh_op>("tanh", {z}); }
Tensor sin(const Tensor& z) { return pointwise<sin_op>("sin", {z}); }
Tensor cos(const Tensor& z) { return pointwise<cos_op>("cos", {z}); }

Tensor crelu(const Tensor& z) { return pointwise<relu_op>("crelu", {z}); }
Tensor cleaky_relu(const Tensor& z, const LeakyReLUOptions& options) {
  return leaky_relu_of_parts("cleaky_relu", z, options);
}
Tensor split_elu(const Tensor& z, const ELUOptions& options) { return elu_of_parts("split_elu", z, options); }
Tensor cprelu(const Tensor& z, const Tensor& weight) { return prelu_of_parts("cprelu", z, weight); }
Tensor cgelu(const Tensor& z, const GELUOptions& options) { return gelu_of_parts("cgelu", z, options); }
Tensor csilu(const Tensor& z) { return part_by_part<silu_op>("csilu", z); }
Tensor csoftplus(const Tensor& z, const SoftplusOptions& options) { return softplus_of_parts("csoftplus", z, options); }
Tensor csigmoid(const Tensor& z) { return part_by_part<sigmoid_op>("csigmoid", z); }
Tensor ctanh(const Tensor& z) { return part_by_part<tanh_op>("ctanh", z); }

Tensor modrelu(const Tensor& z, const Tensor& bias) {
  const Tensor offsets = per_channel("modrelu", "bias", bias, z);
  return pointwise<modrelu_op>("modrelu", {z, offsets});
}
Tensor zrelu(const Tensor& z) { return by_phase<zrelu_op>("zrelu", z); }
Tensor cardioid(const Tensor& z) { return by_phase<cardioid_op>("cardioid", z); }

}  // namespace argand

namespace argand::table {

template <>
Members members_of(LeakyReLUOptions& o) {
  return {{"negative_slope", o.negative_slope}};
}

template <>
Members members_of(ELUOptions& o) {
  return {{"alpha", o.alpha}};
}

template <>
Members members_of(GELUOptions& o) {
  return {{"approximate", o.approximate}};
}

template <>
Members members_of(SoftplusOptions& o) {
  return {{"beta", o.beta}, {"threshold", o.threshold}};
}

void list_activation(Table& table) {
  table.add("relu", relu, {"input"}).activation(Domain::real, "ReLU");
  table.add("leaky_relu", leaky_relu, {"input"}).activation(Domain::real, "LeakyReLU");
  table.add("elu", elu, {"input"}).activation(Domain::real, "ELU");
  table.add("prelu", prelu, {"input", "weight"}).activation(Domain::real, "PReLU");
  table.add("gelu", gelu, {"input"}).activation(Domain::real, "GELU");
  table.add("silu", silu, {"input"}).activation(Domain::real, "SiLU");
  table.add("softplus", softplus, {"input"}).activation(Domain::real, "Softplus");
  table.add("logsigmoid", logsigmoid, {"input"}).activation(Domain::real, "LogSigmoid");

  table.add("sigmoid", sigmoid, {"input"})
      .activation(Domain::holomorphic, "Sigmoid")
      .summarize("Holomorphic, with poles at the odd multiples of i pi.");
  table.add("tanh", tanh, {"input"})
      .activation(Domain::holomorphic, "Tanh")
      .summarize("Holomorphic, with poles at the odd multiples of i pi / 2.");
  table.add("sin", sin, {"input"}).activation(Domain::holomorphic, "Sin");
  table.add("cos", cos, {"input"}).activation(Domain::holomorphic, "Cos");

  table.add("crelu", crelu, {"input"}).activation(Domain::part_by_part, "CReLU");
  table.add("cleaky_relu", cleaky_relu, {"input"}).activation(Domain::part_by_part, "CLeakyReLU");
  table.add("split_elu", split_elu, {"input"}).activation(Domain::part_by_part, "SplitELU");
  table.add("cprelu", cprelu, {"input", "weight"})
      .activation(Domain::part_by_part, "CPReLU")
      .summarize("PReLU of each part. The weight is real, and serves both.");
  table.add("cgelu", cgelu, {"input"}).activation(Domain::part_by_part, "CGELU");
  table.add("csilu", csilu, {"input"}).activation(Domain::part_by_part, "CSiLU");
  table.add("csoftplus", csoftplus, {"input"}).activation(Domain::part_by_part, "CSoftplus");
  table.add("csigmoid", csigmoid, {"input"}).activation(Domain::part_by_part, "CSigmoid");
  table.add("ctanh", ctanh, {"input"}).activation(Domain::part_by_part, "CTanh");

  table.add("modrelu", modrelu, {"input", "bias"})
      .activation(Domain::modulus_or_phase, "ModReLU")
      .summarize("relu(|z| + bias) z / |z|, and 0 at 0. The real bias has one value, or one for each channel.");
  table.add("zrelu", zrelu, {"input"})
      .activation(Domain::modulus_or_phase, "ZReLU")
      .summarize("z where neither part is negative, else 0.");
  table.add("cardioid", cardioid, {"input"})
      .activation(Domain::modulus_or_phase, "Cardioid")
      .summarize("(1 + cos(arg z)) z / 2.");

  table.add<Tensor(const Tensor&, int64_t)>("softmax", softmax, {"input", "dim"});
  table.add<Tensor(const Tensor&, int64_t)>("log_softmax", log_softmax, {"input", "dim"});
}

}  // namespace argand::table
