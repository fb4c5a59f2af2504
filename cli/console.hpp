#pragma once

#include <fmt/core.h>

#include <string_view>

// The command's standard output and standard error. A write that fails does not stop the work, so that a full disk or
// a closed pipe does not cost a trained model. It makes the command fail at its end.
namespace argand::cli {

/// Call it first.
void prepare_console();

void write_output(std::string_view text);
/// To standard error, where a failure cannot be reported.
void write_notice(std::string_view text);

template <class... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  write_output(fmt::format(format, std::forward<Args>(args)...));
}

/// Throws FileError if any of the output has been lost.
void require_output_written();

}  // namespace argand::cli
