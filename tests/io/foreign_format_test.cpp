#include <argand/io/audio.hpp>
#include <argand/io/iq.hpp>
#include <argand/io/npy.hpp>
#include <argand/io/safetensors.hpp>
#include <argand/tests/io/files.hpp>

namespace argand::testing {
namespace {

namespace fs = std::filesystem;

class ForeignFormats : public ::testing::Test {
 protected:
  /// A whole number of samples in every datatype.
  fs::path file(const std::string& name, std::string start) const {
    start.resize(256);
    return fresh_file(folder, name, start);
  }

  static void expect_all_readers_say(const fs::path& path, const std::vector<std::string>& phrases) {
    SCOPED_TRACE(path.filename().string());
    EXPECT_TRUE(throws<FileError>([&] { read_audio(path); }, phrases));
    EXPECT_TRUE(throws<FileError>([&] { read_iq(path); }, phrases));
    EXPECT_TRUE(throws<FileError>([&] { read_iq(path, {.datatype = "ci16"}); }, phrases));
    EXPECT_TRUE(throws<FileError>([&] { read_iq_table(path); }, phrases));
    EXPECT_TRUE(throws<FileError>([&] { read_npy(path); }, phrases));
    EXPECT_TRUE(throws<FileError>([&] { read_npz(path); }, phrases));
    EXPECT_TRUE(throws<FileError>([&] { read_safetensors(path); }, phrases));
    EXPECT_TRUE(throws<FileError>([&] { read_sigmf(path); }, phrases));
  }

  TemporaryFolder folder;
};

TEST_F(ForeignFormats, AreKnownByTheirFirstBytesUnderAnyName) {
  const std::string zip = "PK\3\4" + std::string(26, '\0');
  const std::map<std::string, std::vector<std::string>> starts = {
      {"MATLAB 5.0 MAT-file, Platform: GLNXA64", {"MATLAB", "scipy.io.loadmat"}},
      {"MATLAB 7.3 MAT-file, Platform: GLNXA64", {"MATLAB 7.3", "hdf5storage"}},
      {"\x89HDF\r\n\x1A\n", {"HDF5", "h5py"}},
      {"# Dimensions\n64 64 1 1\n", {"BART", "readcfl"}},
      {zip + "model/data.pkl", {"PyTorch", "safetensors.torch.save_file"}},
      {"\x80\2\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19", {"torch.save"}},
      {zip + "[Content_Types].xml", {"Excel", "CSV"}},
      {"FORM" + little(0, 4) + "AIFF", {"AIFF", "ffmpeg"}}};
  for (const auto& [start, phrases] : starts) {
    for (const char* name : {"a.bin", "a.cf32"}) expect_all_readers_say(file(name, start), phrases);
  }
}

TEST_F(ForeignFormats, WithoutASignatureAreKnownByTheirExtension) {
  expect_all_readers_say(file("version4.MAT", ""), {"MATLAB", "loadmat"});
  expect_all_readers_say(file("user_block.h5", ""), {"HDF5"});
  expect_all_readers_say(file("a.cfl", ""), {"BART", "readcfl"});
  expect_all_readers_say(file("a.pkl", "\x80\4"), {"pickled", "numpy.save"});
  expect_all_readers_say(file("a.mp3", "\xFF\xFB"), {"MP3", "ffmpeg"});
}

TEST_F(ForeignFormats, DoNotClaimFilesThatCanBeRead) {
  write_safetensors(folder.path() / "a.pt", {{"a", ones({1})}});
  EXPECT_EQ(read_safetensors(folder.path() / "a.pt").size(), 1);
  write_npy(folder.path() / "a.mat", ones({1}));
  EXPECT_TRUE(holds(read_npy(folder.path() / "a.mat"), {1}));
  EXPECT_TRUE(holds(read_iq_table(folder.write("ascii.mat", " 1.0e+00 2.0e+00\n")), {1.0 + 2i}));
  EXPECT_EQ(read_iq(file("a.cfl", ""), {.datatype = "cf32"}).numel(), 32);
}

TEST_F(ForeignFormats, NoHeaderIsReadAsRawSamples) {
  const Tensor x = full({8}, 0.5);
  const fs::path& at = folder.path();
  write_npy(at / "a.npy", x);
  write_npz(at / "a.npz", {{"x", x}});
  write_safetensors(at / "a.safetensors", {{"x", x}});
  for (const char* name : {"a.wav", "a.flac", "a.ogg"}) write_audio(at / name, x, 8000);
  for (const fs::directory_entry& entry : fs::directory_iterator(at)) {
    EXPECT_TRUE(throws<FileError>([&] { read_iq(entry, {.datatype = "ri8"}); }, {"not raw samples"})) << entry;
  }
  EXPECT_TRUE(equal(read_iq(at / "a.npy", {.sample_offset = 32, .datatype = "rf32"}), x));
}

TEST_F(ForeignFormats, FlacOfOtherSampleSizesIsNamed) {
  write_audio(folder.path() / "a.flac", zeros({8}), 8000, {AudioEncoding::pcm16});
  const std::string flac = read_file(folder.path() / "a.flac");
  for (const int bits : {12, 20, 32}) {
    const std::string size = little((bits - 1) >> 4, 1) + little((bits - 1) << 4, 1);
    const fs::path path = fresh_file(folder, "b.flac", patched(flac, 20, size));
    EXPECT_TRUE(throws<FileError>([&] { read_audio(path); }, {std::to_string(bits) + "-bit FLAC", "flac -d"}));
  }
}

}  // namespace
}  // namespace argand::testing
