#include <argand/core/check.hpp>
#include <argand/core/geometry.hpp>
#include <argand/io/bounded_json.hpp>
#include <argand/io/checkpoint/safetensors_checksum.hpp>
#include <argand/io/checkpoint/safetensors_header.hpp>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <set>

namespace argand::detail {
namespace {

using nlohmann::json;

constexpr std::string_view metadata_name = "__metadata__";
constexpr std::string_view own_prefix = "argand.";
constexpr std::string_view version_key = "argand.version";
constexpr std::string_view version = "1";
/// Followed by the name of a complex tensor that is stored as pairs of reals.
constexpr std::string_view complex_prefix = "argand.complex.";

constexpr std::size_t most_metadata_entries = 100'000;

struct ItemType {
  std::string_view name;
  char kind;
  int64_t size;
  DType dtype;
};

/// The first of each dtype is the one that is written.
constexpr auto item_types = std::to_array<ItemType>({{"F16", 'f', 2, f16},
                                                     {"BF16", 'f', 2, bf16},
                                                     {"F32", 'f', 4, f32},
                                                     {"F64", 'f', 8, f64},
                                                     {"C64", 'c', 8, cf32},
                                                     {"BOOL", 'b', 1, boolean},
                                                     {"I32", 'i', 4, i32},
                                                     {"I64", 'i', 8, i64},
                                                     {"I8", 'i', 1, i32},
                                                     {"I16", 'i', 2, i32},
                                                     {"U8", 'u', 1, i32},
                                                     {"U16", 'u', 2, i32},
                                                     {"U32", 'u', 4, i64},
                                                     {"U64", 'u', 8, i64}});

/// The format has no type for these, so they are stored as pairs of reals.
bool is_paired(DType dtype) { return is_complex(dtype) && dtype != cf32; }

const ItemType& written_type(DType dtype) {
  return *std::ranges::find(item_types, is_paired(dtype) ? real_dtype(dtype) : dtype, &ItemType::dtype);
}

/// A tensor as the header states it.
struct Claim {
  std::string type;
  std::vector<int64_t> shape;
  std::vector<int64_t> offsets;
};

/// Stops at the first value that has no place in a header.
class ClaimCollector {
 public:
  explicit ClaimCollector(const std::string& file) : file_(file) {}

  std::map<std::string, Claim> claims;
  Metadata metadata;

  void visit(std::span<const std::string> path, JsonValue&& value) {
    if (path.empty()) {
      if (std::holds_alternative<JsonObject>(value)) return;
      fail<FileError>(file_, "the header must be a JSON object, but is {}", describe(value));
    }
    if (path.size() == 1) return start_member(path, value);
    if (claim_ == nullptr) return add_metadata(path, std::move(value));
    const std::string& field = path[1];
    if (path.size() == 2 && !fields_.insert(field).second) refuse(path, "a second value");
    if (field == "dtype" && std::holds_alternative<std::string>(value)) {
      claim_->second.type = std::get<std::string>(std::move(value));
    } else if (field == "shape" || field == "data_offsets") {
      add_to_list(path, field == "shape" ? claim_->second.shape : claim_->second.offsets, value);
    } else {
      refuse(path, describe(value));
    }
  }

  /// Called for each claim as soon as it has ended, or a header could hold a million empty ones.
  void finish_claim() const {
    if (claim_ == nullptr || (fields_.size() == 3 && claim_->second.offsets.size() == 2)) return;
    fail<FileError>(file_, "{} needs a dtype, a shape and two data_offsets", quoted_text(claim_->first));
  }

 private:
  void start_member(std::span<const std::string> path, const JsonValue& value) {
    finish_claim();
    fields_.clear();
    const std::string& name = path[0];
    if (name == metadata_name ? std::exchange(has_metadata_, true) : claims.contains(name)) {
      fail<FileError>(file_, "the header names {} twice", quoted_text(name));
    }
    claim_ = name == metadata_name ? nullptr : &*claims.try_emplace(name).first;
    // Some writers give null for no metadata.
    if (claim_ == nullptr && std::holds_alternative<std::nullptr_t>(value)) return;
    if (!std::holds_alternative<JsonObject>(value)) refuse(path, describe(value));
  }

