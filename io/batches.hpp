#pragma once

#include <argand/tensor/tensor.hpp>

#include <cstdint>
#include <vector>

namespace argand {

namespace detail {
struct Slots;
}

/// The windows of a signal [..., L] that start every `hop` samples, as [count, ..., length]. A last, shorter one is
/// left out. The result is a view: it shares the signal's memory, and passes gradients on.
Tensor windows(const Tensor& signal, int64_t length, int64_t hop);
template <class A, class B>
  requires detail::NotAllIntegers<A, B>
void windows(const Tensor& signal, A length, B hop) = delete;

/// Serves aligned rows of several tensors, epoch after epoch, in a new order each time.
class Batches {
 public:
  struct Options {
    bool shuffle = true;
    /// Leaves out an epoch's last batch if it is smaller.
    bool drop_last = false;
    std::uint64_t seed = 0;
  };

  /// The tensors have the same first dimension.
  Batches(std::vector<Tensor> tensors, int64_t batch_size, const Options& options);
  Batches(std::vector<Tensor> tensors, int64_t batch_size) : Batches(std::move(tensors), batch_size, Options()) {}
  template <detail::NotInteger T, class O = Options>
  Batches(std::vector<Tensor> tensors, T batch_size, const O& options = {}) = delete;

  /// The number of batches in an epoch.
  int64_t size() const;
  /// A copy of the next rows of each tensor.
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
