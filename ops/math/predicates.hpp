#pragma once

#include <argand/tensor/tensor.hpp>

// Tests of elements, and of whole tensors.
namespace argand {

/// Whether either part is NaN.
Tensor isnan(const Tensor& x);
/// Whether both parts are finite.
Tensor isfinite(const Tensor& x);

struct CloseOptions {
  detail::ByName by_name{};
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};

/// Whether |a - b| <= atol + rtol |b|, or the two are equal.
Tensor isclose(const Tensor& a, const Tensor& b, const CloseOptions& options = {});
/// Whether that holds for every element. On a GPU it waits for the answer.
bool allclose(const Tensor& a, const Tensor& b, const CloseOptions& options = {});

// In these, anything but zero counts as true. An empty list of dimensions means all.
Tensor any(const Tensor& x, const Dims& dims = {}, const ReduceOptions& options = {});
Tensor all(const Tensor& x, const Dims& dims = {}, const ReduceOptions& options = {});

}  // namespace argand
