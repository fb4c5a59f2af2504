#include <argand/core/fork_safety.hpp>
#include <argand/kernels/random.hpp>
#include <argand/tensor/generator_position.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tensor/random.hpp>
#include <argand/tensor/recomputation.hpp>
#include <argand/tensor/step_trace.hpp>

#include <array>
#include <cstring>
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
  /// Each draw takes a stream of its own.
  GeneratorPosition advance() {
    const std::lock_guard lock(mutex);
    return {position.seed, position.draws++};
  }

  detail::ForkSafeMutex mutex;
  GeneratorPosition position;
  /// If it is defined, kernels read the seed from it.
  Tensor device_seed;
};

struct detail::GeneratorAccess {
  static Generator::State& state_of(const Generator& generator) { return *generator.state_; }

  /// Unlike the seeding of a generator, a replay must not repeat the making of the default one.
  static Generator unseeded() { return {}; }

  static void draw(std::string_view op, const Generator& generator, kernels::RandomProblem problem) {
    Recomputation* const recomputation = Recomputation::current();
    if (recomputation == nullptr || !recomputation->repeat_draw(problem)) choose_stream(op, generator, problem);
    if (recomputation != nullptr) recomputation->note_draw(problem);
    kernels::random(problem);
  }

  static void choose_stream(std::string_view op, const Generator& generator, kernels::RandomProblem& problem) {
    Generator::State& state = *generator.state_;
    // Branches lie further apart than a program gets in its draws.
    const auto branch = static_cast<std::uint64_t>(&state == &state_of(default_generator()) ? current_branch : 0) << 44;
    const Device device = problem.output.device;
    if (StepTrace* const trace = StepTrace::current(); trace != nullptr && device.is_cpu()) {
      trace->forbid_replay("draws random numbers on the CPU");
    }
    Capture* const capture = capture_on(device);
    if (state.device_seed.defined()) {
      const View& seed = view_of(state.device_seed);
      require_same_device(op, seed, problem.output);
      problem.device_seed = reinterpret_cast<const std::uint64_t*>(seed.data);
    } else if (capture != nullptr) {
      problem.device_seed = replayed_position(op, *capture, generator, branch);
      problem.device_stream = problem.device_seed + 1;
      return;
    }
    const GeneratorPosition position = state.advance();
    problem.seed = position.seed;
    problem.stream = position.draws + branch;
  }

  /// The seed and the stream, on the GPU. The first position is taken now, in order with the step's draws on the CPU.
  static const std::uint64_t* replayed_position(std::string_view op, Capture& capture, const Generator& generator,
                                                std::uint64_t branch) {
    const std::weak_ptr<Generator::State> weak = generator.state_;
    capture.replay_only_if(op, [weak] { return !weak.expired(); });
    const auto fill = [weak, branch, position = generator.state_->advance(), is_first = true](std::byte* to) mutable {
      const auto state = weak.lock();
      if (!std::exchange(is_first, false) && state) position = state->advance();
      const std::array words = {position.seed, position.draws + branch};
      std::memcpy(to, words.data(), sizeof(words));
    };
    return reinterpret_cast<const std::uint64_t*>(capture.replay_value(op, 2 * sizeof(std::uint64_t), fill));
  }
};

Generator detail::generator_seeded_by(std::string_view op, const Tensor& seed) {
  const View& view = view_of(op, seed);
  if (view.dtype != i64 || view.count() != 1) fail(op, "a seed is one i64, not {} {}", view.dtype, view.shape);
  if (view.device.is_cpu()) return Generator(static_cast<std::uint64_t>(seed.item<int64_t>()));
  Generator generator(0);
  GeneratorAccess::state_of(generator).device_seed = seed;
  return generator;
}

GeneratorPosition detail::position_of(const Generator& generator) {
  auto& state = GeneratorAccess::state_of(generator);
  const std::lock_guard lock(state.mutex);
  return state.position;
}

void detail::set_position(const Generator& generator, const GeneratorPosition& position) {
  // A checkpoint's second run repeats its draws without the generator, so it must not move the generator back.
  if (const Recomputation* const again = Recomputation::current(); again != nullptr && again->is_repeating()) return;
  if (StepTrace* const trace = StepTrace::current()) trace->repeat([=] { set_position(generator, position); });
  auto& state = GeneratorAccess::state_of(generator);
  const std::lock_guard lock(state.mutex);
  state.position = position;
}

const Generator& default_generator() {
  static const auto* const generator =
      new Generator(GeneratorAccess::unseeded());  // never destroyed: usable during exit
  return *generator;
}

Generator::Generator() : state_(std::make_shared<State>()) {}
Generator::Generator(std::uint64_t seed) : Generator() { manual_seed(seed); }

void Generator::manual_seed(std::uint64_t seed) const { set_position(*this, {.seed = seed}); }

void manual_seed(std::uint64_t seed) { default_generator().manual_seed(seed); }

Tensor rand(const Shape& shape, DType dtype, Device device, const Generator& generator) {
  require_floating("rand", dtype);
  Tensor result = allocate("rand", shape, dtype, device);
  GeneratorAccess::draw("rand", generator, {.distribution = Distribution::uniform, .output = view_of(result)});
  return result;
}

Tensor randn(const Shape& shape, DType dtype, Device device, const Generator& generator) {
  require_floating("randn", dtype);
  Tensor result = allocate("randn", shape, dtype, device);
  GeneratorAccess::draw("randn", generator,
                        {.distribution = Distribution::normal,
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
  GeneratorAccess::draw("randint", generator,
                        {.distribution = Distribution::integer,
                         .output = view_of(result),
                         .low = low,
                         .range = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low)});
  return result;
}

}  // namespace argand
