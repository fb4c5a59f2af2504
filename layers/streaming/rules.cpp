#include <argand/core/precision.hpp>
#include <argand/layers/activation.hpp>
#include <argand/layers/adapters.hpp>
#include <argand/layers/attention.hpp>
#include <argand/layers/branches.hpp>
#include <argand/layers/conv.hpp>
#include <argand/layers/decibel_chain.hpp>
#include <argand/layers/dense.hpp>
#include <argand/layers/dropout.hpp>
#include <argand/layers/embedding.hpp>
#include <argand/layers/flatten.hpp>
#include <argand/layers/module_state.hpp>
#include <argand/layers/norm.hpp>
#include <argand/layers/pool.hpp>
#include <argand/layers/recurrent.hpp>
#include <argand/layers/sequence/state_space.hpp>
#include <argand/layers/sequential.hpp>
#include <argand/layers/spectral_conv.hpp>
#include <argand/layers/spectrogram.hpp>
#include <argand/layers/streaming/container_stages.hpp>
#include <argand/layers/streaming/recurrent_stage.hpp>
#include <argand/layers/streaming/rules.hpp>
#include <argand/layers/streaming/state_stage.hpp>
#include <argand/layers/streaming/window_stage.hpp>
#include <argand/layers/upsample.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/detail/borders.hpp>
#include <argand/ops/detail/conv_settings.hpp>
#include <argand/ops/detail/pool_settings.hpp>
#include <argand/ops/detail/short_time.hpp>
#include <argand/ops/detail/spatial.hpp>

#include <cmath>

namespace argand::detail {
namespace {

/// Returns which of the last `axes` dimensions is time. The result is negative if an earlier dimension is.
int time_axis(const LayerSite& site, int axes) { return site.input.time_dim - (site.input.shape.size() - axes); }

/// A layer that combines the entries of some dimensions is point-wise in time, unless time is one of them.
StagePointer pointwise_unless(bool combines_time, const LayerSite& site, std::string_view action) {
  if (combines_time) site.refuse(fmt::format("it {} across time, in an input {}", action, to_string(site.input)));
  return pointwise_stage(site);
}

StagePointer combining_last(int dims, const LayerSite& site, std::string_view action) {
  return pointwise_unless(time_axis(site, dims) >= 0, site, action);
}

bool is_time(const LayerSite& site, int64_t dim) {
  return dim == site.input.time_dim || dim + site.input.shape.size() == site.input.time_dim;
}

/// Whether time is a spatial dimension. It is false for a rank that the layer does not take; the probe reports that.
bool has_spatial_time(const LayerSite& site, int axes) {
  return site.input.shape.size() > axes && time_axis(site, axes) >= 0;
}

/// Returns the fewest samples that can be padded by `amount`.
int64_t least_to_pad(const LayerSite& site, PadMode mode, int64_t amount) {
  if (mode == PadMode::circular && amount > 0) site.refuse("circular padding joins the signal's end to its start");
  return std::max<int64_t>(fewest_to_pad(mode, amount), 1);
}

StagePointer chain_of_children(const LayerSite& site) {
  std::vector<StagePointer> stages;
  const auto format = [&] { return stages.empty() ? site.input : stages.back()->output(); };
  const std::vector<NamedLayer> children = site.children();
  for (int64_t i = 0; i < std::ssize(children);) {
    const DType dtype = format().dtype;
    const std::optional<int64_t> last = end_of_decibel_chain(static_cast<const Container&>(*site.module), i, dtype);
    if (last) stages.push_back(cast_stage(format(), f32));
    for (const int64_t end = last.value_or(i); i <= end; ++i) stages.push_back(make_stage({children[i], format()}));
    if (last) stages.push_back(cast_stage(format(), dtype));
  }
  return chain_stage(site.input, std::move(stages));
}

template <int Axes, class... Arguments>
StagePointer pooling_stage(const LayerSite& site, const Arguments&... arguments) {
  if (!has_spatial_time(site, Axes)) return pointwise_stage(site);
  const PoolSettings settings("SignalStream", Axes, arguments...);
  const int axis = time_axis(site, Axes);
  return window_stage(site, SlidingWindow{kernel_extent("SignalStream", settings.kernel[axis], settings.dilation[axis]),
                                          settings.stride[axis], settings.padding[axis]});
}

StagePointer framing_stage(const LayerSite& site, std::string_view op, const SpectrogramOptions& options,
                           const Tensor& filters) {
  if (time_axis(site, 1) < 0) return pointwise_stage(site);
  const int64_t border = options.center ? options.n_fft / 2 : 0;
  SpectrogramOptions unpadded = options;
  unpadded.pad = 0;
  unpadded.center = false;
  return window_stage(
      site, SlidingWindow{.extent = options.n_fft,
                          .stride = hop_length_of(options.hop_length, options.window),
                          .before = options.pad + border,
                          .least = std::max<int64_t>(least_to_pad(site, options.pad_mode, border) - options.pad, 1),
                          .pads_zeros = border == 0 || options.pad_mode == PadMode::zeros,
                          .unpadded = [=](const Tensor& x) { return band_levels(op, x, unpadded, filters); }});
}

}  // namespace

/// The rule for each type of layer. The layers are its friends, so that it can read their options.
struct StreamRules {
  static bool is_pointwise_layer(const Module& module) {
    const auto* layer = dynamic_cast<const PointwiseLayer*>(&module);
    return layer != nullptr && *layer->layer_ == typeid(module);
  }

