#pragma once

#include <argand/layers/module.hpp>
#include <argand/ops/norm.hpp>

#include <optional>
#include <string>

// These are the normalisation layers. A weight starts at 1 and a bias at 0, both in the layer's dtype.
namespace argand {

struct BatchNormLayerOptions {
  detail::ByName by_name{};
  double eps = 1e-5;
  /// The batch's share in the new running statistics. With std::nullopt they are the plain average over all batches.
  std::optional<double> momentum = 0.1;
  /// Whether the layer has a learned weight and bias.
  bool affine = true;
  /// Whether the layer keeps running statistics, which it uses after `eval()`.
  bool track_running_stats = true;
  Device device{};
  DType dtype = f32;
  /// Whether a complex layer decorrelates the real and the imaginary part. "weight" and "running_var" are then real
  /// [C, 2, 2], and start at I / sqrt(2) and I.
  bool whiten = true;
};

struct InstanceNormLayerOptions {
  detail::ByName by_name{};
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = false;
  bool track_running_stats = false;
  Device device{};
  DType dtype = f32;
};

namespace detail {

/// The base of layers that may have the parameters "weight" and "bias". A parameter that a layer lacks is undefined.
class NormLayer : public Module {
 public:
  const Tensor& weight() const { return weight_; }
  const Tensor& bias() const { return bias_; }

 protected:
  explicit NormLayer(std::string description) : Module(std::move(description)) {}

  void add_weight(const Tensor& value) { weight_ = register_parameter("weight", value); }
  void add_bias(const Tensor& value) { bias_ = register_parameter("bias", value); }

 private:
  Tensor weight_;
  Tensor bias_;
};

/// The base of layers that may also keep running statistics as buffers. Those keep 32 bits or more through `to`.
class TrackingNormLayer : public NormLayer {
 public:
  const Tensor& running_mean() const { return running_mean_; }
  const Tensor& running_var() const { return running_var_; }
  const Tensor& num_batches_tracked() const { return num_batches_tracked_; }

  void reset_running_stats();

 protected:
  TrackingNormLayer(std::string description, const std::string& name, int64_t num_features,
                    const BatchNormLayerOptions& options);

  /// Returns whether a call normalises by the statistics of its input.
  bool uses_input_stats() const { return is_training() || !running_mean_.defined(); }

  int64_t num_features_;
  BatchNormLayerOptions options_;

 private:
  Tensor running_mean_;
  Tensor running_var_;
  Tensor num_batches_tracked_;
};

}  // namespace detail

/// Applies `batch_norm` to [N, C, ...] with `Axes` spatial dimensions; BatchNorm1d also takes [N, C]. In training mode
/// a call writes the running statistics, so only one thread may call the layer at a time.
template <int Axes>
class BatchNorm : public detail::TrackingNormLayer {
 public:
  using Options = BatchNormLayerOptions;

  explicit BatchNorm(int64_t num_features, const Options& options = {});
  explicit BatchNorm(detail::NotInteger auto num_features, const Options& options = {}) = delete;

  Tensor forward(const Tensor& x) const override;
  BatchNorm clone() const { return argand::clone(*this); }
};

using BatchNorm1d = BatchNorm<1>;
using BatchNorm2d = BatchNorm<2>;
using BatchNorm3d = BatchNorm<3>;

/// Applies `instance_norm` to [N, C, ...] or [C, ...] with `Axes` spatial dimensions.
template <int Axes>
class InstanceNorm : public detail::TrackingNormLayer {
 public:
  using Options = InstanceNormLayerOptions;

  explicit InstanceNorm(int64_t num_features, const Options& options = {});
  explicit InstanceNorm(detail::NotInteger auto num_features, const Options& options = {}) = delete;

  Tensor forward(const Tensor& x) const override;
  InstanceNorm clone() const { return argand::clone(*this); }
};

using InstanceNorm1d = InstanceNorm<1>;
using InstanceNorm2d = InstanceNorm<2>;
using InstanceNorm3d = InstanceNorm<3>;

struct GroupNormLayerOptions {
  detail::ByName by_name{};
  double eps = 1e-5;
  bool affine = true;
  Device device{};
  DType dtype = f32;
};

/// Applies `group_norm` to [N, C, ...], with a learned weight and bias [C] unless `affine` is false.
class GroupNorm : public detail::NormLayer {
 public:
  using Options = GroupNormLayerOptions;

  GroupNorm(int64_t num_groups, int64_t num_channels, const Options& options = {});
  template <class A, class B>
    requires detail::NotAllIntegers<A, B>
  GroupNorm(A num_groups, B num_channels, const Options& options = {}) = delete;

  Tensor forward(const Tensor& x) const override;
  GroupNorm clone() const { return argand::clone(*this); }

 private:
  int64_t num_groups_;
  int64_t num_channels_;
  double eps_;
};

struct LayerNormLayerOptions {
  detail::ByName by_name{};
  double eps = 1e-5;
  bool elementwise_affine = true;
  bool bias = true;
  Device device{};
  DType dtype = f32;
};

/// Applies `layer_norm` over the last dimensions, with a learned weight and bias of the shape `normalized_shape`.
class LayerNorm : public detail::NormLayer {
 public:
  using Options = LayerNormLayerOptions;

  explicit LayerNorm(const Dims& normalized_shape, const Options& options = {});

  Tensor forward(const Tensor& x) const override;
  LayerNorm clone() const { return argand::clone(*this); }

 private:
  friend struct detail::StreamRules;

  Dims normalized_shape_;
  double eps_;
};

struct RMSNormLayerOptions {
  detail::ByName by_name{};
  std::optional<double> eps{};
  bool elementwise_affine = true;
  Device device{};
  DType dtype = f32;
};

/// Applies `rms_norm` over the last dimensions, with a learned weight of the shape `normalized_shape` and no bias.
class RMSNorm : public detail::NormLayer {
 public:
  using Options = RMSNormLayerOptions;

  explicit RMSNorm(const Dims& normalized_shape, const Options& options = {});

  Tensor forward(const Tensor& x) const override;
  RMSNorm clone() const { return argand::clone(*this); }

 private:
  friend struct detail::StreamRules;

  Dims normalized_shape_;
  std::optional<double> eps_;
};

}  // namespace argand
