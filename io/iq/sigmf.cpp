#include <argand/core/check.hpp>
#include <argand/io/digest.hpp>
#include <argand/io/foreign_format.hpp>
#include <argand/io/iq/sigmf_file.hpp>

#include <map>

namespace argand {

using namespace detail;

namespace {

namespace fs = std::filesystem;

/// The file of the recording that has this extension.
fs::path member_of(const fs::path& path, const std::string& extension) {
  const std::string given = extension_of(path);
  if (given == ".sigmf") {
    fail<FileError>(printable(path.string()),
                    "a .sigmf file is a tar archive of recordings; unpack it, and name a .sigmf-meta file");
  }
  if (given == extension) return path;
  if (given != ".sigmf-meta" && given != ".sigmf-data") return path.string() + extension;
  if (path.extension() == ".SIGMF-META") return fs::path(path).replace_extension(".SIGMF-DATA");
  if (path.extension() == ".SIGMF-DATA") return fs::path(path).replace_extension(".SIGMF-META");
  return fs::path(path).replace_extension(extension);
}

SigmfHeader header_of(const fs::path& path) {
  const fs::path meta_path = member_of(path, ".sigmf-meta");
  if (std::error_code ignored; !exists(meta_path, ignored) && is_regular_file(path, ignored)) {
    refuse_foreign_format(InputFile(path));
  }
  return read_sigmf_header(InputFile(meta_path));
}

fs::path data_path_of(const fs::path& path, const SigmfHeader& header) {
  return header.dataset.empty() ? member_of(path, ".sigmf-data") : path.parent_path() / header.dataset;
}

std::string sha512_of(const File& file) {
  std::string block(std::min(file.size(), int64_t{1} << 18), '\0');
  Digest digest(Digest::Algorithm::sha512);
  for (int64_t offset = 0; offset < file.size(); offset += std::ssize(block)) {
    digest.add(block.data(), file.read(offset, block.data(), std::ssize(block)));
  }
  return digest.finish();
}

/// Describes the first capture or annotation that lies beyond the samples, if one does.
std::optional<std::string> first_out_of_range(const SigmfMetadata& metadata, int64_t total) {
  for (const SigmfCapture& capture : metadata.captures) {
    if (capture.sample_start > total) return fmt::format("a capture starts at sample {}", capture.sample_start);
  }
  for (const SigmfAnnotation& annotation : metadata.annotations) {
    const int64_t count = annotation.sample_count.value_or(0);
    if (annotation.sample_start >= 0 && count > total - annotation.sample_start) {
      return fmt::format("an annotation covers {} from sample {}", count, annotation.sample_start);
    }
  }
  return std::nullopt;
}

/// Keeps the order of those that start together. With libstdc++ 12, clang warns of stable_sort.
std::vector<SigmfAnnotation> sorted(const std::vector<SigmfAnnotation>& annotations) {
  std::multimap<int64_t, const SigmfAnnotation*> by_start;
  for (const SigmfAnnotation& annotation : annotations) by_start.emplace(annotation.sample_start, &annotation);
  std::vector<SigmfAnnotation> result;
  result.reserve(annotations.size());
  for (const auto& [start, annotation] : by_start) result.push_back(*annotation);
  return result;
}

std::string_view exact_datatype(DType dtype) {
  if (real_dtype(dtype) == f64) return is_complex(dtype) ? "cf64" : "rf64";
  return is_complex(dtype) ? "cf32" : "rf32";
}

}  // namespace

SigmfFile::SigmfFile(const fs::path& path) : header(header_of(path)), data(data_path_of(path, header)) {}

void SigmfFile::verify() const {
  if (header.sha512.empty() || header.sha512 == sha512_of(data)) return;
  fail<FileError>(
      data.name(),
      "the file is truncated, damaged or changed: its {} bytes do not match core:sha512 of the metadata; to "
      "read it anyway, remove that key or set skip_checksum",
      data.size());
}

SigmfRecording read_sigmf(const fs::path& path, const ReadSigmfOptions& options) {
  SigmfFile file(path);
  const int64_t total = count_samples(file.data, file.header.layout);
  const bool is_whole = options.sample_offset == 0 && (options.num_samples == -1 || options.num_samples >= total);
  if (is_whole && !options.skip_checksum) file.verify();
  return {read_samples("read_sigmf", file.data, file.header.layout, options), std::move(file.header.metadata), total};
}

void write_sigmf(const fs::path& path, const Tensor& samples, const SigmfMetadata& metadata) {
  constexpr std::string_view op = "write_sigmf";
  check_samples(op, samples, 2);
  const Datatype datatype =
      checked_datatype(op, metadata.datatype.empty() ? exact_datatype(samples.dtype()) : metadata.datatype);
  SigmfMetadata stored = metadata;
  stored.datatype = datatype.name();
  stored.annotations = sorted(metadata.annotations);
  check_sigmf_metadata(op, stored);
  if (const std::optional<std::string> promise = first_out_of_range(stored, samples.size(-1))) {
    fail(op, "there are {} samples, but {}", samples.size(-1), *promise);
  }

  AtomicFile meta(member_of(path, ".sigmf-meta"));
  AtomicFile data(member_of(path, ".sigmf-data"));
  write_samples(op, data, samples, datatype);
  const std::string text = encode_sigmf_metadata(op, stored, samples.dim() == 2 ? samples.size(0) : 1, sha512_of(data));
  meta.write(0, text.data(), std::ssize(text));
  try {
    read_sigmf_header(meta);
  } catch (const FileError& error) {
    fail(op, "the metadata could not be read back: {}", error.what());
  }
  data.commit();
  meta.commit();
}

}  // namespace argand
