#include <argand/core/check.hpp>
#include <argand/kernels/profile.hpp>

#include <ostream>

namespace argand {
namespace {

using Line = std::array<std::string, 10>;

std::string ratio(double amount, double of, double factor, std::string_view unit = "") {
  return amount > 0 && of > 0 ? fmt::format("{:.1f}{}", factor * amount / of, unit) : "";
}

/// The first three columns and the last are text; the others are numbers.
std::string aligned(const std::vector<Line>& lines) {
  std::array<std::size_t, std::tuple_size_v<Line>> widths{};
  for (const Line& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string text;
  for (const Line& line : lines) {
    for (std::size_t i = 0; i + 1 < line.size(); ++i) {
      if (widths[i] == 0) continue;
      text += i < 3 ? fmt::format("{:<{}}  ", line[i], widths[i]) : fmt::format("{:>{}}  ", line[i], widths[i]);
    }
    text += line.back() + "\n";
  }
  return text;
}

}  // namespace

std::string to_string(const Profile& profile) {
  const std::vector<Profile::Record> records = profile.records();
  double seconds = 0;
  int64_t calls = 0;
  for (const Profile::Record& record : records) {
    seconds += record.seconds;
    calls += record.calls;
  }
  std::vector<Line> lines = {
      {"operation", "", "implementation", "calls", "ms", "share", "GFLOP/s", "MB", "GB/s", "operands"}};
  for (const Profile::Record& record : records) {
    lines.push_back({record.operation, record.backward ? "backward" : "",
                     record.implementation + (record.device.is_cpu() ? "" : " on " + to_string(record.device)),
                     std::to_string(record.calls), fmt::format("{:.3f}", 1e3 * record.seconds),
                     ratio(record.seconds, seconds, 100, "%"), ratio(record.flops, record.seconds, 1e-9),
                     fmt::format("{:.2f}", 1e-6 * record.bytes), ratio(record.bytes, record.seconds, 1e-9),
                     record.operands});
  }
  return aligned(lines) + fmt::format("{} calls took {:.3f} ms of the {:.3f} ms that elapsed\n", calls, 1e3 * seconds,
                                      1e3 * profile.elapsed_seconds());
}

std::ostream& operator<<(std::ostream& stream, const Profile& profile) { return stream << to_string(profile); }

}  // namespace argand
