// These scatters keep more about an entry than the table has room for, in the folds of kernels/folds.inl.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cpu/index/index_walk.hpp>

#include <cmath>
#include <limits>
#include <type_traits>

namespace argand::kernels::cpu {
namespace {

#include <argand/kernels/cpu/simd/single_lane.inl>

#include <argand/kernels/math/pair.inl>

#include <argand/kernels/math/compensated_sum.inl>

#include <argand/kernels/folds.inl>

template <class Fold>
struct Tally {
  Fold fold;
  /// While it is 0, `fold` means nothing.
  int64_t count;
};

/// `tallies` has room for the patch's entries.
template <class Z, class Fold>
void fold_patch(const Patch patch, bool include_self, bool has_cofactors, Tally<Fold>* tallies) {
  const auto tally_of = [&](int64_t position, int64_t i = 0) { return tallies + position * patch.width + i; };
  const auto for_each_entry = [&](const auto& visit) {
    for (int64_t position = 0; position < patch.limit; ++position) {
      for (int64_t i = 0; i < patch.width; ++i) visit(element<Z>(patch.table, position, i), *tally_of(position, i));
    }
  };
  const int64_t own = include_self ? 1 : 0;
  for_each_entry([&](Z entry, Tally<Fold>& tally) { tally = {Fold::of(entry), own}; });
  patch.for_each_value(tally_of, [&](int64_t row, int64_t i, int64_t position) {
    Tally<Fold>& tally = *tally_of(position, i);
    const Fold next = Fold::of(element<Z>(patch.values, row, i));
    if (tally.count++ == 0) {
      tally.fold = next;
    } else {
      tally.fold.merge(next);
    }
  });
  for_each_entry([&](Z& entry, const Tally<Fold>& tally) {
    if (tally.count > own) entry = tally.fold.result(tally.count);
  });
  if constexpr (HasCofactors<Fold>) {
    if (!has_cofactors) return;
    patch.for_each_value(tally_of, [&](int64_t row, int64_t i, int64_t position) {
      element<Z>(patch.cofactors, row, i) = tally_of(position, i)->fold.without(element<Z>(patch.values, row, i));
    });
  }
}

}  // namespace

void scatter_folds(const ScatterProblem& problem) {
  constexpr int64_t width = 16;
  const IndexWalk walk(problem, problem.cofactors);
  const int threads = threads_for(8 * static_cast<double>(problem.values.count() + problem.table.count()));
  const int64_t entries = std::min(problem.table.count(), width * problem.table.shape[problem.dim]);
  with_fold(problem, [&]<class Z, class Fold>() {
    parallel_ranges(walk.strips(width), 1, threads, [&](Range strips) {
      const detail::Buffer tallies(entries * static_cast<int64_t>(sizeof(Tally<Fold>)));
      for (int64_t strip = strips.begin; strip < strips.end; ++strip) {
        walk.for_each_patch(strip, width, [&](const Patch& patch) {
          fold_patch<Z>(patch, problem.include_self, static_cast<bool>(problem.cofactors), tallies.data<Tally<Fold>>());
        });
      }
    });
  });
}

}  // namespace argand::kernels::cpu
