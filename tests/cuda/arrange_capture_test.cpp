// Sorting and masks in a CUDA graph.
#include <argand/tests/cuda/graph_support.hpp>

namespace argand::testing {
namespace {

TEST(ReplayedArrangement, SortsAndShufflesAnewAtEachReplay) {
  const auto program = [](const cuda::Graph::Options& options, cuda::Graph::Stats& stats) {
    const auto arranged = [](const Tensors& in) {
      const auto [values, indices] = topk(flip(in[0], 0), 3);
      return Tensors{masked_fill(values, indices > 500, 0), one_hot(randperm(4, {.device = device()}), 4)};
    };
    cuda::Graph step(device(), arranged, options);
    Tensors results;
    for (int i = 0; i < 4; ++i) std::ranges::copy(step({placed_noise({1030}, cf32, i)}), std::back_inserter(results));
    stats = step.stats();
    return results;
  };
  EXPECT_EQ(expect_as_eager(program, Agreement::same_bits).captures, 1);
}

TEST(ReplayedArrangement, AShapeThatDependsOnValuesRefusesACaptureByName) {
  const Tensor labels = placed(tensor({1, 0, 2}));
  const std::vector<std::pair<std::string, std::function<Tensor(const Tensor&)>>> calls = {
      {"nonzero: ", [](const Tensor& x) { return nonzero(x); }},
      {"masked_select: ", [](const Tensor& x) { return masked_select(x, x > 0); }},
      {"allclose: ", [](const Tensor& x) { return full({}, allclose(x, x), boolean, x.device()); }},
      {"one_hot: ", [](const Tensor& x) { return one_hot(x); }}};
  for (const auto& call : calls) {
    cuda::Graph step(device(), [&](const Tensors& in) { return Tensors{call.second(in[0])}; });
    const auto until_captured = [&] {
      for (int i = 0; i < 3; ++i) step({labels});
    };
    EXPECT_TRUE(throws<DeviceError>(until_captured, {call.first, "cannot be captured"}));
  }
}

}  // namespace
}  // namespace argand::testing
