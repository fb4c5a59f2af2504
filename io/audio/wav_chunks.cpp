#include <argand/core/check.hpp>
#include <argand/io/audio/wav_chunks.hpp>

#include <algorithm>
#include <limits>

namespace argand::detail {
namespace {

constexpr int64_t chunk_header = 8;
constexpr int most_chunks = 10000;
constexpr std::uint64_t largest_size = std::numeric_limits<std::uint32_t>::max();

constexpr std::string_view remedy =
    "recover all samples with 'ffmpeg -ignore_length 1 -i FILE -c copy -rf64 auto x.wav'";

/// What programs that cannot seek back write for a size: 0, or nearly the largest signed or unsigned number.
bool is_placeholder(std::uint64_t size, int bytes) {
  if (bytes == 8) return size == 0 || size >= std::numeric_limits<int64_t>::max();
  return size == 0 || (size >= 0x7FFF0000 && size <= 0x80000000) || size >= 0xFFFF0000;
}

bool is_wav_magic(std::string_view id) { return id == "RIFF" || id == "RIFX" || id == "RF64"; }

bool is_chunk_id(std::string_view id) {
  return !is_wav_magic(id) && id != "data" && std::ranges::all_of(id, [](char c) { return c >= ' ' && c <= '~'; });
}

class WavChecker {
 public:
  WavChecker(const File& file, int64_t start)
      : file_(file),
        start_(start),
        magic_(file.read(start, 4)),
        stated_end_(start + chunk_header + static_cast<int64_t>(number_at(start + 4, 4))) {}

  Patch check() const {
    int64_t wide_size_field = 0;
    int64_t offset = start_ + 12;
    for (int i = 0; i < most_chunks && offset + chunk_header <= file_.size(); ++i) {
      const std::string id = file_.read(offset, 4);
      const std::uint64_t size = number_at(offset + 4, 4);
      offset += chunk_header;
      if (id == "ds64" && magic_ == "RF64" && size >= 16) wide_size_field = offset + 8;
      if (id == "data") {
        if (wide_size_field == 0) return checked_size(offset, size, offset - 4, 4);
        // A recorder may have brought just one of the two up to date. libsndfile reads only the wide one.
        const std::uint64_t promised = std::max(number_at(wide_size_field, 8), is_placeholder(size, 4) ? 0 : size);
        return checked_size(offset, promised, wide_size_field, 8);
      }
      offset += static_cast<int64_t>(size + size % 2);
    }
    fail<FileError>(file_.name(), "the file is truncated or corrupt: it has no 'data' chunk");
  }

 private:
  bool is_big_endian() const { return magic_ == "RIFX"; }
  std::uint64_t number_at(int64_t offset, int bytes) const {
    return decode_unsigned(file_.read(offset, bytes), is_big_endian());
  }

  /// The samples begin at `first`, and the `bytes` at `field` are to give their size.
  Patch checked_size(int64_t first, std::uint64_t promised, int64_t field, int bytes) const {
    const std::uint64_t present = file_.size() - first;
    if (promised <= present && only_metadata_follows(first, static_cast<int64_t>(promised))) {
      return {field, encode_unsigned(promised, bytes, is_big_endian())};
    }
    if (bytes == 4 && present > largest_size) {
      fail<FileError>(file_.name(),
                      "the header states {} bytes of samples, but {} follow, which is more than the 4 GiB that WAV can "
                      "describe without RF64; {}",
                      promised, present, remedy);
    }
    if (is_placeholder(promised, bytes)) return {field, encode_unsigned(present, bytes, is_big_endian())};
    if (promised > present) {
      fail<FileError>(file_.name(), "the file is truncated: its header promises {} bytes of samples, but {} follow",
                      promised, present);
    }
    fail<FileError>(file_.name(),
                    "the header states {} bytes of samples, but {} follow, and the rest is no chunk or tag; if a "
                    "recorder left that size stale, {}",
                    promised, present, remedy);
  }

  /// Whether whole chunks, and then perhaps a tag, lead from the end of the samples to the end of the file. Samples can
  /// look like the header of a chunk, but not like one that ends just there.
  bool only_metadata_follows(int64_t offset, int64_t size) const {
    for (int chunks = 0; chunks < most_chunks; ++chunks) {
      offset += size;
      // Some programs leave out the byte that pads a chunk to an even size.
      if (size % 2 == 1 && (offset + 1 == file_.size() || file_.read(offset, 1) == std::string(1, '\0'))) ++offset;
      if (offset == file_.size() || starts_tag(offset)) return true;
      if (size > 0 && is_padding(offset)) return true;
      const std::string id = file_.read(offset, 4);
      if (chunks > 0 && offset == stated_end_) return !is_wav_magic(id);
      if (offset + chunk_header > file_.size() || !is_chunk_id(id)) return false;
      size = static_cast<int64_t>(number_at(offset + 4, 4));
      offset += chunk_header;
    }
    return false;
  }

  /// Some programs fill the last sector with zeros.
  bool is_padding(int64_t offset) const {
    constexpr int64_t sector_bytes = 512;
    return offset < file_.size() && file_.size() - offset < sector_bytes &&
           file_.read(offset, sector_bytes).find_first_not_of('\0') == std::string::npos;
  }

  /// Tagging programs append ID3 and APE tags to any kind of audio.
  bool starts_tag(int64_t offset) const {
    constexpr int64_t id3v1_bytes = 128;
    const std::string start = file_.read(offset, 8);
    return (start.starts_with("TAG") && offset + id3v1_bytes == file_.size()) || start == "APETAGEX" ||
           (start.size() == 8 && start.starts_with("ID3") && start[3] >= 2 && start[3] <= 4 && start[4] == 0);
  }

  const File& file_;
  int64_t start_;
  std::string magic_;
  /// Where the outermost chunk says that it ends.
  int64_t stated_end_;
};

}  // namespace

Patch check_wav(const File& file, int64_t start) { return WavChecker(file, start).check(); }

}  // namespace argand::detail
