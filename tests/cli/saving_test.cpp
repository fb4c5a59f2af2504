// What the command saves when a run is stopped, diverges, or loses its standard output.
#include <argand/tests/cli/command.hpp>

#include <csignal>

namespace argand::testing {
namespace {

using Saving = Command;

const std::string train = "train amplifier --data . --device cpu ";
const std::string endless = train + "--steps 1000000000 ";

TEST_F(Saving, SavesOnCtrlCAndResumes) {
  write_recordings(300);
  const Outcome stopped = run_until("kill -INT $!", train + "--steps 1000000000 --dtype f16 --seed 5");
  EXPECT_EQ(stopped.status, 130);
  const std::string saved = "amplifier-interrupted.safetensors";
  ASSERT_TRUE(mentions(stopped.err, {"stopped after step", "--resume " + saved}));
  const int steps = 2 + steps_done(saved);
  const Outcome resumed = run(train + "--json --save net --resume " + saved + " --steps " + std::to_string(steps));
  ASSERT_EQ(resumed.status, 0) << resumed.err;
  EXPECT_EQ(resumed.last_line().at("dtype"), "cf16");
  EXPECT_EQ(resumed.last_line().at("seed"), 5);
  const nlohmann::json finished = run(train + "--json --resume net").last_line();
  EXPECT_EQ(finished.at("steps"), steps);
  EXPECT_EQ(finished.at("test_nmse_db"), resumed.last_line().at("test_nmse_db"));

  EXPECT_TRUE(mentions(run(train + "--resume net --seed 6").err, {"--seed 5"}));
  EXPECT_TRUE(mentions(run(train + "--resume net --steps 1").err, {"--steps", "has done"}));
  EXPECT_TRUE(mentions(run("train digits --resume net").err, {"'amplifier', not of 'digits'"}));
  write_recordings(300);
  EXPECT_TRUE(mentions(run(train + "--resume net").err, {"300 samples", "the same --data"}));
}

TEST_F(Saving, AHangUpSavesEvenWithNowhereToPrint) {
  write_recordings(300);
  folder.write("mute.sh", R"(exec env --default-signal=HUP "$@" >/dev/full 2>/dev/full)");
  EXPECT_EQ(run_until("kill -HUP $!", endless + "--save net", "sh mute.sh").status, 128 + SIGHUP);
  EXPECT_TRUE(succeeds(train + "--resume net --steps " + std::to_string(steps_done("net") + 1)));
}

TEST_F(Saving, ARunWhoseFolderHasGoneIsSavedInTheWorkingFolder) {
  write_recordings(300);
  create_directory(folder.path() / "runs");
  const Outcome outcome = run_until("rm -r runs; kill -TERM $!", endless + "--save runs/net");
  EXPECT_EQ(outcome.status, 128 + SIGTERM);
  EXPECT_TRUE(mentions(outcome.err, {"runs/net", "--resume amplifier-interrupted.safetensors"}));
  EXPECT_GT(steps_done("amplifier-interrupted.safetensors"), 0);
}

TEST_F(Saving, TheDefaultPlotIsNotWrittenThroughALink) {
  write_recordings(300);
  folder.write("thesis.txt", "a year's work");
  create_symlink("thesis.txt", folder.path() / "amplifier.svg");
  ASSERT_TRUE(succeeds(train + "--steps 2"));
  EXPECT_EQ(contents("thesis.txt"), "a year's work");
  EXPECT_TRUE(has("amplifier-2.svg"));
}

TEST_F(Saving, AHangUpStaysIgnoredUnderNohup) {
  write_recordings(300);
  const Outcome outcome =
      run_until("grep SigIgn /proc/$!/status >ignored; kill -HUP $!; kill -TERM $!", endless, "nohup");
  EXPECT_EQ(outcome.status, 128 + SIGTERM);
  EXPECT_EQ(std::stoull(contents("ignored").substr(7), nullptr, 16) >> (SIGHUP - 1) & 1, 1);
}

TEST_F(Saving, ADivergedRunLeavesTheCheckpointAlone) {
  write_recordings(300);
  ASSERT_TRUE(succeeds(train + "--steps 2 --save good"));
  const auto metadata = read_safetensors_header(folder.path() / "good").metadata;
  const std::string good = contents("good");
  // The first is finite, and overflows in the next step. The second leaves the weights finite.
  for (const auto& [name, value] : {std::pair("linear.weight", 3e38), {"@optimizer.state.linear.weight.root", inf}}) {
    auto tensors = read_safetensors(folder.path() / "good");
    tensors.at(name).fill_(value);
    write_safetensors(folder.path() / "net", tensors, {metadata});
    const std::string before = contents("net");
    for (const std::string target : {"net", "good --force", "new"}) {
      const Outcome outcome = run(std::string(train).append("--resume net --steps 3 --save ").append(target));
      EXPECT_EQ(outcome.status, 1);
      EXPECT_TRUE(mentions(outcome.err, {"diverged", "after step 3"})) << name;
    }
    EXPECT_TRUE(contents("net") == before);
    EXPECT_TRUE(contents("good") == good);
    EXPECT_FALSE(has("new"));
  }
}

TEST_F(Saving, LostOutputIsAFailureThatCostsNoFile) {
  write_recordings(300);
  // The pipe's only reader is closed before the command starts.
  for (const auto& [redirection, cause] : {std::pair(">/dev/full", "No space left"),
                                           {">&-", "Bad file descriptor"},
                                           {"3<>pipe >pipe 3<&-", "Broken pipe"}}) {
    folder.write("redirect.sh", std::string(R"(rm -f pipe; mkfifo pipe; exec "$@" )") + redirection);
    remove(folder.path() / "net");
    remove(folder.path() / "amplifier.svg");
    for (const std::string& arguments :
         std::vector<std::string>{train + "--steps 2 --save net", "predict net val_input.csv --device cpu",
                                  "inspect net", "info", "--help"}) {
      const Outcome outcome = run(arguments, "sh redirect.sh");
      EXPECT_EQ(outcome.status, 1) << arguments << redirection;
      EXPECT_TRUE(mentions(outcome.err, {"cannot write to standard output", cause}));
    }
    EXPECT_EQ(steps_done("net"), 2);
    EXPECT_TRUE(has("amplifier.svg"));
  }
}

}  // namespace
}  // namespace argand::testing
