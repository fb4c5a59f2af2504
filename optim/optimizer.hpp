#pragma once

#include <argand/tensor/tensor.hpp>

#include <array>
#include <cstdint>
#include <vector>

namespace argand {

namespace detail {
struct ParameterState;
}

/// Updates parameters from their gradients. A 16-bit parameter is trained through a 32-bit master copy with 32-bit
/// state; changing the parameter yourself refreshes the copy.
class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  Optimizer(Optimizer&& other) noexcept;
  Optimizer& operator=(Optimizer&& other) noexcept;
  virtual ~Optimizer();

  /// Skips parameters without a gradient.
  void step();
  /// Leaves every gradient undefined.
  void zero_grad();

  double lr() const { return lr_; }
  void set_lr(double lr);
  /// SGD's momentum, or Adam's first beta.
  double momentum() const { return momentum_; }
  void set_momentum(double momentum);

 private:
  friend class SGD;
  friend class Adam;
  Optimizer(const char* name, const std::vector<Tensor>& parameters, double lr, double momentum);
  virtual void update(detail::ParameterState& state) const = 0;

  const char* name_;
  std::vector<detail::ParameterState> states_;
  double lr_ = 0;
  double momentum_ = 0;
};

class SGD : public Optimizer {
 public:
  struct Options {
    double lr = 1e-3;
    double momentum = 0;
    double dampening = 0;
    double weight_decay = 0;
    bool nesterov = false;
  };

  SGD(const std::vector<Tensor>& parameters, const Options& options);
  explicit SGD(const std::vector<Tensor>& parameters) : SGD(parameters, Options()) {}

 private:
  void update(detail::ParameterState& state) const override;

  Options options_;
};

/// What Adam averages for a complex gradient g.
enum class SecondMoment : std::uint8_t {
  /// The square of each part, as PyTorch does.
  part_by_part,
  /// |g|^2, which keeps the step in the gradient's direction.
  modulus,
};

class Adam : public Optimizer {
 public:
  struct Options {
    double lr = 1e-3;
    std::array<double, 2> betas = {0.9, 0.999};
    double eps = 1e-8;
    double weight_decay = 0;
    SecondMoment second_moment = SecondMoment::part_by_part;
  };

  Adam(const std::vector<Tensor>& parameters, const Options& options);
  explicit Adam(const std::vector<Tensor>& parameters) : Adam(parameters, Options()) {}

 private:
  void update(detail::ParameterState& state) const override;

  Options options_;
};

}  // namespace argand
