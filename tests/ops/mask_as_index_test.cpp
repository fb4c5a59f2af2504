#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

// Converted to integers, a mask would pick the elements 0 and 1. So no message may advise that.
TEST(HardCase, AMaskIsNoIndex) {
  const Tensor x = ones({2}, f32, device());
  const Tensor mask = ones({2}, boolean, device());
  const std::vector<std::pair<std::string, std::function<void()>>> calls = {
      {"gather", [&] { gather(x, 0, mask); }},
      {"index_select", [&] { index_select(x, 0, mask); }},
      {"embedding", [&] { embedding(mask, x.unsqueeze(1)); }},
      {"embedding", [&] { Embedding(2, 2, {.device = device()})(mask); }},
      {"scatter", [&] { scatter(x, 0, mask, 1); }},
      {"scatter_add", [&] { scatter_add(x, 0, mask, x); }},
      {"scatter_reduce", [&] { scatter_reduce(x, 0, mask, x, ScatterReduction::max); }},
      {"index_add", [&] { index_add(x, 0, mask, x); }},
      {"max_unpool1d", [&] { max_unpool1d(x.unsqueeze(0), mask.unsqueeze(0), 2); }},
      {"cross_entropy", [&] { cross_entropy(x.expand({2, 2}), mask); }}};
  for (const auto& [op, call] : calls) {
    EXPECT_TRUE(throws<TypeError>(call, {op + ": ", "mask is no index", "where("}));
    EXPECT_FALSE(throws<TypeError>(call, {"to(i64)"})) << op;
  }
}

}  // namespace
}  // namespace argand::testing
