#include <argand/core/allocator.hpp>
#include <argand/core/check.hpp>
#include <argand/core/fork_safety.hpp>
#include <argand/kernels/cpu/onednn/onednn_plan.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>

#include <algorithm>
#include <optional>
#include <utility>

namespace argand::kernels::cpu::onednn {
namespace {

using detail::Buffer;
using dnnl::memory;
using Pointers = std::array<std::byte*, 4>;

/// Rounded up, so that threads share no cache line.
int64_t room_for(const memory::desc& layout) { return detail::round_up(static_cast<int64_t>(layout.get_size()), 128); }

memory::dims sizes_of(const memory::desc& layout) {
#if DNNL_VERSION_MAJOR >= 3
  return layout.get_dims();
#else
  return layout.dims();
#endif
}

int64_t element_bytes(const memory::desc& layout) {
#if DNNL_VERSION_MAJOR >= 3
  return layout.get_data_type() == memory::data_type::bf16 ? 2 : 4;
#else
  return layout.data_type() == memory::data_type::bf16 ? 2 : 4;
#endif
}

/// Copies a weight from one layout to another.
class Reorder {
 public:
  Reorder(const memory::desc& from, const memory::desc& to)
      : from_(from), to_(to), primitive_(dnnl::reorder::primitive_desc(engine(), from, engine(), to)) {}

  void run(dnnl::stream& stream, void* source, void* target) const {
    memory from(from_, engine(), source);
    memory to(to_, engine(), target);
    primitive_.execute(stream, from, to);
  }

 private:
  memory::desc from_;
  memory::desc to_;
  dnnl::reorder primitive_;
};

/// A weight that all tasks read, in the layout that a kernel wants.
struct SharedWeight {
  SharedWeight(const memory::desc& given, const memory::desc& wanted, int threads, int64_t place)
      : layout(wanted), offset(place) {
    constexpr int64_t bytes_per_thread = 32 << 10;
    constexpr int64_t widest_block = 64;
    const memory::dims sizes = sizes_of(given);
    const Range all{0, sizes[0]};
    const int64_t team = std::clamp<int64_t>(room_for(given) / bytes_per_thread, 1, threads);
    const int64_t length = detail::round_up(detail::ceil_div(all.size(), team), widest_block);
    // A slice must hold whole blocks of channels, and oneDNN refuses one that does not.
    for (int64_t i = 0; length < all.size() && all.size() % widest_block == 0 && i < all.pieces(length); ++i) {
      memory::dims part = sizes;
      memory::dims start(sizes.size());
      part[0] = all.piece(i, length).size();
      start[0] = all.piece(i, length).begin;
      const memory::desc target = wanted.submemory_desc(part, start, true);
      if (target.is_zero()) break;
      slices.emplace_back(given.submemory_desc(part, start), target);
    }
    if (static_cast<int64_t>(slices.size()) < all.pieces(length)) slices = {Reorder(given, wanted)};
  }

  memory::desc layout;
  /// In the workspace.
  int64_t offset;
  std::vector<Reorder> slices;
};

class DividedPlan final : public Plan {
 public:
  DividedPlan(const Division& division, int64_t copy_size, int threads)
      : writes_second_(division.kernels[0].arguments[1].id == DNNL_ARG_DIFF_WEIGHTS),
        is_brgemm_(division.kernels[0].name().starts_with("brg")),
        threads_(threads),
        copy_size_(copy_size) {
    for (const Kernel& kernel : division.kernels) compile(kernel);
    for (const auto& [index, placement] : division.tasks) {
      const Compiled& kernel = kernels_[index];
      tasks_.push_back(
          {index, placement, reserve(kernel.scratchpad), kernel.write_back ? reserve(kernel.arguments[1].layout) : 0});
      copies_ = std::max(copies_, placement.copy);
    }
    copies_offset_ = workspace_bytes_;
    workspace_bytes_ += copies_ * copy_size * element_size(f32);
  }

  int64_t workspace_bytes() const override { return workspace_bytes_; }

  bool is_brgemm() const override { return is_brgemm_; }

  void run(void* first, void* second, void* third, void* bias) const override {
    const auto bytes = [](void* data) { return static_cast<std::byte*>(data); };
    try {
      execute({bytes(first), bytes(second), bytes(third), bytes(bias)});
    } catch (const dnnl::error& error) {
      if (error.status == dnnl_out_of_memory) detail::fail<MemoryError>("oneDNN", "out of memory: {}", error.what());
      detail::fail<Error>("oneDNN", "{} (status {})", error.what(), static_cast<int>(error.status));
    }
  }

 private:
  struct Compiled {
    dnnl::primitive primitive;
    /// In the layouts that the primitive takes.
    std::array<Argument, 4> arguments;
    memory::desc scratchpad;
    /// Where in the workspace the reordered weight lies that it reads.
    std::optional<int64_t> weight{};
    /// Brings the weight gradient that it writes to the caller's layout.
    std::optional<Reorder> write_back{};
  };

