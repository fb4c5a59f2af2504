#include <argand/tests/simulator/self_test/captured_graph.hpp>
#include <argand/tests/simulator/self_test/kernel_fixture.hpp>

#include <array>
#include <thread>

namespace argand::simulator {
namespace {

using Launch = KernelTest;

__global__ void idle() {}
__global__ void store(int* out, int value) { *out = value; }

template <std::size_t bytes>
__global__ void take(std::array<char, bytes> /*ballast*/) {}

TEST_F(Launch, GridLimits) {
  for (const dim3 grid : {dim3(65'536), dim3(1, 65'535), dim3(1, 1, 65'535)}) run({.grid = grid}, idle);
  expect_no_fault();
  for (const dim3 grid : {dim3(1U << 31), dim3(1, 65'536), dim3(1, 1, 65'536), dim3(0), dim3(1, 0), dim3(1, 1, 0)}) {
    expect_refusal(launch({.grid = grid}, idle), cudaErrorInvalidConfiguration, "a grid cannot be");
  }
}

TEST_F(Launch, BlockLimits) {
  for (const dim3 block : {dim3(1024), dim3(1, 1024), dim3(4, 4, 64)}) run({.block = block}, idle);
  expect_no_fault();
  for (const dim3 block : {dim3(1025), dim3(32, 33), dim3(1, 1, 65), dim3(65'536, 65'536), dim3(0)}) {
    expect_refusal(launch({.block = block}, idle), cudaErrorInvalidConfiguration, "a block cannot be");
  }
}

__global__ void __launch_bounds__(64) bounded() {}

TEST_F(Launch, LaunchBounds) {
  run({.block = 64}, bounded);
  expect_no_fault();
  expect_refusal(launch({.block = 65}, bounded), cudaErrorInvalidValue, "allow only 64 threads");
}

__global__ void with_unknown_instruction(bool is_reached) {
  if (is_reached) asm volatile("pmevent 1;");
}

TEST_F(Launch, AnUnknownInstructionIsAnErrorEvenIfItIsNotReached) {
  expect_refusal(launch({}, with_unknown_instruction, false), cudaErrorInvalidPtx, "unknown instruction 'pmevent'");
}

TEST_F(Launch, SharedMemoryLimit) {
  run({.shared_bytes = 49'152}, idle);
  expect_no_fault();
  expect_refusal(launch({.shared_bytes = 49'153}, idle), cudaErrorInvalidValue, "shared memory");
}

TEST_F(Launch, ParameterLimit) {
  run({}, take<4096>, std::array<char, 4096>());
  expect_no_fault();
  expect_refusal(launch({}, take<4097>, std::array<char, 4097>()), cudaErrorInvalidValue, "parameters");
}

TEST_F(Launch, WrongCurrentDevice) {
  run({}, idle);
  expect_no_fault();
  ok(cudaSetDevice(1));
  expect_refusal(launch({}, idle), cudaErrorInvalidResourceHandle, "the current device is 1");
}

TEST_F(Launch, IsCountedUnlessRefused) {
  Counts expected = counts();
  ok(launch({}, idle));
  expect_refusal(launch({.grid = 0}, idle), cudaErrorInvalidConfiguration, "grid");
  ++expected.launches;
  EXPECT_EQ(counts(), expected);
}

TEST_F(Launch, MissingSynchronization) {
  int* const out = on_device(1);
  int* const host = pinned(1);
  ok(launch({}, store, out, 7));
  ok(cudaMemcpyAsync(host, out, sizeof(int), cudaMemcpyDeviceToHost, stream));
  EXPECT_EQ(*host, poisoned);
  ok(cudaStreamSynchronize(stream));
  EXPECT_EQ(*host, 7);
}

TEST_F(Launch, ACaptureCopiesTheParametersAndEachReplayExecutes) {
  int* const out = on_device(1);
  Counts expected = counts();
  const Work work = work_of([&] {
    const std::int64_t instructions = finished_work().instructions;
    const CapturedGraph graph(stream, [&] { ok(launch({}, store, out, 7)); });
    EXPECT_EQ(finished_work().instructions, instructions);
    for (int round = 0; round < 3; ++round) graph.launch();
  });
  expected.launches += 1;
  expected.graph_launches += 3;
  EXPECT_EQ(counts(), expected);
  EXPECT_EQ(work.bytes_written, 12);
  EXPECT_EQ(read(out), 7);
}

TEST_F(Launch, MemoryThatIsFreedBeforeAReplayIsAFaultHoweverMuchIsAllocatedSince) {
  constexpr std::size_t count = 1 << 18;
  void* out = nullptr;
  ok(cudaMalloc(&out, count * sizeof(int)));
  const CapturedGraph graph(stream, [&] { ok(launch({}, store, static_cast<int*>(out), 7)); });
  ok(cudaFree(out));
  for (int round = 0; round < 10; ++round) {
    void* later = nullptr;
    ok(cudaMalloc(&later, count * sizeof(int)));
    EXPECT_NE(later, out);
    ok(cudaFree(later));
  }
  graph.run();
  expect_fault("freed");
}

__global__ void count_after_barrier(int* count) {
  __syncthreads();
  atomicAdd(count, 1);
}

TEST_F(Launch, FromSeveralHostThreads) {
  int* const count = on_device(1);
  ok(cudaMemsetAsync(count, 0, sizeof(int), stream));
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      for (int round = 0; round < 200; ++round) run({.block = 32}, count_after_barrier, count);
    });
  }
  threads.clear();
  EXPECT_EQ(read(count), 4 * 200 * 32);
}

}  // namespace
}  // namespace argand::simulator
