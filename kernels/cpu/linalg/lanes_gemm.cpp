// This is the product of a batch of tiny matrices, with a matrix in each lane.
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/gemm/gemm_cost.hpp>
#include <argand/kernels/cpu/gemm/product.hpp>
#include <argand/kernels/cpu/linalg/lane_batch.hpp>
#include <argand/kernels/long_sums.hpp>

namespace argand::kernels::cpu {
namespace {

/// The most elements in the three matrices of one product. A vector of them then stays in the L2 cache.
constexpr int64_t most_product_elements = 2048;

struct TinyProduct {
  explicit TinyProduct(const GemmProblem& problem)
      : rows(problem.c.shape[-2]),
        columns(problem.c.shape[-1]),
        depth(problem.a.shape[-1]),
        arithmetic(product_arithmetic({problem.a.dtype, problem.b.dtype, problem.c.dtype})),
        left_parts(detail::parts(problem.a.dtype)),
        right_parts(detail::parts(problem.b.dtype)) {}

  /// Returns the time for one vector of products.
  double group_cycles() const {
    const int64_t numbers =
        (rows * left_parts + columns * right_parts) * depth + rows * columns * std::max(left_parts, right_parts);
    // Whole matrices move in long runs, and tiles of sums overlap, so a product is quicker than a solve's steps.
    return 0.75 *
           lane_cycles(to_double(numbers), to_double(rows * columns * depth * std::max(left_parts, right_parts)));
  }

  int64_t rows, columns, depth;
  DType arithmetic;
  int left_parts, right_parts;
};

/// Estimates the cycles for packing all matrices of an operand that cannot be transposed from where it lies.
double staging_cycles(const View& operand, DType arithmetic) {
  const int row = operand.rank() - 2;
  Shape order = detail::row_major_order(operand.rank());
  const bool is_by_rows = operand.is_dense(order);
  std::swap(order[row], order[row + 1]);
  if (real_dtype(operand.dtype) == arithmetic && (is_by_rows || operand.is_dense(order))) return 0;
  const Walk batch(operand, detail::row_major_order(row));
  const double lines = to_double(std::min(batch.run_length(), std::max(operand.shape[row], operand.shape[row + 1])));
  return 100 * lines * to_double(batch.count()) / to_double(batch.run_length()) +
         to_double(operand.count() * detail::parts(operand.dtype)) / 2;
}

void multiply_in_lanes(const GemmProblem& problem) {
  const TinyProduct product(problem);
  const DType left_dtype = detail::with_domain(product.arithmetic, product.left_parts == 2);
  const DType right_dtype = detail::with_domain(product.arithmetic, product.right_parts == 2);
  const LaneKernels& real = lane_kernels(product.arithmetic);
  const LaneKernels& complex = lane_kernels(complex_dtype(product.arithmetic));
  LaneBatch batch(problem.c, product.arithmetic);
  const LaneOperand left = batch.add(problem.a, left_dtype, true);
  const LaneOperand right = batch.add(problem.b, right_dtype, true);
  const LaneOperand result = batch.add(problem.c, is_complex(left_dtype) ? left_dtype : right_dtype, true);

  batch.for_each_chunk(product.group_cycles(), [&](const LaneChunk& chunk) {
    const LaneMatrices a = batch.load(left, chunk);
    const LaneMatrices b = batch.load(right, chunk);
    const LaneMatrices c = batch.place(result, chunk);
    if (problem.conjugate_a && is_complex(left_dtype)) complex.conjugate(a);
    if (problem.conjugate_b && is_complex(right_dtype)) complex.conjugate(b);
    if (left_dtype == right_dtype) {
      (is_complex(left_dtype) ? complex : real).multiply(a, b, c);
    } else {
      // A real factor gets no imaginary zeros, which would turn an infinity into NaN.
      for (int part = 0; part < 2; ++part) {
        real.multiply(a.plane(part % product.left_parts, batch.vector_bytes()),
                      b.plane(part % product.right_parts, batch.vector_bytes()), c.plane(part, batch.vector_bytes()));
      }
    }
    batch.store(result, chunk);
  });
}

std::optional<Plan<GemmProblem>> plan_in_lanes(const GemmProblem& problem, double most_cost) {
  const TinyProduct product(problem);
  const auto [rows, columns, depth, arithmetic, left_parts, right_parts] = product;
  const int64_t elements = (rows + columns) * depth + rows * columns;
  if (problem.bias || elements > most_product_elements || 2 * depth > most_additions) return std::nullopt;
  const int64_t count = problem.c.count() / (rows * columns);
  // A single product leaves all lanes but one idle.
  double cost = unpriced;
  if (count > 1) {
    const double groups = to_double(detail::ceil_div(count, lane_kernels(arithmetic).lanes));
    double cycles = 2000 + groups * product.group_cycles();
    for (const View* operand : {&problem.a, &problem.b, &problem.c}) cycles += staging_cycles(*operand, arithmetic);
    cost = packed_gemm_cost * cycles / (to_double(count) * packed_cycles_for_each(problem));
  }
  if (cost > most_cost) return std::nullopt;
  return Plan<GemmProblem>{cost, multiply_in_lanes, product_workspace_limit};
}

}  // namespace

Implementation<GemmProblem> lanes_gemm() { return {"lanes", plan_in_lanes}; }

}  // namespace argand::kernels::cpu
