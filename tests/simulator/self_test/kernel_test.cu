#include <argand/tests/simulator/self_test/kernel_fixture.hpp>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace argand::simulator {
namespace {

using Kernels = KernelTest;

__device__ __forceinline__ unsigned flatten(uint3 index, dim3 size) {
  return (index.z * size.y + index.y) * size.x + index.x;
}

/// `log[0]` starts poisoned, and is one less than the number of entries.
__global__ void sign_in(int* log) {
  const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
  log[2 + atomicAdd(log, 1)] = flatten(blockIdx, gridDim) * threads + flatten(threadIdx, blockDim);
}

TEST_F(Kernels, EveryThreadRunsOnceInAShuffledOrder) {
  for (const Shape shape : {Shape{.grid = {2, 3, 4}, .block = {5, 2, 3}}, Shape{.grid = 720}, Shape{.block = 720}}) {
    int* const log = on_device(721);
    run(shape, sign_in, log);
    std::vector<int> order = download(log + 1, 720);
    EXPECT_FALSE(std::ranges::is_sorted(order));
    std::ranges::sort(order);
    std::vector<int> all(720);
    std::iota(all.begin(), all.end(), 0);
    EXPECT_EQ(order, all);
  }
}

__global__ void leave_early(unsigned staying) {
  __syncthreads();
  if (threadIdx.x >= staying) return;
  __syncthreads();
}

__global__ void part_ways(unsigned left) {
  // The comments differ, so that the compiler cannot merge the two.
  if (threadIdx.x < left) {
    asm volatile("bar.sync 0; // left");
  } else {
    asm volatile("bar.sync 0; // right");
  }
}

TEST_F(Kernels, BarrierDivergence) {
  run({.block = 64}, leave_early, 63);
  expect_fault("only 63 of 64 threads reached the barrier");
  run({.block = 64}, part_ways, 32);
  expect_fault("and others at");
  run({.block = 64}, leave_early, 64);
  run({.block = 64}, part_ways, 64);
  run({.block = 1}, leave_early, 1);
  expect_no_fault();
}

template <typename T>
__global__ void accumulate(T* sum, T term) {
  atomicAdd(sum, term);
}

TEST_F(Kernels, AtomicAddFlushesSubnormalFloatsOnly) {
  const auto sum_of_four = [&]<typename T>(T term) {
    T* const sum = on_device<T>(1);
    ok(cudaMemsetAsync(sum, 0, sizeof(T), stream));
    run({.grid = 2, .block = 2}, accumulate<T>, sum, term);
    return read(sum);
  };
  constexpr float smallest_normal = std::numeric_limits<float>::min();
  constexpr double tiny = std::numeric_limits<double>::denorm_min();
  EXPECT_EQ(sum_of_four(smallest_normal), 4 * smallest_normal);
  EXPECT_EQ(sum_of_four(smallest_normal / 2), 0);
  EXPECT_EQ(sum_of_four(tiny), 4 * tiny);
}

__device__ __noinline__ float narrow(float x) { return __half2float(__half(x)) + __bfloat162float(__nv_bfloat16(x)); }
__global__ void store_narrowed(float* out, float x) { *out = narrow(x); }

TEST_F(Kernels, SixteenBitTypesWork) {
  float* const out = on_device<float>(1);
  run({}, store_narrowed, out, 257.125F);
  EXPECT_EQ(read(out), 257 + 258);
}

/// Lanes leave this loop at different times, and take different branches within it.
__host__ __device__ __noinline__ long long collatz_sum(long long n) {
  long long sum = 0;
  for (; n != 1; sum += n % 7) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
  return sum;
}

__global__ void diverge(long long* out) {
  const unsigned n = threadIdx.x + 1;
  out[threadIdx.x] = n % 3 == 0 ? -collatz_sum(5 * n) : collatz_sum(n);
}

TEST_F(Kernels, LanesPartInBranchesLoopsAndCallsAndMeetAgain) {
  auto* const out = on_device<long long>(72);
  const Work work = work_of([&] { run({.block = 72}, diverge, out); });
  EXPECT_GT(work.instructions, 0);
  EXPECT_EQ(work.sectors_written, 72 / 4) << "each warp stores all at once";
  const std::vector<long long> sums = download(out, 72);
  for (int n = 1; n <= 72; ++n) EXPECT_EQ(sums[n - 1], n % 3 == 0 ? -collatz_sum(5 * n) : collatz_sum(n));
}

__global__ void divide(int* out, int divisor) { *out = 7 / divisor; }
__global__ void give_up() { __trap(); }

TEST_F(Kernels, DivisionByZeroAndTraps) {
  run({}, divide, on_device(1), 0);
  expect_fault("divides an integer by zero");
  run({}, give_up);
  expect_fault("reaches a trap");
}

constexpr int function_count = 6;

template <typename T>
__host__ __device__ void evaluate(T x, T* out) {
  const T values[function_count] = {std::exp(x),           std::log(std::abs(x)), std::expm1(x),
                                    std::sin(x * 0x1p30F), std::atan2(x, T{3}),   std::log1p(x * x)};
  for (int i = 0; i < function_count; ++i) out[i] = values[i];
}

template <typename T>
__host__ __device__ T argument_of(unsigned thread) {
  return (static_cast<T>(thread) - 500.5F) / 16;
}

template <typename T>
__global__ void evaluate_all(T* out) {
  evaluate(argument_of<T>(threadIdx.x), out + threadIdx.x * function_count);
}

// NVIDIA's functions use carries, tables, directed roundings and the approximate instructions.
TEST_F(Kernels, TheMathsLibraryIsAsAccurateAsDocumented) {
  const auto check = [&]<typename T>(T epsilon) {
    T* const out = on_device<T>(1000 * function_count);
    run({.block = 1000}, evaluate_all<T>, out);
    const std::vector<T> values = download(out, 1000 * function_count);
    for (unsigned thread = 0; thread < 1000; ++thread) {
      T expected[function_count];
      evaluate(argument_of<T>(thread), expected);
      for (int i = 0; i < function_count; ++i) {
        // CUDA promises 3 units in the last place for these, and the host's own result may be off by one.
        EXPECT_LE(std::abs(values[thread * function_count + i] - expected[i]), 4 * epsilon * std::abs(expected[i]));
      }
    }
  };
  check(std::numeric_limits<float>::epsilon());
  check(std::numeric_limits<double>::epsilon());
}

}  // namespace
}  // namespace argand::simulator
