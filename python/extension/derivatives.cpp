#include <argand/core/dry_run.hpp>
#include <argand/python/extension/derivatives.hpp>
#include <argand/python/extension/saved_tensors.hpp>

namespace argand::python {

using namespace detail;

namespace {

std::pair<std::vector<Tensor>, SavedTensors> dry_history(const Invocation& call) {
  const DryRun dry_run;
  std::vector<Tensor> results = evaluate(call);
  SavedTensors saved(tensors_among(call.operands), results);
  return {std::move(results), std::move(saved)};
}

/// Results that may be placeholders, but whose history can be differentiated.
std::vector<Tensor> history_of(const Invocation& call, const std::optional<std::vector<Tensor>>& given) {
  if (given) {
    auto [results, saved] = dry_history(call);
    saved.restore(call.operation.name(), *given);
    return std::move(results);
  }
  if (!call.operation.function->has_value_dependent_shape) {
    auto [results, saved] = dry_history(call);
    if (saved.reads_only_operands()) return std::move(results);
  }
  return evaluate(call);
}

class Derivatives {
 public:
  Derivatives(std::string_view op, std::vector<Tensor> results, std::vector<Tensor> operands,
              const std::vector<Tensor>& cotangents)
      : op_(op), results_(std::move(results)), operand_count_(operands.size()), variables_(std::move(operands)) {
    variables_.insert(variables_.end(), cotangents.begin(), cotangents.end());
  }

  std::vector<Tensor> of_last_order(const std::vector<bool>& wanted) const {
    return of_order(wanted, variables_.size(), false);
  }

 private:
  /// The order whose variables come first, one for each of `wanted`, and whose cotangents follow them up to `end`.
  std::vector<Tensor> of_order(const std::vector<bool>& wanted, std::size_t end, bool create_graph) const {
    const std::size_t count = wanted.size();
    const bool is_first = count == operand_count_;
    if (count < operand_count_ || end <= count || (is_first ? end - count != results_.size() : end - count >= count)) {
      fail(op_, "{} operands, {} cotangents and {} gradients fit no order of derivative", operand_count_,
           end - operand_count_, count);
    }
    const std::span<const Tensor> cotangents(variables_.data() + count, end - count);
    std::vector<bool> has_cotangent;
    for (const Tensor& cotangent : cotangents) has_cotangent.push_back(cotangent.defined());
    TensorList inputs;
    std::vector<std::size_t> positions;
    for (std::size_t i = 0; i < count; ++i) {
      if (!wanted[i] || !variables_[i].defined()) continue;
      if (i >= operand_count_) variables_[i].requires_grad_();
      inputs.push_back(variables_[i]);
      positions.push_back(i);
    }

    const std::vector<Tensor> outputs = is_first ? results_ : of_order(has_cotangent, count, true);
    TensorList roots;
    GradOptions options{.create_graph = create_graph, .allow_unused = true};
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!has_cotangent[i] || !outputs[i].requires_grad()) continue;
      roots.push_back(outputs[i]);
      options.grad_outputs.push_back(cotangents[i]);
    }
    std::vector<Tensor> gradients(count);
    if (roots.empty() || inputs.empty()) return gradients;
    std::vector<Tensor> found = grad(roots, inputs, options);
    for (std::size_t i = 0; i < found.size(); ++i) gradients[positions[i]] = std::move(found[i]);
    return gradients;
  }

  std::string_view op_;
  std::vector<Tensor> results_;
  std::size_t operand_count_;
  /// The operands, and then the cotangents of each order in turn.
  std::vector<Tensor> variables_;
};

}  // namespace

std::vector<Tensor> differentiate(const Invocation& call, const std::optional<std::vector<Tensor>>& saved,
                                  const std::vector<Tensor>& cotangents, const std::vector<bool>& wanted) {
  return Derivatives(call.operation.name(), history_of(call, saved), tensors_among(call.operands), cotangents)
      .of_last_order(wanted);
}

}  // namespace argand::python
