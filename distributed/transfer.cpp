#include <argand/core/precision.hpp>
#include <argand/distributed/transfer.hpp>
#include <argand/distributed/watchdog.hpp>
#include <argand/kernels/elementwise.hpp>
#include <argand/kernels/staging.hpp>
#include <argand/tensor/impl.hpp>

namespace argand::detail {
namespace {

using kernels::Staged;

/// Visits the real numbers of a dense view, as vectors of at most `length`.
template <class Visit>
void for_each_piece(const View& dense, int64_t length, const Visit& visit) {
  const int64_t count = dense.count() * parts(dense.dtype);
  const View numbers{dense.data, real_dtype(dense.dtype), dense.device, {count}, {1}};
  for (int64_t first = 0; first < count; first += length)
    visit(numbers.slice(0, first, std::min(length, count - first)));
}

/// Ranks may store a tensor in different orders, so it travels in the logical one.
Staged row_major(const View& view) { return {view, view.dtype, row_major_order(view.rank())}; }

}  // namespace

Transfer::~Transfer() {
  --world_.open_transfers_;
  if (std::uncaught_exceptions() == exceptions_) return;
  world_.broken_ = true;
  world_.abandoned_.insert(world_.abandoned_.end(), in_flight_.begin(), in_flight_.end());
}

void Transfer::broadcast_dense(const View& data, int root) {
  for_each_piece(data, world_.piece_bytes / element_size(real_dtype(data.dtype)), [&](const View& piece) {
    const WaitForRanks waiting("the transfer of a broadcast");
    if (piece.device.is_cpu()) return world_.mpi_->broadcast(piece, root);
    world_.clique_->broadcast(piece, root);
    world_.clique_->join();
  });
}

void Transfer::broadcast(std::span<std::byte> bytes, int root) {
  broadcast_dense({bytes.data(), boolean, {}, {std::ssize(bytes)}, {1}}, root);
}

void Transfer::broadcast(const Tensor& tensor, int root) {
  const Staged data = row_major(view_of(tensor));
  if (world_.rank() == root) data.load();
  broadcast_dense(data.view(), root);
  if (world_.rank() != root) data.store();
}

void Transfer::all_reduce(const Tensor& tensor, int divisor) {
  const Staged data = row_major(view_of(tensor));
  const DType dtype = real_dtype(is_16_bit(tensor.dtype()) ? f32 : tensor.dtype());
  data.load();
  for_each_piece(data.view(), world_.piece_bytes / element_size(dtype), [&](const View& piece) {
    const Staged wide(piece, dtype, {0});
    wide.load();
    const WaitForRanks waiting("the transfer of a sum");
    if (piece.device.is_cpu()) {
      world_.mpi_->all_reduce(wide.view());
    } else {
      world_.clique_->all_reduce(wide.view());
      world_.clique_->join();
    }
    if (divisor == 1) return wide.store();
    kernels::elementwise(kernels::Formula::Divide, {wide.view(), Scalar(static_cast<double>(divisor))}, piece);
  });
  data.store();
}

void Transfer::start_all_reduce(const Tensor& vector) {
  in_flight_.push_back(vector);
  for_each_piece(view_of(vector), world_.piece_bytes / element_size(vector.dtype()), [&](const View& piece) {
    const WaitForRanks waiting("the transfer of gradients");
    piece.device.is_cpu() ? world_.mpi_->start_all_reduce(piece) : world_.clique_->all_reduce(piece);
  });
}

void Transfer::advance() { world_.mpi_->advance(); }

void Transfer::wait() {
  const WaitForRanks waiting("the transfer of gradients");
  world_.mpi_->wait();
  if (std::ranges::any_of(in_flight_, [](const Tensor& vector) { return !vector.device().is_cpu(); })) {
    world_.clique_->join();
  }
  in_flight_.clear();
}

}  // namespace argand::detail
