#pragma once

#include <argand/tensor/tensor.hpp>

#include <concepts>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

namespace argand {

namespace detail {
class GradientContext;
}

/// Whether this thread records operations for `backward`.
bool is_grad_enabled();

/// While it lives, this thread records operations, even inside a NoGrad scope. `EnableGrad(false)` is a NoGrad.
class [[nodiscard]] EnableGrad {
 public:
  explicit EnableGrad(bool enabled = true);
  EnableGrad(const EnableGrad&) = delete;
  EnableGrad& operator=(const EnableGrad&) = delete;
  ~EnableGrad();

 private:
  bool was_enabled_;
};

/// While it lives, this thread records nothing.
class [[nodiscard]] NoGrad {
 public:
  NoGrad() : scope_(false) {}

 private:
  EnableGrad scope_;
};

/// An argument that is one tensor or a list of them: `x`, `{x, y}` or a vector.
class TensorList : public std::vector<Tensor> {
 public:
  TensorList() = default;
  TensorList(const Tensor& tensor) : vector{tensor} {}
  TensorList(std::initializer_list<Tensor> tensors) : vector(tensors) {}
  TensorList(std::vector<Tensor> tensors) : vector(std::move(tensors)) {}
};

struct GradOptions {
  detail::ByName by_name{};
  /// The cotangent of each output. A real scalar needs none, and may have an undefined one.
  TensorList grad_outputs{};
  /// Whether the saved tensors are kept for another pass. By default they are with `create_graph`.
  std::optional<bool> retain_graph{};
  /// Whether the gradients are recorded, so that they can be differentiated in turn.
  bool create_graph = false;
  /// If true, an input that no output depends on gets an undefined tensor. Otherwise that is an error.
  bool allow_unused = false;
};

/// The gradient of the outputs, added up, with respect to each input. The inputs need not be leaves, and no tensor's
/// `grad()` changes.
std::vector<Tensor> grad(const TensorList& outputs, const TensorList& inputs, const GradOptions& options = {});

/// What the gradient function of your own operation is given.
class Backward {
 public:
  explicit Backward(const detail::GradientContext& context, const Tensor& grad) : context_(context), grad_(grad) {}

  /// The gradient of the operation's result, in the result's shape and dtype. Others may share it, so do not write to
  /// it.
  const Tensor& grad() const { return grad_; }
  /// Throws GradientError if the tensor has been overwritten since it was saved.
  const Tensor& saved(std::size_t index) const;
  /// Whether this input's gradient is wanted.
  bool needs(std::size_t input) const;

 private:
  const detail::GradientContext& context_;
  const Tensor& grad_;
};

/// One gradient for each input; an undefined tensor stands for zero. Each is summed over the dimensions that its input
/// was broadcast along, and converted to the input's dtype. A real input takes the real part.
using Gradients = std::vector<Tensor>;

struct RecordOptions {
  detail::ByName by_name{};
  /// Promises that the gradient function computes with operations, from `grad()`, `saved()` and constants alone. It can
  /// then be differentiated to any order; otherwise trying to do so throws. Each saved floating tensor must be an input
  /// or the result.
  bool differentiable_gradient = false;
};

/// Defines an operation of your own: returns `result` as the outcome of `inputs`, replacing any history it has.
/// Tensors that `gradient` needs belong in `saved` rather than in its captures, so that overwriting is noticed.
Tensor record_op(std::string_view name, Tensor result, const std::vector<Tensor>& inputs,
                 const std::vector<Tensor>& saved, std::function<Gradients(const Backward&)> gradient,
                 const RecordOptions& options = {});

namespace detail {

/// Whether an operation on these inputs is recorded.
template <class... Tensors>
bool needs_record(const Tensors&... inputs) {
  return (inputs.requires_grad() || ...) && is_grad_enabled();
}

/// `function` is called once now, and `again` whenever the backward pass needs what that call would have saved.
void run_checkpointed(const std::function<void()>& function, std::function<void()> again);

/// A copy of the function or of an argument of `checkpoint`. Modules specialize it, so that they are not sliced.
template <class T>
struct CheckpointCopy {
  const T& get() const { return value; }
  T value;
};

}  // namespace detail

/// Activation checkpointing: returns `function(arguments...)`, but keeps no intermediate tensors for the gradient. The
/// backward pass calls the function again, with the same random numbers, Autocast and buffers as the first time.
/// The function and the arguments are copied, and whatever they refer to must live until then.
template <class Function, class... Arguments>
  requires std::invocable<const Function&, const Arguments&...>
auto checkpoint(const Function& function, const Arguments&... arguments) {
  const auto call = [callee = detail::CheckpointCopy<std::decay_t<const Function>>{function},
                     ... copies = detail::CheckpointCopy<std::decay_t<const Arguments>>{arguments}] {
    return std::invoke(callee.get(), copies.get()...);
  };
  static_assert(!std::is_void_v<decltype(call())>,
                "the function must return its results, because the backward pass would repeat an assignment");
  std::optional<decltype(call())> result;
  detail::run_checkpointed([&] { result.emplace(call()); }, call);
  return *std::move(result);  // NOLINT(bugprone-unchecked-optional-access): the call above has set it or thrown.
}

}  // namespace argand
