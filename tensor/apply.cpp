#include <argand/core/precision.hpp>
#include <argand/tensor/apply.hpp>
#include <argand/tensor/node.hpp>

namespace argand::detail {
namespace {

thread_local Tracer* innermost_tracer = nullptr;
constinit const PrimitiveEntry* last_entry = nullptr;

bool needs_history(const Inputs& inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].requires_grad()) return is_grad_enabled();
  }
  return false;
}

}  // namespace

PrimitiveEntry::PrimitiveEntry(std::string_view primitive_name, std::shared_ptr<Primitive> (*maker)()) noexcept
    : name(primitive_name), make(maker), next(std::exchange(last_entry, this)) {}

const PrimitiveEntry* PrimitiveEntry::first() { return last_entry; }

std::string Primitive::describe() {
  std::string options;
  for (const Field& field : fields()) {
    options += fmt::format("{}{}={}", options.empty() ? "" : ", ", field.name(), to_string(field.get()));
  }
  return fmt::format("{}({})", name(), options);
}

Tracer::Tracer() : outer_(std::exchange(innermost_tracer, this)) {}
Tracer::~Tracer() { innermost_tracer = outer_; }

NoTrace::NoTrace() : outer_(std::exchange(innermost_tracer, nullptr)) {}
NoTrace::~NoTrace() { innermost_tracer = outer_; }

Tensor allocate(std::string_view op, const TensorSpec& spec) {
  if (spec.order.empty()) return allocate(op, spec.shape, spec.dtype, spec.device);
  return allocate(op, spec.shape, spec.dtype, spec.device, spec.order);
}

bool has_tracer() { return innermost_tracer != nullptr; }
bool is_observed(const Inputs& inputs) { return has_tracer() || needs_history(inputs); }

void observe(const std::shared_ptr<Primitive>& primitive, const Inputs& inputs, std::span<const Tensor> results,
             std::span<const TensorSpec> specs) {
  const auto is_differentiable = [&](std::size_t i) {
    return is_floating(view_of(results[i]).dtype) && (specs.empty() || specs[i].differentiable);
  };
  if (needs_history(inputs) &&
      std::ranges::any_of(std::views::iota(std::size_t{0}, results.size()), is_differentiable)) {
    Edges edges;
    edges.reserve(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) edges.emplace_back(inputs[i]);
    const std::shared_ptr<Node> node = make_node(inputs.op(), std::move(edges), results);
    node->primitive = primitive;
    primitive->save(Saver(*node, inputs, results));
    for (std::size_t i = 0; i < results.size(); ++i) {
      node->outputs[i].differentiable = is_differentiable(i);
      if (is_differentiable(i)) attach(results[i], node, i);
    }
  }
  for (Tracer* tracer = innermost_tracer; tracer != nullptr; tracer = tracer->outer()) {
    tracer->note(primitive, inputs, results);
  }
}

Results autocast_inputs(const Inputs& inputs) {
  Results tensors;
  for (std::size_t i = 0; i < inputs.size(); ++i) tensors.push_back(inputs[i]);
  const std::optional<DType> precision = autocast_precision();
  const auto is_double = [](const Tensor& x) { return x.defined() && real_dtype(x.dtype()) == f64; };
  if (!precision || std::ranges::any_of(tensors, is_double)) return tensors;
  for (Tensor& x : tensors) {
    if (x.defined() && is_floating(x.dtype())) x = x.to(with_domain(*precision, is_complex(x.dtype())));
  }
  return tensors;
}

}  // namespace argand::detail
