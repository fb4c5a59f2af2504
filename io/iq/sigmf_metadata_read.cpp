#include <argand/core/check.hpp>
#include <argand/io/bounded_json.hpp>
#include <argand/io/iq/sigmf_metadata.hpp>

#include <charconv>
#include <cmath>
#include <map>
#include <set>

namespace argand::detail {
namespace {

constexpr int64_t largest_file = int64_t{48} << 20;
constexpr int64_t most_values = 1500000;
constexpr int64_t longest_value = int64_t{256} << 10;
constexpr int64_t most_channels = 65536;
/// Captures and annotations together.
constexpr std::size_t most_segments = 200000;

constexpr auto known_keys = std::to_array<std::string_view>(
    {"comment", "dataset", "datatype", "datetime", "description", "freq_lower_edge", "freq_upper_edge", "frequency",
     "header_bytes", "label", "metadata_only", "num_channels", "offset", "sample_count", "sample_rate", "sample_start",
     "sha512", "trailing_bytes"});

/// The keys that we know of the global object, a capture or an annotation. Null counts as absent.
class FieldReader {
 public:
  FieldReader(const File& file, std::string owner) : file_(file), owner_(std::move(owner)) {}

  void add(std::string_view key, JsonValue&& value) {
    if (!key.starts_with("core:") || std::holds_alternative<std::nullptr_t>(value)) return;
    const auto* known = std::ranges::find(known_keys, key.substr(5));
    if (known != known_keys.end() && !values_.emplace(*known, std::move(value)).second) refuse(*known, "comes twice");
  }

  std::string text(std::string_view key) const { return exactly<std::string>(key, "text").value_or(""); }
  /// For text that only informs, and that programs also write as a number. A list or an object is passed over.
  std::string lenient_text(std::string_view key) const {
    const JsonValue* value = find(key);
    if (const auto* words = std::get_if<std::string>(value)) return *words;
    if (const auto* integer = std::get_if<int64_t>(value)) return std::to_string(*integer);
    if (const auto* real = std::get_if<double>(value)) return fmt::format("{}", *real);
    return std::get_if<bool>(value) != nullptr ? describe(*value) : "";
  }

  bool flag(std::string_view key) const { return exactly<bool>(key, "true or false").value_or(false); }

  std::optional<double> number(std::string_view key) const {
    if (const auto* digits = std::get_if<std::string>(find(key))) {
      double value = 0;
      const auto [end, error] = std::from_chars(digits->data(), digits->data() + digits->size(), value);
      if (error == std::errc() && end == digits->data() + digits->size() && std::isfinite(value)) return value;
    }
    const auto* integer = std::get_if<int64_t>(find(key));
    return integer != nullptr ? static_cast<double>(*integer) : exactly<double>(key, "a number");
  }

  std::optional<int64_t> count(std::string_view key) const {
    constexpr std::string_view kind = "a whole number from 0 to 2^63 - 1";
    // Some programs write 1000 as 1000.0 or 1e3.
    const auto* real = std::get_if<double>(find(key));
    if (real != nullptr && *real >= 0 && *real <= 0x1p53 && *real == std::floor(*real)) {
      return static_cast<int64_t>(*real);
    }
    const std::optional<int64_t> value = exactly<int64_t>(key, kind);
    if (value.value_or(0) < 0) refuse_kind(key, kind);
    return value;
  }

  int64_t sample_start() const {
    const std::optional<int64_t> start = count("sample_start");
    if (!start) refuse("sample_start", "is missing");
    return *start;
  }

  [[noreturn]] void refuse_kind(std::string_view key, std::string_view kind) const {
    refuse(key, find(key) == nullptr ? "is missing" : fmt::format("must be {}, but is {}", kind, describe(*find(key))));
  }

  [[noreturn]] void refuse(std::string_view key, std::string_view fault) const {
    fail<FileError>(file_.name(), "core:{} of {} {}", key, owner_, fault);
  }

 private:
  const JsonValue* find(std::string_view key) const {
    const auto entry = values_.find(key);
    return entry == values_.end() ? nullptr : &entry->second;
  }

  template <class T>
  std::optional<T> exactly(std::string_view key, std::string_view kind) const {
    if (const T* value = std::get_if<T>(find(key))) return *value;
    if (find(key) != nullptr) refuse_kind(key, kind);
    return std::nullopt;
  }

  const File& file_;
  std::string owner_;
  std::map<std::string_view, JsonValue> values_;
};

class Collector {
 public:
  explicit Collector(const File& file) : file_(file), global_(file, "the global object") {}

