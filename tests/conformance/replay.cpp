#include <argand/tensor/primitive.hpp>
#include <argand/tests/conformance/expectation.hpp>
#include <argand/tests/conformance/replay.hpp>
#include <argand/tests/support/testing.hpp>

#include <fmt/core.h>

#include <map>

namespace argand::conformance {
namespace {

using detail::Primitive;

std::shared_ptr<Primitive> rebuilt(Primitive& original) {
  const detail::PrimitiveEntry* entry = detail::PrimitiveEntry::first();
  while (entry != nullptr && entry->name != original.name()) entry = entry->next;
  if (entry == nullptr) throw std::logic_error(original.describe() + " is not in the table of primitives");
  std::shared_ptr<Primitive> copy = entry->make();
  const detail::Fields fields = copy->fields();
  for (const detail::Field& field : original.fields()) {
    std::ranges::find(fields, field.name(), &detail::Field::name)->set("replay", field.get());
  }
  return copy;
}

/// Tensors with the same key are the same elements, whatever their history.
std::string key_of(const Tensor& tensor) {
  const detail::View& view = detail::view_of(tensor);
  return fmt::format("{} {} {} {}", static_cast<const void*>(view.data), view.dtype, view.shape, view.strides);
}

struct Step {
  std::shared_ptr<Primitive> primitive;
  Tensors inputs;
  Tensors results;
};

class Trace : detail::Tracer {
 public:
  explicit Trace(std::vector<Step>& steps) : steps_(steps) {}

 private:
  void note(const std::shared_ptr<Primitive>& primitive, const detail::Inputs& inputs,
            std::span<const Tensor> results) override {
    Step& step = steps_.emplace_back(Step{primitive, {}, {results.begin(), results.end()}});
    for (std::size_t i = 0; i < inputs.size(); ++i) step.inputs.push_back(inputs[i]);
  }

  std::vector<Step>& steps_;
};

/// A tensor that is neither an input nor a step's result counts as a constant.
Tensors replay(const std::vector<Step>& steps, const Tensors& traced, const Tensors& given, Tensors results) {
  const NoGrad no_grad;
  std::map<std::string, Tensor> values;
  for (std::size_t i = 0; i < traced.size(); ++i) values[key_of(traced[i])] = given[i];
  const auto look_up = [&](const Tensor& tensor) {
    const auto found = tensor.defined() ? values.find(key_of(tensor)) : values.end();
    return found != values.end() ? found->second : tensor;
  };
  for (const Step& step : steps) {
    Tensors inputs;
    std::ranges::transform(step.inputs, std::back_inserter(inputs), look_up);
    const detail::Results made = rebuilt(*step.primitive)->apply({"replay", inputs});
    for (std::size_t i = 0; i < step.results.size(); ++i) values[key_of(step.results[i])] = made.at(i);
    replayed_primitives().emplace(step.primitive->name());
  }
  std::ranges::transform(results, results.begin(), look_up);
  return results;
}

void check_sample(const Sample& sample, const Dtypes& dtypes, bool with_gradients, Dice& dice) {
  SCOPED_TRACE("replaying " + sample.label + " in" + text(dtypes) + (with_gradients ? " with its gradients" : ""));
  // With gradients, the cotangent is the last argument.
  const auto draw = [&] {
    Tensors arguments;
    for (std::size_t i = 0; i < dtypes.size(); ++i) {
      arguments.push_back(to_tensor(random_array(sample.inputs[i], dtypes[i], dice), dtypes[i]));
    }
    if (!with_gradients) return arguments;
    const Tensor value = sample.call(arguments);
    const Index shape(value.shape().begin(), value.shape().end());
    arguments.push_back(to_tensor(random_array({shape}, value.dtype(), dice), value.dtype()));
    return as_leaves(arguments);
  };
  const auto call = [&](Tensors arguments) -> Tensors {
    if (!with_gradients) return {sample.call(arguments)};
    const Tensor cotangent = arguments.back();
    arguments.pop_back();
    const Tensor value = sample.call(arguments);
    std::erase_if(arguments, [](const Tensor& x) { return !x.requires_grad(); });
    Tensors results = grad(value, arguments, {.grad_outputs = cotangent, .create_graph = true});
    results.push_back(value);
    return results;
  };
  const Tensors traced = draw();
  const Tensors given = draw();
  std::vector<Step> steps;
  const Tensors results = [&] {
    const Trace trace(steps);
    return call(traced);
  }();
  const Tensors replayed = replay(steps, traced, given, results);
  const Tensors direct = call(given);
  for (std::size_t i = 0; i < direct.size(); ++i) EXPECT_TRUE(testing::equal(replayed[i], direct[i])) << "result " << i;
}

}  // namespace

std::set<std::string>& replayed_primitives() {
  static std::set<std::string> names;
  return names;
}

void check_replay(const Row& row) {
  if (row.reads_values) return;
  Dice dice(row.name.size());
  for (const Sample& sample : row.samples) {
    // Tensors without elements have no address to tell them apart.
    const auto is_empty = [](const Input& input) { return count_of(input.shape) == 0; };
    if (!is_small(sample) || std::ranges::any_of(sample.inputs, is_empty)) continue;
    for (const DType dtype : {f32, cf32, bf16, cf16}) {
      if (refuses(row, dtype)) continue;
      check_sample(sample, uniform_dtypes(sample, dtype), false, dice);
      if (has_gradient(row)) check_sample(sample, uniform_dtypes(sample, dtype), true, dice);
      if (::testing::Test::HasFailure()) return;
    }
  }
}

}  // namespace argand::conformance
