#pragma once

#include <argand/tensor/tensor.hpp>

#include <cstdint>
#include <memory>

namespace argand {

namespace detail {
struct GeneratorAccess;
}

/// A Generator is a seeded source of random numbers (Philox), which are the same for any thread count. Copies share its
/// state, and it is thread-safe.
class Generator {
 public:
  explicit Generator(std::uint64_t seed);

  /// Restarts the sequence from `seed`.
  void manual_seed(std::uint64_t seed) const;

 private:
  friend struct detail::GeneratorAccess;
  struct State;

  Generator();

  std::shared_ptr<State> state_;
};

/// Returns the generator that is used unless another is passed. Its initial seed is 0.
const Generator& default_generator();
/// Seeds the default generator.
void manual_seed(std::uint64_t seed);

/// Draws from the uniform distribution on [0, 1). For a complex dtype, each part is drawn that way.
Tensor rand(const Shape& shape, DType dtype = f32, Device device = {},
            const Generator& generator = default_generator());
/// Draws from the normal distribution with mean 0 and E|z|^2 = 1, so each part of a complex value has variance 1/2.
Tensor randn(const Shape& shape, DType dtype = f32, Device device = {},
             const Generator& generator = default_generator());
/// Draws i64 values uniformly from [0, high) or [low, high).
Tensor randint(int64_t high, const Shape& shape, Device device = {}, const Generator& generator = default_generator());
Tensor randint(int64_t low, int64_t high, const Shape& shape, Device device = {},
               const Generator& generator = default_generator());
void randint(detail::NotInteger auto high, const Shape& shape, Device device = {},
             const Generator& generator = default_generator()) = delete;
template <class A, class B>
  requires detail::NotAllIntegers<A, B>
void randint(A low, B high, const Shape& shape, Device device = {},
             const Generator& generator = default_generator()) = delete;

}  // namespace argand
