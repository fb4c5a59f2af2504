#pragma once

#include <optional>

namespace argand::kernels {

/// While a Tf32Scope lives, it overrides `cuda::set_tf32` on this thread. It serves callers that bring a setting of
/// their own to each operation, as the Python extension brings PyTorch's flags.
class Tf32Scope {
 public:
  explicit Tf32Scope(bool allowed);
  Tf32Scope(const Tf32Scope&) = delete;
  Tf32Scope& operator=(const Tf32Scope&) = delete;
  ~Tf32Scope();

  /// Returns the setting of this thread's innermost scope, or else `cuda::tf32()`.
  static bool allowed();

 private:
  std::optional<bool> outer_;
};

}  // namespace argand::kernels
