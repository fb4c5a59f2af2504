#include <argand/core/check.hpp>
#include <argand/core/geometry.hpp>
#include <argand/io/foreign_format.hpp>
#include <argand/io/numpy/npy_array.hpp>
#include <argand/io/numpy/npz_source.hpp>

namespace argand {

using namespace detail;

namespace {

/// Deflate needs at least two bits for a run of 258 bytes.
constexpr std::uint64_t highest_deflate_ratio = 1032;

/// Only inflating a member shows that it is corrupt, so this bounds the time that a small file can cost.
int64_t default_max_inflated(int64_t file_size) { return std::max(int64_t{256} << 20, 20 * file_size); }
/// Arrays that take more than this are checked in full before they get any memory.
int64_t trusted_bytes(int64_t file_size) { return (int64_t{32} << 20) + 4 * file_size; }

struct Member {
  int64_t index;
  int64_t size;
};

class Reader {
 public:
  explicit Reader(const InputFile& file)
      : file_(file), archive_(file.name(), ZIP_RDONLY, std::bind_front(&Reader::serve_file, this)) {
    allowance_.reset();
  }

  /// The members by the name of their array, once their sizes are known to be possible.
  std::map<std::string, Member> members() const {
    std::map<std::string, Member> members;
    std::uint64_t unclaimed = file_.size();
    for (int64_t index = 0; index < zip_get_num_entries(archive_.get(), 0); ++index) {
      zip_stat_t entry;
      if (zip_stat_index(archive_.get(), index, 0, &entry) != 0) archive_.fail_at(file_.name());
      std::string name = entry.name;
      if (name.ends_with('/') && entry.size == 0) continue;  // a folder
      if (name.ends_with(".npy")) name.resize(name.size() - 4);
      check_entry(place_of(name), entry, unclaimed);
      unclaimed -= entry.comp_size;
      if (!members.emplace(name, Member{index, static_cast<int64_t>(entry.size)}).second) {
        fail<FileError>(file_.name(), "the archive has two arrays named {}", quoted_text(name));
      }
    }
    return members;
  }

  /// Reading the member's last byte checks its CRC.
  NpyInput open(const std::string& name, const Member& member) const {
    const std::string place = place_of(name);
    zip_file_t* opened = zip_fopen_index(archive_.get(), member.index, 0);
    if (opened == nullptr) archive_.fail_at(place);
    const std::shared_ptr<zip_file_t> stream(opened, zip_fclose);
    return {place, member.size, [this, place, stream, left = member.size](void* target, int64_t bytes) mutable {
              const auto read = [&](void* into, int64_t count) {
                const int64_t done = zip_fread(stream.get(), into, count);
                if (done < 0) archive_.fail_at(place, zip_file_get_error(stream.get()));
                return done;
              };
              left -= bytes;
              char extra = 0;
              if (read(target, bytes) != bytes || (left == 0 && read(&extra, 1) != 0)) {
                fail<FileError>(place, "the archive is corrupt: the member's data is not of the size that it states");
              }
            }};
  }

 private:
  std::string place_of(const std::string& name) const {
    return fmt::format("{}, array {}", file_.name(), quoted_text(name));
  }

  /// Members that together claim more than the file holds overlap, which is how the worst zip bombs are made.
  static void check_entry(const std::string& place, const zip_stat_t& entry, std::uint64_t unclaimed) {
    if (entry.encryption_method != ZIP_EM_NONE) fail<FileError>(place, "the member is encrypted");
    if (entry.comp_method != ZIP_CM_STORE && entry.comp_method != ZIP_CM_DEFLATE) {
      fail<FileError>(place, "the member is compressed by method {}, but NumPy only stores or deflates",
                      entry.comp_method);
    }
    if (entry.comp_size > unclaimed) {
      fail<FileError>(place, "the archive is corrupt or a zip bomb: its members overlap or reach beyond its end");
    }
    if (entry.size > entry.comp_size * (entry.comp_method == ZIP_CM_STORE ? 1 : highest_deflate_ratio)) {
      fail<FileError>(place, "the archive is corrupt: {} bytes cannot hold the {} that it promises", entry.comp_size,
                      entry.size);
    }
  }

