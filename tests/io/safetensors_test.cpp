#include <argand/io/checkpoint.hpp>
#include <argand/io/safetensors.hpp>
#include <argand/tests/io/files.hpp>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <csignal>
#include <cstring>

namespace argand::testing {
namespace {

class Safetensors : public ::testing::Test {
 protected:
  std::filesystem::path file_of(const std::string& header, const std::string& data = "") const {
    return fresh_file(folder, "a.safetensors", little(header.size(), 8) + header + data);
  }

  ::testing::AssertionResult refused(const std::string& header, const std::string& data,
                                     const std::vector<std::string>& phrases) const {
    return throws<FileError>([&] { read_safetensors_header(file_of(header, data)); }, phrases);
  }

  TemporaryFolder folder;
  std::filesystem::path path = folder.path() / "b.safetensors";
};

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return "\"" + name + R"(":{"dtype":")" + dtype + R"(","shape":[)" + shape + R"(],"data_offsets":[)" + offsets + "]}";
}

TEST_F(Safetensors, EveryBitComesBackInEveryDtype) {
  std::mt19937 random;
  std::map<std::string, Tensor> tensors = {{"mask", randn({5}) > 0}, {"ü \"\n", tensor<int64_t>({-1}, Shape())}};
  for (const DType dtype : {f16, bf16, f32, f64, cf16, cbf16, cf32, cf64, i32, i64}) {
    for (const Shape& shape : {Shape(), Shape{3, 0}, Shape{7, 2}, Shape(std::vector<int64_t>(Shape::max_rank, 1))}) {
      const Tensor bits = empty(shape, dtype);
      std::generate_n(static_cast<char*>(bits.raw_data()), bits.numel() * element_size(dtype), std::ref(random));
      tensors[std::string(to_string(dtype)) + to_string(shape)] = bits;
    }
  }
  write_safetensors(path, tensors, {.metadata = {{"note", "é\t"}}});

  const SafetensorsHeader header = read_safetensors_header(path);
  EXPECT_EQ(header.metadata, (std::map<std::string, std::string>{{"note", "é\t"}}));
  const std::map<std::string, Tensor> read = read_safetensors(path);
  ASSERT_EQ(read.size(), tensors.size());
  for (const auto& [name, tensor] : tensors) {
    SCOPED_TRACE(name);
    ASSERT_EQ(read.at(name).dtype(), tensor.dtype());
    ASSERT_EQ(read.at(name).shape(), tensor.shape());
    EXPECT_EQ(header.tensors.at(name).dtype, tensor.dtype());
    EXPECT_EQ(header.tensors.at(name).shape, tensor.shape());
    if (tensor.numel() == 0) continue;
    EXPECT_EQ(std::memcmp(read.at(name).raw_data(), tensor.raw_data(), tensor.numel() * element_size(tensor.dtype())),
              0);
  }
}

TEST_F(Safetensors, WritesTheBytesOfTheFormat) {
  write_safetensors(path, {{"a", tensor<double>({1}).to(cf16)}, {"z", tensor<double>({2}).to(cf32)}});
  std::string header =
      R"({"__metadata__":{"argand.checksum.header":"176515744b37f120",)"
      R"("argand.checksum.tensors":"f114b088466cd90c97a42720fb190b80","argand.complex.a":"cf16","argand.version":"1"},)" +
      entry("a", "F16", "1,2", "8,12") + "," + entry("z", "C64", "1", "0,8") + "}";
  header.resize((header.size() + 7) / 8 * 8, ' ');
  EXPECT_EQ(read_file(path), little(header.size(), 8) + header + little(0x40000000, 8) + little(0x3C00, 4));
}

TEST_F(Safetensors, ReadsOnlyWhatIsAskedFor) {
  const Tensor large = randn({1100, 1001}).transpose(0, 1);  // several threads read it
  write_safetensors(path, {{"large", large}, {"small", ones({2}).expand({3, 2})}});
  EXPECT_EQ(peak_bytes_of([&] { read_safetensors_header(path); }), 0);
  EXPECT_LT(peak_bytes_of([&] { EXPECT_EQ(read_safetensors(path, {.names = {"small"}}).size(), 1); }), 1000);
  const ThreadCount threads(3);
  EXPECT_EQ(relative_error(read_safetensors(path).at("large"), large), 0);
  EXPECT_TRUE(throws<FileError>([&] { read_safetensors(path, {.names = {"other"}}); }, {"no tensor named 'other'"}));
}

TEST_F(Safetensors, ReadsWhatOtherProgramsWrite) {
  const auto read = read_safetensors(file_of("{\n \"__metadata__\": null," + entry("u", "U8", "1", "0,1") + "," +
                                                 entry("f", "F32", "", "1,5") + "," + entry("b", "BOOL", "1", "7,8") +
                                                 "," + entry("i", "I16", "1", "5,7") + "}",
                                             "\xFF" + little(0x3F800000, 4) + "\xFE\xFF\x02"));
  EXPECT_TRUE(equal(read.at("u"), tensor<int>({255})));
  EXPECT_TRUE(equal(read.at("f"), ones({})));
  EXPECT_TRUE(equal(read.at("i"), tensor<int>({-2})));
  EXPECT_TRUE(equal(read.at("b"), ones({1}, boolean)));
  EXPECT_TRUE(read_safetensors(file_of("{}")).empty());
}

