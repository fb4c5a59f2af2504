// Checks the arguments of the five norms. They all run the primitive of detail/normalization.hpp.
#include <argand/ops/detail/normalization.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/norm.hpp>
#include <argand/tensor/shards.hpp>

#include <limits>

namespace argand {

using namespace detail;
using kernels::Spread;

namespace {

/// Checks that x and the optional others are floating and on one device, and gives their promoted dtype.
DType promoted(std::string_view op, const Tensor& x, std::initializer_list<const Tensor*> others) {
  DType dtype = view_of(op, x).dtype;
  require_floating(op, dtype);
  for (const Tensor* other : others) {
    if (!other->defined()) continue;
    require_floating(op, other->dtype());
    require_same_device(op, view_of(x), view_of(*other));
    dtype = promote_types(dtype, other->dtype());
  }
  return dtype;
}

void check_shape(std::string_view op, std::string_view name, const Tensor& tensor, const Shape& wanted,
                 const Tensor& x) {
  if (tensor.defined() && tensor.shape() != wanted) {
    fail(op, "{} has shape {}, but the input (shape {}) needs {}", name, tensor.shape(), x.shape(), wanted);
  }
}

int64_t channels_of(std::string_view op, const Tensor& x, int least_rank) {
  if (x.dim() < least_rank) {
    fail(op, "the input must be [N, C, ...] with at least {} dimensions, but has shape {}", least_rank, x.shape());
  }
  return x.size(1);
}

/// The dtype of a result of batch or instance norm. Running statistics can make it complex, but not wider.
DType tracked_dtype(std::string_view op, const Tensor& x, const Tensor& mean, const Tensor& var,
                    const BatchNormOptions& options) {
  const DType dtype = promoted(op, x, {&options.weight, &options.bias});
  const bool complex = is_complex(promote_types(dtype, promoted(op, x, {&mean, &var})));
  const bool stays_narrow = autocast_precision() && is_16_bit(x.dtype()) && real_dtype(dtype) != f64;
  return with_domain(stays_narrow ? x.dtype() : dtype, complex);
}

void check_running_statistics(std::string_view op, const Normalization& norm, const Tensor& x, const Tensor& mean,
                              const Tensor& var) {
  if (mean.defined() != var.defined()) fail(op, "running_mean and running_var must be given together, or neither");
  if (!mean.defined()) {
    if (!norm.uses_input_stats)
      fail(op, "running_mean and running_var are needed unless the input's statistics are used");
    return;
  }
  if (mean.requires_grad() || var.requires_grad()) {
    fail<GradientError>(op, "the running statistics get no gradient, but one requires it; detach() it");
  }
  require_real(op, var.dtype(), "running_var must be real");
  if (is_complex(norm.dtype) && !is_complex(mean.dtype())) {
    fail<TypeError>(op, "the values are {}, but running_mean is {}; make it complex, as a layer's complex dtype does",
                    norm.dtype, mean.dtype());
  }
  const int64_t channels = norm.geometry.channels;
  check_shape(op, "running_mean", mean, {channels}, x);
  if (norm.spread != Spread::covariance) return check_shape(op, "running_var", var, {channels}, x);
  if (var.shape() != Shape{channels, 2, 2}) {
    fail(op, "whitening needs the covariances [{}, 2, 2] as running_var, not {}; for variances, set whiten = false",
         channels, var.shape());
  }
}

/// Batch norm, or without `across_samples` instance norm.
Tensor norm_per_channel(std::string_view op, const Tensor& x, const Tensor& mean, const Tensor& var,
                        const BatchNormOptions& options, bool across_samples) {
  const DType dtype = tracked_dtype(op, x, mean, var, options);
  const int64_t channels = channels_of(op, x, across_samples ? 2 : 3);
  check_norm_settings(op, options.eps, options.momentum);
  const bool whitens = options.whiten && is_complex(dtype);
  const bool has_matrices = whitens && options.weight.defined() && options.weight.dim() == 3;
  if (has_matrices) require_real(op, options.weight.dtype(), "a weight of 2x2 matrices must be real");
  check_shape(op, "the weight", options.weight, has_matrices ? Shape{channels, 2, 2} : Shape{channels}, x);
  check_shape(op, "the bias", options.bias, {channels}, x);
  Normalization norm{.geometry = NormGeometry::of_channels(view_of(x), 1, across_samples || !options.training),
                     .spread = whitens ? Spread::covariance : Spread::variance,
                     .dtype = dtype,
                     .has_matrix_weight = has_matrices,
                     .uses_input_stats = options.training,
                     .momentum = options.momentum,
                     .eps = options.eps};
  check_running_statistics(op, norm, x, mean, var);
  Tensor origin;
  if (Shards* const shards = ShardScope::current(); shards != nullptr && options.training && across_samples) {
    norm.geometry.set_size = shards->total(op, norm.geometry.set_size);
    origin = shards->origin();
  }
  if (options.training && norm.geometry.set_size == 1) {
    fail(op, "statistics need more than one value for each channel, but the input has shape {}", x.shape());
  }
  return apply(op, norm, x, options.weight, options.bias, mean, var, origin).front();
}

/// The norms that always use the statistics of their input. `shape` is that of the weight and the bias.
Tensor norm_per_sample(std::string_view op, const Normalization& norm, const Tensor& x, const Tensor& weight,
                       const Tensor& bias, const Shape& shape) {
  check_norm_settings(op, norm.eps);
  check_shape(op, "the weight", weight, shape, x);
  check_shape(op, "the bias", bias, shape, x);
  return apply(op, norm, x, weight, bias, Tensor(), Tensor(), Tensor()).front();
}

NormGeometry last_dims(std::string_view op, const Tensor& x, const Shape& sizes) {
  if (sizes.empty() || sizes.size() > x.dim() || part(x.shape(), x.dim() - sizes.size(), x.dim()) != sizes) {
    fail(op, "the normalized shape {} must be one or more of the last sizes of the input (shape {})", sizes, x.shape());
  }
  return NormGeometry::of_last_dims(view_of(x), sizes.size());
}

}  // namespace

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormOptions& options) {
  return norm_per_channel("batch_norm", x, running_mean, running_var, options, true);
}

