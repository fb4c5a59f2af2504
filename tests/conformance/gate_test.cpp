// Fails if a public operation has no row, or if the rows leave out a kernel or a primitive.
#include <argand/kernels/dispatch.hpp>
#include <argand/tensor/primitive.hpp>
#include <argand/tests/conformance/replay.hpp>
#include <argand/tests/conformance/runner.hpp>
#include <argand/tests/support/declarations.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::conformance {
namespace {

TEST(Table, HasARowForEveryPublicOperation) {
  if (!testing::device().is_cpu()) GTEST_SKIP() << "the sources are read in the run on the CPU";
  std::set<std::string> rows;
  for (const Row& row : table()) EXPECT_TRUE(rows.insert(row.name).second) << row.name << " has two rows";
  // The comparison goes both ways, so a header that moves out of sight leaves rows without a declaration.
  const std::set<std::string> declared = testing::public_operations();
  for (const std::string& name : declared) EXPECT_TRUE(rows.contains(name)) << name << " needs a row";
  for (const std::string& name : rows) EXPECT_TRUE(declared.contains(name)) << "no public header declares " << name;
}

TEST(Table, SeesDeclarationsOfAnyReturnType) {
  const std::string header = R"(#pragma once
namespace argand {
struct Options { int member(int x) const; Dims size{}; };
/// A comment with a call(x).
Tensor plain(const Tensor& x, const Options& options = {});
std::vector<Tensor> several(const Tensor& x);
std::pair<Tensor, std::function<void(int)>>
wrapped(const Tensor& x);
[[nodiscard]] const Factors& decorated(const Tensor& x, double p = half(1));
inline auto defined(const Tensor& x) { return inner(x); }
template <class T> requires(Good<T>) bool generic(const T& x);
void only_deleted(double x) = delete;
Tensor operator+(const Tensor& a, const Tensor& b);
namespace detail { Tensor hidden(const Tensor& x); }
namespace linalg { Tensor nested(const Tensor& x); }
})";
  EXPECT_EQ(testing::functions_declared_in(header),
            (std::set<std::string>{"plain", "several", "wrapped", "decorated", "defined", "generic", "nested"}));
}

TEST(Table, NamesEachPrimitiveOnce) {
  std::set<std::string_view> names;
  for (const auto* entry = detail::PrimitiveEntry::first(); entry != nullptr; entry = entry->next) {
    EXPECT_TRUE(names.insert(entry->name).second) << "two primitives are called " << entry->name;
  }
  EXPECT_FALSE(names.empty());
}

/// Runs last, and only after all the checks. CTest sets ARGAND_WHOLE_TABLE where it means to run them all, so that a
/// filter which no longer matches a test cannot switch this off.
class EverythingIsReached : public ::testing::Environment {
  void TearDown() override {
    if (CountedCheck::outstanding() > 0) {
      EXPECT_EQ(std::getenv("ARGAND_WHOLE_TABLE"), nullptr) << CountedCheck::outstanding() << " checks did not run";
      return;
    }
    for (const std::string& name : kernels::implementations(testing::device())) {
      EXPECT_TRUE(reached_implementations().contains(name)) << "no sample reaches " << name;
    }
    if (!testing::device().is_cpu()) return;
    // These need two devices, or two processes, so tests/cuda and tests/distributed have their tests.
    replayed_primitives().insert({"transfer", "sum_over_shards"});
    for (const auto* entry = detail::PrimitiveEntry::first(); entry != nullptr; entry = entry->next) {
      EXPECT_TRUE(replayed_primitives().contains(std::string(entry->name)))
          << "no sample reaches the primitive " << entry->name;
    }
  }
};

const auto* const coverage = ::testing::AddGlobalTestEnvironment(new EverythingIsReached);

}  // namespace
}  // namespace argand::conformance
