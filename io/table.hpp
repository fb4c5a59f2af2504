#pragma once

#include <argand/core/error.hpp>
#include <argand/tensor/tensor.hpp>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// This reads tables of numbers from CSV, TSV and whitespace-separated text.
namespace argand {

/// Whatever is left unset about the format is detected from the text.
struct ReadTableOptions {
  detail::ByName by_name{};
  /// The names of the columns to read, in the order wanted. The other columns may hold anything.
  std::vector<std::string> columns{};
  /// The same by position, from 0. A negative one counts from the end.
  std::vector<int64_t> positions{};
  /// The default is f64, or cf64 if a cell is complex, and refuses an integer that it would round.
  std::optional<DType> dtype{};
  /// Whether a row of names stands above the numbers.
  std::optional<bool> header{};
  /// ' ' stands for any run of spaces and tabs.
  std::optional<char> separator{};
  /// The decimal mark, '.' or ','.
  std::optional<char> decimal{};
  /// The number of lines to pass over at the start of the file.
  int64_t skip_lines = 0;
  /// The most rows to read, or -1 to read all.
  int64_t num_rows = -1;
};

struct NumericTable {
  /// The shape is [rows, columns].
  Tensor values;
  /// The name of each of those columns. There are none if the file has no header.
  std::vector<std::string> names;
};

/// Reads a text table into a tensor on the host. A damaged or ambiguous table throws FileError, which names the line
/// and the column.
NumericTable read_table(const std::filesystem::path& path, const ReadTableOptions& options = {});

}  // namespace argand
