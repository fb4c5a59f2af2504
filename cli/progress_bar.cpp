#include <argand/cli/console.hpp>
#include <argand/cli/progress_bar.hpp>

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <string>

namespace argand::cli {
namespace {

constexpr const char* clear_line = "\r\033[K";

}  // namespace

ProgressBar::ProgressBar(std::int64_t first, std::int64_t total)
    : first_(first), total_(total), on_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (on_terminal_) write_notice(clear_line);
}

void ProgressBar::show(std::int64_t done, std::string_view note) const {
  if (!on_terminal_ || done <= first_) return;
  constexpr int width = 24;
  const double share = static_cast<double>(done) / static_cast<double>(total_);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
  std::string line = fmt::format(
      "[{:<{}}] {:3.0f}%  {}  {:.0f} s left", std::string(static_cast<int>(share * width), '#'), width, 100 * share,
      note, elapsed.count() * static_cast<double>(total_ - done) / static_cast<double>(done - first_));
  // A line that wraps can no longer be rewritten.
  winsize terminal{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col > 0)
    line = line.substr(0, terminal.ws_col - 1);
  write_notice(clear_line + line);
}

}  // namespace argand::cli
