#pragma once

#include <argand/core/accuracy.hpp>
#include <argand/core/recycler.hpp>
#include <argand/kernels/conv.hpp>
#include <argand/kernels/cost.hpp>

#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

// How a kernel is chosen. Each implementation of a family plans a problem without regard to its rivals, and the
// cheapest plan runs. Costs come from models and never from a clock, so that runs repeat.
namespace argand::kernels {

/// A function that solves a problem, with whatever planning has worked out for it. It suits any problem that differs
/// from the planned one only in its data.
template <class Problem>
class PreparedRun {
 public:
  using Function = void (*)(const Problem&);

  PreparedRun(Function function) : function_(function) {}

  /// The closure lives in recycled memory, since a stream must not call the system's allocator.
  template <class Closure>
    requires(!std::is_convertible_v<Closure, Function> && std::is_invocable_v<const Closure&, const Problem&>)
  PreparedRun(Closure closure)
      : closure_(detail::make_recycled<Closure>(std::move(closure))),
        call_([](const void* held, const Problem& problem) { (*static_cast<const Closure*>(held))(problem); }) {}

  void operator()(const Problem& problem) const { closure_ ? call_(closure_.get(), problem) : function_(problem); }

 private:
  Function function_ = nullptr;
  std::shared_ptr<const void> closure_;
  void (*call_)(const void*, const Problem&) = nullptr;
};

/// The bound that all implementations of a family keep their workspace to. Only convolutions have one.
template <class Problem>
inline constexpr int64_t workspace_limit =
    std::is_same_v<Problem, ConvProblem> ? conv_workspace_limit : std::numeric_limits<int64_t>::max();

/// An implementation's offer to solve a problem.
template <class Problem>
struct Plan {
  /// The estimated time. Only the costs of one family on one device share a unit, and can be compared.
  double cost;
  PreparedRun<Problem> run;
  /// The most temporary memory that the run holds. Data that make it pass work on to another kernel may add that
  /// kernel's. One that sizes its buffers only as it runs gives its family's limit.
  int64_t workspace_bytes = workspace_limit<Problem>;
};

/// One way to solve a family's problems. It is never given an empty result, nor one whose sums have no terms.
template <class Problem>
struct Implementation {
  /// Whether it keeps to the accuracy that the problem asks for. It is given no other problems.
  bool is_accurate_for(const Problem& problem) const {
    if constexpr (requires { problem.accuracy; }) return accuracy >= problem.accuracy;
    return true;
  }

  std::string_view name;
  /// Gives nothing if it cannot solve the problem, or only for more than `most_cost`. That limit lets it skip planning
  /// which cannot win. With `unpriced` for a limit, it plans every problem that it can solve.
  std::optional<Plan<Problem>> (*plan)(const Problem& problem, double most_cost);
  /// The strictest class that it can keep to.
  Accuracy accuracy = Accuracy::elementwise;
};

/// One of a family's implementations solves every problem. Those whose planning is slow come last, where the limit on
/// their cost is lowest. Of two plans with the same cost, the later one wins.
template <class Problem>
using Family = std::vector<Implementation<Problem>>;

/// The `plan` of an implementation that has nothing to prepare. `Cost` is a function of the problem, or an integer
/// where the rivals differ by a fixed factor. `Solves`, if given, says which problems `Run` takes.
template <auto Run, auto Cost = 1, auto Solves = nullptr, class Problem>
std::optional<Plan<Problem>> plan_of(const Problem& problem, double most_cost) {
  double cost = 0;
  if constexpr (std::is_integral_v<decltype(Cost)>) cost = Cost;
  if constexpr (!std::is_null_pointer_v<decltype(Solves)>) {
    if (cost > most_cost || !Solves(problem)) return std::nullopt;
  }
  if constexpr (!std::is_integral_v<decltype(Cost)>) cost = Cost(problem);
  if (cost > most_cost) return std::nullopt;
  return Plan<Problem>{cost, Run};
}

/// An implementation, and its plan for a problem.
template <class Problem>
struct Choice {
  const Implementation<Problem>* implementation = nullptr;
  std::optional<Plan<Problem>> plan{};
};

/// The cheapest plan that a list of implementations has for a problem.
template <class List, class Problem>
Choice<Problem> cheapest(const List& implementations, const Problem& problem) {
  Choice<Problem> best;
  for (const Implementation<Problem>& candidate : implementations) {
    if (!candidate.is_accurate_for(problem)) continue;
    std::optional<Plan<Problem>> plan = candidate.plan(problem, best.plan ? best.plan->cost : unpriced);
    if (plan) best = {&candidate, std::move(plan)};
  }
  return best;
}

}  // namespace argand::kernels
