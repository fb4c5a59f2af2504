// This is the GPU's fused, multi-tensor optimizer step, with the rules of kernels/math/optimizer_steps.inl. The
// parameters are listed in tables (support/tensor_table.cuh), and each table takes one launch, in each precision.
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/support/tensor_table.cuh>
#include <argand/kernels/step.hpp>

namespace argand::kernels::cuda {

#include <argand/kernels/math/optimizer_steps.inl>

namespace {

/// Holds a parameter's StepArrays as a kernel reads them.
template <class T>
struct StepEntry {
  T* weight;
  const void* gradient;
  void* rounded;
  T* average;
  T* velocity;
  T* root;
  unsigned long long* steps;
  int64_t count;
  DType gradient_part, rounded_part;
  /// The index of the parameter's group among those of the launch.
  std::uint8_t slot;
  bool is_complex, couples_parts, is_aligned, may_be_edited;
};

template <class T>
struct Step {
  static constexpr int most_groups = 16;
  static constexpr std::size_t other_bytes = most_groups * (sizeof(StepSettings<T>) + sizeof(int)) + 48;

  ARGAND_LANE StepBase<T> step_base_of(const StepEntry<T>& entry) const {
    StepSettings<T> chosen = settings[entry.slot];
    if (replayed != nullptr) {
      if constexpr (std::is_same_v<T, float>) {
        chosen = replayed[groups[entry.slot]].for_floats;
      } else {
        chosen = replayed[groups[entry.slot]].for_doubles;
      }
    }
    return {chosen, {entry.average != nullptr, chosen.uses_velocity, entry.root != nullptr}};
  }

  TensorTable<T, StepEntry<T>, 2, parameter_bytes - other_bytes> table;
  StepSettings<T> settings[most_groups];
  int groups[most_groups];
  int group_count;
  int fault_count;
  const ReplayedSettings* replayed;
  const float* peak;
  const int* faults;
  unsigned* finished_blocks;
};

/// Holds one lane's pack of each array. An absent one holds zeros. Coupled parts have a shared root instead of one
/// each.
template <class T>
struct Packs {
  static constexpr int width = lane_numbers<T>;
  static constexpr bool may_be_rounded = std::is_same_v<T, float>;

  template <bool Whole>
  ARGAND_LANE void read(const StepEntry<T>& entry, OptionalState kept, int64_t first, int valid) {
    read_adjacent<Whole>(entry.weight + first, valid, weight);
    if (kept.average) read_adjacent<Whole>(entry.average + first, valid, average);
    if (kept.velocity) read_adjacent<Whole>(entry.velocity + first, valid, velocity);
    if (entry.couples_parts) {
      read_adjacent<Whole>(entry.root + (first >> 1), valid >> 1, shared_root);
    } else if (kept.root) {
      read_adjacent<Whole>(entry.root + first, valid, root);
    }
    // These come last, since a conversion waits for its load.
    read_adjacent<Whole>(entry.gradient, may_be_rounded ? entry.gradient_part : f64, first, valid, gradient);
    if constexpr (may_be_rounded) {
      if (entry.may_be_edited && entry.rounded_part == f16) take_edits<Whole, __half>(entry, first, valid);
      if (entry.may_be_edited && entry.rounded_part == bf16) take_edits<Whole, __nv_bfloat16>(entry, first, valid);
    }
  }

  /// Only the values tell which elements were edited. The others keep their extra digits.
  template <bool Whole, class Stored>
  ARGAND_LANE void take_edits(const StepEntry<T>& entry, int64_t first, int valid) {
    T found[width];
    read_adjacent<Whole>(static_cast<const Stored*>(entry.rounded) + first, valid, found);
    bool differs[width];
#pragma unroll
    for (int i = 0; i < width; ++i) differs[i] = found[i] != widen(narrow<Stored>(weight[i]));
#pragma unroll
    for (int i = 0; i < width; ++i) {
      if (differs[i] || (entry.is_complex && differs[i ^ 1])) weight[i] = found[i];
    }
  }

