#include <argand/core/check.hpp>
#include <argand/io/table/column_picker.hpp>

#include <map>
#include <numeric>

namespace argand::detail {
namespace {

class ColumnPicker {
 public:
  ColumnPicker(const File& file, const TableHead& head) : file_(file), head_(head) {
    // The columns of an index have no names, or the one that pandas gives them when it reads such a file.
    const auto is_index = [](const std::string& name) { return name.empty() || name == "Unnamed: 0"; };
    while (first_ + 1 < head.names.size() && is_index(head.names[first_])) ++first_;
  }

  Columns pick(const ReadTableOptions& options) const {
    Columns columns;
    columns.reserve(options.columns.size() + options.positions.size());
    for (const std::string& name : options.columns) columns.push_back(named(name));
    for (const int64_t position : options.positions) columns.push_back(at(position));
    return columns.empty() ? all() : columns;
  }

 private:
  std::size_t named(const std::string& name) const {
    if (head_.names.empty()) {
      refuse(
          fmt::format("there is no column {}: this is a row, and no header above it has that name; pick columns by "
                      "position",
                      quoted_text(name)));
    }
    const Columns found = columns_named(head_.names, name);
    if (found.empty()) refuse(fmt::format("there is no column {}; the header has {}", quoted_text(name), listed()));
    if (found.size() > 1) refuse_twins(found[0], found[1]);
    return found[0];
  }

  std::size_t at(int64_t position) const {
    const auto count = static_cast<int64_t>(head_.width - first_);
    if (position < -count || position >= count) {
      refuse(fmt::format("there is no column at position {}, since the table has {}", position, count));
    }
    return first_ + static_cast<std::size_t>(position < 0 ? position + count : position);
  }

  Columns all() const {
    std::map<std::string_view, std::size_t> seen;
    for (std::size_t i = first_; i < head_.names.size(); ++i) {
      const auto [earlier, is_new] = seen.emplace(head_.names[i], i);
      if (!is_new && !head_.names[i].empty()) refuse_twins(earlier->second, i);
    }
    Columns columns(head_.width - first_);
    std::iota(columns.begin(), columns.end(), first_);
    return columns;
  }

  std::string listed() const {
    constexpr std::size_t most = 20;
    std::string list;
    for (std::size_t i = first_; i < std::min(head_.width, most); ++i) {
      list += (list.empty() ? "" : ", ") + quoted_text(head_.names[i]);
    }
    return head_.width > most ? fmt::format("{} and {} more", list, head_.width - most) : list;
  }

  [[noreturn]] void refuse_twins(std::size_t a, std::size_t b) const {
    refuse(fmt::format("columns {} and {} have the duplicate name {}; rename one, or pick columns by position", a + 1,
                       b + 1, quoted_text(head_.names[a])));
  }
  [[noreturn]] void refuse(const std::string& fault) const { fail_at(file_, head_.line, fault); }

  const File& file_;
  const TableHead& head_;
  /// The first column that is not an index.
  std::size_t first_ = 0;
};

}  // namespace

Columns pick_columns(const File& file, const TableHead& head, const ReadTableOptions& options) {
  return ColumnPicker(file, head).pick(options);
}

}  // namespace argand::detail
