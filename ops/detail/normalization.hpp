#pragma once

#include <argand/kernels/norm.hpp>
#include <argand/tensor/apply.hpp>

#include <string_view>

// Batch, instance, group, layer and RMS norm, as one primitive. The elements that share their statistics are a "set".
// kernels/norm.hpp gives the formulas, and describes the tables that the kernels pass to each other.
namespace argand::detail {

/// How a tensor is reshaped into the three dimensions that the kernels take, and how it divides into sets.
struct NormGeometry {
  /// For [N, C, ...], with `group_size` channels to a set.
  static NormGeometry of_channels(const View& x, int64_t group_size, bool across_samples);
  /// The last `count` dimensions make a set.
  static NormGeometry of_last_dims(const View& x, int count);

  kernels::NormLayout layout{};
  /// The order in which the tensor has to be dense, and the three sizes that it then has.
  Shape order{}, sizes{};
  /// The number of samples, or 1 if they share their statistics, and the number of sets in each.
  Shape sets{};
  /// The elements of a set, in all shards together.
  int64_t set_size = 0;
  int64_t lines_per_set = 1;
  int64_t channels = 0;
  /// The order of the dimensions of a weight or bias with an element for each channel.
  Shape parameter_order{};
};

/// Its inputs must already be known to go together, and any but x may be undefined. With an origin, x is one shard of
/// a batch, and the statistics are those of all shards.
struct Normalization {
  static constexpr std::string_view name = "normalization";
  enum Input : std::uint8_t { x, weight, bias, running_mean, running_var, origin, input_count };
  /// The tables are left out if there is nothing to normalise.
  enum Result : std::uint8_t { y, pivots, frames, affines };

  NormGeometry geometry{};
  kernels::Spread spread{};
  /// The dtype of the result.
  DType dtype = f32;
  /// Whether the weight is a real 2x2 matrix for each channel.
  bool has_matrix_weight = false;
  /// If true, the input's statistics are used, and the running ones are updated in place. Otherwise those are used.
  bool uses_input_stats = true;
  double momentum = 0;
  double eps = 0;
  Fields fields();

  TensorSpecs infer(const Inputs& in) const;
  void run(const Inputs& in, const Results& out) const;
  void save(const Saver& save) const;
  Gradients gradient(const GradientContext& back) const;
  Gradients fused_gradient(const GradientContext& back) const;

  /// An empty shard still has its part in the statistics of the others.
  bool has_work(const View& input, bool is_shard) const {
    return input.count() > 0 || (is_shard && geometry.set_size * geometry.channels > 0);
  }
};

/// Throws unless eps and momentum make sense.
void check_norm_settings(std::string_view op, double eps, double momentum = 0);
/// Throws unless the channels divide into groups.
void check_norm_groups(std::string_view op, int64_t num_groups, int64_t channels);

}  // namespace argand::detail
