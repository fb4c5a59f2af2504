// Which files the command may replace.
#include <argand/io/audio.hpp>
#include <argand/tests/cli/command.hpp>

namespace argand::testing {
namespace {

namespace fs = std::filesystem;

class Replacing : public Command {
 protected:
  Replacing() { write_recordings(300); }

  void TearDown() override {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder.path())) {
      EXPECT_FALSE(entry.path().filename().string().starts_with(".argand")) << entry.path();
    }
  }

  void write_sounds() const {
    create_directory(folder.path() / "data");
    for (const char* name : {"a.wav", "b.wav", "noise.wav"}) {
      write_audio(folder.path() / "data" / name, 100 * randn({6000}), 16000);
    }
  }

  const std::string train = "train amplifier --data . --device cpu --steps 1 ";
  const std::string predict = "predict net val_input.csv --device cpu ";
};

TEST_F(Replacing, ANamedFileNeedsForce) {
  write_sounds();
  ASSERT_TRUE(succeeds(train + "--save net"));
  const std::string on_sounds = " --data data --device cpu --steps 1 --output x.wav";
  for (const auto& [arguments, name] : {std::pair(train + "--save x.safetensors", "x.safetensors"),
                                        {train + "--plot x.svg", "x.svg"},
                                        {predict + "--output x.csv", "x.csv"},
                                        {"train vqvae" + on_sounds, "x.wav"},
                                        {"train denoise" + on_sounds, "x-after.wav"}}) {
    folder.write(name, "mine");
    EXPECT_TRUE(is_refused(arguments, {name, "exists", "--force"}));
    EXPECT_EQ(contents(name), "mine");
    const Outcome forced = run(arguments + " --force");
    EXPECT_EQ(forced.status, 0) << forced.err;
    EXPECT_TRUE(mentions(forced.out, {std::string(name) + " will be replaced"}));
    EXPECT_NE(contents(name), "mine");
  }
}

TEST_F(Replacing, TheResumedCheckpointAndTheDefaultPlotDoNot) {
  ASSERT_TRUE(succeeds(train + "--save net"));
  ASSERT_TRUE(succeeds(train + "--save other --plot /dev/null"));
  const std::string resume = "train amplifier --data . --device cpu --steps 2 --resume net ";
  EXPECT_TRUE(is_refused(resume + "--save other", {"other", "--force"}));
  const fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  permissions(folder.path() / "net", private_file);
  create_symlink("net", folder.path() / "link");
  const std::string plot = contents("amplifier.svg");
  ASSERT_TRUE(succeeds(resume + "--save ./link"));
  EXPECT_EQ(steps_done("net"), 2);
  EXPECT_TRUE(is_symlink(folder.path() / "link"));
  EXPECT_EQ(status(folder.path() / "net").permissions(), private_file);
  EXPECT_NE(contents("amplifier.svg"), plot);
}

TEST_F(Replacing, NotEvenForceReplacesWhatIsRead) {
  write_sounds();
  ASSERT_TRUE(succeeds(train + "--save net"));
  write_audio(folder.path() / "data/a.flac", zeros({100}), 16000);
  create_symlink("test_output.csv", folder.path() / "link.svg");
  create_hard_link(folder.path() / "net", folder.path() / "net.npy");
  for (const std::string& arguments :
       {train + "--save val_input.csv", train + "--plot link.svg", train + "--resume net --plot net",
        predict + "--output ./val_input.csv", predict + "--output net.npy",
        std::string("train digits --data data --plot data/../data/a.flac")}) {
    EXPECT_TRUE(is_refused(arguments + " --force", {"would replace a file that is read"})) << arguments;
  }
  EXPECT_TRUE(is_refused(train + "--plot both --save ./both --force", {"both", "also another result"}));
}

TEST_F(Replacing, ChosenNamesGiveWay) {
  write_sounds();
  const std::vector<std::string> names = {"val_input-predicted.csv", "vqvae.wav", "denoise-after.wav",
                                          "amplifier-interrupted.safetensors"};
  for (const std::string& name : names) folder.write(name, "mine");
  ASSERT_TRUE(succeeds(train + "--save net"));
  EXPECT_EQ(run(predict + "--json").last_line().at("output"), "val_input-predicted-2.csv");
  EXPECT_EQ(run(predict + "--json --force").last_line().at("output"), "val_input-predicted-3.csv");
  const std::string on_sounds = " --data data --device cpu --steps 1 --json --force";
  EXPECT_EQ(run("train vqvae" + on_sounds).last_line().at("output"), "vqvae-2.wav");
  // The recordings are in large units, and their reconstruction is not clipped.
  EXPECT_GT(max(abs(read_audio(folder.path() / "vqvae-2.wav").samples)).item<double>(), 1);
  const nlohmann::json denoise = run("train denoise" + on_sounds).last_line();
  EXPECT_EQ(denoise.at("before"), "denoise-before-2.wav");
  EXPECT_EQ(denoise.at("after"), "denoise-after-2.wav");
  const Outcome stopped = run_until("kill -TERM $!", "train amplifier --data . --device cpu --steps 1000000000");
  EXPECT_TRUE(mentions(stopped.err, {"--resume amplifier-interrupted-2.safetensors"}));
  EXPECT_GE(steps_done("amplifier-interrupted-2.safetensors"), 0);
  for (const std::string& name : names) EXPECT_EQ(contents(name), "mine");
}

TEST_F(Replacing, AFileThatAppearsDuringTheRunIsKept) {
  ASSERT_TRUE(succeeds(train + "--save resumed"));
  for (const auto& [flags, name] :
       {std::pair<std::string, std::string>("--save new", "new"), {"--resume resumed --save resumed", "resumed"}}) {
    const Outcome stopped = run_until("echo theirs >other; mv other " + name + "; kill -TERM $!",
                                      "train amplifier --data . --device cpu --steps 1000000000 " + flags);
    EXPECT_TRUE(mentions(stopped.err, {"another program has written " + name, "--resume " + name + "-2"}));
    EXPECT_EQ(contents(name), "theirs\n");
    EXPECT_GE(steps_done(name + "-2"), 0);
  }
}

}  // namespace
}  // namespace argand::testing
