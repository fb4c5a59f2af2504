// Whole jobs, which these tests launch themselves, in the environment that CMakeLists.txt gives them.
#include <argand/distributed/mpi.hpp>
#include <argand/distributed/transfer.hpp>
#include <argand/io/safetensors.hpp>
#include <argand/tests/distributed/ranks.hpp>

#include <dlfcn.h>
#include <sys/wait.h>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <thread>

namespace argand::testing {
namespace {

const std::string command = "'" ARGAND_COMMAND "' ";
const std::string train = command + "train amplifier --data . --device cpu ";

/// A job that hangs ends with the status 124.
std::string on_ranks(int count, const std::string& program) {
  return "timeout 300 '" ARGAND_LAUNCHER "' -n " + std::to_string(count) + " " + program;
}

int occurrences(const std::string& text, const std::string& phrase) {
  int count = 0;
  for (auto at = text.find(phrase); at != std::string::npos; at = text.find(phrase, at + 1)) ++count;
  return count;
}

class Jobs : public ::testing::Test {
 protected:
  Jobs() {
    std::string table = "I,Q\n";
    for (const Number z : randn({330}, cf32, {}, Generator(0)).to_vector<Number>()) {
      table += std::to_string(z.real()) + "," + std::to_string(z.imag()) + "\n";
    }
    for (const std::string split : {"train", "val", "test"}) {
      folder.write(split + "_input.csv", table);
      folder.write(split + "_output.csv", table);
    }
  }

  /// Returns the exit status.
  int run(const std::string& line) {
    const int status = std::system(
        ("cd '" + folder.path().string() + "' && unset OMP_NUM_THREADS && " + line + " >out 2>err").c_str());
    out = read_file(folder.path() / "out");
    err = read_file(folder.path() / "err");
    return WEXITSTATUS(status);
  }

  ::testing::AssertionResult fails(const std::string& line, const std::vector<std::string>& phrases) {
    const int status = run(line);
    if (status == 0 || status == 124) return ::testing::AssertionFailure() << "the status is " << status << out << err;
    return mentions(out + err, phrases);
  }

  /// Trains on two ranks without end, and signals rank 1 once it catches SIGTERM, which it does from its first step on.
  /// `seconds` is then how long the job lived on.
  std::string signalled(const std::string& signal, const std::string& flags) const {
    folder.write("note-pid.sh", R"(echo $$ >new-pid; mv new-pid pid; exec "$@")");
    folder.write("signal.sh", R"sh(signal=$1; shift; "$@" &
        until [ -e pid ] && grep -q '^SigCgt:.*[4-7c-f]...$' /proc/$(cat pid)/status; do kill -0 $! || exit; sleep 0.05; done
        sleep 0.2; start=$(date +%s); kill -$signal $(cat pid); wait $!; status=$?
        echo $(($(date +%s) - start)) >seconds; exit $status)sh");
    const std::string endless = train + "--steps 1000000000 " + flags;
    return "sh signal.sh " + signal + " " + on_ranks(1, endless + " : -n 1 sh note-pid.sh " + endless);
  }

  nlohmann::json results() const { return nlohmann::json::parse(out.substr(out.rfind('\n', out.size() - 2) + 1)); }

  int steps_done(const std::string& checkpoint) const {
    return std::stoi(read_safetensors_header(folder.path() / checkpoint).metadata.at("steps_done"));
  }

  /// One of the tests at the end of this file, on two ranks.
  static std::string scenario(const std::string& name) {
    return on_ranks(2, "'" + std::filesystem::read_symlink("/proc/self/exe").string() +
                           "' --gtest_color=no --gtest_also_run_disabled_tests --gtest_filter='*Scenario.DISABLED_'" +
                           name);
  }

