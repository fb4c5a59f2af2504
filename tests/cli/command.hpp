#pragma once

#include <argand/io/safetensors.hpp>
#include <argand/tests/support/testing.hpp>

#include <sys/wait.h>
#include <cstdlib>
#include <nlohmann/json.hpp>

// Runs the `argand` command in a folder of its own.
namespace argand::testing {

struct Outcome {
  int status;
  std::string out;
  std::string err;

  nlohmann::json last_line() const { return nlohmann::json::parse(out.substr(out.rfind('\n', out.size() - 2) + 1)); }
};

class Command : public ::testing::Test {
 protected:
  Outcome run(const std::string& arguments, const std::string& environment = "") const {
    const std::string command =
        "cd '" + folder.path().string() + "' && " + environment + " '" ARGAND_COMMAND "' " + arguments + " >out 2>err";
    const int status = std::system(command.c_str());
    return {WEXITSTATUS(status), read_file(folder.path() / "out"), read_file(folder.path() / "err")};
  }

  void write_recordings(int samples) const {
    std::string table = "I,Q\n";
    for (const Number z : randn({samples}, cf32).to_vector<Number>()) {
      table += std::to_string(z.real()) + "," + std::to_string(z.imag()) + "\n";
    }
    for (const std::string split : {"train", "val", "test"}) {
      folder.write(split + "_input.csv", table);
      folder.write(split + "_output.csv", table);
    }
  }

  ::testing::AssertionResult succeeds(const std::string& arguments) const {
    const Outcome outcome = run(arguments);
    return outcome.status == 0 ? ::testing::AssertionSuccess() : ::testing::AssertionFailure() << outcome.err;
  }

  /// Before any training, and with a message that has every phrase.
  ::testing::AssertionResult is_refused(const std::string& arguments, const std::vector<std::string>& phrases) const {
    const Outcome outcome = run(arguments);
    if (outcome.status == 1 && !mentions(outcome.out, {"Training on"})) return mentions(outcome.err, phrases);
    return ::testing::AssertionFailure() << "the status is " << outcome.status << ": " << outcome.out << outcome.err;
  }

  /// Runs the shell's `action` on the process $! once that has begun its first step. It then catches SIGTERM, which is
  /// the last signal that it asks for.
  Outcome run_until(const std::string& action, const std::string& arguments, const std::string& launcher = "") const {
    folder.write("act.sh",
                 R"("$@" & until grep -q '^SigCgt:.*[4-7c-f]...$' /proc/$!/status; do kill -0 $! || exit; done; )" +
                     action + "; wait $!");
    return run(arguments, "sh act.sh " + launcher);
  }

  std::string contents(const std::string& name) const { return read_file(folder.path() / name); }
  bool has(const std::string& name) const { return exists(folder.path() / name); }
  int steps_done(const std::string& checkpoint) const {
    return std::stoi(read_safetensors_header(folder.path() / checkpoint).metadata.at("steps_done"));
  }

  TemporaryFolder folder;
};

}  // namespace argand::testing
