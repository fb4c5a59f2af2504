#include <argand/core/check.hpp>
#include <argand/io/audio/audio_container.hpp>
#include <argand/io/audio/wav_chunks.hpp>
#include <argand/io/foreign_format.hpp>

#include <ogg/ogg.h>

#include <memory>
#include <optional>

namespace argand::detail {
namespace {

/// Ogg states no length, and its decoders pass over a bad page. But pages are numbered, and the last is marked.
void check_ogg(const File& file, int64_t offset) {
  constexpr int64_t block = 65536;
  ogg_sync_state state;
  ogg_sync_init(&state);
  const std::unique_ptr<ogg_sync_state, int (*)(ogg_sync_state*)> sync(&state, ogg_sync_clear);
  std::optional<int> stream;
  int64_t last_number = 0;
  bool has_ended = false;
  for (int64_t position = offset;;) {
    ogg_page page;
    // It gives the size of a sound page, 0 if it needs more bytes, or minus the bytes that are no page.
    const int64_t size = ogg_sync_pageseek(sync.get(), &page);
    if (size == 0) {
      char* buffer = ogg_sync_buffer(sync.get(), block);
      if (buffer == nullptr) throw std::bad_alloc();
      const int64_t count = file.read(position, buffer, block);
      if (count == 0) break;
      ogg_sync_wrote(sync.get(), count);
      position += count;
    } else if (size > 0) {
      if (has_ended || (stream && *stream != ogg_page_serialno(&page))) {
        fail<FileError>(file.name(), "the Ogg file holds more than one stream; split it into one file for each");
      }
      if (stream && ogg_page_pageno(&page) != last_number + 1) break;
      stream = ogg_page_serialno(&page);
      last_number = ogg_page_pageno(&page);
      has_ended = ogg_page_eos(&page) != 0;
      offset += size;
    } else if (!has_ended) {  // after the end, a tag may follow
      break;
    }
  }
  if (has_ended) return;
  fail<FileError>(file.name(), "the file is truncated or corrupt: its Ogg stream breaks off at byte {}", offset);
}

/// The true length of a FLAC file shows only in decoding.
AudioLayout check_flac(const File& file, int64_t start) {
  // In the first block, these eight bytes hold the rate, the channels, the sample size and the length.
  const int64_t field = start + 18;
  const std::string bytes = file.read(field, 8);
  if (bytes.size() < 8) fail<FileError>(file.name(), "the file is truncated: it ends within its FLAC header");
  const std::uint64_t packed = decode_unsigned(bytes, true);
  if (const std::uint64_t bits = (packed >> 36 & 31) + 1; bits != 8 && bits != 16 && bits != 24) {
    fail<FileError>(
        file.name(),
        "this is {}-bit FLAC, but only 8, 16 and 24 bits are read; convert it to WAV, as with 'flac -d FILE'", bits);
  }
  constexpr std::uint64_t most_frames = (std::uint64_t{1} << 36) - 1;
  const std::uint64_t frames = packed & most_frames;
  if (frames == 0 || frames == most_frames) return {start};
  return {start, {field, encode_unsigned(packed + 1, 8, true)}, true};
}

/// Some programs put ID3 tags before any kind of audio.
int64_t tag_size(const File& file) {
  constexpr int most_tags = 16;
  int64_t total = 0;
  for (int tag = 0; tag < most_tags; ++tag) {
    const std::string header = file.read(total, 10);
    if (header.size() < 10 || !header.starts_with("ID3")) break;
    int64_t size = 0;
    for (const char digit : header.substr(6)) size = size << 7 | (digit & 0x7F);
    total += size + 10;
  }
  return total;
}

}  // namespace

AudioLayout check_audio_container(const File& file) {
  const int64_t start = tag_size(file);
  const std::string head = file.read(start, 12);
  const std::string magic = head.substr(0, 4);
  if ((magic == "RIFF" || magic == "RIFX" || magic == "RF64") && (head.size() < 12 || head.ends_with("WAVE"))) {
    return {start, check_wav(file, start)};
  }
  if (magic == "fLaC") return check_flac(file, start);
  if (magic != "OggS") {
    refuse_foreign_format(file);
    fail<FileError>(file.name(), "not a WAV, FLAC or Ogg file: it starts with {}", quoted_text(file.read(0, 12)));
  }
  check_ogg(file, start);
  return {start};
}

}  // namespace argand::detail
