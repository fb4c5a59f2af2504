// Binds the table of functions, and describes it to generate.py, which writes the wrappers and the stub.
#include <argand/kernels/runtime.hpp>
#include <argand/python/extension/operation.hpp>

#include <nanobind/stl/complex.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

namespace argand::python {

using namespace nb::literals;

namespace {

nb::dict description_of(const table::Parameter& parameter) {
  constexpr std::array kinds = {"tensor",   "tensor_or_number", "number", "tensors", "flag", "integer",
                                "real",     "integers",         "reals",  "choice",  "text", "padding",
                                "generator"};
  static_assert(kinds.size() == static_cast<std::size_t>(table::Kind::generator) + 1);
  nb::dict entry;
  entry["name"] = parameter.name;
  entry["kind"] = kinds[static_cast<std::size_t>(parameter.type.kind)];
  entry["is_operand"] = parameter.is_operand();
  entry["is_written"] = parameter.is_written;
  entry["is_optional"] = parameter.type.is_optional;
  entry["choices"] = std::vector(parameter.type.choices.begin(), parameter.type.choices.end());
  if (parameter.default_value) entry["default"] = *parameter.default_value;
  return entry;
}

nb::dict description_of(const table::Function& function, bool is_public) {
  constexpr std::array domains = {"real", "holomorphic", "part_by_part", "modulus_or_phase"};
  nb::list parameters;
  for (const table::Parameter& parameter : function.parameters) parameters.append(description_of(parameter));
  nb::dict entry;
  entry["name"] = python_name(function);
  entry["function"] = function.name;
  entry["is_public"] = is_public && function.overload.empty();
  entry["parameters"] = parameters;
  entry["result_count"] = function.result_count;
  entry["has_value_dependent_shape"] = function.has_value_dependent_shape;
  entry["summary"] = function.summary;
  if (const auto& activation = function.as_activation) {
    entry["domain"] = domains.at(static_cast<std::size_t>(activation->domain));
    entry["layer"] = activation->layer;
  }
  return entry;
}

nb::typed<nb::list, nb::any> descriptions() {
  nb::typed<nb::list, nb::any> all;
  for (const table::Function& function : table::public_functions().functions())
    all.append(description_of(function, true));
  for (const table::Function& function : private_functions().functions()) all.append(description_of(function, false));
  return all;
}

void define_functions(nb::module_& module) {
  for (const table::Table* part : {&table::public_functions(), &private_functions()}) {
    for (const table::Function& function : part->functions()) {
      module.def(python_name(function).c_str(),
                 [&function](const nb::args& options) { return operation_from(function, options); });
    }
  }
  module.def("functions", descriptions, "A dictionary for each entry of the table of functions.");
}

void define_accuracy(nb::module_& module) {
  const table::Type type = table::Conversion<Accuracy>::type();
  module.def("accuracy", [type] { return type.choices[static_cast<std::size_t>(accuracy())]; });
  const auto set = [type](std::string_view name) {
    set_accuracy(static_cast<Accuracy>(type.position_of("set_accuracy", name)));
  };
  module.def("set_accuracy", set, "accuracy"_a);
}

}  // namespace
}  // namespace argand::python

NB_MODULE(_core, module) {
  using namespace argand::python;
  // A script's last graph often outlives the module, which is no leak.
  nb::set_leak_warnings(false);
  module.attr("has_cuda") = static_cast<bool>(ARGAND_HAS_CUDA);
  define_bridge(module);
  define_plain_calls(module);
  define_accuracy(module);
  define_functions(module);
}