  template <class Rule>
  ARGAND_LANE void apply(const Rule& rule, bool couples_parts) {
    if constexpr (can_couple_parts<Rule, T>) {
      if (couples_parts) return apply_to_pairs(rule);
    }
#pragma unroll
    for (int i = 0; i < width; ++i) {
      WeightState<T, T> x{weight[i], average[i], velocity[i], root[i]};
      rule.apply(x, gradient[i]);
      weight[i] = x.weight;
      average[i] = x.average;
      velocity[i] = x.velocity;
      root[i] = x.root;
    }
  }

  template <class Rule>
  ARGAND_LANE void apply_to_pairs(const Rule& rule) {
#pragma unroll
    for (int i = 0; i < width / 2; ++i) {
      WeightState<T, Complex<T>> x{pair(weight, i), pair(average, i), pair(velocity, i), shared_root[i]};
      rule.apply(x, pair(gradient, i));
      set_pair(weight, i, x.weight);
      set_pair(average, i, x.average);
      set_pair(velocity, i, x.velocity);
      shared_root[i] = x.root;
    }
  }

  template <bool Whole>
  ARGAND_LANE void write(const StepEntry<T>& entry, OptionalState kept, int64_t first, int valid) const {
    write_adjacent<Whole>(entry.weight + first, valid, weight);
    if (kept.average) write_adjacent<Whole>(entry.average + first, valid, average);
    if (kept.velocity) write_adjacent<Whole>(entry.velocity + first, valid, velocity);
    if (entry.couples_parts) {
      write_adjacent<Whole>(entry.root + (first >> 1), valid >> 1, shared_root);
    } else if (kept.root) {
      write_adjacent<Whole>(entry.root + first, valid, root);
    }
    if constexpr (may_be_rounded) {
      if (entry.rounded_part == f16) write_adjacent<Whole>(static_cast<__half*>(entry.rounded) + first, valid, weight);
      if (entry.rounded_part == bf16) {
        write_adjacent<Whole>(static_cast<__nv_bfloat16*>(entry.rounded) + first, valid, weight);
      }
    }
  }

  static ARGAND_LANE Complex<T> pair(const T (&numbers)[width], int i) { return {numbers[2 * i], numbers[2 * i + 1]}; }
  static ARGAND_LANE void set_pair(T (&numbers)[width], int i, Complex<T> z) {
    numbers[2 * i] = z.re;
    numbers[2 * i + 1] = z.im;
  }

