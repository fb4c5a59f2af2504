#pragma once

#include <argand/core/check.hpp>
#include <argand/ops/detail/table.hpp>

#include <nanobind/nanobind.h>

// The extension has one function for each entry of the table of public functions. It takes the options and gives an
// Operation, which the bridge then runs on tensors. So Python never sees one of the library's tensors.
namespace argand::python {

namespace nb = nanobind;

/// A function of the table, with its options. One that draws random numbers takes its seed as a last operand.
struct Operation {
  std::string_view name() const { return function->name; }

  const table::Function* function;
  std::vector<table::Value> options{};
};

/// Reads the options from Python's objects. Those that are left out at the end take their defaults.
Operation operation_from(const table::Function& function, const nb::tuple& given);

/// From a bool, an int, a float or a complex.
Operand number_from(std::string_view op, nb::handle source);

/// The overload "max.dim" is `max_dim` in Python.
std::string python_name(const table::Function& function);

/// The functions that only the Python package calls.
const table::Table& private_functions();

void define_bridge(nb::module_& module);
void define_plain_calls(nb::module_& module);

}  // namespace argand::python
