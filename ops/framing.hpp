#pragma once

#include <argand/ops/pad.hpp>

#include <optional>
#include <string_view>

// Between a signal [..., samples] and its overlapping frames [..., frames, n_fft].
namespace argand::detail {

struct Framing {
  /// Checks the sizes. `window` must be defined.
  Framing(std::string_view name, int64_t fft_length, int64_t hop_length, Tensor weights, bool centred);

  /// A view of the signal, which is padded first: by `zeros` at each end, and then to centre the frames. If it needs a
  /// gradient it is widened, so that the frames' shares are added before they are rounded.
  Tensor frames_of(const Tensor& signal, PadMode mode, int64_t zeros = 0) const;
  /// The window in the arithmetic type of `x`, after checking that they share a device.
  Tensor window_for(const Tensor& x) const;
  /// The same, centred in n_fft.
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

/// The window's length, once `win_length` is known to agree with an optional window and both to fit the FFT.
int64_t checked_win_length(std::string_view op, int64_t n_fft, const std::optional<int64_t>& win_length,
                           const Tensor& window);

/// A view of the whole frames that start every `hop` samples, with its gradient. The sizes must be valid.
Tensor framed(std::string_view op, const Tensor& signal, int64_t length, int64_t hop);

/// The sum of frames that start every `hop` samples, in 32 bits or more, with its gradient.
Tensor overlap_add(const Tensor& frames, int64_t hop);

}  // namespace argand::detail
