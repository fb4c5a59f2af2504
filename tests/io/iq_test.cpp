#include <argand/io/iq.hpp>
#include <argand/tests/io/files.hpp>

namespace argand::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Phrases = std::vector<std::string>;

std::string repeated(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

class Iq : public ::testing::Test {
 protected:
  fs::path path(const std::string& name) const { return folder.path() / name; }
  fs::path file(const std::string& name, const std::string& contents) const {
    return fresh_file(folder, name, contents);
  }

  Tensor table(const std::string& text) const { return read_iq_table(file("a.csv", text)); }

  /// `global` and `rest` continue the global object and the document.
  fs::path recording(const std::string& global, const std::string& rest = "") const {
    file("a.sigmf-data", "\x10\x20\x30\x40\x50\x60\x70\x80");
    return file("a.sigmf-meta", R"({"global": {"core:datatype": "ci8")" + global + "}" + rest + "}");
  }

  static ::testing::AssertionResult refuses(const fs::path& meta, const Phrases& phrases) {
    return throws<FileError>([&] { read_sigmf(meta); }, phrases);
  }

  TemporaryFolder folder;
};

TEST_F(Iq, RawDatatypesHaveTheseBytes) {
  const std::map<std::string, std::string> files = {
      {"cf32", little(0xBF8000003F000000, 8)},
      {"cfile", little(0xBF8000003F000000, 8)},
      {"cf32_be", little(0x000080BF0000003F, 8)},
      {"cf64", little(0x3FE0000000000000, 8) + little(0xBFF0000000000000, 8)},
      {"ci32", little(0x8000000040000000, 8)},
      {"cu32_be", little(0xC0, 8)},
      {"ci16_le", little(0x80004000, 4)},
      {"CS16", little(0x80004000, 4)},
      {"cu16", little(0xC000, 4)},
      {"ci8", "\x40\x80"},
      {"cu8", "\xC0\0"s}};
  for (const auto& [extension, bytes] : files) {
    SCOPED_TRACE(extension);
    const Tensor samples = read_iq(file("a." + extension, bytes));
    EXPECT_TRUE(holds(samples, {0.5 - 1i}));
    EXPECT_EQ(samples.dtype(), extension == "cf64" || extension == "ci32" || extension == "cu32_be" ? cf64 : cf32);
    write_iq(path("b." + extension), make({0.5 - 1i}, cf16));
    EXPECT_EQ(read_file(path("b." + extension)), bytes);
  }
  EXPECT_TRUE(equal(read_iq(file("a.cf32", "\x40\x80"), {.datatype = "ri8"}), tensor({0.5F, -1.0F})));
  write_iq(path("a.ci8"), make({1.0 + 0.004i, 0.003 - 0.999i}, cf64));
  EXPECT_EQ(read_file(path("a.ci8")), "\x7F\x01\0\x80"s);
}

TEST_F(Iq, IntegersRoundTripAndRangesAreSlices) {
  std::mt19937 random(1);
  std::string bytes;
  for (int i = 0; i < 20000; ++i) bytes += little(random(), 4);
  const fs::path source = file("a.bin", bytes);
  for (const std::string datatype : {"ci8", "cu8", "ci16", "cu16_be", "ci32_be", "cu32", "ru8", "ri16_be", "ri32"}) {
    const Tensor all = read_iq(source, {.datatype = datatype});
    write_iq(path("b.bin"), all, {datatype});
    EXPECT_TRUE(read_file(path("b.bin")) == bytes) << datatype;
    EXPECT_TRUE(
        equal(read_iq(source, {.sample_offset = 7, .num_samples = 9000, .datatype = datatype}), all.slice(0, 7, 9007)));
    EXPECT_TRUE(equal(
        read_iq(source, {.sample_offset = all.numel() - 2, .num_samples = 5, .dtype = cbf16, .datatype = datatype}),
        all.slice(0, -2).to(cbf16)));
    EXPECT_EQ(read_iq(source, {.sample_offset = all.numel(), .datatype = datatype}).shape(), Shape({0}));
  }
}

TEST_F(Iq, EveryDtypeRoundTrips) {
  for (const DType dtype : floating_dtypes) {
    const Tensor x = placed(randn({40, 3}, is_complex(dtype) ? cf64 : f64)).to(dtype).transpose(0, 1).requires_grad_();
    write_sigmf(path("a"), x);
    EXPECT_TRUE(equal(read_sigmf(path("a"), {.dtype = dtype}).samples, x));
    write_iq(path("a.cf64"), x[1]);
    EXPECT_TRUE(equal(read_iq(path("a.cf64")), x[1].to(cf64)));
    write_iq_table(path("a.csv"), x[1]);
    EXPECT_TRUE(equal(read_iq_table(path("a.csv")), x[1].to(cf64)));
  }
  const Numbers extremes = {{5e-324, -1.7976931348623157e308}, {0, 1}, {1.234, 1e22}};
  write_iq_table(path("a.csv"), make(extremes, cf64));
  EXPECT_TRUE(holds(read_iq_table(path("a.csv")), extremes));
  write_iq(path("a.cf32"), make({{inf, 1}, {nan, 0}}, cf32));
  EXPECT_TRUE(holds(view_as_real(read_iq(path("a.cf32"))), {inf, 1, nan, 0}));
}

TEST_F(Iq, RefusesWhatWouldLoseData) {
  const fs::path odd = file("a.ci16", "123456");
  EXPECT_TRUE(throws<FileError>([&] { read_iq(odd); }, {"a.ci16", "truncated", "ci16_le", "2 over"}));
  EXPECT_TRUE(throws([&] { read_iq(path("a.iq")); }, {"read_iq", "a.iq", "datatype"}));
  EXPECT_TRUE(throws([&] { read_iq(odd, {.datatype = "ci12"}); }, {"'ci12'", "ci16_le"}));
  EXPECT_TRUE(throws([&] { read_iq(odd, {.sample_offset = 4, .datatype = "cu8"}); }, {"is 4", "only 3"}));
  EXPECT_TRUE(throws([&] { read_iq(odd, {.num_samples = -2, .datatype = "cu8"}); }, {"num_samples", "-2"}));
  EXPECT_TRUE(throws<TypeError>([&] { read_iq(odd, {.dtype = f32, .datatype = "cu8"}); }, {"complex", "f32"}));
  EXPECT_TRUE(throws([&] { write_iq(odd, make({0, 300i}, cf32)); }, {"sample 1 has 300", "scale"}));
  EXPECT_TRUE(throws([&] { write_iq(odd, make({nan}, cf32)); }, {"sample 0", "nan"}));
  EXPECT_TRUE(throws<TypeError>([&] { write_iq(odd, ones({1}, cf32), {"rf32"}); }, {"imaginary"}));
  EXPECT_TRUE(throws<TypeError>([&] { write_iq(odd, ones({1}, i32)); }, {"write_iq", "i32"}));
  EXPECT_TRUE(throws([&] { write_iq(odd, ones({2, 2})); }, {"[2, 2]"}));
  EXPECT_TRUE(throws([&] { write_iq_table(odd, ones({0})); }, {"not empty"}));
  EXPECT_TRUE(throws([&] { write_iq_table(odd, make({1, inf}, f32)); }, {"finite", "sample 1"}));
  EXPECT_EQ(read_file(odd), "123456");
  const Tensor x = randn({2000}, cf32);
  check_running_out_of_room("a.cf32", [&](const fs::path& target) { write_iq(target, x); });
  check_running_out_of_room("a.csv", [&](const fs::path& target) { write_iq_table(target, x); });
}

TEST_F(Iq, SigmfKeepsItsMetadata) {
  const SigmfMetadata metadata = {"ci16_be",
                                  2.5e6,
                                  "\"caf\u00e9\"\n",
                                  {{0, 915e6, "2020-01-01T00:00:00Z"}, {2}},
                                  {{0, 3, -0.1, 0.1, "burst", "loud"}, {1}}};
  const Tensor x = make({0.5, 0.25i, -1, 0.125, 0, -0.5i}, cf32, {2, 3});
  write_sigmf(path("a.1"), x, metadata);
  EXPECT_EQ(read_file(path("a.1.sigmf-data")).substr(0, 8), "\x40\0\0\0\x10\0\0\0"s);
  EXPECT_TRUE(mentions(read_file(path("a.1.sigmf-meta")), {R"("core:version": "1.2.0")", R"("core:num_channels": 2)"}));
  for (const char* name : {"a.1", "a.1.sigmf-meta", "a.1.sigmf-data"}) {
    const SigmfRecording back = read_sigmf(path(name), {.sample_offset = 1, .num_samples = 1});
    EXPECT_TRUE(back.metadata == metadata);
    EXPECT_EQ(back.total_samples, 3);
    EXPECT_TRUE(equal(back.samples, x.slice(1, 1, 2)));
  }

  const auto refused = [&](const SigmfMetadata& bad, const std::string& phrase) {
    return throws([&] { write_sigmf(path("a.1"), 2 * x, bad); }, {"write_sigmf", phrase});
  };
  EXPECT_TRUE(refused({.datatype = "cu8"}, "has -2"));
  EXPECT_TRUE(refused({.sample_rate = 0}, "positive"));
  EXPECT_TRUE(refused({.sample_rate = nan}, "finite"));
  EXPECT_TRUE(refused({.description = "\xFF"}, "UTF-8"));
  EXPECT_TRUE(refused({.captures = {{2}, {1}}}, "captures[1]"));
  EXPECT_TRUE(refused({.annotations = {{1, 3}}}, "covers 3 from sample 1"));
  EXPECT_TRUE(read_sigmf(path("a.1")).metadata == metadata);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 2);

  write_sigmf(path("b"), x, {.annotations = {{2}, {0, 2}, {0, 1}}});
  EXPECT_TRUE(read_sigmf(path("b")).metadata.annotations == std::vector<SigmfAnnotation>({{0, 2}, {0, 1}, {2}}));
}