  int64_t serve_file(zip_source_cmd_t command, void* data, int64_t length) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_STAT: return report_size(data, file_.size());
      case ZIP_SOURCE_TELL: return position_;
      case ZIP_SOURCE_SEEK: {
        const int64_t position = sought_position(data, length, position_, file_.size());
        if (position >= 0) position_ = position;
        return std::min<int64_t>(position, 0);
      }
      case ZIP_SOURCE_READ: {
        if (allowance_) *allowance_ -= length;
        if (allowance_.value_or(0) < 0) {
          fail<FileError>(file_.name(), "the archive's table of contents exceeds the limit of {} MiB",
                          longest_zip_directory >> 20);
        }
        const int64_t count = file_.read(position_, data, length);
        position_ += count;
        return count;
      }
      default: return 0;
    }
  }

  const InputFile& file_;
  int64_t position_ = 0;
  /// What libzip may still read while it opens the archive, and keeps all of it. It finds the table in the last 64 KiB.
  std::optional<int64_t> allowance_ = longest_zip_directory + (128 << 10);
  ZipArchive archive_;
};

void check_is_zip(const InputFile& file) {
  refuse_foreign_format(file);
  const std::string start = file.read(0, 6);
  if (start.starts_with("PK")) return;
  if (start.ends_with("NUMPY")) fail<FileError>(file.name(), "this is a single array, not an archive; use read_npy");
  if (start.starts_with('\x80')) fail<FileError>(file.name(), "this is a pickled Python object, which is never loaded");
  fail<FileError>(file.name(), "not a .npz archive: it starts with {}", quoted_text(start));
}

std::map<std::string, Member> chosen(const std::map<std::string, Member>& all, const std::vector<std::string>& names,
                                     const InputFile& file) {
  std::map<std::string, Member> members;
  for (const std::string& name : names) {
    if (!all.contains(name)) fail<FileError>(file.name(), "the archive has no array named {}", quoted_text(name));
    members.emplace(name, all.at(name));
  }
  return names.empty() ? all : members;
}

void check_unpacked_size(const InputFile& file, int64_t bytes, int64_t limit) {
  if (bytes <= limit) return;
  fail<FileError>(file.name(),
                  "the {} bytes of this archive unpack to {}, beyond the limit of {} that guards against zip bombs; "
                  "raise max_bytes if you trust the file",
                  file.size(), bytes, limit);
}

void read_and_discard(const NpyInput& input) {
  std::string block(std::min(npy_block, input.size), '\0');
  for (int64_t left = input.size; left > 0; left -= npy_block) input.read(block.data(), std::min(npy_block, left));
}

}  // namespace

std::map<std::string, Tensor> read_npz(const std::filesystem::path& path, const ReadNpzOptions& options) {
  if (options.max_bytes && *options.max_bytes < 0) {
    fail("read_npz", "max_bytes cannot be negative, but is {}", *options.max_bytes);
  }
  const InputFile file(path);
  check_is_zip(file);
  Reader reader(file);
  const std::map<std::string, Member> members = chosen(reader.members(), options.names, file);
  if (!options.max_bytes) {
    int64_t inflated = 0;
    for (const auto& [name, member] : members) inflated += member.size;
    check_unpacked_size(file, inflated, default_max_inflated(file.size()));
  }

  int64_t total = 0;
  for (const auto& [name, member] : members) {
    try {
      const NpyHeader header = read_npy_header(reader.open(name, member));
      total += product(header.shape) * element_size(header.dtype);
    } catch (const FileError& error) {
      if (members.size() == 1) throw;
      throw FileError(std::string(error.what()) + "; to read only the other arrays, pass their names");
    }
  }
  if (options.max_bytes) check_unpacked_size(file, total, *options.max_bytes);
  if (total > trusted_bytes(file.size())) {
    for (const auto& [name, member] : members) read_and_discard(reader.open(name, member));
  }

  std::map<std::string, Tensor> arrays;
  for (const auto& [name, member] : members) {
    const NpyInput input = reader.open(name, member);
    arrays.emplace(name, read_npy_items(input, read_npy_header(input)));
  }
  return arrays;
}

}  // namespace argand
