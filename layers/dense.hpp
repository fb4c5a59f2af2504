#pragma once

#include <argand/layers/weighted.hpp>
#include <argand/ops/matmul.hpp>

namespace argand {

/// A fully connected layer computes x W^T + b, with a learned weight [out, in]. It maps [..., in] to [..., out].
class Dense : public detail::WeightedLayer {
 public:
  struct Options {
    bool bias = true;
    Device device{};
    DType dtype = f32;
    Init init = Init::standard;
    /// If this is not set, each call follows `set_accuracy`.
    std::optional<Accuracy> accuracy{};
  };

  Dense(int64_t in_features, int64_t out_features, const Options& options);
  Dense(int64_t in_features, int64_t out_features) : Dense(in_features, out_features, Options()) {}
  template <class A, class B, class O = Options>
    requires detail::NotAllIntegers<A, B>
  Dense(A in_features, B out_features, const O& options = {}) = delete;

  Tensor forward(const Tensor& x) const override;
  Dense clone() const { return argand::clone(*this); }

 private:
  DenseOptions options_;
};

/// This is PyTorch's name for Dense.
using Linear = Dense;

}  // namespace argand
