// Batched products of tiny matrices, in one launch for any dtypes and strides. A block loads a group of factors into
// shared memory in the order of their addresses, and each thread then sums an element of a result.
#include <argand/kernels/cuda/linalg/linalg.hpp>
#include <argand/kernels/cuda/linalg/operands.cuh>

namespace argand::kernels::cuda::linalg {
namespace {

/// An operand of any floating dtype, for sums in the precision T.
template <class T>
struct ProductOperand : MatrixOperand {
  /// `batch_stride` is that of the innermost batch axis, in bytes.
  ProductOperand(const View& view, int64_t batch_stride, int matrices) : MatrixOperand(view) {
    matrix_stride = batch_stride;
    paired = paired && fit_in_word<T>(part, 2);
    order = GroupOrder(*this, matrices, view.shape[-2], view.shape[-1]);
  }

  ARGAND_LANE Complex<T> widened(int64_t at) const {
    if (!paired) return loaded<Complex<T>>(*this, at);
    T parts[2];
    load_word(*this, at, parts);
    return {parts[0], parts[1]};
  }
  ARGAND_LANE void round_into(int64_t at, Complex<T> z) const {
    if (!paired) return store(*this, at, z);
    const T parts[] = {z.re, z.im};
    store_word(*this, at, parts);
  }

  GroupOrder order;
};

/// Says where a factor's matrices lie in shared memory. The distances count its elements, and are odd so that they
/// spread over the banks.
struct SharedFactor {
  SharedFactor(const View& view, bool conjugates, int64_t part_bytes)
      : pitch(static_cast<int>(view.shape[-1]) | 1),
        matrix_size((static_cast<int>(view.shape[-2]) * pitch) | 1),
        matrix_bytes(static_cast<int>(matrix_size * detail::parts(view.dtype) * part_bytes)),
        conjugate(conjugates) {}

  template <class Z>
  ARGAND_LANE Z* element(int matrix, int row, int column) const {
    return reinterpret_cast<Z*>(shared_array<uint4>() + start) + (matrix * matrix_size + row * pitch + column);
  }

