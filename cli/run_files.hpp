#pragma once

#include <argand/cli/commands.hpp>
#include <argand/cli/output_file.hpp>

#include <vector>

namespace argand::cli {

/// The files that `argand train` writes.
struct RunFiles {
  /// Throws FileError unless each can and may be written. None may replace the data, even with --force.
  RunFiles(const TrainFlags& flags, const std::string& model);

  /// Says where the checkpoint goes, and what will be replaced.
  void announce();

  OutputFile plot;
  /// Then the plot goes to a device or a pipe, such as /dev/null, which holds nothing to lose.
  bool plots_to_stream;
  std::optional<OutputFile> checkpoint;
  /// vqvae's reconstruction, or denoise's mixture and result.
  std::vector<OutputFile> sounds;

 private:
  std::vector<OutputFile*> all();
};

}  // namespace argand::cli