TEST_F(Safetensors, ReadsAroundTensorsOfOtherTypes) {
  const std::filesystem::path file =
      file_of("{" + entry("weight", "F8_E4M3", "1,2", "0,2") + "," + entry("packed", "F4", "4", "2,4") + "," +
                  entry("bias", "F32", "1", "4,8") + "}",
              "abcd" + little(0x3F800000, 4));
  EXPECT_TRUE(holds(read_safetensors(file, {.names = {"bias"}}).at("bias"), {1}));
  const SafetensorsHeader header = read_safetensors_header(file);
  EXPECT_EQ(header.tensors.size(), 1);
  EXPECT_EQ(header.unsupported, (std::map<std::string, std::string>{{"packed", "F4"}, {"weight", "F8_E4M3"}}));
  EXPECT_TRUE(throws<FileError>([&] { read_safetensors(file); }, {"'packed' has the dtype 'F4'", "by their names"}));
  EXPECT_TRUE(throws<FileError>([&] { read_safetensors(file, {.names = {"weight"}}); }, {"F8_E4M3"}));
  EXPECT_TRUE(
      throws<FileError>([&] { Checkpoint(Dense(2, 1)).load(file, {.strict = false}); }, {"'weight' has the dtype"}));
  EXPECT_EQ(Checkpoint(Sequential{}).load(file, {.strict = false}).unexpected_keys.size(), 3);
}

