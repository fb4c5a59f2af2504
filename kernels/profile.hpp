#pragma once

#include <argand/core/device.hpp>

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

namespace argand {

namespace detail {
struct ProfileState;
}

/// A Profile times the kernels that this thread runs, from its construction until `stop` or its destruction. On a GPU
/// it waits for each kernel to finish.
class [[nodiscard]] Profile {
 public:
  /// A Record holds the totals of all the calls that agree in its first five members.
  struct Record {
    /// The kind of kernel, such as "conv", "conv weight gradient", "matmul" or "copy".
    std::string operation;
    std::string implementation;
    /// The operands' dtypes and shapes, such as "cf32 [8, 4, 32] with [16, 4, 3]".
    std::string operands;
    Device device{};
    /// Whether the calls ran in a backward pass.
    bool backward = false;
    std::int64_t calls = 0;
    double seconds = 0;
    /// The floating-point operations that the textbook method would need, whichever method ran. Only convolutions,
    /// matrix products and Fourier transforms count any.
    double flops = 0;
    /// The size of the operands and the results, each counted once.
    double bytes = 0;
  };

  Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  ~Profile();

  void stop();
  /// Returns the records, starting with the one that took the most time.
  std::vector<Record> records() const;
  /// Returns the wall-clock time since the start, which includes the time between kernels.
  double elapsed_seconds() const;

 private:
  std::shared_ptr<detail::ProfileState> state_;
};

/// Formats the records as a table.
std::string to_string(const Profile& profile);
std::ostream& operator<<(std::ostream& stream, const Profile& profile);

}  // namespace argand
