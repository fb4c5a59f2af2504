// This is the kernel that runs a CopyBatch through shared memory. box_copy.hpp explains its arguments.
#include <argand/kernels/cuda/elementwise/box_copy.hpp>
#include <argand/kernels/cuda/support/numbers.cuh>
#include <argand/kernels/cuda/support/walk.cuh>

namespace argand::kernels::cuda {
namespace {

/// Shared memory starts with the box's first position along each axis, and a 0 for the loops over entries.
constexpr int corner_size = most_box_axes + 1;
/// The number of reads that a thread has in flight at once.
constexpr int reads_in_flight = 4;

/// Says where an item lies, on its way through the side's repeat.
struct Place {
  ARGAND_LANE bool is_in_box(const BoxRepeat& repeat) const { return step < repeat.extent; }
  ARGAND_LANE bool is_in_tensor(const BoxRepeat& repeat) const { return inside && is_below(position, repeat.size); }
  ARGAND_LANE void advance(const BoxRepeat& repeat) {
    address += repeat.stride;
    slot += repeat.slot_step;
    step += repeat.step;
    position += repeat.step;
  }
  static ARGAND_LANE bool is_below(int64_t index, int64_t size) {
    return static_cast<std::uint64_t>(index) < static_cast<std::uint64_t>(size);
  }

  std::byte* address;
  int slot = 0;
  int entry = 0;
  /// Whether the item is inside the tensor along all other axes.
  bool inside = true;
  /// These are the item's place along the repeat's axis, in the box and in the tensor.
  int step = 0;
  int64_t position = 0;
};

ARGAND_LANE Place locate(const BoxSide& side, const int64_t* corner, std::uint32_t item) {
  Place place{side.data};
#pragma unroll 1
  for (int i = 0; i < side.depth; ++i) {
    const BoxLoop& loop = side.loops[i];
    const auto outer = static_cast<std::uint32_t>(std::uint64_t{item} * loop.reciprocal >> 31);
    const auto step = static_cast<int>(item - outer * loop.extent);
    const int64_t position = corner[loop.axis] + (step - loop.shift);
    place.address += position * loop.stride;
    place.slot += step * loop.slot_step;
    place.entry += step * loop.entry_step;
    if (i == side.repeat.loop) {
      place.step = step;
      place.position = position;
    } else {
      place.inside &= Place::is_below(position, loop.size);
    }
    item = outer;
  }
  return place;
}

/// An Item is one number or two, which move in one access.
template <class Stored, int Count>
struct alignas(Count * sizeof(Stored)) Item {
  using Word = std::conditional_t<
      Count == 1, Stored,
      std::conditional_t<sizeof(Stored) == 2, std::uint32_t, std::conditional_t<sizeof(Stored) == 4, uint2, uint4>>>;

  Stored numbers[Count];
};

struct Read {
  template <class Stored, int Count, class T>
  static ARGAND_LANE void run(const BoxCopy& copy, Place place, T* planes) {
    using Word = typename Item<Stored, Count>::Word;
    const BoxRepeat repeat = copy.source.repeat;
    T* const first = planes + place.entry * copy.plane_size;
    const int apart = copy.source.pair_step * copy.plane_size;
#pragma unroll 1
    while (place.is_in_box(repeat)) {
      Word words[reads_in_flight] = {};
      int slots[reads_in_flight];
#pragma unroll
      for (int i = 0; i < reads_in_flight; ++i) {
        slots[i] = place.is_in_box(repeat) ? skewed(place.slot) : -1;
        if (place.is_in_box(repeat) && place.is_in_tensor(repeat)) words[i] = as<Word>(place.address);
        place.advance(repeat);
      }
#pragma unroll
      for (int i = 0; i < reads_in_flight; ++i) {
        if (slots[i] < 0) break;
        Item<Stored, Count> item;
        memcpy(static_cast<void*>(&item), &words[i], sizeof(item));
#pragma unroll
        for (int j = 0; j < Count; ++j) first[slots[i] + j * apart] = widen(item.numbers[j]);
      }
    }
  }
};

/// Makes one entry of the target's blocks from the planes of the source's.
template <class T>
class Combination {
 public:
  Combination() = default;
  ARGAND_LANE Combination(const BoxCopy& copy, int entry) {
    const Terms terms = copy.terms[entry];
    first_ = terms.first != Terms::none ? terms.first * copy.plane_size : -1;
    second_ = terms.second != Terms::none ? terms.second * copy.plane_size : -1;
    sign_ = terms.subtract ? -1 : 1;
  }

