#pragma once

#include <argand/layers/module.hpp>

// These layers apply dropout in training mode, with the default generator. After `eval()` they return their input.
namespace argand {

/// Drops single elements with probability `p`.
class Dropout : public Module {
 public:
  explicit Dropout(double p = 0.5);
  explicit Dropout(std::same_as<bool> auto p) = delete;
  Tensor forward(const Tensor& x) const override;

 private:
  double p_;
};

/// Drops whole channels of [N, C, ...] or [C, ...] with probability `p`.
template <int Axes>
class ChannelDropout : public Module {
 public:
  explicit ChannelDropout(double p = 0.5);
  explicit ChannelDropout(std::same_as<bool> auto p) = delete;
  Tensor forward(const Tensor& x) const override;

 private:
  double p_;
};

using Dropout1d = ChannelDropout<1>;
using Dropout2d = ChannelDropout<2>;
using Dropout3d = ChannelDropout<3>;

}  // namespace argand
