#include <argand/kernels/cpu/linalg/singularity.hpp>

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <numeric>
#include <vector>

namespace argand::kernels::cpu {
namespace {

/// Reads a matrix whose parts are `Part` as numbers of the type `Wide`.
template <class Part, class Wide>
struct WideReader {
  MatrixPlace place;

  Part part(int64_t i, int64_t j, int which) const {
    return *reinterpret_cast<const Part*>(place.data + i * place.row_step + j * place.column_step +
                                          which * place.part_step);
  }
  Wide operator()(int64_t i, int64_t j) const {
    if constexpr (std::is_floating_point_v<Wide>) {
      return part(i, j, 0);
    } else {
      return {part(i, j, 0), part(i, j, 1)};
    }
  }
  /// Lies between the modulus and 1.5 times it.
  double sum_of_parts(int64_t i, int64_t j) const {
    return double{std::abs(part(i, j, 0))} + (std::is_floating_point_v<Wide> ? 0 : std::abs(part(i, j, 1)));
  }
};

template <class Reader>
auto recomputed_lu_pivot(const Reader& a, const Reader& lu, std::span<const int> pivots, int64_t j) {
  using Wide = decltype(a(0, 0));
  std::vector<int64_t> rows(pivots.size());
  std::iota(rows.begin(), rows.end(), 0);
  for (std::size_t i = 0; i < rows.size(); ++i) std::swap(rows[i], rows[pivots[i] - 1]);

  std::vector<Wide> x(j + 1);
  std::vector<Wide> y(j + 1);
  x[j] = y[j] = 1;
  for (int64_t i = j - 1; i >= 0; --i) {
    Wide along_row{};
    Wide along_column{};
    for (int64_t k = i + 1; k <= j; ++k) along_row += lu(i, k) * x[k];
    for (int64_t k = i + 1; k <= j; ++k) along_column += lu(k, i) * y[k];
    x[i] = -along_row / lu(i, i);
    y[i] = -along_column;
  }
  Wide pivot{};
  for (int64_t i = 0; i <= j; ++i) {
    Wide residual{};
    for (int64_t k = 0; k <= j; ++k) residual += a(rows[i], k) * x[k];
    pivot += y[i] * residual;
  }
  return pivot;
}

template <class Part, class Wide>
bool has_zero_pivot(const MatrixPlace& matrix, const MatrixPlace& factors, std::span<const int> pivots) {
  constexpr double epsilon = std::numeric_limits<Part>::epsilon();
  const WideReader<Part, Wide> a{matrix};
  const WideReader<Part, Wide> lu{factors};
  const auto order = std::ssize(pivots);
  int recomputed = 0;
  for (int64_t j = 0; j < order; ++j) {
    // This test needs no square roots. Scaled first, its sum cannot overflow.
    double doubt = 0;
    for (int64_t k = 0; k < j; ++k) doubt += epsilon * lu.sum_of_parts(j, k) * lu.sum_of_parts(k, j);
    const double size = lu.sum_of_parts(j, j);
    if (!std::isfinite(size) || size > doubtful_lu_ratio<Part>(order) / epsilon * doubt) continue;

    decltype(std::abs(Wide{})) bound = 0;
    for (int64_t k = 0; k < j; ++k) bound += least_pivot_epsilons * epsilon * std::abs(lu(j, k) * lu(k, j));
    if (std::abs(lu(j, j)) <= bound) return true;
    if (recomputed++ < most_recomputed_pivots && std::abs(recomputed_lu_pivot(a, lu, pivots, j)) <= bound) return true;
  }
  return false;
}

/// Computes Cholesky pivot j again, and judges it. `y` has room for j + 1 numbers.
template <class Part, class Wide>
bool vanishes_when_recomputed(const WideReader<Part, Wide>& a, const WideReader<Part, Wide>& factor, int64_t j,
                              double subtracted, std::vector<Wide>& y) {
  y[j] = 1;
  for (int64_t i = j - 1; i >= 0; --i) {
    Wide along_column{};
    for (int64_t k = i + 1; k <= j; ++k) along_column += factor(k, i) * y[k];
    y[i] = -along_column / std::real(factor(i, i));
  }
  // Each column gives its element of the diagonal, and twice the real part of those below it.
  decltype(std::real(Wide{})) on_diagonal = 0;
  decltype(on_diagonal) off_diagonal = 0;
  for (int64_t k = 0; k < j; ++k) {
    Wide below{};
    for (int64_t i = k + 1; i <= j; ++i) below += y[i] * a(i, k);
    off_diagonal += 2 * (std::real(below) * std::real(y[k]) + std::imag(below) * std::imag(y[k]));
    on_diagonal += std::norm(y[k]) * a.part(k, k, 0);
  }
  const auto pivot = a.part(j, j, 0) + on_diagonal + off_diagonal;
  return pivot <= least_pivot_ratio<Part> * std::max<decltype(on_diagonal)>(subtracted, on_diagonal);
}

template <class Part, class Wide>
bool has_bad_cholesky_pivot(const MatrixPlace& matrix, const MatrixPlace& place, int64_t order) {
  const WideReader<Part, Wide> factor{place};
  std::vector<Wide> y;
  int recomputed = 0;
  for (int64_t j = 0; j < order; ++j) {
    double subtracted = 0;
    for (int64_t k = 0; k < j; ++k) subtracted += static_cast<double>(std::norm(factor(j, k)));
    const double pivot = std::norm(double{factor.part(j, j, 0)});
    if (!(pivot > least_pivot_ratio<Part> * subtracted)) return true;
    if (pivot > doubtful_cholesky_ratio<Part>(order) * subtracted || recomputed++ >= most_recomputed_pivots) continue;
    y.resize(order);
    if (vanishes_when_recomputed<Part, Wide>({matrix}, factor, j, subtracted, y)) return true;
  }
  return false;
}

/// Returns `judge(place, Part(), Wide())` for matrix `index` of the batch.
template <class Judge>
bool judge_matrix(const View& a, int64_t index, const Judge& judge) {
  const int64_t size = element_size(a.dtype);
  const MatrixPlace matrix{a.data + index * a.strides[0] * size, a.strides[1] * size, a.strides[2] * size, size / 2};
  if (a.dtype == f32) return judge(matrix, 0.0F, 0.0);
  if (a.dtype == cf32) return judge(matrix, 0.0F, std::complex<double>());
  return a.dtype == f64 ? judge(matrix, 0.0, 0.0L) : judge(matrix, 0.0, std::complex<long double>());
}

}  // namespace

bool is_singular(const View& a, int64_t index, const MatrixPlace& lu, std::span<const int> pivots) {
  return judge_matrix(a, index, [&]<class Part, class Wide>(const MatrixPlace& matrix, Part, Wide) {
    return has_zero_pivot<Part, Wide>(matrix, lu, pivots);
  });
}

bool is_indefinite(const View& a, int64_t index, const MatrixPlace& factor) {
  return judge_matrix(a, index, [&]<class Part, class Wide>(const MatrixPlace& matrix, Part, Wide) {
    return has_bad_cholesky_pivot<Part, Wide>(matrix, factor, a.shape[1]);
  });
}

}  // namespace argand::kernels::cpu
