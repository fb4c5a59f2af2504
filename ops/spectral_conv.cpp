// The spectral convolution of a Fourier neural operator: a transform to the lowest modes, a matrix product for each
// mode, and a transform back.
#include <argand/kernels/copy.hpp>
#include <argand/kernels/elementwise.hpp>
#include <argand/kernels/gemm.hpp>
#include <argand/kernels/runtime.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/low_modes.hpp>
#include <argand/ops/detail/pointwise.hpp>
#include <argand/ops/detail/spatial.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/detail/weighted.hpp>
#include <argand/ops/spectral_conv.hpp>
#include <argand/tensor/apply.hpp>

namespace argand {

using namespace detail;

namespace {

using Scaling = LowModes::Scaling;

Shape axes_of(const Shape& shape) { return part(shape, 2, shape.size()); }

/// [rows, columns, modes...] as a batch of matrices [modes..., rows, columns].
View matrices(const View& view) { return view.permute(joined(axes_of(row_major_order(view.rank())), {0, 1})); }
View transposed_matrices(const View& view) { return matrices(view.transpose(0, 1)); }

/// The products between the input's modes X [N, in, ...], the weight W [out, in, ...] and the output's modes Y
/// [N, out, ...]. Each pass makes one of the three from the other two, and the passes are each other's gradients.
struct MixModes {
  enum class Pass : std::uint8_t {
    /// Y = X W^T + bias, from X, W and an optional bias.
    output,
    /// X = Y conj(W), from Y and W.
    input,
    /// W = Y^T conj(X), from Y and X. Modes that the grid lacks are zero.
    weight,
  };

  static constexpr std::string_view name = "mix_modes";
  LowModes modes{};
  Accuracy accuracy{};
  Pass pass = Pass::output;
  /// The result of the weight's pass. Its device is not read.
  TensorSpec weight{};
  Fields fields() {
    return modes.fields_and({{"accuracy", accuracy},
                             {"pass", pass},
                             {"weight_shape", weight.shape},
                             {"weight_dtype", weight.dtype},
                             {"weight_order", weight.order}});
  }

