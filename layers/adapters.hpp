#pragma once

#include <argand/layers/module.hpp>

// Layers without parameters that join the parts of a network. `Abs` is among the activations.
namespace argand {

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

class Real : public Module {
 public:
  Real() : Module("Real") {}
  Tensor forward(const Tensor& x) const override { return x.real(); }
};

/// Complex values only.
class Imag : public Module {
 public:
  Imag() : Module("Imag") {}
  Tensor forward(const Tensor& x) const override { return x.imag(); }
};

class Angle : public Module {
 public:
  Angle() : Module("Angle") {}
  Tensor forward(const Tensor& x) const override;
};

/// Complex [N, C, ...] to real [N, 2C, ...]: all the real parts, then all the imaginary ones.
class ComplexToChannels : public Module {
 public:
  explicit ComplexToChannels(int64_t dim = 1);
  explicit ComplexToChannels(detail::NotInteger auto dim) = delete;
  Tensor forward(const Tensor& x) const override;

 private:
  int64_t dim_;
};

/// The reverse.
class ChannelsToComplex : public Module {
 public:
  explicit ChannelsToComplex(int64_t dim = 1);
  explicit ChannelsToComplex(detail::NotInteger auto dim) = delete;
  Tensor forward(const Tensor& x) const override;

 private:
  int64_t dim_;
};

}  // namespace argand
