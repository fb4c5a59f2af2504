#include <argand/core/dry_run.hpp>
#include <argand/python/extension/evaluation.hpp>
#include <argand/python/extension/saved_tensors.hpp>
#include <argand/tensor/autocast.hpp>
#include <argand/tensor/generator_position.hpp>

namespace argand::python {

using namespace detail;

namespace {

/// Under any tracer, functions leave out the shortcuts that depend on values.
class WithoutShortcuts : Tracer {
  void note(const std::shared_ptr<Primitive>& /*primitive*/, const Inputs& /*inputs*/,
            std::span<const Tensor> /*results*/) override {}
};

bool takes_seed(const table::Function& function) {
  return !function.parameters.empty() && function.parameters.back().type.kind == table::Kind::generator;
}

/// A seed on a GPU is read by the kernels, so the host does not wait, and a CUDA graph that rewrites it draws new
/// numbers at each replay. A call that draws nothing needs no seed.
Generator generator_for(std::string_view op, const Operand& seed) {
  if (seed.tensor().defined() && !is_dry_run()) return generator_seeded_by(op, seed.tensor());
  return Generator(static_cast<std::uint64_t>(seed.number().integer()));
}

/// Puts copies in the place of the operands that the function will write to, and returns the copies.
std::vector<Tensor> copy_written(const Operation& operation, std::vector<Operand>& operands) {
  std::vector<Tensor> copies;
  const std::optional<std::size_t> flag = operation.function->writing_flag;
  if (!flag || !std::get<bool>(operation.options.at(*flag))) return copies;
  for (const table::Parameter& parameter : operation.function->parameters) {
    if (!parameter.is_written) continue;
    Operand& operand = operands.at(parameter.index);
    if (operand.tensor().defined()) operand = copies.emplace_back(operand.tensor().clone());
  }
  return copies;
}

}  // namespace

void require_gradients(const Invocation& call, const std::vector<bool>& needs_gradient) {
  for (std::size_t i = 0; i < needs_gradient.size(); ++i) {
    if (needs_gradient[i]) call.operands.at(i).tensor().requires_grad_();
  }
}

std::vector<Tensor> tensors_among(const std::vector<Operand>& operands) {
  std::vector<Tensor> tensors;
  tensors.reserve(operands.size());
  for (const Operand& operand : operands) tensors.push_back(operand.tensor());
  return tensors;
}

std::vector<Tensor> evaluate(const Invocation& call) {
  const Operation& operation = call.operation;
  const WithoutShortcuts without_shortcuts;
  const Autocast autocast(call.autocast.value_or(f32), {.enabled = call.autocast.has_value()});
  std::vector<Operand> operands = call.operands;
  std::optional<Generator> generator;
  if (takes_seed(*operation.function) && !operands.empty()) {
    generator = generator_for(operation.name(), operands.back());
    operands.pop_back();
  }
  const std::vector<Tensor> updated = copy_written(operation, operands);
  std::vector<Tensor> results = (*operation.function)({operands, operation.options, generator ? &*generator : nullptr});
  // A last result that was not asked for, such as attention's weights, is left out.
  if (!results.back().defined()) results.pop_back();
  results.insert(results.end(), updated.begin(), updated.end());

  std::vector<Tensor> others = tensors_among(call.operands);
  const std::vector<Node::Saved*> saved = saved_behind(results);
  for (Tensor& result : results) {
    const View& view = view_of(result);
    const auto is_shared = [&](const Tensor& other) { return share_storage(result, other); };
    const auto reaches_beyond = [&](const Node::Saved* entry) {
      return is_shared(entry->tensor) && !contains(Extent(view), Extent(view_of(entry->tensor)));
    };
    const bool has_offset = view.count() > 0 && view.data != storage_start(result);
    if (has_offset || !view.is_dense(view.order()) || std::ranges::any_of(others, is_shared) ||
        std::ranges::any_of(saved, reaches_beyond)) {
      result = result.clone();
    }
    others.push_back(result);
  }
  return results;
}

bool may_have_indices(const Invocation& call) {
  const table::Function& function = *call.operation.function;
  for (std::size_t i = 0; i + (takes_seed(function) ? 1 : 0) < call.operands.size(); ++i) {
    const auto writes_it = [i](const table::Parameter& parameter) {
      return parameter.is_written && parameter.index == i;
    };
    const DType dtype = view_of(call.operands[i].tensor()).dtype;
    if ((dtype == i32 || dtype == i64) && std::ranges::none_of(function.parameters, writes_it)) return true;
  }
  return false;
}

}  // namespace argand::python
