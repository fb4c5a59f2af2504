#include <argand/tests/simulator/self_test/kernel_fixture.hpp>

namespace argand::simulator {
namespace {

using Access = KernelTest;

__global__ void number(int* out) { out[threadIdx.x] = threadIdx.x; }

template <typename T>
__global__ void copy_each(T* out, const T* in) {
  out[threadIdx.x] = in[threadIdx.x];
}

TEST_F(Access, WriteOutOfBounds) {
  int* const out = on_device(100);
  run({.block = 100}, number, out);
  expect_no_fault();
  run({.block = 101}, number, out);
  expect_fault("thread (100, 0, 0) writes 4 bytes at offset 400 of a live buffer of 400 bytes");
  run({.block = 100}, number, out - 1);
  expect_fault("writes 4 bytes at offset -4");
}

TEST_F(Access, ReadOutOfBounds) {
  char* const out = on_device<char>(8);
  const char* const in = on_device<char>(7);
  run({.block = 7}, copy_each<char>, out, in);
  expect_no_fault();
  run({.block = 8}, copy_each<char>, out, in);
  expect_fault("reads 1 bytes at offset 7");
  run({}, copy_each<char>, out, in + (std::size_t{1} << 32));
  expect_fault("unallocated device address");
}

TEST_F(Access, StructThatStraddlesTheEnd) {
  float3* const out = on_device<float3>(2);
  run({.block = 2}, copy_each<float3>, out, reinterpret_cast<float3*>(on_device<float>(6)));
  expect_no_fault();
  run({.block = 2}, copy_each<float3>, out, reinterpret_cast<float3*>(on_device<float>(5)));
  expect_fault("of a live buffer of 20 bytes");
}

TEST_F(Access, HostPointer) {
  int* const out = on_device(1);
  run({}, copy_each<int>, out, on_device(1));
  expect_no_fault();
  int on_stack = 0;
  static int global = 0;
  std::vector<int> on_heap(1);
  for (int* const host : {&on_stack, &global, on_heap.data(), pinned(1), static_cast<int*>(nullptr)}) {
    run({}, copy_each<int>, out, host);
    expect_fault("reads 4 bytes at host address");
    run({}, number, host);
    expect_fault("writes 4 bytes at host address");
  }
}

TEST_F(Access, MemoryOfAnotherDevice) {
  ok(cudaSetDevice(1));
  int* const out = on_device(1);
  ok(cudaSetDevice(0));
  run({}, number, out);
  expect_fault("bytes on device 1");
  ok(cudaSetDevice(1));
  stream = make_stream();
  run({}, number, out);
  expect_no_fault();
}

TEST_F(Access, EarlyFree) {
  for (cudaStream_t freeing : {stream, make_stream()}) {
    void* memory = nullptr;
    ok(cudaMallocAsync(&memory, sizeof(int), stream));
    ok(cudaStreamSynchronize(stream));
    ok(launch({}, number, static_cast<int*>(memory)));
    ok(cudaFreeAsync(memory, freeing));
    ok(cudaDeviceSynchronize());
    if (freeing == stream) expect_no_fault();
  }
  expect_fault("of a freed buffer");
}

TEST_F(Access, UseBeforeAnotherStreamHasAllocated) {
  cudaStream_t allocating = make_stream();
  void* memory = nullptr;
  ok(cudaMallocAsync(&memory, sizeof(int), allocating));
  run({}, number, static_cast<int*>(memory));
  expect_fault("not yet allocated");
  ok(cudaStreamSynchronize(allocating));
  run({}, number, static_cast<int*>(memory));
  expect_no_fault();
  ok(cudaFreeAsync(memory, stream));
}

__global__ void add_lanes(float* out, const float4* in) {
  const float4 lanes = *in;
  *out = lanes.x + lanes.y + lanes.z + lanes.w;
}

struct Pair {
  double first;
  double second;
};

TEST_F(Access, Misaligned) {
  float* const data = on_device<float>(16);
  run({}, add_lanes, data, reinterpret_cast<float4*>(data + 4));
  run({}, copy_each<Pair>, reinterpret_cast<Pair*>(data + 2), reinterpret_cast<Pair*>(data + 10));
  expect_no_fault();
  run({}, add_lanes, data, reinterpret_cast<float4*>(data + 2));
  expect_fault("not a multiple of 16");
  run({}, copy_each<float4>, reinterpret_cast<float4*>(data + 1), reinterpret_cast<float4*>(data + 8));
  expect_fault("not a multiple of 16");
  run({}, number, reinterpret_cast<int*>(reinterpret_cast<char*>(data) + 2));
  expect_fault("not a multiple of 4");
}

__global__ void swap_with_shared(int* out) {
  int& word = reinterpret_cast<int*>(argand_shared_memory)[threadIdx.x];
  out[blockIdx.x * blockDim.x + threadIdx.x] = word;
  word = 0;
}

TEST_F(Access, SharedMemoryIsPoisonedForEachBlockAndGuarded) {
  int* const out = on_device(24);
  ok(cudaMemsetAsync(out, 0, 24 * sizeof(int), stream));
  run({.grid = 3, .block = 8, .shared_bytes = 32}, swap_with_shared, out);
  EXPECT_EQ(download(out, 24), std::vector(24, poisoned));
  expect_no_fault();
  run({.block = 9, .shared_bytes = 32}, swap_with_shared, out);
  expect_fault("offset 32 of 32 bytes of shared memory");
}

struct Lookup {
  int* out;
  int table[4];
};

__global__ void __launch_bounds__(4) look_up(const __grid_constant__ Lookup lookup) {
  static constexpr int constants[] = {10, 50, 20, 70};
  int locals[4];
  for (unsigned i = 0; i < blockDim.x; ++i) locals[i] = 100 * i;
  lookup.out[threadIdx.x] = lookup.table[threadIdx.x] + constants[threadIdx.x] + locals[threadIdx.x];
}

TEST_F(Access, ParametersConstantsAndLocalsAreAllowed) {
  int* const out = on_device(4);
  run({.block = 4}, look_up, Lookup{out, {1, 2, 3, 4}});
  EXPECT_EQ(download(out, 4), (std::vector{11, 152, 223, 374}));
}

__global__ void read_beyond(const __grid_constant__ Lookup lookup, int parameter, int local) {
  volatile int locals[4] = {};
  *lookup.out = lookup.table[parameter] + locals[local];
}

TEST_F(Access, ParametersAndLocalsAreGuarded) {
  const Lookup lookup = {on_device(1), {}};
  run({}, read_beyond, lookup, 3, 3);
  expect_no_fault();
  run({}, read_beyond, lookup, 6, 3);
  expect_fault("offset 32 of 32 bytes of parameters");
  run({}, read_beyond, lookup, 3, 4);
  expect_fault("offset 16 of 16 bytes of local memory");
}

__global__ void copy_strided(float* out, const float* in, unsigned stride) {
  out[threadIdx.x] = in[threadIdx.x * stride];
}

TEST_F(Access, BytesAndSectorsAreCounted) {
  float* const out = on_device<float>(64);
  const float* const in = on_device<float>(1024);
  struct Case {
    unsigned offset;
    unsigned stride;
    int sectors;
  };
  for (const Case c : {Case{0, 1, 8}, {1, 1, 10}, {0, 0, 2}, {0, 2, 16}, {0, 16, 64}}) {
    const Work work = work_of([&] { ok(launch({.block = 64}, copy_strided, out, in + c.offset, c.stride)); });
    EXPECT_EQ(work.bytes_read, 256);
    EXPECT_EQ(work.bytes_written, 256);
    EXPECT_EQ(work.sectors_read, c.sectors);
    EXPECT_EQ(work.sectors_written, 8);
    EXPECT_EQ(work.sector_bytes_used, 256 + (c.stride == 0 ? 64 : 256));
  }
  const Work before = finished_work();
  download(out, 10);
  EXPECT_EQ(finished_work().copied_bytes - before.copied_bytes, 40);
}

}  // namespace
}  // namespace argand::simulator
