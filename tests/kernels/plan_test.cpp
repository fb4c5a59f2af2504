// The choice among plans, and what the CPU's implementations promise in theirs.
#include <argand/core/allocator.hpp>
#include <argand/kernels/backend.hpp>
#include <argand/tests/kernels/tile_cases.hpp>
#include <argand/tests/support/machines.hpp>

#include <mutex>

namespace argand::testing {
namespace {

using kernels::GemmProblem;
using kernels::plan_of;
using kernels::unpriced;

struct Toy {
  int size;
  Accuracy accuracy = Accuracy::checked;
};

void do_nothing(const Toy& /*problem*/) {}
double linear_cost(const Toy& problem) { return problem.size; }
double no_price(const Toy& /*problem*/) { return unpriced; }
bool is_even(const Toy& problem) { return problem.size % 2 == 0; }

TEST(Plan, TheCheapestThatCanSolveTheProblemWins) {
  const kernels::Family<Toy> family = {{"unpriced", plan_of<do_nothing, no_price>},
                                       {"linear", plan_of<do_nothing, linear_cost>},
                                       {"flat", plan_of<do_nothing, 11>},
                                       {"even", plan_of<do_nothing, 5, is_even>, Accuracy::checked}};
  const auto choice = [&](const Toy& problem) { return kernels::cheapest(family, problem).implementation->name; };
  EXPECT_EQ(choice({4}), "linear");
  EXPECT_EQ(choice({6}), "even");
  EXPECT_EQ(choice({6, Accuracy::elementwise}), "linear");
  EXPECT_EQ(choice({11}), "flat");
  EXPECT_EQ(choice({13}), "flat");
  EXPECT_TRUE(family[0].plan({1}, unpriced));
  EXPECT_FALSE(family[0].plan({1}, 1e300));
}

/// A problem of any pass, in one of several mixes of dtypes, with its operands.
struct DrawnConv {
  DrawnConv(Lottery& lottery, int index) {
    const Case drawn =
        lottery.draw(std::array{ConvOperand::output, ConvOperand::input, ConvOperand::weight}[index % 3]);
    const DType dtype = std::array{cf32, f32, cf16, cf64, bf16}[index % 5];
    for (std::size_t i = 0; i < 4; ++i) {
      operands[i] = (is_complex(dtype) ? drawn.operands[i] : drawn.operands[i].real()).to(dtype);
    }
    problem = drawn.problem;
    if (problem.computed != ConvOperand::weight) problem.bias = detail::view_of(operands[0]);
    problem.input = detail::view_of(operands[1]);
    problem.weight = detail::view_of(operands[2]);
    problem.output = detail::view_of(operands[3]);
  }

