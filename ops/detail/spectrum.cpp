// The primitive behind the spectrograms: transform, power, filter bank and logarithm in one kernel. Its gradients
// transform the frames again, so that only the signal is kept for them.
#include <argand/kernels/spectrum.hpp>
#include <argand/ops/detail/axis_transform.hpp>
#include <argand/ops/detail/chain_rule.hpp>
#include <argand/ops/detail/power_slope.hpp>
#include <argand/ops/detail/spectrum.hpp>
#include <argand/ops/matmul.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/apply.hpp>

#include <limits>

namespace argand::detail {
namespace {

/// Sums each band's bins by the weights in `filters`. Without them, each bin is a band.
Tensor to_bands(const Tensor& bins, const Tensor& filters) { return filters.defined() ? matmul(bins, filters) : bins; }
/// The adjoint of `to_bands`.
Tensor to_bins(const Tensor& bands, const Tensor& filters) {
  return filters.defined() ? matmul(bands, filters.transpose(-2, -1)) : bands;
}

/// The gradient of spectra X [..., bins], if `grad` [..., bands] is that of log(the sum of filters |X|^power). A band
/// whose logarithm is below `log_least` passes nothing back.
Tensor log_level_gradient(const Tensor& spectra, const Tensor& filters, const Tensor& grad, double power,
                          double log_least) {
  // Dividing by a constant keeps the powers in range, and changes the logarithm by a constant only.
  const Tensor moduli = abs(spectra.detach());
  const double tiny = moduli.dtype() == f32 ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  const Tensor unit = clamp(filters.defined() ? max(moduli, -1, {.keepdim = true}).values : moduli, tiny);
  const Tensor scaled = spectra / unit;
  const Tensor slope = power_slope(scaled, power);
  const Tensor sums = to_bands((slope * conj(scaled)).real(), filters);
  const Tensor is_clamped = log(sums.detach()) + power * log(unit) < log_least;
  const Tensor by_sums = chain_reciprocal(where(is_clamped, 0, power * grad), where(is_clamped, 1, sums));
  return chain_strong(slope, chain_reciprocal(to_bins(by_sums, filters), unit));
}

/// The same with a copy of the spectrum for each band, which is then scaled by its own peak. Beside the frame's peak,
/// a high power of a quiet band would underflow.
Tensor log_level_gradient_by_band(const Tensor& spectra, const Tensor& filters, const Tensor& grad, double power,
                                  double log_least) {
  const auto [bins, bands] = std::pair{filters.size(0), filters.size(1)};
  const Tensor rows = filters.transpose(0, 1).unsqueeze(1);
  const Tensor copies = where(rows != 0, spectra.reshape({spectra.numel() / bins, 1, 1, bins}), 0);
  const Tensor shares =
      log_level_gradient(copies, rows.transpose(1, 2), grad.reshape({copies.size(0), bands, 1, 1}), power, log_least);
  return sum(shares, 1).reshape(spectra.shape());
}

/// The inputs are the frames, the window and the filters.
struct Spectrum : SpectrumSettings {
  static constexpr std::string_view name = "spectrum";
  Fields fields() {
    return {{"length", length},         {"scale", scale}, {"bins", bins},  {"power", power},
            {"log_factor", log_factor}, {"least", least}, {"dtype", dtype}};
  }

  kernels::SpectrumProblem problem(const Tensor& frames, const Tensor& window, const Tensor& filters,
                                   const Tensor& levels) const {
    return {.frames = view_of(frames),
            .window = view_of(window),
            .length = length,
            .scale = scale,
            .bins = bins,
            .power = power,
            .filters = view_of(filters),
            .log_factor = log_factor,
            .least = least,
            .levels = view_of(levels).transpose(levels.dim() - 2, levels.dim() - 1)};
  }

  TensorSpec infer(const Inputs& in) const {
    const View& frames = in.view(0);
    const int64_t bands = in[2].defined() ? in.view(2).shape[1] : bins;
    return {joined(part(frames.shape, 0, frames.rank() - 2), {bands, frames.shape[-2]}), dtype, frames.device};
  }
  void run(const Inputs& in, const Tensor& out) const { kernels::spectrum(problem(in[0], in[1], in[2], out)); }
  static void save(const Saver& save) {
    const std::string_view op = save.inputs().op();
    if (save.needs(1)) fail<GradientError>(op, "a window that the kernel applies gets no gradient");
    if (save.needs(2)) fail<GradientError>(op, "the filter bank gets no gradient; to train one, use matmul");
    save.all_inputs();
  }

  Gradients fused_gradient(const GradientContext& back) const {
    const Tensor& frames = back.input(0);
    Tensor result = allocate(back.op(), frames.shape(), frames.dtype(), frames.device());
    kernels::SpectrumProblem backward = problem(frames, back.input(1), back.input(2), back.grad());
    backward.gradient = view_of(result);
    kernels::spectrum(backward);
    return {std::move(result), {}, {}};
  }

  Gradients gradient(const GradientContext& back) const {
    const Tensor& frames = back.input(0);
    const Tensor& window = back.input(1);
    const DType wide = widened(frames.dtype());
    const Tensor filters = back.input(2).defined() ? back.input(2).to(real_dtype(wide)) : Tensor();
    const Tensor grad = back.grad().transpose(-2, -1).to(real_dtype(wide));
    // As in the kernel, the spectra are divided by a headroom that keeps them finite.
    const double headroom = problem(frames, window, filters, back.grad()).headroom();
    const int last = frames.dim() - 1;
    const Shape order = row_major_order(frames.dim());
    const Tensor spectra = transform_axis(
        back.op(), frames, {last, length, bins, complex_dtype(wide), false, scale / headroom}, order, window);
    Tensor by_spectra;
    if (log_factor == 0) {
      const double factor = power * std::pow(headroom, power);
      by_spectra = chain_strong(power_slope(spectra, power), to_bins(grad * factor, filters));
    } else {
      const auto rule = filters.defined() && power > 2 ? log_level_gradient_by_band : log_level_gradient;
      by_spectra = rule(spectra, filters, grad * log_factor, power, std::log(least) - power * std::log(headroom));
    }
    const AxisTransform adjoint{last, length, frames.size(-1), wide, true, scale / headroom};
    return {transform_axis(back.op(), by_spectra, adjoint, order, window), {}, {}};
  }
};

}  // namespace

Tensor spectrum_levels(std::string_view op, const SpectrumSettings& settings, const Tensor& frames,
                       const Tensor& window, const Tensor& filters) {
  return apply(op, Spectrum{settings}, frames, window, filters);
}

}  // namespace argand::detail
