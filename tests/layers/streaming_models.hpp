#pragma once

#include <argand/tests/support/testing.hpp>

namespace argand::testing {

struct StreamedModel {
  std::string name;
  Sequential net;
  /// Of the input, without time, which comes last at both ends.
  Shape shape;
};

/// Reads two steps back and one ahead, in a way that a stream cannot see.
struct GatedConv : Module {
  Conv1d conv;

  GatedConv(int64_t channels, DType dtype)
      : Module("GatedConv"),
        conv(register_module("conv",
                             Conv1d(channels, channels, 4, {.padding = Padding::asymmetric(2, 1), .dtype = dtype}))) {
    declare_streamable({.past = 2, .future = 1});
  }
  Tensor forward(const Tensor& x) const override { return conv(x) * sigmoid(abs(x)); }
};

/// Between them, these have every kind of stage. They take any multiple of 4 from 16 on as the length.
inline std::vector<StreamedModel> streamed_models(DType dtype, int64_t width) {
  const bool complex = is_complex(dtype);
  const DType real = real_dtype(dtype);
  const DType spectral = complex_dtype(dtype);
  const int64_t bins = complex ? 16 : 9;
  std::vector<StreamedModel> models = {
      {"convolutions",
       {Conv1d(2, width, 5, {.padding = causal, .dtype = dtype}), BatchNorm1d(width, {.dtype = dtype}),
        ModReLU(width, {.dtype = dtype}), Dropout(),
        Residual(Conv1d(width, width, 3, {.padding = causal, .dilation = 4, .groups = width, .dtype = dtype}), CTanh()),
        Conv1d(width, width, 7, {.padding = same, .padding_mode = PadMode::reflect, .dtype = dtype}),
        Residual(Conv1d(width, width, 4, {.stride = 2, .padding = 1, .dtype = dtype}), CGELU(),
                 ConvTranspose1d(width, width, 4, {.stride = 2, .padding = 1, .dtype = dtype})),
        GatedConv(width, dtype)},
       {1, 2}},
      {"pooling",
       {Parallel({.cat_dim = 1}, MaxPool1d(3, {.stride = 2, .padding = 1}), AvgPool1d(2),
                 AvgPool1d(4, {.stride = 2, .padding = 1, .count_include_pad = false})),
        Upsample({.scale_factor = 3}), LPPool1d(2, 5, {.stride = 2, .ceil_mode = true}), Softmax(1)},
       {2, 2}},
      {"recurrent",
       {Transpose(1, 2), Dense(2, width, {.dtype = dtype}),
        Residual(GRU(width, width, {.num_layers = 2, .batch_first = true, .dropout = 0.5, .dtype = dtype})),
        Transpose(0, 1), LSTM(width, 5, {.dtype = dtype}), LayerNorm(5, {.dtype = dtype}), Transpose(0, 1),
        Transpose(1, 2)},
       {2, 2}},
      {"state space",
       {Transpose(1, 2), LRU(2, width, {.r_max = 0.99, .batch_first = true, .dtype = dtype}), CTanh(), Transpose(0, 1),
        S4D(2, width, {.dtype = dtype}), Transpose(0, 1), Transpose(1, 2)},
       {2, 2}},
      {"spectral",
       {Spectrogram({.n_fft = 16, .hop_length = 4, .power = std::nullopt, .normalized = true}),
        Conv2d(1, 2, {3, 2}, {.padding = Padding::asymmetric({1, 1}, {1, 0}), .dtype = spectral}),
        Flatten({.start_dim = 1, .end_dim = 2}), ComplexToChannels(), ChannelsToComplex(),
        Conv1d(2 * bins, bins, 1, {.dtype = spectral}),
        InverseSpectrogram({.n_fft = 16, .hop_length = 4, .return_complex = complex})},
       {1, 1}},
      {"mel",
       {MelSpectrogram({.n_fft = 16, .win_length = 12, .hop_length = 3, .pad = 2, .n_mels = 3}), AmplitudeToDB(),
        Conv1d(3, 2, 2, {.dtype = real})},
       {2}},
  };
  for (StreamedModel& model : models) {
    model.net.to(device());
    model.net.eval();
  }
  return models;
}

inline Tensor random_signal(Shape shape, int64_t length, DType dtype) {
  shape.push_back(length);
  return randn(shape, dtype, device());
}

}  // namespace argand::testing
