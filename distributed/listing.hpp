#pragma once

#include <argand/distributed/communicator.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace argand::detail {

/// A Listing is a list of names, each with a description.
using Listing = std::vector<std::pair<std::string, std::string>>;

/// Checks collectively that all ranks list the same in the same order. Otherwise it throws on each a DistributedError
/// that names the first difference. `what` is a plural, such as "models".
void require_same(World& world, std::string_view op, std::string_view what, const Listing& own);

}  // namespace argand::detail
