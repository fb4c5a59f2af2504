#pragma once

#include <bitset>
#include <optional>
#include <span>

// These functions find out what the launcher has given this process.
namespace argand::detail {

/// Returns how many ranks the environment names: 1 without a launcher, and nothing if the launcher does not say.
std::optional<int> launched_ranks();

using Cores = std::bitset<1024>;

/// Returns the cores that this process may run on.
Cores own_cores();

/// Returns a rank's number of threads, if each of its cores is divided among the ranks of the machine that may run
/// there.
int fair_threads(const Cores& own, std::span<const Cores> machine);

}  // namespace argand::detail
