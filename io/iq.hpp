#pragma once

#include <argand/core/error.hpp>
#include <argand/tensor/tensor.hpp>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// These functions read and write I/Q signals in raw files, SigMF recordings and text tables. Readers return tensors on
// the host, and throw FileError for a file that is damaged or ambiguous. Writers accept any strides and device, and
// replace an existing file only once the new one is complete.
//
// A datatype names the format of the samples in a file, and is spelled as in SigMF: c for complex or r for real; then
// f64, f32, f16, i32, i16, i8, u32, u16 or u8; then _le, which may be left out, or _be. Integers stand for values in
// [-1, 1).
namespace argand {

struct ReadIqOptions {
  detail::ByName by_name{};
  /// The number of samples to skip.
  int64_t sample_offset = 0;
  /// The most samples to read, or -1 to read all.
  int64_t num_samples = -1;
  /// The result's dtype. The default is cf32, or cf64 where cf32 would lose digits; for a real datatype, f32 or f64.
  std::optional<DType> dtype{};
  /// The file's datatype. By default the extension names it, as .cu8 and .ci16 do.
  std::string datatype{};
};

/// Reads a file that holds nothing but interleaved samples, and returns them as a vector. It rejects a file that starts
/// like another format, unless a sample_offset is given.
Tensor read_iq(const std::filesystem::path& path, const ReadIqOptions& options = {});

struct WriteIqOptions {
  /// The file's datatype. By default the extension names it.
  std::string datatype{};
};

/// Writes a vector as interleaved samples. An integer datatype rounds them, and rejects parts outside [-1, 1].
void write_iq(const std::filesystem::path& path, const Tensor& samples, const WriteIqOptions& options = {});

/// A segment of a recording, with the settings under which it was captured. The members of this struct and the next two
/// are SigMF's keys, without "core:". Positions count from the first sample of the data file.
struct SigmfCapture {
  int64_t sample_start = 0;
  std::optional<double> frequency{};
  /// The time of the first sample. To be written it must be in ISO 8601, as in 2024-05-31T12:00:00Z.
  std::string datetime{};

  bool operator==(const SigmfCapture&) const = default;
};

/// A label for a range of samples and frequencies.
struct SigmfAnnotation {
  int64_t sample_start = 0;
  std::optional<int64_t> sample_count{};
  std::optional<double> freq_lower_edge{};
  std::optional<double> freq_upper_edge{};
  std::string label{};
  std::string comment{};

  bool operator==(const SigmfAnnotation&) const = default;
};

/// The contents of a .sigmf-meta file.
struct SigmfMetadata {
  /// If this is empty, `write_sigmf` chooses the floating datatype that holds the samples exactly.
  std::string datatype{};
  std::optional<double> sample_rate{};
  std::string description{};
  std::vector<SigmfCapture> captures{};
  std::vector<SigmfAnnotation> annotations{};

  bool operator==(const SigmfMetadata&) const = default;
};

/// The samples that were read from a SigMF recording, with its metadata.
struct SigmfRecording {
  /// The shape is [samples], or [channels, samples] if there are several channels.
  Tensor samples;
  /// This describes the whole recording, whatever range was read. Captures and annotations may lie beyond its end.
  SigmfMetadata metadata;
  int64_t total_samples = 0;
};

struct ReadSigmfOptions {
  detail::ByName by_name{};
  /// The number of samples to skip.
  int64_t sample_offset = 0;
  /// The most samples to read, or -1 to read all.
  int64_t num_samples = -1;
  /// The result's dtype, with the same default as in `read_iq`.
  std::optional<DType> dtype{};
  /// Unless this is set, a read of all the samples compares the data file with core:sha512, if there is one.
  bool skip_checksum = false;
};

/// Reads a SigMF recording. `path` is NAME.sigmf-meta, NAME.sigmf-data or NAME.
SigmfRecording read_sigmf(const std::filesystem::path& path, const ReadSigmfOptions& options = {});
/// Writes [samples] or [channels, samples] as NAME.sigmf-data and NAME.sigmf-meta, with core:sha512.
void write_sigmf(const std::filesystem::path& path, const Tensor& samples, const SigmfMetadata& metadata = {});

/// Reads a text table, such as a CSV file, as a cf64 vector. Each row has I and Q, or one cell such as 1+2j. The
/// separator, the decimal mark and the header are detected from the text. Errors name the line.
Tensor read_iq_table(const std::filesystem::path& path);
/// Writes a vector of finite samples under the header I,Q, with enough digits to read them back exactly.
void write_iq_table(const std::filesystem::path& path, const Tensor& samples);

}  // namespace argand
