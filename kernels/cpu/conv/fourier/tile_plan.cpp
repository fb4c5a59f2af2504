// The search for the best way to cut a convolution into Fourier tiles, and a cache of its answers.
#include <argand/core/fork_safety.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_cost.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_plan.hpp>
#include <argand/kernels/cpu/gemm/product.hpp>
#include <argand/kernels/cpu/simd/targets.hpp>

#include <map>
#include <mutex>
#include <span>

namespace argand::kernels::cpu {
namespace {

using detail::ceil_div;

constexpr int64_t most_frequencies = 1 << 16;
constexpr int64_t promising_lengths = 24;
/// The allocator rounds up by as much as an eighth.
constexpr double most_workspace = conv_workspace_limit / 8.0 * 7;

bool applies(const ConvProblem& problem) {
  const int complex_operands = static_cast<int>(is_complex(problem.input.dtype)) +
                               static_cast<int>(is_complex(problem.weight.dtype)) +
                               static_cast<int>(is_complex(problem.output.dtype));
  return complex_operands >= 2 && has_overlapping_taps(problem);
}

/// The tile lengths to try, up to the first that covers the axis. Beyond 16 times the taps, a longer tile saves next to
/// nothing.
std::vector<int64_t> lengths_for(const GridAxis& axis) {
  if (axis.taps == 1) return {1};
  std::vector<int64_t> lengths;
  const auto add = [&](int64_t length) {
    if (axis.is_worth_a_tile(length)) lengths.push_back(length);
    return !axis.fits_one_tile(length);
  };
  if (!std::ranges::all_of(butterfly_lengths, add)) return lengths;
  for (int64_t length = 32; length <= std::min(16 * axis.taps, most_frequencies); length *= 2) {
    if (!add(length / 4 * 3) || !add(length)) break;
  }
  return lengths;
}

/// Activations have 16 bits to save memory, which a 32-bit workspace should not take back. A gradient, which runs when
/// a training step holds most, should leave half of the saving. A large weight still gets room for its own spectra, and
/// for blocks that repay reading them.
double workspace_budget(const ConvProblem& problem) {
  if (element_size(real_dtype(problem.input.dtype)) > 2) return most_workspace;
  const auto bytes = [](const View& view, DType dtype) {
    return static_cast<double>(view.count()) * static_cast<double>(element_size(dtype));
  };
  constexpr double least = 1 << 20;
  const double saving = bytes(problem.input, problem.input.dtype) + bytes(problem.output, problem.output.dtype);
  const double share = problem.computed == ConvOperand::output ? 1 : 0.5;
  return std::max({least, share * saving, 32 * bytes(problem.weight, cf32)});
}

/// Returns what the accuracy check and its repairs may take beside a plan's own workspace: some real numbers for each
/// element of a group's weight, and the panels of a product.
double check_workspace(const ConvProblem& problem) {
  constexpr double most_panels = 48e6;
  const DType arithmetic = product_arithmetic({problem.input.dtype, problem.weight.dtype, problem.output.dtype});
  const int64_t elements = problem.weight.count() / problem.groups;
  const auto numbers = static_cast<double>(elements * element_size(arithmetic));
  return (problem.computed == ConvOperand::weight ? 3 : 1) * numbers + std::min(3 * numbers, most_panels);
}

class Planner {
 public:
  explicit Planner(const ConvProblem& problem)
      : grid_(problem),
        cost_(problem, grid_),
        computes_weight_(problem.computed == ConvOperand::weight),
        workspace_budget_(workspace_budget(problem)),
        check_workspace_(check_workspace(problem)) {}

  /// Returns the fastest plan within the workspace budget. If that would be much slower than the fastest of all, it
  /// returns the one that comes closest to the budget without being so.
  std::optional<TilePlan> best() const {
    constexpr double most_slowdown = 1.25;
    std::vector<TilePlan> plans;
    list([&](const TilePlan& plan) { plans.push_back(plan); });
    if (plans.empty()) return std::nullopt;
    const double most_cycles = most_slowdown * std::ranges::min(plans, {}, &TilePlan::cycles).cycles;
    return std::ranges::min(plans, {}, [&](const TilePlan& plan) {
      return std::tuple(plan.cycles > most_cycles, std::max(cost_.workspace_bytes(plan), workspace_budget_),
                        plan.cycles);
    });
  }

  /// Calls `take` with each plan whose tile lengths are promising.
  template <class Take>
  void list(const Take& take) const {
    std::vector<TilePlan> candidates = rough_plans();
    const auto last = candidates.begin() + std::min<int64_t>(std::ssize(candidates), promising_lengths);
    std::ranges::partial_sort(candidates, last, {},
                              [](const TilePlan& plan) { return std::pair(plan.cycles, plan.lengths); });
    for (TilePlan plan : std::span(candidates.begin(), last)) {
      plan.threads = threads_for(plan.cycles / 2);
      for (const bool shared : {false, true}) {
        plan.shared = shared;
        list_blocks(plan, take);
      }
    }
  }

