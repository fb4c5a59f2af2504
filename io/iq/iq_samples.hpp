#pragma once

#include <argand/io/file.hpp>
#include <argand/io/iq.hpp>

// These functions read and write interleaved samples in SigMF's datatypes, as raw files and SigMF data files hold them.
namespace argand::detail {

/// Describes how a file stores one real number.
struct PartType {
  std::string_view code;
  int64_t bytes;
  /// The narrower of f32 and f64 that holds it exactly.
  DType dtype;
  /// The dtype that it is, if it is floating.
  std::optional<DType> floating;
  void (*decode)(const char* bytes, int64_t count, double* parts);
  void (*encode)(const double* parts, int64_t count, char* bytes);
};

struct Datatype {
  const PartType* part;
  bool is_complex;
  bool big_endian;

  int64_t parts() const { return is_complex ? 2 : 1; }
  int64_t bytes() const { return parts() * part->bytes; }
  /// Returns the name as SigMF requires it, with the byte order.
  std::string name() const;
};

/// Accepts any letter case.
std::optional<Datatype> parse_datatype(std::string_view name);
/// Does the same for an argument of `op`.
Datatype checked_datatype(std::string_view op, std::string_view name);
/// Also knows the extensions of GNU Radio, UHD and rtl_433.
std::optional<Datatype> datatype_of_extension(const std::filesystem::path& path);

inline constexpr std::string_view datatype_rule =
    "c or r, then f64, f32, f16, i32, i16, i8, u32, u16 or u8, and perhaps _le or _be, as in ci16_le";

/// A Gap is bytes that are not samples, and stand before the sample with this index.
struct Gap {
  int64_t sample;
  int64_t bytes;
};

struct SampleLayout {
  Datatype datatype;
  int64_t channels = 1;
  /// The gaps are in order.
  std::vector<Gap> gaps{};
  int64_t trailing_bytes = 0;
};

/// Counts the samples of each channel. Throws unless the file holds a whole number of them, and of the gaps among them.
int64_t count_samples(const File& file, const SampleLayout& layout);
/// Gives [samples] for one channel, else [channels, samples].
Tensor read_samples(std::string_view op, const File& file, const SampleLayout& layout, const ReadSigmfOptions& options);

/// Checks that `samples` is floating, not empty, and of one dimension or up to `highest_rank`.
void check_samples(std::string_view op, const Tensor& samples, int highest_rank);
void write_samples(std::string_view op, AtomicFile& file, const Tensor& samples, const Datatype& datatype);

}  // namespace argand::detail
