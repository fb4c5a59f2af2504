#include <argand/tests/conformance/replay.hpp>
#include <argand/tests/conformance/runner.hpp>
#include <argand/tests/conformance/second_order.hpp>
#include <argand/tests/support/testing.hpp>

#include <fstream>

namespace argand::conformance {

const Rows& table() {
  static const Rows rows = [] {
    Rows all;
    for (const auto part :
         {shape_rows,    index_rows,         pointwise_rows,   activation_rows, reduction_rows,  loss_rows,
          matmul_rows,   conv_rows,          pool_rows,        resampling_rows, norm_rows,       sequence_rows,
          fft_rows,      spectral_conv_rows, spectrogram_rows, arrange_rows,    elementary_rows, statistics_rows,
          matrices_rows, linalg_rows,        signal_rows}) {
      std::ranges::move(part(), std::back_inserter(all));
    }
    return all;
  }();
  return rows;
}

namespace {

class Conformance : public ::testing::TestWithParam<std::size_t> {};

CountedCheck whole_table;

/// Each row has three tests.
void count_test() {
  static std::size_t count = 0;
  if (++count == 3 * table().size()) whole_table.done();
}

TEST_P(Conformance, Holds) {
  check_row(table()[GetParam()]);
  count_test();
}

TEST_P(Conformance, HoldsToSecondOrder) {
  if (has_gradient(table()[GetParam()])) check_second_order(table()[GetParam()]);
  count_test();
}

TEST_P(Conformance, Replays) {
  // Primitives do not depend on the device.
  if (testing::device().is_cpu()) check_replay(table()[GetParam()]);
  count_test();
}

INSTANTIATE_TEST_SUITE_P(Table, Conformance, ::testing::Range<std::size_t>(0, table().size()),
                         [](const auto& row) { return table()[row.param].name; });

std::string support_table() {
  std::string markdown = "| Operation |";
  for (const DType dtype : testing::floating_dtypes) markdown.append(" ").append(to_string(dtype)).append(" |");
  markdown += " Gradient |\n|---|:-:|:-:|:-:|:-:|:-:|:-:|:-:|:-:|:-:|\n";
  for (const Row& row : table()) {
    markdown += "| `" + row.name + "` |";
    for (const DType dtype : testing::floating_dtypes) {
      markdown += refuses(row, dtype) ? " error |" : " ✓ |";
    }
    markdown += has_gradient(row) ? " ✓ |\n" : " none |\n";
  }
  return markdown;
}

TEST(Table, IsWhatTheDocsShow) {
  if (!testing::device().is_cpu()) GTEST_SKIP() << "the docs are read in the run on the CPU";
  const std::filesystem::path page = testing::source_folder() / "docs/support.md";
  const std::string current = testing::read_file(page);
  const std::string wanted = current.substr(0, current.find("| Operation |")) + support_table();
  if (std::getenv("ARGAND_UPDATE_DOCS") != nullptr) std::ofstream(page) << wanted;
  EXPECT_EQ(testing::read_file(page), wanted) << "run this test with ARGAND_UPDATE_DOCS=1";
}

}  // namespace
}  // namespace argand::conformance
