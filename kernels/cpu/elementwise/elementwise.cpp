// This is the CPU's element-wise kernel, which runs a formula of kernels/math/ block by block. Operands that are
// contiguous in the arithmetic type are used in place. The others pass through buffers in the L1 cache, which is what
// makes one kernel serve every dtype and layout.
//
// formula_loop.inl is the vector loop. Each of the files *formula_kernels.cpp compiles it for one list of formulas,
// once for each instruction set.
#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/elementwise/formula_kernels.hpp>
#include <argand/kernels/cpu/support/caches.hpp>
#include <argand/kernels/cpu/support/walk.hpp>

#include <hwy/cache_control.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

namespace argand::kernels::cpu {
namespace {

constexpr int64_t buffer_bytes = 4096;

struct Operand {
  /// An output that is not wanted has no data.
  Sequence elements;
  DType arithmetic = f32;
  /// The number of elements after which an input repeats itself, or 0.
  int64_t period = 0;
};

int64_t period_of(const Walk& walk) {
  if (walk.is_even()) return walk.step() == 0 ? 1 : 0;
  return walk.run_step() == 0 && walk.run_length() * walk.runs_in_line() == walk.count() ? walk.run_length() : 0;
}

/// Returns null unless the whole block is one broadcast element.
const std::byte* only_element(const Sequence& elements, Range block) {
  const Walk& walk = elements.walk;
  if (walk.step() != 0 || walk.run_from(block.begin) < block.size()) return nullptr;
  return elements.data + walk.byte_offset(block.begin);
}

/// Returns about how many times as long as an addition the formula takes for one element.
int relative_cost(Formula formula) {
  using enum Formula;
  constexpr std::array transcendental = {Angle,    Polar,   Exp,  Log, Pow, Elu,   Gelu,  GeluTanh, Silu,
                                         Softplus, Sigmoid, Tanh, Sin, Cos, Log10, Log1p, Expm1,    Sinc};
  constexpr std::array with_root = {Abs, Sgn, Sqrt, ModRelu, Cardioid};
  if (std::ranges::count(transcendental, formula) > 0) return 8;
  return std::ranges::count(with_root, formula) > 0 ? 3 : 1;
}

class BlockRunner {
 public:
  explicit BlockRunner(const ElementwiseProblem& problem)
      : problem_(problem), kernel_(find_formula_kernel(problem)), input_count_(std::ssize(problem.inputs)) {
    const View& result = problem.first_output();
    const Shape order = result.order();
    count_ = result.count();
    const auto arithmetic = [&](unsigned complexes, int i) {
      return detail::with_domain(problem.arithmetic, (complexes >> i & 1) != 0);
    };
    for (int i = 0; i < input_count_; ++i) {
      const Input& input = problem.inputs[i];
      constants_[i] = Constant(input.constant);
      const View view = (input.view != nullptr ? *input.view : constants_[i].view()).broadcast_to(result.shape);
      inputs_[i] = {Sequence(view, order), arithmetic(kernel_.complex_inputs, i)};
      inputs_[i].period = period_of(inputs_[i].elements.walk);
    }
    for (int i = 0; i < kernel_.outputs; ++i) {
      outputs_[i].arithmetic = arithmetic(kernel_.complex_outputs, i);
      if (problem.outputs[i] != nullptr) outputs_[i].elements = Sequence(*problem.outputs[i], order);
    }
    choose_block();
    choose_streams();
  }

  void run() const {
    const double cycles_to_add = (kernel_.complex_inputs != 0 ? 0.5 : 0.2) * static_cast<double>(input_count_ + 1);
    const double cycles_per_element = cycles_to_add * relative_cost(problem_.formula);
    parallel_ranges(count_, block_, threads_for(cycles_per_element * static_cast<double>(count_)),
                    [this](Range range) { run(range); });
  }

 private:
  /// A block that is a multiple of an input's period, such as a bias's channel count, lets it be read only once.
  void choose_block() {
    const int parts = (kernel_.complex_inputs | kernel_.complex_outputs) != 0 ? 2 : 1;
    const int64_t capacity = buffer_bytes / (parts * element_size(problem_.arithmetic));
    int64_t unit = widest_vector;
    for (Operand& input : inputs_) {
      if (input.period > capacity || (input.period > 0 && std::lcm(unit, input.period) > capacity)) input.period = 0;
      if (input.period > 0) unit = std::lcm(unit, input.period);
    }
    block_ = capacity / unit * unit;
  }

