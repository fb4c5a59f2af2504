#include <argand/core/check.hpp>
#include <argand/distributed/watchdog.hpp>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>
#include <utility>

namespace argand::detail {
namespace {

/// 0 until it is set or read from the environment.
std::atomic<double> timeout = 0;

double timeout_from_environment() {
  const char* const text = std::getenv("ARGAND_RANK_TIMEOUT");
  if (text == nullptr || *text == '\0') return 30 * 60;
  const char* const end = text + std::strlen(text);
  double seconds = 0;
  if (std::from_chars(text, end, seconds).ptr != end || !(seconds > 0)) {
    fail("ARGAND_RANK_TIMEOUT", "the time-out must be a positive number of seconds, or inf, but is '{}'", text);
  }
  return seconds;
}

class Watchdog {
 public:
  /// It is never destroyed, since ranks also wait for each other while the program exits.
  static Watchdog& instance() {
    static auto* const watchdog = new Watchdog();
    return *watchdog;
  }

  /// Starts the clock anew, or stops it for an empty `call`. Returns the call of before.
  std::string_view watch(std::string_view call) {
    const std::lock_guard lock(mutex_);
    waited_ = 0;
    return std::exchange(call_, call);
  }

 private:
  Watchdog() {
    rank_timeout();  // so that a bad value throws on the caller's thread
    std::thread([this] { run(); }).detach();
  }

  // It counts its own pauses and reads no clock, so that the hours for which a scheduler suspends a job do not count.
  [[noreturn]] void run() {
    for (;;) {
      const double pause = std::clamp(rank_timeout() / 10, 0.01, 0.5);
      std::this_thread::sleep_for(std::chrono::duration<double>(pause));
      const std::lock_guard lock(mutex_);
      if (call_.empty()) continue;
      if (waited_ >= rank_timeout()) give_up();
      waited_ += pause;
    }
  }

  [[noreturn]] void give_up() const {
    std::fprintf(stderr,
                 "argand: timed out after %g s of waiting for the other ranks at `%.*s`, so one has stalled; if it "
                 "only needs longer, raise the time-out (ARGAND_RANK_TIMEOUT)\n",
                 rank_timeout(), static_cast<int>(call_.size()), call_.data());
    std::fflush(stdout);
    std::_Exit(EXIT_FAILURE);
  }

  std::mutex mutex_;
  std::string_view call_;
  double waited_ = 0;
};

}  // namespace

double rank_timeout() {
  if (timeout == 0) timeout = timeout_from_environment();
  return timeout;
}

void set_rank_timeout(double seconds) { timeout = seconds; }

WaitForRanks::WaitForRanks(std::string_view call) : outer_call_(Watchdog::instance().watch(call)) {}

WaitForRanks::~WaitForRanks() { Watchdog::instance().watch(outer_call_); }

}  // namespace argand::detail
