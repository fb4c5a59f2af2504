#include <argand/core/precision.hpp>
#include <argand/ops/borders.hpp>
#include <argand/ops/framing.hpp>
#include <argand/tensor/autograd.hpp>
#include <argand/tensor/impl.hpp>

namespace argand::detail {
namespace {

/// Adds as few pieces as do not overlap themselves: whole frames, or a hop's worth of every frame. Unlike atomic
/// additions, that gives the same bits in every run.
Tensor added_frames(const View& frames, int64_t hop, int64_t samples) {
  const int last = frames.rank() - 1;
  const int64_t length = frames.shape[last];
  const int64_t count = frames.shape[last - 1];
  const Shape shape = joined(part(frames.shape, 0, last - 1), {samples});
  Tensor signal = allocate_zeros(shape, widened(frames.dtype), frames.device, row_major_order(last));
  const View places = view_of(signal).frames(length, hop);
  if (count < ceil_div(length, hop)) {
    for (int64_t i = 0; i < count; ++i) add_into(places.select(last - 1, i), frames.select(last - 1, i));
  } else {
    for (int64_t start = 0; start < length; start += hop) {
      const int64_t width = std::min(hop, length - start);
      add_into(places.slice(last, start, width), frames.slice(last, start, width));
    }
  }
  return signal;
}

}  // namespace

int64_t checked_win_length(std::string_view op, int64_t n_fft, const std::optional<int64_t>& win_length,
                           const Tensor& window) {
  if (n_fft < 1) fail(op, "n_fft must be positive, but is {}", n_fft);
  checked_count(op, {n_fft});
  if (window.defined()) {
    require_floating(op, window.dtype());
    if (window.dim() != 1) fail(op, "the window must have one dimension, but has shape {}", window.shape());
    if (win_length && *win_length != window.numel()) {
      fail(op, "the window has {} samples, but win_length is {}", window.numel(), *win_length);
    }
  }
  const int64_t length = window.defined() ? window.numel() : win_length.value_or(n_fft);
  if (length < 1) fail(op, "the window's length must be positive, but is {}", length);
  if (length > n_fft) {
    fail(op, "the window ({} samples) is longer than the FFT (n_fft {}); shorten it, or raise n_fft", length, n_fft);
  }
  return length;
}

Framing::Framing(std::string_view name, int64_t fft_length, int64_t hop_length, Tensor weights, bool centred)
    : op(name), n_fft(fft_length), hop(hop_length), window(std::move(weights)), center(centred) {
  if (hop < 1) fail(op, "hop_length must be positive, but is {}", hop);
}

Tensor Framing::frames_of(const Tensor& signal, PadMode mode, int64_t zeros) const {
  if (signal.dim() == 0) fail(op, "the signal must be [..., samples], but has no dimension");
  if (signal.dim() == Shape::max_rank) fail(op, "the shape {} leaves no dimension for the frames", signal.shape());
  const int64_t border = center ? n_fft / 2 : 0;
  const int64_t samples = signal.size(-1) + checked_multiply(op, zeros, 2);
  const int64_t fewest = mode == PadMode::reflect ? border + 1 : (mode == PadMode::circular ? border : 1);
  if (border > 0 && mode != PadMode::zeros && samples < fewest) {
    fail(op,
         "the signal ({} samples) is too short for {} padding by n_fft / 2 = {}, which needs {}; use PadMode::zeros "
         "or a smaller n_fft",
         samples, to_string(mode), border, fewest);
  }
  if (samples + 2 * border < n_fft) {
    fail(op, "the signal ({} samples) is shorter than one frame (n_fft {})", samples + 2 * border, n_fft);
  }
  Tensor padded = needs_record(signal) ? signal.to(widened(signal.dtype())) : signal;
  if (zeros > 0) padded = pad(padded, {zeros, zeros});
  if (border > 0) padded = pad(padded, {border, border}, {.mode = mode});
  return framed(op, padded, n_fft, hop);
}

Tensor Framing::window_for(const Tensor& x) const {
  require_same_device(op, view_of(x), view_of(window));
  return window.to(with_domain(widened(x.dtype()), is_complex(window.dtype())));
}

Tensor Framing::frame_window_for(const Tensor& x) const {
  return win_length() == n_fft ? window_for(x) : pad(window_for(x), {offset(), n_fft - offset() - win_length()});
}

bool Framing::has_plain_window() const { return !is_complex(window.dtype()) && !needs_record(window); }

Tensor framed(std::string_view op, const Tensor& signal, int64_t length, int64_t hop) {
  Tensor frames = alias(signal, view_of(signal).frames(length, hop));
  if (!needs_record(signal)) return frames;
  return record_op(op, std::move(frames), {signal}, {}, [hop, samples = signal.size(-1)](const Backward& back) {
    return Gradients{added_frames(view_of(back.grad()), hop, samples)};
  });
}

Tensor overlap_add(const Tensor& frames, int64_t hop) {
  const int64_t length = frames.size(-1);
  Tensor signal = added_frames(view_of(frames), hop, (frames.size(-2) - 1) * hop + length);
  if (!needs_record(frames)) return signal;
  return record_op("overlap_add", std::move(signal), {frames}, {}, [length, hop](const Backward& back) {
    return Gradients{alias(back.grad(), view_of(back.grad()).frames(length, hop))};
  });
}

}  // namespace argand::detail
