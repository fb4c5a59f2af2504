// Fails each allocation of an action in turn: those of `new`, and those of tensors and workspace.
#include <argand/core/allocator.hpp>
#include <argand/io/audio.hpp>
#include <argand/io/checkpoint.hpp>
#include <argand/io/iq.hpp>
#include <argand/io/npy.hpp>
#include <argand/kernels/dispatch.hpp>
#include <argand/tests/support/testing.hpp>

#include <execinfo.h>
#include <link.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <thread>

namespace {

/// Allocations are numbered from 0. These fail.
std::atomic<int64_t> first_to_fail = -1;
std::atomic<int64_t> last_to_fail = -1;
std::atomic<int64_t> allocations = 0;

/// oneDNN does not survive a failure of its own allocations, so it is only started with room to spare.
bool is_called_by_onednn() {
  struct Stack {
    std::array<void*, 64> frames{};
    int depth = backtrace(frames.data(), std::ssize(frames));
  } stack;
  const auto holds_a_frame = [](dl_phdr_info* library, std::size_t /*size*/, void* context) {
    if (std::strstr(library->dlpi_name, "libdnnl") == nullptr) return 0;
    const auto& [frames, depth] = *static_cast<const Stack*>(context);
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      for (void* frame : std::span(frames.data(), depth)) {
        if (reinterpret_cast<std::uintptr_t>(frame) - library->dlpi_addr - segment.p_vaddr < segment.p_memsz) return 1;
      }
    }
    return 0;
  };
  return dl_iterate_phdr(holds_a_frame, &stack) != 0;
}

bool fails() {
  if (first_to_fail < 0) return false;
  const int64_t number = allocations++;
  if (number < first_to_fail || number > last_to_fail) return false;
  if (!is_called_by_onednn()) return true;
  ++first_to_fail;  // the next takes its place
  ++last_to_fail;
  return false;
}

}  // namespace

// Not inlined, or g++ takes `free` for a mismatch with `new`.
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  void* block = fails() ? nullptr : std::malloc(std::max<std::size_t>(bytes, 1));
  if (block == nullptr) throw std::bad_alloc();
  return block;
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }

namespace argand::testing {
namespace {

/// Keeps nothing, so that every request can fail.
class FailingAllocator final : public detail::Allocator {
 public:
  void* allocate(int64_t bytes) override {
    if (fails()) throw refusal_;
    in_use += bytes;
    return std::aligned_alloc(64, (bytes + 63) / 64 * 64);
  }
  void release(void* block, int64_t bytes) noexcept override {
    in_use -= bytes;
    std::free(block);
  }

  std::atomic<int64_t> in_use = 0;

 private:
  MemoryError refusal_{"allocate: no room"};
};

FailingAllocator failing_allocator;

/// False if nothing was thrown. Any other exception is passed on.
bool ran_out(const std::exception_ptr& thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const MemoryError&) {
    return true;
  } catch (const std::bad_alloc&) {
    return true;
  }
  return false;
}

/// Runs an action once, with some of its allocations failing.
class Attempt {
 public:
  Attempt(int64_t first, int64_t last) : first_(first), last_(last) {}

  /// Whether it got to its end. It runs on a new thread, which has no handles to recycle.
  bool operator()(const std::function<void()>& action) {
    std::exception_ptr thrown;
    std::thread([&] {
      allocations = 0;
      last_to_fail = last_;
      first_to_fail = first_;
      try {
        action();
      } catch (...) {
        thrown = std::current_exception();
      }
      failed = first_to_fail.exchange(-1);
      EXPECT_TRUE(is_grad_enabled());
    }).join();
    return !ran_out(thrown);
  }

  /// The number of the first allocation that failed, or would have.
  int64_t failed = 0;

 private:
  int64_t first_;
  int64_t last_;
};

class AllocationFailure : public ::testing::Test {
 protected:
  void SetUp() override {
    detail::replace_allocators([](Device) -> detail::Allocator& { return failing_allocator; });
  }
  void TearDown() override { detail::replace_allocators(nullptr); }

