#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace argand {

/// A Device names where a tensor lives: the CPU or one GPU. Naming a device costs nothing; using one that is missing
/// throws DeviceError.
class Device {
 public:
  enum class Type : std::uint8_t { cpu, cuda };

  constexpr Device() = default;
  static constexpr Device cpu() { return {}; }
  static Device cuda(int index = 0);
  /// Returns the first GPU if there is one, and otherwise the CPU.
  static Device best();
  /// Lists every usable device, starting with the CPU.
  static std::vector<Device> available();
  /// Accepts "cpu", "cuda", "cuda:N" and "best".
  static Device parse(std::string_view name);

  constexpr Type type() const { return type_; }
  constexpr int index() const { return index_; }
  constexpr bool is_cpu() const { return type_ == Type::cpu; }
  friend constexpr bool operator==(Device, Device) = default;

 private:
  constexpr Device(Type type, int index) : type_(type), index_(index) {}

  Type type_ = Type::cpu;
  int index_ = 0;
};

std::string to_string(Device device);
std::ostream& operator<<(std::ostream& stream, Device device);

}  // namespace argand