  struct Task {
    std::size_t kernel;
    Placement placement;
    /// Offsets in the workspace.
    int64_t scratchpad;
    int64_t gradient;
  };

  int64_t reserve(const memory::desc& layout) {
    return std::exchange(workspace_bytes_, workspace_bytes_ + room_for(layout));
  }

  void compile(const Kernel& kernel) {
    Compiled& compiled = kernels_.emplace_back(
        Compiled{dnnl::primitive(kernel.description), kernel.arguments, kernel.description.scratchpad_desc()});
    const memory::desc& given = kernel.arguments[1].layout;
    const memory::desc& wanted = kernel.wanted_second;
    if (wanted == given) return;
    compiled.arguments[1].layout = wanted;
    if (writes_second_) {
      compiled.write_back.emplace(wanted, given);
      return;
    }
    const auto known = std::ranges::find_if(weights_, [&](const SharedWeight& one) { return one.layout == wanted; });
    compiled.weight = known != weights_.end() ? known->offset
                                              : weights_.emplace_back(given, wanted, threads_, reserve(wanted)).offset;
  }

  template <class Step>
  void on_threads(std::size_t count, const Step& step) const {
    parallel_for(static_cast<int64_t>(count), threads_, [&](int64_t i) {
      const TeamSizeScope team(1);
      dnnl::stream stream(engine());
      step(stream, i);
      stream.wait();
    });
  }

  void execute(const Pointers& operands) const {
    const detail::NoForkScope no_fork;  // oneDNN compiles some of its routines at their first call, under locks
    const Buffer workspace(workspace_bytes_);
    for (const SharedWeight& weight : weights_) {
      on_threads(weight.slices.size(), [&](dnnl::stream& stream, int64_t i) {
        weight.slices[i].run(stream, operands[1], workspace.data() + weight.offset);
      });
    }
    on_threads(tasks_.size(),
               [&](dnnl::stream& stream, int64_t i) { run_task(stream, tasks_[i], operands, workspace.data()); });
    if (copies_ > 0) add_copies(reinterpret_cast<float*>(operands[result()]), workspace.data());
  }

  /// The operand of which there may be copies.
  int result() const { return writes_second_ ? 1 : 2; }

  float* copy_in(std::byte* workspace, int64_t copy) const {
    return reinterpret_cast<float*>(workspace + copies_offset_) + (copy - 1) * copy_size_;
  }

  void run_task(dnnl::stream& stream, const Task& task, Pointers operands, std::byte* workspace) const {
    const Compiled& kernel = kernels_[task.kernel];
    if (task.placement.copy > 0)
      operands[result()] = reinterpret_cast<std::byte*>(copy_in(workspace, task.placement.copy));
    std::byte* const gradient = operands[1];
    if (kernel.weight) operands[1] = workspace + *kernel.weight;
    if (kernel.write_back) operands[1] = workspace + task.gradient;
    std::unordered_map<int, memory> arguments = {
        {DNNL_ARG_SCRATCHPAD, {kernel.scratchpad, engine(), workspace + task.scratchpad}}};
    for (int i = 0; i < 4; ++i) {
      const auto& [id, layout] = kernel.arguments[i];
      if (layout.is_zero()) continue;
      arguments[id] = memory(layout, engine(), operands[i] + task.placement.offsets[i] * element_bytes(layout));
    }
    kernel.primitive.execute(stream, arguments);
    if (kernel.write_back) kernel.write_back->run(stream, operands[1], gradient);
  }

  void add_copies(float* total, std::byte* workspace) const {
    constexpr int64_t block = 2048;
    const Range all{0, copy_size_};
    parallel_for(all.pieces(block), threads_for(static_cast<double>(copies_ * copy_size_)), [&](int64_t index) {
      const Range range = all.piece(index, block);
      for (int64_t copy = 1; copy <= copies_; ++copy) {
        const float* const terms = copy_in(workspace, copy);
        for (int64_t i = range.begin; i < range.end; ++i) total[i] += terms[i];
      }
    });
  }

  std::vector<Compiled> kernels_;
  std::vector<SharedWeight> weights_;
  std::vector<Task> tasks_;
  bool writes_second_;
  bool is_brgemm_;
  int threads_;
  int64_t workspace_bytes_ = 0;
  /// The copies of the result that lie in the workspace.
  int64_t copies_ = 0;
  int64_t copy_size_;
  int64_t copies_offset_ = 0;
};

}  // namespace

const dnnl::engine& engine() {
  static const auto* const cpu = new dnnl::engine(dnnl::engine::kind::cpu, 0);  // never destroyed: usable during exit
  return *cpu;
}

std::shared_ptr<const Plan> make_plan(const Division& division, int64_t copy_size, int threads) {
  const auto is_reference = [](const Kernel& kernel) { return kernel.name().starts_with("ref"); };
  if (std::ranges::any_of(division.kernels, is_reference)) return nullptr;
  return std::make_shared<DividedPlan>(division, copy_size, threads);
}

}  // namespace argand::kernels::cpu::onednn
