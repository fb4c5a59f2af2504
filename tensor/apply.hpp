#pragma once

#include <argand/core/dry_run.hpp>
#include <argand/tensor/autocast.hpp>
#include <argand/tensor/primitive.hpp>

// The one way to run a primitive. It does autocast, allocation, the tape and tracing.
namespace argand::detail {

/// Whether a tracer follows this thread.
bool has_tracer();
/// Whether the tape or a tracer must record a call on these inputs.
bool is_observed(const Inputs& inputs);
/// Gives the results their history, and tells the tracers. `specs` is empty for a view.
void observe(const std::shared_ptr<Primitive>& primitive, const Inputs& inputs, std::span<const Tensor> results,
             std::span<const TensorSpec> specs);
/// The inputs as Autocast rounds them for a product.
Results autocast_inputs(const Inputs& inputs);

/// Keeps the operations that a primitive's `run` calls out of the tape, the traces and Autocast.
class [[nodiscard]] RunScope {
  NoGrad no_grad_;
  NoTrace no_trace_;
  NoAutocast no_autocast_;
};

template <class P>
auto apply_to(const P& primitive, const Inputs& inputs);

/// A primitive struct behind the interface of `Primitive`.
template <class P>
class PrimitiveOf final : public Primitive {
 public:
  // Taking the entry's address is what puts the primitive into the table.
  explicit PrimitiveOf(P options = {}) : options_(std::move(options)) { static_cast<void>(&entry); }

  std::string_view name() const override { return P::name; }

  Fields fields() override {
    if constexpr (std::is_empty_v<P>) {
      return {};
    } else {
      return options_.fields();
    }
  }

  Results apply(const Inputs& inputs) const override { return Results{apply_to(options_, inputs)}; }

  void save([[maybe_unused]] const Saver& save) const override {
    if constexpr (requires { &P::save; }) options_.save(save);
  }

  Gradients gradient(const GradientContext& back) const override {
    if constexpr (requires { &P::fused_gradient; }) {
      static_assert(
          requires { &P::gradient; }, "a fused gradient cannot be differentiated, so it needs a composed one");
      if (!is_grad_enabled()) return options_.fused_gradient(back);
    }
    if constexpr (requires { &P::gradient; }) {
      return options_.gradient(back);
    } else {
      fail<GradientError>(back.op(), "the primitive {} has no gradient", P::name);
    }
  }

  const Slice* as_slice() const override {
    if constexpr (std::is_same_v<P, Slice>) return &options_;
    return nullptr;
  }

 private:
  static std::shared_ptr<Primitive> make() { return make_recycled<PrimitiveOf>(); }
  static inline const PrimitiveEntry entry{P::name, make};

  P options_;
};

template <class P>
auto evaluate_and_observe(const P& primitive, const Inputs& inputs) {
  const auto finish = [&](std::span<const Tensor> results, std::span<const TensorSpec> specs) {
    if (is_observed(inputs)) observe(make_recycled<PrimitiveOf<P>>(primitive), inputs, results, specs);
  };
  if constexpr (requires { &P::view; }) {
    Tensor result = alias(inputs[0], primitive.view(inputs));
    finish({&result, 1}, {});
    return result;
  } else if constexpr (std::is_same_v<decltype(primitive.infer(inputs)), TensorSpec>) {
    const TensorSpec spec = primitive.infer(inputs);
    Tensor result = allocate(inputs.op(), spec);
    if (!is_dry_run()) {
      const RunScope scope;
      primitive.run(inputs, result);
    }
    finish({&result, 1}, {&spec, 1});
    return result;
  } else {
    const TensorSpecs specs = primitive.infer(inputs);
    Results results;
    results.reserve(specs.size());
    for (const TensorSpec& spec : specs) results.push_back(allocate(inputs.op(), spec));
    if (!is_dry_run()) {
      const RunScope scope;
      primitive.run(inputs, std::as_const(results));
    }
    finish(results, specs);
    return results;
  }
}

template <class P>
auto apply_to(const P& primitive, const Inputs& inputs) {
  if constexpr (requires { requires P::autocasts; }) {
    if (autocast_precision()) {
      const Results rounded = autocast_inputs(inputs);
      return evaluate_and_observe(primitive, Inputs(inputs.op(), rounded));
    }
  }
  return evaluate_and_observe(primitive, inputs);
}

/// Gives a Tensor, or Results if the primitive infers several. `op` names the public operation in errors.
template <class P, std::same_as<Tensor>... Tensors>
auto apply(std::string_view op, const P& primitive, const Tensors&... inputs) {
  const std::array<const Tensor*, sizeof...(Tensors)> addresses = {&inputs...};
  return apply_to(primitive, Inputs(op, addresses));
}

/// The same for a list of inputs.
template <class P>
auto apply(std::string_view op, const P& primitive, std::span<const Tensor> inputs) {
  return apply_to(primitive, Inputs(op, inputs));
}

}  // namespace argand::detail
