// What the package calls besides the public functions: options that only PyTorch has, and the code of C++ layers whose
// Python counterparts keep the parameters themselves.
#include <argand/core/precision.hpp>
#include <argand/init/spectral.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/detail/axis_transform.hpp>
#include <argand/ops/detail/batch_norm_state.hpp>
#include <argand/ops/detail/multihead_attention.hpp>
#include <argand/ops/detail/pointwise.hpp>
#include <argand/ops/detail/short_time.hpp>
#include <argand/ops/linalg/detail/least_squares.hpp>
#include <argand/python/extension/operation.hpp>

namespace argand::table {

template <>
Members members_of(MelSpectrogramOptions& o);

template <>
Members members_of(LstsqOptions& o);

template <>
Members members_of(detail::TrackedBatchNormOptions& o) {
  return {{"weight", o.weight},     {"bias", o.bias}, {"training", o.training},
          {"momentum", o.momentum}, {"eps", o.eps},   {"whiten", o.whiten}};
}

template <>
Members members_of(detail::MultiheadAttentionCall& o) {
  return {{"in_proj_weight", o.in_proj_weight},
          {"q_proj_weight", o.separate_weights[0]},
          {"k_proj_weight", o.separate_weights[1]},
          {"v_proj_weight", o.separate_weights[2]},
          {"in_proj_bias", o.in_proj_bias},
          {"out_proj_weight", o.out_proj_weight},
          {"out_proj_bias", o.out_proj_bias},
          {"num_heads", o.num_heads},
          {"dropout", o.dropout},
          {"training", o.training},
          {"batch_first", o.batch_first},
          {"rotary", o.rotary},
          {"rotary_base", o.rotary_base},
          {"key_padding_mask", o.key_padding_mask},
          {"need_weights", o.need_weights},
          {"attn_mask", o.attn_mask},
          {"average_attn_weights", o.average_attn_weights},
          {"is_causal", o.is_causal},
          {"generator", o.generator}};
}

}  // namespace argand::table

namespace argand::python {

using namespace detail;

namespace {

/// PyTorch's alpha scales the second operand, without rounding it to less than the arithmetic has.
template <Tensor (*Combine)(const Operand&, const Operand&)>
Tensor combine_scaled(const Operand& a, const Tensor& b, const Operand& alpha) {
  const DType dtype = result_dtype({a, b, alpha});
  const DType wide = is_floating(dtype) ? with_domain(widened(dtype), is_complex(b.dtype())) : dtype;
  return Combine(a, mul(b.to(wide), alpha)).to(dtype);
}

/// Computes as the layer does, from a filter bank that the caller keeps.
Tensor mel_from_filters(const Tensor& x, const Tensor& filters, const MelSpectrogramOptions& options) {
  constexpr std::string_view op = "mel_spectrogram";
  const Tensor signal = as_signal(op, x);
  SpectrogramOptions complete = spectrogram_part(options);
  const Tensor window = checked_window(op, complete);
  if (!options.window.defined()) complete.window = placed_for(signal, window);
  const Shape shape = {options.n_fft / 2 + 1, options.n_mels};
  if (filters.shape() != shape || options.n_mels < 1 || filters.device() != signal.device()) {
    fail(op, "the filter bank must be {} on {} and not empty, but is {} on {}", shape, signal.device(), filters.shape(),
         filters.device());
  }
  return band_levels(op, signal, complete, placed_for(signal, filters).contiguous());
}

/// The weight and the running covariance that one whitened channel starts with.
std::array<Tensor, 2> initial_whitening() {
  return {initial_norm_weight(1, true, f64, {}), initial_running_var(1, true, f64, {})};
}

/// An absent key is the query, and an absent value the key. A tensor that PyTorch lent twice would count as two, and
/// its gradient would be rounded for each.
std::array<Tensor, 2> attend(const Tensor& query, const Tensor& key, const Tensor& value,
                             const MultiheadAttentionCall& call) {
  const Tensor& keys = key.defined() ? key : query;
  return multihead_attention(query, keys, value.defined() ? value : keys, call);
}

Tensor empty_spectral(int64_t in, int64_t out, const Dims& n_modes, DType dtype) {
  return empty_spectral_weight("SpectralConv", n_modes.size(), in, out, n_modes, dtype, {});
}

std::array<Tensor, 2> drawn_spectral(int64_t in, int64_t out, const Dims& n_modes, DType dtype,
                                     const Generator& generator) {
  std::array parameters = {empty_spectral(in, out, n_modes, dtype), allocate("SpectralConv", {out}, dtype, {})};
  initialize_spectral(parameters[0], parameters[1], Init::standard, generator);
  return parameters;
}

}  // namespace

const table::Table& private_functions() {
  static const table::Table* const all = [] {
    auto table = std::make_unique<table::Table>();
    table->add("add.alpha", combine_scaled<add>, {"input", "other", "alpha"});
    table->add("sub.alpha", combine_scaled<sub>, {"input", "other", "alpha"});
    table->add("mel_spectrogram.fbanks", mel_from_filters, {"waveform", "fbanks"});
    table
        ->add("batch_norm.tracked", tracked_batch_norm, {"input", "running_mean", "running_var", "num_batches_tracked"})
        .writes({"running_mean", "running_var", "num_batches_tracked"}, "training");
    table->add("batch_norm.whitening", initial_whitening, {});
    table->add("lstsq.fit", linalg::fit_least_squares, {"A", "B"});
    table->add("MultiheadAttention", attend, {"query", "key", "value"});
    table->add("SpectralConv.empty", empty_spectral, {"in_channels", "out_channels", "n_modes", "dtype"});
    table->add("SpectralConv.drawn", drawn_spectral, {"in_channels", "out_channels", "n_modes", "dtype", "generator"});
    return table.release();
  }();
  return *all;
}

}  // namespace argand::python
