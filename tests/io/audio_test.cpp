#include <argand/io/audio.hpp>
#include <argand/tests/io/files.hpp>

namespace argand::testing {
namespace {

namespace fs = std::filesystem;
using enum AudioEncoding;

/// Two channels of 16 bits at 8 kHz.
std::string wav(std::uint32_t data_size, const std::string& rest, std::uint32_t riff_size) {
  return "RIFF" + little(riff_size, 4) + "WAVEfmt " + little(16, 4) + little(1, 2) + little(2, 2) + little(8000, 4) +
         little(32000, 4) + little(4, 2) + little(16, 2) + "data" + little(data_size, 4) + rest;
}

std::string two_frames() { return little(0x8000, 2) + little(0x4000, 2) + little(0x7FFF, 2) + little(0xFFFF, 2); }
const Numbers two_frames_values = {-1, 32767.0 / 32768, 0.5, -1.0 / 32768};

Tensor tones(int64_t frames) { return 0.5 * polar(1, 0.05 * arange(2 * frames, f32)).real().reshape({2, frames}); }

class AudioFile : public ::testing::Test {
 protected:
  fs::path path(const std::string& name) const { return folder.path() / name; }
  Tensor read(const std::string& file, const ReadAudioOptions& options = {}) const {
    return read_audio(fresh_file(folder, "x.audio", file), options).samples;
  }
  std::string encode(const std::string& name, const Tensor& samples, const WriteAudioOptions& options = {}) const {
    write_audio(path(name), samples, 8000, options);
    return read_file(path(name));
  }
  ::testing::AssertionResult refuses(const std::string& file, const std::string& phrase) const {
    return throws<FileError>([&] { read(file); }, {"x.audio", phrase});
  }

