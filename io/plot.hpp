#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

// Line charts and heat maps as an SVG file, for a quick look at a result.
namespace argand {

struct Curve {
  std::string name;
  std::vector<double> x{};
  /// There is one for each x. Points that are not finite are left out.
  std::vector<double> y{};
  bool dashed = false;
};

struct Chart {
  std::string title;
  std::string x_label;
  std::string y_label;
  std::vector<Curve> curves;
};

struct HeatMap {
  std::string title;
  std::int64_t columns = 1;
  /// Row by row from the top. Those that are not finite are left out.
  std::vector<double> values;
  /// The ends of the colour scale, which values beyond them take too.
  double low = 0;
  double high = 1;
};

/// Draws the charts and then the maps side by side. An existing file is replaced only once the new one is complete.
/// Throws ValueError for sizes that do not fit, and FileError.
void write_svg(const std::filesystem::path& path, const std::vector<Chart>& charts,
               const std::vector<HeatMap>& maps = {});

}  // namespace argand
