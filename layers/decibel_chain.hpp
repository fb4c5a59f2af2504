#pragma once

#include <argand/layers/container.hpp>

#include <optional>

namespace argand::detail {

/// Finds a chain of modules that must run in 32 bits and round once, because f16 lacks the range for the powers in it.
/// The chain starts with a spectrogram at `first`, has no parameters, and ends with an AmplitudeToDB, whose index is
/// returned. There is no such chain unless `input` has 16 bits and Autocast is off.
std::optional<int64_t> end_of_decibel_chain(const Container& list, int64_t first, DType input);

}  // namespace argand::detail
