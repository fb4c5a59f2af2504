#pragma once

#include <argand/distributed/world.hpp>

#include <exception>

namespace argand::detail {

/// Moves data between ranks that have passed a rendezvous (`World::meet`). The others wait for this one's part, so an
/// exception during its life breaks the world. Tensors are not checked, and a write to them is not counted.
class Transfer {
 public:
  explicit Transfer(World& world) : world_(world) { ++world_.open_transfers_; }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer();

  void broadcast(std::span<std::byte> bytes, int root);
  void broadcast(const Tensor& tensor, int root);
  /// Computes the sum divided by `divisor`, which is 1 for integers.
  void all_reduce(const Tensor& tensor, int divisor);

  /// Begins to sum a dense vector of f32, f64, i32 or i64, which must be left alone until `wait`.
  void start_all_reduce(const Tensor& vector);
  void advance();
  void wait();

 private:
  void broadcast_dense(const View& data, int root);

  World& world_;
  int exceptions_ = std::uncaught_exceptions();
  std::vector<Tensor> in_flight_;
};

}  // namespace argand::detail
