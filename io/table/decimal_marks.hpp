#pragma once

#include <argand/io/file.hpp>

#include <optional>
#include <span>

namespace argand::detail {

/// Whether a cell that is no number has its thousands grouped, as 1,234.5 and 1 234 do.
bool looks_grouped(std::string_view cell);

/// Follows how a table uses points and commas within its numbers.
class DecimalMarks {
 public:
  /// Returns the fault once both marks have been seen.
  std::optional<std::string> note(int64_t line, std::string_view cell);
  /// Gives the decimal mark that these cells prove, or else the one that goes with the separator.
  char likely_mark(char separator) const;
  /// Throws FileError if a mark other than the `likely` one may just as well group thousands. `remedy` is one more that
  /// the message offers.
  void refuse_ambiguity(const File& file, char likely, std::string_view remedy = {}) const;

 private:
  struct Mark {
    void note(int64_t in_line, std::string_view in_cell);

    char character;
    /// The first use; 0 if there is none.
    int64_t line = 0;
    std::string cell{};
    /// Whether each use could also group thousands, as in 1,234.
    bool may_group = true;
  };

  Mark point_{'.'};
  Mark comma_{','};
};

/// Follows whether rows of two integers may be one column of numbers with decimal commas.
class SplitNumbers {
 public:
  void note(int64_t line, std::span<const std::string_view> cells);

  /// Whether every row so far could be one number.
  bool are_possible() const { return are_possible_; }
  /// If so, the first line that is unlikely to be anything else; otherwise 0.
  int64_t evidence() const { return are_possible_ ? evidence_ : 0; }

 private:
  bool are_possible_ = true;
  int64_t evidence_ = 0;
};

}  // namespace argand::detail