Tensor instance_norm(const Tensor& x, const InstanceNormOptions& options) {
  return norm_per_channel("instance_norm", x, options.running_mean, options.running_var,
                          {options.weight, options.bias, options.use_input_stats, options.momentum, options.eps, false},
                          false);
}

Tensor group_norm(const Tensor& x, int64_t num_groups, const GroupNormOptions& options) {
  constexpr std::string_view op = "group_norm";
  const DType dtype = autocast_wide(promoted(op, x, {&options.weight, &options.bias}));
  const int64_t channels = channels_of(op, x, 2);
  check_norm_groups(op, num_groups, channels);
  const int64_t group_size = std::max<int64_t>(1, channels / num_groups);
  const Normalization norm{.geometry = NormGeometry::of_channels(view_of(x), group_size, false),
                           .spread = Spread::variance,
                           .dtype = dtype,
                           .eps = options.eps};
  return norm_per_sample(op, norm, x, options.weight, options.bias, {channels});
}

Tensor layer_norm(const Tensor& x, const Dims& normalized_shape, const LayerNormOptions& options) {
  constexpr std::string_view op = "layer_norm";
  const DType dtype = autocast_wide(promoted(op, x, {&options.weight, &options.bias}));
  const Normalization norm{
      .geometry = last_dims(op, x, normalized_shape), .spread = Spread::variance, .dtype = dtype, .eps = options.eps};
  return norm_per_sample(op, norm, x, options.weight, options.bias, normalized_shape);
}

Tensor rms_norm(const Tensor& x, const Dims& normalized_shape, const RMSNormOptions& options) {
  constexpr std::string_view op = "rms_norm";
  const DType dtype = autocast_wide(promoted(op, x, {&options.weight}));
  const double spacing =
      real_dtype(dtype) == f64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  const Normalization norm{.geometry = last_dims(op, x, normalized_shape),
                           .spread = Spread::mean_square,
                           .dtype = dtype,
                           .eps = options.eps.value_or(spacing)};
  return norm_per_sample(op, norm, x, options.weight, {}, normalized_shape);
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(BatchNormOptions& o) {
  return {{"weight", o.weight},     {"bias", o.bias}, {"training", o.training},
          {"momentum", o.momentum}, {"eps", o.eps},   {"whiten", o.whiten}};
}

template <>
Members members_of(InstanceNormOptions& o) {
  return {
      {"running_mean", o.running_mean},       {"running_var", o.running_var}, {"weight", o.weight}, {"bias", o.bias},
      {"use_input_stats", o.use_input_stats}, {"momentum", o.momentum},       {"eps", o.eps}};
}

template <>
Members members_of(GroupNormOptions& o) {
  return {{"weight", o.weight}, {"bias", o.bias}, {"eps", o.eps}};
}

template <>
Members members_of(LayerNormOptions& o) {
  return {{"weight", o.weight}, {"bias", o.bias}, {"eps", o.eps}};
}

template <>
Members members_of(RMSNormOptions& o) {
  return {{"weight", o.weight}, {"eps", o.eps}};
}

void list_norm(Table& table) {
  table.add("batch_norm", batch_norm, {"input", "running_mean", "running_var"})
      .writes({"running_mean", "running_var"}, "training");
  table.add("instance_norm", instance_norm, {"input"}).writes({"running_mean", "running_var"}, "use_input_stats");
  table.add<Tensor(const Tensor&, int64_t, const GroupNormOptions&)>("group_norm", group_norm, {"input", "num_groups"});
  table.add("layer_norm", layer_norm, {"input", "normalized_shape"});
  table.add("rms_norm", rms_norm, {"input", "normalized_shape"});
}

}  // namespace argand::table
