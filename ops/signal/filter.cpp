#include <argand/core/dry_run.hpp>
#include <argand/core/precision.hpp>
#include <argand/kernels/scan.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/convolution.hpp>
#include <argand/ops/detail/gather.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/fft.hpp>
#include <argand/ops/index.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/ops/signal/filter.hpp>
#include <argand/tensor/creation.hpp>

namespace argand {

using namespace detail;

namespace {

/// y[t] = sum of feedforward[k] x[t - k] + sum of feedback[k] y[t - 1 - k]. The input x is [N, filters or 1, time], and
/// the coefficients are [filters, delays], both in f64 or both in cf64.
struct DirectForm {
  static constexpr std::string_view name = "direct_form";
  bool reverse = false;
  DType dtype = f32;
  Fields fields() { return {{"reverse", reverse}, {"dtype", dtype}}; }

  TensorSpec infer(const Inputs& in) const {
    const View& x = in.view(0);
    const Shape shape{x.shape[0], in.view(1).shape[0], x.shape[2]};
    return {shape, dtype, x.device, x.broadcast_to(shape).order()};
  }
  void run(const Inputs& in, const Tensor& out) const {
    const View& y = view_of(out);
    const auto for_each_line = [&](const View& coefficients) {
      return coefficients.broadcast_to({y.shape[0], y.shape[1], coefficients.shape[1]});
    };
    kernels::scan({.terms = in.view(0).broadcast_to(y.shape),
                   .feedforward = for_each_line(in.view(1)),
                   .feedback = for_each_line(in.view(2)),
                   .output = y,
                   .dim = 2,
                   .reverse = reverse});
  }

  static void save(const Saver& save) {
    if (save.needs(1) || save.needs(2)) save.input(0);
    save.input(1);
    save.input(2);
  }
  /// The adjoint is the conjugate filter in the other direction. The coefficients' gradients are correlations with the
  /// cotangent after the feedback alone, which may magnify it greatly, so they are taken in double precision.
  Gradients gradient(const GradientContext& back) const {
    const Tensor& x = back.input(0);
    const Tensor& feedforward = back.input(1);
    const Tensor& feedback = back.input(2);
    const DType exact = promote_types(dtype, f64);
    const auto adjoint = [&](const Tensor& taps, DType as) {
      return apply(back.op(), DirectForm{!reverse, as}, back.grad(), conj(taps), conj(feedback));
    };
    Gradients gradients(3);
    if (back.needs(0)) gradients[0] = adjoint(feedforward, widened(dtype));
    if (!back.needs(1) && !back.needs(2)) return gradients;
    const Tensor cotangent = adjoint(ones({feedback.size(0), 1}, feedback.dtype(), feedback.device()), exact);
    if (back.needs(1)) {
      const Tensor signal = x.to(promote_types(x.dtype(), f64)).expand(cotangent.shape());
      gradients[1] = correlations(back.op(), cotangent, signal, feedforward.size(1));
    }
    if (back.needs(2)) {
      const Tensor y = apply(back.op(), DirectForm{reverse, exact}, x, feedforward, feedback);
      gradients[2] = correlations(back.op(), cotangent, y, feedback.size(1) + 1).slice(1, 1);
    }
    return gradients;
  }