TEST_F(Iq, SigmfSkipsHeadersAndCountsFromTheOffset) {
  file("other.dat", "H\x10\x20\x30\x40HHH\x50\x60TT");
  for (const int origin : {0, 100}) {
    const auto at = [&](int sample) { return R"({"core:sample_start": )" + std::to_string(origin + sample); };
    const fs::path meta =
        recording(R"(, "core:dataset": "other.dat", "core:trailing_bytes": 2.0, "core:offset": 100, "core:sample_rate":
                  null, "x:y": {"core:num_channels": 7})",
                  R"(, "captures": [)" + at(0) + R"(, "core:header_bytes": 1}, )" + at(2) +
                      R"(, "core:header_bytes": 3}], "annotations": [)" + at(1) + R"(, "x:y": [{"core:label": 1}]}])");
    const SigmfRecording all = read_sigmf(meta);
    EXPECT_TRUE(holds(all.samples * 8, {1.0 + 2i, 3.0 + 4i, 5.0 + 6i}));
    EXPECT_TRUE(all.metadata == SigmfMetadata({"ci8", {}, "", {{0}, {2}}, {{1}}}));
    EXPECT_TRUE(holds(read_sigmf(meta, {.sample_offset = 2}).samples * 8, {5.0 + 6i}));
  }
}

