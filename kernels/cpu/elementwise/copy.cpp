// These are the CPU's copy and fill. support/convert.cpp moves and converts the elements.
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/support/walk.hpp>

namespace argand::kernels::cpu {

void copy_elements(const CopyProblem& problem) {
  const Shape order = problem.target.order();
  const Sequence source(problem.source.broadcast_to(problem.target.shape), order);
  const Sequence target(problem.target, order);
  const int64_t count = target.walk.count();
  constexpr int64_t block = 1024;
  parallel_ranges(count, block, threads_for(0.5 * static_cast<double>(count)), [&](Range range) {
    if (std::byte* to = target.in_place(range, target.dtype)) return source.read(range, to, target.dtype);
    if (std::byte* from = source.in_place(range, source.dtype)) return target.write(range, from, source.dtype);
    alignas(64) std::byte buffer[block * element_size(cf64)];
    for (int64_t i = 0; i < range.pieces(block); ++i) {
      source.read(range.piece(i, block), buffer, target.dtype);
      target.write(range.piece(i, block), buffer, target.dtype);
    }
  });
}

void fill_elements(const FillProblem& problem) {
  Constant constant(problem.value);
  alignas(16) std::byte converted[element_size(cf64)];
  const View value = constant.view();
  convert(packed(value.data, value.dtype), packed(converted, problem.target.dtype), 1);
  copy_elements({View{converted, problem.target.dtype}, problem.target});
}

}  // namespace argand::kernels::cpu
