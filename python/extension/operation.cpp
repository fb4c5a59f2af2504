// Reads options from Python's objects, by PyTorch's conventions.
#include <argand/python/extension/operation.hpp>

#include <nanobind/stl/complex.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

namespace argand::python {

using detail::fail;
using table::Kind;
using table::Value;

namespace {

/// Python converts a tensor of one element to a float, which would drop its gradient.
bool requires_gradient(nb::handle source) {
  if (nb::isinstance<nb::float_>(source) || nb::isinstance<nb::int_>(source)) return false;
  return nb::getattr(source, "requires_grad", nb::none()).is(nb::bool_(true));
}

/// Python's bool is an int, but PyTorch refuses it for a size, a dimension or a position, and so does this.
template <class T>
std::optional<T> single(nb::handle source) {
  T value{};
  if (std::is_same_v<T, int64_t> && nb::isinstance<nb::bool_>(source)) return std::nullopt;
  if (std::is_same_v<T, double> && requires_gradient(source)) return std::nullopt;
  return nb::try_cast(source, value) ? std::optional(std::move(value)) : std::nullopt;
}

bool is_tuple_or_list(nb::handle source) {
  return nb::isinstance<nb::tuple>(source) || nb::isinstance<nb::list>(source);
}

/// From one number or a sequence of them. A tensor or an array without dimensions cannot be iterated over.
template <class T>
std::optional<std::vector<T>> several(nb::handle source) {
  if (!is_tuple_or_list(source)) {
    if (const std::optional<T> only = single<T>(source)) return std::vector{*only};
    if (!nb::isinstance<nb::sequence>(source) || nb::isinstance<nb::str>(source)) return std::nullopt;
    if (nb::getattr(source, "ndim", nb::none()).equal(nb::int_(0))) return std::nullopt;
  }
  std::vector<T> values;
  for (const nb::handle item : source) {
    const std::optional<T> value = single<T>(item);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

/// From a name, from the amounts for both ends of each axis, or from a pair (before, after) for each axis.
std::optional<Value> padding_from(std::string_view op, nb::handle source) {
  if (nb::isinstance<nb::str>(source)) return single<std::string>(source);
  std::vector<int64_t> amounts;
  if (is_tuple_or_list(source) && nb::len(source) > 0 && is_tuple_or_list(nb::object(source[0]))) {
    for (const nb::handle pair : source) {
      if (!is_tuple_or_list(pair) || nb::len(pair) != 2) {
        fail(op, "an asymmetric padding needs (before, after) for each axis, but is {}", nb::str(source).c_str());
      }
      const auto ends = several<int64_t>(pair);
      if (!ends) return std::nullopt;
      amounts.insert(amounts.end(), ends->begin(), ends->end());
    }
    return amounts;
  }
  const auto symmetric = several<int64_t>(source);
  if (!symmetric) return std::nullopt;
  for (const int64_t amount : *symmetric) amounts.insert(amounts.end(), 2, amount);
  return amounts;
}

/// PyTorch says None where the library's default is an empty list.
template <class T>
bool defaults_to_empty(const table::Parameter& parameter) {
  const auto* list = parameter.default_value ? std::get_if<std::vector<T>>(&*parameter.default_value) : nullptr;
  return list != nullptr && list->empty();
}

/// Gives nothing for an object of the wrong type.
std::optional<Value> value_from(std::string_view op, const table::Parameter& parameter, nb::handle source) {
  const Kind kind = parameter.type.kind;
  if (source.is_none()) {
    if (parameter.type.is_optional) return Value();
    return defaults_to_empty<int64_t>(parameter) || defaults_to_empty<double>(parameter) ? parameter.default_value
                                                                                         : std::nullopt;
  }
  switch (kind) {
    case Kind::flag: return single<bool>(source);
    case Kind::integer: return single<int64_t>(source);
    case Kind::real: return single<double>(source);
    case Kind::integers: return several<int64_t>(source);
    case Kind::reals: return several<double>(source);
    case Kind::padding: return padding_from(op, source);
    default: break;
  }
  const std::optional<std::string_view> name = single<std::string_view>(source);
  if (!name) return std::nullopt;
  // PyTorch has two names for padding with zeros.
  const bool means_zeros = *name == "constant" && kind == Kind::choice && parameter.type.choices[0] == "zeros";
  return std::string(means_zeros ? "zeros" : *name);
}

/// A Shape would refuse a longer list too, but without naming the function or the option.
void require_room(std::string_view op, const table::Parameter& parameter, const Value& value) {
  const auto* list = std::get_if<std::vector<int64_t>>(&value);
  if (list == nullptr) return;
  const std::size_t count = list->size() / (parameter.type.kind == Kind::padding ? 2 : 1);
  if (count > Shape::max_rank) {
    fail(op, "{} may have at most {} entries, but has {}", parameter.name, Shape::max_rank, count);
  }
}

std::string_view wanted_for(Kind kind) {
  switch (kind) {
    case Kind::flag: return "True or False";
    case Kind::integer: return "an integer";
    case Kind::real: return "a real number";
    case Kind::integers: return "an integer or a sequence of them";
    case Kind::reals: return "a real number or a sequence of them";
    case Kind::padding: return "a name, an integer, or a sequence of integers or of pairs";
    default: return "a string";
  }
}

}  // namespace

std::string python_name(const table::Function& function) {
  return fmt::format("{}{}{}", function.name, function.overload.empty() ? "" : "_", function.overload);
}

Operand number_from(std::string_view op, nb::handle source) {
  if (nb::isinstance<nb::bool_>(source)) return nb::cast<bool>(source);
  if (nb::isinstance<nb::float_>(source)) return nb::cast<double>(source);
  if (!nb::isinstance<nb::int_>(source)) return nb::cast<std::complex<double>>(source);
  if (int64_t integer = 0; nb::try_cast(source, integer)) return integer;
  fail(op, "an integer must fit in 64 bits, but one is {}", nb::str(source).c_str());
}

Operation operation_from(const table::Function& function, const nb::tuple& given) {
  const std::string_view op = function.name;
  Operation operation{&function};
  operation.options.reserve(given.size());
  std::size_t count = 0;
  for (const table::Parameter& parameter : function.parameters) {
    if (count == given.size()) break;
    if (!parameter.is_option()) continue;
    const nb::handle source = given[count++];
    if (std::optional<Value> value = value_from(op, parameter, source)) {
      require_room(op, parameter, *value);
      operation.options.push_back(std::move(*value));
    } else {
      fail<TypeError>(op, "{} must be {}, but is the {} {}", parameter.name, wanted_for(parameter.type.kind),
                      nb::inst_name(source).c_str(), nb::repr(source).c_str());
    }
  }
  if (count < given.size())
    fail<TypeError>(op, "at most {} options may be given, but there are {}", count, given.size());
  return operation;
}

}  // namespace argand::python
