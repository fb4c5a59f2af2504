#pragma once

#include <argand/core/allocator.hpp>
#include <argand/kernels/reduce.hpp>

namespace argand::kernels {

/// Holds the partial sums that the tasks of a normalisation compute for one of its tables, as
/// [samples, shares, lines, numbers]. If there is nothing to add up, the tasks write straight into the table.
class PartialSums {
 public:
  /// `table` is [samples or 1, entries, numbers], and consecutive lines make one entry.
  PartialSums(const View& table, int64_t samples, int64_t shares, int64_t lines)
      : table_(table),
        shape_{samples, shares, lines, table.shape[2]},
        buffer_(detail::product(shape_) == table.count() ? 0 : detail::product(shape_) * element_size(table.dtype),
                table.device) {}

  template <class T>
  T* data() const {
    return buffer_.data() != nullptr ? buffer_.data<T>() : reinterpret_cast<T*>(table_.data);
  }

  /// Reduces the partial sums into the table.
  void add_up() const {
    if (buffer_.data() == nullptr) return;
    const View shares =
        detail::dense_view(buffer_.data(), table_.dtype, table_.device, shape_, detail::row_major_order(4));
    reduce({Reducer::sum, shares.split(2, table_.shape[1]), table_.unsqueeze(2).unsqueeze(1)});
  }

 private:
  View table_;
  Shape shape_;
  detail::Buffer buffer_;
};

}  // namespace argand::kernels
