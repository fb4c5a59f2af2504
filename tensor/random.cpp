#include <argand/core/fork_safety.hpp>
#include <argand/kernels/random.hpp>
#include <argand/tensor/generator_position.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tensor/random.hpp>

#include <mutex>
#include <numbers>
#include <utility>

namespace argand {

using namespace detail;
using kernels::Distribution;

namespace {

thread_local int current_branch = 0;

}  // namespace

RandomBranch::RandomBranch(int branch) : outer_(std::exchange(current_branch, branch)) {}
RandomBranch::~RandomBranch() { current_branch = outer_; }

struct Generator::State {
  detail::ForkSafeMutex mutex;
  GeneratorPosition position;
};

struct detail::GeneratorAccess {
  static Generator::State& state_of(const Generator& generator) { return *generator.state_; }

  static void draw(const Generator& generator, kernels::RandomProblem problem) {
    {
      const std::lock_guard lock(generator.state_->mutex);
      problem.seed = generator.state_->position.seed;
      problem.stream = generator.state_->position.draws++;  // each draw takes a stream of its own
    }
    // Branches lie further apart than a program gets in its draws.
    if (generator.state_ == default_generator().state_)
      problem.stream += static_cast<std::uint64_t>(current_branch) << 44;
    kernels::random(problem);
  }
};

GeneratorPosition detail::position_of(const Generator& generator) {
  auto& state = GeneratorAccess::state_of(generator);
  const std::lock_guard lock(state.mutex);
  return state.position;
}

void detail::set_position(const Generator& generator, const GeneratorPosition& position) {
  auto& state = GeneratorAccess::state_of(generator);
  const std::lock_guard lock(state.mutex);
  state.position = position;
}

const Generator& default_generator() {
  static const auto* const generator = new Generator(0);  // never destroyed: usable during exit
  return *generator;
}

Generator::Generator(std::uint64_t seed) : state_(std::make_shared<State>()) { state_->position.seed = seed; }

void Generator::manual_seed(std::uint64_t seed) const { set_position(*this, {.seed = seed}); }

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