  static StagePointer stage(const Sequential& /*layer*/, const LayerSite& site) { return chain_of_children(site); }

  static StagePointer stage(const Residual& /*layer*/, const LayerSite& site) {
    std::vector<StagePointer> branches;
    branches.push_back(chain_of_children(site));
    branches.push_back(chain_stage(site.input, {}));
    return branch_stage(site, std::move(branches),
                        [](const std::vector<Tensor>& terms) { return terms[0] + terms[1]; });
  }

  static StagePointer stage(const Parallel& layer, const LayerSite& site) {
    std::vector<StagePointer> branches;
    for (const NamedLayer& child : site.children()) {
      branches.push_back(make_stage({child, site.input}));
      const std::optional<int64_t>& dim = layer.options_.cat_dim;
      if (dim && is_time({child, branches.back()->output()}, *dim)) site.refuse("it concatenates along time");
    }
    return branch_stage(site, std::move(branches),
                        [&layer](const std::vector<Tensor>& results) { return layer.merge(results); });
  }

  template <int Axes>
  static StagePointer stage(const Conv<Axes>& layer, const LayerSite& site) {
    if (!has_spatial_time(site, Axes)) return pointwise_unless(time_axis(site, Axes) == -1, site, "mixes channels");
    ConvSettings settings("SignalStream", Axes, layer.options_);
    const auto extent = [&](int i) {
      return kernel_extent("SignalStream", layer.weight().size(2 + i), settings.dilation[i]);
    };
    const int axis = time_axis(site, Axes);
    const int64_t stride = settings.stride[axis];
    // `same` pads least for a length of whole strides, and most for one more.
    settings.resolve_padding(axis, stride, extent(axis));
    const int64_t before = settings.before[axis];
    for (int i = 0; i < Axes; ++i) settings.resolve_padding(i, i == axis ? 1 : site.input.shape[i - Axes], extent(i));
    if (settings.before[axis] != before) {
      site.refuse("with a stride, `same` pads the start according to the signal's length; use `causal` or an amount");
    }
    const int64_t least = least_to_pad(site, settings.mode, std::max(before, settings.after[axis]));
    settings.before[axis] = settings.after[axis] = 0;
    ConvOptions options = layer.options_;
    options.padding = Padding::asymmetric(settings.before, settings.after);
    const auto unpadded = [&layer, options](const Tensor& x) {
      return std::array{conv1d, conv2d, conv3d}[Axes - 1](x, layer.weight(), layer.bias(), options);
    };
    return window_stage(site,
                        SlidingWindow{extent(axis), stride, before, least, settings.mode == PadMode::zeros, unpadded});
  }

  template <int Axes>
  static StagePointer stage(const ConvTranspose<Axes>& layer, const LayerSite& site) {
    if (!has_spatial_time(site, Axes)) return pointwise_unless(time_axis(site, Axes) == -1, site, "mixes channels");
    ConvSettings settings("SignalStream", Axes, layer.options_);
    const int axis = time_axis(site, Axes);
    const int64_t extent = kernel_extent("SignalStream", layer.weight().size(2 + axis), settings.dilation[axis]);
    settings.resolve_padding(axis, 1, extent);
    if (settings.mode != PadMode::zeros && std::max(settings.before[axis], settings.after[axis]) > 0) {
      site.refuse("its padding mode adds what is cropped from the ends to other outputs; use PadMode::zeros");
    }
    return window_stage(site, SpreadingWindow{extent, settings.stride[axis], settings.before[axis],
                                              settings.after[axis] - settings.output_padding[axis]});
  }