  T weight[width], gradient[width], average[width], velocity[width], root[width], shared_root[width / 2];
};

/// Any block may still need the old step counts, so the last one to finish raises them.
template <class T>
ARGAND_LANE void count_step(const Step<T>& job) {
  int& is_last = *shared_array<int>();
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    is_last = atomicAdd(job.finished_blocks, 1U) == gridDim.x - 1 ? 1 : 0;
  }
  __syncthreads();
  if (is_last == 0) return;
  __threadfence();
  if (threadIdx.x == 0) atomicExch(job.finished_blocks, 0U);
  if (static_cast<int>(threadIdx.x) >= job.table.size) return;
  const StepEntry<T>& entry = job.table.entries[threadIdx.x];
  const OptionalState kept = job.step_base_of(entry).kept;
  if (kept.velocity || kept.root) atomicAdd(entry.steps, 1ULL);
}

template <class Rule, class T>
ARGAND_KERNEL step_kernel(const __grid_constant__ Step<T> job) {
  using Table = decltype(job.table);
  static_assert(sizeof(job) <= parameter_bytes && Table::capacity <= block_threads);
  bool skipped = job.peak != nullptr && !(*job.peak < infinity<float>());
#pragma unroll 1
  for (int i = 0; i < job.fault_count; ++i) skipped = skipped || job.faults[i] != 0;
  job.table.for_each_chunk([&](const StepEntry<T>& entry, int64_t first) -> void {
    if (skipped && !entry.may_be_edited) return;
    const unsigned long long steps =
        entry.steps != nullptr ? *static_cast<volatile unsigned long long*>(entry.steps) : 0;
    const Rule rule(job.step_base_of(entry), static_cast<int64_t>(steps));
#pragma unroll 1
    for (int round = 0; round < Table::rounds && first < entry.count; ++round, first += Table::round_numbers) {
      const int valid = numbers_left<Packs<T>::width>(entry.count, first);
      const bool is_whole = entry.is_aligned && valid == Packs<T>::width;
      Packs<T> packs{};
      is_whole ? packs.template read<true>(entry, rule.kept, first, valid)
               : packs.template read<false>(entry, rule.kept, first, valid);
      if (!skipped) packs.apply(rule, entry.couples_parts);
      is_whole ? packs.template write<true>(entry, rule.kept, first, valid)
               : packs.template write<false>(entry, rule.kept, first, valid);
    }
  });
  if (!skipped && job.finished_blocks != nullptr) count_step(job);
}

template <class Pointee>
Pointee* address_of(const View* view) {
  return view != nullptr ? reinterpret_cast<Pointee*>(view->data) : nullptr;
}

template <class T>
StepEntry<T> entry_for(const StepArrays& arrays, int slot) {
  const auto is_aligned = [](const View* view) { return view == nullptr || view->is_aligned(pack_bytes); };
  const View& weight = *arrays.weight;
  return {address_of<T>(arrays.weight),
          arrays.gradient->data,
          address_of<std::byte>(arrays.rounded),
          address_of<T>(arrays.average),
          address_of<T>(arrays.velocity),
          address_of<T>(arrays.root),
          address_of<unsigned long long>(arrays.steps),
          weight.count() * detail::parts(weight.dtype),
          real_dtype(arrays.gradient->dtype),
          real_dtype(arrays.rounded != nullptr ? arrays.rounded->dtype : weight.dtype),
          static_cast<std::uint8_t>(slot),
          is_complex(weight.dtype),
          arrays.couples_parts(),
          std::ranges::all_of(
              std::array{arrays.weight, arrays.gradient, arrays.rounded, arrays.average, arrays.velocity, arrays.root},
              is_aligned),
          arrays.may_be_edited};
}

struct Launcher {
  template <class Rule, class T>
  static void run(const StepProblem& problem) {
    Step<T> job{};
    job.replayed = problem.replayed;
    job.peak = address_of<const float>(problem.peak);
    job.faults = address_of<const int>(problem.faults);
    job.fault_count = problem.faults != nullptr ? static_cast<int>(problem.faults->count()) : 0;
    const auto launch_table = [&] {
      launch_blocks(problem.finished_blocks->device, step_kernel<Rule, T>, job, job.table.blocks(), sizeof(int));
      job.table.size = job.table.chunks = job.group_count = 0;
      job.finished_blocks = nullptr;
    };
    for (const StepArrays& arrays : problem.parameters) {
      if (real_dtype(arrays.weight->dtype) != detail::dtype_of<T>()) continue;
      const auto has_slot = [&] { return job.group_count > 0 && job.groups[job.group_count - 1] == arrays.group; };
      if (job.table.is_full() || (!has_slot() && job.group_count == Step<T>::most_groups)) launch_table();
      if (!has_slot()) {
        job.groups[job.group_count] = arrays.group;
        job.settings[job.group_count++] = problem.settings[arrays.group].template as<T>();
      }
      job.table.add(entry_for<T>(arrays, job.group_count - 1));
      if (arrays.steps != nullptr) job.finished_blocks = address_of<unsigned>(problem.finished_blocks);
    }
    launch_table();
  }
};

}  // namespace

void step_packs(const StepProblem& problem) {
  run_rule<Launcher, float>(problem.rule, problem);
  run_rule<Launcher, double>(problem.rule, problem);
}

}  // namespace argand::kernels::cuda
