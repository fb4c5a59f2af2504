#pragma once

#include <argand/kernels/cpu/gemm/product.hpp>

#include <span>

namespace argand::kernels::cpu {

/// Calls `visit(i, run)` for each run of consecutive numbers in `indices`, where `i` is the run's place among them.
template <class Visit>
void for_each_run(std::span<const int64_t> indices, const Visit& visit) {
  for (int64_t i = 0, end = 1; i < std::ssize(indices); i = end++) {
    while (end < std::ssize(indices) && indices[end] == indices[end - 1] + 1) ++end;
    visit(i, Range{indices[i], indices[i] + end - i});
  }
}

/// Presents some rows of one matrix of a batch as a factor.
class SelectedRows final : public Factor {
 public:
  SelectedRows(const Factor& all, int64_t batch, std::span<const int64_t> rows)
      : Factor(all.dtype, all.conjugated), all_(all), batch_(batch), rows_(rows) {}

  bool runs_along_depth() const override { return true; }
  std::optional<Strided> in_place(int64_t /*batch*/, Range /*rows*/, Range /*depth*/) const override { return {}; }
  void read(int64_t /*batch*/, Range rows, Range depth, const Strided& buffer) const override {
    for_each_run(rows_.subspan(rows.begin, rows.size()),
                 [&](int64_t i, Range run) { all_.read(batch_, run, depth, buffer.at(i, 0)); });
  }

 private:
  const Factor& all_;
  int64_t batch_;
  std::span<const int64_t> rows_;
};

/// Describes a single matrix of packed rows in host memory.
inline Matrix packed_matrix(void* data, DType dtype, int64_t rows, int64_t columns, int64_t pitch) {
  return {View{static_cast<std::byte*>(data), dtype, {}, {1, rows, columns}, {0, pitch, 1}}, {0}, {1}, {2}};
}

}  // namespace argand::kernels::cpu
