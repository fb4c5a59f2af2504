// read_table: the forms that people save, the choice of columns, and the errors.
#include <argand/io/table.hpp>
#include <argand/tests/io/files.hpp>

namespace argand::testing {
namespace {

using Names = std::vector<std::string>;

class NumericTables : public ::testing::Test {
 protected:
  NumericTable read(const std::string& text, const ReadTableOptions& options = {}) const {
    return read_table(fresh_file(folder_, "t.csv", text), options);
  }
  ::testing::AssertionResult refuses(const std::string& text, Names phrases,
                                     const ReadTableOptions& options = {}) const {
    phrases.emplace_back("t.csv");
    return throws<FileError>([&] { read(text, options); }, phrases);
  }

  TemporaryFolder folder_;
};

TEST_F(NumericTables, EveryFormOfAFileReadsLikeTheCleanOne) {
  using namespace std::string_literals;
  const Names texts = {
      "a,b\n1.5,-2\n3,4e2\n",
      "\xEF\xBB\xBF\"a\",\"b\"\r\n\"1.5\",\"-2\"\r\n3,400\r\n,\r\n\r\n",
      "sep=;\na;b;\n1,5;-2;\n3;400,0;",
      "a\tb\r1,5\t\u22122\r3\t400",
      "\xFF\xFE"s + "a\0\t\0b\0\n\0"s + "1\0.\0"s + "5\0\t\0-\0"s + "2\0\n\0"s + "3\0\t\0"s + "4\0e\0"s + "2\0"s,
      "  a    b\n 1.5 \t -2\n 3   400  \n",
      "a b\n1,5 -2\n3,0 400\n",
      "# made today\n# a b\n1.500000000000000000e+00 -2.0e+00\n3 400\n",
      "# a,b\n1.5,-2 # warm\n# more\n#more\n3,400\n",
      "#a b\n1.5,-2\n3,400\n",
      "#####\n#RUN\na,b\n#-----\n1.5,-2\n3,400\n",
      ",a,b\n0,1.5,-2\n1,3,400\n",
      "Unnamed: 0,a,b\nx,1.5,-2\ny,3,400\n",
      "Bench 3\nrate,1e6\noperator,Ann\n\na, b\n[s], V\n1.5, -2\n\n3, 400\n",
      "Results,\na,b\n1.5,-2\n3,400\n"};
  for (const std::string& text : texts) {
    SCOPED_TRACE(text);
    const NumericTable table = read(text);
    EXPECT_TRUE(equal(table.values, tensor({1.5, -2.0, 3.0, 400.0}, {2, 2})));
    EXPECT_EQ(table.names, (Names{"a", "b"}));
    EXPECT_TRUE(holds(read(text, {.columns = {"b", "A"}}).values, {-2, 1.5, 400, 3}));
    EXPECT_TRUE(holds(read(text, {.positions = {-1, 0}}).values, {-2, 1.5, 400, 3}));
  }
}

TEST_F(NumericTables, AHeaderIsOptionalAndOneColumnOrRowIsAMatrix) {
  EXPECT_TRUE(read("1 2\n3 4\n").names.empty());
  EXPECT_EQ(read("Some title\n1,2,3").values.shape(), (Shape{1, 3}));
  EXPECT_TRUE(equal(read("1.5\n2\n").values, tensor({1.5, 2.0}, {2, 1})));
  EXPECT_EQ(read("output power\n1.234\n2\n").names, Names{"output power"});
  EXPECT_EQ(read("time (s) level [dB]\n1 2\n").names, (Names{"time (s)", "level [dB]"}));
  EXPECT_EQ(read(",0,1\n0,5,6\n").names, (Names{"0", "1"}));
  EXPECT_EQ(read("x,400,410\n1,2,3\n", {.header = true}).names, (Names{"x", "400", "410"}));
  EXPECT_TRUE(holds(read("x,400,410\n1,2,3\n", {.columns = {"410"}}).values, {3}));
  EXPECT_TRUE(
      holds(read("7|8|9\n1|2\n3|4\nend", {.separator = '|', .skip_lines = 1, .num_rows = 2}).values, {1, 2, 3, 4}));
}

TEST_F(NumericTables, ColumnsThatAreNotPickedMayHoldText) {
  const std::string text =
      "id,date,\"the \"\"gain\"\"\",note,n\n#12,31 Jan 2024,0.5,\"far, and\r\nwide\",7\n#13,1 Feb 2024,-1,5\" disk; "
      "old,8\n";
  const NumericTable table = read(text, {.columns = {"n", "the \"gain\""}});
  EXPECT_TRUE(holds(table.values, {7, 0.5, 8, -1}));
  EXPECT_EQ(table.names, (Names{"n", "the \"gain\""}));
  EXPECT_TRUE(holds(read("cat 1.5\ndog 2\n", {.positions = {1}, .header = false}).values, {1.5, 2}));
  EXPECT_TRUE(refuses(text, {"line 2", "column 1 ('id')", "'#12'", "pick the others"}));
}

TEST_F(NumericTables, CellsMayBeComplexOrNotFinite) {
  EXPECT_TRUE(holds(read("NaN,inf\n-Infinity,1\n").values, {nan, inf, -inf, 1}));
  EXPECT_TRUE(equal(read(" (1+2j)  (3-4j)\n 5 6\n").values, tensor(Numbers{1.0 + 2i, 3.0 - 4i, 5, 6}, {2, 2})));
  EXPECT_TRUE(holds(read("t,z\n0,1 + 2i\n1,3 - 4i\n").values, {0, 1.0 + 2i, 1, 3.0 - 4i}));
  EXPECT_TRUE(holds(read("1 + 2i\n3 - 4i\n").values, {1.0 + 2i, 3.0 - 4i}));
  EXPECT_EQ(read("1,2\n", {.dtype = cf16}).values.dtype(), cf16);
  EXPECT_TRUE(refuses("1,2j\n", {"line 1", "column 2", "complex", "f32"}, {.dtype = f32}));
}

TEST_F(NumericTables, NoValueIsSilentlyDamaged) {
  EXPECT_TRUE(holds(read("1700000000.123456\n1e300\n18014398509481984\n").values, {1700000000.123456, 1e300, 0x1p54}));
  const std::string stamps = "t\n1700000000123456789\n-9223372036854775808\n12.0\n1e3\n";
  EXPECT_TRUE(refuses(stamps, {"line 2", "column 1 ('t')", "lose digits", "i64"}));
  EXPECT_EQ(read(stamps, {.dtype = i64}).values.to_vector<int64_t>(),
            (std::vector<int64_t>{1700000000123456789, INT64_MIN, 12, 1000}));
  EXPECT_EQ(read(stamps, {.dtype = f64}).values[0].item<double>(), 1700000000123456789.0);
  for (const auto& [cell, dtype] : std::vector<std::pair<std::string, DType>>{
           {"9223372036854775808", i64}, {"1.5", i64}, {"nan", i64}, {"inf", i64}, {"3e9", i32}, {"2", boolean}}) {
    EXPECT_TRUE(refuses("0\n" + cell, {"line 2", cell, "not an integer"}, {.dtype = dtype}));
  }
  EXPECT_TRUE(refuses("1\n70000\n", {"line 2", "too large for f16"}, {.dtype = f16}));
  EXPECT_TRUE(refuses("1\n1e999\n", {"line 2", "range of f64"}));
}

TEST_F(NumericTables, ADamagedTableIsRefusedWithTheLineAndTheColumn) {
  const std::vector<std::pair<std::string, Names>> cases = {
      {"a,b,c\n1,2,3\n4,5\n", {"line 3", "ragged", "column 3 ('c') is missing"}},
      {"a,b\n1,2\n\n3,4,5\n", {"line 4", "ragged", "column 3 is extra"}},
      {"a,b\n1,5,2,5\n", {"line 2", "ragged", "decimal commas"}},
      {"1 2 3\n4 5\n", {"line 2", "ragged", "line 1 has 3"}},
      {"1\n2,3\n4,5\n", {"line 2", "ragged", "line 1 has 1"}},
      {"a,b\n1,\n3,4\n", {"line 2", "column 2 ('b') is empty"}},
      {"1\t\t3\n4\t5\t6\n", {"line 1", "column 2 is empty"}},
      {"a\n1\n\"\"\n2\n", {"line 3", "column 1 ('a') is empty"}},
      {"a,b\n1,2\n#N/A,4\n", {"line 3", "column 1 ('a')", "'#N/A'", "not a number"}},
      {"a,b\nx,y\n1,2\n", {"line 2", "column 1 ('a')", "'x'"}},
      {"a,b\nx,y\n", {"line 2", "column 1", "'x'"}},
      {"NA,NA\n1,2\n", {"line 1", "column 1", "'NA'"}},
      {"1,oops\n3,4\n", {"line 1", "column 2", "'oops'", "option header"}},
      {"a,b\n1,2\n\nx,y,z\n1,2,3\n4,5,6\n", {"line 4", "ragged"}},
      {"a,b,a\n1,2,3\n", {"line 1", "columns 1 and 3", "duplicate name 'a'"}},
      {"a,b\n1,\"2\n3,4\n", {"line 2", "never closed"}},
      {"a,b\n", {"no rows"}},
      {"a,b\n1 234,5\n2 345,6\n", {"line 2", "column 1 ('a')", "thousands"}},
      {"a;b\n1.234,5;2\n", {"line 2", "column 1 ('a')", "thousands"}}};
  for (const auto& [text, phrases] : cases) EXPECT_TRUE(refuses(text, phrases)) << text;
  EXPECT_TRUE(refuses("# c\na,b\n1,2\n", {"line 2", "no column 'c'", "'a', 'b'"}, {.columns = {"a", "c"}}));
  EXPECT_TRUE(refuses("1,2\n", {"line 1", "no column 'a'", "no header"}, {.columns = {"a"}}));
  EXPECT_TRUE(refuses("a,b,a\n1,2,3\n", {"duplicate name 'a'"}, {.columns = {"a"}}));
  EXPECT_TRUE(refuses("1,2\n", {"position 2", "has 2"}, {.positions = {2}}));
}

TEST_F(NumericTables, AnAmbiguousTableNamesTheOptionThatSettlesIt) {
  EXPECT_TRUE(refuses("a\tb\n1,234\t2\n", {"line 2", "ambiguous", "option decimal"}));
  EXPECT_TRUE(holds(read("a\tb\n1,234\t2\n", {.decimal = ','}).values, {1.234, 2}));
  EXPECT_TRUE(refuses("a\tb\n1,234\t2\n", {"line 2", "thousands"}, {.decimal = '.'}));
  for (const std::string text : {"level\n1,5\n2,25\n", "1,05\n2,25\n"}) {
    EXPECT_TRUE(refuses(text, {"line 1", "ambiguous", "option decimal"}));
    EXPECT_EQ(read(text, {.decimal = ','}).values.shape(), (Shape{2, 1}));
    EXPECT_EQ(read(text, {.decimal = '.'}).values.shape(), (Shape{2, 2}));
  }
  for (const std::string rows : {"0.5,0.25\n", "1e-05,nan\n", "5,6\n7,0.5\n", "(1+2j),(3+4j)\n"}) {
    EXPECT_TRUE(refuses("0,1\n" + rows, {"line 1", "pandas", "option header"})) << rows;
  }
  EXPECT_EQ(read("0,1\n0.5,0.25\n", {.header = true}).values.size(0), 1);
  EXPECT_EQ(read("0,1\n0.5,0.25\n", {.header = false}).values.size(0), 2);
  EXPECT_TRUE(refuses("day,n\nMon,1\nTue,2\nTotal,3\n", {"line 4", "totals", "num_rows to 2"}, {.columns = {"n"}}));
}

TEST_F(NumericTables, AHeaderWithNumbersIsNotTakenForARow) {
  for (const std::string text : {"x,400,410\n1,2,3\n", "ch1,400,410\n1,2,3\n", "sample,400.5,410\nA,2,3\n",
                                 ",400,410\n0,2,3\n", "# made by hand\nx,400,410\n1,2,3\n"}) {
    EXPECT_TRUE(refuses(text, {"ambiguous", "option header"}, {.positions = {-1}})) << text;
    EXPECT_TRUE(holds(read(text, {.positions = {-1}, .header = true}).values, {3})) << text;
    EXPECT_TRUE(holds(read(text, {.positions = {-1}, .header = false}).values, {410, 3})) << text;
  }
  for (const std::string text : {"cat,1\ndog,2\ncat,3\n", "1 May,1\n2 May,2\n3 May,3\n", "NA,1\n7,2\n8,3\n"}) {
    EXPECT_TRUE(holds(read(text, {.positions = {1}}).values, {1, 2, 3})) << text;
  }
}

TEST_F(NumericTables, AFirstRowWithoutItsNumbersIsNotSkipped) {
  EXPECT_TRUE(refuses("day,gain\nMon,\nTue,2\n", {"line 2", "is empty"}, {.columns = {"gain"}}));
  EXPECT_TRUE(refuses("day,gain\nMon,-\nTue,2\n", {"line 2", "'-'"}, {.columns = {"gain"}}));
  EXPECT_TRUE(refuses("Mon,NA\nTue,2\n", {"line 1", "'NA'"}, {.positions = {1}}));
}

TEST_F(NumericTables, ColumnsThatAreNotPickedShowTheDecimalMark) {
  EXPECT_TRUE(refuses("a\tb\n1.234\t0,5\n", {"line 2", "ambiguous"}, {.columns = {"a"}}));
  EXPECT_TRUE(refuses("a;b\n1,234;0.5\n", {"line 2", "ambiguous"}, {.columns = {"a"}}));
  EXPECT_TRUE(holds(read("a\tb\n1,234\t0,5\n", {.columns = {"a"}}).values, {1.234}));
}

TEST_F(NumericTables, RowsMayBeLongAndMany) {
  for (const auto& [rows, columns] : {std::pair{2, 20000}, {20000, 2}}) {
    std::string text;
    for (int i = 0; i < rows * columns; ++i) text += std::to_string(i) + ((i + 1) % columns == 0 ? ".0\r\n" : ".0 ");
    EXPECT_TRUE(equal(read(text).values, arange(rows * columns, f64).reshape({rows, columns})));
    EXPECT_TRUE(refuses(text + "x", {"line " + std::to_string(rows + 1) + ":"}));
  }
}

TEST_F(NumericTables, OptionsAreChecked) {
  for (const ReadTableOptions& options : std::vector<ReadTableOptions>{{.columns = {"a"}, .positions = {0}},
                                                                       {.columns = {"a"}, .header = false},
                                                                       {.separator = '.'},
                                                                       {.separator = ',', .decimal = ','},
                                                                       {.decimal = ';'},
                                                                       {.skip_lines = -1},
                                                                       {.num_rows = -2}}) {
    EXPECT_TRUE(throws([&] { read("a\n1\n", options); }, {"read_table: "}));
  }
}

TEST_F(NumericTables, AMutatedFileIsReadOrRefused) {
  std::mt19937 random(1);
  int accepted = 0;
  for (int i = 0; i < 600; ++i) {
    const std::string text = mutated("Run\n# a (s) b\n,\"a\",b\n0,1.5,2j # c\n1,\"3\n\",4\n", random);
    try {
      EXPECT_EQ(read(text, {.positions = {0}}).values.size(1), 1);
      ++accepted;
    } catch (const FileError& error) {
      EXPECT_TRUE(mentions(error.what(), {"t.csv"}));
    }
  }
  EXPECT_GT(accepted, 0);
}

}  // namespace
}  // namespace argand::testing
