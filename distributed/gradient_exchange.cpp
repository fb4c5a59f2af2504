// Each rank weights its loss by its share of the batch before the pass, and the gradients are then plainly summed. So
// 16-bit cotangents have the size that they have in one process, and overflow at the same loss scale.
#include <argand/core/precision.hpp>
#include <argand/distributed/gradient_exchange.hpp>
#include <argand/distributed/listing.hpp>
#include <argand/distributed/transfer.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/tensor/impl.hpp>

#include <fmt/ranges.h>

#include <numeric>
#include <ranges>
#include <unordered_set>

namespace argand::detail {
namespace {

constexpr std::string_view backward_op = "backward";

/// Consecutive gradients of one precision, in 32 bits or more.
struct Bucket {
  DType dtype;
  int64_t length = 0;
  /// One past the index of its last parameter.
  std::size_t end = 0;
  Tensor numbers{};
};

class GradientExchange final : public BackwardObserver {
 public:
  GradientExchange(World& world, std::vector<Tensor> parameters, double weight, int64_t bucket_bytes)
      : world_(world),
        transfer_(world),
        parameters_(std::move(parameters)),
        weight_(weight),
        users_(allocate_zeros({std::ssize(parameters_)}, i32, {}, {0})) {
    for (const Tensor& parameter : parameters_) {
      const DType dtype = real_dtype(widened(parameter.dtype()));
      if (buckets_.empty() || buckets_.back().dtype != dtype ||
          buckets_.back().length * element_size(dtype) >= bucket_bytes) {
        buckets_.push_back({dtype});
      }
      offsets_.push_back(buckets_.back().length);
      // An even length keeps the next complex number aligned.
      buckets_.back().length += round_up(parameter.numel() * parts(parameter.dtype()), 2);
      buckets_.back().end = offsets_.size();
    }
  }

  double weight() const override { return weight_; }
  const std::vector<Tensor>& leaves() const override { return parameters_; }

  void take(const Tensor& gradient) override {
    const std::size_t index = sums_.size();
    const View& parameter = view_of(parameters_[index]);
    Bucket& bucket = buckets_[filling_];
    if (!bucket.numbers.defined())
      bucket.numbers = allocate_zeros({bucket.length}, bucket.dtype, parameter.device, {0});
    std::byte* const first = view_of(bucket.numbers).data + offsets_[index] * element_size(bucket.dtype);
    sums_.push_back(alias(bucket.numbers, dense_view(first, widened(parameter.dtype), parameter.device, parameter.shape,
                                                     row_major_order(parameter.rank()))));
    users(index) = gradient.defined() ? 1 : 0;
    if (!gradient.defined()) ++unused_;
    // The mean over an empty shard is NaN, which a weight of 0 does not remove.
    if (gradient.defined() && weight_ > 0) kernels::copy(view_of(gradient), view_of(sums_.back()));
    if (sums_.size() < bucket.end) return;
    // NCCL needs one order on all ranks, and its calls may block until the others make theirs.
    if (!parameter.device.is_cpu()) world_.meet(backward_op, "to a bucket of gradients");
    transfer_.start_all_reduce(bucket.numbers);
    ++filling_;
  }

  void advance() override { transfer_.advance(); }

  std::vector<Tensor> finish() override {
    // Not a plain wait: a rank whose pass has led to a collective that this one's has not would never send the rest.
    const bool all_are_used = std::ranges::min(world_.meet(backward_op, "to its end", unused_)) == 0;
    if (!all_are_used) transfer_.start_all_reduce(users_);
    transfer_.wait();
    // As in one process, an optimizer must skip a parameter that no sample has used.
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      if (!all_are_used && users(i) == 0) sums_[i] = Tensor();
    }
    return std::move(sums_);
  }

 private:
  /// How many ranks have a gradient for a parameter.
  int& users(std::size_t index) const { return reinterpret_cast<int*>(view_of(users_).data)[index]; }

  World& world_;
  Transfer transfer_;
  std::vector<Tensor> parameters_;
  double weight_;
  Tensor users_;
  int64_t unused_ = 0;
  std::vector<Bucket> buckets_;
  std::vector<int64_t> offsets_;
  std::size_t filling_ = 0;
  /// The places in the buckets of the gradients taken so far.
  std::vector<Tensor> sums_;
};

/// Lists each call once, so that the ranks' losses may use different results of it.
std::vector<const ShardedCall*> calls_of(std::span<const BackwardMark* const> marks) {
  std::vector<const ShardedCall*> calls;
  std::unordered_set<const ShardedCall*> seen;
  for (const BackwardMark* mark : marks) {
    const ShardedCall* const call = static_cast<const ShardedResult&>(*mark).call.get();
    if (seen.insert(call).second) calls.push_back(call);
  }
  return calls;
}

/// The last that a module registered come first, since their gradients are usually the first to be complete.
std::vector<Tensor> agreed_parameters(World& world, const std::vector<const ShardedCall*>& calls) {
  std::vector<Tensor> trained;
  Listing listing;
  std::unordered_set<const TensorImpl*> seen;
  for (const ShardedCall* call : calls) {
    for (const auto& [name, parameter] : call->parameters | std::views::reverse) {
      if (!seen.insert(TensorImpl::of(parameter).get()).second) continue;
      listing.emplace_back(name, described(parameter));
      if (!parameter.requires_grad()) continue;
      trained.push_back(parameter);
      require_same_device(backward_op, view_of(trained.front()), view_of(parameter));
    }
  }
  require_same(world, backward_op, "models", listing);
  return trained;
}

std::vector<double> shares_of(const std::vector<int64_t>& samples) {
  const auto total = static_cast<double>(std::max<int64_t>(1, std::reduce(samples.begin(), samples.end())));
  std::vector<double> shares(samples.size());
  std::ranges::transform(samples, shares.begin(), [&](int64_t count) { return static_cast<double>(count) / total; });
  return shares;
}

}  // namespace

std::unique_ptr<BackwardObserver> ShardedResult::observe(std::span<const BackwardMark* const> marks) const {
  World& world = call->world;
  const std::vector<const ShardedCall*> calls = calls_of(marks);
  std::vector<Tensor> trained = agreed_parameters(world, calls);
  const std::vector<int64_t> shards = world.meet_on(
      trained.empty() ? Device::cpu() : trained.front().device(), backward_op,
      fmt::format("through {} calls, with buckets of {} bytes", calls.size(), call->bucket_bytes), call->samples);
  const std::vector<double> shares = shares_of(shards);
  for (const ShardedCall* other : std::span(calls).subspan(1)) {
    const std::vector<int64_t> others = world.meet(backward_op, {}, other->samples);
    if (shares_of(others) == shares) continue;
    fail<GradientError>(backward_op,
                        "a rank's loss has one weight, but it comes from batches with shards of {} and of {} "
                        "samples; call backward() for each batch",
                        others, shards);
  }
  return std::make_unique<GradientExchange>(world, std::move(trained), shares[world.rank()], call->bucket_bytes);
}

std::string described(const Tensor& tensor) {
  return fmt::format("{} {} ({}{})", tensor.dtype(), tensor.shape(), tensor.device().is_cpu() ? "cpu" : "cuda",
                     tensor.requires_grad() ? ", trained" : "");
}

}  // namespace argand::detail
