// Polyphase resampling. With the rates in lowest terms, a *period* of `inputs` samples gives `outputs`, each with the
// taps of its own *phase*. One matrix for all phases would have inputs x outputs entries, nearly all zero. So the
// phases are taken in groups, each of which reads only the inputs near it.
#include <argand/core/dry_run.hpp>
#include <argand/core/precision.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/conv.hpp>
#include <argand/ops/index.hpp>
#include <argand/ops/matmul.hpp>
#include <argand/ops/signal/filter.hpp>
#include <argand/tensor/autocast.hpp>
#include <argand/tensor/creation.hpp>
#include <argand/tensor/impl.hpp>

#include <limits>
#include <numbers>
#include <numeric>

namespace argand {

using namespace detail;

namespace {

constexpr std::string_view resample_name = "resample";

/// A windowed sinc, as a function of the distance in zero crossings.
class WindowedSinc {
 public:
  explicit WindowedSinc(const ResampleOptions& options)
      : crossings_(static_cast<double>(options.lowpass_filter_width)),
        is_kaiser_(options.resampling_method == ResamplingMethod::sinc_interp_kaiser),
        beta_(std::abs(options.beta.value_or(default_beta))) {
    if (!is_kaiser_) return;
    if (!(beta_ <= 700)) fail(resample_name, "beta must lie between -700 and 700, but its size is {}", beta_);
    peak_ = std::cyl_bessel_i(0.0, beta_);
  }

  double operator()(double distance) const {
    if (distance == 0) return 1;
    const double place = distance / crossings_;
    if (std::abs(place) >= 1) return 0;
    const double window = is_kaiser_ ? std::cyl_bessel_i(0.0, beta_ * std::sqrt(1 - place * place)) / peak_
                                     : (1 + std::cos(std::numbers::pi * place)) / 2;
    return window * std::sin(std::numbers::pi * distance) / (std::numbers::pi * distance);
  }

 private:
  /// This is torchaudio's.
  static constexpr double default_beta = 14.769656459379492;

  double crossings_;
  bool is_kaiser_;
  double beta_;
  double peak_ = 1;
};

class Polyphase {
 public:
  Polyphase(int64_t inputs, int64_t outputs, int64_t length, const ResampleOptions& options)
      : sinc_(options),
        inputs_(inputs),
        outputs_(outputs),
        cutoff_(options.rolloff * std::min(1.0, static_cast<double>(outputs) / static_cast<double>(inputs))),
        // Taps beyond the signal's length would meet only padding.
        reach_(static_cast<int64_t>(std::min(std::ceil(static_cast<double>(options.lowpass_filter_width) / cutoff_),
                                             static_cast<double>(length)))),
        results_(ceil_div(checked_multiply(resample_name, length, outputs), inputs)),
        periods_(ceil_div(results_, outputs)),
        phases_(std::min(outputs, results_)),
        // A group then spans two lengths of the sinc, so a third of its taps are in use.
        group_phases_(std::min(ceil_div(4 * reach_ * outputs, inputs), phases_)),
        groups_(ceil_div(phases_, group_phases_)),
        span_(ceil_div((group_phases_ - 1) * inputs, outputs) + 2 * reach_ + 1) {}

  /// Maps [N, length] to [N, results].
  Tensor operator()(const Tensor& x) const {
    const int64_t needed = (periods_ - 1) * inputs_ + first_input(groups_ - 1) + span_;
    const Tensor padded = pad(x, {reach_, std::max<int64_t>(needed - reach_ - x.size(1), 0)});
    const Tensor weights = taps().to(real_dtype(x.dtype())).to(x.device());
    const Tensor periods =
        groups_ == 1 ? by_convolution(padded.slice(1, 0, needed), weights) : by_groups(padded, weights);
    return periods.reshape({x.size(0), periods_ * phases_}).slice(1, 0, results_);
  }

 private:
  /// Where a group starts to read in a period of the padded signal.
  int64_t first_input(int64_t group) const { return group * group_phases_ * inputs_ / outputs_; }