  static StagePointer stage(const Upsample& layer, const LayerSite& site) {
    const int axis = site.input.time_dim - 2;
    if (axis < 0) return pointwise_stage(site);
    const std::vector<double>& factors = layer.options_.scale_factor.values();
    const auto is_whole = [](double factor) { return factor == std::floor(factor) && factor <= 0x1p56; };
    if (layer.options_.mode != InterpolateMode::nearest || factors.empty() || !std::ranges::all_of(factors, is_whole)) {
      site.refuse("only the nearest mode with whole scale factors is supported");
    }
    const auto factor = static_cast<int64_t>(axis < std::ssize(factors) ? factors[axis] : factors.front());
    return window_stage(site, SpreadingWindow{factor, factor});
  }

  template <int Axes>
  static StagePointer stage(const AvgPool<Axes>& layer, const LayerSite& site) {
    return pooling_stage<Axes>(site, layer.kernel_size_, layer.options_);
  }
  template <int Axes>
  static StagePointer stage(const MaxPool<Axes>& layer, const LayerSite& site) {
    return pooling_stage<Axes>(site, layer.kernel_size_, layer.options_);
  }
  template <int Axes>
  static StagePointer stage(const LPPool<Axes>& layer, const LayerSite& site) {
    return pooling_stage<Axes>(site, layer.norm_type_, layer.kernel_size_, layer.options_);
  }

  static StagePointer stage(const Spectrogram& layer, const LayerSite& site) {
    return framing_stage(site, "Spectrogram", layer.options_, {});
  }
  static StagePointer stage(const MelSpectrogram& layer, const LayerSite& site) {
    return framing_stage(site, "MelSpectrogram", layer.options_, layer.filters_);
  }
  static StagePointer stage(const InverseSpectrogram& layer, const LayerSite& site) {
    if (time_axis(site, 1) < 0) return combining_last(2, site, "transforms bins");
    const InverseSpectrogramOptions& options = layer.options_;
    const int64_t border = options.center ? options.n_fft / 2 : 0;
    return window_stage(
        site, SpreadingWindow{options.n_fft, hop_length_of(options.hop_length, options.window), border, border});
  }

  template <class State>
  static StagePointer stage(const RecurrentLayer<State>& layer, const LayerSite& site) {
    const int sequence_dim = layer.options_.batch_first && site.input.shape.size() == 3 ? 1 : 0;
    if (site.input.time_dim != sequence_dim) return combining_last(1, site, "mixes features");
    if (layer.options_.bidirectional) site.refuse("its second direction starts from the signal's end");
    return recurrent_stage(site, std::same_as<State, Tensor> ? CellKind::gru : CellKind::lstm, layer.weights());
  }
  template <class State>
  static bool has_dropout(const Module& module) {
    const auto* layer = dynamic_cast<const RecurrentLayer<State>*>(&module);
    return layer != nullptr && layer->options_.dropout > 0;
  }

  static StagePointer stage(const StateSpaceLayer& layer, const LayerSite& site) {
    if (site.input.time_dim != layer.time_dim(site.input.shape.size()))
      return combining_last(1, site, "mixes features");
    const BlockFormat output = site.probe_keeping_length(1);
    const Tensor state = allocate("SignalStream", layer.state_shape(site.input.shape),
                                  complex_dtype(widened(output.dtype)), output.device);
    return state_stage(output, state, [&layer, dtype = output.dtype](const Tensor& block, const Tensor& before) {
      return layer.advance(block, before, dtype);
    });
  }

  // These stream as long as time is not among the dimensions that they combine.

