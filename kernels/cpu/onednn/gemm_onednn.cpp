// Real GEMM on oneDNN. Operands in another dtype or layout than it takes are staged.
#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/onednn/onednn.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>
#include <argand/kernels/real_time.hpp>
#include <argand/kernels/staging.hpp>

#include <optional>

namespace argand::kernels::cpu {
namespace {

/// Row-major, with the last two dimensions swapped if the view has them so.
Shape staging_order(const View& view) {
  const int column = view.rank() - 1;
  Shape order = detail::row_major_order(view.rank());
  if (view.shape[column] > 1 && view.shape[column - 1] > 1 && view.strides[column] > view.strides[column - 1]) {
    std::swap(order[column], order[column - 1]);
  }
  return order;
}

DType read_dtype(const GemmProblem& problem) {
  return problem.a.dtype == bf16 && problem.b.dtype == bf16 && onednn::has_native_bf16() ? bf16 : f32;
}

double products(const GemmProblem& problem) {
  return static_cast<double>(problem.c.count()) * static_cast<double>(problem.a.shape.back());
}

std::shared_ptr<const onednn::Plan> kernel_for(const GemmProblem& problem) {
  const auto describe = [](const View& view) {
    const int row = view.rank() - 2;
    const Shape shape{view.count() / (view.shape[row] * view.shape[row + 1]), view.shape[row], view.shape[row + 1]};
    return std::pair(shape,
                     detail::dense_strides(shape, staging_order(view).back() == row ? Shape{0, 2, 1} : Shape{0, 1, 2}));
  };
  const auto [a, a_strides] = describe(problem.a);
  const auto [b, b_strides] = describe(problem.b);
  return onednn::plan(onednn::GemmShape{a, a_strides, b, b_strides, read_dtype(problem),
                                        static_cast<bool>(problem.bias), threads_for(products(problem) / 8)});
}

/// Staging a broadcast operand would multiply its size, and oneDNN's kernels use 32-bit offsets.
bool fits(const View& view) {
  if (detail::widened(view.dtype) != f32 || view.count() >= int64_t{1} << 29) return false;
  return detail::Extent(view).end - view.data >= view.count() * element_size(view.dtype);
}

/// In the unit of gemm.cpp. oneDNN reaches the peak rate, except on two kinds of product. Small ones cost less than
/// the call. Thin and shallow ones are bound by memory, which staging would pass through twice.
double cost_of(const GemmProblem& problem) {
  const int row = problem.c.rank() - 2;
  const int64_t shortest = std::min({problem.c.shape[row], problem.c.shape[row + 1], problem.a.shape.back()});
  return shortest >= 16 && products(problem) >= 100'000 && !is_real_time() ? 0.5 : unpriced;
}

int64_t staged_bytes(const GemmProblem& problem) {
  return Staged::bytes_needed(problem.a, read_dtype(problem), staging_order(problem.a)) +
         Staged::bytes_needed(problem.b, read_dtype(problem), staging_order(problem.b)) +
         Staged::bytes_needed(problem.c, f32, detail::row_major_order(problem.c.rank())) +
         (problem.bias ? Staged::bytes_needed(problem.bias, f32, {0}) : 0);
}

void run(const GemmProblem& problem, const onednn::Plan& kernel) {
  const Staged a(problem.a, read_dtype(problem), staging_order(problem.a));
  const Staged b(problem.b, read_dtype(problem), staging_order(problem.b));
  const Staged c(problem.c, f32, detail::row_major_order(problem.c.rank()));
  a.load();
  b.load();
  std::optional<Staged> bias;
  if (problem.bias) bias.emplace(problem.bias, f32, Shape{0}).load();
  kernel.run(a.view().data, b.view().data, c.view().data, bias ? bias->view().data : nullptr);
  c.store();
}

std::optional<Plan<GemmProblem>> plan_gemm(const GemmProblem& problem, double most_cost) {
  const double cost = cost_of(problem);
  if (cost > most_cost || !fits(problem.a) || !fits(problem.b) || !fits(problem.c)) return std::nullopt;
  const std::shared_ptr<const onednn::Plan> kernel = kernel_for(problem);
  if (!kernel) return std::nullopt;
  return Plan<GemmProblem>{cost, [kernel](const GemmProblem& given) { run(given, *kernel); },
                           staged_bytes(problem) + kernel->workspace_bytes()};
}

}  // namespace

Implementation<GemmProblem> onednn_gemm() { return {"onednn", plan_gemm}; }

}  // namespace argand::kernels::cpu
