#pragma once

#include <argand/ops/pad.hpp>

#include <optional>
#include <string_view>

// Cutting a signal [..., samples] into overlapping frames [..., frames, n_fft], and adding frames back into a signal.
namespace argand::detail {

/// How a short-time transform cuts its signal into frames and weights them.
struct Framing {
  /// Checks the sizes. `window` must be defined.
  Framing(std::string_view name, int64_t fft_length, int64_t hop_length, Tensor weights, bool centred);

  /// Pads the signal, by `zeros` at each end and then to centre the frames, and views it as frames. A signal that needs
  /// a gradient is widened first, so that the frames' shares are added before they are rounded.
  Tensor frames_of(const Tensor& signal, PadMode mode, int64_t zeros = 0) const;
  /// The window in the arithmetic type of `x`, after checking that they share a device.
  Tensor window_for(const Tensor& x) const;
  /// The same window, centred in n_fft samples by padding with zeros.
  Tensor frame_window_for(const Tensor& x) const;
  /// Whether the kernels can apply the window. Otherwise the frames have to be multiplied by it.
  bool has_plain_window() const;
  int64_t win_length() const { return window.numel(); }
  /// Where the window starts in a frame.
  int64_t offset() const { return (n_fft - win_length()) / 2; }

  std::string_view op;
  int64_t n_fft;
  int64_t hop;
  Tensor window;
  bool center;
};

/// Returns the window's length. Throws unless `win_length` agrees with the optional window, and both fit the FFT.
int64_t checked_win_length(std::string_view op, int64_t n_fft, const std::optional<int64_t>& win_length,
                           const Tensor& window);

/// A view of the whole frames that start every `hop` samples. The sizes must be valid.
Tensor framed(std::string_view op, const Tensor& signal, int64_t length, int64_t hop);

/// The sum of frames that start every `hop` samples, in 32 bits or more. It ends with the last frame, unless `samples`
/// asks for less than a hop more.
Tensor overlap_add(std::string_view op, const Tensor& frames, int64_t hop, std::optional<int64_t> samples = {});

}  // namespace argand::detail
