#pragma once

#include <argand/layers/module.hpp>
#include <argand/ops/recurrent.hpp>

#include <numbers>

// Linear state-space layers with a diagonal, complex state. Each maps [L, N, features], or [L, features] without a
// batch, to the same shape:
//
//   h[t] = poles h[t - 1] + B x[t],    y[t] = C h[t] + D x[t]
//
// If the layer's dtype and the input are both real, the output is the real part of y. The poles are computed in double
// precision from their logarithms, and they and the state have 32 bits or more in every dtype.
namespace argand {

namespace detail {

/// The base of LRU and S4D.
class StateSpaceLayer : public Module {
 public:
  /// Returns the output, starting from a state of zeros.
  Tensor forward(const Tensor& x) const override;
  /// Returns the output and the final state, starting from `state`. `{}` stands for zeros.
  RecurrentResult<Tensor> forward(const Tensor& x, const Tensor& state) const;

  using Module::operator();
  RecurrentResult<Tensor> operator()(const Tensor& x, const Tensor& state) const { return forward(x, state); }

 protected:
  /// `state_shape` is that of one sequence's state.
  StateSpaceLayer(std::string_view name, std::string description, int64_t features, const Shape& state_shape,
                  bool batch_first, DType dtype);

  /// Registers D, which is drawn from the normal distribution.
  void register_skip(DType dtype, Device device);
  /// Returns C h, or its real part if `is_real`, and the final state. The input is [L, N, features] with L > 0, and
  /// the state may be undefined. Both have the precision of the arithmetic.
  virtual RecurrentResult<Tensor> respond(const Tensor& x, const Tensor& state, bool is_real) const = 0;

 private:
  friend struct StreamRules;

  /// This is `forward` without the checks, for a result of `dtype`. A stream calls it, so it must not allocate.
  RecurrentResult<Tensor> advance(const Tensor& x, const Tensor& state, DType dtype) const;
  int time_dim(int rank) const { return batch_first_ && rank == 3 ? 1 : 0; }
  Shape state_shape(const Shape& input) const;

  std::string_view name_;
  int64_t features_;
  Shape state_shape_;
  bool batch_first_;
  Tensor skip_;
};

}  // namespace detail

struct LRUOptions {
  detail::ByName by_name{};
  /// The poles start spread evenly over the ring between these radii, with phases from 0 to `max_phase`.
  double r_min = 0;
  double r_max = 1;
  double max_phase = 2 * std::numbers::pi;
  /// Whether the input and the output are [N, L, features].
  bool batch_first = false;
  Device device{};
  /// The dtype of D. B and C are complex, and the other parameters real, in its precision.
  DType dtype = f32;
};

/// The linear recurrent unit of Orvieto and others (2023), whose state is [N, state_size]. The poles are
/// exp(-exp(nu_log) + i exp(theta_log)), and B x is scaled by exp(gamma_log), which starts at sqrt(1 - |pole|^2).
class LRU : public detail::StateSpaceLayer {
 public:
  using Options = LRUOptions;

  LRU(int64_t features, int64_t state_size, const Options& options = {});
  template <class A, class B>
    requires detail::NotAllIntegers<A, B>
  LRU(A features, B state_size, const Options& options = {}) = delete;

  LRU clone() const { return argand::clone(*this); }
  /// These are [state_size], in cf64.
  Tensor poles() const;

 private:
  RecurrentResult<Tensor> respond(const Tensor& x, const Tensor& state, bool is_real) const override;

  Tensor nu_log_;
  Tensor theta_log_;
  Tensor gamma_log_;
  Tensor input_weight_;
  Tensor output_weight_;
};

struct S4DOptions {
  detail::ByName by_name{};
  /// Each feature's step starts log-uniformly between these.
  double dt_min = 0.001;
  double dt_max = 0.1;
  /// Whether the input and the output are [N, L, features].
  bool batch_first = false;
  Device device{};
  /// The dtype of D. C is complex, and the other parameters real, in its precision.
  DType dtype = f32;
};

/// The diagonal state-space layer of Gu and others (2022), whose state is [N, features, state_size]. Each feature has
/// its own system h' = A h + x with A = -exp(log_A_real) + i A_imag, sampled by zero-order hold at the step
/// exp(log_dt).
///
/// `state_size` counts complex modes. They start at -1/2 + i pi n (S4D-Lin), with n from 0 on, or in a complex layer
/// from -state_size / 2 on.
class S4D : public detail::StateSpaceLayer {
 public:
  using Options = S4DOptions;

  S4D(int64_t features, int64_t state_size, const Options& options = {});
  template <class A, class B>
    requires detail::NotAllIntegers<A, B>
  S4D(A features, B state_size, const Options& options = {}) = delete;

  S4D clone() const { return argand::clone(*this); }
  /// These are [features, state_size], in cf64.
  Tensor poles() const;

 private:
  RecurrentResult<Tensor> respond(const Tensor& x, const Tensor& state, bool is_real) const override;
  Tensor continuous_poles() const;
  Tensor step() const;

  Tensor log_dt_;
  Tensor log_decay_;
  Tensor frequency_;
  Tensor output_weight_;
};

}  // namespace argand