  std::array<Tensor, 4> operands;
  ConvProblem problem;
};

/// The limit on the cost only spares planning: the choice is the one that planning everything would give.
TEST(Plan, TheLimitOnTheCostChangesNoChoice) {
  const auto& family = kernels::backend({}).conv;
  for_each_machine([&] {
    Lottery lottery(1);
    for (int i = 0; i < 30; ++i) {
      const DrawnConv drawn(lottery, i);
      std::string_view best;
      double least = unpriced;
      for (const auto& implementation : family) {
        const auto plan = implementation.plan(drawn.problem, unpriced);
        if (!plan || plan->cost > least) continue;
        best = implementation.name;
        least = plan->cost;
        EXPECT_TRUE(implementation.plan(drawn.problem, least)) << best;
      }
      EXPECT_LT(least, unpriced);
      EXPECT_EQ(kernels::cheapest(family, drawn.problem).implementation->name, best);
    }
  });
}

/// By their prices alone, the packed GEMM would take each of these layers on one machine or more.
TEST(Plan, RealLayersWithFewChannelsAvoidThePackedGemm) {
  struct Layer {
    int64_t samples, inputs, outputs, length, taps;
    ConvOperand computed;
  };
  for (const auto& [samples, inputs, outputs, length, taps, computed] :
       {Layer{1, 2, 1, 8, 1, ConvOperand::output}, Layer{1, 2, 1, 8, 1, ConvOperand::weight},
        Layer{2, 2, 2, 3431, 5, ConvOperand::output}, Layer{2, 1, 10, 1855, 3, ConvOperand::weight},
        Layer{1, 12, 12, 426, 5, ConvOperand::output}, Layer{1, 12, 12, 426, 5, ConvOperand::input}}) {
    const Tensor x = empty({samples, 1, 1, length, inputs}, f32).permute({0, 4, 1, 2, 3});
    const Tensor w = empty({outputs, inputs, 1, 1, taps}, f32);
    const Tensor y = empty({samples, 1, 1, length, outputs}, f32).permute({0, 4, 1, 2, 3});
    ConvProblem problem{
        .input = detail::view_of(x), .weight = detail::view_of(w), .output = detail::view_of(y), .computed = computed};
    problem.axes[2].padding = taps / 2;
    SCOPED_TRACE(to_string(w.shape()));
    for_each_machine([&] {
      const auto& family = kernels::backend({}).conv;
      // Without oneDNN, the data gradient may be cheapest there.
      if (problem.computed == ConvOperand::input && family.back().name != "onednn") return;
      EXPECT_NE(kernels::cheapest(family, problem).implementation->name, "im2col");
    });
  }
}

/// While it lives, it serves the library's allocations, and notes the most bytes that they held at once.
class PeakCounter final : public detail::Allocator {
 public:
  PeakCounter() : source_(detail::allocator({})) {
    active = this;
    detail::replace_allocators([](Device) -> Allocator& { return *active; });
  }
  PeakCounter(const PeakCounter&) = delete;
  PeakCounter& operator=(const PeakCounter&) = delete;
  ~PeakCounter() override { detail::replace_allocators(nullptr); }

  void* allocate(int64_t bytes) override {
    const std::lock_guard lock(mutex_);
    held_ += bytes;
    peak_ = std::max(peak_, held_);
    return source_.allocate(bytes);
  }
  void release(void* block, int64_t bytes) noexcept override {
    const std::lock_guard lock(mutex_);
    held_ -= bytes;
    source_.release(block, bytes);
  }
  int64_t peak() const { return peak_; }

 private:
  static inline PeakCounter* active = nullptr;

  Allocator& source_;
  std::mutex mutex_;
  int64_t held_ = 0;
  int64_t peak_ = 0;
};

template <class Problem>
void expect_workspace_within_plans(const kernels::Family<Problem>& family, const Problem& problem) {
  for (const auto& implementation : family) {
    const auto plan = implementation.plan(problem, unpriced);
    if (!plan) continue;
    const PeakCounter counter;
    plan->run(problem);
    EXPECT_LE(counter.peak(), plan->workspace_bytes) << implementation.name;
    EXPECT_LE(plan->workspace_bytes, kernels::workspace_limit<Problem>) << implementation.name;
  }
}

TEST(Plan, AConvolutionKeepsToItsWorkspace) {
  for_each_machine([] {
    Lottery lottery(2);
    for (int i = 0; i < 45; ++i) {
      SCOPED_TRACE(i);
      expect_workspace_within_plans(kernels::backend({}).conv, DrawnConv(lottery, i).problem);
    }
  });
}

TEST(Plan, AProductKeepsToItsWorkspace) {
  for (const DType dtype : {f32, f16, cf32}) {
    const Tensor a = ones({3, 70, 90}, dtype);
    const Tensor b = ones({3, 50, 90}, dtype).transpose(1, 2);
    const Tensor c = empty({3, 70, 50}, dtype);
    const Tensor bias = ones({50}, dtype);
    const GemmProblem problem{detail::view_of(a), detail::view_of(b), detail::view_of(c), detail::view_of(bias)};
    for_each_machine([&] { expect_workspace_within_plans(kernels::backend({}).gemm, problem); });
  }
}

}  // namespace
}  // namespace argand::testing
