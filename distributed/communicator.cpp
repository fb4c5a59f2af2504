#include <argand/core/gpu.hpp>
#include <argand/distributed/communicator.hpp>
#include <argand/distributed/transfer.hpp>
#include <argand/distributed/watchdog.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/cuda/runtime/default_device.hpp>
#include <argand/tensor/apply.hpp>

#include <numeric>

namespace argand {

using namespace detail;

namespace {

void require_unrecorded(std::string_view op, const Tensor& tensor) {
  if (needs_record(tensor)) {
    fail<GradientError>(op, "writing is not recorded, but the tensor requires a gradient; detach() it, or use NoGrad");
  }
}

const View& view_of_rows(std::string_view op, const Tensor& tensor) {
  const View& view = view_of(op, tensor);
  if (view.rank() == 0) fail(op, "the tensor must be [N, ...], but has no dimension");
  return view;
}

/// Joins the rows of all ranks, which have met for it. The second input is the origin of that meeting.
struct AllGather {
  static constexpr std::string_view name = "all_gather";
  /// The first row of each rank in the result, and then the number of rows.
  std::vector<int64_t> starts{};
  Fields fields() { return {{"starts", starts}}; }

  Tensor rows_of(int rank, const Tensor& all) const { return all.slice(0, starts[rank], starts[rank + 1]); }

  TensorSpec infer(const Inputs& in) const {
    const View& shard = in.view(0);
    return {joined({starts.back()}, erased(shard.shape, 0)), shard.dtype, shard.device};
  }
  void run(const Inputs& in, const Tensor& out) const {
    World& world = *World::launched();
    Transfer transfer(world);
    for (int root = 0; root < world.size(); ++root) {
      const Tensor part = rows_of(root, out);
      if (root == world.rank()) kernels::copy(in.view(0), view_of(part));
      transfer.broadcast(part, root);
    }
  }
  static void save(const Saver& save) {
    save.input(1);
    save.never_release();
  }
  Gradients gradient(const GradientContext& back) const {
    return {rows_of(World::launched()->rank(), sum_over_shards(back.op(), back.input(1), back.grad())), Tensor()};
  }
};

}  // namespace

Communicator Communicator::world() {
  Communicator all;
  all.world_ = World::launched();
  return all;
}

void Communicator::set_timeout(double seconds) {
  if (!(seconds > 0)) fail("Communicator::set_timeout", "the seconds must be positive, but are {}", seconds);
  set_rank_timeout(seconds);
}

int Communicator::rank() const { return world_ != nullptr ? world_->rank() : 0; }
int Communicator::size() const { return world_ != nullptr ? world_->size() : 1; }
int Communicator::local_rank() const { return world_ != nullptr ? world_->local_rank() : 0; }

Tensor Communicator::shard(const Tensor& batch) const {
  const int64_t rows = view_of_rows("shard", batch).shape[0];
  if (world_ == nullptr) return batch;
  const auto first_row = [&](int64_t index) { return rows / size() * index + std::min(index, rows % size()); };
  return batch.slice(0, first_row(rank()), first_row(rank() + 1));
}

Device Communicator::gpu() const {
  // A scheduler may show each rank its own GPU alone, so only the GPUs' identities tell whether there are too few.
  const Device device = Device::cuda(local_rank() % std::max(1, gpu_count()));
  if (world_ != nullptr) world_->require_own_gpus("Communicator::gpu", device);
  kernels::cuda::set_default_device(device);
  return device;
}

Device Communicator::best_device() const {
  if (world_ == nullptr) return Device::best();
  try {
    return gpu();
  } catch (const DeviceError&) {
    return Device::cpu();
  }
}

void Communicator::barrier() const {
  if (world_ != nullptr) world_->meet("barrier");
}

void Communicator::broadcast(const Tensor& tensor, int root) const {
  constexpr std::string_view op = "broadcast";
  const View& view = view_of(op, tensor);
  if (root < 0 || root >= size()) fail(op, "the root must be a rank from 0 to {}, but is {}", size() - 1, root);
  require_unrecorded(op, tensor);
  begin_write(op, tensor);  // on the root too, so that all ranks refuse the same tensors
  if (world_ == nullptr) return;
  world_->meet_on(view.device, op, fmt::format("from rank {} of {} {}", root, view.dtype, view.shape));
  Transfer(*world_).broadcast(tensor, root);
}

void Communicator::all_reduce(const Tensor& tensor, ReduceOp op) const {
  constexpr std::string_view name = "all_reduce";
  const View& view = view_of(name, tensor);
  const bool averages = op == ReduceOp::mean;
  if (view.dtype == boolean) fail<TypeError>(name, "booleans have no sum of their own dtype; convert with to(i64)");
  if (averages) require_floating(name, view.dtype);
  require_unrecorded(name, tensor);
  begin_write(name, tensor);
  if (world_ == nullptr) return;
  world_->meet_on(view.device, name, fmt::format("({}) of {} {}", averages ? "mean" : "sum", view.dtype, view.shape));
  Transfer(*world_).all_reduce(tensor, averages ? size() : 1);
}

Tensor Communicator::all_gather(const Tensor& shard) const {
  constexpr std::string_view op = "all_gather";
  const View& view = view_of_rows(op, shard);
  if (world_ == nullptr) return shard;
  const std::vector<int64_t> rows =
      world_->meet_on(view.device, op, fmt::format("of {} rows {}", view.dtype, erased(view.shape, 0)), view.shape[0]);
  AllGather gather{std::vector<int64_t>(rows.size() + 1)};
  std::partial_sum(rows.begin(), rows.end(), gather.starts.begin() + 1);
  return apply(op, gather, shard, world_->origin());
}

}  // namespace argand
