#include <argand/core/check.hpp>
#include <argand/io/bounded_json.hpp>

#include <nlohmann/json.hpp>

#include <istream>

namespace argand::detail {
namespace {

using nlohmann::json;

constexpr std::size_t deepest_nesting = 64;
constexpr int64_t block_bytes = 16384;
/// The parser's errors spell out a control character, as in <U+000A>.
constexpr int64_t control_character_bytes = 8;
/// The longest comes first.
constexpr std::array<std::string_view, 3> non_finite_words = {"-Infinity", "Infinity", "NaN"};

/// Feeds the parser and receives its events, and so knows how far it has gone without a value.
class Walker final : public std::streambuf, public json::json_sax_t {
 public:
  Walker(const File& file, const JsonSource& source, const JsonVisitor& visit)
      : file_(file), source_(source), visit_(visit), position_(source.begin) {}

  bool null() override { return report(nullptr); }
  bool boolean(bool value) override { return report(value); }
  bool number_integer(number_integer_t value) override { return report_token(value); }
  bool number_unsigned(number_unsigned_t value) override {
    return std::in_range<int64_t>(value) ? report_token(static_cast<int64_t>(value))
                                         : report_token(static_cast<double>(value));
  }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return report_token(value); }
  bool string(string_t& value) override { return report_token(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return true; }  // only in binary formats
  bool start_object(std::size_t /*size*/) override { return enter(JsonObject{}); }
  bool start_array(std::size_t /*size*/) override { return enter(JsonArray{}); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    path_.back() = std::move(name);
    unreported_ = 0;
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const json::exception& error) override {
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find(' ') + 1);  // the exception's id
    fail<FileError>(file_.name(), "{} is truncated or is not JSON: {}", source_.name, printable(reason.substr(0, 200)));
  }

 private:
  int_type underflow() override {
    if (unreported_ > source_.longest_value) {
      fail<FileError>(file_.name(), "a value before byte {} exceeds the limit of {} KiB", position_,
                      source_.longest_value >> 10);
    }
    read_block();
    setg(block_.data(), block_.data(), block_.data() + block_.size());
    return block_.empty() ? traits_type::eof() : traits_type::to_int_type(block_[0]);
  }

  /// The parser has no option for words that are not finite, so they are replaced on their way to it.
  void read_block() {
    // With some more bytes, a word that starts in the block can be seen whole.
    block_ = file_.read(position_, std::min(block_bytes + std::ssize(non_finite_words[0]), source_.end - position_));
    const std::size_t spare = std::max<int64_t>(std::ssize(block_) - block_bytes, 0);
    position_ += std::ssize(block_);
    std::size_t next = 0;
    for (; next + spare < block_.size(); ++next) {
      const char c = block_[next];
      if (static_cast<unsigned char>(c) < ' ') unreported_ += control_character_bytes - 1;
      if (in_string_) {
        in_string_ = is_escaped_ || c != '"';
        is_escaped_ = !is_escaped_ && c == '\\';
      } else if (c == '"') {
        in_string_ = true;
      } else if (c == '-' || c == 'I' || c == 'N') {
        next = replace_non_finite(next);
      }
    }
    position_ -= static_cast<int64_t>(block_.size() - next);
    unreported_ += static_cast<int64_t>(next);
    block_.resize(next);
  }

  /// Returns the place of the last character that it has dealt with.
  std::size_t replace_non_finite(std::size_t place) {
    constexpr std::string_view replacement = "null";
    for (const std::string_view word : non_finite_words) {
      if (!std::string_view(block_).substr(place).starts_with(word)) continue;
      block_.replace(place, word.size(), replacement);
      return place + replacement.size() - 1;
    }
    return place;
  }

  bool report(JsonValue&& value) {
    if (++values_ > source_.most_values) {
      fail<FileError>(file_.name(), "{} exceeds the limit of {} values", source_.name, source_.most_values);
    }
    visit_(path_, std::move(value));
    return true;
  }

  bool report_token(JsonValue&& value) {
    unreported_ = 0;
    return report(std::move(value));
  }

  bool enter(JsonValue&& container) {
    if (path_.size() == deepest_nesting) {
      fail<FileError>(file_.name(), "{} is nested deeper than the limit of {} levels", source_.name, deepest_nesting);
    }
    report(std::move(container));
    path_.emplace_back();
    return true;
  }

  bool leave() {
    path_.pop_back();
    return true;
  }

  const File& file_;
  const JsonSource& source_;
  const JsonVisitor& visit_;
  std::string block_;
  int64_t position_;
  bool in_string_ = false;
  bool is_escaped_ = false;
  /// The size of what the parser has been given since the last string or number.
  int64_t unreported_ = 0;
  int64_t values_ = 0;
  std::vector<std::string> path_;
};

}  // namespace

std::string describe(const JsonValue& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return "the text " + quoted_text(*text);
  if (const auto* integer = std::get_if<int64_t>(&value)) return fmt::format("the number {}", *integer);
  if (const auto* number = std::get_if<double>(&value)) return fmt::format("the number {:#}", *number);
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (std::holds_alternative<JsonObject>(value)) return "an object";
  return std::holds_alternative<JsonArray>(value) ? "a list" : "null";
}

void visit_json(const File& file, const JsonSource& source, const JsonVisitor& visit) {
  Walker walker(file, source, visit);
  std::istream stream(&walker);
  json::sax_parse(stream, &walker);
}

}  // namespace argand::detail
