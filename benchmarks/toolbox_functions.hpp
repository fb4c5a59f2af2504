#pragma once

#include <argand/tensor/tensor.hpp>

#include <string>
#include <vector>

namespace argand::benchmarks {

using ToolboxFunction = Tensor (*)(const std::vector<Tensor>& operands);

/// The counterpart of the function that toolbox_peer.py has under this name, or null if it has none.
ToolboxFunction toolbox_function(const std::string& name);

}  // namespace argand::benchmarks
