#include <argand/io/npy.hpp>
#include <argand/tests/io/numpy_files.hpp>

#include <sys/stat.h>
#include <unistd.h>

namespace argand::testing {
namespace {

namespace fs = std::filesystem;
using namespace numpy;
using Arrays = std::map<std::string, Tensor>;

class NumPy : public ::testing::Test {
 protected:
  fs::path path(const std::string& name) const { return folder.path() / name; }
  Tensor read(const std::string& file) const { return read_npy(fresh_file(folder, "x.npy", file)); }
  Arrays unzip(const std::string& file) const { return read_npz(fresh_file(folder, "x.npz", file)); }
  ::testing::AssertionResult refuses(const std::string& file, const std::string& phrase) const {
    return throws<FileError>([&] { read(file); }, {"x.npy", phrase});
  }
  ::testing::AssertionResult refuses_zip(const std::string& file, const std::string& phrase) const {
    return throws<FileError>([&] { unzip(file); }, {"x.npz", phrase});
  }

  TemporaryFolder folder;
};

TEST_F(NumPy, ReadsEveryPlainTypeInBothByteOrders) {
  struct Case {
    std::string code;
    std::vector<std::uint64_t> words;
    DType dtype;
    Numbers values;
  };
  const std::vector<Case> cases = {{"b1", {0, 1, 2}, boolean, {0, 1, 1}},
                                   {"i1", {0x80, 1}, i32, {-128, 1}},
                                   {"u1", {0xFF, 1}, i32, {255, 1}},
                                   {"i2", {0x8000, 1}, i32, {-32768, 1}},
                                   {"u2", {0xFFFE, 1}, i32, {65534, 1}},
                                   {"i4", {0x80000000, 1}, i32, {-0x1p31, 1}},
                                   {"u4", {0xFFFFFFFE, 1}, i64, {0x1p32 - 2, 1}},
                                   {"i8", {0x8000000000000000, 1}, i64, {-0x1p63, 1}},
                                   {"u8", {0x4000000000000000, 1}, i64, {0x1p62, 1}},
                                   {"f2", {0x3E00, 0xFC00}, f16, {1.5, -inf}},
                                   {"f4", {0x3FC00000}, f32, {1.5}},
                                   {"f8", {0x3FF8000000000000}, f64, {1.5}},
                                   {"c8", {0x3FC00000, 0xC0000000}, cf32, {1.5 - 2i}},
                                   {"c16", {0x3FF8000000000000, 0xC000000000000000}, cf64, {1.5 - 2i}}};
  for (const Case& c : cases) {
    for (const std::string order : {"<", ">"}) {
      std::string items;
      for (const std::uint64_t word : c.words) {
        std::string bytes = little(word, std::stoi(c.code.substr(1)) / (c.code[0] == 'c' ? 2 : 1));
        if (order == ">") std::ranges::reverse(bytes);
        items += bytes;
      }
      const Tensor x = read(npy(dictionary(order + c.code, fmt::format("({},)", c.values.size())), items));
      EXPECT_EQ(x.dtype(), c.dtype) << order << c.code;
      EXPECT_TRUE(holds(x, c.values)) << order << c.code;
    }
  }
}

TEST_F(NumPy, ReadsEveryVersionOrderAndSpelling) {
  for (const int version : {1, 2, 3}) {
    const Tensor x = read(npy(dictionary("|i1", "(2, 3)", true), "\1\2\3\4\5\6", version));
    EXPECT_EQ(x.shape(), Shape({2, 3}));
    EXPECT_TRUE(holds(x, {1, 3, 5, 2, 4, 6}));
  }
  EXPECT_TRUE(holds(read(npy(R"({"shape":(1L,2L,),"fortran_order":False,"descr":"u1"})", "\1\2")), {1, 2}));
  EXPECT_EQ(read(npy(dictionary("|u1", "()"), "\7")).shape(), Shape());
  EXPECT_EQ(read(npy(dictionary("<f4", "(1000000000000, 0)"))).shape(), Shape({1000000000000, 0}));
}

TEST_F(NumPy, ReadsTypesByLetterAndByName) {
  const std::map<std::string, std::vector<std::string>> spellings = {{"|b1", {"?", "|?", "bool"}},
                                                                     {"|i1", {"b", "int8"}},
                                                                     {"|u1", {"B", "uint8"}},
                                                                     {">i2", {">h"}},
                                                                     {"<u2", {"H", "uint16"}},
                                                                     {"<i4", {"=i", "int32"}},
                                                                     {"<u4", {"<I", "uint32"}},
                                                                     {"<i8", {"q", "l", "int64"}},
                                                                     {"<u8", {"Q", "uint64"}},
                                                                     {"<f2", {"e", "float16"}},
                                                                     {"<f4", {"<f", "float32"}},
                                                                     {"<f8", {"d", "float", "float64"}},
                                                                     {"<c8", {"<F", "complex64"}},
                                                                     {">c8", {">F"}},
                                                                     {"<c16", {"D", "complex", "complex128"}}};
  for (const auto& [usual, others] : spellings) {
    const std::string item =
        std::string("\x81\2\3\4\5\6\7\10\11\12\13\14\15\16\17\20").substr(0, std::stoi(usual.substr(2)));
    const Tensor expected = read(npy(dictionary(usual, "(1,)"), item));
    for (const std::string& descr : others) {
      EXPECT_TRUE(equal(read(npy(dictionary(descr, "(1,)"), item)), expected)) << descr;
    }
  }
}

TEST_F(NumPy, WidensLargeArraysWithoutASecondCopy) {
  constexpr int64_t count = 1 << 20;
  std::string items;
  for (int64_t i = 0; i < count; ++i) items += static_cast<char>(i % 251);
  const std::string file = npy(dictionary("|u1", "(1024, 1024)", true), items);
  Tensor x;
  EXPECT_EQ(peak_bytes_of([&] { x = read(file); }), 4 * count);
  EXPECT_TRUE(std::ranges::equal(x.transpose(0, 1).to_vector<int>(), items, {}, {}, [](char c) { return c & 0xFF; }));
}

TEST_F(NumPy, RefusesOtherTypesByName) {
  for (const auto& [descr, phrase] : {std::pair{"|O", "pickled"},
                                      {"<f16", "long double"},
                                      {"<c32", "long double"},
                                      {"<G", "long double"},
                                      {"<U3", "strings"},
                                      {"|S3", "strings"},
                                      {"<M8[ns]", "dates"},
                                      {"|V2", "raw bytes"},
                                      {"<i3", "unknown type ('<i3')"},
                                      {"", "unknown type"},
                                      {"\x1b[2J\xc2\x9b\xff\xc3\xa9", "'\\x1b[2J\\xc2\\x9b\\xff\xc3\xa9'"}}) {
    EXPECT_TRUE(refuses(npy(dictionary(descr, "(1,)")), phrase));
  }
  EXPECT_TRUE(refuses(npy("{'descr': " + std::string(9000, '[')), "structured"));
  EXPECT_TRUE(refuses(npy(dictionary("<u8", "()"), little(1ULL << 63, 8)), "9223372036854775808 does not fit"));
  EXPECT_TRUE(refuses("\x80\4pickle", "pickled"));
  EXPECT_TRUE(refuses(zip({{}}), "read_npz"));
  EXPECT_TRUE(refuses_zip(three_bytes(), "read_npy"));
}

TEST_F(NumPy, RefusesMalformedHeaders) {
  const std::vector<std::pair<std::string, std::string>> shapes = {{"(-1,)", "negative"},
                                                                   {"(99999999999999999999,)", "overflows"},
                                                                   {"(4294967296, 4294967296)", "overflows"},
                                                                   {"(0, 4294967296, 4294967296)", "overflows"},
                                                                   {"(1,1,1,1,1,1,1,1,1,1,1,1,1)", "12 dimensions"},
                                                                   {"(1000000, 1000000)", "needs 4000000000000 bytes"},
                                                                   {"(1.5,)", "expected ')'"},
                                                                   {"(,)", "expected a size"},
                                                                   {std::string(9000, '('), "expected a size"},
                                                                   {"(), 'shape': ()", "twice"},
                                                                   {"(), 'x': 1", "unknown key 'x'"},
                                                                   {"()} {", "expected its end"}};
  for (const auto& [shape, phrase] : shapes) EXPECT_TRUE(refuses(npy(dictionary("<f4", shape)), phrase));
  EXPECT_TRUE(refuses(npy("{'descr': '<f4', 'shape': ()}"), "lacks the key 'fortran_order'"));
  EXPECT_TRUE(refuses(npy("{'fortran_order': 1}"), "True or False"));
  EXPECT_TRUE(refuses(npy("{'descr"), "expected a string"));
  EXPECT_TRUE(refuses(npy("{}", "", 4), "version is 4.0"));
  EXPECT_TRUE(refuses(patched(npy("{}", "", 2), 8, little(~0U, 4)), "4294967295 bytes, but the limit"));
  EXPECT_TRUE(refuses(three_bytes() + "x", "surplus"));
  for (std::size_t size = 1; size < three_bytes().size(); ++size) {
    EXPECT_TRUE(refuses(three_bytes().substr(0, size), "truncated")) << size;
  }
}

TEST_F(NumPy, WritesTheseBytesForGood) {
  const auto padded = [](const std::string& header) { return header + std::string(117 - header.size(), ' '); };
  write_npy(path("a"), make({1.5 - 2i}, cbf16));
  EXPECT_EQ(read_file(path("a")), npy(padded(dictionary("<c8", "(1,)")), little(0xC00000003FC00000, 8)));
  write_npy(path("a"), make({1.5, 0, -2, 0}, f16, {2, 2}), {.fortran_order = true, .byte_order = std::endian::big});
  EXPECT_EQ(read_file(path("a")), npy(padded(dictionary(">f2", "(2, 2)", true)), little(0x00C0003E, 8)));
  write_npy(path("a"), ones({}, boolean));
  const std::string flag = read_file(path("a"));
  EXPECT_EQ(flag, npy(padded(dictionary("|b1", "()")), "\1"));
  write_npz(path("a"), {{"flag", ones({}, boolean)}});
  EXPECT_TRUE(mentions(read_file(path("a")), {"flag.npy" + flag, little(0x00210000, 4) + little(crc32(flag), 4)}));
}

TEST_F(NumPy, RoundTripsEveryDtypeAndLayout) {
  Arrays arrays = {{"large/\xc3\xa9.npy", randn({301, 299})}, {"", ones({2}).requires_grad_()}};
  for (const DType dtype : {f16, bf16, f32, f64, cf16, cbf16, cf32, cf64, i32, i64, boolean}) {
    const Tensor x = placed(3 * randn({4, 5, 6}, is_complex(dtype) ? cf64 : f64)).to(dtype);
    for (const Tensor& view :
         {x, x.permute({2, 0, 1}).slice(0, 1, 6, 2), x[0][0].expand({2, 6}), x[1][2][3], x.slice(1, 0, 0)}) {
      arrays[std::to_string(arrays.size())] = view;
    }
  }
  for (const bool fortran_order : {false, true}) {
    for (const std::endian byte_order : {std::endian::little, std::endian::big}) {
      write_npz(path("a.npz"), arrays, {fortran_order, byte_order, fortran_order});
      const Arrays back = read_npz(path("a.npz"));
      ASSERT_EQ(back.size(), arrays.size());
      for (const auto& [name, x] : arrays) {
        const DType stored = x.dtype() == f16 || !is_floating(x.dtype()) ? x.dtype() : promote_types(x.dtype(), f32);
        EXPECT_TRUE(equal(back.at(name), x.to(stored))) << name;
      }
      write_npy(path("a.npy"), arrays.rbegin()->second, {fortran_order, byte_order});
      EXPECT_TRUE(equal(read_npy(path("a.npy")), arrays.rbegin()->second));
    }
  }
  write_npz(path("a.npz"), {});
  EXPECT_TRUE(read_npz(path("a.npz")).empty());
}

TEST_F(NumPy, ReadsStoredAndDeflatedMembersAndZip64) {
  for (const bool zip64 : {false, true}) {
    const Arrays arrays = unzip(zip({{}, {.name = "b/", .contents = ""}, {.name = "b/c.npy", .method = 8}}, zip64));
    ASSERT_EQ(arrays.size(), 2);
    EXPECT_TRUE(holds(arrays.at("a"), {1, 2, 3}));
    EXPECT_TRUE(holds(arrays.at("b/c"), {1, 2, 3}));
  }
}

TEST_F(NumPy, ReadsChosenMembersBesideOnesItCannot) {
  const std::string archive = zip({{}, {.name = "meta.npy", .contents = npy(dictionary("|O", "()"))}});
  EXPECT_TRUE(refuses_zip(archive, "pass their names"));
  const std::filesystem::path file = folder.write("mixed.npz", archive);
  EXPECT_TRUE(holds(read_npz(file, {.names = {"a"}}).at("a"), {1, 2, 3}));
  EXPECT_TRUE(throws<FileError>([&] { read_npz(file, {.names = {"b"}}); }, {"no array named 'b'"}));
}

TEST_F(NumPy, RefusesDamagedArchives) {
  const int64_t size = std::ssize(three_bytes());
  for (const int method : {0, 8}) {
    EXPECT_TRUE(refuses_zip(zip({{.method = method, .crc = 1}}), "CRC"));
    EXPECT_TRUE(refuses_zip(zip({{.contents = npy(dictionary("<f4", "(0,)")), .method = method, .crc = 1}}), "CRC"));
    EXPECT_TRUE(refuses_zip(zip({{.contents = three_bytes() + "x", .method = method, .size = size}}), "corrupt"));
    EXPECT_TRUE(
        refuses_zip(zip({{.contents = three_bytes().erase(size - 1), .method = method, .size = size}}), "corrupt"));
    EXPECT_TRUE(refuses_zip(zip({{.method = method, .size = int64_t{1} << 40}}, true), "cannot hold"));
  }
  EXPECT_TRUE(refuses_zip(zip({{}, {}}), "two arrays named 'a'"));
  EXPECT_TRUE(refuses_zip(zip({{}, {.name = "a"}}), "two arrays named 'a'"));
  EXPECT_TRUE(refuses_zip(zip({{.method = 12}}), "method 12"));
  EXPECT_TRUE(refuses_zip(zip({{.flags = 1}}), "encrypted"));
  EXPECT_TRUE(refuses_zip(zip({{.name = "a\nb", .contents = "text"}}), "array 'a\\x0ab': not a .npy"));
  EXPECT_TRUE(refuses_zip(zip({{.contents = npy(dictionary("|O", "()"))}}), "pickled"));
  const std::string file = zip({{}});
  for (std::size_t kept = 2; kept < file.size(); ++kept) EXPECT_TRUE(refuses_zip(file.substr(0, kept), "truncated"));
}

TEST_F(NumPy, TellsZipBombsFromLargeArraysOfZeros) {
  const std::string array = npy(dictionary("|u1", "(1000,)"), std::string(1000, 'x'));
  EXPECT_TRUE(refuses_zip(zip({{.contents = array}, {.name = "b", .contents = array, .overlaps = true}}), "overlap"));
  EXPECT_TRUE(refuses_zip(zip(std::vector<Member>(150, {.name = std::string(60000, 'a')})), "limit of 8 MiB"));

  // Each member is just large enough to unpack to what it promises.
  std::vector<Member> members(20);
  const std::string header = npy(dictionary("|u1", "(60000000,)"));
  for (int i = 0; i < 20; ++i) {
    members[i] = {std::to_string(i), header + std::string(60000, 'x'), 8, 0, std::ssize(header) + 60000000, 0};
  }
  EXPECT_EQ(peak_bytes_of([&] { EXPECT_TRUE(refuses_zip(zip(members), "limit of 268435456")); }), 0);
  EXPECT_TRUE(refuses_zip(zip({members.begin(), members.begin() + 5}), "limit of 268435456"));
  const fs::path bomb = folder.write("bomb.npz", zip(members));
  EXPECT_TRUE(throws<FileError>([&] { read_npz(bomb, {.max_bytes = int64_t{4} << 30}); }, {"unpack to 4800000000"}));
  EXPECT_EQ(peak_bytes_of([&] { EXPECT_TRUE(refuses_zip(zip({members[0]}), "corrupt")); }), 0);

  const Tensor nothing = zeros({9000000});
  write_npz(path("a.npz"), {{"a", nothing}}, {.compress = true});
  EXPECT_LT(file_size(path("a.npz")), 36000);
  EXPECT_EQ(sum(read_npz(path("a.npz")).at("a") == 0).item<int64_t>(), nothing.numel());
  EXPECT_TRUE(throws<FileError>([&] { read_npz(path("a.npz"), {.max_bytes = 35999999}); }, {"max_bytes"}));
}

TEST_F(NumPy, MutationsAreReadOrRefused) {
  std::mt19937 random(4);
  int refused = 0;
  for (int i = 0; i < 600; ++i) {
    const std::string array = mutated(npy(dictionary(">i2", "(2, 3)"), "twelve bytes", 1 + i % 3), random);
    const std::string archive = mutated(zip({{}, {.name = "b", .method = 8}}, i % 2 == 0), random);
    try {
      EXPECT_LE(read(array).numel(), std::ssize(array));
    } catch (const FileError& error) {
      EXPECT_TRUE(std::ranges::none_of(std::string(error.what()), [](char c) { return (c & 0xE0) == 0; }));
    }
    try {
      for (const auto& [name, x] : unzip(archive)) EXPECT_TRUE(holds(x, {1, 2, 3}));
    } catch (const FileError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 300);
}

TEST_F(NumPy, WritingIsAllOrNothing) {
  const Tensor x = randn({5000});
  check_running_out_of_room("a.npy", [&](const fs::path& target) { write_npy(target, x); });
  for (const bool compress : {false, true}) {
    check_running_out_of_room("a.npz", [&](const fs::path& p) { write_npz(p, {{"x", x}}, {.compress = compress}); });
  }
  EXPECT_TRUE(throws<FileError>([&] { write_npy(path("no/a.npy"), x); }, {"no/a.npy", "No such file"}));
  EXPECT_TRUE(throws([&] { write_npy(path("a.npy"), {}); }, {"write_npy", "undefined"}));
  EXPECT_TRUE(throws([&] { write_npz(path("a.npz"), {{"x", {}}}); }, {"'x'", "undefined"}));
  EXPECT_TRUE(throws([&] { write_npz(path("a.npz"), {{"a\n", x}}); }, {"control", "'a\\x0a'"}));
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST_F(NumPy, WritingKeepsLinksPermissionsAndSpecialFiles) {
  constexpr fs::perms unusual = fs::perms::owner_all | fs::perms::group_write;
  permissions(folder.write("a.npy", "old"), unusual);
  fs::create_symlink("a.npy", path("link"));
  write_npy(path("link"), ones({1}));
  EXPECT_TRUE(is_symlink(path("link")));
  EXPECT_TRUE(holds(read_npy(path("a.npy")), {1}));
  EXPECT_EQ(status(path("a.npy")).permissions(), unusual);

  ASSERT_EQ(mkfifo(path("pipe").c_str(), 0600), 0);
  EXPECT_TRUE(throws<FileError>([&] { write_npy(path("pipe"), ones({1})); }, {"regular file"}));
  EXPECT_TRUE(throws<FileError>([&] { read_npy(path("pipe")); }, {"regular file"}));
}

TEST_F(NumPy, WritingReportsMissingPermission) {
  fs::create_directory(path("locked"));
  chmod(path("locked").c_str(), 0555);
  chmod(folder.write("a.npy", "old").c_str(), 0444);
  chmod(folder.path().c_str(), 0777);
  const uid_t user = geteuid();
  if (user == 0 && seteuid(65534) != 0) GTEST_SKIP() << "root may write anywhere";
  for (const char* name : {"locked/a.npy", "a.npy"}) {
    EXPECT_TRUE(throws<FileError>([&] { write_npy(path(name), ones({1})); }, {name, "Permission denied"}));
  }
  ASSERT_EQ(seteuid(user), 0);
}

TEST(NumPyData, ReadsFilesOfOtherPrograms) {
  const fs::path folder = data_path("formats");
  if (folder.empty()) GTEST_SKIP() << "ARGAND_DATA has no formats";
  const auto example = [&](const std::string& name) { return read_npy(folder / ("npy/example_" + name + ".npy")); };
  const Tensor k = arange(24, f64).reshape({2, 3, 4});
  for (const std::string order : {"standard", "fortran"}) {
    EXPECT_TRUE(equal(example("f64_little_endian_" + order), k));
    EXPECT_TRUE(equal(example("c64_little_endian_" + order), k - k * 1i));
    EXPECT_TRUE(equal(example("c64_big_endian_" + order), k - k * 1i));
  }
  EXPECT_TRUE(holds(example("bool_standard")[0][0], {1, 0, 1, 0}));
  EXPECT_TRUE(equal(read_npy(folder / "npy/array.npy"), arange(6, i32).reshape({2, 3})));
  EXPECT_EQ(read_npy(folder / "brain-kspace.npy").shape(), Shape({8, 230, 180}));
  const Arrays banks = read_npz(folder / "mel_filters.npz");
  EXPECT_EQ(banks.at("mel_128").shape(), Shape({128, 201}));
  EXPECT_TRUE(holds(banks.at("mel_80")[0][1], {0.02486259}, 1e-6));
}

}  // namespace
}  // namespace argand::testing
