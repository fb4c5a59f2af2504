#include <argand/core/check.hpp>
#include <argand/io/iq/sigmf_metadata.hpp>

#include <nlohmann/json.hpp>

#include <cmath>
#include <ctime>

namespace argand::detail {
namespace {

using nlohmann::json;

/// An object with SigMF's keys, which leaves out those that have no value.
class FieldWriter {
 public:
  FieldWriter& text(const std::string& key, const std::string& value) {
    return value.empty() ? *this : set(key, value);
  }
  FieldWriter& count(const std::string& key, std::optional<int64_t> value) { return value ? set(key, *value) : *this; }
  FieldWriter& number(const std::string& key, std::optional<double> value) { return value ? set(key, *value) : *this; }

  json take() { return std::move(object_); }

 private:
  FieldWriter& set(const std::string& key, json value) {
    object_["core:" + key] = std::move(value);
    return *this;
  }

  json object_ = json::object();
};

void check_hertz(std::string_view op, std::string_view key, std::optional<double> value) {
  constexpr double highest = 1e12;
  if (!value || std::abs(*value) <= highest) return;
  fail(op, "{} must be finite and within {:g} Hz of zero, but is {}", key, highest, *value);
}

/// A date, perhaps with a time, perhaps with a fraction and a zone.
bool is_iso_8601(const std::string& text) {
  std::string form = text;
  std::ranges::replace_if(form, [](char c) { return c >= '0' && c <= '9'; }, '0');
  std::tm ignored{};
  if (form == "0000-00-00") return strptime(text.c_str(), "%Y-%m-%d", &ignored) != nullptr;
  constexpr std::string_view with_time = "0000-00-00T00:00:00";
  if (!form.starts_with(with_time) || strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &ignored) == nullptr) return false;
  std::string_view zone = std::string_view(form).substr(with_time.size());
  if (zone.starts_with(".0")) zone.remove_prefix(std::min(zone.find_first_not_of('0', 1), zone.size()));
  return zone.empty() || zone == "Z" || zone == "+00:00" || zone == "-00:00";
}

}  // namespace

void check_sigmf_metadata(std::string_view op, const SigmfMetadata& metadata) {
  if (checked_datatype(op, metadata.datatype).part->floating == f16) {
    fail(op, "SigMF's schema has no datatype {}; choose one of 32-bit floats, which loses nothing", metadata.datatype);
  }
  check_hertz(op, "sample_rate", metadata.sample_rate);
  if (const double rate = metadata.sample_rate.value_or(1); rate <= 0) {
    fail(op, "sample_rate must be positive, but is {}", rate);
  }
  for (const SigmfCapture& capture : metadata.captures) {
    check_hertz(op, "frequency", capture.frequency);
    if (capture.datetime.empty() || is_iso_8601(capture.datetime)) continue;
    fail(op, "datetime must be in ISO 8601, as 2024-05-31T12:00:00Z is, but is {}", quoted_text(capture.datetime));
  }
  for (const SigmfAnnotation& annotation : metadata.annotations) {
    check_hertz(op, "freq_lower_edge", annotation.freq_lower_edge);
    check_hertz(op, "freq_upper_edge", annotation.freq_upper_edge);
    if (annotation.freq_lower_edge.has_value() != annotation.freq_upper_edge.has_value()) {
      fail(op, "SigMF wants both frequency edges or neither, but the annotation at sample {} has one",
           annotation.sample_start);
    }
  }
}

std::string encode_sigmf_metadata(std::string_view op, const SigmfMetadata& metadata, int64_t channels,
                                  const std::string& sha512) {
  json document = {{"captures", json::array()}, {"annotations", json::array()}};
  document["global"] = FieldWriter()
                           .text("version", "1.2.0")
                           .text("datatype", metadata.datatype)
                           .count("num_channels", channels)
                           .number("sample_rate", metadata.sample_rate)
                           .text("description", metadata.description)
                           .text("sha512", sha512)
                           .take();
  for (const SigmfCapture& capture : metadata.captures) {
    document["captures"].push_back(FieldWriter()
                                       .count("sample_start", capture.sample_start)
                                       .number("frequency", capture.frequency)
                                       .text("datetime", capture.datetime)
                                       .take());
  }
  for (const SigmfAnnotation& annotation : metadata.annotations) {
    document["annotations"].push_back(FieldWriter()
                                          .count("sample_start", annotation.sample_start)
                                          .count("sample_count", annotation.sample_count)
                                          .number("freq_lower_edge", annotation.freq_lower_edge)
                                          .number("freq_upper_edge", annotation.freq_upper_edge)
                                          .text("label", annotation.label)
                                          .text("comment", annotation.comment)
                                          .take());
  }
  try {
    return document.dump(2) + '\n';
  } catch (const json::type_error& error) {
    fail(op, "the text in the metadata must be UTF-8: {}", error.what());
  }
}

}  // namespace argand::detail
