#include <argand/kernels/cpu/linalg/singularity.hpp>

#include <cmath>
#include <complex>
#include <limits>
#include <numeric>
#include <vector>

namespace argand::kernels::cpu {
namespace {

/// Each takes O(n^2) time, and an ill-conditioned matrix may have n of them.
constexpr int most_recomputed_pivots = 4;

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

/// Pivot j is y^T P a x, where y and x end in a 1 at j and clear the rest of its row in L and of its column in U. That
/// form is stationary in both vectors, so the errors that they take from the factors count only in second order.
template <class Reader>
auto recomputed_pivot(const Reader& a, const Reader& lu, std::span<const int> pivots, int64_t j) {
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
    if (!std::isfinite(size) || size > doubtful_pivot_epsilons(order) * doubt) continue;

    decltype(std::abs(Wide{})) bound = 0;
    for (int64_t k = 0; k < j; ++k) bound += least_pivot_epsilons * epsilon * std::abs(lu(j, k) * lu(k, j));
    if (std::abs(lu(j, j)) <= bound) return true;
    if (recomputed++ < most_recomputed_pivots && std::abs(recomputed_pivot(a, lu, pivots, j)) <= bound) return true;
  }
  return false;
}

}  // namespace

bool is_singular(const View& a, int64_t index, const MatrixPlace& lu, std::span<const int> pivots) {
  const int64_t size = element_size(a.dtype);
  const MatrixPlace matrix{a.data + index * a.strides[0] * size, a.strides[1] * size, a.strides[2] * size, size / 2};
  if (a.dtype == f32) return has_zero_pivot<float, double>(matrix, lu, pivots);
  if (a.dtype == cf32) return has_zero_pivot<float, std::complex<double>>(matrix, lu, pivots);
  if (a.dtype == f64) return has_zero_pivot<double, long double>(matrix, lu, pivots);
  return has_zero_pivot<double, std::complex<long double>>(matrix, lu, pivots);
}

}  // namespace argand::kernels::cpu
