#pragma once

#include <argand/io/iq/iq_samples.hpp>

namespace argand::detail {

struct SigmfHeader {
  SigmfMetadata metadata;
  SampleLayout layout;
  /// The name of the data file, if it is not the usual one. It has no folder.
  std::string dataset;
  /// The hash of the data file in lower case; empty if none is stated.
  std::string sha512;
};

SigmfHeader read_sigmf_header(const File& file);
/// Throws unless SigMF's schema allows the values.
void check_sigmf_metadata(std::string_view op, const SigmfMetadata& metadata);
/// Returns the text of a .sigmf-meta file.
std::string encode_sigmf_metadata(std::string_view op, const SigmfMetadata& metadata, int64_t channels,
                                  const std::string& sha512);

}  // namespace argand::detail
