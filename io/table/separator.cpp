#include <argand/io/table/separator.hpp>
#include <argand/io/table/table_cells.hpp>

#include <algorithm>
#include <map>

namespace argand::detail {
namespace {

/// How well a separator divides some lines.
struct Division {
  Division() = default;
  Division(std::span<const Line> lines, char character) : separator(character) {
    std::map<std::size_t, int64_t> rows_of_width;
    Cells cells;
    for (const Line& line : lines) {
      if (is_comment(line.text)) continue;
      split(line.text, separator, cells);
      const int64_t found = std::ranges::count_if(cells, is_number);
      if (cells.size() == 1) {
        undivided += found;
        continue;
      }
      numbers += found;
      ++divided;
      if (found > 0 && found == std::ranges::count_if(cells, is_filled)) {
        regular = std::max(regular, ++rows_of_width[cells.size()]);
      }
    }
  }

  char separator = '\t';
  /// The lines that it divides, and the numbers in them.
  int64_t divided = 0;
  int64_t numbers = 0;
  /// The most of those lines that hold only numbers and have one width.
  int64_t regular = 0;
  /// The lines that are one number.
  int64_t undivided = 0;
};

}  // namespace

char find_separator(std::span<const Line> head, bool may_be_comma) {
  const auto merit = [](const Division& one) { return std::pair(one.numbers, one.divided); };
  const Division semicolons(head, ';');
  // A comma comes last, since it may also be a decimal mark.
  Division best = semicolons;
  for (const Division& rival : {Division(head, '\t'), may_be_comma ? Division(head, ',') : Division()}) {
    if (rival.numbers > best.numbers || (best.numbers == 0 && merit(rival) > merit(best))) best = rival;
  }
  // Spaces also stand within dates, labels and complex numbers, so they need better evidence.
  const Division spaces(head, ' ');
  // If the other separator divides more lines, such as the header, the spaces may group thousands.
  if (spaces.regular > best.regular && spaces.numbers >= best.numbers && spaces.divided >= best.divided) return ' ';
  if (best.numbers > 0 && (2 * best.numbers >= spaces.numbers || best.divided >= spaces.divided)) return best.separator;
  if (2 * semicolons.undivided >= spaces.divided && semicolons.undivided > 0) return '\t';
  return best.divided >= spaces.divided ? best.separator : ' ';
}

}  // namespace argand::detail