 private:
  /// A plan on one thread for each choice of lengths.
  std::vector<TilePlan> rough_plans() const {
    std::vector<TilePlan> plans;
    const std::vector<int64_t> heights = lengths_for(grid_.axes[1]);
    const std::vector<int64_t> widths = lengths_for(grid_.axes[2]);
    for (const int64_t depth : lengths_for(grid_.axes[0])) {
      for (const int64_t height : heights) {
        for (const int64_t width : widths) {
          if (depth * height * width > most_frequencies) continue;
          TilePlan& plan = plans.emplace_back(TilePlan{.lengths = {depth, height, width}});
          plan.block = std::min<int64_t>(cost_.tiles(plan.lengths), 24);
          const double stored = cost_.cycles(plan);
          plan.slab_rows = cost_.slab_rows(plan);
          plan.cycles = std::min(stored, cost_.cycles(plan));
        }
      }
    }
    return plans;
  }

  /// Blocks double in size, and divide a thread's share of the tiles evenly.
  template <class Take>
  void list_blocks(TilePlan plan, const Take& take) const {
    constexpr int64_t largest = 768;
    const int64_t tiles = cost_.tiles(plan.lengths);
    const bool whole = plan.shared || (grid_.groups >= plan.threads && !computes_weight_);
    const int64_t share = whole ? tiles : ceil_div(tiles, plan.threads);
    const int64_t unit = computes_weight_ ? 1 : cost_.kernels.row_multiple;
    for (int64_t most = plan.shared ? 48 : 3; most <= largest; most *= 2) {
      plan.block = std::min(tiles, detail::round_up(ceil_div(share, ceil_div(share, most)), unit));
      plan.slab_rows = 0;
      offer(plan, take);
      plan.slab_rows = cost_.slab_rows(plan);
      if (computes_weight_ ? plan.block == tiles && (plan.shared || plan.threads == 1)
                           : most >= std::min<int64_t>(share, 24))
        offer(plan, take);
      if (most >= share) return;
    }
  }

  template <class Take>
  void offer(TilePlan plan, const Take& take) const {
    // With very many threads, their own memory is the limit.
    for (; cost_.workspace_bytes(plan) + check_workspace_ > most_workspace; plan.threads /= 2) {
      if (plan.threads == 1) return;
    }
    plan.cycles = cost_.cycles(plan);
    plan.workspace_bytes = static_cast<int64_t>(cost_.workspace_bytes(plan) + check_workspace_);
    take(plan);
  }

  TileGrid grid_;
  TileCost cost_;
  bool computes_weight_;
  double workspace_budget_;
  double check_workspace_;
};

/// Everything that a plan depends on, apart from the prices.
auto key_of(const ConvProblem& problem) {
  const auto of_view = [](const View& view) {
    const Shape& shape = view.shape;
    return std::tuple(std::array{shape[0], shape[1], shape[2], shape[3], shape[4]}, view.dtype, view.strides[1] == 1);
  };
  const auto of_axis = [&](int i) {
    return std::array{problem.axes[i].stride, problem.axes[i].dilation, problem.axes[i].padding};
  };
  return std::tuple(of_view(problem.input), of_view(problem.weight), of_view(problem.output), of_axis(0), of_axis(1),
                    of_axis(2), problem.groups, problem.computed, threads_for(std::numeric_limits<double>::infinity()),
                    tile_kernels(f32).lanes, l2_cache_bytes());
}

struct KnownPlans {
  static constexpr std::size_t most = 2048;

  detail::ForkSafeMutex mutex;
  std::map<decltype(key_of({})), std::optional<TilePlan>> plans;
};

KnownPlans& known_plans() {
  static KnownPlans& known = *new KnownPlans;  // never destroyed: usable during exit
  return known;
}

}  // namespace

std::vector<TilePlan> tile_plans(const ConvProblem& problem) {
  std::vector<TilePlan> plans;
  if (applies(problem)) Planner(problem).list([&](const TilePlan& plan) { plans.push_back(plan); });
  return plans;
}

std::optional<TilePlan> best_tile_plan(const ConvProblem& problem) {
  if (!applies(problem)) return std::nullopt;
  KnownPlans& known = known_plans();
  const auto key = key_of(problem);
  {
    const std::lock_guard lock(known.mutex);
    if (const auto found = known.plans.find(key); found != known.plans.end()) return found->second;
  }
  const std::optional<TilePlan> best = Planner(problem).best();
  const std::lock_guard lock(known.mutex);
  if (known.plans.size() == KnownPlans::most) known.plans.clear();
  known.plans.emplace(key, best);
  return best;
}

void forget_tile_plans() {
  KnownPlans& known = known_plans();
  const std::lock_guard lock(known.mutex);
  known.plans.clear();
}

}  // namespace argand::kernels::cpu