  /// An output that is also an input is in the cache anyway. A real one beside a complex one may fill only half a line
  /// at each step, and streaming both is then slower than streaming one.
  void choose_streams() {
    int64_t bytes = 0;
    for (const Input& input : problem_.inputs) {
      if (input.view != nullptr) bytes += input.view->count() * element_size(input.view->dtype);
    }
    unsigned candidates = 0;
    for (int i = 0; i < kernel_.outputs; ++i) {
      const Sequence& output = outputs_[i].elements;
      if (output.data == nullptr) continue;
      bytes += count_ * element_size(output.dtype);
      const auto is_output = [&](const Operand& input) { return input.elements.data == output.data; };
      const bool is_widest = kernel_.complex_outputs == 0 || is_complex(outputs_[i].arithmetic);
      if (is_widest && std::ranges::none_of(inputs_, is_output)) candidates |= 1U << i;
    }
    if (outgrows_caches(bytes)) streamed_ = candidates;
  }

  void run(Range range) const {
    PrefetchableBuffers<max_inputs + max_outputs, buffer_bytes> buffers;
    auto* const input_buffers = buffers.rows;
    auto* const output_buffers = buffers.rows + max_inputs;
    std::array<void*, max_inputs> from{};
    std::array<void*, max_outputs> to{};
    // The element that a buffer is full of, as it is for one channel's bias in a row-major tensor.
    std::array<const std::byte*, max_inputs> repeated{};
    for (int64_t begin = range.begin; begin < range.end; begin += block_) {
      const Range block{begin, std::min(begin + block_, range.end)};
      const int64_t padded = detail::round_up(block.size(), widest_vector);
      const auto in_place = [&](const Operand& operand) {
        const bool usable = padded == block.size() && operand.elements.data != nullptr;
        return usable ? operand.elements.in_place(block, operand.arithmetic) : nullptr;
      };
      for (int i = 0; i < input_count_; ++i) {
        const Operand& input = inputs_[i];
        if (input.period > 0 && from[i] == input_buffers[i]) continue;
        from[i] = in_place(input);
        if (from[i] != nullptr) continue;
        from[i] = input_buffers[i];
        const std::byte* only = only_element(input.elements, block);
        if (std::exchange(repeated[i], only) == only && only != nullptr) continue;
        input.elements.read(block, from[i], input.arithmetic);
        const int64_t size = element_size(input.arithmetic);
        std::memset(input_buffers[i] + block.size() * size, 0, (padded - block.size()) * size);
      }
      unsigned streamed = 0;
      for (int i = 0; i < kernel_.outputs; ++i) {
        std::byte* direct = in_place(outputs_[i]);
        to[i] = direct != nullptr ? direct : output_buffers[i];
        if (direct != nullptr && reinterpret_cast<std::uintptr_t>(direct) % 64 == 0) streamed |= streamed_ & 1U << i;
      }
      // No page need follow an operand, and a prefetch into a missing one is slow.
      const bool nears_end = (count_ - block.end) * element_size(problem_.arithmetic) < prefetch_distance;
      kernel_.run(from.data(), to.data(), problem_.coefficients, padded, streamed, nears_end ? 0 : prefetch_distance);
      for (int i = 0; i < kernel_.outputs; ++i) {
        const Operand& output = outputs_[i];
        if (to[i] != output_buffers[i] || output.elements.data == nullptr) continue;
        output.elements.write(block, to[i], output.arithmetic);
      }
    }
    if (streamed_ != 0) hwy::FlushStream();
  }

  const ElementwiseProblem& problem_;
  FormulaKernel kernel_;
  int64_t input_count_;
  int64_t count_ = 0;
  int64_t block_ = 0;
  /// Bit i is set if output i is written with non-temporal stores.
  unsigned streamed_ = 0;
  std::array<Constant, max_inputs> constants_;
  std::array<Operand, max_inputs> inputs_;
  std::array<Operand, max_outputs> outputs_;
};

}  // namespace

void apply_formula(const ElementwiseProblem& problem) { BlockRunner(problem).run(); }

}  // namespace argand::kernels::cpu
