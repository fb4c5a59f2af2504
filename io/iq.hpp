#pragma once

#include <argand/core/error.hpp>
#include <argand/tensor/tensor.hpp>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// I/Q signals in raw files, SigMF recordings and text tables. Readers give tensors on the host, and throw FileError for
// a file that is damaged or ambiguous. Writers take any strides and device, and replace a file only once it is
// complete.
//
// A datatype is spelled as in SigMF: c for complex or r for real; f64, f32, f16, i32, i16, i8, u32, u16 or u8; and _le,
// which may be left out, or _be. Integers stand for values in [-1, 1).
namespace argand {

struct ReadIqOptions {
  detail::ByName by_name{};
  int64_t sample_offset = 0;
  /// The most samples to read; -1 for all.
  int64_t num_samples = -1;
  /// By default cf32, or cf64 where that is needed to lose nothing; f32 or f64 for a real datatype.
  std::optional<DType> dtype{};
  /// By default the one that the extension names, as .cu8 and .ci16 do.
  std::string datatype{};
};

/// Reads a file that holds nothing but interleaved samples, as a vector. Refuses one that starts as another format
/// does, unless a sample_offset is given.
Tensor read_iq(const std::filesystem::path& path, const ReadIqOptions& options = {});

struct WriteIqOptions {
  /// By default the one that the extension names.
  std::string datatype{};
};

/// Writes a vector. An integer datatype rounds, and refuses parts outside [-1, 1].
void write_iq(const std::filesystem::path& path, const Tensor& samples, const WriteIqOptions& options = {});

/// The members of these three are SigMF's keys, without "core:". Positions count from the first sample of the data
/// file.
struct SigmfCapture {
  int64_t sample_start = 0;
  std::optional<double> frequency{};
  /// For writing, in ISO 8601, as in 2024-05-31T12:00:00Z.
  std::string datetime{};

  bool operator==(const SigmfCapture&) const = default;
};

struct SigmfAnnotation {
  int64_t sample_start = 0;
  std::optional<int64_t> sample_count{};
  std::optional<double> freq_lower_edge{};
  std::optional<double> freq_upper_edge{};
  std::string label{};
  std::string comment{};

  bool operator==(const SigmfAnnotation&) const = default;
};

struct SigmfMetadata {
  /// For writing, by default the floating one that holds the samples exactly.
  std::string datatype{};
  std::optional<double> sample_rate{};
  std::string description{};
  std::vector<SigmfCapture> captures{};
  std::vector<SigmfAnnotation> annotations{};

  bool operator==(const SigmfMetadata&) const = default;
};

struct SigmfRecording {
  /// [samples], or [channels, samples] if there are several channels.
  Tensor samples;
  /// Describes the whole recording, whatever range was read. Captures and annotations may lie beyond its end.
  SigmfMetadata metadata;
  int64_t total_samples = 0;
};

struct ReadSigmfOptions {
  detail::ByName by_name{};
  int64_t sample_offset = 0;
  /// The most samples to read; -1 for all.
  int64_t num_samples = -1;
  /// The default is that of read_iq.
  std::optional<DType> dtype{};
  /// Unless this is set, a read of all the samples compares the data file with core:sha512, if there is one.
  bool skip_checksum = false;
};

/// `path` is NAME.sigmf-meta, NAME.sigmf-data or NAME.
SigmfRecording read_sigmf(const std::filesystem::path& path, const ReadSigmfOptions& options = {});
/// Writes [samples] or [channels, samples] as NAME.sigmf-data and NAME.sigmf-meta, with core:sha512.
void write_sigmf(const std::filesystem::path& path, const Tensor& samples, const SigmfMetadata& metadata = {});

/// Reads a text table as a cf64 vector. Each row has I and Q, or one cell such as 1+2j. The separator, the decimal mark
/// and the header are found from the text. Errors name the line.
Tensor read_iq_table(const std::filesystem::path& path);
/// Writes a vector of finite samples under the header I,Q, with the digits that read back exactly.
void write_iq_table(const std::filesystem::path& path, const Tensor& samples);

}  // namespace argand
