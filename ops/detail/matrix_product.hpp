#pragma once

#include <argand/core/accuracy.hpp>
#include <argand/ops/detail/pointwise.hpp>
#include <argand/tensor/apply.hpp>

namespace argand::detail {

/// The primitive behind `matmul` and `dense`: a b + bias, for a [..., m, k], b [..., k, n] and an optional bias [n].
/// The leading dimensions broadcast. As in BLAS, a factor may be read transposed or conjugated, so the gradients are
/// products of the same kind and copy no factor.
struct MatrixProduct {
  static constexpr std::string_view name = "matmul";
  static constexpr bool autocasts = true;

  bool transpose_a = false;
  bool transpose_b = false;
  bool conjugate_a = false;
  bool conjugate_b = false;
  Accuracy accuracy = Accuracy::checked;
  /// Overrules the promoted dtype of the inputs. A real dtype takes the real part.
  std::optional<DType> dtype{};
  Fields fields() {
    return {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}, {"conjugate_a", conjugate_a},
            {"conjugate_b", conjugate_b}, {"accuracy", accuracy},       {"dtype", dtype}};
  }

  TensorSpec infer(const Inputs& in) const;
  void run(const Inputs& in, const Tensor& out) const;
  static void save(const Saver& save) { save_factors(save); }
  Gradients gradient(const GradientContext& back) const;
};

}  // namespace argand::detail
