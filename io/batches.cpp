#include <argand/io/batches.hpp>
#include <argand/ops/detail/framing.hpp>
#include <argand/ops/detail/gather.hpp>
#include <argand/tensor/creation.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tensor/random.hpp>
#include <argand/tensor/step_trace.hpp>

#include <limits>
#include <numeric>

namespace argand {

using namespace detail;

Tensor windows(const Tensor& signal, int64_t length, int64_t hop) {
  const View& view = view_of("windows", signal);
  if (length < 1 || hop < 1) fail("windows", "the length and the hop must be positive, but are {} and {}", length, hop);
  if (view.rank() == 0 || view.shape.back() < length) {
    fail("windows", "the signal (shape {}) is shorter than one window of {}", view.shape, length);
  }
  const int last = view.rank() - 1;
  checked_count("windows", view.frames(length, hop).shape);
  return framed("windows", signal, length, hop).permute(inserted(erased(row_major_order(last + 2), last), 0, last));
}

Batches::Batches(std::vector<Tensor> tensors, int64_t batch_size, const Options& options)
    : tensors_(std::move(tensors)), batch_size_(batch_size), options_(options) {
  if (tensors_.empty()) fail("Batches", "at least one tensor is needed");
  if (batch_size < 1) fail("Batches", "the batch size must be positive, but is {}", batch_size);
  const View& first = view_of("Batches", tensors_.front());
  for (const Tensor& tensor : tensors_) {
    const View& view = view_of("Batches", tensor);
    require_same_device("Batches", first, view);
    if (view.rank() == 0 || view.shape[0] != first.shape[0]) {
      fail("Batches", "the tensors need the same first dimension, but have shapes {} and {}", first.shape, view.shape);
    }
  }
  if (size() == 0) fail("Batches", "{} rows do not make a batch of {}", first.shape[0], batch_size);
}

int64_t Batches::size() const {
  const int64_t rows = tensors_.front().size(0);
  return options_.drop_last ? rows / batch_size_ : ceil_div(rows, batch_size_);
}

void Batches::start_epoch() {
  const int64_t rows = tensors_.front().size(0);
  std::vector<int64_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  if (options_.shuffle) {
    // An epoch's order follows from the seed and its number alone. std::shuffle differs between standard libraries.
    const auto epoch = static_cast<std::uint64_t>(served_ / size());
    const Generator generator(options_.seed + (epoch + 1) * 0x9E3779B97F4A7C15);
    const auto draws = randint(std::numeric_limits<int64_t>::max(), {rows}, {}, generator).to_vector<int64_t>();
    for (int64_t i = rows - 1; i > 0; --i) std::swap(order[i], order[draws[i] % (i + 1)]);
  }
  order_ = tensor(order).to(tensors_.front().device());
}

std::vector<Tensor> Batches::next() {
  forbid_replay_of("Batches::next", tensors_.front().device());
  const int64_t first = served_ % size() * batch_size_;
  if (first == 0 || !order_.defined()) start_epoch();
  const Tensor rows = order_.slice(0, first).slice(0, 0, batch_size_);
  std::vector<Tensor> batch;
  for (const Tensor& source : tensors_) {
    Shape shape = source.shape();
    shape[0] = rows.numel();
    const Tensor index = rows.reshape(joined({shape[0]}, repeated(shape.size() - 1, 1))).expand(shape);
    batch.push_back(gather("Batches", source, 0, index));
  }
  ++served_;
  return batch;
}

}  // namespace argand
