// What --resume requires of the data, and of older checkpoints.
#include <argand/io/audio.hpp>
#include <argand/io/iq.hpp>
#include <argand/io/npy.hpp>
#include <argand/models/denoise.hpp>
#include <argand/tests/cli/command.hpp>

namespace argand::testing {
namespace {

namespace fs = std::filesystem;

class ResumedData : public Command {
 protected:
  ResumedData() { create_directory(data); }

  /// Changes each file in turn, in a way that keeps its amount and its level. The folder itself may move.
  void expect_changes_are_noticed(const std::string& model, const std::function<void(const fs::path&)>& change) const {
    const std::string train = "train " + model + " --device cpu --steps 1 ";
    ASSERT_TRUE(succeeds(train + "--data data --save net"));
    const fs::path moved = folder.path() / "moved";
    copy(data, moved);
    EXPECT_TRUE(succeeds(train + "--data moved --resume net"));
    for (const fs::directory_entry& original : fs::directory_iterator(data)) {
      const fs::path file = moved / original.path().filename();
      change(file);
      EXPECT_TRUE(is_refused(train + "--data moved --resume net", {"the data has changed"})) << file;
      copy(original.path(), file, fs::copy_options::overwrite_existing);
    }
  }

  void write_sounds(const std::vector<std::string>& names) const {
    for (const std::string& name : names) write_audio(data / name, 0.1 * randn({6000}), 16000);
  }

  static void invert_sound(const fs::path& file) { write_audio(file, -read_audio(file).samples, 16000); }

  std::map<std::string, std::string> first_release_metadata() const {
    std::map<std::string, std::string> metadata = read_safetensors_header(folder.path() / "net").metadata;
    EXPECT_EQ(metadata.erase("data_digest"), 1);
    return metadata;
  }

  const fs::path data = folder.path() / "data";
};

TEST_F(ResumedData, Amplifier) {
  for (const std::string split : {"train", "val", "test"}) {
    for (const char* side : {"_input.csv", "_output.csv"}) write_iq_table(data / (split + side), randn({300}, cf64));
  }
  expect_changes_are_noticed("amplifier", [](const fs::path& file) {
    const Tensor signal = read_iq_table(file);
    signal[299].copy_(-signal[299]);
    write_iq_table(file, signal);
  });
}

TEST_F(ResumedData, Darcy) {
  for (const auto& [split, points] : {std::pair("train_16", 16), {"test_16", 16}, {"test_32", 32}}) {
    for (const std::string side : {"_x.npy", "_y.npy"}) write_npy(data / (split + side), rand({2, points, points}));
  }
  expect_changes_are_noticed("darcy", [](const fs::path& file) { write_npy(file, read_npy(file).transpose(1, 2)); });
}

TEST_F(ResumedData, Digits) {
  write_sounds({"3_ann_0.wav", "4_ann_5.wav"});
  expect_changes_are_noticed("digits", invert_sound);
  rename(data / "4_ann_5.wav", data / "7_ann_5.wav");
  EXPECT_TRUE(is_refused("train digits --device cpu --data data --resume net", {"the data has changed"}));
}

TEST_F(ResumedData, VqVae) {
  write_sounds({"a.wav", "b.wav"});
  expect_changes_are_noticed("vqvae", invert_sound);
}

TEST_F(ResumedData, Denoise) {
  write_sounds({"a.wav", "b.wav", "noise.wav"});
  expect_changes_are_noticed("denoise", invert_sound);
}

TEST_F(ResumedData, ACheckpointWithoutADigestIsCheckedByAmountAndLevel) {
  write_recordings(300);
  const std::string train = "train amplifier --data . --device cpu ";
  ASSERT_TRUE(succeeds(train + "--steps 1 --save net"));
  write_safetensors(folder.path() / "old", read_safetensors(folder.path() / "net"), {first_release_metadata()});
  ASSERT_TRUE(succeeds(train + "--steps 2 --resume old --save new"));
  EXPECT_TRUE(read_safetensors_header(folder.path() / "new").metadata.contains("data_digest"));
  write_recordings(300);
  EXPECT_TRUE(is_refused(train + "--resume old", {"mean modulus", "the same --data"}));
}

TEST_F(ResumedData, TheFirstReleasesDenoiserKeepsItsSettings) {
  write_sounds({"a.wav", "b.wav", "noise.wav"});
  const std::string train = "train denoise --data data --device cpu ";
  ASSERT_TRUE(succeeds(train + "--steps 1 --save net"));
  const auto save = [&](const Checkpoint& state, int64_t /*done*/) {
    state.save(folder.path() / "old", {first_release_metadata()});
  };
  models::train_denoiser(models::load_denoise_data({data}), {.steps = 1, .between_steps = save},
                         {.n_fft = 1024, .fastest = 2});
  EXPECT_TRUE(succeeds(train + "--steps 2 --resume old --save old"));
  EXPECT_TRUE(succeeds("predict old data/a.wav --device cpu"));
}

}  // namespace
}  // namespace argand::testing
