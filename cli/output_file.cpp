#include <argand/cli/console.hpp>
#include <argand/cli/output_file.hpp>
#include <argand/core/check.hpp>
#include <argand/io/file.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>

namespace argand::cli {
namespace {

namespace fs = std::filesystem;
using detail::fail;
using detail::printable;

/// A link that leads nowhere takes a name too.
bool is_taken(const fs::path& path) { return exists(symlink_status(path)); }

[[noreturn]] void fail_to_write(const fs::path& path) {
  fail<FileError>(printable(path.string()), "cannot write the file: {}", std::generic_category().message(errno));
}

/// False if the name is taken.
bool create_new(const fs::path& path, mode_t mode) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0 && errno != EEXIST) fail_to_write(path);
  if (descriptor >= 0) close(descriptor);
  return descriptor >= 0;
}

/// A hidden file beside `target`, with the same extension, since that chooses the format.
class Draft {
 public:
  explicit Draft(const fs::path& target) {
    std::random_device random;
    path_ =
        target.parent_path() / fmt::format(".argand-{:08x}{:08x}{}", random(), random(), target.extension().string());
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { unlink(path_.c_str()); }

  const fs::path& path() const { return path_; }

  /// The writers keep the permissions of a file that they find.
  void copy_permissions(const fs::path& replaced) const {
    struct stat status{};
    if (stat(replaced.c_str(), &status) != 0) return;
    create_new(path_, status.st_mode & 0777);
    chmod(path_.c_str(), status.st_mode & 0777);  // undoes the umask, where the file system has permissions
  }

  void rename_to(const fs::path& target) const {
    if (rename(path_.c_str(), target.c_str()) != 0) fail_to_write(target);
    // Makes the new name last through a crash. The file is in place by now, so this cannot be a failure.
    const int folder = open(absolute(target).parent_path().c_str(), O_RDONLY | O_CLOEXEC);
    if (folder < 0) return;
    fsync(folder);
    close(folder);
  }

 private:
  fs::path path_;
};

}  // namespace

std::optional<OutputFile::Stamp> OutputFile::Stamp::of(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return Stamp{status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

OutputFile::OutputFile(std::string_view flag, fs::path name, Existing existing)
    : flag_(flag), name_(std::move(name)), existing_(existing), path_(name_) {}

void OutputFile::require_not(const fs::path& input) const {
  std::error_code missing;
  if (existing_ != Existing::keep && equivalent(path_, input, missing)) {
    fail<FileError>(flag_, "'{}' would replace a file that is read; name another", printable(path_.string()));
  }
}

void OutputFile::check() {
  while (existing_ == Existing::keep && is_taken(path_)) take_next_name();
  if (path_.empty() || is_directory(path_) || !is_directory(absolute(path_).parent_path())) {
    fail<FileError>(flag_, "'{}' must name a file in a folder that exists", printable(path_.string()));
  }
  {
    const detail::AtomicFile trial(path_);
  }  // never committed
  if (existing_ == Existing::refuse && is_taken(path_)) {
    fail<FileError>(flag_, "'{}' exists; name another file, or add --force to replace it", printable(path_.string()));
  }
  if (existing_ == Existing::continue_from) own_ = Stamp::of(path_);
}

void OutputFile::announce() const {
  if (may_replace() && exists(path_)) say("{} will be replaced.\n", printable(path_.string()));
}

void OutputFile::number_like(OutputFile& other) {
  while (existing_ == Existing::keep && (number_ != other.number_ || is_taken(path_) || is_taken(other.path_))) {
    (number_ < other.number_ ? *this : other).take_next_name();
  }
}

void OutputFile::write(const std::function<void(const fs::path&)>& writer) {
  // A symbolic link is written through.
  const auto target = [&] { return may_replace() ? weakly_canonical(path_) : path_; };
  const Draft draft(target().replace_extension(path_.extension()));
  if (may_replace()) draft.copy_permissions(path_);
  try {
    writer(draft.path());
  } catch (const FileError& error) {
    // The message is to name the file that the user knows.
    std::string message = error.what();
    const std::string hidden = printable(draft.path().string());
    if (message.starts_with(hidden)) message.replace(0, hidden.size(), printable(path_.string()));
    throw FileError(message);
  }
  if (!may_replace()) claim_name();
  draft.rename_to(target());
  own_ = Stamp::of(path_);
}

bool OutputFile::may_replace() const { return existing_ == Existing::replace || (own_ && own_ == Stamp::of(path_)); }

void OutputFile::take_next_name() {
  path_.replace_filename(fmt::format("{}-{}{}", name_.stem().string(), ++number_, name_.extension().string()));
}

void OutputFile::claim_name() {
  const fs::path wanted = path_;
  while (!create_new(path_, 0666)) take_next_name();
  if (path_ == wanted || existing_ == Existing::keep) return;
  write_notice(fmt::format("\nargand: another program has written {}, so this run writes {}\n",
                           printable(wanted.string()), printable(path_.string())));
}

}  // namespace argand::cli