  static StagePointer stage(const Dense& /*layer*/, const LayerSite& site) {
    return combining_last(1, site, "mixes features");
  }
  static StagePointer stage(const Softmax& layer, const LayerSite& site) {
    return pointwise_unless(is_time(site, layer.dim_), site, "normalises");
  }
  static StagePointer stage(const LogSoftmax& layer, const LayerSite& site) {
    return pointwise_unless(is_time(site, layer.dim_), site, "normalises");
  }
  static StagePointer stage(const LayerNorm& layer, const LayerSite& site) {
    return combining_last(layer.normalized_shape_.size(), site, "takes statistics");
  }
  static StagePointer stage(const RMSNorm& layer, const LayerSite& site) {
    return combining_last(layer.normalized_shape_.size(), site, "takes statistics");
  }
  static StagePointer stage(const GroupNorm& /*layer*/, const LayerSite& site) {
    return pointwise_unless(site.input.time_dim > 0, site, "takes statistics");
  }
  template <int Axes>
  static StagePointer stage(const BatchNorm<Axes>& layer, const LayerSite& site) {
    return pointwise_unless(!layer.running_mean().defined(), site, "has no running statistics, and takes its own");
  }
  template <int Axes>
  static StagePointer stage(const InstanceNorm<Axes>& layer, const LayerSite& site) {
    return combining_last(layer.running_mean().defined() ? 0 : Axes, site, "takes statistics");
  }
  static StagePointer stage(const AmplitudeToDB& layer, const LayerSite& site) {
    return combining_last(layer.options_.top_db ? 3 : 0, site, "seeks the peak for top_db");
  }
  template <int Axes>
  static StagePointer stage(const AdaptiveAvgPool<Axes>& /*layer*/, const LayerSite& site) {
    return combining_last(Axes, site, "stretches its windows");
  }
  template <int Axes>
  static StagePointer stage(const AdaptiveMaxPool<Axes>& /*layer*/, const LayerSite& site) {
    return combining_last(Axes, site, "stretches its windows");
  }
  template <int Axes>
  static StagePointer stage(const SpectralConv<Axes>& /*layer*/, const LayerSite& site) {
    return combining_last(Axes, site, "takes a Fourier transform");
  }
  static StagePointer stage(const MultiheadAttention& /*layer*/, const LayerSite& site) {
    site.refuse("each position attends to the whole sequence");
  }
};

namespace {

// Types have to match exactly, since a derived class may have another `forward`.

template <class... Layers>
bool is_one_of(const Module& layer) {
  return ((typeid(layer) == typeid(Layers)) || ...);
}

/// Returns null if the layer has none of these types.
template <class Layer, class... Others>
StagePointer by_rule(const LayerSite& site) {
  if (is_one_of<Layer>(*site.module)) return StreamRules::stage(static_cast<const Layer&>(*site.module), site);
  if constexpr (sizeof...(Others) > 0) return by_rule<Others...>(site);
  return nullptr;
}

template <template <int> class... Layers>
StagePointer by_rule_with_any_axes(const LayerSite& site) {
  return by_rule<Layers<1>..., Layers<2>..., Layers<3>...>(site);
}

bool is_dropout(const Module& layer) { return is_one_of<Dropout, Dropout1d, Dropout2d, Dropout3d>(layer); }

/// The probe still refuses such a layer if it merges time with another dimension, or takes it for the channels.
bool is_pointwise(const Module& layer) {
  return StreamRules::is_pointwise_layer(layer) ||
         is_one_of<Identity, Transpose, Flatten, Real, Imag, Angle, ComplexToChannels, ChannelsToComplex>(layer) ||
         is_one_of<Embedding>(layer) || is_dropout(layer);
}

}  // namespace

StagePointer make_stage(const LayerSite& site) {
  if (const auto& field = ModuleState::of(*site.module).receptive_field) return window_stage(site, *field);
  if (is_pointwise(*site.module)) return pointwise_stage(site);
  StagePointer stage = by_rule<Sequential, Residual, Parallel, Dense, GRU, LSTM, LRU, S4D, Spectrogram, MelSpectrogram,
                               InverseSpectrogram, AmplitudeToDB, Upsample, Softmax, LogSoftmax, LayerNorm, RMSNorm,
                               GroupNorm, MultiheadAttention>(site);
  if (!stage) {
    stage = by_rule_with_any_axes<Conv, ConvTranspose, AvgPool, MaxPool, LPPool, AdaptiveAvgPool, AdaptiveMaxPool,
                                  BatchNorm, InstanceNorm, SpectralConv>(site);
  }
  if (!stage) {
    site.refuse("what its forward reads is not known; a module of your own can say so with declare_streamable()");
  }
  return stage;
}

bool needs_eval_mode(const Module& layer) {
  const auto* norm = dynamic_cast<const TrackingNormLayer*>(&layer);
  return (norm != nullptr && norm->running_mean().defined()) || is_dropout(layer) ||
         StreamRules::has_dropout<Tensor>(layer) || StreamRules::has_dropout<LSTMState>(layer);
}

}  // namespace argand::detail
