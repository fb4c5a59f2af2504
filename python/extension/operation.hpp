#pragma once

#include <argand/core/check.hpp>
#include <argand/ops/operand.hpp>
#include <argand/ops/pad.hpp>
#include <argand/ops/reduction.hpp>

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <functional>

// The extension has one function for each operation. It takes the options and gives an Operation, which the bridge
// then runs on tensors; so no tensor of the library's is ever seen from Python.
namespace argand::python {

namespace nb = nanobind;

/// The tensors and numbers of one call. One that is absent is an undefined tensor.
struct Operands {
  /// Throws for a number.
  const Tensor& operator[](std::size_t index) const;
  const Operand& operand(std::size_t index) const { return all.at(index); }
  /// Throws for a tensor.
  const Scalar& number(std::size_t index) const;
  std::vector<Tensor> tensors() const;

  std::string_view op;
  std::vector<Operand> all{};
};

struct Results {
  Results(Tensor only) : tensors{std::move(only)} {}
  Results(ValuesAndIndices pair) : tensors{std::move(pair.values), std::move(pair.indices)} {}
  Results(std::vector<Tensor> several) : tensors(std::move(several)) {}

  std::vector<Tensor> tensors;
};

struct Operation {
  std::string_view name;
  std::function<Results(const Operands&)> run;
};

/// A size, a dimension or a position. Python's bool is an int, but PyTorch refuses it for these, and so does this.
struct Integer {
  operator int64_t() const { return value; }

  int64_t value = 0;
};

/// The type in which Python gives an option.
template <class Option>
using Given = std::conditional_t<
    std::is_same_v<Option, int64_t>, Integer,
    std::conditional_t<std::is_same_v<Option, std::optional<int64_t>>, std::optional<Integer>, Option>>;

template <class Function, class Result, class... Options, class... Names>
void define_with(nb::module_& module, const char* name, const Function& function,
                 Result (Function::* /*signature*/)(const Operands&, Options...) const, const Names&... names) {
  const auto bind_options = [name, function](const Given<std::decay_t<Options>>&... options) {
    return Operation{name, [function, options...](const Operands& in) -> Results { return function(in, options...); }};
  };
  module.def(name, bind_options, names...);
}

/// `function` takes the Operands and then the options, which `names` names.
template <class Function, class... Names>
void define(nb::module_& module, const char* name, const Function& function, const Names&... names) {
  define_with(module, name, function, &Function::operator(), names...);
}

/// Functions of one signature, by name.
template <class Signature>
using Named = std::initializer_list<std::pair<const char*, Signature*>>;

template <class... Parameters>
using Family = Named<Tensor(const Parameters&...)>;

/// The position of `given` among `names`.
std::size_t position_among(std::string_view op, std::string_view option, std::string_view given,
                           std::initializer_list<std::string_view> names);

/// `names` are in the order of the enumerators.
template <class Enum>
Enum parse(const Operands& in, std::string_view option, std::string_view given,
           std::initializer_list<std::string_view> names) {
  return static_cast<Enum>(position_among(in.op, option, given, names));
}

/// Zeros go by both of PyTorch's names.
PadMode parse_pad_mode(const Operands& in, std::string_view given);

void define_bridge(nb::module_& module);
void define_elementwise(nb::module_& module);
void define_indexing(nb::module_& module);
void define_networks(nb::module_& module);
void define_reductions(nb::module_& module);
void define_spatial(nb::module_& module);
void define_spectral(nb::module_& module);

}  // namespace argand::python

template <>
struct nanobind::detail::type_caster<argand::python::Integer> {
  NB_TYPE_CASTER(argand::python::Integer, const_name("int"))

  bool from_python(handle source, std::uint32_t flags, cleanup_list* cleanup) noexcept;
};

/// None, where the argument allows it, is the empty list.
template <>
struct nanobind::detail::type_caster<argand::Dims> {
  NB_TYPE_CASTER(argand::Dims, const_name("int | collections.abc.Sequence[int]"))

  bool from_python(handle source, std::uint32_t flags, cleanup_list* cleanup) noexcept;
};
