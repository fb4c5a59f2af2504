#pragma once

#include <argand/layers/module.hpp>

// The dropout functions as layers. They draw from the default generator, and after `eval()` return their input.
namespace argand {

class Dropout : public Module {
 public:
  explicit Dropout(double p = 0.5);
  explicit Dropout(std::same_as<bool> auto p) = delete;
  Tensor forward(const Tensor& x) const override;

 private:
  double p_;
};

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
