#pragma once

#include <argand/tensor/impl.hpp>

#include <bit>

namespace argand::detail {

/// Where every placeholder's elements seem to begin. Nothing is mapped there, so a stray access stops the program.
inline std::byte* placeholder_address() { return std::bit_cast<std::byte*>(std::uintptr_t{4096}); }

/// A tensor with this layout and a storage of its own, but no memory. It is an operand for a DryRun.
Tensor placeholder(View layout);

}  // namespace argand::detail
