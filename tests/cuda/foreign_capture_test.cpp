// Operations inside a stream capture that the user, or another library, has begun.
#include <argand/tensor/generator_position.hpp>
#include <argand/tests/cuda/graph_support.hpp>
#include <argand/tests/optim/custom_optimizers.hpp>

#include <thread>

namespace argand::testing {
namespace {

/// The graph of what `work` queues on a stream.
class UsersGraph {
 public:
  UsersGraph(cudaStream_t stream, const std::function<void()>& work) : stream_(stream) {
    EXPECT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
    EXPECT_NO_THROW(work());
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    cudaGraph_t graph = nullptr;
    EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
    EXPECT_EQ(cudaGraphInstantiateWithFlags(&executable_, graph, 0), cudaSuccess);
    EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
  }
  UsersGraph(const UsersGraph&) = delete;
  UsersGraph& operator=(const UsersGraph&) = delete;
  ~UsersGraph() { EXPECT_EQ(cudaGraphExecDestroy(executable_), cudaSuccess); }

  void launch() const {
    const cuda::StreamScope scope(device(), stream_);
    EXPECT_EQ(cudaGraphLaunch(executable_, cuda::stream(device())), cudaSuccess);
  }

 private:
  cudaStream_t stream_;
  cudaGraphExec_t executable_ = nullptr;
};

/// CUDA tells of a graph's end from a thread of its own, in its own time.
bool eventually(const std::function<bool()>& condition) {
  for (int attempt = 0; attempt < 10'000; ++attempt) {
    synchronize(device());
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

/// Has a stream of the user's own, and gives the library its stream back.
class GpuCapture : public ::testing::Test {
 protected:
  void TearDown() override { cuda::set_stream(device(), ours); }

  /// As PyTorch's users capture: the stream is named once its capture has begun.
  std::function<void()> scoped(const std::function<void()>& work) const {
    return [this, work] {
      const cuda::StreamScope scope(device(), theirs);
      work();
    };
  }

  cudaStream_t ours = cuda::stream(device());
  UsersStream theirs;
};

TEST_F(GpuCapture, OperationsAreRecordedEvenAtTheirFirstUse) {
  const auto compute = [](const Tensor& x) {
    const Tensor spectrum = abs(rfft(x + placed(arange(14, f32))));
    return matmul(avg_pool1d(conv1d(spectrum, spectrum.slice(2, 0, 3)), 2), spectrum[0][0].slice(0, 0, 3));
  };
  const Tensor x = zeros({1, 2, 14}, f32, device());
  Tensor y;
  const UsersGraph graph(theirs, [&] {
    cuda::set_stream(device(), theirs);
    y = compute(x);
  });
  for (int i = 0; i < 3; ++i) {
    x.copy_(randn({1, 2, 14}));
    graph.launch();
    EXPECT_LT(relative_error(y, compute(x)), 1e-5);
  }
}

TEST_F(GpuCapture, TheLibrarysOwnStreamMayBeCaptured) {
  const Tensor total = filled(2, 0);
  const UsersGraph graph(ours, [&] {
    total.copy_(total + 2);
    EXPECT_TRUE(throws<DeviceError>([&] { cuda::set_stream(device(), theirs); }, {"end the capture first"}));
  });
  for (int i = 0; i < 3; ++i) graph.launch();
  EXPECT_TRUE(holds(total, {6, 6}));
}

TEST_F(GpuCapture, WorkAfterItFollowsTheWorkBeforeIt) {
  Tensor before;
  {
    const UsersStream short_lived;
    cuda::set_stream(device(), short_lived);
    before = filled(2, 3);
    const UsersGraph graph(theirs, [&] { cuda::set_stream(device(), theirs); });
  }
  EXPECT_TRUE(holds(before + 1, {4, 4}));
}

TEST_F(GpuCapture, ACaptureMayForkIntoSeveralStreams) {
  const UsersStream side;
  cudaEvent_t event = nullptr;
  ASSERT_EQ(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), cudaSuccess);
  const auto order = [&](cudaStream_t first, cudaStream_t second) {
    EXPECT_EQ(cudaEventRecord(event, first), cudaSuccess);
    EXPECT_EQ(cudaStreamWaitEvent(second, event, 0), cudaSuccess);
  };
  const Tensor x = filled(2, 1);
  const UsersGraph graph(theirs, [&] {
    order(theirs, side);
    for (int i = 0; i < 4; ++i) {
      const cuda::StreamScope scope(device(), i % 2 == 0 ? theirs : side);
      x.copy_(2 * x + i);
    }
    order(side, theirs);
  });
  graph.launch();
  EXPECT_TRUE(holds(x, {27, 27}));
  EXPECT_EQ(cudaEventDestroy(event), cudaSuccess);
}

TEST_F(GpuCapture, MemoryStaysWithTheGraphUntilItGoes) {
  const Tensor memory = filled(100, 5);
  const Tensor result = filled(100, 0);
  synchronize(device());
  const int64_t before = bytes_in_use();
  auto owner = std::make_shared<int>();
  const std::weak_ptr<int> watched = owner;
  {
    Tensor borrowed = from_blob(memory.raw_data(), {100}, f32, {.owner = std::move(owner), .device = device()});
    Tensor dropped_during = filled(100, 1);
    Tensor dropped_after = filled(100, 2);
    const UsersGraph graph(theirs, scoped([&] {
                             result.copy_((dropped_during + dropped_after) * borrowed);
                             dropped_during = Tensor();
                           }));
    borrowed = dropped_after = Tensor();
    empty_cache(device());
    Tensors others;
    for (int i = 0; i < 8; ++i) others.push_back(filled(100, -1));
    graph.launch();
    EXPECT_TRUE(holds(result[99], {15}));
    for (const Tensor& other : others) EXPECT_TRUE(holds(sum(other), {-100}));
    EXPECT_FALSE(watched.expired());
  }
  EXPECT_TRUE(eventually([&] { return watched.expired() && bytes_in_use() <= before; }));
}

TEST_F(GpuCapture, WhatItWritesIsNotSavedByReference) {
  const Tensor x = filled(1, 1);
  Tensor y;
  const UsersGraph graph(theirs, scoped([&] { y = 10 * x.copy_(x + 1); }));
  graph.launch();
  const Tensor weight = make_leaf({1}, f32);
  const Tensor loss = sum(weight * x + weight * y);
  graph.launch();
  loss.backward();
  EXPECT_TRUE(holds(weight.grad(), {22}));
}

TEST_F(GpuCapture, IndexFaultsOfItsReplaysThrow) {
  const Tensor table = make({1, 2}, f32, {2, 1});
  const Tensor index = placed(tensor({1}));
  Tensor row;
  const UsersGraph graph(theirs, scoped([&] { row = embedding(index, table); }));
  graph.launch();
  EXPECT_TRUE(holds(row, {2}));
  index.fill_(5);
  graph.launch();
  EXPECT_TRUE(throws([] { synchronize(device()); }, {"embedding: ", "index 5"}));
}

TEST_F(GpuCapture, ASeedOnTheGpuGivesNewNumbersAtEachReplay) {
  const Tensor seed = zeros({}, i64, device());
  Tensors drawn;
  const UsersGraph graph(theirs, scoped([&] {
                           const Generator generator = detail::generator_seeded_by("dropout", seed);
                           for (int i = 0; i < 2; ++i) drawn.push_back(rand({5}, f32, device(), generator));
                         }));
  for (const int value : {7, 8}) {
    seed.fill_(value);
    graph.launch();
    const Generator generator(value);
    for (const Tensor& numbers : drawn) EXPECT_TRUE(equal(numbers, rand({5}, f32, {}, generator)));
  }
}

TEST_F(GpuCapture, WhatCannotBeReplayedIsRefusedAndTheCaptureStaysValid) {
  const Tensor x = filled(3, 1);
  const UsersGraph graph(
      theirs, scoped([&] {
        EXPECT_TRUE(throws<DeviceError>([&] { rand({3}, f32, device()); }, {"rand: ", "use cuda::Graph"}));
        EXPECT_TRUE(throws<DeviceError>([&] { x.to_vector<float>(); }, {"reading a tensor cannot be captured"}));
        EXPECT_TRUE(throws<DeviceError>([&] { synchronize(device()); }, {"waiting for the GPU cannot be captured"}));
        EXPECT_TRUE(throws<DeviceError>([&] { empty_cache(device()); }, {"empty_cache: ", "cannot be captured"}));
        EXPECT_TRUE(throws<DeviceError>([&] { fft(ones({2654}, cf32, device())); }, {"first Fourier", "length 2654"}));
        EXPECT_TRUE(throws<MemoryError>([&] { empty({1LL << 42}, f32, device()); }, {"no room", "during a capture"}));
        x.fill_(4);
      }));
  graph.launch();
  EXPECT_TRUE(holds(sum(x), {12}));
}

TEST_F(GpuCapture, TrainingIsRefusedAndChangesNothing) {
  const Tensor weight = filled(1, 1).requires_grad_();
  weight.set_grad(filled(1, 1));
  SGD optimizer({weight}, {.lr = 1, .momentum = 0.5});
  StepLR schedule(optimizer, 1);
  PlainAdamW own({weight}, {});
  GradScaler scaler;
  const UsersGraph graph(theirs, scoped([&] {
                           EXPECT_TRUE(throws<DeviceError>([&] { optimizer.step(); }, {"SGD: ", "captured"}));
                           EXPECT_TRUE(throws<DeviceError>([&] { own.step(); }, {"AdamW: ", "captured"}));
                           EXPECT_TRUE(throws<DeviceError>([&] { schedule.step(); }, {"use cuda::Graph"}));
                           EXPECT_TRUE(throws<DeviceError>([&] { scaler.scale(weight); }, {"GradScaler", "captured"}));
                         }));
  optimizer.step();
  EXPECT_TRUE(holds(weight, {0}));
}

TEST_F(GpuCapture, TheDefaultStreamIsRefusedWhileABlockingOneIsCaptured) {
  cuda::set_stream(device(), nullptr);
  const Tensor x = filled(3, 1);
  const UsersGraph graph(ours, [&] { EXPECT_TRUE(throws<DeviceError>([&] { x + 1; }, {"default stream"})); });
  EXPECT_TRUE(holds(sum(x), {3}));
}

TEST_F(GpuCapture, TensorsMayGoDuringACapture) {
  for (cudaStream_t captured : {ours, cudaStream_t(theirs)}) {
    const Tensor memory = filled(4, 1);
    auto owner = std::make_shared<int>();
    const std::weak_ptr<int> watched = owner;
    Tensor borrowed = from_blob(memory.raw_data(), {4}, f32, {.owner = std::move(owner), .device = device()});
    Tensor pooled = borrowed + 1;
    const Tensor total = sum(pooled);
    const UsersGraph graph(captured, [&] { borrowed = pooled = Tensor(); });
    // The host cannot wait for a captured stream, so the owner is then held until it next does.
    EXPECT_EQ(watched.expired(), captured == theirs);
    EXPECT_TRUE(holds(total, {8}));
    EXPECT_TRUE(watched.expired());
  }
}

}  // namespace
}  // namespace argand::testing
