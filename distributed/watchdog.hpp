#pragma once

#include <string_view>

// The watchdog ends a rank that has waited too long for the others. A call of MPI or NCCL cannot be interrupted, so a
// thread of its own prints the error and exits, and the launcher then ends the job.
namespace argand::detail {

/// Returns the timeout in seconds: what `set_rank_timeout` was given, else ARGAND_RANK_TIMEOUT, else 30 minutes. Throws
/// ValueError if that variable is not a positive number.
double rank_timeout();
void set_rank_timeout(double seconds);

/// Lives as long as a call that waits for other ranks. The first starts the watchdog's thread.
class WaitForRanks {
 public:
  /// `call` is for the message, and must outlive this.
  explicit WaitForRanks(std::string_view call);
  WaitForRanks(const WaitForRanks&) = delete;
  WaitForRanks& operator=(const WaitForRanks&) = delete;
  ~WaitForRanks();

 private:
  std::string_view outer_call_;
};

}  // namespace argand::detail
