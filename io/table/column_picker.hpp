#pragma once

#include <argand/io/table/table_head.hpp>

namespace argand::detail {

/// The columns that the options ask for, or all but an index. Throws FileError for one that is missing or ambiguous.
Columns pick_columns(const File& file, const TableHead& head, const ReadTableOptions& options);

}  // namespace argand::detail
