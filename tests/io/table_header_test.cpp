#include <argand/io/iq.hpp>
#include <argand/tests/io/files.hpp>

namespace argand::testing {
namespace {

class TableHeaders : public ::testing::Test {
 protected:
  Tensor table(const std::string& text) const { return read_iq_table(fresh_file(folder, "a.csv", text)); }

  TemporaryFolder folder;
};

TEST_F(TableHeaders, OtherColumnsAreNotTakenForIAndQ) {
  for (const char* text :
       {"# magnitude,phase_deg\n1.5,2\n", "# time,voltage\n1.5,2\n", "#time,voltage\n1.5,2\n", "% foo;bar\n1,5;2\n",
        "# foo bar\n1.5 2\n", "# ch1\tch2\n1.5\t2\n", "# foo, bar\n1.5 2\n", "# time voltage\n1.5,2\n",
        "# Time (s), Output voltage (V)\n# ----\n1.5,2\n", "# \"foo\",\"bar\"\n1.5,2\n",
        "# Columns: magnitude phase\n1.5 2\n", "# time of the sample,voltage at the probe\n1.5,2\n",
        "# Time (s),Channel 1 (V)\n1.5,2\n", "# Frequency (Hz),S21 Log Mag (dB)\n1.5,2\n", "time;voltage\n1.5,2\n",
        "magnitude phase\n1.5,2\n"}) {
    EXPECT_TRUE(throws<FileError>([&] { table(text); }, {"line 1", "is a header that does not name I and Q"})) << text;
  }
}

TEST_F(TableHeaders, TheColumnNumbersOfPandasAreNoSample) {
  for (const char* text :
       {"0,1\n127,-3\n", "0\t1\n127\t-3\n", "\"0\";\"1\"\n127;-3\n", ",0,1\n0,1.5,2\n", ",2,3\n0,1,2\n", "0\n2j\n"}) {
    EXPECT_TRUE(throws<FileError>([&] { table(text); }, {"line 1", "pandas", "does not name I and Q"})) << text;
  }
  EXPECT_TRUE(throws<FileError>([&] { table(",2.5\n1,2\n"); }, {"line 1", "'' is not a finite"}));
  EXPECT_TRUE(holds(table("0.0,1\n127,-3\n"), {1i, 127.0 - 3i}));
  EXPECT_TRUE(holds(table("I,Q\n0,1\n127,-3\n"), {1i, 127.0 - 3i}));
}

TEST_F(TableHeaders, RemarksAreStillSkipped) {
  for (const char* text :
       {"# rate,1e6\n1.5,2\n", "# Amplifier report\n1.5,2\n", "# Captured at 2.4 GHz, gain 30 dB\n1.5,2\n",
        "# source: bench B\n# columns: 2\n# gain = 3\n1.5 2\n", "# Lab 3\n1.5 2\n", "# time,voltage\n# I,Q\n1.5,2\n",
        "# Bench B, receiver\nI,Q\n1.5,2\n", "# Bench B, receiver\n# gain = 3\n1.5,2\n", "1.5,2\n# time,voltage\n"}) {
    SCOPED_TRACE(text);
    EXPECT_NO_THROW(EXPECT_TRUE(holds(table(text), {1.5 + 2i})));
  }
}

}  // namespace
}  // namespace argand::testing
