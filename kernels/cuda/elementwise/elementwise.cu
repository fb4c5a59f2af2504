// This is the GPU's element-wise operation. It lays a problem out for the kernel of formula_kernel.cuh, which runs a
// formula of kernels/math/ in a grid-stride loop. Where the layout allows it, a thread moves a *pack*, which is one
// vectorised access of 16 bytes. Copying and filling run the identity formula.
#include <argand/kernels/copy.hpp>
#include <argand/kernels/cuda/elementwise/formula_kernel.cuh>
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/staging.hpp>

#include <optional>

namespace argand::kernels::cuda {

template <class L>
struct Identity : TakesIntegers<1> {
  ARGAND_LANE auto value(auto z) const -> decltype(z) { return z; }
};

namespace {

/// Below this, a second launch for the elements that fill no pack costs more than packs save.
constexpr int64_t least_count_with_tail = 1 << 14;
/// An input is worth a launch that copies it into packs if the result is large, and repeats it often.
constexpr int64_t least_count_with_copy = 1 << 16;
constexpr int64_t least_repeats_with_copy = 16;

template <class T>
class FormulaLaunch {
 public:
  FormulaLaunch(const ElementwiseProblem& problem, const FormulaKernel<T>& kernel)
      : kernel_(kernel), device_(problem.first_output().device) {
    const View& result = problem.first_output();
    std::array<View, max_inputs> broadcast;
    std::array<const View*, most_operands> views{};
    for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
      const Input& input = problem.inputs[i];
      if (input.view == nullptr) {
        call_.constants[i] = constant(input.constant);
      } else {
        broadcast[i] = without_gaps(*input.view, result, copies_[i]).broadcast_to(result.shape);
        views[i] = &broadcast[i];
      }
    }
    std::copy_n(problem.outputs.begin(), kernel.outputs, views.begin() + max_inputs);
    for (int i = 0; i < most_operands; ++i) {
      if (views[i] != nullptr) call_.operands[i] = Elements(*views[i]);
    }
    std::ranges::transform(problem.coefficients, call_.coefficients, [](double x) { return static_cast<T>(x); });
    axes_ = Axes(views, result.shape, result.order());
    for (int i = 0; i < most_operands; ++i) call_.whole_elements |= has_words(i, 1, 0) ? 1U << i : 0;
  }

  void run() {
    const Access access = best_access();
    const int width = width_of(access);
    const int64_t length = axes_[0].size;
    const int64_t tail = length % width;
    start(access, axes_.in_packs_of(width));
    if (tail == 0) return;
    for (int i = 0; i < most_operands; ++i) call_.operands[i].data += (length - tail) * axes_[0].strides[i];
    Axes rest;
    rest.wrap({tail, axes_[0].strides});
    start(Access::single, rest);
  }

 private:
  static Complex<T> constant(const Scalar& value) {
    if (!is_floating(value.dtype())) return {static_cast<T>(value.integer()), 0};
    return {static_cast<T>(value.value().real()), static_cast<T>(value.value().imag())};
  }

  /// One small input with gaps, such as a plane of a complex bias, would make all operands move element by element.
  static View without_gaps(const View& input, const View& result, std::optional<Staged>& copy) {
    if (result.count() < std::max(least_count_with_copy, input.count() * least_repeats_with_copy)) return input;
    const Shape order = result.order();
    const int64_t step = input.broadcast_to(result.shape).strides[order.back()];
    if (step == 0 || step == 1) return input;
    View full_rank = input;
    while (full_rank.rank() < result.rank()) full_rank = full_rank.unsqueeze(0);
    copy.emplace(full_rank, input.dtype, order).load();
    return copy->view();
  }

  int width_of(Access access) const { return pack_width(access, sizeof(T), kernel_.any_complex); }

  /// Returns whether each `width` elements of an operand are a word, which the axes from `first_axis` on keep aligned.
  bool has_words(int i, int width, int first_axis) const {
    const Elements& operand = call_.operands[i];
    if (operand.data == nullptr || operand.complex != ((kernel_.complex_operands >> i & 1) != 0)) return false;
    const int numbers = width * (operand.complex ? 2 : 1);
    const int64_t bytes = numbers * operand.part_bytes;
    return (fit_in_word<T>(operand.part, numbers) || (kernel_.masks && operand.part == boolean)) &&
           reinterpret_cast<std::intptr_t>(operand.data) % bytes == 0 && axes_.keeps_alignment(i, first_axis, bytes);
  }

  bool allows(Access access) const {
    const int width = width_of(access);
    const int64_t length = axes_[0].size;
    if (length % width != 0 && (axes_.rank() > 1 || length < least_count_with_tail)) return false;
    for (int i = 0; i < most_operands; ++i) {
      const Elements& operand = call_.operands[i];
      const int64_t step = axes_[0].strides[i];
      if (operand.data == nullptr || (step == 0 && i < max_inputs)) continue;
      if (step != operand.part_bytes * (operand.complex ? 2 : 1) || !has_words(i, width, 1)) return false;
    }
    return true;
  }

