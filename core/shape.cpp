#include <argand/core/check.hpp>
#include <argand/core/shape.hpp>

#include <ostream>

namespace argand {

void Shape::throw_out_of_range(int64_t i) const { detail::fail("shape", "{} has no position {}", *this, i); }

void Shape::throw_too_long() { detail::fail("shape", "a tensor has at most {} dimensions", max_rank); }

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (int i = 0; i < shape.size(); ++i) text += (i == 0 ? "" : ", ") + std::to_string(shape[i]);
  return text + "]";
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape) { return stream << to_string(shape); }

}  // namespace argand
