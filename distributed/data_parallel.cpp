#include <argand/distributed/data_parallel.hpp>
#include <argand/distributed/gradient_exchange.hpp>
#include <argand/distributed/listing.hpp>
#include <argand/distributed/world.hpp>
#include <argand/layers/module_state.hpp>
#include <argand/tensor/autograd.hpp>
#include <argand/tensor/generator_position.hpp>
#include <argand/tensor/impl.hpp>

namespace argand {

using namespace detail;

namespace {

constexpr std::string_view op = "DistributedDataParallel";

/// A frozen tensor cannot take rank 0's elements, so it must have them already.
std::string described_frozen(const Tensor& tensor) {
  const Tensor dense = tensor.detach().to(Device::cpu()).contiguous();
  const std::string_view bytes(reinterpret_cast<const char*>(view_of(dense).data),
                               dense.numel() * element_size(dense.dtype()));
  return fmt::format("{}, frozen with the checksum {:x}", described(tensor), std::hash<std::string_view>()(bytes));
}

}  // namespace

// Not a member, which a clone would share with the original.
const Module& DistributedDataParallel::module() const { return *ModuleState::of(*this).children.front().module; }

void DistributedDataParallel::start() const {
  ModuleState::of(*this).children.front().is_read_from_list = true;
  if (options_.bucket_bytes < 1) fail(op, "bucket_bytes must be positive, but is {}", options_.bucket_bytes);
  World* const world = World::of(communicator());
  if (world == nullptr) return;
  std::vector<Tensor> writable;
  Listing listing;
  ModuleState::of(module()).for_each([&](const ModuleState& state, const std::string& prefix) {
    for (const ModuleState::Entry& entry : state.tensors) {
      const Tensor& tensor = entry.tensor;
      listing.emplace_back(prefix + entry.name, tensor.is_frozen() ? described_frozen(tensor) : described(tensor));
      if (!tensor.is_frozen()) writable.push_back(tensor.detach());
    }
  });
  require_same(*world, op, "models", listing);
  for (const Tensor& tensor : writable) communicator().broadcast(tensor);
}

Tensor DistributedDataParallel::forward(const Tensor& shard) const {
  if (view_of(op, shard).rank() == 0) fail(op, "the input must be [N, ...], but has no dimension");
  return run(shard.size(0), [&] { return module()(shard); });
}

Tensor DistributedDataParallel::run(int64_t samples, const std::function<Tensor()>& compute) const {
  if (!compute) fail(op, "the function to run is empty");
  Tensor result;
  run_and_mark(samples, [&] { return std::vector{&(result = compute())}; });
  return result;
}

void DistributedDataParallel::run_and_mark(int64_t samples,
                                           const std::function<std::vector<Tensor*>()>& compute) const {
  if (samples < 0) fail(op, "the number of samples cannot be negative, but is {}", samples);
  World* const world = World::of(communicator());
  if (world == nullptr) {
    compute();
    return;
  }
  const ShardScope shards(options_.sync_batch_norm && module().is_training() ? world : ShardScope::current());
  // Ranks are usually seeded alike, and would drop the same elements of every shard.
  const RandomBranch branch(world->rank());
  std::shared_ptr<const ShardedCall> call;
  for (Tensor* const result : compute()) {
    if (!needs_record(*result)) continue;
    if (!call)
      call = std::make_shared<ShardedCall>(
          ShardedCall{*world, module().named_parameters(), samples, options_.bucket_bytes});
    *result = marked(op, *result, std::make_unique<ShardedResult>(call));
  }
}

}  // namespace argand