  void add_metadata(std::span<const std::string> path, JsonValue&& value) {
    auto* text = std::get_if<std::string>(&value);
    if (text == nullptr) refuse(path, describe(value));
    if (!metadata.try_emplace(path[1], std::move(*text)).second) refuse(path, "a second value");
    if (metadata.size() > most_metadata_entries) {
      fail<FileError>(file_, "the metadata has more than the limit of {} entries", most_metadata_entries);
    }
  }

  void add_to_list(std::span<const std::string> path, std::vector<int64_t>& list, const JsonValue& value) const {
    if (path.size() == 2 && std::holds_alternative<JsonArray>(value)) return;
    const auto* number = std::get_if<int64_t>(&value);
    if (path.size() == 2 || number == nullptr || *number < 0) refuse(path, describe(value));
    if (std::ssize(list) > Shape::max_rank) refuse(path, fmt::format("more than {} numbers", Shape::max_rank));
    list.push_back(*number);
  }

  [[noreturn]] void refuse(std::span<const std::string> path, std::string_view found) const {
    fail<FileError>(file_, "{} must {}, but has {}{}", quoted_text(path[0]),
                    claim_ == nullptr ? "give one string for each key"
                                      : "have a dtype, and a list of whole numbers each as shape and data_offsets",
                    found, path.size() > 1 ? " in " + quoted_text(path[1]) : "");
  }

