#pragma once

#include <argand/layers/module.hpp>
#include <argand/ops/interpolate.hpp>

namespace argand {

/// Resamples [N, C, ...] by calling `interpolate`, as in `Upsample({.scale_factor = 2})`.
class Upsample : public Module {
 public:
  using Options = InterpolateOptions;

  explicit Upsample(const Options& options);
  Tensor forward(const Tensor& x) const override;

 private:
  friend struct detail::StreamRules;

  Options options_;
};

}  // namespace argand