  TemporaryFolder folder;
  std::string out;
  std::string err;
};

TEST_F(Jobs, Rank0AloneReportsWhatOneProcessWould) {
  // The loader's log shows what a process opens.
  ASSERT_EQ(run("LD_DEBUG=files " + train + "--steps 20 --json"), 0) << err;
  EXPECT_EQ(occurrences(err, "libmpi") + occurrences(err, "libnccl"), 0);
  EXPECT_GT(occurrences(err, "libc.so"), 0);
  const nlohmann::json alone = results();
  EXPECT_EQ(alone.at("ranks"), 1);

  ASSERT_EQ(run(on_ranks(2, train + "--steps 20 --json")), 0) << err;
  EXPECT_EQ(results().at("ranks"), 2);
  EXPECT_NEAR(results().at("test_nmse_db"), alone.at("test_nmse_db"), 1e-3);
  EXPECT_EQ(occurrences(out, "Training on"), 1);
  EXPECT_EQ(occurrences(out, "test_nmse_db"), 1);
  if (std::getenv("OMP_NUM_THREADS") == nullptr) {
    EXPECT_TRUE(mentions(out, {"as 2 ranks of " + std::to_string(std::max(1, num_threads() / 2)) + " thread"}));
  }
}

TEST_F(Jobs, EveryModelTrainsWithNoOtherFlag) {
  for (const std::string model : {"darcy", "denoise", "digits", "vqvae"}) {
    // Rank 1 works in a folder of its own, where it must leave nothing.
    const std::string program = std::string(command).append("train ").append(model).append(" --steps 1 --json");
    create_directory(folder.path() / "other");
    ASSERT_EQ(run(on_ranks(1, std::string(program).append(" : -n 1 -wdir other ").append(program))), 0) << err;
    EXPECT_EQ(results().at("ranks"), 2);
    EXPECT_EQ(occurrences(out, "Training on"), 1);
    EXPECT_TRUE(exists(folder.path() / (model + ".svg")));
    EXPECT_TRUE(is_empty(folder.path() / "other")) << model;
  }
}

TEST_F(Jobs, AKilledRankEndsTheJobWhichResumesOnOtherRanks) {
  ASSERT_EQ(run("OMP_NUM_THREADS=2 " + on_ranks(2, train + "--steps 5 --dtype cf16 --save net")), 0) << err;
  EXPECT_TRUE(mentions(out, {"as 2 ranks of 2 threads"}));
  EXPECT_TRUE(fails(signalled("KILL", "--resume net --save net"), {}));
  EXPECT_LE(std::stoi(read_file(folder.path() / "seconds")), 10);

  const std::string resume = train + "--resume net --json --steps " + std::to_string(steps_done("net") + 5);
  ASSERT_EQ(run(on_ranks(3, resume)), 0) << err;
  EXPECT_TRUE(mentions(out, {"Resuming after step"}));
  const nlohmann::json three = results();
  ASSERT_EQ(run(resume), 0) << err;
  EXPECT_EQ(three.at("ranks"), 3);
  EXPECT_NEAR(three.at("test_nmse_db"), results().at("test_nmse_db"), 0.05);
}

TEST_F(Jobs, ASignalToOneRankSavesTheRun) {
  EXPECT_TRUE(fails(signalled("TERM", "--save net"), {"--resume net"}));
  EXPECT_EQ(occurrences(err, "stopped after step " + std::to_string(steps_done("net")) + " of"), 1) << err;
}

TEST_F(Jobs, AnErrorIsPrintedOnce) {
  for (const auto& [flags, phrase] :
       std::map<std::string, std::string>{{"--resume nothing", "nothing"},
                                          {"--plot nowhere/plot.svg", "argand: --plot"},
                                          {": -n 1 " + train + "--resume nothing", "argand: rank 2: "},
                                          {": -n 1 " + train + "--seed 1", "'seed' is 0 on rank 0, but 1 on rank 2"}}) {
    EXPECT_TRUE(fails("OMPI_MCA_odls_base_sigkill_timeout=0 " + on_ranks(2, train + flags), {phrase}));
    EXPECT_EQ(occurrences(err, "argand: "), 1) << err;
  }
}

TEST_F(Jobs, ARankThatLeavesDoesNotHangTheOthers) {
  EXPECT_EQ(run(scenario("ARankEndsEarly")), 0) << out << err;
  EXPECT_EQ(occurrences(out, "[  PASSED  ] 1 test"), 2);
  EXPECT_TRUE(fails("OMPI_MCA_odls_base_sigkill_timeout=0 " + scenario("ABackwardPassFails"), {"[  PASSED  ] 1 test"}));
}

TEST_F(Jobs, TheProgramMayStartAndEndMpi) {
  for (const char* name : {"TheProgramEndsMpi", "TheProgramStartsAndEndsMpi"}) {
    EXPECT_EQ(run(scenario(name)), 0) << out << err;
    EXPECT_EQ(occurrences(out, "[  PASSED  ] 1 test"), 2) << name;
  }
}

TEST_F(Jobs, BackwardPassesThatPartWaysEndTheJob) {
  EXPECT_TRUE(fails("OMPI_MCA_odls_base_sigkill_timeout=0 " + scenario("OneRankAloneUsesAGatheredResult"),
                    {"[  PASSED  ] 1 test"}));
  EXPECT_EQ(occurrences(out, "FAILED"), 0) << out;
}

TEST_F(Jobs, ARankThatStallsEndsTheJob) {
  const std::string at_once = "OMPI_MCA_odls_base_sigkill_timeout=0 ";
  for (const auto& [name, call] : {std::pair("StallsBeforeABarrier", "`barrier`"),
                                   {"StallsInATransfer", "`the transfer of a sum`"},
                                   {"StallsInABackwardPass", "`backward to its end`"},
                                   {"StallsAtTheEnd", "`the end of the program`"}}) {
    EXPECT_TRUE(fails(at_once + scenario(name), {"timed out after 0.2 s", call}));
  }
  const std::string never_starts = " : -n 1 sleep 600";
  EXPECT_TRUE(fails(at_once + "ARGAND_RANK_TIMEOUT=0.3 " + on_ranks(1, train + never_starts),
                    {"timed out after 0.3 s", "`the start of MPI`"}));
  EXPECT_TRUE(fails(at_once + "ARGAND_RANK_TIMEOUT=inf " + on_ranks(1, train + "--timeout 0.1" + never_starts),
                    {"timed out after 0.1 s"}));
  EXPECT_TRUE(fails(at_once + "ARGAND_RANK_TIMEOUT=30min " + on_ranks(2, train), {"number of seconds", "'30min'"}));
}

TEST_F(Jobs, OtherThreadsNeedMpisConsent) {
  for (const char* name : {"AnotherThreadCalls", "AnotherThreadCallsAfterMpiInit"}) {
    EXPECT_EQ(run(scenario(name)), 0) << out << err;
    EXPECT_EQ(occurrences(out, "[  PASSED  ] 1 test"), 2) << name;
  }
}

TEST_F(Jobs, TheRanksKeepFilesAndCompareTheirData) {
  const std::string at_once = "OMPI_MCA_odls_base_sigkill_timeout=0 ";
  folder.write("net", "mine");
  EXPECT_TRUE(fails(at_once + on_ranks(2, train + "--save net"), {"'net' exists"}));
  EXPECT_EQ(occurrences(err, "argand: "), 1) << err;
  EXPECT_EQ(read_file(folder.path() / "net"), "mine");

  ASSERT_EQ(run("mkdir other && cp *.csv other && sed -i '$s/.*/1,1/' other/train_input.csv"), 0);
  EXPECT_TRUE(fails(at_once + on_ranks(1, train + ": -n 1 -wdir other " + train), {"'data_digest' is"}));
}

TEST_F(Jobs, ALauncherThatMpiDoesNotKnowIsAnError) {
  EXPECT_TRUE(fails("SLURM_STEP_NUM_TASKS=4 OMPI_MCA_ess_singleton_isolated=1 " + train, {"started 4 ranks", "alone"}));
}

using Scenario = OnRanks;

TEST_F(Scenario, DISABLED_ARankEndsEarly) {
  if (rank == 1) return;
  for (int i = 0; i < 2; ++i) {
    EXPECT_TRUE(throws<DistributedError>([&] { world.barrier(); }, {"barrier: rank 1 has ended its program"}));
  }
}

/// Rank 1 does so early.
void end_mpi(detail::Mpi& mpi) {
  const Communicator world = Communicator::world();
  if (world.rank() == 0) {
    EXPECT_TRUE(throws<DistributedError>([&] { world.barrier(); }, {"rank 1 has ended its program"}));
  }
  mpi.finalize();
  EXPECT_TRUE(throws<DistributedError>([&] { world.barrier(); }, {"barrier: MPI has ended"}));
}

TEST_F(Scenario, DISABLED_TheProgramEndsMpi) { end_mpi(*detail::Mpi::start()); }
// Without the fixture, which would start MPI.
TEST(EarlyScenario, DISABLED_TheProgramStartsAndEndsMpi) { end_mpi(*detail::Mpi::start()); }

/// Rank 1 stays alive, and does not return before the job has ended.
void stall_rank_1(int rank) {
  Communicator::set_timeout(0.2);
  if (rank == 1) std::this_thread::sleep_for(std::chrono::hours(1));
}

TEST_F(Scenario, DISABLED_StallsBeforeABarrier) {
  stall_rank_1(rank);
  world.barrier();
}

TEST_F(Scenario, DISABLED_StallsInATransfer) {
  stall_rank_1(rank);
  detail::Transfer(*detail::World::of(world)).all_reduce(ones({4}), 1);
}

TEST_F(Scenario, DISABLED_StallsInABackwardPass) {
  const Tensor y = DistributedDataParallel(Dense(2, 1))(ones({1, 2}));
  const auto stall = [&](const Backward& back) {
    stall_rank_1(rank);
    return Gradients{back.grad()};
  };
  sum(record_op("stall", y, {y}, {}, stall)).backward();
}

TEST_F(Scenario, DISABLED_StallsAtTheEnd) { stall_rank_1(rank); }

TEST_F(Scenario, DISABLED_AnotherThreadCalls) {
  std::thread([&] { EXPECT_NO_THROW(world.barrier()); }).join();
}

TEST(EarlyScenario, DISABLED_AnotherThreadCallsAfterMpiInit) {
  void* const library = dlopen(ARGAND_MPI_LIBRARY, RTLD_LAZY | RTLD_GLOBAL);
  ASSERT_NE(library, nullptr);
  ASSERT_EQ(reinterpret_cast<int (*)(int*, char***)>(dlsym(library, "MPI_Init"))(nullptr, nullptr), 0);
  const Communicator world = Communicator::world();
  std::thread([&] {
    EXPECT_TRUE(throws<DistributedError>([&] { world.barrier(); }, {"barrier: MPI grants", "MPI_THREAD_SERIALIZED"}));
  }).join();
  world.barrier();
  detail::Mpi::start()->finalize();
}

TEST_F(Scenario, DISABLED_ABackwardPassFails) {
  const Tensor x = ones({1, 2});
  const Tensor loss = sum(DistributedDataParallel(Dense(2, 1))(x));
  if (rank == 1) x.fill_(2);
  // Rank 0 waits in this pass until rank 1 ends the job.
  EXPECT_TRUE(throws<GradientError>([&] { loss.backward(); }, {"overwritten"}));
  EXPECT_TRUE(throws<DistributedError>([&] { world.barrier(); }, {"out of step"}));
}

TEST_F(Scenario, DISABLED_OneRankAloneUsesAGatheredResult) {
  const Tensor own = DistributedDataParallel(Dense(2, 1))(ones({1, 2}));
  const Tensor all = world.all_gather(own);
  // Rank 0 waits for the cotangents of rank 1, which waits for the gradients of rank 0.
  EXPECT_TRUE(throws<DistributedError>([&] { sum(rank == 0 ? all : own).backward(); },
                                       {"rank 0 is at `all_gather", "rank 1 at `backward to its end`"}));
}

}  // namespace
}  // namespace argand::testing
