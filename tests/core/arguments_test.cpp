// Calls to which C++ would give another meaning than PyTorch does must not compile. Each assertion also names a call
// that must, so that none holds because of a typing error.
#include <argand/io/audio.hpp>
#include <argand/io/batches.hpp>
#include <argand/io/iq.hpp>
#include <argand/io/npy.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

// A requires-expression may be false only inside a template.
#define ARGAND_TAKES(Type, ...) \
  ([]<class T = Type>() { return requires(const Tensor& x, Optimizer& optimizer, T n) { __VA_ARGS__; }; }())
#define ARGAND_TAKES_ONLY_INTEGERS(...)                                                     \
  static_assert(ARGAND_TAKES(int, __VA_ARGS__) && ARGAND_TAKES(std::size_t, __VA_ARGS__) && \
                !ARGAND_TAKES(double, __VA_ARGS__) && !ARGAND_TAKES(bool, __VA_ARGS__))

ARGAND_TAKES_ONLY_INTEGERS(arange(n, f32));
ARGAND_TAKES_ONLY_INTEGERS(randint(n, {2}));
ARGAND_TAKES_ONLY_INTEGERS(randint(0, n, {2}));
ARGAND_TAKES_ONLY_INTEGERS(x[n]);
ARGAND_TAKES_ONLY_INTEGERS(x.size(n));
ARGAND_TAKES_ONLY_INTEGERS(x.squeeze(n));
ARGAND_TAKES_ONLY_INTEGERS(x.unsqueeze(n));
ARGAND_TAKES_ONLY_INTEGERS(x.flatten(n));
ARGAND_TAKES_ONLY_INTEGERS(x.transpose(0, n));
ARGAND_TAKES_ONLY_INTEGERS(x.select(0, n));
ARGAND_TAKES_ONLY_INTEGERS(x.slice(0, 0, n));
ARGAND_TAKES_ONLY_INTEGERS(sum(x, n));
ARGAND_TAKES_ONLY_INTEGERS(max(x, n));
ARGAND_TAKES_ONLY_INTEGERS(min(x, n, {.keepdim = true}));
ARGAND_TAKES_ONLY_INTEGERS(argmax(x, n));
ARGAND_TAKES_ONLY_INTEGERS(argmin(x, n));
ARGAND_TAKES_ONLY_INTEGERS(softmax(x, n));
ARGAND_TAKES_ONLY_INTEGERS(log_softmax(x, n));
ARGAND_TAKES_ONLY_INTEGERS(complex_to_channels(x, n));
ARGAND_TAKES_ONLY_INTEGERS(channels_to_complex(x, n));
ARGAND_TAKES_ONLY_INTEGERS(cat({x, x}, n));
ARGAND_TAKES_ONLY_INTEGERS(stack({x, x}, n));
ARGAND_TAKES_ONLY_INTEGERS(gather(x, n, x));
ARGAND_TAKES_ONLY_INTEGERS(index_select(x, n, x));
ARGAND_TAKES_ONLY_INTEGERS(scatter(x, n, x, 1));
ARGAND_TAKES_ONLY_INTEGERS(scatter_add(x, n, x, x));
ARGAND_TAKES_ONLY_INTEGERS(scatter_reduce(x, n, x, x, ScatterReduction::sum));
ARGAND_TAKES_ONLY_INTEGERS(index_add(x, n, x, x));
ARGAND_TAKES_ONLY_INTEGERS(embedding(x, x, {.padding_idx = n}));
ARGAND_TAKES_ONLY_INTEGERS(group_norm(x, n));
ARGAND_TAKES_ONLY_INTEGERS(conv1d(x, x, x, {.padding = n}));
ARGAND_TAKES_ONLY_INTEGERS(fft(x, {.n = n}));
ARGAND_TAKES_ONLY_INTEGERS(stft(x, n));
ARGAND_TAKES_ONLY_INTEGERS(stft(x, 8, {.hop_length = n}));
ARGAND_TAKES_ONLY_INTEGERS(istft(x, n));
ARGAND_TAKES_ONLY_INTEGERS(inverse_spectrogram(x, n));
ARGAND_TAKES_ONLY_INTEGERS(spectrogram(x, {.win_length = n}));
ARGAND_TAKES_ONLY_INTEGERS(melscale_fbanks(9, 0, 8000, n, 16000));
ARGAND_TAKES_ONLY_INTEGERS(hann_window(n));
ARGAND_TAKES_ONLY_INTEGERS(hamming_window(n));
ARGAND_TAKES_ONLY_INTEGERS(blackman_window(n));
ARGAND_TAKES_ONLY_INTEGERS(bartlett_window(n));
ARGAND_TAKES_ONLY_INTEGERS(kaiser_window(n));
ARGAND_TAKES_ONLY_INTEGERS(windows(x, 4, n));
ARGAND_TAKES_ONLY_INTEGERS(write_audio("a.wav", x, n));
ARGAND_TAKES_ONLY_INTEGERS(Batches({x}, n));
ARGAND_TAKES_ONLY_INTEGERS(Dense(2, n));
ARGAND_TAKES_ONLY_INTEGERS(Dense(n, 2, {.bias = false}));
ARGAND_TAKES_ONLY_INTEGERS(Bilinear(2, 2, n));
ARGAND_TAKES_ONLY_INTEGERS(Embedding(n, 2));
ARGAND_TAKES_ONLY_INTEGERS(Conv1d(2, n, 3));
ARGAND_TAKES_ONLY_INTEGERS(ConvTranspose2d(n, 2, 3));
ARGAND_TAKES_ONLY_INTEGERS(SpectralConv1d(2, n, 3));
ARGAND_TAKES_ONLY_INTEGERS(BatchNorm1d(n));
ARGAND_TAKES_ONLY_INTEGERS(InstanceNorm1d(n));
ARGAND_TAKES_ONLY_INTEGERS(GroupNorm(n, 4));
ARGAND_TAKES_ONLY_INTEGERS(PReLU(n));
ARGAND_TAKES_ONLY_INTEGERS(CPReLU(n));
ARGAND_TAKES_ONLY_INTEGERS(ModReLU(n));
ARGAND_TAKES_ONLY_INTEGERS(Softmax(n));
ARGAND_TAKES_ONLY_INTEGERS(LogSoftmax(n));
ARGAND_TAKES_ONLY_INTEGERS(Transpose(0, n));
ARGAND_TAKES_ONLY_INTEGERS(ComplexToChannels(n));
ARGAND_TAKES_ONLY_INTEGERS(ChannelsToComplex(n));
ARGAND_TAKES_ONLY_INTEGERS(GRU(2, n));
ARGAND_TAKES_ONLY_INTEGERS(LSTM(2, n));
ARGAND_TAKES_ONLY_INTEGERS(MultiheadAttention(4, n));
ARGAND_TAKES_ONLY_INTEGERS(Sequential()[n]);
ARGAND_TAKES_ONLY_INTEGERS(StepLR(optimizer, n));
ARGAND_TAKES_ONLY_INTEGERS(CosineAnnealingLR(optimizer, n));
ARGAND_TAKES_ONLY_INTEGERS(OneCycleLR(optimizer, 0.1, n));
ARGAND_TAKES_ONLY_INTEGERS(optimizer.lr(n));
ARGAND_TAKES_ONLY_INTEGERS(optimizer.set_lr(0.1, n));
ARGAND_TAKES_ONLY_INTEGERS(optimizer.momentum(n));
ARGAND_TAKES_ONLY_INTEGERS(optimizer.set_momentum(0.1, n));

