#include <argand/io/npy.hpp>
#include <argand/models/darcy.hpp>
#include <argand/tests/support/testing.hpp>

#include <cstdlib>
#include <nlohmann/json.hpp>

namespace argand::testing {
namespace {

TEST(DarcyCommand, ReportsBothGridsAndPlotsTheFields) {
  const TemporaryFolder folder;
  const auto run = [&](const std::string& arguments) {
    return std::system(("cd '" + folder.path().string() + "' && '" ARGAND_COMMAND "' " + arguments + " >out").c_str());
  };
  ASSERT_EQ(run("train darcy --steps 2 --dtype bf16 --device cpu --json --save net"), 0);
  const std::string out = read_file(folder.path() / "out");
  const nlohmann::json report = nlohmann::json::parse(out.substr(out.rfind("\n{")));
  EXPECT_GT(report.at("test_relative_l2"), 0);
  EXPECT_GT(report.at("test_relative_l2_32"), 0);
  EXPECT_NE(report.at("test_relative_l2"), report.at("test_relative_l2_32"));
  const std::string svg = read_file(folder.path() / "darcy.svg");
  EXPECT_TRUE(mentions(svg, {"Loss", "Permeability", "True pressure", "Predicted pressure", "M0 31h", "</svg>"}));
  EXPECT_FALSE(mentions(svg, {"nan"}));

  const models::DarcyFields test = models::simulate_darcy_data(1).test;
  write_npy(folder.path() / "x.npy", test.permeability);
  ASSERT_EQ(run("predict net x.npy --device cpu"), 0);
  EXPECT_EQ(relative_l2_loss(read_npy(folder.path() / "x-predicted.npy"), test.pressure).item<double>(),
            report.at("test_relative_l2"));

  write_npy(folder.path() / "other-units.npy", test.permeability * 1e-3);
  EXPECT_NE(run("predict net other-units.npy --device cpu 2>err"), 0);
  EXPECT_TRUE(mentions(read_file(folder.path() / "err"), {"dB below", "--force"}));
}

}  // namespace
}  // namespace argand::testing
