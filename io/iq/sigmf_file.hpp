#pragma once

#include <argand/io/iq/sigmf_metadata.hpp>

namespace argand::detail {

/// An open recording, whose metadata is parsed once however many ranges are read.
struct SigmfFile {
  /// `path` is as for read_sigmf.
  explicit SigmfFile(const std::filesystem::path& path);

  /// Compares the data file with core:sha512, if there is one.
  void verify() const;

  SigmfHeader header;
  InputFile data;
};

}  // namespace argand::detail
