#include <argand/python/extension/operation.hpp>

#include <fmt/ranges.h>

namespace argand::python {

using detail::fail;

const Tensor& Operands::operator[](std::size_t index) const {
  if (!operand(index).is_tensor()) fail<TypeError>(op, "operand {} must be a tensor, but is a number", index + 1);
  return operand(index).tensor();
}

const Scalar& Operands::number(std::size_t index) const {
  if (operand(index).is_tensor()) fail<TypeError>(op, "operand {} must be a number", index + 1);
  return operand(index).number();
}

std::vector<Tensor> Operands::tensors() const {
  std::vector<Tensor> result;
  result.reserve(all.size());
  for (std::size_t i = 0; i < all.size(); ++i) result.push_back((*this)[i]);
  return result;
}

std::size_t position_among(std::string_view op, std::string_view option, std::string_view given,
                           std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, given);
  if (found == names.end()) {
    fail(op, "{} must be one of '{}', but is '{}'", option, fmt::format("{}", fmt::join(names, "', '")), given);
  }
  return found - names.begin();
}

PadMode parse_pad_mode(const Operands& in, std::string_view given) {
  if (given == "constant") return PadMode::zeros;
  return parse<PadMode>(in, "the padding mode", given, {"zeros", "reflect", "replicate", "circular"});
}

}  // namespace argand::python

bool nanobind::detail::type_caster<argand::python::Integer>::from_python(handle source, std::uint32_t flags,
                                                                         cleanup_list* cleanup) noexcept {
  make_caster<std::int64_t> number;
  if (PyBool_Check(source.ptr()) || !number.from_python(source, flags, cleanup)) return false;
  value.value = number.value;
  return true;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the length is checked first
bool nanobind::detail::type_caster<argand::Dims>::from_python(handle source, std::uint32_t flags,
                                                              cleanup_list* cleanup) noexcept {
  value = {};
  if (source.is_none()) return true;
  if (make_caster<argand::python::Integer> one;
      !PyTuple_Check(source.ptr()) && one.from_python(source, flags, cleanup)) {
    value = one.value.value;
    return true;
  }
  make_caster<std::vector<argand::python::Integer>> many;
  if (!many.from_python(source, flags, cleanup) || many.value.size() > argand::Shape::max_rank) return false;
  value = argand::Shape(many.value.begin(), many.value.end());
  return true;
}
