#pragma once

#include <argand/io/audio/audio_container.hpp>

#include <sndfile.h>

#include <memory>

namespace argand::detail {

/// Runs libsndfile on one of our files. It goes through callbacks, since it drops some errors of its own reads and
/// writes.
class AudioStream {
 public:
  AudioStream(const InputFile& file, AudioLayout layout);
  AudioStream(AtomicFile& file, const SF_INFO& format);
  AudioStream(const AudioStream&) = delete;
  AudioStream& operator=(const AudioStream&) = delete;

  SNDFILE* get() const { return handle_.get(); }
  const SF_INFO& info() const { return info_; }
  /// How many frames to handle at a time.
  int64_t block_frames() const { return std::max(1, 16384 / info_.channels); }

  /// Throws if the last call on `get()` failed.
  void check() const;
  /// Writes what the encoder still holds.
  void close();

 private:
  void open();
  int64_t size() const { return file_.size() - layout_.start; }
  int64_t read(char* target, int64_t bytes);
  [[noreturn]] void fail_with(const char* reason) const;

  const File& file_;
  AtomicFile* output_ = nullptr;
  AudioLayout layout_{};
  /// Counts from the layout's start.
  int64_t position_ = 0;
  CallbackError error_;
  SF_INFO info_{};
  // This member comes last, since closing calls back.
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> handle_{nullptr, sf_close};
};

}  // namespace argand::detail