  /// Gives `trial` an attempt for each allocation: one in which it alone fails, and one in which all later ones do too.
  static void for_each_failure(const std::function<void(Attempt&)>& trial) {
    empty_cache();
    const int64_t in_use = failing_allocator.in_use;
    int64_t first = 0;
    for (bool reached = true; reached && !HasFailure();) {
      for (const int64_t last : {first + 1'000'000'000, first}) {
        SCOPED_TRACE(::testing::Message() << "allocations " << first << " to " << last << " fail");
        Attempt attempt(first, last);
        trial(attempt);
        reached = allocations > attempt.failed;
        if (last == first) first = attempt.failed + 1;
        empty_cache();
        ASSERT_EQ(failing_allocator.in_use, in_use);
      }
    }
    EXPECT_GT(first, 1);
  }

  /// A computation throws or is right, and is right when it is repeated.
  static void check_repeatable(const std::function<Tensor()>& compute) {
    const Tensor expected = compute();
    for_each_failure([&](Attempt& attempt) {
      Tensor result;
      if (attempt([&] { result = compute(); })) {
        EXPECT_TRUE(equal(result, expected));
      }
      EXPECT_TRUE(equal(compute(), expected));
    });
  }

  TemporaryFolder folder;
  ThreadCount threads{2};
};

/// The output and all gradients.
Tensor both_passes(Sequential net, const Tensor& x) {
  net.zero_grad();
  const Tensor loss = mean(abs(net(x)));
  loss.backward();
  std::vector<Tensor> sums = {loss.detach()};
  for (const Tensor& parameter : net.parameters()) sums.push_back(norm(parameter.grad()));
  net.zero_grad();
  return stack(sums);
}

TEST_F(AllocationFailure, InEachKindOfLayer) {
  const Sequential net{Spectrogram({.n_fft = 14, .hop_length = 8, .power = std::nullopt}),
                       BatchNorm1d(8, {.track_running_stats = false, .dtype = cf32}),
                       SpectralConv1d(8, 4, 2, {.dtype = cf32}),
                       ModReLU(4),
                       InverseSpectrogram({.n_fft = 6}),
                       MelSpectrogram({.n_fft = 8, .n_mels = 2}),
                       MaxPool1d(2),
                       Transpose(1, 2),
                       MultiheadAttention(2, 1, {.batch_first = true}),
                       LayerNorm(2),
                       GRU(2, 2, {.batch_first = true})};
  const Tensor x = randn({2, 64});
  check_repeatable([&] { return both_passes(net, x); });
}

TEST_F(AllocationFailure, InACheckpointAndASecondDerivative) {
  const Tensor x = randn({4, 3}).requires_grad_();
  for_each_failure([&](Attempt& attempt) {
    const Tensor calls = zeros({});
    const auto block = [calls](const Tensor& h) { return sin(h[0] * h[1]) * (calls += 1).clone(); };
    const Tensor loss = checkpoint(block, x).sum();
    const auto curvature = [&](const Tensor& y) {
      return grad(grad(y, x, {.create_graph = true})[0].sum(), x, {.retain_graph = true})[0];
    };
    attempt([&] { curvature(loss); });
    EXPECT_TRUE(holds(calls, {1}));
    EXPECT_TRUE(equal(curvature(loss), curvature(sin(x[0] * x[1]).sum())));
  });
}

TEST_F(AllocationFailure, InEachConvolutionOnAllThreads) {
  for (const auto& [name, dtype, groups] : {std::tuple("fourier", cf32, 1),
                                            {"direct", cf16, 1},
                                            {"im2col", cf32, 1},
                                            {"implicit", cf32, 1},
                                            {"depthwise", cf32, 16},
                                            {"onednn", f32, 1}}) {
    SCOPED_TRACE(name);
    const Tensor x = randn({2, 16, groups > 1 ? 2000 : 200}, dtype);
    const Tensor weight = randn({16, 16 / groups, 5}, dtype);
    check_repeatable([&, forced = name, count = groups] {
      const kernels::DispatchScope scope(forced);
      const Tensor input = x.detach().requires_grad_();
      const Tensor filters = weight.clone().requires_grad_();
      conv1d(input, filters, {}, {.groups = count});  // so that the next call keeps the transformed weight
      const Tensor y = conv1d(input, filters, {}, {.groups = count});
      y.backward(y);
      return stack({norm(y.detach()), norm(input.grad()), norm(filters.grad())});
    });
  }
}

TEST_F(AllocationFailure, WhilePlansAreMade) {
  const Tensor x = randn({2, 4096}, cf32);
  check_repeatable([&] { return norm(fft(x)) + norm(rfft(x.real().slice(1, 0, 2 * 131))); });
}

TEST_F(AllocationFailure, WhenTheAddressSpaceIsUsedUp) {
  detail::replace_allocators(nullptr);
  const ThreadCount one(1);  // OpenMP ends the program if it cannot start a team
  const Sequential net{Conv1d(16, 32, 3), ReLU(), Conv1d(32, 32, 9, {.dtype = cf32})};
  const Tensor x = randn({4, 16, 1000});
  const Tensor expected = both_passes(net, x);
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_AS, &usual), 0);
  for (int64_t room = 0; room < 32 << 20; room += room / 4 + (64 << 10)) {
    empty_cache();
    const rlimit tight = {std::stoull(read_file("/proc/self/statm")) * getpagesize() + room, usual.rlim_max};
    Tensor result;
    std::exception_ptr thrown;
    setrlimit(RLIMIT_AS, &tight);
    try {
      result = both_passes(net, x);
      empty({1 << 28});  // more than the C library can have kept
    } catch (...) {
      thrown = std::current_exception();
    }
    setrlimit(RLIMIT_AS, &usual);
    EXPECT_TRUE(ran_out(thrown)) << room;
    EXPECT_TRUE(!result.defined() || relative_error(result, expected) < 1e-5) << room;
    EXPECT_TRUE(equal(both_passes(net, x), expected)) << room;
  }
}

Sequential seeded_net(std::uint64_t seed) {
  manual_seed(seed);
  return {Dense(2, 3, {.dtype = cf16}), Dense(3, 1, {.dtype = cf16})};
}