  /// These are [groups, group_phases, span].
  Tensor taps() const {
    Tensor result = empty({groups_, group_phases_, span_}, f64);
    if (is_dry_run()) return result;
    auto* tap = result.data<double>();
    for (int64_t phase = 0; phase < groups_ * group_phases_; ++phase) {
      const double centre = static_cast<double>(phase * inputs_ - first_input(phase / group_phases_) * outputs_) /
                            static_cast<double>(outputs_);
      for (int64_t i = 0; i < span_; ++i)
        *tap++ = cutoff_ * sinc_((static_cast<double>(i - reach_) - centre) * cutoff_);
    }
    return result;
  }

  // Both give [N, periods, phases].

  Tensor by_convolution(const Tensor& padded, const Tensor& weights) const {
    return conv1d(padded.unsqueeze(1), weights.transpose(0, 1), {}, {.stride = periods_ > 1 ? inputs_ : 1})
        .transpose(1, 2);
  }

  Tensor by_groups(const Tensor& padded, const Tensor& weights) const {
    const Device device = padded.device();
    std::vector<int64_t> starts(groups_);
    for (int64_t group = 0; group < groups_; ++group) starts[group] = first_input(group);
    const Tensor positions = arange(0, periods_ * inputs_, inputs_, i64, device).reshape({-1, 1, 1}) +
                             (tensor(starts, i64, device).unsqueeze(1) + arange(span_, i64, device));
    const int64_t rows = padded.size(0) * periods_;
    const Tensor frames = index_select(padded, 1, positions.flatten()).reshape({rows, groups_, span_});
    const Tensor products = matmul(frames.transpose(0, 1), weights.transpose(1, 2)).transpose(0, 1);
    return products.reshape({padded.size(0), periods_, groups_ * group_phases_}).slice(2, 0, phases_);
  }

  WindowedSinc sinc_;
  int64_t inputs_;
  int64_t outputs_;
  /// As a share of the input's Nyquist frequency.
  double cutoff_;
  /// The inputs on each side that an output depends on.
  int64_t reach_;
  int64_t results_;
  int64_t periods_;
  /// A signal shorter than a period does not need them all.
  int64_t phases_;
  int64_t group_phases_;
  int64_t groups_;
  /// The inputs that a group reads.
  int64_t span_;
};

}  // namespace

Tensor resample(const Tensor& waveform, int64_t orig_freq, int64_t new_freq, const ResampleOptions& options) {
  constexpr std::string_view op = resample_name;
  const View& x = view_of(op, waveform);
  require_floating(op, x.dtype);
  if (x.rank() == 0) fail(op, "the waveform needs a dimension for time, but has the shape []");
  if (orig_freq < 1 || new_freq < 1) fail(op, "the rates must be positive, but are {} and {}", orig_freq, new_freq);
  if (options.lowpass_filter_width < 1) {
    fail(op, "lowpass_filter_width must be positive, but is {}", options.lowpass_filter_width);
  }
  if (!(options.rolloff > 0) || std::isinf(options.rolloff)) {
    fail(op, "rolloff must be positive and finite, but is {}", options.rolloff);
  }
  const DType dtype = autocast_wide(x.dtype);
  const int64_t length = x.shape.back();
  if (orig_freq == new_freq || length == 0) return waveform.to(dtype).clone();

  const NoAutocast no_autocast;
  const int64_t common = std::gcd(orig_freq, new_freq);
  // The places of the taps are products of the two rates.
  if (std::max(orig_freq, new_freq) / common > std::numeric_limits<std::int32_t>::max()) {
    fail(op, "the rates in lowest terms must be below 2^31, but are {} and {}", orig_freq / common, new_freq / common);
  }
  const Shape batch = erased(x.shape, x.rank() - 1);
  const Polyphase filter(orig_freq / common, new_freq / common, length, options);
  const Tensor result = filter(waveform.to(widened(dtype)).reshape({product(batch), length}));
  return result.to(dtype).contiguous().reshape(joined(batch, {result.size(1)}));
}

}  // namespace argand
