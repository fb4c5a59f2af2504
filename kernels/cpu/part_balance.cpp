#include <argand/kernels/cpu/part_balance.hpp>
#include <argand/kernels/cpu/walk.hpp>

#include <complex>

namespace argand::kernels::cpu {
namespace {

/// Judges by a few pieces spread over the view, since one that is balanced anywhere is not lopsided throughout. A real
/// dtype is lopsided, and zeros alone are not.
bool is_lopsided(const View& view) {
  if (!is_complex(view.dtype)) return true;
  constexpr int64_t length = 32;
  constexpr int enough_pieces = 6;
  // Three multiplications lose this factor in the smaller part, which the promise has room for.
  constexpr double most_ratio = 8;
  const Sequence elements(view, view.order());
  const Range all{0, view.count()};
  const int64_t pieces = all.pieces(length);
  const int64_t stride = scattering_stride(pieces);
  std::array<std::complex<double>, length> values;
  double real = 0;
  double imaginary = 0;
  int seen = 0;
  for (int64_t i = 0, index = 0; i < pieces && seen < enough_pieces; ++i, index = (index + stride) % pieces) {
    const Range piece = all.piece(index, length);
    elements.read(piece, values.data(), cf64);
    double own_real = 0;
    double own_imaginary = 0;
    for (int64_t k = 0; k < piece.size(); ++k) {
      own_real += std::abs(values[k].real());
      own_imaginary += std::abs(values[k].imag());
    }
    const double size = own_real + own_imaginary;
    if (size == 0 || !std::isfinite(size)) continue;
    seen += 1;
    real += own_real;
    imaginary += own_imaginary;
  }
  return std::max(real, imaginary) > most_ratio * std::min(real, imaginary);
}

bool has_lopsided_slice(const View& view, int dim) {
  for (int64_t i = 0; i < view.shape[dim]; ++i) {
    if (is_lopsided(view.slice(dim, i, 1))) return true;
  }
  return false;
}

}  // namespace

bool has_lopsided_results(const View& a, int a_dim, const View& b, int b_dim) {
  const bool first = is_lopsided(a);
  const bool second = is_lopsided(b);
  if (first == second) return first;
  return first ? has_lopsided_slice(b, b_dim) : has_lopsided_slice(a, a_dim);
}

bool may_have_lopsided_results(const View& a, const View& b, int b_dim) {
  return is_lopsided(b) || (is_lopsided(a) && has_lopsided_slice(b, b_dim));
}

}  // namespace argand::kernels::cpu
