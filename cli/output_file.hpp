#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

namespace argand::cli {

/// A file that the command writes, once or again and again. It replaces another only if it may, even if that appears
/// during the run. Otherwise it takes the first free name of NAME.EXT, NAME-2.EXT, NAME-3.EXT and so on.
class OutputFile {
 public:
  /// What becomes of a file that has the name already.
  enum class Existing : std::uint8_t {
    /// It is an error at the start. This is for a name that the user gave.
    refuse,
    /// It stays. This is for a name that the command chose.
    keep,
    /// It is replaced unless someone else changes it first.
    continue_from,
    replace,
  };

  static Existing for_given_name(bool force) { return force ? Existing::replace : Existing::refuse; }

  /// Does not touch the file system. `flag` is for messages.
  OutputFile(std::string_view flag, std::filesystem::path name, Existing existing);

  /// Where it was written last, or else where it would go now.
  const std::filesystem::path& path() const { return path_; }
  std::string_view flag() const { return flag_; }

  /// Throws FileError if it would replace this file, which the command reads.
  void require_not(const std::filesystem::path& input) const;
  /// Throws FileError unless it can and may be written. Call it before the work starts.
  void check();
  /// Says so if a file will be replaced.
  void announce() const;

  /// Gives two names that the command chose the same number.
  void number_like(OutputFile& other);

  /// Has `writer` make a hidden file, and then gives that its name. If `writer` throws, nothing changes.
  void write(const std::function<void(const std::filesystem::path&)>& writer);

 private:
  /// Tells a file from one that has taken its place.
  struct Stamp {
    static std::optional<Stamp> of(const std::filesystem::path& path);
    bool operator==(const Stamp&) const = default;

    std::uint64_t inode;
    std::int64_t seconds;
    std::int64_t nanoseconds;
  };

  bool may_replace() const;
  void take_next_name();
  /// Makes an empty file under the first name that is free, so that no other process can have it.
  void claim_name();

  std::string_view flag_;
  std::filesystem::path name_;
  Existing existing_;
  std::filesystem::path path_;
  int number_ = 1;
  /// Of the file that this run wrote or continues from.
  std::optional<Stamp> own_;
};

}  // namespace argand::cli
