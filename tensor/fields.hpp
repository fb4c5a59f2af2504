#pragma once

#include <argand/core/device.hpp>
#include <argand/core/scalar.hpp>
#include <argand/core/shape.hpp>

#include <complex>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// Lists the members of an options struct by name, so that bindings and files need no code for each operation.
namespace argand::detail {

/// An option's value, apart from its C++ type. The first alternative is "none".
using Value = std::variant<std::monostate, bool, int64_t, double, std::complex<double>, std::string,
                           std::vector<int64_t>, std::vector<double>>;

std::string to_string(const Value& value);

/// Converts between a C++ type and a Value. `decode` throws std::bad_variant_access for a value of another kind.
template <class T>
struct Codec {
  static Value encode(const T& member) { return member; }
  static T decode(const Value& value) { return std::get<T>(value); }
};

template <class T>
  requires(std::is_enum_v<T> || (std::is_integral_v<T> && !std::is_same_v<T, bool>))
struct Codec<T> {
  static Value encode(T member) { return static_cast<int64_t>(member); }
  static T decode(const Value& value) { return static_cast<T>(std::get<int64_t>(value)); }
};

template <std::derived_from<Shape> T>
struct Codec<T> {
  static Value encode(const T& member) { return std::vector<int64_t>(member.begin(), member.end()); }
  static T decode(const Value& value) { return Shape(std::get<std::vector<int64_t>>(value)); }
};

template <class T>
struct Codec<std::optional<T>> {
  static Value encode(const std::optional<T>& member) { return member ? Codec<T>::encode(*member) : Value(); }
  static std::optional<T> decode(const Value& value) {
    return value.index() == 0 ? std::nullopt : std::optional(Codec<T>::decode(value));
  }
};

template <>
struct Codec<DType> {
  static Value encode(DType member) { return std::string(argand::to_string(member)); }
  static DType decode(const Value& value) { return parse_dtype(std::get<std::string>(value)); }
};

template <>
struct Codec<Device> {
  static Value encode(Device member) { return argand::to_string(member); }
  static Device decode(const Value& value) { return Device::parse(std::get<std::string>(value)); }
};

template <>
struct Codec<Scalar> {
  static Value encode(const Scalar& member);
  static Scalar decode(const Value& value);
};

/// A reference to one member of a struct, with its name.
class Field {
 public:
  template <class T>
  Field(std::string_view name, T& member)
      : name_(name),
        member_(&member),
        get_([](const void* from) { return Codec<T>::encode(*static_cast<const T*>(from)); }),
        set_([](void* to, const Value& value) { *static_cast<T*>(to) = Codec<T>::decode(value); }) {}

  std::string_view name() const { return name_; }
  Value get() const { return get_(member_); }
  /// Throws TypeError, in the name of `op`, for a value of another kind.
  void set(std::string_view op, const Value& value) const;

 private:
  std::string_view name_;
  void* member_;
  Value (*get_)(const void*);
  void (*set_)(void*, const Value&);
};

using Fields = std::vector<Field>;

}  // namespace argand::detail
