#pragma once

#include <stdexcept>

namespace argand {

/// The base class of Argand's exceptions. Messages read "operation: the rule and the values".
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A shape, dimension, index or option is out of range.
struct ValueError : Error {
  using Error::Error;
};

/// The operation has no meaning for a dtype.
struct TypeError : Error {
  using Error::Error;
};

/// A device is missing, or operands live on different devices.
struct DeviceError : Error {
  using Error::Error;
};

/// An allocation failed. The library stays usable.
struct MemoryError : Error {
  using Error::Error;
};

/// A gradient cannot be computed as asked.
struct GradientError : Error {
  using Error::Error;
};

/// A file is missing, unreadable or malformed.
struct FileError : Error {
  using Error::Error;
};

}  // namespace argand
