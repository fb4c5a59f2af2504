#include <argand/layers/description.hpp>
#include <argand/layers/module_state.hpp>
#include <argand/layers/norm.hpp>
#include <argand/ops/detail/batch_norm_state.hpp>
#include <argand/ops/detail/normalization.hpp>
#include <argand/ops/detail/spatial.hpp>
#include <argand/tensor/creation.hpp>

namespace argand {

using namespace detail;

namespace {

std::string number_text(std::optional<double> number) { return number ? fmt::format("{}", *number) : "none"; }

/// Checks a layer's arguments, so that a mistake shows where the layer is made.
void check_layer(std::string_view name, const Shape& sizes, DType dtype, double eps, double momentum = 0) {
  if (sizes.empty() || std::ranges::min(sizes) < 1) fail(name, "the sizes must be positive, but are {}", sizes);
  require_floating(name, dtype);
  check_norm_settings(name, eps, momentum);
}

void check_channels(std::string_view name, const Tensor& x, int dim, int64_t channels) {
  if (view_of(name, x).rank() <= dim || x.size(dim) != channels) {
    fail(name, "the input (shape {}) must have {} channels in dimension {}", x.shape(), channels, dim);
  }
}

bool whitens(const BatchNormLayerOptions& options) { return options.whiten && is_complex(options.dtype); }

std::string name_of(std::string_view kind, int axes) { return fmt::format("{}{}d", kind, axes); }

template <class Options>
Description describe(const std::string& name, int64_t num_features, const Options& options) {
  const Options usual;
  return Description(name)
      .argument(num_features)
      .option("eps", number_text(options.eps), number_text(usual.eps))
      .option("momentum", number_text(options.momentum), number_text(usual.momentum))
      .flag("affine", options.affine, usual.affine)
      .flag("track_running_stats", options.track_running_stats, usual.track_running_stats);
}

template <class Options>
std::string describe_last_dims(std::string_view name, const Dims& normalized_shape, const Options& options) {
  return Description(name)
      .argument(normalized_shape)
      .option("eps", number_text(options.eps), number_text(Options().eps))
      .flag("elementwise_affine", options.elementwise_affine, true)
      .text();
}

}  // namespace

TrackingNormLayer::TrackingNormLayer(std::string description, const std::string& name, int64_t num_features,
                                     const BatchNormLayerOptions& options)
    : NormLayer(std::move(description)), num_features_(num_features), options_(options) {
  check_layer(name, {num_features}, options.dtype, options.eps, options.momentum.value_or(0));
  const Device device = options.device;
  if (options.affine) {
    add_weight(initial_norm_weight(num_features, whitens(options), options.dtype, device));
    add_bias(zeros({num_features}, options.dtype, device));
  }
  if (!options.track_running_stats) return;
  running_mean_ = register_statistic(*this, "running_mean", zeros({num_features}, options.dtype, device));
  running_var_ =
      register_statistic(*this, "running_var", initial_running_var(num_features, whitens(options), f32, device));
  num_batches_tracked_ = register_buffer("num_batches_tracked", zeros({}, i64, device));
  to(options.dtype);  // This widens the statistics, which are registered with 32 bits.
}

void TrackingNormLayer::reset_running_stats() {
  if (!running_mean_.defined()) return;
  running_mean_.fill_(0);
  running_var_.copy_(initial_running_var(num_features_, whitens(options_), f32, running_var_.device()));
  num_batches_tracked_.fill_(0);
}

template <int Axes>
BatchNorm<Axes>::BatchNorm(int64_t num_features, const Options& options)
    : TrackingNormLayer(
          describe(name_of("BatchNorm", Axes), num_features, options).flag("whiten", options.whiten, true).text(),
          name_of("BatchNorm", Axes), num_features, options) {}

template <int Axes>
Tensor BatchNorm<Axes>::forward(const Tensor& x) const {
  static const std::string name = name_of("BatchNorm", Axes);
  if (const int rank = view_of(name, x).rank(); rank != Axes + 2 && (Axes != 1 || rank != 2)) {
    fail(name, "the input must be {}, but has shape {}",
         std::array{"[N, C] or [N, C, L]", "[N, C, H, W]", "[N, C, D, H, W]"}[Axes - 1], x.shape());
  }
  check_channels(name, x, 1, num_features_);
  return tracked_batch_norm(x, running_mean(), running_var(), num_batches_tracked(),
                            {weight(), bias(), is_training(), options_.momentum, options_.eps, whitens(options_)});
}

template <int Axes>
InstanceNorm<Axes>::InstanceNorm(int64_t num_features, const Options& options)
    : TrackingNormLayer(describe(name_of("InstanceNorm", Axes), num_features, options).text(),
                        name_of("InstanceNorm", Axes), num_features,
                        {.eps = options.eps,
                         .momentum = options.momentum,
                         .affine = options.affine,
                         .track_running_stats = options.track_running_stats,
                         .device = options.device,
                         .dtype = options.dtype,
                         .whiten = false}) {}

template <int Axes>
Tensor InstanceNorm<Axes>::forward(const Tensor& x) const {
  static const std::string name = name_of("InstanceNorm", Axes);
  const bool unbatched = is_unbatched(name, x, Axes);
  check_channels(name, x, unbatched ? 0 : 1, num_features_);
  const Tensor y =
      instance_norm(unbatched ? x.unsqueeze(0) : x, {running_mean(), running_var(), weight(), bias(),
                                                     uses_input_stats(), options_.momentum.value_or(0), options_.eps});
  return unbatched ? y.squeeze(0) : y;
}

template class BatchNorm<1>;
template class BatchNorm<2>;
template class BatchNorm<3>;
template class InstanceNorm<1>;
template class InstanceNorm<2>;
template class InstanceNorm<3>;

GroupNorm::GroupNorm(int64_t num_groups, int64_t num_channels, const Options& options)
    : NormLayer(Description("GroupNorm")
                    .argument(num_groups)
                    .argument(num_channels)
                    .option("eps", number_text(options.eps), number_text(Options().eps))
                    .flag("affine", options.affine, true)
                    .text()),
      num_groups_(num_groups),
      num_channels_(num_channels),
      eps_(options.eps) {
  check_layer("GroupNorm", {num_channels}, options.dtype, options.eps);
  check_norm_groups("GroupNorm", num_groups, num_channels);
  if (!options.affine) return;
  add_weight(ones({num_channels}, options.dtype, options.device));
  add_bias(zeros({num_channels}, options.dtype, options.device));
}

Tensor GroupNorm::forward(const Tensor& x) const {
  check_channels("GroupNorm", x, 1, num_channels_);
  return group_norm(x, num_groups_, {weight(), bias(), eps_});
}

LayerNorm::LayerNorm(const Dims& normalized_shape, const Options& options)
    : NormLayer(describe_last_dims("LayerNorm", normalized_shape, options)),
      normalized_shape_(normalized_shape),
      eps_(options.eps) {
  check_layer("LayerNorm", normalized_shape, options.dtype, options.eps);
  if (!options.elementwise_affine) return;
  add_weight(ones(normalized_shape, options.dtype, options.device));
  if (options.bias) add_bias(zeros(normalized_shape, options.dtype, options.device));
}

Tensor LayerNorm::forward(const Tensor& x) const { return layer_norm(x, normalized_shape_, {weight(), bias(), eps_}); }

RMSNorm::RMSNorm(const Dims& normalized_shape, const Options& options)
    : NormLayer(describe_last_dims("RMSNorm", normalized_shape, options)),
      normalized_shape_(normalized_shape),
      eps_(options.eps) {
  check_layer("RMSNorm", normalized_shape, options.dtype, options.eps.value_or(0));
  if (options.elementwise_affine) add_weight(ones(normalized_shape, options.dtype, options.device));
}

Tensor RMSNorm::forward(const Tensor& x) const { return rms_norm(x, normalized_shape_, {weight(), eps_}); }

}  // namespace argand