TEST_F(Iq, SigmfRefusesDamagedAndHostileMetadata) {
  const std::map<std::string, std::string> globals = {
      {R"("core:num_channels": 3)", "2 over"},
      {R"("core:num_channels": 0)", "from 1 to 65536"},
      {R"("core:num_channels": 18446744073709551615)", "whole number"},
      {R"("core:offset": -1)", "but is the number -1"},
      {R"("core:sample_rate": "fast\u001b")", "must be a number, but is the text 'fast\\x1b'"},
      {R"("core:trailing_bytes": 9223372036854775807)", "truncated"},
      {R"("core:datatype": "cu8")", "twice"},
      {R"("core:dataset": "../a.sigmf-data")", "beside the metadata"},
      {R"("core:dataset": "b.dat")", "No such file"},
      {R"("core:metadata_only": true)", "no data"},
      {R"("x": )" + repeated("[", 100000), "64 levels"},
      {R"("x": )" + std::string(300000, '\n'), "limit of 256 KiB"},
      {R"("x": [)" + repeated("[],0,", 750000), "limit of 1500000 values"}};
  for (const auto& [text, phrase] : globals) EXPECT_TRUE(refuses(recording(", " + text), {phrase}));
  const std::map<std::string, std::string> sections = {
      {R"("captures": [{}, {}])", "core:sample_start of captures[1] is missing"},
      {R"("captures": [1])", "captures[0] must be an object, but is the number 1"},
      {R"("captures": {})", "must be a list"},
      {R"("global": {})", "twice"}};
  for (const auto& [text, phrase] : sections) EXPECT_TRUE(refuses(recording("", ", " + text), {phrase}));

  const std::string sound = read_file(recording(""));
  for (std::size_t kept = 1; kept < sound.size(); ++kept) {
    EXPECT_TRUE(refuses(file("a.sigmf-meta", sound.substr(0, kept)), {"a.sigmf-meta", "truncated"}));
  }
  EXPECT_TRUE(refuses(file("a.sigmf-meta", "{}"), {"core:datatype", "missing"}));
  EXPECT_TRUE(refuses(file("a.sigmf-meta", R"({"global": {"core:datatype": "ci4"}})"), {"'ci4'"}));
  resize_file(path("a.sigmf-meta"), 49 << 20);
  EXPECT_TRUE(refuses(path("a.sigmf-meta"), {"48 MiB"}));
  EXPECT_TRUE(refuses(path("a.sigmf"), {"tar archive"}));
}

