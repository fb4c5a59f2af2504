#pragma once

#include <argand/tests/conformance/table.hpp>

#include <set>

namespace argand::conformance {

/// Checks that the row's operation, with its recorded gradient, is nothing but primitives whose fields say all about
/// them: a trace is rebuilt from names and fields alone, and must give the bits of a direct call on other inputs.
void check_replay(const Row& row);

/// The names of the primitives that have been replayed so far.
std::set<std::string>& replayed_primitives();

}  // namespace argand::conformance
