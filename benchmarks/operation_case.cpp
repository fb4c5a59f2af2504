#include "case.hpp"
#include "tensor_files.hpp"
#include "toolbox_functions.hpp"

#include <argand/argand.hpp>
#include <argand/tensor/impl.hpp>

#include <nlohmann/json.hpp>

#include <array>
#include <optional>

namespace argand::benchmarks {
namespace {

using nlohmann::json;

Tensor channels_last(const Tensor& x) {
  Shape order = {0};
  Shape inverse = {0, x.dim() - 1};
  for (int dim = 2; dim < x.dim(); ++dim) {
    order.push_back(dim);
    inverse.push_back(dim - 1);
  }
  order.push_back(1);
  return x.permute(order).contiguous().permute(inverse);
}

class OperationCase final : public Case {
 public:
  OperationCase(const json& request, Device device)
      : device_(device),
        op_(request.at("op")),
        toolbox_(toolbox_function(op_)),
        kernel_(request.at("kernel")),
        stride_(request.at("stride")),
        padding_(request.at("padding")),
        dilation_(request.at("dilation")),
        groups_(request.at("groups")),
        transposed_(request.at("transposed")),
        backward_(request.at("backward")),
        cached_(request.at("cached")) {
    const std::string folder = request.at("folder");
    const std::vector<std::string> dtypes = request.at("dtypes");
    const auto arranged = [&](const Tensor& x) { return request.at("channels_last") ? channels_last(x) : x; };
    for (const auto& shape : request.at("shapes").get<std::vector<std::vector<int64_t>>>()) {
      const std::size_t i = inputs_.size();
      const Tensor operand = load(folder + "/input" + std::to_string(i), shape, parse_dtype(dtypes.at(i))).to(device);
      inputs_.push_back((i == 0 ? arranged(operand) : operand).requires_grad_(backward_));
    }
    if (op_ == "conv" || op_ == "dense") weight_ = inputs_[1].detach();
    if (op_ == "scatter_add") inputs_[2] = inputs_[2].real().to(i64);
    if (op_ == "mel") {
      mel_.emplace(MelSpectrogramOptions{.n_fft = 1024, .win_length = 600, .hop_length = 320, .f_min = 20});
      mel_->to(device);
    }
    if (op_ == "adam") {
      inputs_[0].set_grad(inputs_[1]);
      adam_ = std::make_unique<Adam>(std::vector{inputs_[0]}, Adam::Options{.lr = 0.1});
    }
    if (backward_) cotangent_ = arranged(load(folder + "/cotangent", forward().shape(), inputs_[0].dtype()).to(device));
  }

  Tensor run() override {
    Tensor y = forward();
    if (!backward_) return y;
    for (const Tensor& input : inputs_) input.set_grad({});
    y.backward(cotangent_);
    return y;
  }

  /// The output, then any gradients.
  std::vector<Tensor> results() override {
    // A weight's transform may be kept only once it has been asked for again.
    for (int i = 0; cached_ && i < 3; ++i) run();
    std::vector<Tensor> all = {run()};
    for (std::size_t i = 0; backward_ && i < inputs_.size(); ++i) all.push_back(inputs_[i].grad());
    return all;
  }

  json memory() override {
    if (toolbox_ == nullptr) return layer_memory();
    for (const Tensor& input : inputs_) input.set_grad({});
    reset_peak_memory(device_);
    const int64_t operands = memory_stats(device_).bytes_in_use;
    run();
    return {{"peak", memory_stats(device_).peak_bytes_in_use - operands}};
  }

 private:
  /// For a forward row of a layer: its input and output, and the workspace of each of its three passes.
  json layer_memory() {
    Tensor y;
    const auto workspace_of = [&](const auto& pass) {
      reset_peak_memory(device_);
      pass();
      const MemoryStats stats = memory_stats(device_);
      return stats.peak_bytes_in_use - stats.bytes_in_use;
    };
    const auto bytes_of = [](const Tensor& x) { return x.numel() * element_size(x.dtype()); };
    json bytes = {{"forward", workspace_of([&] { y = forward(); })}};
    bytes["activations"] = bytes_of(inputs_[0]) + bytes_of(y);
    // One gradient at a time, or the later one's result would hide the earlier one's workspace.
    for (const int i : {0, 1}) {
      inputs_[i].requires_grad_();
      y = forward();
      bytes[i == 0 ? "input_gradient" : "weight_gradient"] = workspace_of([&] { y.backward(y.detach()); });
      inputs_[i].requires_grad_(false).set_grad({});
    }
    return bytes;
  }

  Tensor forward() {
    // Counts a write, as an optimizer's step does, so that nothing computed from the weight outlasts a call.
    if (weight_.defined() && !cached_) detail::begin_write("benchmark", weight_);
    if (toolbox_ != nullptr) return toolbox_(inputs_);
    const Tensor& x = inputs_[0];
    if (op_ == "conv") return convolve(x, inputs_[1], inputs_[2]);
    if (op_ == "dense") return dense(x, inputs_[1], inputs_[2]);
    if (op_ == "fft") return fft(x);
    if (op_ == "rfft") return rfft(x);
    if (op_ == "scatter_add") return scatter_add(x, 0, inputs_[2], inputs_[1]);
    if (op_ == "meanpool") return avg_pool2d(x, kernel_, {.stride = stride_});
    if (op_ == "maxpool") return max_pool2d(x, kernel_, {.stride = stride_});
    if (op_ == "modrelu") return modrelu(x, inputs_[1].real());
    if (op_ == "whitening") {
      return batch_norm(x, {}, {}, {.weight = view_as_real(inputs_[1]), .bias = inputs_[2], .training = true});
    }
    if (mel_) return (*mel_)(x);
    if (!adam_) throw ValueError("there is no operation '" + op_ + "'");
    adam_->step();
    return x;
  }

  Tensor convolve(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
    if (transposed_) {
      const auto conv = std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}.at(x.dim() - 3);
      return conv(x, weight, bias, {.stride = stride_, .padding = padding_, .groups = groups_, .dilation = dilation_});
    }
    const auto conv = std::array{conv1d, conv2d, conv3d}.at(x.dim() - 3);
    return conv(x, weight, bias, {.stride = stride_, .padding = padding_, .dilation = dilation_, .groups = groups_});
  }

  Device device_;
  std::string op_;
  ToolboxFunction toolbox_;
  int64_t kernel_;
  int64_t stride_;
  int64_t padding_;
  int64_t dilation_;
  int64_t groups_;
  bool transposed_;
  bool backward_;
  bool cached_;
  std::vector<Tensor> inputs_;
  Tensor weight_;
  Tensor cotangent_;
  std::optional<MelSpectrogram> mel_;
  std::unique_ptr<Adam> adam_;
};

}  // namespace

std::unique_ptr<Case> operation_case(const json& request, Device device) {
  return std::make_unique<OperationCase>(request, device);
}

}  // namespace argand::benchmarks
