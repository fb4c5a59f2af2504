#include <argand/cli/run_record.hpp>
#include <argand/core/check.hpp>
#include <argand/io/file.hpp>
#include <argand/io/safetensors.hpp>

#include <charconv>

namespace argand::cli {

using detail::fail;
using detail::printable;
using detail::quoted_text;

RunRecord RunRecord::read(const std::filesystem::path& checkpoint) {
  const std::string file = printable(checkpoint.string());
  const std::map<std::string, std::string> metadata = read_safetensors_header(checkpoint).metadata;
  const auto text = [&](const std::string& key) -> const std::string& {
    if (!metadata.contains(key))
      fail<FileError>(file, "`argand train` did not save this: its metadata lacks '{}'", key);
    return metadata.at(key);
  };
  const auto number = [&]<class T>(const std::string& key, T least, T most) {
    const std::string& digits = text(key);
    T value{};
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc() || end != digits.data() + digits.size() || !(value >= least && value <= most)) {
      fail<FileError>(file, "'{}' must be a number from {} to {}, but is {}", key, least, most, quoted_text(digits));
    }
    return value;
  };
  RunRecord record{.model = text("model")};
  constexpr std::array dtypes = {cf16, cbf16, cf32, cf64};
  const auto* const dtype =
      std::ranges::find_if(dtypes, [&](DType known) { return to_string(known) == text("dtype"); });
  if (dtype == dtypes.end()) fail<FileError>(file, "'dtype' must be complex, but is {}", quoted_text(text("dtype")));
  record.dtype = *dtype;
  record.seed = number("seed", std::uint64_t{0}, std::numeric_limits<std::uint64_t>::max());
  record.steps = number("steps", int64_t{1}, int64_t{1'000'000'000});
  record.steps_done = number("steps_done", int64_t{0}, record.steps);
  record.data = text("data");
  record.data_level = number("data_level", 0.0, std::numeric_limits<double>::infinity());
  if (metadata.contains("data_digest")) record.data_digest = text("data_digest");
  if (record.model == "vqvae" || record.model == "denoise") {
    record.sample_rate = number("sample_rate", int64_t{1}, int64_t{std::numeric_limits<int>::max()});
  }
  return record;
}

std::map<std::string, std::string> RunRecord::as_metadata() const {
  std::map<std::string, std::string> metadata = {{"model", model},
                                                 {"dtype", std::string(to_string(dtype))},
                                                 {"seed", std::to_string(seed)},
                                                 {"steps", std::to_string(steps)},
                                                 {"steps_done", std::to_string(steps_done)},
                                                 {"data", data},
                                                 {"data_level", fmt::format("{}", data_level)}};
  if (!data_digest.empty()) metadata["data_digest"] = data_digest;
  if (sample_rate > 0) metadata["sample_rate"] = std::to_string(sample_rate);
  return metadata;
}

}  // namespace argand::cli