  TensorSpec infer(const Inputs& in) const {
    const View& a = in.view(0);
    if (pass == Pass::weight) return {weight.shape, weight.dtype, a.device, weight.order};
    const int64_t channels = in.view(1).shape[pass == Pass::output ? 0 : 1];
    return {joined({a.shape[0], channels}, modes.kept), modes.dtype, a.device, modes.order()};
  }
  void run(const Inputs& in, const Tensor& out) const {
    const View& result = view_of(out);
    const View c = pass == Pass::weight ? modes.kept_of(result) : result;
    const View b = pass == Pass::weight ? in.view(1) : modes.kept_of(in.view(1));
    if (c.shape != result.shape) kernels::fill(result, 0);
    kernels::gemm({.a = pass == Pass::weight ? transposed_matrices(in.view(0)) : matrices(in.view(0)),
                   .b = pass == Pass::output ? transposed_matrices(b) : matrices(b),
                   .c = matrices(c),
                   .conjugate_b = pass != Pass::output,
                   .accuracy = accuracy});
    if (!in[2].defined()) return;
    // A constant has only frequency 0, so the bias needs no pass over the fields.
    const View constant = modes.constant_of(result);
    kernels::elementwise(kernels::Formula::Add, {constant, in.view(2)}, constant);
  }
  static void save(const Saver& save) { save_factors(save); }
  Gradients gradient(const GradientContext& back) const {
    // The cotangent takes the place of the result among X, W and Y.
    const auto by = [&](std::size_t input, Pass other, const Tensor& a, const Tensor& b) {
      return apply(back.op(),
                   MixModes{modes, accuracy, other, other == Pass::weight ? back.input_spec(input) : TensorSpec()}, a,
                   b, Tensor());
    };
    const Tensor& grad = back.grad();
    Gradients gradients(3);
    if (back.needs(0)) {
      const Tensor& second = back.input(1);
      gradients[0] = pass == Pass::weight ? by(0, Pass::output, second, grad)
                                          : by(0, pass == Pass::output ? Pass::input : Pass::output, grad, second);
    }
    if (back.needs(1)) {
      const Tensor& first = back.input(0);
      gradients[1] = pass == Pass::output ? by(1, Pass::weight, grad, first)
                                          : by(1, pass == Pass::input ? Pass::weight : Pass::input, first, grad);
    }
    if (back.needs(2)) gradients[2] = modes.constant_of(grad);
    return gradients;
  }
};

/// The weight with a channel dimension innermost, as the products want it. A layer stores its own that way.
Tensor with_packed_matrices(const Tensor& weight, const LowModes& modes) {
  if (view_of(weight).order().back() < 2) return weight;
  // If the channel dimensions keep their order, this copy and that of the gradient are plain transpositions, which are
  // several times as fast as other permutations.
  const View& view = view_of(weight);
  if (view.strides[0] < view.strides[1]) return with_packed_matrices(weight.transpose(0, 1), modes).transpose(0, 1);
  const int axes = modes.axes();
  return weight.permute(modes.order()).contiguous().permute(joined({axes, axes + 1}, row_major_order(axes)));
}

/// The operands are checked and batched. The filter is one-sided if the result is real.
Tensor filtered(std::string_view op, const Tensor& x, const Tensor& weight, const Tensor& bias, DType dtype) {
  const View& input = view_of(x);
  const LowModes modes = LowModes::within(axes_of(input.shape), axes_of(weight.shape()), !is_complex(dtype),
                                          complex_dtype(widened(dtype)));
  const Tensor filter = with_packed_matrices(weight, modes);
  const Tensor mixed = apply(op, MixModes{modes, accuracy()}, modes.analyse(op, x, Scaling::mean), filter, bias);
  return modes.synthesise(op, mixed, Scaling::sum, dtype, input.order());
}

Tensor filtered_part_by_part(std::string_view op, const Tensor& x, const Tensor& weight, const Tensor& bias,
                             DType precision) {
  const Tensor z = x.to(complex_dtype(x.dtype()));
  // The two shares of the weight's gradient must not be rounded before they are added.
  const Tensor wide = weight.to(widened(weight.dtype()));
  const bool has_imaginary_bias = bias.defined() && is_complex(bias.dtype());
  return complex(filtered(op, z.real(), wide, bias.defined() ? bias.real() : bias, precision),
                 filtered(op, z.imag(), wide, has_imaginary_bias ? bias.imag() : Tensor(), precision));
}

Tensor spectral_conv(std::string_view op, int axes, const Tensor& x, const Tensor& weight, const Tensor& bias,
                     const SpectralConvOptions& options) {
  const bool unbatched = is_unbatched(op, x, axes);
  const Shape& shape = view_of(op, weight).shape;
  if (shape.size() != axes + 2 || product(axes_of(shape)) == 0) {
    fail(op, "the weight must be [out, in] and a positive count of modes for each of {} axes, but has shape {}", axes,
         shape);
  }
  if (const int64_t channels = x.size(-1 - axes); channels != shape[1]) {
    fail(op, "the input has {} channels (shape {}) but the weight expects {} (shape {})", channels, x.shape(), shape[1],
         shape);
  }
  DType precision = real_dtype(weighted_dtype(op, x, weight, bias, shape[0]));
  // The transforms read any dtype, so casting the operands would only cost time and digits.
  if (precision != f64) precision = autocast_precision().value_or(precision);

  const bool onesided = options.onesided.value_or(!is_complex(x.dtype()));
  const Tensor batch = unbatched ? x.unsqueeze(0) : x;
  const bool has_two_parts = is_complex(x.dtype()) || (bias.defined() && is_complex(bias.dtype()));
  const Tensor y = onesided && has_two_parts ? filtered_part_by_part(op, batch, weight, bias, precision)
                                             : filtered(op, batch, weight, bias, with_domain(precision, !onesided));
  return unbatched ? y.squeeze(0) : y;
}

}  // namespace

Tensor spectral_conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias, const SpectralConvOptions& options) {
  return spectral_conv("spectral_conv1d", 1, x, weight, bias, options);
}

Tensor spectral_conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const SpectralConvOptions& options) {
  return spectral_conv("spectral_conv2d", 2, x, weight, bias, options);
}

Tensor spectral_conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias, const SpectralConvOptions& options) {
  return spectral_conv("spectral_conv3d", 3, x, weight, bias, options);
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(SpectralConvOptions& o) {
  return {{"onesided", o.onesided}};
}

void list_spectral_conv(Table& table) {
  constexpr std::string_view summary =
      "The Fourier neural operator's layer, with a weight [out, in, modes...]. Real input is one-sided by default.";
  table.add("spectral_conv1d", spectral_conv1d, {"input", "weight", {"bias", std::nullopt}}).summarize(summary);
  table.add("spectral_conv2d", spectral_conv2d, {"input", "weight", {"bias", std::nullopt}}).summarize(summary);
  table.add("spectral_conv3d", spectral_conv3d, {"input", "weight", {"bias", std::nullopt}}).summarize(summary);
}

}  // namespace argand::table
