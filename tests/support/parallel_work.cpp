#include <argand/kernels/dispatch.hpp>
#include <argand/tests/support/parallel_work.hpp>

namespace argand::testing {

Tensor results_of_parallel_kernels() {
  const Generator generator(1);
  std::vector<Tensor> results;
  const auto keep = [&](const Tensor& x) {
    results.push_back(x.detach().real().flatten());
    if (is_complex(x.dtype())) results.push_back(x.detach().imag().flatten());
  };
  const auto run = [&](const Shape& first, const Shape& second, DType dtype,
                       const std::function<Tensor(const Tensor&, const Tensor&)>& op) {
    const Tensor a = randn(first, dtype, {}, generator).requires_grad_();
    const Tensor b = randn(second, dtype, {}, generator).requires_grad_();
    const Tensor y = op(a, b);
    y.backward(y.detach());
    for (const Tensor& result : {y, a.grad(), b.grad()}) keep(result);
  };
  for (const std::string& name : kernels::implementations(Device::cpu())) {
    const kernels::DispatchScope scope(name.substr(name.find('/') + 1));
    const DType dtype = name.ends_with("onednn") ? f32 : cf32;
    const int64_t groups = name.ends_with("depthwise") ? 8 : 1;
    if (name.starts_with("conv/")) {
      run({3, 8, 20, 20}, {8, 8 / groups, 3, 3}, dtype,
          [&](const Tensor& x, const Tensor& w) { return conv2d(x, w, {}, {.padding = 1, .groups = groups}); });
    } else if (name.starts_with("gemm/")) {
      run({32, 1024}, {1024, 32}, dtype, [](const Tensor& a, const Tensor& b) { return matmul(a, b); });
    }
  }
  run({4, 16, 2048}, {2048}, cf32, [](const Tensor& x, const Tensor& w) {
    return sum(max_pool1d(layer_norm(abs(fft(tanh(x * 0.25) * w)), {2048}), 2), 1);
  });
  return cat(results);
}

}  // namespace argand::testing
