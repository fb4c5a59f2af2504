#include <argand/core/check.hpp>
#include <argand/core/fork_safety.hpp>
#include <argand/io/audio/audio_stream.hpp>

#include <mutex>
#include <utility>

namespace argand::detail {

AudioStream::AudioStream(const InputFile& file, AudioLayout layout) : file_(file), layout_(std::move(layout)) {
  open();
}

AudioStream::AudioStream(AtomicFile& file, const SF_INFO& format) : file_(file), output_(&file), info_(format) {
  open();
}

void AudioStream::open() {
  static constexpr auto self = [](void* stream) -> AudioStream& { return *static_cast<AudioStream*>(stream); };
  SF_VIRTUAL_IO callbacks = {
      .get_filelen = [](void* stream) -> sf_count_t { return self(stream).size(); },
      .seek = [](sf_count_t offset, int whence, void* stream) -> sf_count_t {
        AudioStream& s = self(stream);
        const int64_t origin = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? s.position_ : s.size();
        int64_t position = 0;
        if (__builtin_add_overflow(origin, offset, &position) || position < 0) return -1;
        return s.position_ = position;
      },
      .read = [](void* target, sf_count_t bytes, void* stream) -> sf_count_t {
        return self(stream).error_.guard(0, [&] { return self(stream).read(static_cast<char*>(target), bytes); });
      },
      .write = [](const void* source, sf_count_t bytes, void* stream) -> sf_count_t {
        AudioStream& s = self(stream);
        // A failure is thrown later, and kept from libsndfile, whose Vorbis encoder leaks after a short write.
        return s.error_.guard(bytes, [&] {
          s.output_->write(std::exchange(s.position_, s.position_ + bytes), source, bytes);
          return bytes;
        });
      },
      .tell = [](void* stream) -> sf_count_t { return self(stream).position_; }};

  // libsndfile keeps the reason for a failed open in a global.
  static detail::ForkSafeMutex opening;
  const std::scoped_lock lock(opening);
  handle_.reset(sf_open_virtual(&callbacks, output_ != nullptr ? SFM_WRITE : SFM_READ, &info_, this));
  error_.rethrow();
  if (!handle_) fail_with(sf_strerror(nullptr));
}

int64_t AudioStream::read(char* target, int64_t bytes) {
  if (position_ >= size()) return 0;
  const int64_t offset = layout_.start + position_;
  const int64_t count = file_.read(offset, target, bytes);
  for (int64_t i = 0; i < std::ssize(layout_.patch.bytes); ++i) {
    const int64_t place = layout_.patch.offset + i - offset;
    if (place >= 0 && place < count) target[place] = layout_.patch.bytes[i];
  }
  position_ += count;
  return count;
}

void AudioStream::check() const {
  error_.rethrow();
  if (sf_error(get()) != SF_ERR_NO_ERROR) fail_with(sf_strerror(get()));
}

void AudioStream::close() {
  const int status = sf_close(handle_.release());
  error_.rethrow();
  if (status != SF_ERR_NO_ERROR) fail_with(sf_error_number(status));
}

void AudioStream::fail_with(const char* reason) const {
  fail<FileError>(
      file_.name(), "{}; libsndfile says: {}",
      output_ != nullptr ? "cannot encode the audio" : "the audio is truncated, corrupt or of an unknown kind",
      printable(reason));
}

}  // namespace argand::detail
