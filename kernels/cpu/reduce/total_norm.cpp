// This is the CPU's norm of several arrays, with the accumulators of kernels/math/norms.inl. Each chunk of an array
// gives one vector of partial norms, and those are measured in turn until one chunk is left. Chunks have a fixed size,
// so the result does not depend on the thread count.
#include <argand/core/allocator.hpp>
#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/support/convert.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/reduce/total_norm.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

#include <argand/kernels/math/norms.inl>

template <template <class> class Running, class T>
class Measurement {
 public:
  static void run(const TotalNormProblem& problem) {
    int64_t count = 0;
    for (const View* input : problem.inputs) count += partials_for(numbers_in(*input));
    const detail::Buffer buffer(2 * count * int64_t{sizeof(T)});
    T* const partials = buffer.data<T>();
    T* next = partials;
    for (const View* input : problem.inputs) {
      measure(packed(input->data, real_dtype(input->dtype)), numbers_in(*input), problem.couples_parts(*input), next,
              next + count);
      next += partials_for(numbers_in(*input));
    }
    T* const output = reinterpret_cast<T*>(problem.output.data);
    output[0] = combined(partials, count);
    const T reduced_if_large = std::isinf(output[0]) ? combined(partials + count, count) : output[0];
    output[1] = hn::GetLane(reduced_norm(L::broadcast(output[0]), L::broadcast(reduced_if_large)).vector);
  }

 private:
  using L = Lanes<T>;
  static constexpr DType arithmetic = detail::dtype_of<T>();
  // No lane adds up more than 32 terms in a row.
  static constexpr int64_t block = 32 * L::width;
  static constexpr int64_t chunk = 32 * block;

  static int64_t numbers_in(const View& view) { return view.count() * detail::parts(view.dtype); }
  static int64_t partials_for(int64_t numbers) { return detail::ceil_div(numbers, chunk) * L::width; }

  static Running<L> of_block(const Strided& numbers, int64_t count, bool pairs) {
    alignas(64) T buffer[block];
    const T* from = reinterpret_cast<const T*>(numbers.data);
    const int64_t padded = detail::round_up(count, 2 * L::width);
    if (numbers.dtype != arithmetic || padded != count) {
      convert(numbers, packed(buffer, arithmetic), count);
      std::fill(buffer + count, buffer + padded, T{0});
      from = buffer;
    }
    auto norm = Running<L>::none();
    for (int64_t i = 0; i < padded / (pairs ? 2 : 1); i += L::width) {
      pairs ? norm.add(load_elements<T, true>(from, i)) : norm.add(load_elements<T, false>(from, i));
    }
    return norm;
  }

  static void measure(const Strided& numbers, int64_t count, bool pairs, T* partials, T* reduced = nullptr) {
    const Range all{0, count};
    parallel_for(all.pieces(chunk), threads_for(0.5 * static_cast<double>(count)), [&](int64_t index) HWY_ATTR {
      const Range range = all.piece(index, chunk);
      auto norm = Running<L>::none();
      for (int64_t i = 0; i < range.pieces(block); ++i) {
        const Range piece = range.piece(i, block);
        norm.merge(of_block(numbers.at(0, piece.begin), piece.size(), pairs));
      }
      norm.value().store(partials + index * L::width);
      if (reduced != nullptr) norm.reduced().store(reduced + index * L::width);
    });
  }

  static T combined(T* partials, int64_t count) {
    if (count > L::width) {
      const detail::Buffer fewer(partials_for(count) * int64_t{sizeof(T)});
      measure(packed(partials, arithmetic), count, false, fewer.data<T>());
      return combined(fewer.data<T>(), partials_for(count));
    }
    auto norm = Running<L>::none();
    for (int64_t i = 0; i < count; ++i) norm.add(L::broadcast(partials[i]));
    return hn::GetLane(norm.value().vector);
  }
};

template <class T>
void run_in(const TotalNormProblem& problem) {
  if (problem.norm == Norm::euclidean) return Measurement<EuclideanNorm, T>::run(problem);
  Measurement<LargestNorm, T>::run(problem);
}

void run_total_norm(const TotalNormProblem& problem) {
  problem.output.dtype == f64 ? run_in<double>(problem) : run_in<float>(problem);
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(run_total_norm);

void total_norm_chunks(const TotalNormProblem& problem) {
  HWY_DYNAMIC_DISPATCH(run_total_norm)(problem);
  if (problem.clipped.empty()) return;
  rescale_arrays({.kind = Rescaling::clip_to_norm,
                  .inputs = problem.inputs,
                  .outputs = problem.clipped,
                  .operand = &problem.output,
                  .norm_limit = problem.limit});
}

}  // namespace argand::kernels::cpu
#endif
