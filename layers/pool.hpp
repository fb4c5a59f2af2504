#pragma once

#include <argand/layers/module.hpp>
#include <argand/ops/pool.hpp>

// These layers call the functions of ops/pool.hpp on [N, C, ...] or [C, ...] with `Axes` spatial dimensions.
namespace argand {

/// Returns the mean of each window.
template <int Axes>
class AvgPool : public Module {
 public:
  using Options = AvgPoolOptions;

  explicit AvgPool(const Dims& kernel_size, const Options& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  friend struct detail::StreamRules;

  Dims kernel_size_;
  Options options_;
};

using AvgPool1d = AvgPool<1>;
using AvgPool2d = AvgPool<2>;
using AvgPool3d = AvgPool<3>;

/// Returns the largest element of each window. Complex values are compared by modulus.
template <int Axes>
class MaxPool : public Module {
 public:
  using Options = MaxPoolOptions;

  explicit MaxPool(const Dims& kernel_size, const Options& options = {});
  Tensor forward(const Tensor& x) const override;
  /// Also returns the positions of the maxima, which MaxUnpool needs.
  ValuesAndIndices forward_with_indices(const Tensor& x) const;

 private:
  friend struct detail::StreamRules;

  Dims kernel_size_;
  Options options_;
};

using MaxPool1d = MaxPool<1>;
using MaxPool2d = MaxPool<2>;
using MaxPool3d = MaxPool<3>;

/// Averages over windows that are chosen so that the result has the spatial sizes `output_size`.
template <int Axes>
class AdaptiveAvgPool : public Module {
 public:
  explicit AdaptiveAvgPool(const Dims& output_size);
  Tensor forward(const Tensor& x) const override;

 private:
  Dims output_size_;
};

using AdaptiveAvgPool1d = AdaptiveAvgPool<1>;
using AdaptiveAvgPool2d = AdaptiveAvgPool<2>;
using AdaptiveAvgPool3d = AdaptiveAvgPool<3>;

/// Takes the maximum over windows that are chosen so that the result has the spatial sizes `output_size`.
template <int Axes>
class AdaptiveMaxPool : public Module {
 public:
  using Options = AdaptiveMaxPoolOptions;

  explicit AdaptiveMaxPool(const Dims& output_size, const Options& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  Dims output_size_;
  Options options_;
};

using AdaptiveMaxPool1d = AdaptiveMaxPool<1>;
using AdaptiveMaxPool2d = AdaptiveMaxPool<2>;
using AdaptiveMaxPool3d = AdaptiveMaxPool<3>;

/// Puts the values from a MaxPool back at their indices, in a tensor of zeros.
template <int Axes>
class MaxUnpool : public Module {
 public:
  using Options = MaxUnpoolOptions;

  explicit MaxUnpool(const Dims& kernel_size, const Options& options = {});
  /// An `output_size` given here overrides the one in the options.
  Tensor forward(const Tensor& x, const Tensor& indices, const Dims& output_size = {}) const;
  Tensor operator()(const Tensor& x, const Tensor& indices, const Dims& output_size = {}) const {
    return forward(x, indices, output_size);
  }

 private:
  /// Throws, because the layer needs the indices too. A Sequential would call this overload.
  Tensor forward(const Tensor& x) const override;

  Dims kernel_size_;
  Options options_;
};

using MaxUnpool1d = MaxUnpool<1>;
using MaxUnpool2d = MaxUnpool<2>;
using MaxUnpool3d = MaxUnpool<3>;

/// Returns (sum of x^p)^(1 / p) over each window, where p is `norm_type`.
template <int Axes>
class LPPool : public Module {
 public:
  using Options = LPPoolOptions;

  LPPool(double norm_type, const Dims& kernel_size, const Options& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  friend struct detail::StreamRules;

  double norm_type_;
  Dims kernel_size_;
  Options options_;
};

using LPPool1d = LPPool<1>;
using LPPool2d = LPPool<2>;
using LPPool3d = LPPool<3>;

}  // namespace argand
