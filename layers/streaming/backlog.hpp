#pragma once

#include <argand/layers/streaming/stage.hpp>

namespace argand::detail {

/// Keeps the time steps of a signal from `begin` up to `end` in one piece of memory. On average a step is copied a few
/// times, however long it is kept.
class Backlog {
 public:
  explicit Backlog(const BlockFormat& format) : format_(format), memory_(format.zeros(0)) {}

  int64_t begin() const { return begin_; }
  int64_t end() const { return end_; }
  int64_t size() const { return end_ - begin_; }

  /// Starts a signal, with this many zeros before its step 0.
  void restart(int64_t zeros = 0);
  /// The block may be undefined.
  void append(const Tensor& block);
  void drop_before(int64_t step) { begin_ = std::clamp(step, begin_, end_); }
  /// Returns a view that is valid until the next `append` or `restart`.
  Tensor between(int64_t first, int64_t stop) const { return alias(memory_, place(first, stop - first)); }
  bool shares_memory_with(const Tensor& tensor) const {
    return TensorImpl::of(tensor)->storage == TensorImpl::of(memory_)->storage;
  }

 private:
  View place(int64_t first, int64_t length) const {
    return view_of(memory_).slice(format_.time_dim, first - origin_, length);
  }
  /// Adds uninitialised steps.
  View extend(int64_t length);

  BlockFormat format_;
  Tensor memory_;
  /// The time step at the start of the memory.
  int64_t origin_ = 0;
  int64_t begin_ = 0;
  int64_t end_ = 0;
};

}  // namespace argand::detail