static_assert(ARGAND_TAKES(int, sum(x, {0, n})) && !ARGAND_TAKES(bool, sum(x, {0, n})));
static_assert(ARGAND_TAKES(double, dropout(x, n)) && !ARGAND_TAKES(bool, dropout(x, n)));
static_assert(ARGAND_TAKES(double, dropout2d(x, n)) && !ARGAND_TAKES(bool, dropout2d(x, n)));
static_assert(ARGAND_TAKES(double, Dropout(n)) && !ARGAND_TAKES(bool, Dropout(n)));
static_assert(ARGAND_TAKES(double, Dropout1d(n)) && !ARGAND_TAKES(bool, Dropout1d(n)));
static_assert(ARGAND_TAKES(double, ScaleFactors(2, n)) && !ARGAND_TAKES(bool, ScaleFactors(2, n)));

// Empty braces are not "all dimensions" or "to the end".
template <class T>
concept TakesEmptyBraces = requires(T x) { max(x, {}); } || requires(T x) { min(x, {}); } || requires(T x) {
  argmax(x, {});
} || requires(T x) { argmin(x, {}); } || requires(T x) { x.slice(0, 1, {}); };
static_assert(!TakesEmptyBraces<Tensor> && ARGAND_TAKES(int, max(x, {n})));

