#pragma once

#include <argand/layers/module.hpp>

// These layers have no parameters, and join the parts of a network. `Abs` is among the activations.
namespace argand {

/// Returns its input.
class Identity : public Module {
 public:
  Identity() : Module("Identity") {}
  Tensor forward(const Tensor& x) const override { return x; }
};

/// Swaps two dimensions, as between a convolution's [N, C, L] and a recurrent layer's [N, L, C]. The result is a view.
class Transpose : public Module {
 public:
  Transpose(int64_t dim0, int64_t dim1);
  template <class A, class B>
    requires detail::NotAllIntegers<A, B>
  Transpose(A dim0, B dim1) = delete;
  Tensor forward(const Tensor& x) const override { return x.transpose(dim0_, dim1_); }

 private:
  int64_t dim0_;
  int64_t dim1_;
};

/// Returns the real part of its input.
class Real : public Module {
 public:
  Real() : Module("Real") {}
  Tensor forward(const Tensor& x) const override { return x.real(); }
};

/// Returns the imaginary part of its input, which must be complex.
class Imag : public Module {
 public:
  Imag() : Module("Imag") {}
  Tensor forward(const Tensor& x) const override { return x.imag(); }
};

/// Returns the phase of its input, in radians.
class Angle : public Module {
 public:
  Angle() : Module("Angle") {}
  Tensor forward(const Tensor& x) const override;
};

/// Turns complex [N, C, ...] into real [N, 2C, ...]: all the real parts come first, and then all the imaginary ones.
class ComplexToChannels : public Module {
 public:
  explicit ComplexToChannels(int64_t dim = 1);
  explicit ComplexToChannels(detail::NotInteger auto dim) = delete;
  Tensor forward(const Tensor& x) const override;

 private:
  int64_t dim_;
};

/// Undoes ComplexToChannels: turns real [N, 2C, ...] into complex [N, C, ...].
class ChannelsToComplex : public Module {
 public:
  explicit ChannelsToComplex(int64_t dim = 1);
  explicit ChannelsToComplex(detail::NotInteger auto dim) = delete;
  Tensor forward(const Tensor& x) const override;

 private:
  int64_t dim_;
};

}  // namespace argand
