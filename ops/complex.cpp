// The parts and the polar form of complex numbers.
#include <argand/kernels/copy.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/chain_rule.hpp>
#include <argand/ops/detail/distances.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/tensor/apply.hpp>

namespace argand {

using namespace detail;

namespace {

constexpr std::string_view needs_real_parts = "both operands must be real";

constexpr Pointwise conj_op{.name = "conj",
                            .formula = Formula::Conjugate,
                            .gradient = [](const Terms& z) { return Gradients{conj(z.grad())}; },
                            .save = save_nothing};

Gradients modulus_gradient(const Terms& z) { return {abs_gradient(z.grad(), z[0])}; }
constexpr Pointwise abs_op{.name = "abs",
                           .formula = Formula::Abs,
                           .yields = Yields::real,
                           .keeps_integers = true,
                           .gradient = modulus_gradient};
constexpr Pointwise wide_abs_op{
    .name = "wide_abs", .formula = Formula::Abs, .yields = Yields::loss, .gradient = modulus_gradient};

// The angle and the sign of a real number are piecewise constant.

Gradients phase_gradient(const Terms& z) {
  return {is_complex(z[0].dtype()) ? angle_gradient(z.grad(), z[0]) : Tensor()};
}
constexpr Pointwise angle_op{
    .name = "angle", .formula = Formula::Angle, .yields = Yields::real, .gradient = phase_gradient};

/// Only the angle matters, and it gets the part of the cotangent that points across z.
Gradients sgn_gradient(const Terms& z) {
  return {is_complex(z[0].dtype()) ? angle_gradient(chain(z.grad(), sgn(z[0])).imag(), z[0]) : Tensor()};
}
constexpr Pointwise sgn_op{.name = "sgn", .formula = Formula::Sgn, .keeps_integers = true, .gradient = sgn_gradient};

constexpr Pointwise complex_op{.name = "complex",
                               .formula = Formula::MakeComplex,
                               .yields = Yields::complex,
                               .real_only = needs_real_parts,
                               .gradient = [](const Terms& x) { return Gradients{x.grad().real(), x.grad().imag()}; },
                               .save = save_nothing};

Gradients polar_gradient(const Terms& x) {
  const Tensor turned_back = chain(x.grad(), polar(1, x[1]));
  return {turned_back.real(), x.needs(1) ? chain(turned_back.imag(), x[0]) : Tensor()};
}
constexpr Pointwise polar_op{.name = "polar",
                             .formula = Formula::Polar,
                             .yields = Yields::complex,
                             .real_only = needs_real_parts,
                             .gradient = polar_gradient};

// The next two are each other's adjoints.

struct ComplexToChannels {
  static constexpr std::string_view name = "complex_to_channels";
  int64_t dim = 1;
  Fields fields() { return {{"dim", dim}}; }

  TensorSpec infer(const Inputs& in) const {
    const View& z = in.view(0);
    if (!is_complex(z.dtype)) {
      fail<TypeError>(in.op(), "a complex dtype is needed, not {}; use complex(x, 0) for zero imaginary parts",
                      z.dtype);
    }
    TensorSpec spec = TensorSpec::like(z, real_dtype(z.dtype));
    spec.shape[checked_dim(in.op(), dim, z.rank())] *= 2;
    return spec;
  }
  void run(const Inputs& in, const Tensor& out) const {
    const View& z = in.view(0);
    const int axis = checked_dim(in.op(), dim, z.rank());
    const int64_t channels = z.shape[axis];
    for (const int i : {0, 1}) kernels::copy(z.plane(i), view_of(out).slice(axis, i * channels, channels));
  }
  Gradients gradient(const GradientContext& back) const { return {channels_to_complex(back.grad(), dim)}; }
};

struct ChannelsToComplex {
  static constexpr std::string_view name = "channels_to_complex";
  int64_t dim = 1;
  Fields fields() { return {{"dim", dim}}; }

  TensorSpec infer(const Inputs& in) const {
    const View& x = in.view(0);
    require_floating(in.op(), x.dtype);
    require_real(in.op(), x.dtype, "complex_to_channels goes the other way");
    TensorSpec spec = TensorSpec::like(x, complex_dtype(x.dtype));
    int64_t& channels = spec.shape[checked_dim(in.op(), dim, x.rank())];
    if (channels % 2 != 0) fail(in.op(), "dimension {} must have an even size, but the shape is {}", dim, x.shape);
    channels /= 2;
    return spec;
  }
  void run(const Inputs& in, const Tensor& out) const {
    const View& x = in.view(0);
    const int axis = checked_dim(in.op(), dim, x.rank());
    const int64_t channels = x.shape[axis] / 2;
    kernels::elementwise(Formula::MakeComplex, {x.slice(axis, 0, channels), x.slice(axis, channels, channels)},
                         view_of(out));
  }
  Gradients gradient(const GradientContext& back) const { return {complex_to_channels(back.grad(), dim)}; }
};

}  // namespace

Tensor conj(const Tensor& z) {
  return is_complex(view_of("conj", z).dtype) ? pointwise<conj_op>("conj", {z}) : z.clone();
}

Tensor abs(const Tensor& z) { return pointwise<abs_op>("abs", {z}); }
Tensor detail::wide_modulus(std::string_view op, const Tensor& z) { return pointwise<wide_abs_op>(op, {z}); }
Tensor angle(const Tensor& z) { return pointwise<angle_op>("angle", {z}); }
Tensor sgn(const Tensor& z) { return pointwise<sgn_op>("sgn", {z}); }
Tensor complex(const Operand& real, const Operand& imag) { return pointwise<complex_op>("complex", {real, imag}); }
Tensor polar(const Operand& abs, const Operand& angle) { return pointwise<polar_op>("polar", {abs, angle}); }

Tensor complex_to_channels(const Tensor& z, int64_t dim) {
  return apply("complex_to_channels", ComplexToChannels{dim}, z);
}
Tensor channels_to_complex(const Tensor& x, int64_t dim) {
  return apply("channels_to_complex", ChannelsToComplex{dim}, x);
}

}  // namespace argand

namespace argand::table {

void list_complex(Table& table) {
  table.add("conj", conj, {"input"}).summarize("The conjugate, as a new tensor and not a view.");
  table.add("abs", abs, {"input"});
  table.add("angle", angle, {"input"});
  table.add("sgn", sgn, {"input"});
  table.add("complex", complex, {"real", "imag"});
  table.add("polar", polar, {"abs", "angle"});
  table.add<Tensor(const Tensor&, int64_t)>("complex_to_channels", complex_to_channels, {"input", {"dim", 1}})
      .summarize("A real tensor twice as long in `dim`: all the real parts, then all the imaginary ones.");
  table.add<Tensor(const Tensor&, int64_t)>("channels_to_complex", channels_to_complex, {"input", {"dim", 1}})
      .summarize("The reverse of `complex_to_channels`.");
}

}  // namespace argand::table
