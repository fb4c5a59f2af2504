#include <argand/kernels/random.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tensor/random.hpp>

#include <mutex>
#include <numbers>

namespace argand {

using namespace detail;
using kernels::Distribution;

struct Generator::State {
  std::mutex mutex;
  std::uint64_t seed = 0;
  /// Each draw takes a stream of its own.
  std::uint64_t next_stream = 0;
};

struct detail::GeneratorAccess {
  static void draw(const Generator& generator, kernels::RandomProblem problem) {
    {
      const std::lock_guard lock(generator.state_->mutex);
      problem.seed = generator.state_->seed;
      problem.stream = generator.state_->next_stream++;
    }
    kernels::random(problem);
  }
};

const Generator& default_generator() {
  static const auto* const generator = new Generator(0);  // never destroyed: usable during exit
  return *generator;
}

Generator::Generator(std::uint64_t seed) : state_(std::make_shared<State>()) { state_->seed = seed; }

void Generator::manual_seed(std::uint64_t seed) const {
  const std::lock_guard lock(state_->mutex);
  state_->seed = seed;
  state_->next_stream = 0;
}

void manual_seed(std::uint64_t seed) { default_generator().manual_seed(seed); }

Tensor rand(const Shape& shape, DType dtype, Device device, const Generator& generator) {
  require_floating("rand", dtype);
  Tensor result = allocate("rand", shape, dtype, device);
  GeneratorAccess::draw(generator, {.distribution = Distribution::uniform, .output = view_of(result)});
  return result;
}

Tensor randn(const Shape& shape, DType dtype, Device device, const Generator& generator) {
  require_floating("randn", dtype);
  Tensor result = allocate("randn", shape, dtype, device);
  GeneratorAccess::draw(generator, {.distribution = Distribution::normal,
                                    .output = view_of(result),
                                    .scale = is_complex(dtype) ? std::numbers::sqrt2 / 2 : 1});
  return result;
}

Tensor randint(int64_t high, const Shape& shape, Device device, const Generator& generator) {
  return randint(0, high, shape, device, generator);
}

Tensor randint(int64_t low, int64_t high, const Shape& shape, Device device, const Generator& generator) {
  if (low >= high) fail("randint", "the range [{}, {}) is empty", low, high);
  Tensor result = allocate("randint", shape, i64, device);
  GeneratorAccess::draw(generator, {.distribution = Distribution::integer,
                                    .output = view_of(result),
                                    .low = low,
                                    .range = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low)});
  return result;
}

}  // namespace argand
