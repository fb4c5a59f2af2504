#pragma once

#include <argand/io/file.hpp>

// These functions recognise formats that people have their data in, but that we do not read. Such files get an error
// that says how to convert them, and are never taken for something else.
namespace argand::detail {

/// Throws FileError if the file's first bytes show such a format, or if its extension does and they show none of ours.
void refuse_foreign_format(const File& file);

/// Also throws if they show one of ours, since its header would be read as samples. `datatype` is a Datatype's name, if
/// one is known.
void require_raw_samples(const File& file, std::string_view datatype);

}  // namespace argand::detail
