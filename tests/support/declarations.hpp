#pragma once

#include <set>
#include <string>

namespace argand::testing {

/// The names of the functions that a header declares outside classes and `namespace detail`, whatever they return.
/// Operators and deleted overloads are left out.
std::set<std::string> functions_declared_in(const std::string& header);

/// The functions of the headers in ops/ and of tensor/tensor.hpp, and the methods of Tensor that compute a tensor.
std::set<std::string> public_operations();

}  // namespace argand::testing
