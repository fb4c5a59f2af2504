#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace argand::cli {

struct Curve {
  std::string name;
  std::vector<double> x{};
  /// Points that are not finite are left out.
  std::vector<double> y{};
  bool dashed = false;
};

struct Chart {
  std::string title;
  std::string x_label;
  std::string y_label;
  std::vector<Curve> curves;
};

/// Draws the charts side by side. Throws FileError.
void write_svg(const std::filesystem::path& path, const std::vector<Chart>& charts);

}  // namespace argand::cli
