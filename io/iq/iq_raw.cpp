#include <argand/core/check.hpp>
#include <argand/io/foreign_format.hpp>
#include <argand/io/iq/iq_samples.hpp>

namespace argand {

using namespace detail;

namespace {

Datatype datatype_for(std::string_view op, const std::filesystem::path& path, const std::string& name) {
  if (!name.empty()) return checked_datatype(op, name);
  const std::optional<Datatype> datatype = datatype_of_extension(path);
  if (!datatype) {
    fail(op, "the extension of {} does not say how samples are stored; give a datatype such as cf32, ci16, ci8 or cu8",
         printable(path.string()));
  }
  return *datatype;
}

}  // namespace

Tensor read_iq(const std::filesystem::path& path, const ReadIqOptions& options) {
  // Advice to give a datatype would be wrong for a file in another format.
  if (std::error_code ignored;
      options.datatype.empty() && !datatype_of_extension(path) && is_regular_file(path, ignored)) {
    require_raw_samples(InputFile(path), "");
  }
  const Datatype datatype = datatype_for("read_iq", path, options.datatype);
  const InputFile file(path);
  // Whoever starts further on may know of a header, and mean to skip it.
  if (options.sample_offset == 0) require_raw_samples(file, datatype.name());
  return read_samples(
      "read_iq", file, {datatype},
      {.sample_offset = options.sample_offset, .num_samples = options.num_samples, .dtype = options.dtype});
}

void write_iq(const std::filesystem::path& path, const Tensor& samples, const WriteIqOptions& options) {
  const Datatype datatype = datatype_for("write_iq", path, options.datatype);
  check_samples("write_iq", samples, 1);
  AtomicFile file(path);
  write_samples("write_iq", file, samples, datatype);
  file.commit();
}

}  // namespace argand