  ARGAND_LANE T at(const T* element) const {
    const T first = first_ >= 0 ? element[first_] : 0;
    return second_ >= 0 ? first + sign_ * element[second_] : first;
  }

 private:
  int first_;
  int second_;
  T sign_;
};

struct Write {
  template <class Stored, int Count, class T>
  static ARGAND_LANE void run(const BoxCopy& copy, Place place, const T* planes) {
    const BoxRepeat repeat = copy.target.repeat;
    Combination<T> entries[Count];
#pragma unroll
    for (int j = 0; j < Count; ++j) entries[j] = {copy, place.entry + j * copy.target.pair_step};
#pragma unroll 1
    for (; place.is_in_box(repeat) && place.is_in_tensor(repeat); place.advance(repeat)) {
      Item<Stored, Count> item;
#pragma unroll
      for (int j = 0; j < Count; ++j) item.numbers[j] = narrow<Stored>(entries[j].at(planes + skewed(place.slot)));
      typename Item<Stored, Count>::Word word;
      memcpy(static_cast<void*>(&word), &item, sizeof(word));
      as<decltype(word)>(place.address) = word;
    }
  }
};

template <class Phase, class Stored, class T>
ARGAND_LANE void run_items_of(const BoxCopy& copy, const BoxSide& side, const Place& place, T* planes) {
  if (side.pair_step != 0) return Phase::template run<Stored, 2>(copy, place, planes);
  Phase::template run<Stored, 1>(copy, place, planes);
}

template <class Phase, class T>
ARGAND_LANE void visit(const BoxCopy& copy, const BoxSide& side, const int64_t* corner, T* planes) {
#pragma unroll 1
  for (auto item = static_cast<int>(threadIdx.x); item < side.items; item += block_threads) {
    const Place place = locate(side, corner, item);
    if (side.dtype == f16) {
      run_items_of<Phase, __half>(copy, side, place, planes);
    } else if (side.dtype == bf16) {
      run_items_of<Phase, __nv_bfloat16>(copy, side, place, planes);
    } else if (std::is_same_v<T, float> || side.dtype == f32) {
      run_items_of<Phase, float>(copy, side, place, planes);
    } else {
      run_items_of<Phase, T>(copy, side, place, planes);
    }
  }
}

template <class T>
ARGAND_KERNEL box_copy_kernel(const __grid_constant__ BoxCopies batch) {
  auto* corner = shared_array<int64_t>();
  T* planes = reinterpret_cast<T*>(corner + corner_size);
  int which = 0;
  for (int64_t box = blockIdx.x; box < batch.boxes; box += gridDim.x) {
    while (box >= batch.copies[which].end_box) ++which;
    const BoxCopy& copy = batch.copies[which];
    if (threadIdx.x == 0) {
      int64_t index = box - copy.first_box;
#pragma unroll 1
      for (int axis = 0; axis < copy.rank; ++axis)
        corner[axis] = peel(index, copy.boxes_along[axis]) * copy.extents[axis];
      corner[most_box_axes] = 0;
    }
    __syncthreads();
    visit<Read>(copy, copy.source, corner, planes);
    __syncthreads();
    visit<Write>(copy, copy.target, corner, planes);
    __syncthreads();
  }
}

template <class T>
void launch_with(Device device, const BoxCopies& copies, int numbers) {
  launch_blocks(device, box_copy_kernel<T>, copies, copies.boxes, corner_size * sizeof(int64_t) + numbers * sizeof(T));
}

}  // namespace

void launch_box_copies(Device device, const BoxCopies& copies, int numbers, bool has_doubles) {
  has_doubles ? launch_with<double>(device, copies, numbers) : launch_with<float>(device, copies, numbers);
}

}  // namespace argand::kernels::cuda