  /// The sums of cotangent[t] conj(signal[t - k]) over the batch and time, as [filters, delays].
  Tensor correlations(std::string_view op, const Tensor& cotangent, const Tensor& signal, int64_t delays) const {
    const int64_t filters = cotangent.size(1);
    const Convolution weight_pass{.computed = kernels::ConvOperand::weight,
                                  .conjugated = kernels::ConvOperand::input,
                                  .shape = {filters, 1, delays},
                                  .stride = {1},
                                  .dilation = {1},
                                  .before = {reverse ? 0 : delays - 1},
                                  .after = {reverse ? delays - 1 : 0},
                                  .groups = filters,
                                  .accuracy = Accuracy::elementwise};
    const Tensor sums = apply(op, weight_pass, signal, cotangent, Tensor()).squeeze(1);
    return reverse ? sums : index_select(sums, 1, arange(delays - 1, -1, -1, i64, sums.device()));
  }
};

void check_lfilter_shapes(const Shape& x, const Shape& a, const Shape& b, bool batching) {
  if (x.empty()) fail("lfilter", "the waveform needs a dimension for time, but has the shape []");
  if (a.empty() || a.size() > 2 || a.size() != b.size() || (a.size() == 2 && a[0] != b[0]) || a.back() == 0 ||
      b.back() == 0) {
    fail("lfilter", "a_coeffs and b_coeffs must both be [order + 1] or both [filters, order + 1], but are {} and {}", a,
         b);
  }
  if (a.size() == 2 && batching && (x.size() < 2 || x[-2] != a[0])) {
    fail("lfilter", "with batching, {} filters need a waveform [..., {}, time], but it is {}", a[0], a[0], x);
  }
}

void require_nonzero_leading(const Tensor& leading) {
  if (is_dry_run()) return;
  if (!leading.device().is_cpu()) {
    fault_unless_zero("lfilter", sum(leading == 0), "first of a_coeffs must not be 0, but the count of such filters");
    return;
  }
  const std::vector<std::complex<double>> values = leading.to_vector<std::complex<double>>();
  if (const auto zero = std::ranges::find(values, 0.0); zero != values.end()) {
    fail("lfilter", "the first of a_coeffs must not be 0, but is in filter {}", zero - values.begin());
  }
}

}  // namespace

Tensor lfilter(const Tensor& waveform, const Tensor& a_coeffs, const Tensor& b_coeffs, const LfilterOptions& options) {
  constexpr std::string_view op = "lfilter";
  const View& x = view_of(op, waveform);
  require_floating(op, x.dtype);
  require_same_device(op, x, view_of(op, a_coeffs));
  require_same_device(op, x, view_of(op, b_coeffs));
  check_lfilter_shapes(x.shape, a_coeffs.shape(), b_coeffs.shape(), options.batching);
  const DType dtype = autocast_wide(result_dtype({waveform, a_coeffs, b_coeffs}));
  const NoAutocast no_autocast;

  const bool is_bank = a_coeffs.dim() == 2;
  const DType exact = with_domain(f64, is_complex(a_coeffs.dtype()) || is_complex(b_coeffs.dtype()));
  const Tensor a = (is_bank ? a_coeffs : a_coeffs.unsqueeze(0)).to(exact);
  const Tensor b = (is_bank ? b_coeffs : b_coeffs.unsqueeze(0)).to(exact);
  const Tensor leading = a.slice(1, 0, 1);
  require_nonzero_leading(leading.detach());

  const bool is_paired = is_bank && options.batching;
  const Shape batch = part(x.shape, 0, x.rank() - (is_paired ? 2 : 1));
  const int64_t length = x.shape.back();
  const Tensor lines = waveform.reshape({product(batch), is_paired ? a.size(0) : 1, length});
  return apply(op, DirectForm{.dtype = dtype}, lines, b / leading, a.slice(1, 1) / -leading)
      .reshape(joined(batch, is_bank ? Shape{a.size(0), length} : Shape{length}));
}

Tensor hilbert(const Tensor& x, const HilbertOptions& options) {
  constexpr std::string_view op = "hilbert";
  const View& view = view_of(op, x);
  require_floating(op, view.dtype);
  require_real(op, view.dtype, "take its real part");
  const int dim = checked_dim(op, options.dim, view.rank());
  const int64_t n = options.n.value_or(view.shape[dim]);
  if (n < 1) fail(op, "the length must be positive, but is {} for the shape {}", n, view.shape);
  const DType dtype = complex_dtype(autocast_wide(view.dtype));
  Tensor signal = x.to(widened(view.dtype)).slice(dim, 0, n);
  if (n > view.shape[dim]) signal = pad(signal.transpose(dim, -1), {0, n - view.shape[dim]}).transpose(dim, -1);
  // The inverse ignores the imaginary parts of the first and the Nyquist bin, which is all that is left of those.
  const Tensor quadrature = irfft(rfft(signal, {.dim = dim}) * std::complex(0.0, -1.0), {.n = n, .dim = dim});
  return complex(signal, quadrature).to(dtype);
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(LfilterOptions& o) {
  return {{"batching", o.batching}};
}

template <>
Members members_of(ResampleOptions& o) {
  return {{"lowpass_filter_width", o.lowpass_filter_width},
          {"rolloff", o.rolloff},
          {"resampling_method", o.resampling_method},
          {"beta", o.beta}};
}

template <>
Members members_of(HilbertOptions& o) {
  return {{"n", o.n}, {"dim", o.dim}};
}

void list_filter(Table& table) {
  table.add("lfilter", lfilter, {"waveform", "a_coeffs", "b_coeffs"});
  table
      .add<Tensor(const Tensor&, int64_t, int64_t, const ResampleOptions&)>("resample", resample,
                                                                            {"waveform", "orig_freq", "new_freq"})
      .summarize("Changes the sample rate along the last dimension, as torchaudio does, for complex signals too.");
  table.add("hilbert", hilbert, {"input"}).summarize("The analytic signal of a real one, as in SciPy.");
}

}  // namespace argand::table
