#include <argand/core/cache_hooks.hpp>
#include <argand/core/check.hpp>
#include <argand/core/fork_safety.hpp>
#include <argand/kernels/cpu/onednn/onednn.hpp>
#include <argand/kernels/cpu/onednn/onednn_pieces.hpp>
#include <argand/kernels/cpu/onednn/onednn_plan.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>

#include <sys/mman.h>
#include <oneapi/dnnl/dnnl.hpp>

#include <algorithm>
#include <map>
#include <mutex>

namespace argand::kernels::cpu::onednn {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;

memory::data_type type_of(DType dtype) { return dtype == bf16 ? memory::data_type::bf16 : memory::data_type::f32; }
memory::dims dims_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

memory::desc dense(const Shape& shape, DType dtype, const Shape& order) {
  return {dims_of(shape), type_of(dtype), dims_of(detail::dense_strides(shape, order))};
}

dnnl::primitive_attr attributes() {
  dnnl::primitive_attr result;
  // Our own scratch memory is counted, cached, and safe when threads share a primitive.
  result.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  // The environment could otherwise let oneDNN round f32 operands.
  result.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return result;
}

/// oneDNN 3 takes as arguments of the primitive descriptor what oneDNN 2 took in a descriptor of its own.
template <class Primitive, class... Hint>
auto describer(const Hint&... hint) {
  return [&hint...](const auto&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
    return typename Primitive::primitive_desc(engine(), arguments..., hint..., attributes());
#else
    return typename Primitive::primitive_desc(typename Primitive::desc(arguments...), attributes(), engine(), hint...);
#endif
  };
}

Kernel describe(const ConvShape& shape) {
  // oneDNN has faster kernels for fewer axes, so leading ones that do nothing are dropped.
  int first = 0;
  const auto is_idle = [&](int axis) {
    return shape.input[2 + axis] == 1 && shape.weight[2 + axis] == 1 && shape.output[2 + axis] == 1 &&
           shape.axes[axis].padding == 0;
  };
  while (first < 2 && is_idle(first)) ++first;
  const auto squeezed = [&](const Shape& full) {
    return detail::joined(detail::part(full, 0, 2), detail::part(full, 2 + first, 5));
  };
  memory::dims strides;
  memory::dims gaps;
  memory::dims before;
  memory::dims after;
  for (int axis = first; axis < 3; ++axis) {
    const auto [stride, dilation, padding] = shape.axes[axis];
    const int64_t reach = shape.axes[axis].covered(shape.output[2 + axis], shape.weight[2 + axis]);
    strides.push_back(stride);
    gaps.push_back(dilation - 1);
    before.push_back(padding);
    after.push_back(std::max<int64_t>(0, reach - padding - shape.input[2 + axis]));
  }
  const auto dtype = [&](ConvOperand operand) { return operand == shape.computed ? f32 : shape.dtype; };
  const Tag channels_last = std::array{Tag::ndhwc, Tag::nhwc, Tag::nwc}[first];
  const memory::desc input(dims_of(squeezed(shape.input)), type_of(dtype(ConvOperand::input)), channels_last);
  const memory::desc output(dims_of(squeezed(shape.output)), type_of(dtype(ConvOperand::output)), channels_last);
  Shape filters = squeezed(shape.weight);
  if (shape.groups > 1) {
    filters[0] /= shape.groups;
    filters = detail::inserted(filters, 0, shape.groups);
  }
  const memory::desc weight = dense(filters, dtype(ConvOperand::weight), detail::row_major_order(filters.size()));
  const memory::desc any_weight(dims_of(filters), type_of(dtype(ConvOperand::weight)), Tag::any);
  constexpr auto direct = dnnl::algorithm::convolution_direct;

  const auto describe_forward = [&](const memory::desc& from, const memory::desc& with) {
    return describer<dnnl::convolution_forward>()(dnnl::prop_kind::forward_training, direct, from, with, output,
                                                  strides, gaps, before, after);
  };
  if (shape.computed == ConvOperand::output) {
    const auto forward = describe_forward(input, any_weight);
    return {
        forward, {{{DNNL_ARG_SRC, input}, {DNNL_ARG_WEIGHTS, weight}, {DNNL_ARG_DST, output}}}, forward.weights_desc()};
  }
  const auto hint = describe_forward({dims_of(squeezed(shape.input)), type_of(shape.dtype), channels_last},
                                     {dims_of(filters), type_of(shape.dtype), Tag::any});
  if (shape.computed == ConvOperand::input) {
    const auto backward = describer<dnnl::convolution_backward_data>(hint)(direct, input, any_weight, output, strides,
                                                                           gaps, before, after);
    return {backward,
            {{{DNNL_ARG_DIFF_SRC, input}, {DNNL_ARG_WEIGHTS, weight}, {DNNL_ARG_DIFF_DST, output}}},
            backward.weights_desc()};
  }
  const auto backward = describer<dnnl::convolution_backward_weights>(hint)(direct, input, any_weight, output, strides,
                                                                            gaps, before, after);
  return {backward,
          {{{DNNL_ARG_SRC, input}, {DNNL_ARG_DIFF_WEIGHTS, weight}, {DNNL_ARG_DIFF_DST, output}}},
          backward.diff_weights_desc()};
}

Kernel describe(const GemmShape& shape, const Shape& c_strides) {
  const memory::desc a(dims_of(shape.a), type_of(shape.dtype), dims_of(shape.a_strides));
  const memory::desc b(dims_of(shape.b), type_of(shape.dtype), dims_of(shape.b_strides));
  const memory::desc c({shape.a[0], shape.a[1], shape.b[2]}, type_of(f32), dims_of(c_strides));
  const memory::desc bias = shape.has_bias ? dense({1, 1, shape.b[2]}, f32, {0, 1, 2}) : memory::desc();
  return {describer<dnnl::matmul>()(a, b, bias, c),
          {{{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}, {DNNL_ARG_BIAS, bias}}},
          b};
}

/// Pieces of one shape share a kernel. `key_of` gives what tells their shapes apart.
template <class Description, class KeyOf, class Describe>
Division divided(const std::vector<Piece<Description>>& pieces, const KeyOf& key_of, const Describe& kernel_of) {
  Division division;
  std::vector<Shape> keys;
  for (const auto& [shape, placement] : pieces) {
    const std::size_t kernel = std::ranges::find(keys, key_of(shape)) - keys.begin();
    if (kernel == keys.size()) {
      keys.push_back(key_of(shape));
      division.kernels.push_back(kernel_of(shape));
    }
    division.tasks.push_back({kernel, placement});
  }
  return division;
}

/// Empty if oneDNN refuses a piece.
Division divided(const std::vector<Piece<ConvShape>>& pieces) try {
  const auto key_of = [](const ConvShape& piece) {
    const auto& [depth, height, width] = piece.axes;
    return Shape{
        piece.input[0], detail::product(piece.input), detail::product(piece.output), depth.padding, height.padding,
        width.padding};
  };
  return divided(pieces, key_of, [](const ConvShape& piece) { return describe(piece); });
} catch (const dnnl::error& error) {
  if (error.status == dnnl_out_of_memory) throw;
  return {};
}

std::shared_ptr<const Plan> create(const ConvShape& shape) {
  const std::vector<Piece<ConvShape>> with_bands = split(shape, true);
  Division division = divided(with_bands);
  if (detail::erased(with_bands.back().shape.input, 0) != detail::erased(shape.input, 0)) {
    // The padding of a band may be more than the kernel for whole samples takes.
    const Kernel whole = describe(shape);
    const auto is_as_fast = [&](const Kernel& kernel) { return kernel.name() == whole.name(); };
    if (division.kernels.empty() || !std::ranges::all_of(division.kernels, is_as_fast))
      division = divided(split(shape, false));
  }
  // Our own kernels also divide the channels. They do better if these pieces would leave half of the threads idle, or
  // would write copies of a weight gradient for a few positions each.
  const auto pieces = static_cast<int64_t>(division.tasks.size());
  const bool computes_weight = shape.computed == ConvOperand::weight;
  const int64_t positions = detail::product(shape.output) / shape.output[1];
  if (2 * pieces <= shape.threads || (computes_weight && positions < 64 * (pieces - 1))) return nullptr;
  return make_plan(division, computes_weight ? detail::product(shape.weight) : 0, shape.threads);
}

std::shared_ptr<const Plan> create(const GemmShape& shape) {
  const auto key_of = [](const GemmShape& piece) {
    return Shape{piece.a[0], piece.a[1], piece.a[2], piece.b[2], piece.has_bias ? 1 : 0};
  };
  const auto kernel_of = [&](const GemmShape& piece) { return describe(piece, result_strides(shape)); };
  return make_plan(divided(split(shape), key_of, kernel_of), shape.a[0] * shape.a[1] * shape.b[2], shape.threads);
}

/// If memory runs out while oneDNN 2.6 compiles, its cache is left with an entry that fails or crashes later calls.
bool has_room_to_compile() {
  constexpr std::size_t room = 16 << 20;
  void* const trial = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return trial != MAP_FAILED && munmap(trial, room) == 0;
}

/// oneDNN holds on to the last primitives too, and they take about 200 KB each.
void empty_primitive_cache() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const int capacity = dnnl::get_primitive_cache_capacity();
  dnnl::set_primitive_cache_capacity(0);
  dnnl::set_primitive_cache_capacity(capacity);
}

