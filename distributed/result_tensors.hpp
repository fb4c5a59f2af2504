#pragma once

#include <argand/tensor/tensor.hpp>

#include <concepts>
#include <cstddef>
#include <optional>
#include <ranges>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

// Finds the tensors in whatever a module returns.
namespace argand::detail {

/// Stands for the initializer of any member, in order to count the members of a struct.
struct AnyMember {
  template <class T>
  operator T() const;
};

/// Counts the members of an aggregate, as the most initializers that it takes.
template <class T, class... Members>
constexpr std::size_t member_count() {
  if constexpr (requires { T{Members()..., AnyMember()}; }) {
    return member_count<T, Members..., AnyMember>();
  } else {
    return sizeof...(Members);
  }
}

/// Returns a tuple of references to the members of an aggregate.
template <class T>
auto tied_members(T& value) {
  constexpr std::size_t count = member_count<T>();
  static_assert(count >= 1 && count <= 8, "a struct of results needs 1 to 8 members; nest structs to return more");
  // clang-format off
  if constexpr (count == 1) { auto& [a] = value; return std::tie(a); }
  if constexpr (count == 2) { auto& [a, b] = value; return std::tie(a, b); }
  if constexpr (count == 3) { auto& [a, b, c] = value; return std::tie(a, b, c); }
  if constexpr (count == 4) { auto& [a, b, c, d] = value; return std::tie(a, b, c, d); }
  if constexpr (count == 5) { auto& [a, b, c, d, e] = value; return std::tie(a, b, c, d, e); }
  if constexpr (count == 6) { auto& [a, b, c, d, e, f] = value; return std::tie(a, b, c, d, e, f); }
  if constexpr (count == 7) { auto& [a, b, c, d, e, f, g] = value; return std::tie(a, b, c, d, e, f, g); }
  if constexpr (count == 8) { auto& [a, b, c, d, e, f, g, h] = value; return std::tie(a, b, c, d, e, f, g, h); }
  // clang-format on
}

/// Appends the address of every tensor in `value`, which may nest tuples, pairs, ranges, optionals and plain structs.
/// A type that could hide a tensor does not compile, so that none is missed.
template <class T>
void find_tensors(T& value, std::vector<Tensor*>& found) {
  if constexpr (std::same_as<std::remove_const_t<T>, Tensor>) {
    static_assert(!std::is_const_v<T>, "a tensor among the results cannot be const");
    found.push_back(&value);
  } else if constexpr (std::is_enum_v<T> || std::convertible_to<T, Scalar>) {
    // A number holds no tensor.
  } else if constexpr (std::ranges::range<T>) {
    if constexpr (!std::is_arithmetic_v<std::ranges::range_value_t<T>>) {
      for (auto& element : value) detail::find_tensors(element, found);
    }
  } else if constexpr (requires { value.has_value(); }) {
    if (value.has_value()) detail::find_tensors(*value, found);
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    std::apply([&](auto&... members) { (detail::find_tensors(members, found), ...); }, value);
  } else {
    static_assert(std::is_aggregate_v<T>, "results must be tensors, or tuples, ranges or plain structs of them");
    auto members = detail::tied_members(value);
    detail::find_tensors(members, found);
  }
}

}  // namespace argand::detail