  const std::string& file_;
  bool has_metadata_ = false;
  /// Null in the metadata.
  std::pair<const std::string, Claim>* claim_ = nullptr;
  /// Those that the claim has so far.
  std::set<std::string> fields_;
};

/// `mark` is the complex dtype that the metadata gives the tensor, or null.
StoredTensor checked(const std::string& file, const std::string& name, const Claim& claim, const std::string* mark) {
  const auto* const type = std::ranges::find(item_types, std::string_view(claim.type), &ItemType::name);
  const bool is_supported = type != item_types.end();
  NpyHeader items;
  if (is_supported) items = {.kind = type->kind, .item_size = type->size, .dtype = type->dtype};
  std::vector<int64_t> sizes = claim.shape;
  if (mark != nullptr && is_supported) {
    if (items.kind != 'f' || *mark != to_string(complex_dtype(items.dtype)) || sizes.empty() || sizes.back() != 2) {
      fail<FileError>(file, "{} is marked as {}, but is not pairs of reals in that precision", quoted_text(name),
                      quoted_text(*mark));
    }
    sizes.pop_back();
    items = {.kind = 'c', .item_size = 2 * items.item_size, .dtype = complex_dtype(items.dtype)};
  }
  if (std::ssize(sizes) > Shape::max_rank) {
    fail<FileError>(file, "{} has more than the limit of {} dimensions", quoted_text(name), Shape::max_rank);
  }
  items.shape = sizes;
  try {
    checked_count(file, items.shape);
  } catch (const ValueError& error) {
    throw FileError(fmt::format("{}, in {}", error.what(), quoted_text(name)));
  }
  const int64_t bytes = claim.offsets.back() - claim.offsets.front();
  if (const int64_t needed = product(items.shape) * items.item_size; is_supported && bytes != needed) {
    fail<FileError>(file, "{} ({} {}) needs {} bytes, but its data_offsets are {}", quoted_text(name), items.dtype,
                    items.shape, needed, Shape(claim.offsets));
  }
  if (bytes < 0) fail<FileError>(file, "the data_offsets of {} descend: {}", quoted_text(name), Shape(claim.offsets));
  return {claim.type, items, is_supported, claim.offsets.front(), bytes};
}

/// The format allows no gaps, in which a file could be something else as well.
void require_exact_cover(const std::string& file, const SafetensorsLayout& layout, int64_t data_bytes) {
  std::vector<std::tuple<int64_t, int64_t, const std::string*>> ranges;
  ranges.reserve(layout.tensors.size());
  for (const auto& [name, tensor] : layout.tensors) {
    ranges.emplace_back(tensor.offset, tensor.offset + tensor.bytes, &name);
  }
  std::ranges::sort(ranges);
  int64_t covered = 0;
  for (const auto& [begin, end, name] : ranges) {
    if (end > data_bytes) {
      fail<FileError>(file, "the file is truncated: {} ends at byte {} of the data, but there are {}",
                      quoted_text(*name), end, data_bytes);
    }
    if (begin != covered) {
      fail<FileError>(file, "{} starts at byte {} of the data, and so {} up to byte {}", quoted_text(*name), begin,
                      begin < covered ? "overlaps the tensors that reach" : "leaves a gap after those", covered);
    }
    covered = end;
  }
  if (covered != data_bytes) fail<FileError>(file, "{} bytes follow the last tensor", data_bytes - covered);
}

}  // namespace

std::string StoredTensor::stated_shape() const {
  std::vector<int64_t> sizes(items.shape.begin(), items.shape.end());
  if (is_complex(items.dtype) && type != written_type(cf32).name) sizes.push_back(2);
  return fmt::format("{}", fmt::join(sizes, ","));
}

SafetensorsLayout read_safetensors_layout(const File& input, int64_t begin, int64_t end) {
  const std::string& file = input.name();
  ClaimCollector reader(file);
  // The header's length and the collector bound the values too.
  visit_json(input, {"the header", begin, end, longest_safetensors_header, longest_safetensors_header},
             std::bind_front(&ClaimCollector::visit, &reader));
  reader.finish_claim();
  SafetensorsLayout layout{{}, std::move(reader.metadata)};
  if (const auto stated = layout.metadata.find(std::string(version_key));
      stated != layout.metadata.end() && stated->second != version) {
    fail<FileError>(file, "the file has format version {}, but this Argand reads version {}; update Argand",
                    quoted_text(stated->second), version);
  }
  for (auto next = reader.claims.begin(); next != reader.claims.end(); next = reader.claims.erase(next)) {
    const auto& [name, claim] = *next;
    const auto mark = layout.metadata.find(std::string(complex_prefix) + name);
    layout.tensors.emplace_hint(layout.tensors.end(), name,
                                checked(file, name, claim, mark != layout.metadata.end() ? &mark->second : nullptr));
  }
  require_exact_cover(file, layout, input.size() - end);
  take_checksums(file, layout.tensors, layout.metadata);
  std::erase_if(layout.metadata, [](const auto& entry) { return entry.first.starts_with(own_prefix); });
  return layout;
}

StoredTensor stored_as(DType dtype, const Shape& shape) {
  const char kind = is_complex(dtype) ? 'c' : written_type(dtype).kind;
  return {.type = std::string(written_type(dtype).name),
          .items = {.kind = kind, .item_size = element_size(dtype), .shape = shape, .dtype = dtype},
          .bytes = product(shape) * element_size(dtype)};
}

std::string encode_safetensors_header(std::string_view op, const SafetensorsLayout& layout) {
  const auto literal = [&](std::string_view text) {
    try {
      return json(text).dump();
    } catch (const json::type_error&) {
      fail(op, "names and metadata must be UTF-8, but {} is not", quoted_text(text));
    }
  };
  for (const auto& [key, value] : layout.metadata) {
    if (!key.starts_with(own_prefix)) continue;
    fail(op, "metadata keys that begin with '{}' belong to the format, and {} does", own_prefix, quoted_text(key));
  }
  Metadata metadata = layout.metadata;
  metadata.emplace(version_key, version);
  std::string tensors;
  for (const auto& [name, tensor] : layout.tensors) {
    if (name == metadata_name) fail(op, "no tensor can be named '{}', which belongs to the format", name);
    const DType dtype = tensor.items.dtype;
    if (is_paired(dtype)) metadata.emplace(std::string(complex_prefix) + name, to_string(dtype));
    tensors += fmt::format(R"(,{}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", literal(name), tensor.type,
                           tensor.stated_shape(), tensor.offset, tensor.offset + tensor.bytes);
  }
  add_checksums(layout.tensors, metadata);
  std::string entries;
  for (const auto& [key, value] : metadata) {
    entries += fmt::format("{}{}:{}", entries.empty() ? "" : ",", literal(key), literal(value));
  }
  std::string text = fmt::format(R"({{"{}":{{{}}}{}}})", metadata_name, entries, tensors);
  text.resize(round_up(std::ssize(text), 8), ' ');

  // What cannot be read back must not replace a file that can.
  if (std::ssize(text) > longest_safetensors_header || metadata.size() > most_metadata_entries) {
    fail(op, "a header can have {} bytes and {} entries of metadata, but this needs {} and {}; write several files",
         longest_safetensors_header, most_metadata_entries, text.size(), metadata.size());
  }
  return text;
}

}  // namespace argand::detail