/// In 16 bits, where a step allocates most.
struct Training {
  explicit Training(std::uint64_t seed) : net(seeded_net(seed)) {
    checkpoint.add("optimizer", optimizer).add("scaler", scaler).add("scales", scales);
  }

  Tensor loss() { return scaler.scale(mean(abs(net(ones({2, 2}, cf16))))); }

  void step() {
    optimizer.zero_grad();
    loss().backward();
    scaler.step(optimizer);
    scaler.update();
    scales.push_back(scaler.get_scale());
  }

  Tensor joined(const std::function<Tensor(const Tensor&)>& part) const {
    std::vector<Tensor> parts;
    for (const Tensor& parameter : net.parameters()) parts.push_back(part(parameter).to(cf32).reshape({-1}));
    return cat(parts);
  }
  Tensor weights() const { return joined(&Tensor::detach); }
  Tensor gradients() const { return joined(&Tensor::grad); }

  Sequential net;
  Adam optimizer{net.parameters()};
  GradScaler scaler{{.init_scale = 4, .growth_interval = 1}};
  std::vector<double> scales;
  Checkpoint checkpoint{net};
};

TEST_F(AllocationFailure, ABackwardPassChangesEveryGradientOrNone) {
  for_each_failure([](Attempt& attempt) {
    Training run(1);
    run.loss().backward();
    const Tensor once = run.gradients();
    const Tensor loss = run.loss();
    const bool done = attempt([&] { loss.backward(); });
    EXPECT_TRUE(equal(run.gradients(), done ? 2 * once : once));
  });
}

TEST_F(AllocationFailure, AStepIsTakenWholeOrNotAtAllAndCanBeRepeated) {
  Training undisturbed(1);
  undisturbed.step();
  const Tensor unscaled = undisturbed.gradients();
  undisturbed.step();
  for_each_failure([&](Attempt& attempt) {
    Training run(1);
    run.loss().backward();
    const Tensor before = run.weights();
    bool stepped = false;
    const auto finish = [&] {
      if (!stepped) run.scaler.step(run.optimizer);
      stepped = true;
      run.scaler.update();
    };
    if (!attempt(finish)) {
      EXPECT_EQ(static_cast<bool>(equal(run.weights(), before)), !stepped);
      finish();
    }
    EXPECT_TRUE(equal(run.gradients(), unscaled));
    run.step();
    EXPECT_TRUE(equal(run.weights(), undisturbed.weights()));
    EXPECT_EQ(run.scaler.get_scale(), undisturbed.scaler.get_scale());
  });
}

TEST_F(AllocationFailure, ALoadChangesEveryPartOrNone) {
  const std::filesystem::path path = folder.path() / "saved";
  Training saved(1);
  saved.step();
  saved.checkpoint.save(path);
  for_each_failure([&](Attempt& attempt) {
    Training run(2);
    const Tensor before = run.weights();
    const bool done = attempt([&] { run.checkpoint.load(path); });
    EXPECT_TRUE(equal(run.weights(), done ? saved.weights() : before));
    EXPECT_EQ(run.scaler.get_scale(), done ? 8 : 4);
    EXPECT_EQ(run.scales.size(), done ? 1 : 0);
  });
}

TEST_F(AllocationFailure, ASaveLeavesTheOldFileOrTheNew) {
  const Training run(1);
  const std::filesystem::path path = folder.path() / "saved";
  run.checkpoint.save(path);
  const std::string whole = read_file(path);
  for_each_failure([&](Attempt& attempt) {
    std::filesystem::remove(path);
    folder.write("saved", "old");
    attempt([&] { run.checkpoint.save(path); });
    EXPECT_TRUE(read_file(path) == "old" || read_file(path) == whole);
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
  });
}

TEST_F(AllocationFailure, InEachReader) {
  const Tensor x = polar(0.5, arange(4, f32));
  const std::filesystem::path& at = folder.path();
  write_sigmf(at / "a", x, {.captures = {{}}});
  write_iq_table(at / "a.csv", x);
  write_npz(at / "a.npz", {{"x", x}}, {.compress = true});
  write_audio(at / "a.flac", x.real(), 8000);
  check_repeatable([&] {
    return read_sigmf(at / "a").samples + read_iq_table(at / "a.csv") + read_npz(at / "a.npz").at("x") +
           read_audio(at / "a.flac").samples;
  });
}

TEST_F(AllocationFailure, AStreamWorksAgainAfterAReset) {
  const Sequential net{Residual(Conv1d(2, 2, 3, {.padding = same})), Transpose(1, 2), GRU(2, 2, {.batch_first = true})};
  const Tensor x = randn({1, 2, 8});
  const auto whole = [&](SignalStream& stream) { return cat({stream.process(x), stream.flush()}, 1); };
  SignalStream undisturbed(net, x);
  const Tensor expected = whole(undisturbed);
  for_each_failure([&](Attempt& attempt) {
    SignalStream stream(net, x);
    attempt([&] { whole(stream); });
    stream.reset();
    EXPECT_TRUE(equal(whole(stream), expected));
  });
}

}  // namespace
}  // namespace argand::testing
