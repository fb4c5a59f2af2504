#pragma once

#include <argand/tensor/tensor.hpp>

#include <cstdint>
#include <vector>

namespace argand {

namespace detail {
struct Slots;
}

/// Cuts a signal [..., L] into windows that start every `hop` samples, and returns them as [count, ..., length]. An
/// incomplete last window is left out. The result is a view: it shares the signal's memory, and passes gradients on.
Tensor windows(const Tensor& signal, int64_t length, int64_t hop);
template <class A, class B>
  requires detail::NotAllIntegers<A, B>
void windows(const Tensor& signal, A length, B hop) = delete;

/// Batches is a data loader for tensors in memory. It serves mini-batches of the same rows from each tensor, epoch
/// after epoch, and by default shuffles the rows for each epoch.
class Batches {
 public:
  struct Options {
    bool shuffle = true;
    /// Whether to leave out an epoch's last batch if it is smaller than the others.
    bool drop_last = false;
    std::uint64_t seed = 0;
  };

  /// The tensors must have the same size in their first dimension.
  Batches(std::vector<Tensor> tensors, int64_t batch_size, const Options& options);
  Batches(std::vector<Tensor> tensors, int64_t batch_size) : Batches(std::move(tensors), batch_size, Options()) {}
  template <detail::NotInteger T, class O = Options>
  Batches(std::vector<Tensor> tensors, T batch_size, const O& options = {}) = delete;

  /// Returns the number of batches in an epoch.
  int64_t size() const;
  /// Returns the next batch, as a copy of those rows of each tensor.
  std::vector<Tensor> next();

 private:
  friend struct detail::Slots;

  void start_epoch();

  std::vector<Tensor> tensors_;
  int64_t batch_size_;
  Options options_;
  Tensor order_;
  int64_t served_ = 0;
};

}  // namespace argand
