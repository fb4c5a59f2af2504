#include <argand/tests/simulator/self_test/kernel_fixture.hpp>

#include <cstdint>

namespace argand::simulator {
namespace {

using Races = KernelTest;

enum class Omit : std::uint8_t { nothing, first_barrier, later_barriers };

__global__ void sum_indices(int* out, Omit omit) {
  int* const partial = reinterpret_cast<int*>(argand_shared_memory);
  partial[threadIdx.x] = threadIdx.x;
  if (omit != Omit::first_barrier) __syncthreads();
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    if (omit != Omit::later_barriers) __syncthreads();
  }
  if (threadIdx.x == 0) out[blockIdx.x] = partial[0];
}

// Within one warp the sum comes out right without barriers, and is a race all the same.
TEST_F(Races, MissingBarrier) {
  int* const out = on_device(3);
  for (const unsigned threads : {32, 256, 1024}) {
    const Shape shape = {.grid = 3, .block = threads, .shared_bytes = threads * sizeof(int)};
    run(shape, sum_indices, out, Omit::nothing);
    expect_no_fault();
    EXPECT_EQ(download(out, 3), std::vector<int>(3, threads * (threads - 1) / 2));
    for (const Omit omit : {Omit::first_barrier, Omit::later_barriers}) {
      run(shape, sum_indices, out, omit);
      expect_fault("with no barrier in between");
    }
  }
}

__global__ void rotate(int* out, bool waits_for_readers) {
  int* const ring = reinterpret_cast<int*>(argand_shared_memory);
  ring[threadIdx.x] = static_cast<int>(threadIdx.x);
  for (int round = 0; round < 2; ++round) {
    __syncthreads();
    const int next = ring[(threadIdx.x + 1) % blockDim.x];
    if (waits_for_readers) __syncthreads();
    ring[threadIdx.x] = next;
  }
  out[blockIdx.x * blockDim.x + threadIdx.x] = ring[threadIdx.x];
}

TEST_F(Races, AWriteToSharedMemoryMustWaitForItsReaders) {
  int* const out = on_device(64);
  run({2, 32, 32 * sizeof(int)}, rotate, out, true);
  EXPECT_TRUE(take_faults().empty());
  EXPECT_EQ(download(out, 64)[33], 3);
  run({2, 32, 32 * sizeof(int)}, rotate, out, false);
  const std::vector<std::string> faults = take_faults();
  ASSERT_EQ(faults.size(), 1U);
  EXPECT_NE(faults[0].find("has read it, with no barrier"), std::string::npos) << faults[0];
}

__global__ void swap_pairs(int* even, int* odd, bool has_barriers) {
  int* const own = (threadIdx.x % 2 == 0 ? even : odd) + threadIdx.x / 2;
  *own = static_cast<int>(threadIdx.x);
  if (has_barriers) __syncthreads();
  const int other = (threadIdx.x % 2 == 0 ? odd : even)[threadIdx.x / 2];
  if (has_barriers) __syncthreads();
  *own = other;
}

TEST_F(Races, LanesMayPointIntoSeveralBuffers) {
  int* const even = on_device(10);
  int* const odd = on_device(10);
  run({.block = 20}, swap_pairs, even, odd, true);
  EXPECT_TRUE(take_faults().empty());
  EXPECT_EQ(download(even, 10)[9], 19);
  EXPECT_EQ(download(odd, 10)[9], 18);
  run({.block = 20}, swap_pairs, even, odd, false);
  EXPECT_EQ(take_faults().size(), 1U);
}

enum class Kind : std::uint8_t {
  read,
  write,
  atomic,
  write_relaxed,
  write_first_byte,
  write_second_byte,
  read_four_words
};

constexpr unsigned everyone = ~0U;

struct Step {
  Kind kind;
  unsigned thread;
};

__device__ void take_step(Step step, int* words, int* sink) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (step.thread != thread && step.thread != everyone) return;
  if (step.kind == Kind::read) sink[thread] = *words;
  if (step.kind == Kind::write) *words = 1;
  if (step.kind == Kind::atomic) atomicAdd(words, 1);
  if (step.kind == Kind::write_relaxed) *static_cast<volatile int*>(words) = 1;
  if (step.kind == Kind::write_first_byte) reinterpret_cast<char*>(words)[0] = 1;
  if (step.kind == Kind::write_second_byte) reinterpret_cast<char*>(words)[1] = 1;
  if (step.kind == Kind::read_four_words) {
    const int4 four = *reinterpret_cast<int4*>(words);
    sink[thread] = four.x + four.y + four.z + four.w;
  }
}

__global__ void take_two_steps(int* words, int* sink, Step first, bool has_barrier, Step second) {
  take_step(first, words, sink);
  if (has_barrier) __syncthreads();
  take_step(second, words, sink);
}

class TwoSteps : public KernelTest {
 protected:
  bool is_race(Step first, Step second, bool has_barrier = false, unsigned blocks = 2) {
    run({.grid = blocks, .block = 64}, take_two_steps, words_, sink_, first, has_barrier, second);
    const std::vector<std::string> faults = take_faults();
    for (const std::string& fault : faults) EXPECT_NE(fault.find("is in a race"), std::string::npos) << fault;
    return !faults.empty();
  }

 private:
  int* words_ = on_device(4);
  int* sink_ = on_device(128);
};

TEST_F(TwoSteps, EachPairOfKindsAtEachDistance) {
  for (const Kind first : {Kind::read, Kind::write, Kind::atomic, Kind::write_relaxed}) {
    for (const Kind second : {Kind::read, Kind::write, Kind::atomic, Kind::write_relaxed}) {
      const bool are_atomic = first >= Kind::atomic && second >= Kind::atomic;
      const bool conflicts = !are_atomic && (first != Kind::read || second != Kind::read);
      EXPECT_FALSE(is_race({first, 3}, {second, 3})) << "one thread";
      for (const unsigned neighbour : {4, 40}) {
        EXPECT_EQ(is_race({first, 3}, {second, neighbour}), conflicts);
        EXPECT_FALSE(is_race({first, 3}, {second, neighbour}, true));
      }
      // A barrier does not order blocks, and nor does a thread's number in its block.
      EXPECT_EQ(is_race({first, 3}, {second, 67}), conflicts);
      EXPECT_EQ(is_race({first, 3}, {second, 67}, true), conflicts);
    }
  }
}

TEST_F(TwoSteps, AWriterDoesNotHideTheOtherReaders) {
  for (const unsigned writer : {0, 17, 31, 63}) {
    EXPECT_TRUE(is_race({Kind::read, everyone}, {Kind::write, writer}, false, 1));
    EXPECT_FALSE(is_race({Kind::read, everyone}, {Kind::write, writer}, true, 1));
    EXPECT_TRUE(is_race({Kind::read, everyone}, {Kind::write, writer}, true, 2));
  }
}

TEST_F(TwoSteps, AccessesOfDifferentSizes) {
  EXPECT_FALSE(is_race({Kind::write_first_byte, 1}, {Kind::write_second_byte, 2}));
  EXPECT_TRUE(is_race({Kind::read_four_words, 1}, {Kind::write_second_byte, 2}));
  EXPECT_TRUE(is_race({Kind::write_second_byte, 1}, {Kind::read_four_words, 2}));
  EXPECT_FALSE(is_race({Kind::read_four_words, 1}, {Kind::write_second_byte, 1}));
}

}  // namespace
}  // namespace argand::simulator
