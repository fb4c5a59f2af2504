#include <argand/io/plot.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

TEST(Plot, DrawsRunsOfCellsAndLeavesOutWhatIsNotFinite) {
  const TemporaryFolder folder;
  const Curve curve{"a<b", {0, nan, 2, 3}, {1e18, 1e18, 1e18 + 128, inf}};
  write_svg(folder.path() / "a.svg", {{"Chart", "x", "y", {curve}}}, {{"Map", 3, {0, 0, 1, 1, nan, -5}}});
  const std::string svg = read_file(folder.path() / "a.svg");
  EXPECT_TRUE(mentions(svg, {"a&lt;b", "d='M0 0h2M2 1h1'", "d='M2 0h1M0 1h1'", "</svg>"}));
  EXPECT_FALSE(mentions(svg, {"nan"}) || mentions(svg, {"inf"}));
}

TEST(Plot, KeepsTheOldFileIfSizesDoNotFit) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.write("a.svg", "old");
  EXPECT_TRUE(throws([&] { write_svg(path, {{"", "", "", {{"loss", {1, 2}, {1}}}}}); }, {"'loss'", "2 x and 1 y"}));
  EXPECT_TRUE(throws([&] { write_svg(path, {}, {{"Map", 2, {1, 2, 3}}}); }, {"'Map'", "3 values in 2 columns"}));
  EXPECT_TRUE(throws([&] { write_svg(path, {}, {{"Map", 0, {}}}); }, {"0 columns"}));
  EXPECT_EQ(read_file(path), "old");
}

}  // namespace
}  // namespace argand::testing
