#include <argand/tests/cuda/comparison.hpp>

#include <cuda_runtime_api.h>

namespace argand::testing {
namespace {

TEST(GpuMemory, IsListedAndNamed) {
  EXPECT_EQ(Device::best(), Device::cuda(0));
  EXPECT_EQ(runtime_info().gpus.size() + 1, Device::available().size());
  EXPECT_TRUE(mentions(to_string(make({1.5, 2i}, cf16)), {"1.5+0i", "0+2i", "device=cuda:0"}));
  EXPECT_TRUE(throws<DeviceError>([] { ones({1}, f32, Device::cuda(99)); }, {"cuda:99", "Device::available()"}));
}

TEST(GpuMemory, TransfersKeepValuesOrderAndGradients) {
  for (const DType dtype : floating_dtypes) {
    const Tensor leaf = randn({4, 6, 5}, dtype).requires_grad_();
    const Tensor view = leaf.permute({0, 2, 1}).slice(0, 1, 4, 2);
    const Tensor there = placed(view);
    EXPECT_TRUE(equal(there, view));
    EXPECT_EQ(there.strides()[1], 1);
    there.slice(1, 0, 5, 2).to(Device::cpu()).backward(ones({2, 3, 6}, dtype));
    EXPECT_TRUE(leaf.grad().device().is_cpu());
    EXPECT_TRUE(holds(sum(leaf.grad()), {36}));
  }
  EXPECT_TRUE(holds(zeros({2, 2}, cf16, device()).copy_(tensor({1, 2})), {1, 2, 1, 2}));
  EXPECT_TRUE(holds(zeros({2}, f64).copy_(make({3, 4}, bf16)), {3, 4}));
  EXPECT_EQ(placed(zeros({0, 3})).to(Device::cpu()).shape(), Shape({0, 3}));
}

TEST(GpuMemory, HostMemoryMayChangeAsSoonAsAnUploadReturns) {
  // More than the pinned ring holds.
  const Tensor source = empty({1'300'001}, f64);
  Tensors uploads;
  for (int i = 0; i < 6; ++i) uploads.push_back(placed(source.fill_(i)));
  for (int i = 0; i < 6; ++i) EXPECT_EQ(sum(uploads[i].to(Device::cpu()) != i).item<int64_t>(), 0);
}

TEST(GpuMemory, ThePoolReusesBlocksAndGivesThemBack) {
  empty_cache(device());
  const MemoryStats before = memory_stats(device());
  const Tensor total = zeros({1000}, f32, device());
  for (int i = 1; i <= 4; ++i) total.copy_(total + full({1000}, i, f32, device()));
  EXPECT_EQ(memory_stats(device()).system_allocations, before.system_allocations + 3);
  EXPECT_EQ(memory_stats(device()).bytes_in_use, before.bytes_in_use + 4096);
  empty_cache(device());
  EXPECT_EQ(memory_stats(device()).bytes_cached, 0);
  EXPECT_TRUE(holds(total[999], {10}));
}

TEST(GpuMemory, RunningOutLeavesTheDeviceUsable) {
  const Tensor kept = make({1, 2}, f32);
  EXPECT_TRUE(throws<MemoryError>([] { empty({1LL << 42}, f32, device()); }, {"cuda:0", "no room", "smaller batch"}));
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_TRUE(holds(matmul(kept, kept), {5}));
}

TEST(GpuMemory, OperandsOnTwoDevicesAreRefused) {
  const Tensor here = ones({2, 2, 2});
  const Tensor there = placed(here);
  const std::vector<std::function<void()>> calls = {[&] { here + there; },
                                                    [&] { there* ones({}); },
                                                    [&] { where(here > 0, there, there); },
                                                    [&] { cat({there, here}); },
                                                    [&] { stack({there, here}); },
                                                    [&] { matmul(there, here); },
                                                    [&] { dense(there, there[0], here[0][0]); },
                                                    [&] { conv1d(here, there); },
                                                    [&] { conv_transpose1d(there, there, here[0][0]); },
                                                    [&] { modrelu(there, here[0][0]); },
                                                    [&] { mse_loss(there, here); },
                                                    [&] { cross_entropy(there[0], tensor({0, 1})); },
                                                    [&] { there.detach().requires_grad_().backward(here); },
                                                    [&] { there.detach().requires_grad_().set_grad(here); }};
  for (const auto& call : calls) EXPECT_TRUE(throws<DeviceError>(call, {"cpu", "cuda:0"})) << &call - calls.data();
  EXPECT_TRUE(
      throws<DeviceError>([&] { cross_entropy(there[0], there[0], {.weight = ones({2})}); }, {"cross_entropy: "}));
  EXPECT_TRUE(throws<DeviceError>([&] { there.data<float>(); }, {"cuda:0", "to_vector"}));
  EXPECT_TRUE(holds(sum(there), {8}));
}

TEST(GpuMemory, AUsersPointerIsWrappedWithoutACopy) {
  void* memory = nullptr;
  ASSERT_EQ(cudaMalloc(&memory, 6 * sizeof(float)), cudaSuccess);
  const std::vector<float> values = {1, 2, 3, 4, 5, 6};
  ASSERT_EQ(cudaMemcpy(memory, values.data(), 6 * sizeof(float), cudaMemcpyHostToDevice), cudaSuccess);
  bool released = false;
  const auto release = [&](void* pointer) {
    // As a user's own pool would hand it out again.
    cudaStream_t unordered = nullptr;
    EXPECT_EQ(cudaStreamCreateWithFlags(&unordered, cudaStreamNonBlocking), cudaSuccess);
    EXPECT_EQ(cudaMemsetAsync(pointer, 0, 6 * sizeof(float), unordered), cudaSuccess);
    EXPECT_EQ(cudaStreamSynchronize(unordered), cudaSuccess);
    EXPECT_EQ(cudaStreamDestroy(unordered), cudaSuccess);
    released = true;
  };
  Tensor gradient;
  {
    const Tensor z = from_blob(memory, {3}, cf32, {.owner = {memory, release}, .device = device()}).requires_grad_();
    EXPECT_EQ(z.raw_data(), memory);
    sum(real(z * conj(z))).backward();
    gradient = z.grad();
  }
  EXPECT_TRUE(released);
  EXPECT_TRUE(holds(gradient, {2.0 + 4i, 6.0 + 8i, 10.0 + 12i}));
  EXPECT_EQ(cudaFree(memory), cudaSuccess);
}

TEST(GpuMemory, AWriteThroughAPointerDoesNotReachAGradient) {
  const Tensor x = make({3, 4}, f32);
  void* const pointer = x.raw_data();
  const Tensor weight = make_leaf({1, 1}, f32);
  const Tensor loss = sum(weight * x);
  EXPECT_EQ(cudaMemsetAsync(pointer, 0, 2 * sizeof(float), cuda::stream(device())), cudaSuccess);
  loss.backward();
  EXPECT_TRUE(holds(x, {0, 0}));
  EXPECT_TRUE(holds(weight.grad(), {3, 4}));
}

TEST(GpuMemory, APointerMustBeOnTheDeviceThatIsNamed) {
  const Tensor there = ones({4}, f32, device());
  EXPECT_TRUE(throws<DeviceError>([&] { from_blob(there.raw_data(), {4}, f32); }, {"from_blob: ", "is on cuda:0"}));
  std::vector<float> values(4);
  EXPECT_TRUE(throws<DeviceError>([&] { from_blob(values.data(), {4}, {.device = device()}); },
                                  {"from_blob: ", "cuda:0", "on no GPU"}));
}

TEST(GpuMemory, SeveralGpusWorkSideBySide) {
  if (Device::available().size() < 3) GTEST_SKIP() << "there is one GPU";
  const Device other = Device::cuda(1);
  for (const DType dtype : {f32, cf32, cf16}) {
    const auto split = [&](const Tensors& in) {
      const Device away = in[0].device().is_cpu() ? Device::cpu() : other;
      const Tensor features = convolve({in[0].to(away), in[1].to(away)});
      return features.to(in[0].device()) + zeros_like(features).to(in[0].device());
    };
    expect_as_on_cpu(split, {randn({2, 3, 6, 6}, dtype), randn({4, 3, 3, 3}, dtype)});
  }
  // The source's memory is handed out again at once.
  const Tensor moved = full({100}, 7, f32, device()).to(other);
  EXPECT_TRUE(holds(full({100}, 9, f32, device())[0], {9}));
  EXPECT_TRUE(holds(moved[0], {7}));

  int current = -1;
  EXPECT_EQ(cudaGetDevice(&current), cudaSuccess);
  EXPECT_EQ(current, 0);
  EXPECT_TRUE(throws<DeviceError>([&] { moved + placed(moved); }, {"cuda:0", "cuda:1", "to()"}));
  EXPECT_TRUE(throws<DeviceError>([&] { from_blob(moved.raw_data(), {1}, f32, {.device = device()}); }, {"on cuda:1"}));
  EXPECT_TRUE(throws<DeviceError>([&] { cuda::set_stream(device(), cuda::stream(other)); }, {"belong to cuda:0"}));
}

}  // namespace
}  // namespace argand::testing
