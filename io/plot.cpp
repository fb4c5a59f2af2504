#include <argand/core/check.hpp>
#include <argand/io/file.hpp>
#include <argand/io/plot.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <system_error>

namespace argand {
namespace {

constexpr double chart_width = 540;
constexpr double chart_height = 400;
constexpr double left = 70;
constexpr double right = chart_width - 24;
constexpr double top = 64;
constexpr double bottom = chart_height - 54;
constexpr double map_side = bottom - top;
constexpr double map_width = map_side + 32;
constexpr int shade_count = 64;
// Distinguishable with any kind of colour vision.
constexpr std::array colours = {"#0072b2", "#e69f00", "#cc79a7", "#009e73"};

/// Maps data onto pixels, from a round number to a round number.
class Axis {
 public:
  Axis(const Chart& chart, std::vector<double> Curve::* coordinate, double from_pixel, double to_pixel)
      : from_pixel_(from_pixel), to_pixel_(to_pixel) {
    std::vector<double> values;
    for (const Curve& curve : chart.curves) {
      std::ranges::copy_if(curve.*coordinate, std::back_inserter(values), [](double v) { return std::isfinite(v); });
    }
    if (values.empty()) values = {0};
    auto [low, high] = std::ranges::minmax(values);
    // Ticks are counted in a long, so values that differ only in their last digits are drawn as equal.
    if (high - low <= 1e-12 * std::abs(low)) high = low + std::max(1.0, 1e-3 * std::abs(low));
    constexpr double most_ticks = 10;
    const double decade = std::pow(10, std::floor(std::log10((high - low) / most_ticks)));
    for (const double factor : {10, 5, 2, 1}) {
      if ((high - low) / (factor * decade) <= most_ticks) step_ = factor * decade;
    }
    first_ = static_cast<long>(std::floor(low / step_));
    last_ = static_cast<long>(std::ceil(high / step_));
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (long i = first_; i <= last_; ++i) values.push_back(static_cast<double>(i) * step_);
    return values;
  }

  double pixel(double value) const {
    const double share = (value / step_ - static_cast<double>(first_)) / static_cast<double>(last_ - first_);
    return from_pixel_ + share * (to_pixel_ - from_pixel_);
  }

