#include <argand/core/check.hpp>
#include <argand/tensor/fields.hpp>

#include <fmt/ranges.h>

namespace argand::detail {

std::string to_string(const Value& value) {
  const auto text = []<class T>(const T& held) -> std::string {
    if constexpr (std::is_same_v<T, std::monostate>) {
      return "none";
    } else if constexpr (std::is_same_v<T, std::complex<double>>) {
      return fmt::format("{}{:+}i", held.real(), held.imag());
    } else {
      return fmt::format("{}", held);
    }
  };
  return std::visit(text, value);
}

Value Codec<Scalar>::encode(const Scalar& member) {
  switch (member.dtype()) {
    case boolean: return member.integer() != 0;
    case i64: return member.integer();
    case f64: return member.value().real();
    default: return member.value();
  }
}

Scalar Codec<Scalar>::decode(const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag;
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::get<std::complex<double>>(value);
}

void Field::set(std::string_view op, const Value& value) const {
  try {
    set_(member_, value);
  } catch (const std::bad_variant_access&) {
    fail<TypeError>(op, "the option {} cannot be {}", name_, to_string(value));
  }
}

}  // namespace argand::detail
