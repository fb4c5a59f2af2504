// Counts the calls to the C library's allocator, through which `new`, OpenMP and oneDNN go too.
#include <argand/kernels/dispatch.hpp>
#include <argand/tests/layers/streaming_models.hpp>
#include <argand/tests/support/machines.hpp>

#include <atomic>
#include <cerrno>
#include <cstdlib>

#ifdef __GLIBC__

namespace {

std::atomic<int64_t> heap_calls = 0;

void* counted(void* block) {
  ++heap_calls;
  return block;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
extern "C" {
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_realloc(void* block, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);
void __libc_free(void* block);

void* malloc(std::size_t bytes) noexcept { return counted(__libc_malloc(bytes)); }
void* calloc(std::size_t count, std::size_t bytes) noexcept { return counted(__libc_calloc(count, bytes)); }
void* realloc(void* block, std::size_t bytes) noexcept { return counted(__libc_realloc(block, bytes)); }
void* memalign(std::size_t alignment, std::size_t bytes) noexcept { return counted(__libc_memalign(alignment, bytes)); }
void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept { return memalign(alignment, bytes); }
int posix_memalign(void** block, std::size_t alignment, std::size_t bytes) noexcept {
  *block = memalign(alignment, bytes);
  return *block != nullptr ? 0 : ENOMEM;
}
void free(void* block) noexcept {
  if (block != nullptr) __libc_free(counted(block));
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)

namespace argand::testing {
namespace {

/// In a signal from its start, which is longer than the two that warm the stream up.
int64_t heap_calls_when_warm(SignalStream& stream, const Tensor& block) {
  const int64_t blocks = 4 + 64 / block.size(-1);
  const auto run = [&](int64_t count) {
    for (int64_t i = 0; i < count; ++i) stream.process(block);
    stream.reset();
  };
  run(blocks);
  run(blocks);
  const int64_t before = heap_calls;
  run(2 * blocks);
  return heap_calls - before;
}

TEST(StreamingAllocations, TheCounterSeesBothKindsOfMemory) {
  const int64_t start = heap_calls;
  const Tensor fresh = zeros({1 << 22});
  const int64_t after_tensor = heap_calls;
  const std::vector<float> values = fresh.to_vector<float>();
  EXPECT_GT(after_tensor, start);
  EXPECT_GT(heap_calls, after_tensor);
}

/// Adds the kernels that ran to `reached`.
void check_warm_blocks(std::set<std::string>& reached) {
  for (const DType dtype : floating_dtypes) {
    for (const auto& [name, net, shape] : streamed_models(dtype, 16)) {
      for (const int64_t length : {1, 64, 1024}) {
        if (length == 1024 && real_dtype(dtype) != f32) continue;
        const Tensor block = random_signal(shape, length, dtype);
        SignalStream stream(net, block);
        EXPECT_EQ(heap_calls_when_warm(stream, block), 0) << name << " in " << dtype << ", blocks of " << length;
        kernels::DispatchScope scope;
        stream.process(block);
        reached.merge(scope.ran());
      }
    }
  }
}

TEST(StreamingAllocations, AWarmBlockNeverCallsTheSystemsAllocator) {
  std::set<std::string> reached;
  for_each_machine([&] { check_warm_blocks(reached); });
  for (const char* kernel : {"conv/fourier", "conv/depthwise", "conv/direct", "conv/im2col", "fft/lanes"}) {
    EXPECT_TRUE(reached.contains(kernel)) << kernel;
  }
}

TEST(StreamingAllocations, NorDoesTheFirstBlockThatNeedsRepairs) {
  const Sequential net{Conv1d(16, 16, 15, {.padding = causal, .dtype = cf32}), Conv1d(16, 48, 1, {.dtype = cf32})};
  const Tensor calm = ones({1, 16, 1024}, cf32);
  const Tensor hard = randn(calm.shape(), cf32);
  hard.slice(2, 300, 303).fill_(1e7);
  for_each_machine([&] {
    empty_cache();
    // What calls outside a stream keep must not stand in for its warm-up.
    for (int call = 0; call < 2; ++call) net(ones({1, 16, 1024}, cf32));
    SignalStream stream(net, calm);
    heap_calls_when_warm(stream, calm);
    const int64_t before = heap_calls;
    stream.process(hard);
    EXPECT_EQ(heap_calls - before, 0);
    kernels::DispatchScope scope;
    stream.process(hard);
    EXPECT_TRUE(scope.ran().contains("conv/fourier"));
  });
}

TEST(StreamingAllocations, NorDoTheRarerPaths) {
  const auto calls = [](const Sequential& net, const Tensor& block) {
    SignalStream stream(net, block);
    return heap_calls_when_warm(stream, block);
  };
  const Tensor signal = randn({1, 1, 262});
  for (const int64_t n_fft : {2 * 131, 512}) {  // a large prime factor needs Bluestein's method
    const Spectrogram forward({.n_fft = n_fft, .hop_length = 131, .power = std::nullopt});
    EXPECT_EQ(calls({forward, InverseSpectrogram({.n_fft = n_fft, .hop_length = 131})}, signal), 0) << n_fft;
  }
  const Sequential rest{
      Embedding(3, 4), Transpose(2, 3), Conv2d(1, 2, 3, {.padding = same, .padding_mode = PadMode::reflect}),
      PReLU(2),        LPPool2d(1, 2),  LogSoftmax(1)};
  EXPECT_EQ(calls(rest, randint(3, {1, 1, 64})), 0);
}

}  // namespace
}  // namespace argand::testing

#endif