  void visit(std::span<const std::string> path, JsonValue&& value) {
    if (path.size() > 3) return;
    if (path.size() < 3) finish_segment();
    if (path.empty()) return require<JsonObject>(value, "the metadata");
    const std::string& section = path[0];
    const bool is_global = section == std::string_view("global");
    if (!is_global && section != std::string_view("captures") && section != std::string_view("annotations")) return;
    if (path.size() == 1) {
      if (!sections_.insert(section).second) fail<FileError>(file_.name(), "the key '{}' comes twice", section);
      is_global ? require<JsonObject>(value, section) : require<JsonArray>(value, section);
    } else if (is_global) {
      if (path.size() == 2) global_.add(path[1], std::move(value));
    } else if (path.size() == 2) {
      start_segment(section, value);
    } else if (segment_) {
      segment_->add(path[2], std::move(value));
    }
  }

  SigmfHeader finish() {
    finish_segment();
    const std::optional<Datatype> datatype = parse_datatype(global_.text("datatype"));
    if (!datatype) global_.refuse_kind("datatype", datatype_rule);
    metadata_.datatype = datatype->name();
    metadata_.description = global_.lenient_text("description");
    metadata_.sample_rate = global_.number("sample_rate");
    if (metadata_.sample_rate == 0) metadata_.sample_rate.reset();  // as some programs write for an unknown rate
    if (metadata_.sample_rate.value_or(1) < 0) global_.refuse_kind("sample_rate", "positive");
    const int64_t channels = global_.count("num_channels").value_or(1);
    if (channels < 1 || channels > most_channels) {
      global_.refuse_kind("num_channels", fmt::format("from 1 to {}", most_channels));
    }
    std::string dataset = global_.text("dataset");
    if (dataset.find_first_of(std::string_view("/\\\0", 3)) != std::string::npos) {
      global_.refuse_kind("dataset", "the name of a file beside the metadata");
    }
    if (dataset.empty() && global_.flag("metadata_only")) global_.refuse("metadata_only", "says that there is no data");
    count_from(global_.count("offset").value_or(0));
    return {std::move(metadata_),
            {*datatype, channels, std::move(gaps_), global_.count("trailing_bytes").value_or(0)},
            std::move(dataset),
            lower_case(global_.text("sha512"))};
  }

 private:
  template <class Container>
  void require(const JsonValue& value, std::string_view what) const {
    if (std::holds_alternative<Container>(value)) return;
    fail<FileError>(file_.name(), "{} must be {}, but is {}", what, describe(Container{}), describe(value));
  }

  void start_segment(const std::string& section, const JsonValue& value) {
    if (metadata_.captures.size() + metadata_.annotations.size() == most_segments) {
      fail<FileError>(file_.name(), "the captures and annotations exceed the limit of {}", most_segments);
    }
    is_capture_ = section == "captures";
    std::string name =
        fmt::format("{}[{}]", section, is_capture_ ? metadata_.captures.size() : metadata_.annotations.size());
    require<JsonObject>(value, name);
    segment_.emplace(file_, std::move(name));
  }

  void finish_segment() {
    if (!segment_) return;
    const FieldReader& fields = *segment_;
    const bool is_first_capture = is_capture_ && metadata_.captures.empty();
    const int64_t start = is_first_capture ? fields.count("sample_start").value_or(0) : fields.sample_start();
    if (is_capture_) {
      if (!metadata_.captures.empty() && start < metadata_.captures.back().sample_start) {
        fields.refuse_kind("sample_start", "no less than that of the capture before it");
      }
      metadata_.captures.push_back({start, fields.number("frequency"), fields.lenient_text("datetime")});
      if (const int64_t bytes = fields.count("header_bytes").value_or(0); bytes > 0) gaps_.push_back({start, bytes});
    } else {
      metadata_.annotations.push_back({start, fields.count("sample_count"), fields.number("freq_lower_edge"),
                                       fields.number("freq_upper_edge"), fields.lenient_text("label"),
                                       fields.lenient_text("comment")});
    }
    segment_.reset();
  }

  /// The specification has positions include core:offset, but also has captures count from the start of the file.
  /// A position below the offset shows which a program chose.
  void count_from(int64_t offset) {
    const auto shift = [&](auto& segments) {
      if (std::ranges::any_of(segments, [&](const auto& segment) { return segment.sample_start < offset; }))
        return false;
      for (auto& segment : segments) segment.sample_start -= offset;
      return true;
    };
    if (shift(metadata_.captures)) {
      for (Gap& gap : gaps_) gap.sample -= offset;
    }
    shift(metadata_.annotations);
  }

  const File& file_;
  std::set<std::string> sections_;
  FieldReader global_;
  std::optional<FieldReader> segment_;
  bool is_capture_ = false;
  SigmfMetadata metadata_;
  std::vector<Gap> gaps_;
};

}  // namespace

SigmfHeader read_sigmf_header(const File& file) {
  if (file.size() > largest_file) {
    fail<FileError>(file.name(), "the metadata has {} bytes, but the limit is {} MiB", file.size(), largest_file >> 20);
  }
  Collector collector(file);
  visit_json(file, {"the metadata", 0, file.size(), most_values, longest_value},
             std::bind_front(&Collector::visit, &collector));
  return collector.finish();
}

}  // namespace argand::detail