TEST_F(Safetensors, NamesWhatIsWrongWithAHeader) {
  const std::string data(8, '\0');
  const std::string a = entry("a", "F32", "2", "0,8");
  const auto marked = [&](const std::string& metadata) { return R"("__metadata__":{)" + metadata + "}," + a; };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {a + "," + a, "names 'a' twice"},
      {a + "," + entry("b", "F32", "1", "4,8"), "overlaps"},
      {entry("a", "F32", "1", "4,8"), "gap"},
      {entry("a", "F32", "1", "0,4"), "4 bytes follow"},
      {entry("a", "F32", "1000000000000", "0,4000000000000"), "truncated"},
      {entry("a", "F32", "3", "0,8"), "needs 12 bytes"},
      {entry("a", "F32", "2", "8,0"), "needs 8 bytes"},
      {entry("a", "F32", "0,4294967296,4294967296", "0,0"), "overflows"},
      {entry("a", "F32", "1,1,1,1,1,1,1,1,1,1,1,1,2", "0,8"), "12 dimensions"},
      {entry("a", "F32", "1,1,1,1,1,1,1,1,1,1,1,1,1,2", "0,8"), "more than 12"},
      {entry("a", "F32", "-2", "0,8"), "number -2 in 'shape'"},
      {entry("a", "F32", "2.0", "0,8"), "number 2.0"},
      {entry("a", "F32", "2", "0,18446744073709551615"), "the number 1.8446744073709552e+19"},
      {entry("a", "F32", "2", "0"), "two data_offsets"},
      {entry("\\u001b[2J", "F8_E4M3", "8", "8,0"), "data_offsets of '\\x1b[2J' descend"},
      {entry("\xFF", "F32", "2", "0,8"), "UTF-8"},
      {R"("a":{"shape":)" + std::string(100'000, '['), "has a list in 'shape'"},
      {R"("a":{"shape":{"shape":{}}})", "has an object"},
      {R"("a":{"shape":[],"shape":[]})", "a second value in 'shape'"},
      {R"("a":null)", "has null"},
      {R"("a":{},"b":{},?)", "'a' needs a dtype"},
      {marked(R"("k":1)"), "one string for each key"},
      {marked(R"("argand.version":"2")"), "format version '2'"},
      {marked(R"("argand.complex.a":"cf16")"), "marked as 'cf16'"},
      {std::string(1'100'000, '\n') + "?", "limit of 8192 KiB"},
      {std::string(8 << 20, ' '), "limit of 8388608"}};
  for (const auto& [members, phrase] : cases)
    EXPECT_TRUE(refused("{" + members + "}", data, {"a.safetensors", phrase}));
  EXPECT_TRUE(refused("[]", "", {"must be a JSON object"}));
  EXPECT_TRUE(throws<FileError>([&] { read_safetensors(folder.write("a.pt", "PK\3\4" + data)); }, {"torch.save"}));
}

TEST_F(Safetensors, RefusesEveryTruncationAndSurvivesDamage) {
  write_safetensors(path, {{"a", ones({2}, cf16)}, {"b", arange(2)}});
  const std::string whole = read_file(path);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(read_safetensors(fresh_file(folder, "cut", whole.substr(0, size))), FileError) << size;
  }
  std::mt19937 random;
  int refusals = 0;
  for (int i = 0; i < 300; ++i) {
    const std::filesystem::path damaged = fresh_file(folder, "damaged", mutated(whole, random));
    refusals += throws<FileError>([&] { read_safetensors(damaged); }, {}) ? 1 : 0;
  }
  EXPECT_GT(refusals, 200);
}

TEST_F(Safetensors, AFailedWriteLeavesTheOldFile) {
  check_running_out_of_room("a.safetensors", [](const auto& target) { Checkpoint(Dense(100, 100)).save(target); });
  folder.write("b.safetensors", "old");
  EXPECT_TRUE(throws([&] { write_safetensors(path, {{"a", Tensor()}}); }, {"'a' is undefined"}));
  EXPECT_TRUE(throws([&] { write_safetensors(path, {{"\xFF", ones({1})}}); }, {"UTF-8", "\\xff"}));
  EXPECT_TRUE(throws([&] { write_safetensors(path, {{"__metadata__", ones({1})}}); }, {"belongs to the format"}));
  EXPECT_TRUE(throws([&] { write_safetensors(path, {}, {{{"argand.version", "2"}}}); }, {"belong to the format"}));
  EXPECT_TRUE(throws([&] { write_safetensors(path, {}, {{{"k", std::string(8 << 20, 'a')}}}); }, {"8388608"}));
  EXPECT_EQ(read_file(path), "old");
}

/// Has the kernel kill this process once it has written half of the file.
void die_while_saving(const Module& net, const std::filesystem::path& path) {
  const rlim_t half = file_size(path) / 2;
  const rlimit size{half, half};
  setrlimit(RLIMIT_FSIZE, &size);
  std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
  Checkpoint(net).save(path);
}

TEST_F(Safetensors, AKillDuringASaveLeavesTheOldFile) {
  const Dense net(20, 20);
  Checkpoint(Dense(20, 20)).save(path);
  const std::string old = read_file(path);
  const pid_t child = fork();
  if (child == 0) {
    die_while_saving(net, path);
    _exit(0);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << status;
  EXPECT_EQ(read_file(path), old);
}

// python/tests/test_checkpoints.py writes the file, and checks it against PyTorch.
TEST_F(Safetensors, ANetworkThatPyTorchSavedGivesItsOutputs) {
  const Sequential real_net{Conv1d(2, 3, 3), BatchNorm1d(3), PReLU(3), Flatten(), Dense(12, 2)};
  const Sequential complex_net{Conv1d(2, 4, 3, {.groups = 2, .dtype = cf32}), Tanh(),
                               ConvTranspose1d(4, 1, 2, {.dtype = cf32}), Dense(5, 2, {.dtype = cf32})};
  for (auto [name, net] : {std::pair("real", real_net), {"complex", complex_net}}) {
    const auto file = source_folder() / "tests/io" / ("pytorch_" + std::string(name) + ".safetensors");
    Checkpoint(net).load(file);
    net.eval();
    const auto tensors = read_safetensors(file);
    EXPECT_LT(max(abs(net(tensors.at("@input")) - tensors.at("@output"))).item<double>(), 1e-6) << name;
  }
}

// The file is never to be written again. It holds this run after two steps on the loss `real(sum(weight))`, with a
// weight that began as {1 + 2i, -3i}.
TEST_F(Safetensors, AVersion1FileResumes) {
  const Dense net(2, 1, {.bias = false, .dtype = cf16});
  Adam optimizer(net.parameters(), {.eps = 0x1p-40});
  StepLR schedule(optimizer, 1, {.gamma = 0.5});
  GradScaler scaler;
  const Generator generator(0);
  Batches batches({arange(5)}, 1);
  int64_t step = 0;
  Checkpoint checkpoint(net);
  checkpoint.add("optimizer", optimizer).add("schedule", schedule).add("scaler", scaler).add("random", generator);
  checkpoint.add("batches", batches).add("step", step);

  EXPECT_EQ(checkpoint.load(source_folder() / "tests/io/version1.safetensors").metadata.at("note"), "version 1");
  EXPECT_EQ(step, 2);
  EXPECT_EQ(scaler.get_scale(), 128);
  // Under a constant gradient, Adam moves by the rate: 1/2, 1/4, then 1/8.
  EXPECT_TRUE(holds(net.weight(), {0.25 + 2i, -0.75 - 3i}));
  scaler.scale(real(sum(net.weight()))).backward();
  scaler.step(optimizer);
  schedule.step();
  EXPECT_TRUE(holds(net.weight(), {0.125 + 2i, -0.875 - 3i}));
  EXPECT_EQ(optimizer.lr(), 0.0625);

  const Generator same_generator(7);
  Batches same_batches({arange(5)}, 1, {.seed = 9});
  for (int i = 0; i < 2; ++i) {
    rand({1}, f32, {}, same_generator);
    same_batches.next();
  }
  EXPECT_TRUE(equal(rand({3}, f32, {}, generator), rand({3}, f32, {}, same_generator)));
  for (int i = 0; i < 5; ++i) EXPECT_TRUE(equal(batches.next()[0], same_batches.next()[0]));
}

}  // namespace
}  // namespace argand::testing