TEST_F(Iq, TablesAsPeopleSaveThem) {
  for (const char* text : {"I,Q\n1.5,-2\n3e-1,4\n",
                           "1.5,-2\n0.3,4",
                           "\xEF\xBB\xBF\"i\", \"q\"\r\n +1.5 , -2\r\n\r\n.3,4.\r\n",
                           "IMAG;Real\r-2;1,5\r;\r4;3,0E-01\r",
                           "1,5\t-2\n0,3\t4\n",
                           "  1,5   \u22122\n  0,3    4\n",
                           "1.5,\t-2\n0.3,\t4\n",
                           "\"1,5\",\"-2\"\n'0,3','4'\n",
                           "1.5,-2,\n,,\n0.3,4,\n",
                           "(1.5,-2)\n(0.3,4)\n",
                           "Amplifier report,\n,\n1.5,-2\n# a pause\n0.3,4\n",
                           "Recording of I and Q\n1.5 -2\n0.3 4\n",
                           "sep=;\nRate;1e6\n2024\n\nQ [V];I [V]\nV;V\n-2;1,5\n4;0,3\n",
                           "Q and I data\nIn-phase (V) Quadrature (V)\n1.5 -2\n0.3 4\n",
                           "# Q, I\n-2 1.5\n4 0.3\n",
                           "\tI\tQ\n0\t1.5\t-2\n1\t0.3\t4\n",
                           "time,Q_out,I_out,note\n10:00,-2,1.5,\"a, \"\"b\"\"\"\n10:01,4,0.3,\n",
                           "i,re,im\n0,1.5,-2\n1,0.3,4\n",
                           "1.5-2j\n0.3+4J\n",
                           "A title\nsignal\n1.5 - 2i\n3e-1 + 4im\n",
                           " (1.5+-2j)\n (0.3+j4)\n",
                           "1,5-2,0i\n0,3+4i\n",
                           "\"1,5-2i\"\n\"0,3+4i\"\n",
                           ",0\n0,(1.5-2j)\n1,(0.3+4j)\n"}) {
    SCOPED_TRACE(text);
    EXPECT_NO_THROW(EXPECT_TRUE(holds(table(text), {1.5 - 2i, 0.3 + 4i})));
  }
  EXPECT_TRUE(holds(table("2\n-j\n1+i\n3j\n4\n"), {2, -1i, 1.0 + 1i, 3i, 4}));
  EXPECT_TRUE(holds(table("127,130\n0,5\n"), {127.0 + 130i, 5i}));
  EXPECT_TRUE(holds(table("1,234;5\n"), {1.234 + 5i}));
  EXPECT_TRUE(holds(table("1,234\t0,125\n"), {1.234 + 0.125i}));
}

TEST_F(Iq, TablesSpanBlocksInEachEncoding) {
  const std::string text = repeated("1\t2.5\r\n", 20000);
  std::string little_endian = "\xFF\xFE";
  std::string big_endian = "\xFE\xFF";
  for (const char c : text) {
    little_endian += {c, '\0'};
    big_endian += {'\0', c};
  }
  for (const std::string& bytes : {text, little_endian, big_endian}) {
    EXPECT_TRUE(equal(table(bytes), full({20000}, 1.0 + 2.5i, cf64)));
  }
  EXPECT_TRUE(throws<FileError>([&] { table(text + "1\r\n"); }, {"line 20001"}));
  EXPECT_TRUE(throws<FileError>([&] { table(little_endian + "1"); }, {"UTF-16", "truncated"}));
}

