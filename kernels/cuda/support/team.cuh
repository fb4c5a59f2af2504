// A *team* is a group of threads within a block that works on one line of real numbers, and holds a chunk of it in
// registers.
#pragma once

#include <argand/kernels/cuda/support/numbers.cuh>

#include <bit>

namespace argand::kernels::cuda {

inline constexpr int warp_threads = 32;

/// Says how a block is divided into teams, whose size is a power of two.
struct Teams {
  /// The threads of a team are neighbours.
  static Teams adjoining(int size) { return {size, block_threads / size, 0, bits_for(size)}; }
  /// Neighbouring threads are in different teams.
  static Teams interleaved(int size) { return {size, block_threads / size, bits_for(block_threads / size), 0}; }
  static int bits_for(int count) { return std::countr_zero(static_cast<unsigned>(count)); }

  ARGAND_LANE int thread_rank() const { return static_cast<int>(threadIdx.x) >> rank_shift & (size - 1); }
  ARGAND_LANE int team() const { return static_cast<int>(threadIdx.x) >> team_shift & (per_block - 1); }

  /// Gives each thread the same combination of its team's values, if `combine` commutes (an all-reduce). All threads of
  /// the block call this together, and it needs a T of shared memory for each.
  template <class T, class Combine>
  ARGAND_LANE T merge(T value, Combine combine) const {
    const int end = size << rank_shift;
    int distance = 1 << rank_shift;
#pragma unroll 1
    for (; distance < end && distance < warp_threads; distance *= 2) {
      value = combine(value, __shfl_xor_sync(0xFFFFFFFF, value, distance));
    }
    if (distance == end) return value;
    T* shared = shared_array<T>();
    shared[threadIdx.x] = value;
    __syncthreads();
    const T* partials = shared + (threadIdx.x & ~(end - distance));
    value = partials[0];
#pragma unroll 1
    for (int i = distance; i < end; i += distance) value = combine(value, partials[i]);
    __syncthreads();  // before the next merge writes
    return value;
  }

  int size, per_block;
  /// These say where a thread's rank in its team, and the team's number, start among the bits of its index.
  int rank_shift, team_shift;
};

/// Says where a view starts, and how many bytes lie between the numbers of its lines.
struct LineOperand {
  LineOperand() = default;
  LineOperand(const View& view, int dim)
      : data(view.data), step(view.strides[dim] * element_size(view.dtype)), dtype(view.dtype) {}

  std::byte* data = nullptr;
  int64_t step = 0;
  DType dtype = f32;
};

/// A pack has this many numbers: 16 bytes of f32, or 8 bytes of a 16-bit dtype, so that the two can be mixed.
inline constexpr int pack_numbers = 4;

/// Describes one thread's slots in a chunk of a line. The team's threads take turns with `Width` numbers: one, or a
/// pack, which needs contiguous, aligned lines of whole packs.
template <class T, int Slots, int Width>
class Chunk {
 public:
  using Number = T;
  static constexpr int slots = Slots;

  /// The chunk begins at `start` in a line of `length`.
  ARGAND_LANE Chunk(const Teams& teams, int64_t start, int64_t length)
      : turn_(teams.size * Width),
        first_(start + teams.thread_rank() * Width),
        left_(static_cast<int>(smaller_of<int64_t>(length - first_, int64_t{block_threads} * Slots))) {}

  /// `line` is the line's offset in bytes. Slots beyond its end get the padding.
  template <bool Maybe16Bit>
  ARGAND_LANE void load(const LineOperand& from, int64_t line, T padding, T (&numbers)[Slots]) const {
    if constexpr (Maybe16Bit && std::is_same_v<T, float>) {
      if (from.dtype == f16) return load_as<__half>(from, line, padding, numbers);
      if (from.dtype == bf16) return load_as<__nv_bfloat16>(from, line, padding, numbers);
    }
    load_as<T>(from, line, padding, numbers);
  }

  template <bool Maybe16Bit>
  ARGAND_LANE void store(const LineOperand& to, int64_t line, const T (&numbers)[Slots]) const {
    if constexpr (Maybe16Bit && std::is_same_v<T, float>) {
      if (to.dtype == f16) return store_as<__half>(to, line, numbers);
      if (to.dtype == bf16) return store_as<__nv_bfloat16>(to, line, numbers);
    }
    store_as<T>(to, line, numbers);
  }

 private:
  static constexpr int turns = Slots / Width;
  /// One load or store moves this type.
  template <class Stored>
  using Access = std::conditional_t<Width == 1, Stored, std::conditional_t<sizeof(Stored) == 2, uint2, uint4>>;

  /// All loads are issued before the first is widened, so that they are in flight together.
  template <class Stored>
  ARGAND_LANE void load_as(const LineOperand& from, int64_t line, T padding, T (&numbers)[Slots]) const {
    std::byte* address = from.data + line + first_ * from.step;
    Stored stored[Slots];
    Access<Stored> accesses[turns];
    const Stored stored_padding = narrow<Stored>(padding);
#pragma unroll
    for (Stored& number : stored) number = stored_padding;
    memcpy(static_cast<void*>(accesses), stored, sizeof(stored));
#pragma unroll
    for (int i = 0; i < turns; ++i, address += turn_ * from.step) {
      if (i * turn_ < left_) accesses[i] = as<Access<Stored>>(address);
    }
    memcpy(static_cast<void*>(stored), accesses, sizeof(stored));
#pragma unroll
    for (int i = 0; i < Slots; ++i) numbers[i] = widen(stored[i]);
  }

  template <class Stored>
  ARGAND_LANE void store_as(const LineOperand& to, int64_t line, const T (&numbers)[Slots]) const {
    std::byte* address = to.data + line + first_ * to.step;
#pragma unroll
    for (int i = 0; i < turns; ++i, address += turn_ * to.step) {
      Stored stored[Width];
#pragma unroll
      for (int j = 0; j < Width; ++j) stored[j] = narrow<Stored>(numbers[i * Width + j]);
      Access<Stored> access;
      memcpy(static_cast<void*>(&access), stored, sizeof(stored));
      if (i * turn_ < left_) as<Access<Stored>>(address) = access;
    }
  }

  /// How many numbers the whole team takes in one turn.
  int turn_;
  /// The place of the first slot in the line, and how many numbers there are from there on.
  int64_t first_;
  int left_;
};

}  // namespace argand::kernels::cuda
