#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/ops/detail/borders.hpp>
#include <argand/ops/detail/framing.hpp>
#include <argand/ops/detail/spatial.hpp>
#include <argand/tensor/apply.hpp>

namespace argand::detail {
namespace {

struct Frames {
  static constexpr std::string_view name = "frames";
  int64_t length = 1;
  int64_t hop = 1;
  Fields fields() { return {{"length", length}, {"hop", hop}}; }

  View view(const Inputs& in) const { return in.view(0).frames(length, hop); }
  Gradients gradient(const GradientContext& back) const {
    return {overlap_add(back.op(), back.grad(), hop, back.input_shape(0).back())};
  }
};

/// The adjoint of Frames.
struct OverlapAdd {
  static constexpr std::string_view name = "overlap_add";
  int64_t hop = 1;
  int64_t samples = 0;
  Fields fields() { return {{"hop", hop}, {"samples", samples}}; }

  TensorSpec infer(const Inputs& in) const {
    const View& frames = in.view(0);
    return {joined(part(frames.shape, 0, frames.rank() - 2), {samples}), widened(frames.dtype), frames.device};
  }
  /// Each addition takes a piece that does not overlap itself: a whole frame, or one hop of every frame, whichever
  /// needs fewer. Unlike atomic additions, that gives the same bits in every run.
  void run(const Inputs& in, const Tensor& out) const {
    const View& frames = in.view(0);
    const int last = frames.rank() - 1;
    const int64_t length = frames.shape[last];
    const int64_t count = frames.shape[last - 1];
    const View places = view_of(out).frames(length, hop);
    const auto add = [&](int dim, int64_t start, int64_t width) {
      add_into(places.slice(dim, start, width), frames.slice(dim, start, width));
    };
    kernels::fill(view_of(out), 0);
    if (count < ceil_div(length, hop)) {
      for (int64_t i = 0; i < count; ++i) add(last - 1, i, 1);
    } else {
      for (int64_t start = 0; start < length; start += hop) add(last, start, std::min(hop, length - start));
    }
  }
  Gradients gradient(const GradientContext& back) const {
    return {framed(back.op(), back.grad(), back.input_shape(0).back(), hop)};
  }
};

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
  const int64_t fewest = fewest_to_pad(mode, border);
  if (fewest > 0 && samples < fewest) {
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
  return apply(op, Frames{length, hop}, signal);
}

Tensor overlap_add(std::string_view op, const Tensor& frames, int64_t hop, std::optional<int64_t> samples) {
  return apply(op, OverlapAdd{hop, samples.value_or(windows_span(op, frames.size(-2), frames.size(-1), hop))}, frames);
}

}  // namespace argand::detail