static_assert(ARGAND_TAKES(int, norm(x, {.dim = n})) && !ARGAND_TAKES(int, norm(x + n, {1})));
static_assert(ARGAND_TAKES(bool, var(x, 0, {.keepdim = n})) && !ARGAND_TAKES(bool, var(x + n, 0, {true})));
static_assert(ARGAND_TAKES(int, conv2d(x, x, x, {.stride = {n, n}})) && !ARGAND_TAKES(int, conv2d(x, x, x, {n, n})));

template <class Options>
concept TakesUnnamed = requires { Options{1}; } || requires { Options{true}; } || requires { Options{{}, 1}; };

template <class... Options>
constexpr bool need_names = ((std::is_aggregate_v<Options> && !TakesUnnamed<Options>) && ...);

static_assert(TakesUnnamed<ReduceOptions>, "its one option is PyTorch's next argument");
static_assert(
    need_names<LeakyReLUOptions, SoftplusOptions, ConvOptions, ConvTransposeOptions, FftOptions, FftnOptions,
               EmbeddingOptions, IndexAddOptions, InterpolateOptions, MelSpectrogramOptions, AvgPoolOptions,
               MaxPoolOptions, AdaptiveMaxPoolOptions, MaxUnpoolOptions, LPPoolOptions, RecurrentOptions, VarOptions,
               NormOptions, SpectrogramOptions, InverseSpectrogramOptions, StftOptions, IstftOptions, InitOptions>);
static_assert(need_names<PReLU::Options, MultiheadAttention::Options, Parallel::Options, Conv1d::Options,
                         ConvTranspose1d::Options, Embedding::Options, Flatten::Options, BatchNorm1d::Options,
                         InstanceNorm1d::Options, GroupNorm::Options, LayerNorm::Options, RMSNorm::Options,
                         GRU::Options, SignalStream::Options>);
static_assert(need_names<SGD::Options, Adam::Options, AdamW::Options, RMSprop::Options, SGD::Overrides, Adam::Overrides,
                         RMSprop::Overrides, StepLR::Options, CosineAnnealingLR::Options, OneCycleLR::Options,
                         GradScaler::Options, ClipGradNormOptions>);
static_assert(need_names<ReadAudioOptions, ReadIqOptions, ReadSigmfOptions, ReadNpzOptions>);

TEST(Arguments, AnOptionalIntegerIsSetAsAStandardOptionalIs) {
  FftOptions options{.n = std::optional(3)};
  EXPECT_EQ(fft(ones({8}), options).numel(), 3);
  options.n = std::size_t{5};
  const std::optional<int64_t> copy = options.n;
  EXPECT_EQ(copy, 5);
  options.n = std::nullopt;
  EXPECT_EQ(fft(ones({8}), options).numel(), 8);
  options.n = copy;
  options.n = {};
  EXPECT_FALSE(options.n.has_value());
}

}  // namespace
}  // namespace argand::testing
