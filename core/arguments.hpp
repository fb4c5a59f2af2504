#pragma once

#include <concepts>
#include <cstdint>
#include <optional>

// These helpers keep a call from compiling where C++ would silently give an argument another meaning.
namespace argand::detail {

/// This is the first member of an options struct whose options must be named. Nothing in braces can initialize it, so
/// `norm(x, {1})` does not compile, where it would look like a list of dimensions and set p.
struct ByName {
  explicit ByName() = default;
};

/// Matches the types that C++ would silently convert to an integer. Deleted overloads take them in place of sizes,
/// dimensions and positions.
template <class T>
concept NotInteger = std::floating_point<T> || std::same_as<T, bool>;

template <class... T>
concept NotAllIntegers = (NotInteger<T> || ...);

/// A deleted overload that takes this makes `{}` ambiguous, where it would look like "none" and mean 0.
enum class EmptyBraces : std::uint8_t {};

/// An optional integer that, unlike std::optional, cannot be made from a double or a bool.
struct OptionalInteger : std::optional<std::int64_t> {
  constexpr OptionalInteger() = default;
  constexpr OptionalInteger(std::nullopt_t /*none*/) {}
  template <class T>
    requires(std::convertible_to<T, std::int64_t> && !NotInteger<T>)
  constexpr OptionalInteger(T value) : optional(static_cast<std::int64_t>(value)) {}
  template <std::integral T>
    requires(!NotInteger<T>)
  constexpr OptionalInteger(const std::optional<T>& value) : optional(value) {}
};

}  // namespace argand::detail
