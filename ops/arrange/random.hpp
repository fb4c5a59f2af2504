#pragma once

#include <argand/tensor/random.hpp>

// Random tensors that are built on those of tensor/random.hpp.
namespace argand {

struct RandpermOptions {
  DType dtype = i64;
  Device device{};
  Generator generator = default_generator();
};

/// The numbers 0 to n - 1 in a random order.
Tensor randperm(int64_t n, const RandpermOptions& options = {});
void randperm(detail::NotInteger auto n, const RandpermOptions& options = {}) = delete;

struct RandnLikeOptions {
  Generator generator = default_generator();
};

/// `randn` with the shape, dtype, device and memory order of `model`.
Tensor randn_like(const Tensor& model, const RandnLikeOptions& options = {});

}  // namespace argand
