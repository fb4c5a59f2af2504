#pragma once

#include <argand/core/allocator.hpp>
#include <argand/kernels/copy.hpp>

namespace argand::kernels {

/// Presents a view in the dense layout and the dtype that a kernel needs. That is the view itself if it already fits,
/// and otherwise a temporary buffer, which `load` fills and `store` copies back.
class Staged {
 public:
  Staged(const View& original, DType dtype, const Shape& order, int64_t alignment = 1)
      : original_(original),
        buffer_(bytes_needed(original, dtype, order, alignment), original.device),
        view_(detail::dense_view(is_copy() ? buffer_.data() : original.data, dtype, original.device, original.shape,
                                 order)) {}

  static int64_t bytes_needed(const View& original, DType dtype, const Shape& order, int64_t alignment = 1) {
    const bool fits = original.dtype == dtype && original.is_dense(order) && original.is_aligned(alignment);
    return fits ? 0 : original.count() * element_size(dtype);
  }

  const View& view() const { return view_; }
  bool is_copy() const { return buffer_.data() != nullptr; }
  void load() const {
    if (is_copy()) copy(original_, view_);
  }
  void store() const {
    if (is_copy()) copy(view_, original_);
  }

 private:
  View original_;
  detail::Buffer buffer_;
  View view_;
};

}  // namespace argand::kernels
