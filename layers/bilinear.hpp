#pragma once

#include <argand/init/init.hpp>
#include <argand/layers/module.hpp>
#include <argand/ops/bilinear.hpp>

namespace argand {

/// Computes x1^T W x2 + b over the last dimensions of two inputs, with a learned weight [out, in1, in2].
class Bilinear : public Module {
 public:
  struct Options {
    bool bias = true;
    Device device{};
    DType dtype = f32;
    /// The standard scheme has a fan-in of in1, as in PyTorch; the others have in1 x in2.
    Init init = Init::standard;
  };

  Bilinear(int64_t in1_features, int64_t in2_features, int64_t out_features, const Options& options);
  Bilinear(int64_t in1_features, int64_t in2_features, int64_t out_features)
      : Bilinear(in1_features, in2_features, out_features, Options()) {}
  template <class A, class B, class C, class O = Options>
    requires detail::NotAllIntegers<A, B, C>
  Bilinear(A in1_features, B in2_features, C out_features, const O& options = {}) = delete;

  Tensor forward(const Tensor& x1, const Tensor& x2) const;
  Tensor operator()(const Tensor& x1, const Tensor& x2) const { return forward(x1, x2); }
  Bilinear clone() const { return argand::clone(*this); }

  const Tensor& weight() const { return weight_; }
  /// The bias is undefined if the layer has none.
  const Tensor& bias() const { return bias_; }

 private:
  /// Throws, because the layer needs two inputs. A Sequential would call this overload.
  Tensor forward(const Tensor& x) const override;

  Tensor weight_;
  Tensor bias_;
};

}  // namespace argand
