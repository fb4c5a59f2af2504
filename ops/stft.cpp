// The short-time Fourier transform and its inverse, composed of framing, the FFT and overlap-add.
#include <argand/core/dry_run.hpp>
#include <argand/core/precision.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/axis_transform.hpp>
#include <argand/ops/detail/short_time.hpp>
#include <argand/ops/detail/spatial.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/ops/stft.hpp>
#include <argand/tensor/creation.hpp>
#include <argand/tensor/primitive.hpp>

#include <cmath>
#include <span>

namespace argand {

using namespace detail;

namespace {

/// The sum of the squared windows at each sample.
Tensor envelope_of(const Framing& framing, const Tensor& window, int64_t frames) {
  return overlap_add(framing.op, (window * conj(window)).real().expand({frames, -1}), framing.hop);
}

/// Throws unless every returned sample has enough weight to be divided by. The first
/// `cut` samples and those from `end` on are not returned. The envelope is periodic between its ends, so only the first
/// and last few frames are examined.
void check_invertible(Framing framing, const Synthesis& synthesis, int64_t frames, int64_t cut, int64_t end) {
  const NoGrad no_grad;
  const NoTrace no_trace;
  const int64_t hop = framing.hop;
  const int64_t skipped = std::max<int64_t>(frames - 2 * ceil_div(framing.n_fft, hop) - 2, 0);
  framing.window = synthesis.host_window;
  const Tensor window = framing.frame_window_for(zeros({}, f64));
  const Tensor envelope = envelope_of(framing, window, frames - skipped);
  const std::span weights(envelope.data<const double>(), envelope.numel());
  // Dividing by less would turn rounding errors into a signal.
  const auto peak = max(abs(window)).item<double>();
  const double least = 1e-11 * peak * peak;
  // Rounding the spectrum adds noise all over each frame, in proportion to the window's root mean square. A sample gets
  // that noise over the root of its weight, and 16 bits have few digits to spare.
  constexpr double most_noise_gain = 8;
  const double mean_square = mean(pow(abs(window), 2)).item<double>();
  const double least_for_dtype = is_16_bit(synthesis.stored) ? mean_square / (most_noise_gain * most_noise_gain) : 0;
  std::optional<int64_t> first_noisy;
  const int64_t middle = framing.n_fft + hop;
  for (int64_t i = cut; i < std::ssize(weights); ++i) {
    const int64_t sample = i < middle ? i : i + skipped * hop;
    if (sample >= end) break;
    if (!first_noisy && weights[i] < least_for_dtype) first_noisy = sample;
    if (weights[i] > least) continue;
    fail(framing.op,
         "the window cannot be inverted: with {} samples and hop_length {}, the squared windows add up to {:.3g} at "
         "sample {}; use a smaller hop_length, {}or a window without zeros",
         framing.win_length(), hop, weights[i], sample - cut,
         !framing.center ? "center = true, " : (sample > cut + (frames - 1) * hop ? "a shorter length, " : ""));
  }
  if (first_noisy) {
    const bool at_end = framing.center && *first_noisy > cut + (frames - 1) * hop;
    fail(framing.op,
         "a {} spectrum is too coarse: with a window of {} samples and hop_length {}, its rounding would be magnified "
         "over {} times at sample {}; {}use a smaller hop_length, or keep the spectrum in 32 bits",
         synthesis.stored, framing.win_length(), hop, most_noise_gain, *first_noisy - cut,
         at_end ? "pad the signal to a multiple of hop_length before the transform, "
                : (framing.center ? "" : "set center = true, "));
  }
}

template <class Options>
Framing framing_of(std::string_view op, const Tensor& x, int64_t n_fft, const Options& options) {
  const int64_t length = checked_win_length(op, n_fft, options.win_length, options.window);
  return {op, n_fft, options.hop_length.value_or(std::max<int64_t>(n_fft / 4, 1)),
          options.window.defined() ? options.window : ones({length}, real_dtype(widened(x.dtype())), x.device()),
          options.center};
}

}  // namespace

int64_t detail::checked_bins(const Framing& framing, DType signal, const std::optional<bool>& onesided) {
  const bool real = !is_complex(signal) && !is_complex(framing.window.dtype());
  if (!real && onesided.value_or(false)) {
    fail<TypeError>(framing.op, "onesided would drop half the spectrum of a {} signal with a {} window; leave it unset",
                    signal, framing.window.dtype());
  }
  return onesided.value_or(real) ? framing.n_fft / 2 + 1 : framing.n_fft;
}

Tensor detail::transform_frames(const Framing& framing, const Tensor& frames, int64_t bins, double scale, DType dtype) {
  const Tensor window = framing.frame_window_for(frames);
  const bool plain = framing.has_plain_window();
  const int last = frames.dim() - 1;
  Shape order = row_major_order(frames.dim());
  std::swap(order[last - 1], order[last]);
  return transform_axis(
             framing.op, plain ? frames : frames * window,
             {.dim = last, .length = framing.n_fft, .outputs = bins, .dtype = complex_dtype(dtype), .scale = scale},
             order, plain ? window : Tensor())
      .transpose(-2, -1);
}

Tensor detail::inverse_stft(const Framing& framing, const Tensor& spectra, const Synthesis& synthesis) {
  const std::string_view op = framing.op;
  const int64_t n_fft = framing.n_fft;
  if (!is_complex(spectra.dtype())) {
    fail<TypeError>(op, "a complex spectrum is needed, not {}; magnitudes lack the phase, which polar() adds",
                    spectra.dtype());
  }
  if (spectra.dim() < 2 || spectra.size(-1) == 0) {
    fail(op, "the input must be [..., bins, frames] with at least one frame, but has shape {}", spectra.shape());
  }
  const bool onesided = synthesis.onesided.value_or(spectra.size(-2) != n_fft);
  if (spectra.size(-2) != (onesided ? n_fft / 2 + 1 : n_fft)) {
    fail(op, "n_fft {} gives {} bins on one side and {} on both, but the {} input (shape {}) has {}", n_fft,
         n_fft / 2 + 1, n_fft, onesided ? "one-sided" : "two-sided", spectra.shape(), spectra.size(-2));
  }
  const bool complex = synthesis.return_complex;
  if (complex && onesided) fail(op, "return_complex needs all {} bins, but the input is one-sided", n_fft);
  if (!complex) require_real(op, framing.window.dtype(), "a complex window needs return_complex");
  if (synthesis.length && *synthesis.length < 0)
    fail(op, "the length cannot be negative, but is {}", *synthesis.length);

  const int64_t count = spectra.size(-1);
  const int64_t reached = windows_span(op, count, n_fft, framing.hop);
  const int64_t cut = framing.center ? n_fft / 2 : 0;
  const int64_t length = checked_multiply(op, synthesis.length.value_or(reached - 2 * cut), 1);
  const int64_t end = std::min(cut + length, reached);
  const Tensor given = framing.frame_window_for(spectra);
  if (!is_dry_run()) check_invertible(framing, synthesis, count, cut, end);
  // With a peak of 1, the window can be squared. The peak stays a tensor, so that a trace holds for any window.
  const Tensor peak = max(abs(given.detach()));
  const Tensor unit_window = given / peak;
  const Tensor window = unit_window / peak;

  const Tensor rows = (complex || onesided ? spectra : spectra.slice(-2, 0, n_fft / 2 + 1)).transpose(-2, -1);
  const bool plain = framing.has_plain_window();
  const Tensor frames = transform_axis(op, rows,
                                       {.dim = rows.dim() - 1,
                                        .length = n_fft,
                                        .outputs = n_fft,
                                        .dtype = with_domain(widened(rows.dtype()), complex),
                                        .inverse = true,
                                        .scale = synthesis.scale,
                                        .mirrored = !complex},
                                       row_major_order(rows.dim()), plain ? window : Tensor());
  const Tensor sums = overlap_add(op, plain ? frames : frames * conj(window), framing.hop);
  Tensor signal = sums.slice(-1, cut, end) / envelope_of(framing, unit_window, count).slice(-1, cut, end);
  if (end - cut < length) signal = pad(signal, {0, length - (end - cut)});
  return signal.to(with_domain(spectra.dtype(), complex));
}

Tensor stft(const Tensor& x, int64_t n_fft, const StftOptions& options) {
  const Tensor signal = as_signal("stft", x);
  const Framing framing = framing_of("stft", signal, n_fft, options);
  return transform_frames(framing, framing.frames_of(signal, options.pad_mode),
                          checked_bins(framing, signal.dtype(), options.onesided),
                          options.normalized ? 1 / std::sqrt(static_cast<double>(n_fft)) : 1, signal.dtype());
}

Tensor istft(const Tensor& x, int64_t n_fft, const IstftOptions& options) {
  const Tensor spectra = as_signal("istft", x);
  const Framing framing = framing_of("istft", spectra, n_fft, options);
  const auto length = static_cast<double>(n_fft);
  return inverse_stft(
      framing, spectra,
      {options.onesided, options.length, options.return_complex, 1 / (options.normalized ? std::sqrt(length) : length),
       options.window.defined() ? options.window.detach().to(Device::cpu()) : ones({framing.win_length()}), x.dtype()});
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(StftOptions& o) {
  return {{"hop_length", o.hop_length}, {"win_length", o.win_length}, {"window", o.window},    {"center", o.center},
          {"pad_mode", o.pad_mode},     {"normalized", o.normalized}, {"onesided", o.onesided}};
}

template <>
Members members_of(IstftOptions& o) {
  return {{"hop_length", o.hop_length}, {"win_length", o.win_length},        {"window", o.window},
          {"center", o.center},         {"normalized", o.normalized},        {"onesided", o.onesided},
          {"length", o.length},         {"return_complex", o.return_complex}};
}

void list_stft(Table& table) {
  table.add<Tensor(const Tensor&, int64_t, const StftOptions&)>("stft", stft, {"input", "n_fft"});
  table.add<Tensor(const Tensor&, int64_t, const IstftOptions&)>("istft", istft, {"input", "n_fft"});
}

}  // namespace argand::table
