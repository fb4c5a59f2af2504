#pragma once

#include <argand/tensor/creation.hpp>

#include <string_view>
#include <utility>

namespace argand::detail {

/// The processes of a data-parallel job, each of which holds a shard of the batch. All must make the same calls.
/// distributed/ implements it. A process has at most one, which is never destroyed.
class Shards {
 public:
  Shards() { instance() = this; }
  Shards(const Shards&) = delete;
  Shards& operator=(const Shards&) = delete;
  virtual ~Shards() { instance() = nullptr; }

  /// Null unless this process is one of several.
  static Shards*& instance();

  /// The sum of all processes' counts.
  virtual int64_t total(std::string_view op, int64_t count) = 0;
  /// Replaces the tensor by the sum of all processes' tensors. Throws unless they all give the same `origin`.
  virtual void add_up(std::string_view op, int64_t origin, const Tensor& sums) = 0;
  /// An i64 scalar on the CPU that numbers the latest collective call. A forward pass keeps it for its gradient's
  /// `add_up`, so that the cotangents of two operations of one shape are never mixed.
  Tensor origin() const { return tensor(calls()); }

 private:
  virtual int64_t calls() const = 0;
};

/// Calls `add_up` of this process's Shards. It is not recorded.
void add_up_shards(std::string_view op, const Tensor& origin, const Tensor& sums);
/// The sum of all processes' x, in 32 bits or more, as a differentiable operation.
Tensor sum_over_shards(std::string_view op, const Tensor& origin, const Tensor& x);

/// While it lives, this thread's batch norms take their statistics over all shards, unless `shards` is null.
class ShardScope {
 public:
  explicit ShardScope(Shards* shards) : outer_(std::exchange(current(), shards)) {}
  ShardScope(const ShardScope&) = delete;
  ShardScope& operator=(const ShardScope&) = delete;
  ~ShardScope() { current() = outer_; }

  static Shards*& current();

 private:
  Shards* outer_;
};

}  // namespace argand::detail