  TemporaryFolder folder;
};

TEST_F(AudioFile, WavIsReadAndWrittenByteForByte) {
  const std::string file = wav(8, two_frames(), 44);
  const Audio audio = read_audio(folder.write("a.wav", file));
  EXPECT_EQ(audio.sample_rate, 8000);
  EXPECT_EQ(audio.samples.dtype(), f32);
  EXPECT_EQ(audio.samples.shape(), Shape({2, 2}));
  EXPECT_TRUE(holds(audio.samples, two_frames_values));
  EXPECT_EQ(encode("b.WaV", audio.samples, {.encoding = pcm16}), file);
}

TEST_F(AudioFile, IntegerEncodingsRoundTripExactly) {
  for (const auto& [encoding, bits] : {std::pair{pcm8, 8}, {pcm16, 16}, {pcm24, 24}, {pcm32, 32}}) {
    for (const char* name : {"a.wav", "a.FLAC"}) {
      if (bits == 32 && name[2] == 'F') continue;
      SCOPED_TRACE(name + std::to_string(bits));
      const int64_t scale = int64_t{1} << (bits - 1);
      const Tensor levels = randint(2 * scale, {3, 7001}, {}, Generator(1)).to(f64) / scale - 1;
      EXPECT_TRUE(equal(read(encode(name, levels, {encoding}), {.dtype = f64}), levels));
      const double step = 1.0 / scale;
      const Tensor edges = make({1, -1, 0.6 * step, -0.4 * step}, f64);
      EXPECT_TRUE(holds(read(encode(name, edges, {encoding}), {.dtype = f64}), {1 - step, -1, step, 0}));
    }
  }
}

TEST_F(AudioFile, WavKeepsEveryDtypeAndLayout) {
  for (const DType dtype : {f16, bf16, f32, f64}) {
    const Tensor x = placed(3 * randn({40, 3}, f64)).to(dtype).requires_grad_().slice(0, 1, 40, 2).transpose(0, 1);
    EXPECT_TRUE(equal(placed(read(encode("a.wav", x), {.dtype = dtype})), x)) << dtype;
  }
  EXPECT_TRUE(holds(read(encode("a.wav", make({nan, inf, -2}, f32))), {nan, inf, -2}));
  EXPECT_FALSE(mentions(read_file(path("a.wav")), {"PEAK"}));
}

TEST_F(AudioFile, EveryFormatGivesAnyRangeOfFrames) {
  const Tensor x = tones(20000);
  for (const char* name : {"a.wav", "a.flac", "a.ogg"}) {
    SCOPED_TRACE(name);
    const std::string file = encode(name, x);
    const Tensor all = read(file);
    EXPECT_LT(relative_error(all, x), name[2] == 'o' ? 0.05 : 1e-6);
    for (const auto& [offset, count] : {std::pair{0, 5}, {4097, 9000}, {19990, 100}, {20000, 1}, {3, 0}}) {
      EXPECT_TRUE(
          equal(read(file, {.frame_offset = offset, .num_frames = count}), all.slice(1, offset, offset + count)))
          << offset;
    }
    EXPECT_TRUE(throws([&] { read(file, {.frame_offset = 20001}); }, {"20001", "20000 frames"}));
    EXPECT_EQ(read(encode(name, zeros({2, 0}))).shape(), Shape({2, 0}));
    EXPECT_TRUE(equal(read(encode(name, zeros({50000}))), zeros({1, 50000})));
  }
}

TEST_F(AudioFile, StreamedFilesAreReadToTheirEnd) {
  for (const std::uint32_t size : {0U, 0x7FFF0000U, 0x7FFFF000U, 0x7FFFFFFFU, 0x80000000U, 0xFFFFFFFFU}) {
    for (const std::uint32_t riff_size : {size, size + 36}) {
      EXPECT_TRUE(holds(read(wav(size, two_frames(), riff_size)), two_frames_values)) << size;
    }
  }
  for (const std::uint64_t size : {std::uint64_t{0}, std::uint64_t{8}, ~std::uint64_t{0}}) {
    const std::string sizes = "ds64" + little(28, 4) + little(0, 8) + little(size, 8) + little(0, 8) + little(0, 4);
    EXPECT_TRUE(holds(read(patched(wav(~0U, two_frames(), ~0U).insert(12, sizes), 0, "RF64")), two_frames_values));
  }
  EXPECT_EQ(read(wav(0, "LIST" + little(4, 4) + "INFO", 48)).shape(), Shape({2, 0}));

  const std::string flac = encode("a.flac", tones(9000));
  const std::string streamed = patched(flac, 22, little(0, 4));
  EXPECT_TRUE(equal(read(streamed), read(flac)));
  EXPECT_TRUE(equal(read(streamed, {.frame_offset = 5000, .num_frames = 8000}), read(flac, {.frame_offset = 5000})));
  EXPECT_TRUE(refuses(streamed.substr(0, streamed.size() - 100), "truncated"));
}

TEST_F(AudioFile, TagsAreSkipped) {
  const std::string before = "ID3" + little(3, 3) + little(0x14000000, 4) + std::string(20, '\0');
  const std::string after = "TAG" + std::string(125, ' ');
  for (const char* name : {"a.wav", "a.flac", "a.ogg"}) {
    const std::string file = encode(name, tones(5000));
    EXPECT_TRUE(equal(read(file + after), read(file))) << name;
    EXPECT_TRUE(equal(read(std::string(before).append(before).append(file)), read(file))) << name;
  }
}

TEST_F(AudioFile, TruncationIsNeverSilent) {
  for (const char* name : {"a.wav", "a.flac", "a.ogg"}) {
    const std::string file = encode(name, tones(5000));
    for (std::size_t size = 4; size < file.size(); size += size < 100 ? 1 : 397) {
      EXPECT_TRUE(refuses(file.substr(0, size), "truncated")) << name << size;
    }
    EXPECT_TRUE(refuses(file.substr(0, file.size() - 1), "truncated")) << name;
  }
  const std::string ogg = read_file(path("a.ogg"));
  EXPECT_TRUE(refuses(ogg.substr(0, ogg.rfind("OggS")), "truncated"));
  EXPECT_TRUE(refuses(ogg + ogg, "more than one stream"));
}

TEST_F(AudioFile, DamageInTheMiddleIsNeverSilent) {
  for (const char* name : {"a.flac", "a.ogg"}) {
    const std::string file = encode(name, 0.1 * randn({40000}, f32, {}, Generator(2)));
    for (std::size_t place = 500; place < file.size(); place += file.size() / 23) {
      EXPECT_TRUE(refuses(patched(file, place, little(~file[place], 1)), "corrupt")) << name << place;
    }
  }
  std::string ogg = read_file(path("a.ogg"));
  const std::size_t page = ogg.find("OggS", ogg.size() / 2);
  EXPECT_TRUE(refuses(ogg.erase(page, ogg.find("OggS", page + 1) - page), "breaks off"));
}

TEST_F(AudioFile, FalsePromisesGetNoMemory) {
  const std::string flac = patched(encode("a.flac", tones(100)), 22, little(~0U, 4));
  EXPECT_EQ(peak_bytes_of([&] { EXPECT_TRUE(refuses(flac, "promises 4294967295 frames, but holds 100")); }), 0);
  EXPECT_TRUE(refuses(wav(2000000000, two_frames(), 44), "promises 2000000000 bytes of samples, but 8"));
}

TEST_F(AudioFile, MutationsAreReadOrRefused) {
  std::mt19937 random(3);
  for (const char* name : {"a.wav", "a.flac", "a.ogg"}) {
    const std::string file = encode(name, tones(8));
    int refused = 0;
    for (int i = 0; i < 300; ++i) {
      try {
        EXPECT_LT(read(mutated(file, random)).numel(), 10000);
      } catch (const FileError&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 50) << name;
  }
}

TEST_F(AudioFile, ReadingRefusesBadArguments) {
  EXPECT_TRUE(refuses("", "empty"));
  EXPECT_TRUE(refuses("<html>\x1b[2J", "not a WAV, FLAC or Ogg file: it starts with '<html>\\x1b[2J'"));
  EXPECT_TRUE(throws<FileError>([&] { read_audio(path("no\n.wav")); }, {"no\\x0a.wav", "No such file"}));
  EXPECT_TRUE(throws<FileError>([&] { read_audio(folder.path()); }, {"folder"}));
  EXPECT_TRUE(throws([&] { read("", {.frame_offset = -1}); }, {"frame_offset", "-1"}));
  EXPECT_TRUE(throws([&] { read("", {.num_frames = -2}); }, {"num_frames", "-2"}));
  EXPECT_TRUE(throws<TypeError>([&] { read("", {.dtype = i32}); }, {"floating", "i32"}));
}

TEST_F(AudioFile, WritingRefusesBadArgumentsAndLeavesNothing) {
  const Tensor x = zeros({4});
  EXPECT_TRUE(throws<TypeError>([&] { encode("a.wav", x.to(cf16)); }, {"cf16", "real()", "two channels"}));
  EXPECT_TRUE(throws<TypeError>([&] { encode("a.wav", x.to(i32)); }, {"i32", "scale"}));
  EXPECT_TRUE(throws([&] { encode("a.wav", {}); }, {"undefined"}));
  EXPECT_TRUE(throws([&] { encode("a.wav", zeros({1, 1, 4})); }, {"[1, 1, 4]"}));
  EXPECT_TRUE(throws([&] { encode("a.wav", zeros({1000, 2})); }, {"[1000, 2]", "transpose"}));
  EXPECT_TRUE(throws([&] { encode("a.wav", zeros({8000, 2})); }, {"[8000, 2]", "[channels, frames]"}));
  EXPECT_TRUE(throws([&] { encode("a.wav", zeros({0, 2})); }, {"[0, 2]"}));
  EXPECT_TRUE(throws([&] { encode("a.mp3", x); }, {"a.mp3", ".flac"}));
  EXPECT_TRUE(throws([&] { encode("a.flac", x, {float32}); }, {".flac", "float32"}));
  EXPECT_TRUE(throws([&] { write_audio(path("a.wav"), x, 0); }, {"sample rate", "not 0"}));
  EXPECT_TRUE(throws([&] { write_audio(path("a.flac"), x, 70001); }, {"multiple of 10", "70001"}));
  const Tensor holed = zeros({2, 9000});
  holed[1][8500].fill_(nan);
  for (const char* name : {"a.flac", "a.ogg"}) {
    EXPECT_TRUE(throws([&] { encode(name, holed); }, {"NaN", "channel 1", "frame 8500"}));
  }
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST_F(AudioFile, RunningOutOfRoomKeepsTheOldFile) {
  for (const char* name : {"a.wav", "a.flac", "a.ogg"}) {
    check_running_out_of_room(name, [](const fs::path& target) { write_audio(target, tones(9000), 8000); });
  }
}

TEST_F(AudioFile, FolderIsSearchedInOrder) {
  EXPECT_TRUE(throws<FileError>([&] { read_audio_folder(path("none")); }, {"none", "No such file"}));
  for (const char* name : {"a", ".cache"}) fs::create_directory(path(name));
  for (const char* name : {"README", "._b.wav", ".cache/c.wav"}) folder.write(name, "junk");
  fs::create_directory_symlink("..", path("a/loop"));
  EXPECT_TRUE(throws<FileError>([&] { read_audio_folder(folder.path()); }, {"no audio files"}));

  encode("b.WAV", zeros({2}));
  encode("a/z.flac", zeros({2, 5}));
  encode("c.ogg", zeros({3}));
  const AudioFolder audio = read_audio_folder(folder.path(), {.dtype = f16});
  EXPECT_EQ(audio.paths, (std::vector{path("a/z.flac"), path("b.WAV"), path("c.ogg")}));
  EXPECT_EQ(audio.sample_rate, 8000);
  ASSERT_EQ(audio.samples.size(), 3);
  EXPECT_TRUE(equal(audio.samples[0], zeros({2, 5}, f16)));
  EXPECT_TRUE(equal(audio.samples[2], zeros({1, 3}, f16)));

  write_audio(path("d.wav"), zeros({1}), 16000);
  EXPECT_TRUE(throws<FileError>([&] { read_audio_folder(folder.path()); }, {"z.flac has 8000", "d.wav has 16000"}));
  folder.write("d.wav", "junk");
  EXPECT_TRUE(throws<FileError>([&] { read_audio_folder(folder.path()); }, {"d.wav", "not a WAV"}));
}

TEST(AudioData, WavVariantsMatchSciPy) {
  const fs::path folder = data_path("formats/wav");
  if (folder.empty()) GTEST_SKIP() << "ARGAND_DATA has no formats/wav";
  const auto read = [&](const std::string& name) {
    return read_audio(folder / ("test-" + name + ".wav"), {.dtype = f64}).samples;
  };
  EXPECT_TRUE(equal(read("44100Hz-be-1ch-4bytes"), read("44100Hz-le-1ch-4bytes")));
  EXPECT_TRUE(holds(read("44100Hz-le-1ch-4bytes")[0][100], {0.7007066360674798}));
  EXPECT_TRUE(equal(read("8000Hz-le-3ch-5S-24bit-rf64"), read("8000Hz-le-3ch-5S-24bit")));
  EXPECT_TRUE(holds(read("8000Hz-le-3ch-5S-24bit")[0], {-1, -0.5, 0, 0.5, 1 - 0x1p-23}));
  EXPECT_TRUE(holds(read("44100Hz-2ch-32bit-float-le")[0][100], {-0.01139765977859497}));
  EXPECT_TRUE(holds(read("48000Hz-2ch-64bit-float-le-wavex")[0][100], {-0.4000000059604645}));
  EXPECT_TRUE(holds(32768 * read("8000Hz-le-1ch-1byte-ulaw").slice(1, 0, 3), {0, 20860, 29052}));
  EXPECT_TRUE(holds(128 * read("8000Hz-le-2ch-1byteu")[1].slice(0, 0, 3), {8, 61, 90}));
}

TEST(AudioData, SpeechIsReadInFull) {
  const fs::path folder = data_path("speech");
  if (folder.empty()) GTEST_SKIP() << "ARGAND_DATA has no speech";
  const Tensor passage = read_audio(folder / "198-209-0000.ogg").samples;
  EXPECT_EQ(passage.shape(), Shape({1, 306717}));
  EXPECT_TRUE(holds(passage[0][100], {-0.0030038}, 1e-4));
  EXPECT_TRUE(throws<FileError>([&] { read_audio_folder(folder); }, {"22050", "noise-48k.wav has 48000"}));
}

}  // namespace
}  // namespace argand::testing
