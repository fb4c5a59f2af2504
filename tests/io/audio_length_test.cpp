#include <argand/io/audio.hpp>
#include <argand/tests/io/files.hpp>

namespace argand::testing {
namespace {

namespace fs = std::filesystem;

std::string chunk(const std::string& id, const std::string& contents) {
  return id + little(contents.size(), 4) + contents;
}

/// One channel of 8 bits.
std::string format() {
  return chunk("fmt ", little(1, 2) + little(1, 2) + little(8000, 4) + little(8000, 4) + little(1, 2) + little(8, 2));
}

/// As a recorder leaves it that last wrote its header after `stated` bytes.
std::string wav(std::uint64_t stated, const std::string& rest) {
  return "RIFF" + little(36 + stated, 4) + "WAVE" + format() + "data" + little(stated, 4) + rest;
}

std::string rf64(std::uint64_t wide, std::uint64_t narrow, const std::string& rest) {
  const std::string sizes = chunk("ds64", little(72 + wide, 8) + little(wide, 8) + little(wide, 8) + little(0, 4));
  return "RF64" + little(~0U, 4) + "WAVE" + sizes + format() + "data" + little(narrow, 4) + rest;
}

class AudioLength : public ::testing::Test {
 protected:
  fs::path file(const std::string& contents) const { return fresh_file(folder, "a", contents); }
  int64_t frames(const std::string& contents) const { return read_audio(file(contents)).samples.size(1); }
  static ::testing::AssertionResult refuses(const fs::path& path, const std::vector<std::string>& phrases) {
    return throws<FileError>([&] { read_audio(path); }, phrases);
  }

  TemporaryFolder folder;
  const std::string samples = std::string(2000, 'x');
};

TEST_F(AudioLength, AStaleSizeIsRefused) {
  for (const int stated : {2, 1000, 1998}) {
    EXPECT_TRUE(refuses(file(wav(stated, samples)), {"states " + std::to_string(stated), "2000 follow", "ffmpeg"}));
    EXPECT_TRUE(refuses(file(patched(wav(stated, samples), 4, little(2036, 4))), {"stale"}));
    EXPECT_TRUE(refuses(file(rf64(stated, ~0U, samples)), {"stale"}));
    EXPECT_TRUE(refuses(file(wav(stated, samples + chunk("LIST", "INFO"))), {"stale"}));
  }
  EXPECT_TRUE(refuses(file(wav(1000, std::string(2000, '\0'))), {"stale"}));
  EXPECT_TRUE(refuses(file(wav(1000, patched(samples, 1004, little(4, 4)))), {"stale"}));  // it looks like a chunk
  EXPECT_TRUE(refuses(file(wav(2000, samples) + wav(2000, samples)), {"4044 follow"}));
}

TEST_F(AudioLength, ASizeOfZeroIsReadToTheEnd) {
  for (const std::string& start : {std::string(), "abcd" + little(4, 4), std::string(600, '\0')}) {
    const std::string rest = patched(samples, 0, start);
    EXPECT_EQ(frames(wav(0, rest)), 2000);
    EXPECT_EQ(frames(patched(wav(0, rest), 4, little(0, 4))), 2000);
    for (const std::uint32_t narrow : {0U, 2000U, ~0U}) EXPECT_EQ(frames(rf64(0, narrow, rest)), 2000) << narrow;
  }
  EXPECT_EQ(frames(wav(0, std::string(10, '\0'))), 10);
  EXPECT_EQ(frames(rf64(1000, 2000, samples)), 2000);
  EXPECT_EQ(frames(rf64(2000, 1000, samples)), 2000);
}

TEST_F(AudioLength, ASizeThatWrappedIsRefused) {
  constexpr std::uint64_t wrap = std::uint64_t{1} << 32;
  for (const std::string& header : {wav(2000, ""), wav(0, ""), wav(~0U, ""), rf64(2000, ~0U, "")}) {
    const fs::path path = file(header);
    resize_file(path, header.size() + wrap + 2000);  // a hole, which takes no room
    EXPECT_TRUE(refuses(path, {"4294969296 follow", "rf64"}));
  }
  const std::string header = rf64(wrap + 2000, 2000, "");
  const fs::path path = file(header);
  resize_file(path, header.size() + wrap + 2000);
  EXPECT_EQ(read_audio(path, {.frame_offset = wrap + 1000}).samples.size(1), 1000);
}

TEST_F(AudioLength, ChunksTagsAndPaddingMayFollow) {
  const std::string list = chunk("LIST", "INFO");
  const std::string odd = chunk("note", "abc");
  const std::string zero(1, '\0');
  const std::string padded = odd + zero;
  for (const std::string& rest :
       {list, odd, padded, odd + list, padded + list, list + "TAG" + std::string(125, ' '),
        "ID3\3" + std::string(6, '\0'), "APETAGEX" + std::string(24, '\0'), std::string(100, '\0')}) {
    EXPECT_EQ(frames(wav(2000, samples + rest)), 2000);
    EXPECT_EQ(frames(rf64(2000, ~0U, samples + rest)), 2000);
  }
  for (const std::string& rest : {std::string(), zero, list, zero + list}) EXPECT_EQ(frames(wav(3, "abc" + rest)), 3);
  // The outer size confirms the chunk, so what comes after it is no sample.
  EXPECT_EQ(frames(patched(wav(2000, samples + list + "\xFFjunk"), 4, little(2048, 4))), 2000);
}

TEST_F(AudioLength, AStaleLengthOfFlacIsRefused) {
  write_audio(folder.path() / "a.flac", 0.5 * sin(0.1 * arange(10000, f32)), 8000);
  const std::string flac = read_file(folder.path() / "a.flac");
  for (const int stated : {100, 4096, 9999}) {
    const fs::path path = file(patched(flac, 24, little(stated >> 8, 1) + little(stated, 1)));
    EXPECT_TRUE(refuses(path, {"states " + std::to_string(stated) + " frames", "more follow"}));
  }
}

TEST_F(AudioLength, AnOggStreamBehindATagIsNotDropped) {
  write_audio(folder.path() / "a.ogg", zeros({100}), 8000);
  const std::string tagged = read_file(folder.path() / "a.ogg") + "TAG" + std::string(125, ' ');
  EXPECT_TRUE(refuses(file(tagged + tagged), {"more than one stream"}));
}

}  // namespace
}  // namespace argand::testing
