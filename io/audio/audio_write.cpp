#include <argand/io/audio.hpp>
#include <argand/io/audio/audio_stream.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tensor/narrowing.hpp>

#include <cmath>

namespace argand {

using namespace detail;

namespace {

using enum AudioEncoding;

constexpr std::string_view op = "write_audio";

struct Encoding {
  std::string_view name;
  int subtype;
  int bits;
};

/// In the order of AudioEncoding.
constexpr std::array<Encoding, 7> encodings = {{{"pcm8", SF_FORMAT_PCM_S8, 8},
                                                {"pcm16", SF_FORMAT_PCM_16, 16},
                                                {"pcm24", SF_FORMAT_PCM_24, 24},
                                                {"pcm32", SF_FORMAT_PCM_32, 32},
                                                {"float32", SF_FORMAT_FLOAT, 32},
                                                {"float64", SF_FORMAT_DOUBLE, 64},
                                                {"vorbis", SF_FORMAT_VORBIS, 0}}};

const Encoding& describe(AudioEncoding encoding) { return encodings.at(static_cast<int>(encoding)); }

struct Container {
  std::string_view extension;
  int type;
  /// The range of encodings that it takes.
  AudioEncoding first, last, usual;
  int64_t most_channels;
  int64_t highest_rate;
};

constexpr std::array<Container, 3> containers = {{{".wav", SF_FORMAT_WAV, pcm8, float64, float32, 1024, 0x7FFFFFFF},
                                                  {".flac", SF_FORMAT_FLAC, pcm8, pcm24, pcm24, 8, 655350},
                                                  {".ogg", SF_FORMAT_OGG, vorbis, vorbis, vorbis, 255, 200000}}};

const Container& container_for(const std::filesystem::path& path) {
  const auto* found = std::ranges::find(containers, extension_of(path), &Container::extension);
  if (found == containers.end()) {
    fail(op, "the name must end in .wav, .flac or .ogg, but is {}", printable(path.string()));
  }
  return *found;
}

SF_INFO format_for(const Container& container, AudioEncoding encoding, const Shape& shape, int64_t sample_rate) {
  if (encoding < container.first || encoding > container.last) {
    fail(op, "a {} file cannot hold {}; its default encoding is {}", container.extension, describe(encoding).name,
         describe(container.usual).name);
  }
  if (shape[0] < 1 || shape[0] > container.most_channels) {
    fail(op, "a {} file holds 1 to {} channels, but the shape {} has {}; samples are [channels, frames]",
         container.extension, container.most_channels, shape, shape[0]);
  }
  if (shape[0] > 64 && shape[1] > 0 && shape[1] <= 8) {
    fail(op, "the shape {} looks like [frames, channels], but samples are [channels, frames]; transpose it", shape);
  }
  if (sample_rate < 1 || sample_rate > container.highest_rate) {
    fail(op, "the sample rate of a {} file is 1 to {} Hz, not {}", container.extension, container.highest_rate,
         sample_rate);
  }
  if (container.type == SF_FORMAT_FLAC && sample_rate > 0xFFFF && sample_rate % 10 != 0) {
    fail(op, "above 65535 Hz, the sample rate of a .flac file is a multiple of 10, not {}", sample_rate);
  }
  int type = container.type;
  int subtype = describe(encoding).subtype;
  if (type == SF_FORMAT_WAV) {
    if (encoding == pcm8) subtype = SF_FORMAT_PCM_U8;
    // Sizes from 2 GiB on overflow in some readers, and look like the placeholders of a streamed file.
    if (product(shape) * (describe(encoding).bits / 8) >= 0x7FFF0000) type = SF_FORMAT_RF64;
  }
  SF_INFO format{};
  format.samplerate = static_cast<int>(sample_rate);
  format.channels = static_cast<int>(shape[0]);
  format.format = type | subtype;
  return format;
}

/// libsndfile reads with a scale of 2^(bits - 1) but writes with one less, so we round to whole steps ourselves.
std::vector<int> quantized(const std::vector<double>& values, int bits) {
  const double scale = std::ldexp(1.0, bits - 1);
  const double step = std::ldexp(1.0, 32 - bits);
  std::vector<int> levels(values.size());
  std::ranges::transform(values, levels.begin(),
                         [&](double x) { return static_cast<int>(std::min(std::rint(x * scale), scale - 1) * step); });
  return levels;
}

/// `values` are interleaved.
void require_fit(const std::vector<double>& values, int64_t channels, int64_t first_frame, AudioEncoding encoding) {
  const auto refuse = [&](int64_t i, std::string_view remedy) {
    fail(op, "{} cannot hold {}, which is in channel {} at frame {}; {}", describe(encoding).name,
         std::isnan(values[i]) ? "NaN" : fmt::format("{}", values[i]), i % channels, first_frame + i / channels,
         remedy);
  };
  if (encoding == float64) return;
  if (encoding == float32) {
    if (const std::optional<int64_t> index = find_overflow(values, f32)) refuse(*index, "choose float64");
    return;
  }
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (std::abs(values[i]) <= 1) continue;
    refuse(i, "scale the signal to [-1, 1], clip it with clamp(x, -1, 1), or write a .wav file in float32");
  }
}

}  // namespace

void write_audio(const std::filesystem::path& path, const Tensor& samples, int64_t sample_rate,
                 const WriteAudioOptions& options) {
  const View& view = view_of(op, samples);
  require_real(op, view.dtype,
               "write real() or abs(), or I and Q as two channels with view_as_real(x).transpose(0, 1)");
  if (!is_floating(view.dtype)) {
    fail<TypeError>(op, "the samples must be floating, not {}; convert with to(f32) and scale to [-1, 1]", view.dtype);
  }
  if (view.rank() != 1 && view.rank() != 2) {
    fail(op, "the samples must be [frames] or [channels, frames], but have shape {}", view.shape);
  }
  const Tensor source = alias(samples, view.rank() == 1 ? view.unsqueeze(0) : view);
  const Container& container = container_for(path);
  const AudioEncoding encoding =
      options.encoding.value_or(container.usual == float32 && view.dtype == f64 ? float64 : container.usual);
  const SF_INFO format = format_for(container, encoding, source.shape(), sample_rate);
  const Tensor frames = source.to(Device::cpu()).transpose(0, 1);

  AtomicFile file(path);
  AudioStream stream(file, format);
  // That chunk holds the time, and the same samples should give the same file. RF64 starts without it.
  if ((format.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_WAV) {
    sf_command(stream.get(), SFC_SET_ADD_PEAK_CHUNK, nullptr, SF_FALSE);
  }
  // A FLAC file without frames would otherwise lack its header too.
  if (container.type == SF_FORMAT_FLAC) sf_command(stream.get(), SFC_UPDATE_HEADER_NOW, nullptr, 0);
  stream.check();
  for (int64_t first = 0; first < frames.size(0); first += stream.block_frames()) {
    const std::vector<double> block = frames.slice(0, first, first + stream.block_frames()).to_vector<double>();
    require_fit(block, format.channels, first, encoding);
    const int64_t count = std::ssize(block);
    const int64_t written = encoding <= pcm32
                                ? sf_write_int(stream.get(), quantized(block, describe(encoding).bits).data(), count)
                                : sf_write_double(stream.get(), block.data(), count);
    stream.check();
    if (written != count) fail<FileError>(file.name(), "the encoder stopped near frame {}", first);
  }
  stream.close();
  file.commit();
}

}  // namespace argand
