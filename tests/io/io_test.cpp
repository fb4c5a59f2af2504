#include <argand/io/batches.hpp>
#include <argand/io/iq_table.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

TEST(Windows, OverlapAndLeaveOutTheRest) {
  const Tensor cut = windows(arange(16, cf32).reshape({2, 8}), 3, 2);
  EXPECT_EQ(cut.shape(), Shape({3, 2, 3}));
  EXPECT_TRUE(holds(cut[2], {4, 5, 6, 12, 13, 14}));
  EXPECT_TRUE(throws([] { windows(ones({2}), 3, 1); }, {"[2]", "shorter", "3"}));
  EXPECT_TRUE(throws([] { windows(ones({2}), 1, 0); }, {"hop", "positive"}));
}

/// One epoch's rows, which must stay aligned across the tensors.
std::vector<int64_t> epoch_of(Batches& batches) {
  std::vector<Tensor> rows;
  for (int64_t i = 0; i < batches.size(); ++i) {
    const std::vector<Tensor> batch = batches.next();
    EXPECT_TRUE(equal(batch[1].select(1, 2), batch[0].to(cf16) * 1i));
    rows.push_back(batch[0]);
  }
  return cat(rows).to_vector<int64_t>();
}

Batches numbered(const Batches::Options& options) {
  return {{arange(23), (arange(23, f16) * 1i).unsqueeze(1).expand({23, 3})}, 5, options};
}

TEST(Batches, ServeEveryRowOnceInASeededOrder) {
  const std::vector<int64_t> all = arange(23).to_vector<int64_t>();
  Batches batches = numbered({.seed = 1});
  Batches twin = numbered({.seed = 1});
  Batches other = numbered({.seed = 2});
  const std::vector<int64_t> first = epoch_of(batches);
  const std::vector<int64_t> second = epoch_of(batches);
  EXPECT_TRUE(std::ranges::is_permutation(first, all) && std::ranges::is_permutation(second, all));
  EXPECT_NE(first, all);
  EXPECT_NE(first, second);
  EXPECT_EQ(first, epoch_of(twin));
  EXPECT_NE(first, epoch_of(other));

  Batches plain = numbered({.shuffle = false, .drop_last = true});
  EXPECT_EQ(epoch_of(plain), arange(20).to_vector<int64_t>());
}

TEST(Batches, RefuseWhatCannotBeServed) {
  EXPECT_TRUE(throws([] { Batches({ones({2}), ones({3})}, 1); }, {"[2]", "[3]"}));
  EXPECT_TRUE(throws([] { Batches({ones({2})}, 0); }, {"batch size", "0"}));
  EXPECT_TRUE(throws([] { Batches({ones({2})}, 3, {.drop_last = true}); }, {"2 rows", "3"}));
}

TEST(IqTable, ReadsTheUsualSpellings) {
  const TemporaryFolder folder;
  for (const char* text : {"I,Q\n1.5,-2\n3e-1,4\n", "1.5,-2\n0.3,4",
                           "\xEF\xBB\xBF\"i\", \"q\"\r\n +1.5 , -2\r\n\r\n.3,4.\r\n", "imag,real\n-2,1.5\n4,0.3\n"}) {
    EXPECT_TRUE(holds(read_iq_table(folder.write("a.csv", text)), {1.5 - 2i, 0.3 + 4i})) << text;
  }
}

TEST(IqTable, NamesTheFileAndTheLine) {
  const TemporaryFolder folder;
  const auto refused = [&](const std::string& text, const std::vector<std::string>& phrases) {
    return throws<FileError>([&] { read_iq_table(folder.write("a.csv", text)); }, phrases);
  };
  EXPECT_TRUE(refused("I,Q\n1,2\n\n3,4x\n", {"a.csv, line 4", "'4x'"}));
  EXPECT_TRUE(refused("I,Q\n1,2\n3\n", {"line 3", "two values"}));
  EXPECT_TRUE(refused("1,2,3\n", {"line 1", "two values"}));
  EXPECT_TRUE(refused("1,2\n3,\n", {"line 2", "''"}));
  EXPECT_TRUE(refused("1,2\nnan,1\n", {"line 2", "finite"}));
  EXPECT_TRUE(refused("1,2\n1,1e999\n", {"line 2", "finite"}));
  EXPECT_TRUE(refused("1,2\nI,Q\n", {"line 2", "'I'"}));
  EXPECT_TRUE(refused("time,value\n1,2\n", {"line 1", "header"}));
  EXPECT_TRUE(refused("I,Q\n", {"a.csv", "no samples"}));
  EXPECT_TRUE(throws<FileError>([&] { read_iq_table(folder.path() / "b.csv"); }, {"b.csv", "No such file"}));
  EXPECT_TRUE(throws<FileError>([&] { read_iq_table(folder.path()); }, {"directory"}));
}

}  // namespace
}  // namespace argand::testing
