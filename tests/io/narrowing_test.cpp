#include <argand/io/audio.hpp>
#include <argand/io/checkpoint.hpp>
#include <argand/io/iq.hpp>
#include <argand/io/safetensors.hpp>
#include <argand/tests/io/files.hpp>

#include <cmath>

namespace argand::testing {
namespace {

namespace fs = std::filesystem;

class Narrowing : public ::testing::Test {
 protected:
  fs::path path(const std::string& name) const { return folder.path() / name; }

  /// Gives what a part of this dtype holds after loading `saved`.
  Tensor loaded(const Tensor& saved, DType dtype) const {
    write_safetensors(path("a"), {{"@x", saved}});
    Tensor part = zeros(saved.shape(), dtype);
    Checkpoint(Sequential{}).add("x", part).load(path("a"));
    return part;
  }

  TemporaryFolder folder;
};

TEST_F(Narrowing, ALoadThatWouldOverflowChangesNothing) {
  const Dense saved(200, 100);
  saved.weight().detach()[99][199].fill_(1e5);
  Checkpoint(saved).save(path("a"));
  const Dense net(200, 100, {.dtype = f16});
  const Tensor bias = net.bias().detach().clone();
  EXPECT_TRUE(throws<FileError>([&] { Checkpoint(net).load(path("a")); },
                                {"nothing was loaded", "'weight' holds 100000", "too large for f16"}));
  EXPECT_TRUE(equal(net.bias(), bias));
}

TEST_F(Narrowing, ALoadRefusesJustWhatRoundsToInfinity) {
  for (const auto& [dtype, largest, threshold] :
       {std::tuple{f16, 65504.0, 65520.0}, {bf16, 0x1.fep127, 0x1.ffp127}, {f32, 0x1.fffffep127, 0x1.ffffffp127}}) {
    SCOPED_TRACE(dtype);
    const DType real = dtype;
    const double edge = threshold;
    const Tensor fitting = tensor<double>({std::nextafter(edge, 0.0), -inf, nan});
    EXPECT_TRUE(holds(loaded(fitting, real), {largest, -inf, nan}));
    EXPECT_TRUE(throws<FileError>([&] { loaded(full({}, -edge, f64), real); }, {"too large"}));
    const Tensor imaginary = tensor<Number>({{inf, 0}, {0, edge}});
    EXPECT_TRUE(throws<FileError>([&] { loaded(imaginary, complex_dtype(real)); }, {"too large"}));
  }
  EXPECT_TRUE(throws<FileError>([&] { loaded(full({1}, 1e5, bf16), f16); }, {"too large for f16"}));
  EXPECT_EQ(loaded(zeros({0, 2}, cf64), cf16).numel(), 0);
}

TEST_F(Narrowing, ALoadRefusesIntegersThatDoNotFit) {
  EXPECT_TRUE(
      equal(loaded(tensor<int64_t>({-2147483648, 2147483647}), i32), tensor<int>({-2147483647 - 1, 2147483647})));
  EXPECT_TRUE(throws<FileError>([&] { loaded(tensor<int64_t>({2147483648}), i32); }, {"2147483648", "i32"}));
  EXPECT_TRUE(equal(loaded(tensor<int>({0, 1}), boolean), arange(2) > 0));
  EXPECT_TRUE(throws<FileError>([&] { loaded(tensor<int>({2}), boolean); }, {"holds 2"}));
}

TEST_F(Narrowing, SamplesAreNotReadAsInfinity) {
  const Tensor x = zeros({2, 20000}, f64);
  x[1][19000].fill_(1e5);
  x[0][19500].fill_(-1e300);
  write_audio(path("a.wav"), x, 8000);
  EXPECT_TRUE(throws<FileError>([&] { read_audio(path("a.wav"), {.frame_offset = 7, .dtype = f16}); },
                                {"frame 19000 has 100000", "f16"}));
  EXPECT_TRUE(throws<FileError>([&] { read_audio(path("a.wav")); }, {"frame 19500 has -1e+300", "f32"}));
  write_sigmf(path("a"), x * 1i);
  EXPECT_TRUE(throws<FileError>([&] { read_sigmf(path("a"), {.sample_offset = 7, .dtype = cf16}); },
                                {"sample 19000 has 100000", "cf16"}));
  write_iq(path("a.cf64"), x[0]);
  EXPECT_TRUE(throws<FileError>([&] { read_iq(path("a.cf64"), {.dtype = cf32}); }, {"sample 19500", "cf32"}));
}

TEST_F(Narrowing, SamplesAreNotWrittenAsInfinity) {
  const Tensor x = tensor<double>({0, 1e300});
  EXPECT_TRUE(throws([&] { write_audio(path("a.wav"), x, 8000, {AudioEncoding::float32}); }, {"frame 1", "float64"}));
  EXPECT_TRUE(throws([&] { write_iq(path("a.cf32"), x * 1i); }, {"sample 1 has 1e+300", "cf32_le"}));
  EXPECT_TRUE(throws([&] { write_iq(path("a.cf16"), full({1}, 1e5)); }, {"sample 0 has 100000", "cf16_le"}));
  EXPECT_TRUE(throws([&] { write_sigmf(path("a"), x, {.datatype = "rf32"}); }, {"sample 1", "rf32_le"}));
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST_F(Narrowing, NoAudioEncodingClips) {
  using enum AudioEncoding;
  const Tensor loud = 3 * sin(0.01 * arange(1000, f32));
  EXPECT_TRUE(throws([&] { write_audio(path("a.flac"), loud, 8000); }, {"pcm24 cannot hold 1.0", "frame 34", "clamp"}));
  for (const auto& choice : {std::pair{"a.wav", pcm8},
                             {"a.wav", pcm16},
                             {"a.wav", pcm24},
                             {"a.wav", pcm32},
                             {"a.flac", pcm16},
                             {"a.ogg", vorbis}}) {
    for (const double value : {1.0001, -1.0001, inf}) {
      const Tensor x = tensor<double>({1, -1, value});
      EXPECT_TRUE(throws([&] { write_audio(path(choice.first), x, 8000, {choice.second}); }, {"frame 2", "[-1, 1]"}));
    }
  }
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

}  // namespace
}  // namespace argand::testing
