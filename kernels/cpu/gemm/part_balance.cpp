#include <argand/kernels/conv/tile_noise.hpp>
#include <argand/kernels/cpu/gemm/part_balance.hpp>
#include <argand/kernels/cpu/support/walk.hpp>

#include <complex>

namespace argand::kernels::cpu {
namespace {

/// Judges by a few pieces spread over the view, since one that is balanced anywhere is not lopsided throughout. A real
/// dtype is lopsided, and zeros alone are not.
bool is_lopsided(const View& view) {
  if (!is_complex(view.dtype)) return true;
  constexpr int64_t length = 32;
  constexpr int enough_pieces = 6;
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
  return std::max(real, imaginary) > most_part_ratio * std::min(real, imaginary);
}

/// Holds a factor, and the dimensions along which its slices go into different results.
struct Sliced {
  bool has_lopsided_slice(int from = 0) const {
    if (from == dims.size()) return is_lopsided(view);
    const auto dim = static_cast<int>(dims[from]);
    for (int64_t i = 0; i < (view.strides[dim] == 0 ? 1 : view.shape[dim]); ++i) {
      if (Sliced{view.slice(dim, i, 1), dims}.has_lopsided_slice(from + 1)) return true;
    }
    return false;
  }

  View view;
  Shape dims;
};

std::array<Sliced, 2> factors_of(const ConvProblem& problem) {
  if (problem.computed == ConvOperand::weight) return {{{problem.input, {1}}, {problem.output, {1}}}};
  const bool forward = problem.computed == ConvOperand::output;
  return {{{(forward ? problem.input : problem.output).split(1, problem.groups), {0, 1}},
           {problem.weight.split(0, problem.groups), {0, forward ? 1 : 2}}}};
}

bool may_meet_lopsided(const View& first, const Sliced& second) {
  return is_lopsided(second.view) || (is_lopsided(first) && second.has_lopsided_slice());
}

}  // namespace

bool has_lopsided_results(const ConvProblem& problem) {
  if (problem.accuracy != Accuracy::checked) return false;
  const auto [a, b] = factors_of(problem);
  const bool first = is_lopsided(a.view);
  const bool second = is_lopsided(b.view);
  return first == second ? first : (first ? b : a).has_lopsided_slice();
}

bool may_have_lopsided_results(const ConvProblem& problem) {
  if (problem.accuracy != Accuracy::checked) return false;
  const auto [a, b] = factors_of(problem);
  return may_meet_lopsided(a.view, b);
}

bool may_have_lopsided_results(const GemmProblem& problem) {
  if (problem.accuracy != Accuracy::checked) return false;
  Shape dims = detail::row_major_order(problem.b.rank() - 2);
  dims.push_back(problem.b.rank() - 1);
  return may_meet_lopsided(problem.a, {problem.b, dims});
}

}  // namespace argand::kernels::cpu
