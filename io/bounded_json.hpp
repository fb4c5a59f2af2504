#pragma once

#include <argand/io/file.hpp>

#include <functional>
#include <span>
#include <variant>

namespace argand::detail {

struct JsonObject {};
struct JsonArray {};
/// A number is an int64_t if it is written as an integer that fits.
using JsonValue = std::variant<std::nullptr_t, bool, int64_t, double, std::string, JsonObject, JsonArray>;

/// Describes a value for a message, as in "the number 2" or "a list".
std::string describe(const JsonValue& value);

/// Sees the values of a document in order, an object or array before its contents. `path` has the key of each level,
/// empty in an array.
using JsonVisitor = std::function<void(std::span<const std::string> path, JsonValue&& value)>;

/// Names the part of a file that is JSON, and the limits that its format sets.
struct JsonSource {
  /// What messages call it, such as "the header".
  std::string_view name;
  int64_t begin;
  int64_t end;
  int64_t most_values;
  /// This limit counts bytes. The parser keeps all that it has read since the last string or number, and an error
  /// copies that often.
  int64_t longest_value;
};

/// Parses JSON without building its tree, which could take thirty times its size. NaN and Infinity, which Python
/// writes, count as null. Throws FileError if the text is malformed, exceeds a limit, or has more than 64 levels.
void visit_json(const File& file, const JsonSource& source, const JsonVisitor& visit);

}  // namespace argand::detail
