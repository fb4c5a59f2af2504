#include <argand/io/audio.hpp>
#include <argand/io/audio/audio_stream.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tensor/narrowing.hpp>

namespace argand {

using namespace detail;

namespace {

/// A header is taken at its word up to this many samples for each byte of the file. Only near-silence packs tighter.
constexpr int64_t plausible_samples_per_byte = 64;

class Decoder {
 public:
  Decoder(const InputFile& file, const AudioLayout& layout)
      : file_(file), stream_(file, layout), info_(stream_.info()), has_spare_frame_(layout.has_spare_frame) {
    if (has_spare_frame_) --info_.frames;
  }

  const SF_INFO& info() const { return info_; }
  /// False for a streamed FLAC file.
  bool states_length() const { return info().frames != SF_COUNT_MAX; }
  int64_t position() const { return position_; }

  /// Moves on by up to `frames`. Seeking is exact in WAV and FLAC only, so all else is decoded.
  void skip(int64_t frames) {
    const bool is_ogg = (info().format & SF_FORMAT_TYPEMASK) == SF_FORMAT_OGG;
    if (frames == 0 || is_ogg || info().seekable == 0 || !states_length() || frames >= info().frames) {
      decode(frames);
    } else if (position_ = sf_seek(stream_.get(), frames, SEEK_SET); position_ != frames) {
      fail<FileError>(file_.name(), "the file is truncated or corrupt: frame {} of {} cannot be found", frames,
                      info().frames);
    }
  }

  /// Decodes up to `frames` into `target`, [channels, frames], if there is one. Returns how many there were.
  int64_t decode(int64_t frames, const View& target = {}) {
    frames = std::min<int64_t>(frames, info().frames - position_);
    const int64_t channels = info().channels;
    std::vector<double> block(std::min(frames, stream_.block_frames()) * channels);
    int64_t done = 0;
    while (done < frames) {
      const int64_t count =
          sf_readf_double(stream_.get(), block.data(), std::min(frames - done, stream_.block_frames()));
      stream_.check();
      if (count <= 0) break;
      if (target) {
        require_fit(std::span(block).first(count * channels), position_ + done, target.dtype);
        kernels::copy(dense_view(block.data(), f64, {}, {channels, count}, {1, 0}), target.slice(1, done, count));
      }
      done += count;
    }
    position_ += done;
    if (done < frames && (states_length() || target)) {
      fail<FileError>(file_.name(), "the file is truncated or corrupt: it promises {} frames, but holds {}",
                      states_length() ? info().frames : position_ - done + frames, position_);
    }
    if (position_ == info().frames && std::exchange(has_spare_frame_, false)) require_end();
    return done;
  }

 private:
  void require_fit(std::span<const double> samples, int64_t first_frame, DType dtype) const {
    const std::optional<int64_t> index = find_overflow(samples, dtype);
    if (!index) return;
    fail<FileError>(file_.name(), "frame {} has {:g}, which is too large for {}; read it in a wider dtype",
                    first_frame + *index / info().channels, samples[*index], dtype);
  }

  /// An error of the decoder means nothing here, since a tag may follow the last frame.
  void require_end() const {
    std::vector<double> frame(info().channels);
    if (sf_readf_double(stream_.get(), frame.data(), 1) <= 0) return;
    fail<FileError>(file_.name(),
                    "the header states {} frames, but more follow; if a recorder left that length stale, recover all "
                    "samples with 'ffmpeg -i FILE x.flac'",
                    info().frames);
  }

  const InputFile& file_;
  AudioStream stream_;
  SF_INFO info_;
  bool has_spare_frame_;
  int64_t position_ = 0;
};

}  // namespace

Audio read_audio(const std::filesystem::path& path, const ReadAudioOptions& options) {
  if (!is_floating(options.dtype) || is_complex(options.dtype)) {
    fail<TypeError>("read_audio", "the dtype must be real and floating, not {}", options.dtype);
  }
  if (options.frame_offset < 0 || options.num_frames < -1) {
    fail("read_audio", "frame_offset must be 0 or more, and num_frames too or -1 for all, but they are {} and {}",
         options.frame_offset, options.num_frames);
  }
  const InputFile file(path);
  const AudioLayout layout = check_audio_container(file);
  std::unique_ptr<Decoder> decoder;
  const auto start = [&] {
    decoder = std::make_unique<Decoder>(file, layout);
    decoder->skip(options.frame_offset);
    if (decoder->position() < options.frame_offset) {
      fail("read_audio", "frame_offset is {}, but {} has only {} frames", options.frame_offset, file.name(),
           decoder->position());
    }
    return decoder->info();
  };

  const SF_INFO info = start();
  int64_t frames = info.frames - options.frame_offset;
  if (options.num_frames >= 0) frames = std::min(frames, options.num_frames);
  if (!decoder->states_length() || frames > plausible_samples_per_byte * file.size() / info.channels) {
    frames = decoder->decode(frames);  // only counts, so that memory goes to no frame that is not there
    start();
  }
  const Tensor samples = allocate("read_audio", {info.channels, frames}, options.dtype, {});
  decoder->decode(frames, view_of(samples));
  return {samples, info.samplerate};
}

}  // namespace argand