TEST_F(Iq, TablesThatAreDamagedOrAmbiguousNameTheCause) {
  const std::map<std::string, Phrases> tables = {
      {"I,Q\n1,2\n\n3,4x\n", {"a.csv, line 4", "'4x'"}},
      {"I,Q\n1,2\n3\n", {"line 3", "2 values separated by commas"}},
      {"I,Q\n1,5,2,5\n", {"line 2", "decimal commas"}},
      {"I,Q\nn/a,n/a\n1,2\n", {"line 2", "'n/a'"}},
      {"I,Q\n1,2\n#DIV/0!,1\n", {"line 3", "#DIV/0!"}},
      {"I,Q\n1+2j,3\n", {"line 2", "real number"}},
      {"I,Q\n(1),3\n", {"line 2", "'(1)'"}},
      {"1,2\n3,\n", {"line 2", "''"}},
      {"1,2\nnan,1\n", {"line 2", "finite"}},
      {"1,2\n1,1e999\n", {"line 2", "finite"}},
      {"1,2\nI,Q\n", {"line 2", "'I'"}},
      {"1,2\n3,\x1b[0m\n", {"'\\x1b[0m'"}},
      {"1.5,oops\n1,2\n", {"line 1", "'oops'", "title"}},
      {"1.5\n1,2\n", {"line 1", "2 values"}},
      {"#N/A\n1+2j\n", {"line 1", "#N/A"}},
      {"1,2,3\n", {"line 1", "3 values", "header"}},
      {"I\n1.5\n2.5\n", {"line 2", "two values"}},
      {"time,value\n1,2\n", {"line 1", "does not name I and Q"}},
      {"I1,Q1,I2,Q2\n1,2,3,4\n", {"line 1", "more than one"}},
      {"Imaginary part Real part\n1 2\n", {"line 1", "Q before I"}},
      {"1+2j,3+4j\n", {"2 complex values"}},
      {"0,1+2j\n1,3+4j\n", {"line 1", "ambiguous"}},
      {"1,234\t5\n6\t-12,000\n", {"line 1", "'1,234' is ambiguous", "thousands"}},
      {"I;Q\n1.234;5\n", {"line 2", "'1.234' is ambiguous"}},
      {"1,5;2\n1.5;2\n", {"line 2", "one decimal mark"}},
      {"I;Q\n1.234,5;2\n", {"line 2", "'1.234,5'", "thousands"}},
      {"0,25\n-0,5\n", {"line 2", "one real column"}},
      {"0,1\n0.5,0.25\n", {"line 1", "pandas"}},
      {"I,Q\n", {"a.csv", "no samples"}},
      {repeated("words\n", 600) + "1,2\n", {"no samples up to line 500"}},
      {repeated("1,", 10000), {"line 1", "limit of 16384"}},
      {"PK\3\4\0\0"s, {"not a text table"}},
      {"", {"empty"}}};
  for (const auto& entry : tables) {
    EXPECT_TRUE(throws<FileError>([&] { table(entry.first); }, entry.second)) << entry.first.substr(0, 50);
  }
  EXPECT_TRUE(throws<FileError>([&] { read_iq_table(path("b.csv")); }, {"b.csv", "No such file"}));
  EXPECT_TRUE(throws<FileError>([&] { read_iq_table(folder.path()); }, {"folder"}));
}

TEST(IqData, ReadsAMeasuredTable) {
  const fs::path folder = data_path("amplifier");
  if (folder.empty()) GTEST_SKIP() << "ARGAND_DATA has no amplifier";
  const Tensor samples = read_iq_table(folder / "val_input.csv");
  EXPECT_EQ(samples.numel() + 1, std::ranges::count(read_file(folder / "val_input.csv"), '\n'));
  EXPECT_TRUE(holds(samples[0], {0.135799856515037 + 0.0773376728063816i}));
}

}  // namespace
}  // namespace argand::testing