  int pitch, matrix_size, matrix_bytes;
  bool conjugate;
  /// This counts packs.
  int start = 0;
};

template <class T>
struct ProductJob {
  Walk<3> batches;
  int matrices, depth;
  ProductOperand<T> a, b, c;
  Bias bias;
  SharedFactor shared_a, shared_b;
};

/// Shared memory starts with the offsets of the three matrices of each product in the group.
ARGAND_LANE Offsets<3>& offsets_of(int matrix) { return shared_array<Offsets<3>>()[matrix]; }

template <class T>
ARGAND_LANE void load_factors(const ProductOperand<T>& from, int operand, int count, const SharedFactor& to) {
#pragma unroll 1
  for (int i = static_cast<int>(threadIdx.x); i < from.order.count; i += block_threads) {
    const Place at = from.order[i];
    if (at.matrix >= count) continue;
    const Complex<T> z = from.widened(offsets_of(at.matrix).of[operand] + from.offset(0, at.row, at.column));
    if (from.complex) {
      *to.element<Complex<T>>(at.matrix, at.row, at.column) = {z.re, to.conjugate ? -z.im : z.im};
    } else {
      *to.element<T>(at.matrix, at.row, at.column) = z.re;
    }
  }
}

template <class A, class B, class Sum, class T>
ARGAND_LANE Sum add_terms(const ProductJob<T>& job, Place at, Sum sum) {
  const A* const row = job.shared_a.template element<A>(at.matrix, at.row, 0);
  const B* const column = job.shared_b.template element<B>(at.matrix, 0, at.column);
#pragma unroll 2
  for (int k = 0; k < job.depth; ++k) sum = multiply_add(row[k], column[k * job.shared_b.pitch], sum);
  return sum;
}

template <class T>
ARGAND_LANE Complex<T> sum_at(const ProductJob<T>& job, Place at) {
  using Z = Complex<T>;
  const Z bias = job.bias.template of<Z>(at.column);
  if (job.a.complex) return job.b.complex ? add_terms<Z, Z>(job, at, bias) : add_terms<Z, T>(job, at, bias);
  return job.b.complex ? add_terms<T, Z>(job, at, bias) : Z{add_terms<T, T>(job, at, bias.re), bias.im};
}

template <class T>
ARGAND_KERNEL tiny_product_kernel(const __grid_constant__ ProductJob<T> job) {
  const auto thread = static_cast<int>(threadIdx.x);
  const int64_t matrices = job.matrices;
#pragma unroll 1
  for (int64_t first = blockIdx.x * matrices; first < job.batches.count; first += gridDim.x * matrices) {
    const auto count = static_cast<int>(smaller_of(job.batches.count - first, matrices));
    if (thread < count) offsets_of(thread) = job.batches.offsets(first + thread);
    __syncthreads();
    load_factors(job.a, 0, count, job.shared_a);
    load_factors(job.b, 1, count, job.shared_b);
    __syncthreads();
#pragma unroll 1
    for (int i = thread; i < job.c.order.count; i += block_threads) {
      const Place at = job.c.order[i];
      if (at.matrix >= count) continue;
      job.c.round_into(offsets_of(at.matrix).of[2] + job.c.offset(0, at.row, at.column), sum_at(job, at));
    }
    __syncthreads();  // before the next group is loaded
  }
}

int64_t largest_matrix_of(const GemmProblem& problem) {
  const auto size_of = [](const View& view) { return view.shape[-2] * view.shape[-1]; };
  return std::max({size_of(problem.a), size_of(problem.b), size_of(problem.c)});
}

template <class T>
void multiply_in(const GemmProblem& problem) {
  const auto& [a, b, c, bias, conjugate_a, conjugate_b, accuracy] = problem;
  const Shape batch = detail::part(c.shape, 0, c.rank() - 2);
  const Axes batches(std::array{&a, &b, &c}, batch, detail::row_major_order(batch.size()));
  SharedFactor shared_a(a, conjugate_a, sizeof(T));
  SharedFactor shared_b(b, conjugate_b, sizeof(T));
  // A thread gets about two elements of the largest operand, as long as several blocks fit on a multiprocessor.
  constexpr int64_t most_bytes = 32 << 10;
  constexpr int64_t offsets_bytes = sizeof(Offsets<3>);
  const int64_t matrices =
      std::min({batches.count(), int64_t{block_threads}, 2 * block_threads / largest_matrix_of(problem),
                most_bytes / (offsets_bytes + shared_a.matrix_bytes + shared_b.matrix_bytes)});
  const auto packs_for = [&](int64_t bytes) {
    return static_cast<int>(detail::ceil_div(matrices * bytes, pack_bytes));
  };
  shared_a.start = packs_for(offsets_bytes);
  shared_b.start = shared_a.start + packs_for(shared_a.matrix_bytes);
  const int64_t shared_packs = shared_b.start + packs_for(shared_b.matrix_bytes);

  const auto group = static_cast<int>(matrices);
  const ProductJob<T> job = {Walk<3>(batches),
                             group,
                             static_cast<int>(a.shape[-1]),
                             {a, batches[0].strides[0], group},
                             {b, batches[0].strides[1], group},
                             {c, batches[0].strides[2], group},
                             Bias(bias),
                             shared_a,
                             shared_b};
  launch_blocks(c.device, tiny_product_kernel<T>, job, detail::ceil_div(batches.count(), matrices),
                shared_packs * pack_bytes);
}

}  // namespace

bool is_tiny_product(const GemmProblem& problem) {
  // A thread sums alone, so longer sums would leave most of the block idle.
  constexpr int64_t most_depth = 64;
  return largest_matrix_of(problem) <= block_threads && problem.a.shape[-1] <= most_depth;
}

void multiply_tiny(const GemmProblem& problem) {
  const auto is_double = [](const View& view) { return view && real_dtype(view.dtype) == f64; };
  const bool doubles = is_double(problem.a) || is_double(problem.b) || is_double(problem.c) || is_double(problem.bias);
  doubles ? multiply_in<double>(problem) : multiply_in<float>(problem);
}

}  // namespace argand::kernels::cuda::linalg
