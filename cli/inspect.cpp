#include <argand/argand.hpp>
#include <argand/cli/commands.hpp>
#include <argand/cli/console.hpp>
#include <argand/cli/file_format.hpp>
#include <argand/core/check.hpp>
#include <argand/io/audio.hpp>
#include <argand/io/checkpoint/safetensors_file.hpp>
#include <argand/io/iq.hpp>
#include <argand/io/iq/sigmf_file.hpp>
#include <argand/io/npy.hpp>

#include <nlohmann/json.hpp>

namespace argand::cli {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;
using detail::printable;

/// Gathers what is said of an array, which may come in pieces.
class Summary {
 public:
  explicit Summary(const Tensor& start) : shape_(start.shape()), dtype_(start.dtype()) { add_moduli(start); }

  /// Along the last dimension.
  void append(const Tensor& piece) {
    shape_.back() += piece.size(-1);
    add_moduli(piece);
  }

  Json json() const {
    return {{"shape", std::vector(shape_.begin(), shape_.end())},
            {"dtype", to_string(dtype_)},
            {"mean_abs", count_ > 0 ? Json(static_cast<double>(sum_ / count_)) : Json()}};
  }

 private:
  void add_moduli(const Tensor& array) {
    constexpr int64_t block = 1 << 16;
    const Tensor flat = array.reshape({array.numel()});
    for (int64_t first = 0; first < flat.numel(); first += block) {
      const Tensor wide = flat.slice(0, first, first + block).to(is_complex(dtype_) ? cf64 : f64);
      for (const double modulus : abs(wide).to_vector<double>()) sum_ += modulus;
    }
    count_ += flat.numel();
  }

  Shape shape_;
  DType dtype_;
  long double sum_ = 0;
  int64_t count_ = 0;
};

Json describe(std::string_view format, const Summary& array) {
  Json description = {{"format", format}};
  description.update(array.json());
  return description;
}

Json named(const std::string& name, const Tensor& array) {
  Json description = {{"name", name}};
  description.update(Summary(array).json());
  return description;
}

Json unsupported(const std::string& name, const detail::StoredTensor& stored) {
  const Shape& shape = stored.items.shape;
  return {
      {"name", name}, {"shape", std::vector(shape.begin(), shape.end())}, {"dtype", stored.type}, {"mean_abs", Json()}};
}

/// A recording may be larger than the memory.
Summary summarize_by_range(const std::function<Tensor(int64_t offset, int64_t count)>& read) {
  const Tensor nothing = read(0, 0);
  const int64_t block = (int64_t{1} << 23) / (nothing.dim() == 2 ? nothing.size(0) : 1);
  Summary summary(nothing);
  for (int64_t offset = 0;; offset += block) {
    const Tensor piece = read(offset, block);
    summary.append(piece);
    if (piece.size(-1) < block) return summary;
  }
}

Json describe_raw(const fs::path& path, const std::string& datatype) {
  Json description =
      describe("raw", summarize_by_range([&](int64_t offset, int64_t count) {
                 return read_iq(path, {.sample_offset = offset, .num_samples = count, .datatype = datatype});
               }));
  description["datatype"] = datatype;
  return description;
}

Json describe_sigmf(const fs::path& path) {
  const detail::SigmfFile file(path);
  file.verify();
  const SigmfMetadata& metadata = file.header.metadata;
  const auto read_range = [&](int64_t offset, int64_t count) {
    return detail::read_samples("inspect", file.data, file.header.layout,
                                {.sample_offset = offset, .num_samples = count});
  };
  Json description = describe("sigmf", summarize_by_range(read_range));
  description["datatype"] = metadata.datatype;
  if (metadata.sample_rate) description["sample_rate"] = *metadata.sample_rate;
  if (const auto frequency = metadata.captures.empty() ? std::nullopt : metadata.captures[0].frequency) {
    description["frequency"] = *frequency;
  }
  if (!metadata.description.empty()) description["description"] = metadata.description;
  description["captures"] = metadata.captures.size();
  description["annotations"] = metadata.annotations.size();
  return description;
}

Json describe_audio(const fs::path& path) {
  const Audio audio = read_audio(path);
  Json description = describe("audio", Summary(audio.samples));
  description["sample_rate"] = audio.sample_rate;
  return description;
}

Json describe_npz(const fs::path& path, const std::optional<int64_t>& max_bytes) {
  Json arrays = Json::array();
  for (const auto& [name, array] : read_npz(path, {.max_bytes = max_bytes})) arrays.push_back(named(name, array));
  return {{"format", "npz"}, {"arrays", std::move(arrays)}};
}

/// One tensor at a time, since a checkpoint may be larger than the memory.
Json describe_safetensors(const fs::path& path) {
  const detail::SafetensorsFile file(path);
  Json description = {{"format", "safetensors"}};
  if (!file.layout().metadata.empty()) description["metadata"] = file.layout().metadata;
  Json& arrays = description["arrays"] = Json::array();
  for (const auto& [name, stored] : file.layout().tensors) {
    arrays.push_back(stored.is_supported ? named(name, file.read(name)) : unsupported(name, stored));
  }
  return description;
}

Json describe_file(const InspectFlags& flags) {
  const fs::path path = flags.file;
  const FileFormat format = format_of(path, flags.datatype);
  switch (format.kind) {
    case FileFormat::audio: return describe_audio(path);
    case FileFormat::npy: return describe("npy", Summary(read_npy(path)));
    case FileFormat::npz: return describe_npz(path, flags.max_bytes);
    case FileFormat::raw: return describe_raw(path, format.datatype);
    case FileFormat::safetensors: return describe_safetensors(path);
    case FileFormat::sigmf: return describe_sigmf(path);
    default: return describe("table", Summary(read_iq_table(path)));
  }
}

std::string shown(const std::string& key, const Json& value) {
  if (value.is_string()) return printable(value.get<std::string>());
  if (key == "shape") return to_string(Shape(value.get<std::vector<int64_t>>()));
  if (value.is_number_float()) return fmt::format("{:.{}g}", value.get<double>(), key == "mean_abs" ? 6 : 15);
  return value.is_null() ? "none" : value.dump();
}

void print_arrays(const Json& arrays) {
  constexpr std::size_t widest_column = 60;
  const std::array<std::string, 4> keys = {"name", "shape", "dtype", "mean_abs"};
  std::vector<std::array<std::string, 4>> rows = {keys};
  std::array<std::size_t, 3> widths{};
  for (const Json& array : arrays) {
    std::ranges::transform(keys, rows.emplace_back().begin(),
                           [&](const auto& key) { return shown(key, array.at(key)); });
  }
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = std::clamp(row[i].size(), widths[i], widest_column);
  }
  for (const auto& row : rows) {
    say("  {:{}}  {:{}}  {:{}}  {}\n", row[0], widths[0], row[1], widths[1], row[2], widths[2], row[3]);
  }
}

}  // namespace

void inspect(const InspectFlags& flags) {
  const Json description = describe_file(flags);
  // Escaping all but ASCII keeps names from files harmless on a terminal too.
  if (flags.json) return say("{}\n", description.dump(-1, ' ', true, Json::error_handler_t::replace));
  for (const auto& [key, value] : description.items()) {
    say("{:13}{}\n", key + ":",
        key == "arrays" || key == "metadata" ? std::to_string(value.size()) : shown(key, value));
    if (key == "arrays" && !value.empty()) print_arrays(value);
    if (key != "metadata") continue;
    for (const auto& [name, text] : value.items()) say("  {}: {}\n", printable(name), shown(name, text));
  }
}

}  // namespace argand::cli
