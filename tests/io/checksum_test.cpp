#include <argand/io/checkpoint.hpp>
#include <argand/io/iq.hpp>
#include <argand/io/safetensors.hpp>
#include <argand/tests/io/files.hpp>

namespace argand::testing {
namespace {

namespace fs = std::filesystem;

class Checksums : public ::testing::Test {
 protected:
  fs::path file(const std::string& contents) const { return fresh_file(folder, "damaged", contents); }

  TemporaryFolder folder;
  fs::path path = folder.path() / "a";
};

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

TEST_F(Checksums, NoByteOfACheckpointChangesUnnoticed) {
  const Dense saved(2, 1, {.dtype = cf16});
  int64_t step = 7;
  Checkpoint(saved).add("step", step).add("mask", ones({3}, boolean)).save(path, {.metadata = {{"seed", "5"}}});
  const std::string whole = read_file(path);
  const Dense net(2, 1, {.dtype = cf16});
  const Tensor weight = net.weight().detach().clone();
  for (std::size_t place = 0; place < whole.size(); ++place) {
    const fs::path damaged = file(patched(whole, place, little(whole[place] ^ 1 << place % 8, 1)));
    // A NUL in the header's padding ends the JSON as well as a space does.
    if (whole[place] == ' ' && place % 8 == 5) continue;
    EXPECT_THROW(Checkpoint(net).load(damaged), FileError) << place;
    EXPECT_THROW(read_safetensors(damaged), FileError) << place;
  }
  EXPECT_TRUE(equal(net.weight(), weight));
}

TEST_F(Checksums, TheHeaderIsCheckedWithoutTheData) {
  write_safetensors(path, {{"a", ones({2, 3})}}, {.metadata = {{"seed", "5"}}});
  const std::string whole = read_file(path);
  for (const auto& [from, to] : {std::pair{"[2,3]", "[3,2]"},
                                 {"F32", "I32"},
                                 {R"("a":)", R"("b":)"},
                                 {R"("5")", R"("6")"},
                                 {"checksum.header", "checksum.hEader"},
                                 {"checksum.tensors", "checksum.tEnsors"}}) {
    const fs::path damaged = file(replaced(whole, from, to));
    EXPECT_TRUE(throws<FileError>([&] { read_safetensors_header(damaged); }, {"the header does not match"})) << to;
  }
}

TEST_F(Checksums, AZeroedBlockIsFoundInAnyPieceOnAnyNumberOfThreads) {
  const Dense net(1100, 1000);
  Checkpoint(net).save(path);
  const std::string whole = read_file(path);
  for (const int count : {1, 3}) {
    const ThreadCount threads(count);
    EXPECT_TRUE(equal(read_safetensors(path).at("weight"), net.weight()));
    for (const std::size_t place : {std::size_t{8192}, whole.size() / 2, whole.size() - 4096}) {
      const fs::path damaged = file(patched(whole, place, std::string(4096, '\0')));
      EXPECT_TRUE(throws<FileError>([&] { Checkpoint(net).load(damaged); }, {"damaged", "'weight'", "checksum"}));
      EXPECT_TRUE(equal(read_safetensors(damaged, {.names = {"bias"}}).at("bias"), net.bias()));
    }
  }
}

TEST_F(Checksums, AFileThatWasChangedOnPurposeLoadsWithoutThem) {
  write_safetensors(path, {{"a", zeros({1}, i32)}});
  const std::string edited = patched(read_file(path), file_size(path) - 4, little(9, 4));
  EXPECT_TRUE(throws<FileError>([&] { read_safetensors(file(edited)); }, {"leave out", "argand.checksum.tensors"}));
  const std::string without = replaced(replaced(edited, "checksum.h", "xhecksum.h"), "checksum.t", "xhecksum.t");
  EXPECT_TRUE(equal(read_safetensors(file(without)).at("a"), tensor<int>({9})));
}

// The file is never to be written again. python/tests/test_checkpoints.py opens it too.
TEST_F(Checksums, TheStoredFormatStaysTheSame) {
  const fs::path stored = source_folder() / "tests/io/checksums.safetensors";
  write_safetensors(path,
                    {{"weight", tensor<Number>({1.0 + 2i, -3i}).to(cf16)}, {"@step", tensor<int64_t>({2}, Shape())}},
                    {.metadata = {{"note", "checksums"}}});
  EXPECT_EQ(read_file(path), read_file(stored));
  // Several pieces, with the value that Python's xxhash gives by the rule in the docs.
  write_safetensors(path, {{"a", arange(1100000, i32)}});
  EXPECT_TRUE(mentions(read_file(path).substr(0, 200), {R"("argand.checksum.tensors":"b1fa86c35444df67")"}));
}

TEST_F(Checksums, SigmfStatesTheHashOfItsData) {
  // The samples spell "abc", whose hash is the first example of FIPS 180.
  write_sigmf(path, tensor<double>({'a', 'b', 'c'}) / 128, {.datatype = "ri8"});
  const std::string meta = read_file(path.string() + ".sigmf-meta");
  EXPECT_TRUE(mentions(meta, {R"("core:sha512": "ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a)"
                              R"(2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f")"}));
  fresh_file(folder, "a.sigmf-meta", replaced(meta, "ddaf", "DDAF"));
  EXPECT_EQ(read_sigmf(path).total_samples, 3);
}

TEST_F(Checksums, SigmfThatIsReadWholeMustMatchItsHash) {
  const Tensor x = randn({50000}, cf32);
  write_sigmf(path, x);
  const std::string data = read_file(path.string() + ".sigmf-data");
  for (const std::string& damaged : {data.substr(0, data.size() / 2), patched(data, 390000, "damage"), data + data}) {
    fresh_file(folder, "a.sigmf-data", damaged);
    for (const int64_t count : {-1, 100000}) {
      EXPECT_TRUE(throws<FileError>([&] { read_sigmf(path, {.num_samples = count}); }, {"a.sigmf-data", "sha512"}));
    }
    EXPECT_TRUE(equal(read_sigmf(path, {.num_samples = 9}).samples, x.slice(0, 0, 9)));
    EXPECT_EQ(read_sigmf(path, {.skip_checksum = true}).total_samples, damaged.size() / 8);
  }
}

}  // namespace
}  // namespace argand::testing