 private:
  double from_pixel_;
  double to_pixel_;
  double step_ = 1;
  long first_ = 0;
  long last_ = 1;
};

/// Whatever it holds, it stays text.
std::string escaped(std::string_view text) {
  std::string plain;
  for (const char c : detail::printable(text))
    plain += c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : std::string(1, c);
  return plain;
}

std::string label(double x, double y, std::string_view anchor, std::string_view text, std::string_view style = "") {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}' {}>{}</text>\n", x, y, anchor, style, escaped(text));
}

std::string line(double x1, double y1, double x2, double y2, std::string_view style) {
  return fmt::format("<path d='M{:.1f} {:.1f}L{:.1f} {:.1f}' {}/>\n", x1, y1, x2, y2, style);
}

std::string title(double x, std::string_view text) {
  return label(x, 24, "start", text, "font-size='15' font-weight='bold'");
}

std::string draw(const Chart& chart) {
  const Axis x(chart, &Curve::x, left, right);
  const Axis y(chart, &Curve::y, bottom, top);
  constexpr std::string_view grid = "stroke='#ddd'";
  std::string svg = title(left, chart.title);
  svg += label((left + right) / 2, bottom + 40, "middle", chart.x_label);
  svg += label(-(top + bottom) / 2, 24, "middle", chart.y_label, "transform='rotate(-90)'");
  for (const double tick : x.ticks()) {
    svg += line(x.pixel(tick), top, x.pixel(tick), bottom, grid);
    svg += label(x.pixel(tick), bottom + 18, "middle", fmt::format("{:g}", tick));
  }
  for (const double tick : y.ticks()) {
    svg += line(left, y.pixel(tick), right, y.pixel(tick), grid);
    svg += label(left - 8, y.pixel(tick) + 4, "end", fmt::format("{:g}", tick));
  }
  for (std::size_t i = 0; i < chart.curves.size(); ++i) {
    const Curve& curve = chart.curves[i];
    if (curve.x.size() != curve.y.size()) {
      detail::fail("write_svg", "a curve needs a y for each x, but '{}' has {} x and {} y", curve.name, curve.x.size(),
                   curve.y.size());
    }
    const std::string style = fmt::format("fill='none' stroke='{}' stroke-width='2'{}", colours[i % colours.size()],
                                          curve.dashed ? " stroke-dasharray='5 4'" : "");
    std::string points;
    for (std::size_t k = 0; k < curve.x.size(); ++k) {
      if (!std::isfinite(curve.x[k]) || !std::isfinite(curve.y[k])) continue;
      points += fmt::format("{:.1f},{:.1f} ", x.pixel(curve.x[k]), y.pixel(curve.y[k]));
    }
    const double legend = left + 120 * static_cast<double>(i);
    svg += fmt::format("<polyline points='{}' {}/>\n", points, style);
    svg += line(legend, 44, legend + 24, 44, style);
    svg += label(legend + 30, 48, "start", curve.name);
  }
  return svg;
}

/// From dark blue at 0 to yellow at 1. It only grows lighter, so it reads the same in grey.
std::string shade(double share) {
  constexpr std::array<std::array<double, 3>, 3> stops = {{{20, 24, 82}, {32, 144, 140}, {250, 230, 80}}};
  const double place = 2 * std::clamp(share, 0.0, 1.0);
  const std::size_t below = place < 1 ? 0 : 1;
  std::string colour = "#";
  for (std::size_t part = 0; part < 3; ++part) {
    const double level = std::lerp(stops[below][part], stops[below + 1][part], place - static_cast<double>(below));
    colour += fmt::format("{:02x}", std::lround(level));
  }
  return colour;
}

/// Cells that fill a box at x = 0. Each shade is one path of horizontal runs, which keeps an image's file small.
std::string cells(const std::vector<double>& shares, std::int64_t columns, double y, double width, double height) {
  const auto level_of = [&](std::int64_t i) {
    return std::isfinite(shares[i]) ? std::lround(std::clamp(shares[i], 0.0, 1.0) * (shade_count - 1)) : -1;
  };
  std::array<std::string, shade_count> runs;
  for (std::int64_t first = 0, end = 1; first < std::ssize(shares); first = end++) {
    while (end % columns != 0 && level_of(end) == level_of(first)) ++end;
    if (level_of(first) < 0) continue;
    runs[level_of(first)] += fmt::format("M{} {}h{}", first % columns, first / columns, end - first);
  }
  const std::int64_t rows = std::max<std::int64_t>(1, std::ssize(shares) / columns);
  std::string svg =
      fmt::format("<g transform='translate(0 {}) scale({:g} {:g}) translate(0 0.5)' shape-rendering='crispEdges'>\n", y,
                  width / static_cast<double>(columns), height / static_cast<double>(rows));
  for (int level = 0; level < shade_count; ++level) {
    if (runs[level].empty()) continue;
    svg += fmt::format("<path d='{}' stroke='{}'/>\n", runs[level], shade(level / (shade_count - 1.0)));
  }
  return svg + "</g>\n";
}

std::string draw(const HeatMap& map) {
  if (map.columns < 1 || std::ssize(map.values) % map.columns != 0) {
    detail::fail("write_svg", "a heat map needs whole rows, but '{}' has {} values in {} columns", map.title,
                 map.values.size(), map.columns);
  }
  const double span = map.high > map.low ? map.high - map.low : 1;
  std::vector<double> shares = map.values;
  for (double& value : shares) value = (value - map.low) / span;
  std::vector<double> scale(shade_count);
  for (int i = 0; i < shade_count; ++i) scale[i] = i / (shade_count - 1.0);
  const double height_over_width = static_cast<double>(shares.size()) / std::pow(map.columns, 2);
  // Cells are square, unless that would leave a sliver.
  const double aspect = std::clamp(height_over_width, 0.5, 2.0);
  return title(0, map.title) +
         cells(shares, map.columns, top, map_side / std::max(aspect, 1.0), map_side * std::min(aspect, 1.0)) +
         cells(scale, shade_count, bottom + 12, map_side, 10) +
         label(0, bottom + 40, "start", fmt::format("{:.3g}", map.low)) +
         label(map_side, bottom + 40, "end", fmt::format("{:.3g}", map.high));
}

}  // namespace

void write_svg(const std::filesystem::path& path, const std::vector<Chart>& charts, const std::vector<HeatMap>& maps) {
  std::string panels;
  double width = 0;
  const auto add = [&](const std::string& panel, double panel_width) {
    panels += fmt::format("<g transform='translate({})'>\n{}</g>\n", width, panel);
    width += panel_width;
  };
  for (const Chart& chart : charts) add(draw(chart), chart_width);
  for (const HeatMap& map : maps) add(draw(map), map_width);
  const std::string svg = fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' font-family='sans-serif' "
      "font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n{2}</svg>\n",
      width, chart_height, panels);
  // A pipe or a device, such as /dev/stdout, has no old contents to keep.
  if (std::error_code missing; is_other(status(path, missing))) {
    if (std::ofstream(path).write(svg.data(), std::ssize(svg)).flush()) return;
    detail::fail<FileError>(detail::printable(path.string()), "cannot write the plot: {}",
                            std::generic_category().message(errno));
  }
  detail::AtomicFile file(path);
  file.write(0, svg.data(), std::ssize(svg));
  file.commit();
}

}  // namespace argand
