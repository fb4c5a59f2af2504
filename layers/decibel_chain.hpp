#pragma once

#include <argand/layers/module_list.hpp>

#include <optional>

namespace argand::detail {

/// If module `first` of the list gives a spectrogram, and only modules without parameters stand between it and an
/// AmplitudeToDB, the index of that. Such a chain runs in 32 bits and rounds once, since f16 lacks the range for the
/// powers on the way. It is not needed for other dtypes than the 16-bit ones, nor under Autocast.
std::optional<int64_t> end_of_decibel_chain(const ModuleList& list, int64_t first, DType input);

}  // namespace argand::detail
