#pragma once

#include <argand/argand.hpp>

#include <cmath>

// Optimizers as a user would write them.
namespace argand::testing {

/// AdamW with the default second beta and eps. It should step as the built-in one does with SecondMoment::modulus.
struct PlainAdamW : Optimizer {
  PlainAdamW(const std::vector<Tensor>& parameters, const Options& options) : Optimizer("AdamW", parameters, options) {}

  void update(const Update& u) override {
    const Tensor& mean = u.state("mean");
    const Tensor& square = u.state("square", {.dtype = real_dtype(u.parameter.dtype())});
    mean += (1 - u.momentum) * (u.grad - mean);
    square += 0.001 * (abs(u.grad) * abs(u.grad) - square);
    const Tensor root = sqrt(square / (1 - std::pow(0.999, u.step)));
    u.parameter *= 1 - u.lr * u.weight_decay;
    u.parameter -= u.lr / (1 - std::pow(u.momentum, u.step)) * mean / (root + 1e-8);
  }
};

/// Divides each step by a running norm of the whole velocity, so it has a sum and a state of another shape.
struct NormalisedSgd : Optimizer {
  NormalisedSgd(const std::vector<Tensor>& parameters, const Options& options)
      : Optimizer("NormalisedSgd", parameters, options) {}

  void update(const Update& u) override {
    const Tensor& velocity = u.state("velocity");
    const Tensor& size = u.state("size", {.init = 1, .shape = Shape(), .dtype = real_dtype(u.parameter.dtype())});
    velocity.copy_(u.momentum * velocity + u.grad);
    size += (norm(velocity) - size) / (u.step + 1);
    u.parameter -= u.lr * velocity / size;
  }
};

}  // namespace argand::testing