template <class Key>
struct KeptPlans {
  static KeptPlans& shared() {
    static auto* const kept = new KeptPlans;  // never destroyed, like the engine
    return *kept;
  }

  KeptPlans() {
    detail::clear_with_host_cache([] {
      KeptPlans& kept = shared();
      const std::lock_guard lock(kept.mutex);
      kept.latest = nullptr;
      kept.plans.clear();
      empty_primitive_cache();
    });
  }

  detail::ForkSafeMutex mutex;
  std::map<Key, std::shared_ptr<const Plan>> plans;
  /// The pieces of a convolution ask for the same plan several times in a row.
  const std::pair<const Key, std::shared_ptr<const Plan>>* latest = nullptr;
};

/// `fields` and the shape's dtype and threads are all that tells one plan from another.
template <class Description, std::size_t Count>
std::shared_ptr<const Plan> cached(const Description& shape, const Shape (&fields)[Count]) {
  using Key = std::array<int64_t, 2 + 5 * Count>;  // no field has over five numbers
  KeptPlans<Key>* const cache = &KeptPlans<Key>::shared();
  constexpr std::size_t capacity = 1024;

  Key key = {static_cast<int64_t>(shape.dtype), shape.threads};
  for (std::size_t i = 0; i < Count; ++i) std::ranges::copy(fields[i], key.begin() + 2 + 5 * i);
  const std::lock_guard lock(cache->mutex);
  if (cache->latest == nullptr || cache->latest->first != key) {
    const auto found = cache->plans.find(key);
    cache->latest = found == cache->plans.end() ? nullptr : &*found;
  }
  if (cache->latest != nullptr) return cache->latest->second;
  if (cache->plans.size() == capacity) cache->plans.clear();
  if (!has_room_to_compile()) return nullptr;
  const TeamSizeScope team(1);
  try {
    return cache->plans[key] = create(shape);
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory) return nullptr;
    return cache->plans[key] = nullptr;
  }
}

