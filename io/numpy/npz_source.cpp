#include <argand/core/check.hpp>
#include <argand/io/numpy/npz_source.hpp>

#include <tuple>

namespace argand::detail {
namespace {

struct ZipError : zip_error_t {
  ZipError() { zip_error_init(this); }
  ZipError(const ZipError&) = delete;
  ZipError& operator=(const ZipError&) = delete;
  ~ZipError() { zip_error_fini(this); }
};

struct SourceState {
  ZipHandler handler;
  CallbackError& error;
};

zip_int64_t answer(void* context, void* data, zip_uint64_t length, zip_source_cmd_t command) {
  auto* state = static_cast<SourceState*>(context);
  if (command == ZIP_SOURCE_FREE) {
    delete state;
    return 0;
  }
  if (command == ZIP_SOURCE_ERROR) {
    // A handler fails by throwing, which is reported instead, or else on a position that the archive should not name.
    ZipError error;
    zip_error_set(&error, ZIP_ER_INCONS, 0);
    return zip_error_to_data(&error, data, length);
  }
  return state->error.guard(-1, [&] { return state->handler(command, data, static_cast<int64_t>(length)); });
}

}  // namespace

int64_t report_size(void* data, int64_t size) {
  auto* status = static_cast<zip_stat_t*>(data);
  zip_stat_init(status);
  status->size = size;
  status->valid = ZIP_STAT_SIZE;
  return sizeof(zip_stat_t);
}

int64_t sought_position(void* data, int64_t length, int64_t position, int64_t size) {
  ZipError error;
  return zip_source_seek_compute_offset(position, size, data, length, &error);
}

ZipArchive::ZipArchive(std::string name, int flags, ZipHandler file)
    : name_(std::move(name)), reading_((flags & ZIP_RDONLY) != 0) {
  Source source = make_source(std::move(file));
  ZipError error;
  handle_.reset(zip_open_from_source(source.get(), flags, &error));
  if (!handle_) fail_at(name_, &error);
  std::ignore = source.release();  // the archive owns it now
  error_.rethrow();
}

ZipArchive::Source ZipArchive::make_source(ZipHandler handler) {
  auto state = std::make_unique<SourceState>(SourceState{std::move(handler), error_});
  ZipError error;
  Source source(zip_source_function_create(answer, state.get(), &error), zip_source_free);
  if (!source) fail_at(name_, &error);
  std::ignore = state.release();  // until ZIP_SOURCE_FREE
  return source;
}

int64_t ZipArchive::add(const std::string& member, ZipHandler contents) {
  Source source = make_source(std::move(contents));
  const int64_t index = zip_file_add(get(), member.c_str(), source.get(), ZIP_FL_ENC_UTF_8);
  if (index < 0) fail_at(name_);
  std::ignore = source.release();
  return index;
}

void ZipArchive::close() {
  if (zip_close(get()) != 0) fail_at(name_);
  std::ignore = handle_.release();
  error_.rethrow();
}

void ZipArchive::fail_at(const std::string& place, zip_error_t* error) const {
  error_.rethrow();
  fail<FileError>(place, "{}; libzip says: {}",
                  reading_ ? "the archive is truncated or corrupt" : "cannot write the archive",
                  zip_error_strerror(error != nullptr ? error : zip_get_error(get())));
}

}  // namespace argand::detail
