#pragma once

#include <memory>

namespace argand::detail {

/// A member that tells those who keep a pointer to its object, such as a CUDA graph, when that is no longer the object
/// that they knew: once it has been destroyed, moved from or assigned to.
class Lifetime {
 public:
  Lifetime() = default;
  Lifetime(const Lifetime& /*other*/) {}
  Lifetime(Lifetime&& other) noexcept { other.token_.reset(); }
  Lifetime& operator=(const Lifetime& other) {
    if (this != &other) token_.reset();
    return *this;
  }
  Lifetime& operator=(Lifetime&& other) noexcept {
    token_.reset();
    other.token_.reset();
    return *this;
  }
  ~Lifetime() = default;

  /// Returns a pointer that expires at that moment.
  std::weak_ptr<const void> watch() {
    if (!token_) token_ = std::make_shared<char>();
    return token_;
  }

 private:
  std::shared_ptr<const void> token_;
};

}  // namespace argand::detail
