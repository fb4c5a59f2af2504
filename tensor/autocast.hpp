#pragma once

#include <argand/tensor/tensor.hpp>

#include <optional>

namespace argand {

/// Autocast turns on mixed precision for this thread while it lives. Convolutions and matrix products cast their
/// operands to a 16-bit precision, real or complex as they were, and operations that need the range return 32 bits.
/// 64-bit operands are left alone. The innermost scope decides, and `backward` ignores it.
class [[nodiscard]] Autocast {
 public:
  struct Options {
    /// If false, the scope acts as a NoAutocast, and accepts any dtype.
    bool enabled = true;
  };

  /// Only the precision of `dtype` matters: f16 and cf16 mean the same.
  Autocast(DType dtype, const Options& options);
  explicit Autocast(DType dtype) : Autocast(dtype, Options()) {}
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

 private:
  std::optional<DType> outer_;
};

/// NoAutocast suspends mixed precision while it lives, so that this thread's operations keep their usual dtypes.
class [[nodiscard]] NoAutocast {
 private:
  Autocast scope_{f32, {.enabled = false}};
};

namespace detail {

/// Returns f16 or bf16 inside an Autocast scope, and nothing outside.
std::optional<DType> autocast_precision();

/// Widens 16 bits to 32 inside an Autocast scope. Anything else is unchanged, an undefined tensor included.
DType autocast_wide(DType dtype);
Tensor autocast_wide(const Tensor& x);

}  // namespace detail
}  // namespace argand
