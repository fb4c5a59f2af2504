#pragma once

#include <argand/tests/conformance/table.hpp>

namespace argand::conformance {

/// Checks the row's second and third derivatives in double precision against finite differences, and then holds every
/// dtype on the device under test to those. Reports failures through GoogleTest.
void check_second_order(const Row& row);

}  // namespace argand::conformance
