#include <argand/io/iq.hpp>
#include <argand/tests/io/files.hpp>

// Recordings that stray from the specification, as those that sigmf-python reads do.
namespace argand::testing {
namespace {

namespace fs = std::filesystem;

class SigmfDialects : public ::testing::Test {
 protected:
  /// `global` and `rest` continue the global object and the document. There are four samples.
  SigmfRecording read(const std::string& global, const std::string& rest = "") const {
    fresh_file(folder, "a.sigmf-data", "\x10\x20\x30\x40\x50\x60\x70\x80");
    fresh_file(folder, "a.sigmf-meta", R"({"global": {"core:datatype": "ci8")" + global + "}" + rest + "}");
    return read_sigmf(path);
  }

  TemporaryFolder folder;
  fs::path path = folder.path() / "a";
};

TEST_F(SigmfDialects, TextAndNumbersStandForEachOther) {
  const SigmfRecording recording = read(R"(, "core:description": 2.5, "core:sample_rate": "1e6")", R"(,
      "captures": [{"core:datetime": 1700000000.25, "core:frequency": "915000000"}],
      "annotations": [{"core:sample_start": 0, "core:label": 7, "core:comment": true, "core:freq_lower_edge": -5},
                      {"core:sample_start": 1, "core:label": ["a"], "core:freq_upper_edge": 5}])");
  const SigmfMetadata expected = {
      "ci8", 1e6, "2.5", {{0, 915e6, "1700000000.25"}}, {{0, {}, -5, {}, "7", "true"}, {1, {}, {}, 5}}};
  EXPECT_TRUE(recording.metadata == expected);
  EXPECT_EQ(read(R"(, "core:sample_rate": 0)").metadata.sample_rate, std::nullopt);
}

TEST_F(SigmfDialects, NumbersThatAreNotFiniteCountAsAbsent) {
  const std::string members = R"(, "x:snr": [NaN,Infinity,-Infinity,-1], "core:sample_rate": NaN,
                                 "core:description": "NaN \" -Infinity \\", "x:gain": NaN)";
  // Each word comes to lie across the end of the reader's first block.
  for (std::size_t padding = 16190; padding < 16360; ++padding) {
    const SigmfMetadata metadata = read(std::string(padding, ' ') + members).metadata;
    EXPECT_TRUE(metadata == SigmfMetadata({"ci8", {}, R"(NaN " -Infinity \)"})) << padding;
  }
  for (const std::string word : {"NaNa", "-NaN", "Inf"}) {
    EXPECT_TRUE(throws<FileError>([&] { read(R"(, "x:y": )" + word); }, {"not JSON"})) << word;
  }
}

TEST_F(SigmfDialects, CapturesAndAnnotationsMayLiePastTheEnd) {
  const SigmfRecording recording = read("", R"(,
      "captures": [{"core:sample_start": 0, "core:header_bytes": 2}, {"core:sample_start": 9, "core:header_bytes": 2}],
      "annotations": [{"core:sample_start": 1, "core:sample_count": 9223372036854775807}, {"core:sample_start": 50}])");
  EXPECT_TRUE(holds(recording.samples * 8, {3.0 + 4i, 5.0 + 6i, 7.0 - 8i}));
  EXPECT_EQ(recording.metadata.captures.at(1).sample_start, 9);
  EXPECT_EQ(recording.metadata.annotations.at(1).sample_start, 50);
  EXPECT_TRUE(throws<FileError>(
      [&] { read("", R"(, "captures": [{"core:sample_start": 3, "core:header_bytes": 4}])"); }, {"truncated"}));
}

TEST_F(SigmfDialects, HalfPrecisionIsReadButNotWritten) {
  for (const auto& [datatype, bytes] :
       {std::pair{"cf16_le", little(0xC0003800, 4)}, {"cf16_be", little(0x00C00038, 4)}}) {
    fresh_file(folder, "a.sigmf-data", bytes);
    fresh_file(folder, "a.sigmf-meta", R"({"global": {"core:datatype": ")" + std::string(datatype) + R"("}})");
    const SigmfRecording recording = read_sigmf(path);
    EXPECT_TRUE(equal(recording.samples, tensor<Number>({0.5 - 2i}).to(cf32)));
    EXPECT_TRUE(throws([&] { write_sigmf(path, recording.samples, recording.metadata); }, {"schema", datatype}));
    write_iq(folder.path() / "raw", recording.samples, {datatype});
    EXPECT_EQ(read_file(folder.path() / "raw"), bytes);
  }
}

TEST_F(SigmfDialects, AHundredThousandAnnotationsAreRead) {
  std::string list;
  for (int i = 0; i < 100000; ++i) {
    list += R"({"core:sample_start": 1, "core:sample_count": 2, "core:label": "burst", "core:comment": "a"},)";
  }
  list.back() = ']';
  const SigmfMetadata metadata = read("", R"(, "captures": [{}], "annotations": [)" + list).metadata;
  ASSERT_EQ(metadata.annotations.size(), 100000);
  EXPECT_TRUE(metadata.annotations.back() == SigmfAnnotation({1, 2, {}, {}, "burst", "a"}));
}

TEST_F(SigmfDialects, OnlyWhatTheSchemaAllowsIsWritten) {
  const auto write = [&](const SigmfMetadata& metadata) { write_sigmf(path, ones({2}, cf32), metadata); };
  for (const char* datetime : {"yesterday", "1700000000", "31.05.2024", "2024-13-01T00:00:00Z", "2024-05-31T25:00:00Z",
                               "2024-05-31T12:00:00.Z", "2024-05-31T12:00:00 CEST"}) {
    EXPECT_TRUE(throws([&] { write({.captures = {{.datetime = datetime}}}); }, {"write_sigmf", "ISO 8601", datetime}));
  }
  EXPECT_TRUE(throws([&] { write({.sample_rate = 2e12}); }, {"sample_rate", "1e+12"}));
  EXPECT_TRUE(throws([&] { write({.captures = {{.frequency = -2e12}}}); }, {"frequency", "1e+12"}));
  EXPECT_TRUE(throws([&] { write({.annotations = {{.freq_lower_edge = nan}}}); }, {"freq_lower_edge", "finite"}));
  EXPECT_TRUE(throws([&] { write({.annotations = {{.freq_upper_edge = 2e12}}}); }, {"freq_upper_edge"}));
  EXPECT_TRUE(throws([&] { write({.annotations = {{.freq_upper_edge = 2}}}); }, {"both frequency edges"}));
  EXPECT_TRUE(fs::is_empty(folder.path()));

  for (const char* datetime : {"2024-05-31", "2024-05-31T12:00:00.123456789Z", "2024-05-31T12:00:00+02:00"}) {
    const SigmfMetadata metadata = {
        "cf32_le", {}, "", {{.datetime = datetime}}, {{.freq_lower_edge = 1, .freq_upper_edge = 2}}};
    write(metadata);
    EXPECT_TRUE(read_sigmf(path).metadata == metadata);
  }
}

}  // namespace
}  // namespace argand::testing
