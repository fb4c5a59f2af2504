#include <argand/cli/console.hpp>
#include <argand/cli/ranks.hpp>
#include <argand/distributed/listing.hpp>
#include <argand/distributed/world.hpp>
#include <argand/kernels/runtime.hpp>
#include <argand/tensor/creation.hpp>

#include <fmt/core.h>

#include <cmath>
#include <cstdio>

namespace argand::cli {
namespace {

using detail::World;

Communicator joined;

}  // namespace

Communicator join_ranks() { return joined = Communicator::world(); }

Device device_for(std::string_view name, const Communicator& ranks) {
  if (ranks.size() == 1 || (name != "best" && name != "cuda")) return Device::parse(name);
  try {
    return ranks.gpu();
  } catch (const DeviceError& error) {
    if (name == "cuda") throw;
    if (ranks.rank() == 0 && !Device::best().is_cpu()) say("The GPUs are not used. {}.\n", error.what());
    return Device::cpu();
  }
}

std::string described_ranks(const Communicator& ranks) {
  if (ranks.size() == 1) return {};
  return fmt::format(", as {} ranks of {} thread{}", ranks.size(), num_threads(), num_threads() == 1 ? "" : "s");
}

void require_same_run(const RunRecord& record, const Communicator& ranks) {
  World* const world = World::of(ranks);
  if (world == nullptr) return;
  // Another machine may round the data differently.
  const Tensor first_level = full({}, record.data_level, f64);
  ranks.broadcast(first_level);
  RunRecord rounded = record;
  if (std::abs(first_level.item<double>() - record.data_level) <= 1e-5 * record.data_level) {
    rounded.data_level = first_level.item<double>();
  }
  const std::map<std::string, std::string> settings = rounded.as_metadata();
  detail::require_same(*world, "train", "runs", {settings.begin(), settings.end()});
}

bool reports_failure(std::string_view message) {
  World* const world = World::of(joined);
  return world == nullptr || world->announce_failure(message);
}

void print_failure(const char* message) {
  if (!reports_failure(message) || *message == '\0') return;
  if (joined.rank() > 0) {
    std::fprintf(stderr, "argand: rank %d: %s\n", joined.rank(), message);
  } else {
    std::fprintf(stderr, "argand: %s\n", message);
  }
}

}  // namespace argand::cli
