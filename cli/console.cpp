#include <argand/cli/console.hpp>
#include <argand/core/error.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>

namespace argand::cli {
namespace {

/// The errno of the first write that failed.
int output_error = 0;

void note_output_error() {
  if (output_error == 0) output_error = errno;
}

}  // namespace

void prepare_console() {
  // These would end the process. Ignored, they make the write fail.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // The next file to be opened would take a closed stream's descriptor, and get its text. This one refuses writes.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

void write_output(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) < text.size() || std::fflush(stdout) != 0) note_output_error();
}

void write_notice(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void require_output_written() {
  // Some file systems report a full disk only when a descriptor is closed.
  if (close(dup(STDOUT_FILENO)) != 0) note_output_error();
  if (output_error == 0) return;
  throw FileError("cannot write to standard output: " + std::generic_category().message(output_error));
}

}  // namespace argand::cli