bool uses(dnnl::cpu_isa instruction_set) {
  // Each instruction set's value holds the bits of those that it extends.
  static const auto effective = static_cast<unsigned>(dnnl::get_effective_cpu_isa());
  const auto needed = static_cast<unsigned>(instruction_set);
  return (effective & needed) == needed;
}

}  // namespace

std::string version() {
  const dnnl::version_t* loaded = dnnl::version();
  return fmt::format("{}.{}.{}", loaded->major, loaded->minor, loaded->patch);
}

bool uses_avx512() { return uses(dnnl::cpu_isa::avx512_core); }

bool has_native_bf16() { return uses(dnnl::cpu_isa::avx512_core_bf16); }

std::shared_ptr<const Plan> plan(const ConvShape& shape) {
  const auto axis = [&](int i) { return Shape{shape.axes[i].stride, shape.axes[i].dilation, shape.axes[i].padding}; };
  return cached(shape, {shape.input,
                        shape.weight,
                        shape.output,
                        axis(0),
                        axis(1),
                        axis(2),
                        {shape.groups, static_cast<int64_t>(shape.computed)}});
}

std::shared_ptr<const Plan> plan(const GemmShape& shape) {
  return cached(shape, {shape.a, shape.a_strides, shape.b, shape.b_strides, {shape.has_bias ? 1 : 0}});
}

}  // namespace argand::kernels::cpu::onednn