  Access best_access() const {
    if (std::is_same_v<T, float> && allows(Access::packs_of_16_bit)) return Access::packs_of_16_bit;
    return allows(Access::packs) ? Access::packs : Access::single;
  }

  void start(Access access, const Axes& axes) {
    call_.walk = Walk<most_operands>(axes);
    launch(device_, kernel_.run[static_cast<int>(access)], call_, call_.walk.count);
  }

  FormulaKernel<T> kernel_;
  Device device_;
  std::array<std::optional<Staged>, max_inputs> copies_;
  FormulaCall<T> call_{};
  Axes axes_;
};

template <class T>
void run_formula(const ElementwiseProblem& problem) {
  FormulaKernel<T> kernel{};
  if (is_math_formula(problem.formula)) {
    find_math_formula(problem, kernel);
  } else if constexpr (std::is_floating_point_v<T>) {
    is_network_formula(problem.formula) ? find_network_formula(problem, kernel) : find_formula(problem, kernel);
  } else {
    find_formula(problem, kernel);
  }
  FormulaLaunch<T>(problem, kernel).run();
}

template <class T>
void run_identity(const ElementwiseProblem& problem) {
  FormulaLaunch<T>(problem, find_pass<KernelMaker<T>, Identity, T>(problem)).run();
}

/// `input` has the dtype `held`, or is a constant that the target's dtype holds exactly.
void assign(const Input& input, DType held, const View& target) {
  const std::array outputs = {&target};
  const ElementwiseProblem problem{.inputs = {&input, 1}, .outputs = outputs};
  if (real_dtype(held) == f64 || real_dtype(target.dtype) == f64) return run_identity<double>(problem);
  is_floating(held) ? run_identity<float>(problem) : run_identity<int64_t>(problem);
}

/// Only kernels with double lanes touch f64, so for the others a copy converts it.
void apply_with_converted_doubles(ElementwiseProblem problem) {
  std::array<std::optional<Staged>, most_operands> staged;
  const auto stage = [&](const View* view, std::optional<Staged>& slot) {
    if (view == nullptr || real_dtype(view->dtype) != f64) return view;
    return &slot.emplace(*view, detail::with_domain(f32, is_complex(view->dtype)), view->order()).view();
  };
  std::array<Input, max_inputs> inputs;
  std::array<const View*, max_outputs> outputs{};
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    inputs[i] = problem.inputs[i];
    std::optional<Staged>& slot = staged[i];
    inputs[i].view = stage(inputs[i].view, slot);
    if (slot) slot->load();
  }
  for (std::size_t i = 0; i < problem.outputs.size(); ++i)
    outputs[i] = stage(problem.outputs[i], staged[max_inputs + i]);
  problem.inputs = {inputs.data(), problem.inputs.size()};
  problem.outputs = outputs;
  run_formula<float>(problem);
  for (const std::optional<Staged>& output : std::span(staged).subspan(max_inputs)) {
    if (output) output->store();
  }
}

}  // namespace

void apply_formula(const ElementwiseProblem& problem) {
  if (problem.arithmetic == f64) return run_formula<double>(problem);
  if (problem.arithmetic == i64) return run_formula<int64_t>(problem);
  const auto is_double = [](const View* view) { return view != nullptr && real_dtype(view->dtype) == f64; };
  if (std::ranges::any_of(problem.inputs, is_double, &Input::view) || std::ranges::any_of(problem.outputs, is_double)) {
    return apply_with_converted_doubles(problem);
  }
  run_formula<float>(problem);
}

void copy_elements(const CopyProblem& problem) {
  const View source = is_complex(problem.target.dtype) ? problem.source : problem.source.plane(0);
  assign(source, source.dtype, problem.target);
}

void fill_elements(const FillProblem& problem) {
  // The host rounds the value to the target's dtype, so that the kernel's narrower lanes do not round it twice.
  const DType dtype = problem.target.dtype;
  alignas(16) std::array<std::byte, 16> rounded{};
  const View held{rounded.data(), dtype};
  fill(held, problem.value);
  const auto read = [&]<class T>(T value) {
    copy(held, {reinterpret_cast<std::byte*>(&value), detail::dtype_of<T>()});
    return Scalar(value);
  };
  const Scalar exact = is_complex(dtype)    ? read(std::complex<double>())
                       : is_floating(dtype) ? read(0.0)
                                            : read(int64_t{0});
  assign(exact, dtype, problem.target);
}

}  // namespace argand::kernels::cuda
