#pragma once

#include <argand/io/table/text_lines.hpp>

#include <span>

namespace argand::detail {

/// Returns the separator under which the first lines of a table give the most numbers: a semicolon, a tab, a comma or
/// ' '. A table of one column gets a tab.
char find_separator(std::span<const Line> head, bool may_be_comma);

}  // namespace argand::detail
