#include <argand/core/check.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/tensor/creation.hpp>

#include <fmt/ranges.h>

#include <algorithm>

namespace argand::table {

using detail::fail;

namespace {

std::pair<std::string_view, std::string_view> name_and_overload(std::string_view text) {
  const std::size_t dot = text.find('.');
  return {text.substr(0, dot), dot == std::string_view::npos ? "" : text.substr(dot + 1)};
}

void append(Function& entry, Parameter parameter) {
  parameter.index =
      std::ranges::count_if(entry.parameters, parameter.is_operand() ? &Parameter::is_operand : &Parameter::is_option);
  const bool is_none = parameter.default_value && parameter.default_value->index() == 0;
  if (is_none && parameter.is_operand()) parameter.type.is_optional = true;
  entry.parameters.push_back(std::move(parameter));
}

Value default_of(const Named& named, Kind kind) {
  if (!named.number) return kind == Kind::integers ? Value(std::vector<int64_t>()) : Value();
  return kind == Kind::integer ? Value(static_cast<int64_t>(*named.number)) : Value(*named.number);
}

}  // namespace

std::size_t Type::position_of(std::string_view op, std::string_view given) const {
  const auto found = std::ranges::find(choices, given);
  if (found == choices.end()) {
    fail(op, "{} must be one of '{}', but is '{}'", noun, fmt::format("{}", fmt::join(choices, "', '")), given);
  }
  return found - choices.begin();
}

std::vector<Tensor> Function::operator()(const Arguments& arguments) const {
  std::size_t operands = 0;
  std::size_t options = 0;
  for (const Parameter& parameter : parameters) {
    if (parameter.is_operand()) operands = parameter.type.kind == Kind::tensors ? SIZE_MAX : parameter.index + 1;
    if (parameter.is_option()) ++options;
  }
  if (arguments.operands.size() > operands) {
    fail<TypeError>(name, "at most {} operands may be given, but there are {}", operands, arguments.operands.size());
  }
  if (arguments.options.size() > options) {
    fail<TypeError>(name, "at most {} options may be given, but there are {}", options, arguments.options.size());
  }
  return invoke({*this, arguments});
}

Function& Function::summarize(std::string_view sentence) {
  summary = sentence;
  return *this;
}

Function& Function::activation(Domain domain, std::string_view layer) {
  as_activation = {domain, layer};
  return *this;
}

Function& Function::shaped_by_values() {
  has_value_dependent_shape = true;
  return *this;
}

Function& Function::writes(std::initializer_list<std::string_view> tensors, std::string_view flag) {
  const auto named = [&](std::string_view wanted) -> Parameter& {
    const auto found = std::ranges::find(parameters, wanted, &Parameter::name);
    if (found == parameters.end()) fail(name, "its entry in the table has no parameter {}", wanted);
    return *found;
  };
  for (const std::string_view tensor : tensors) named(tensor).is_written = true;
  writing_flag = named(flag).index;
  return *this;
}

const Function* Table::find(std::string_view name) const {
  const auto found = std::ranges::find(functions_, name_and_overload(name),
                                       [](const Function& entry) { return std::pair(entry.name, entry.overload); });
  return found == functions_.end() ? nullptr : &*found;
}

std::vector<Tensor> Table::flattened(const Tensor& result) { return {result}; }
std::vector<Tensor> Table::flattened(bool result) { return {full({}, result, boolean)}; }

Function& Table::begin_entry(std::string_view name, std::size_t names_given, std::size_t names_needed) {
  if (find(name) != nullptr) fail(name, "the table lists it twice");
  if (names_given != names_needed) {
    fail(name, "its entry in the table must name {} parameters, but names {}", names_needed, names_given);
  }
  const auto [plain, overload] = name_and_overload(name);
  return functions_.emplace_back(Function{.name = plain, .overload = overload});
}

void Table::add_parameter(Function& entry, const Named& named, const Type& type) {
  Parameter parameter{named.name, type};
  if (named.has_default) parameter.default_value = default_of(named, type.kind);
  append(entry, std::move(parameter));
}

void Table::add_members(Function& entry, const void* defaults, const Members& members) {
  for (const Member& member : members) {
    Parameter parameter = member.describe(member.address);
    parameter.name = member.name;
    parameter.offset = static_cast<const std::byte*>(member.address) - static_cast<const std::byte*>(defaults);
    append(entry, std::move(parameter));
  }
}

void Table::assign_members(void* options, const Call& call, std::size_t first) {
  const std::vector<Parameter>& parameters = call.function.parameters;
  for (std::size_t i = first; i < parameters.size(); ++i) {
    parameters[i].assign(static_cast<std::byte*>(options) + parameters[i].offset, call, i);
  }
}

}  // namespace argand::table
