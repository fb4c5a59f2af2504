#pragma once

#include <argand/layers/module.hpp>
#include <argand/ops/mel.hpp>

// These layers call the functions in ops/spectrogram.hpp and ops/mel.hpp. Their windows and filter banks are buffers
// that follow `to(device)`, but keep 32 bits or more when the layer is cast. A result has the input's precision.
namespace argand {

/// Computes the spectrogram [..., bins, frames] of a signal [..., samples].
class Spectrogram : public Module {
 public:
  using Options = SpectrogramOptions;

  explicit Spectrogram(const Options& options = {});

  const Tensor& window() const { return options_.window; }
  Tensor forward(const Tensor& x) const override;
  Spectrogram clone() const { return argand::clone(*this); }

 private:
  friend struct detail::StreamRules;

  Options options_;
};

/// Reconstructs a signal [..., samples] from its complex spectrogram [..., bins, frames].
class InverseSpectrogram : public Module {
 public:
  using Options = InverseSpectrogramOptions;

  explicit InverseSpectrogram(const Options& options = {});

  const Tensor& window() const { return options_.window; }
  Tensor forward(const Tensor& x) const override { return forward(x, std::nullopt); }
  Tensor forward(const Tensor& x, std::optional<int64_t> length) const;
  Tensor operator()(const Tensor& x, std::optional<int64_t> length = std::nullopt) const { return forward(x, length); }
  InverseSpectrogram clone() const { return argand::clone(*this); }

 private:
  friend struct detail::StreamRules;

  Options options_;
  Tensor host_window_;
};

/// Computes the mel spectrogram [..., n_mels, frames] of a signal [..., samples].
class MelSpectrogram : public Module {
 public:
  using Options = MelSpectrogramOptions;

  explicit MelSpectrogram(const Options& options = {});

  const Tensor& window() const { return options_.window; }
  /// Returns the mel filter bank, [n_fft / 2 + 1, n_mels].
  const Tensor& filters() const { return filters_; }
  Tensor forward(const Tensor& x) const override;
  MelSpectrogram clone() const { return argand::clone(*this); }

 private:
  friend struct detail::StreamRules;

  SpectrogramOptions options_;
  Tensor filters_;
};

/// Converts powers or magnitudes to decibels. It rejects f16 powers, which lack the range, except under Autocast. After
/// a spectrogram in a Sequential it receives 32 bits, and the result is rounded once.
class AmplitudeToDB : public Module {
 public:
  using Options = AmplitudeToDBOptions;

  explicit AmplitudeToDB(const Options& options = {});

  Tensor forward(const Tensor& x) const override;

 private:
  friend struct detail::StreamRules;

  Options options_;
};

}  // namespace argand
