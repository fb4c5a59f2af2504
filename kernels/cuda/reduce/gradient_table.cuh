// Norms, clipping and unscaling go through this table of gradients, so that one launch serves many tensors.
#pragma once

#include <argand/kernels/cuda/support/tensor_table.cuh>
#include <argand/kernels/total_norm.hpp>

#include <vector>

namespace argand::kernels::cuda {

#include <argand/kernels/math/norms.inl>

struct GradientEntry {
  const void* input;
  /// This is null if the gradient is only measured.
  void* output;
  int64_t count;
  /// The dtype of the input's parts. The output has the widened one.
  DType part;
  bool is_complex;
  bool is_aligned;
};

/// The table leaves room for a kernel's other parameters.
template <class T>
using GradientTable = TensorTable<T, GradientEntry, 4, parameter_bytes - 96>;

/// Lists the arrays whose dtype is `wanted`, in as few tables as hold them. There may be no outputs.
template <class T, class Wanted>
std::vector<GradientTable<T>> gradient_tables(std::span<const View* const> inputs, std::span<const View* const> outputs,
                                              const Wanted& wanted) {
  std::vector<GradientTable<T>> tables;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const View& input = *inputs[i];
    if (!wanted(input.dtype)) continue;
    const View* const output = outputs.empty() ? nullptr : outputs[i];
    if (tables.empty() || tables.back().is_full()) tables.emplace_back();
    tables.back().add({input.data, output != nullptr ? output->data : nullptr,
                       input.count() * detail::parts(input.dtype), real_dtype(input.dtype), is_complex(input.dtype),
                       input.is_aligned(pack_bytes) && (output == nullptr || output->is_aligned(pack_bytes))});
  }
  return tables;
}

/// Holds one lane's numbers of a chunk, with zeros beyond the end of the array.
template <class T>
class GradientChunk {
 public:
  ARGAND_LANE GradientChunk(const GradientEntry& entry, int64_t first)
      : entry_(entry),
        first_(first),
        is_whole_(entry.is_aligned && start_of(Table::rounds - 1) + width <= entry.count) {
    // With the dtype settled first, no branch stands between the loads, and all are in flight together.
    if (entry.part == f16) {
      read<__half>();
    } else if (entry.part == bf16) {
      read<__nv_bfloat16>();
    } else if (std::is_same_v<T, float> || entry.part == f32) {
      read<float>();
    } else {
      read<T>();
    }
  }

  /// Calls `visit(a, b)` on each pair of adjacent numbers, which it may change.
  template <class Visit>
  ARGAND_LANE void for_each_pair(const Visit& visit) {
#pragma unroll
    for (int round = 0; round < Table::rounds; ++round) {
#pragma unroll
      for (int i = 0; i < width; i += 2) visit(numbers_[round][i], numbers_[round][i + 1]);
    }
  }

  ARGAND_LANE void store() const {
    if constexpr (std::is_same_v<T, double>) {
      if (entry_.part == f64) return write<double>();
    }
    write<float>();
  }

 private:
  using Table = GradientTable<T>;
  static constexpr int width = lane_numbers<T>;

  ARGAND_LANE int64_t start_of(int round) const { return first_ + round * Table::round_numbers; }
  ARGAND_LANE int valid_in(int round) const { return numbers_left<width>(entry_.count, start_of(round)); }

  template <class Stored>
  ARGAND_LANE void read() {
    const auto* const from = static_cast<const Stored*>(entry_.input);
    if (is_whole_) {
#pragma unroll
      for (int i = 0; i < Table::rounds; ++i) read_adjacent<true>(from + start_of(i), width, numbers_[i]);
    } else {
#pragma unroll
      for (int i = 0; i < Table::rounds; ++i) read_adjacent<false>(from + start_of(i), valid_in(i), numbers_[i]);
    }
  }

  template <class Stored>
  ARGAND_LANE void write() const {
    auto* const to = static_cast<Stored*>(entry_.output);
    if (is_whole_) {
#pragma unroll
      for (int i = 0; i < Table::rounds; ++i) write_adjacent<true>(to + start_of(i), width, numbers_[i]);
    } else {
#pragma unroll
      for (int i = 0; i < Table::rounds; ++i) write_adjacent<false>(to + start_of(i), valid_in(i), numbers_[i]);
    }
  }

  const GradientEntry& entry_;
  int64_t first_;
  bool is_whole_;
  T numbers_[Table::rounds][width];
};

/// Holds a NormLimit in the precision of a kernel.
template <class T>
struct Clipping {
  Clipping() = default;
  explicit Clipping(const NormLimit& to)
      : formula{{}, static_cast<T>(to.limit), static_cast<T>(to.epsilon)}, is_reduced(to.is_reduced) {}

  ARGAND_LANE void apply(const GradientTable<T>& table, T norm, T reduced) const {
    const T size = is_reduced ? reduced : norm;
    table.for_each_chunk([&](const GradientEntry& entry, int64_t first) -> void {
      GradientChunk<T> chunk(entry, first);
      chunk.for_each_pair([&](T& a, T& b) -> void {
        a = formula.value(a, size);
        b = formula.value(b, size);
      });
      chunk.store();
    });
  }

  ClipToNorm<T> formula;
  bool is_reduced;
};

}  // namespace argand::kernels::cuda
