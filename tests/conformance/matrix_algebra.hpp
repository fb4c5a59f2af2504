#pragma once

#include <argand/tests/conformance/table.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

// Textbook linear algebra on small matrices, for the references and the inputs of linalg_rows.cpp.
namespace argand::conformance::algebra {

struct Matrix {
  Matrix(int64_t m, int64_t n) : rows(m), columns(n), values(m * n) {}

  static Matrix generate(int64_t m, int64_t n, const std::function<Number(int64_t, int64_t)>& element) {
    Matrix result(m, n);
    for (int64_t i = 0; i < m * n; ++i) result.values[i] = element(i / n, i % n);
    return result;
  }

  Number& operator()(int64_t i, int64_t j) { return values[i * columns + j]; }
  Number operator()(int64_t i, int64_t j) const { return values[i * columns + j]; }

  int64_t rows;
  int64_t columns;
  std::vector<Number> values;
};

inline Matrix identity(int64_t n) {
  return Matrix::generate(n, n, [](int64_t i, int64_t j) { return i == j ? 1.0 : 0.0; });
}

inline Matrix transposed(const Matrix& a) {
  return Matrix::generate(a.columns, a.rows, [&](int64_t i, int64_t j) { return a(j, i); });
}

inline Matrix conjugate_transposed(const Matrix& a) {
  return Matrix::generate(a.columns, a.rows, [&](int64_t i, int64_t j) { return std::conj(a(j, i)); });
}

inline Matrix hermitian_part(const Matrix& a) {
  return Matrix::generate(a.rows, a.rows, [&](int64_t i, int64_t j) { return (a(i, j) + std::conj(a(j, i))) / 2.0; });
}

inline Matrix corner(const Matrix& a, int64_t m, int64_t n) { return Matrix::generate(m, n, a); }

inline Matrix operator*(const Matrix& a, const Matrix& b) {
  return Matrix::generate(a.rows, b.columns, [&](int64_t i, int64_t j) {
    Number total = 0;
    for (int64_t k = 0; k < a.columns; ++k) total += a(i, k) * b(k, j);
    return total;
  });
}

struct Elimination {
  Matrix solution;
  Number determinant;
};

/// Gauss-Jordan elimination with partial pivoting.
inline Elimination eliminate(Matrix a, Matrix b) {
  Number determinant = 1;
  for (int64_t k = 0; k < a.rows; ++k) {
    int64_t best = k;
    for (int64_t i = k; i < a.rows; ++i) best = std::norm(a(i, k)) > std::norm(a(best, k)) ? i : best;
    const Number pivot = a(best, k);
    if (pivot == 0.0) return {b, 0};
    determinant *= best == k ? pivot : -pivot;
    for (Matrix* side : {&b, &a}) {
      for (int64_t j = 0; j < side->columns; ++j) {
        std::swap((*side)(k, j), (*side)(best, j));
        (*side)(k, j) /= pivot;
      }
    }
    for (int64_t i = 0; i < a.rows; ++i) {
      const Number factor = i == k ? 0 : a(i, k);
      for (int64_t j = 0; j < b.columns; ++j) b(i, j) -= factor * b(k, j);
      for (int64_t j = k; j < a.columns; ++j) a(i, j) -= factor * a(k, j);
    }
  }
  return {b, determinant};
}

inline Matrix cholesky_factor(const Matrix& a) {
  Matrix l(a.rows, a.rows);
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      Number rest = a(i, j);
      for (int64_t k = 0; k < j; ++k) rest -= l(i, k) * std::conj(l(j, k));
      l(i, j) = i == j ? std::sqrt(rest.real()) : rest / l(j, j);
    }
  }
  return l;
}

/// The complete Q and R, by reflections that take each column x to -sign(Re x[0]) |x|. As in LAPACK, a column that is
/// one real number stays as it is.
inline std::pair<Matrix, Matrix> householder(Matrix r) {
  const int64_t m = r.rows;
  Matrix q = identity(m);
  for (int64_t k = 0; k < std::min(m, r.columns); ++k) {
    if (k == m - 1 && r(k, k).imag() == 0) break;
    Matrix v = Matrix::generate(m, 1, [&](int64_t i, int64_t /*j*/) { return i < k ? 0 : r(i, k); });
    const double target = -std::copysign(std::sqrt((conjugate_transposed(v) * v)(0, 0).real()), r(k, k).real());
    v(k, 0) -= target;
    const Number scale = 1.0 / (target * v(k, 0));
    const Matrix reflection = Matrix::generate(
        m, m, [&](int64_t i, int64_t j) { return (i == j ? 1.0 : 0.0) + scale * v(i, 0) * std::conj(v(j, 0)); });
    r = reflection * r;
    q = q * conjugate_transposed(reflection);
  }
  return {q, r};
}

/// Multiplies a by the plane rotation of the columns p and q that has this cosine and sine.
inline void rotate_columns(Matrix& a, int64_t p, int64_t q, double cosine, Number sine) {
  for (int64_t i = 0; i < a.rows; ++i) {
    const Number first = a(i, p);
    a(i, p) = cosine * first - std::conj(sine) * a(i, q);
    a(i, q) = sine * first + cosine * a(i, q);
  }
}

/// The eigenvectors of a Hermitian matrix by Jacobi's method, for eigenvalues that ascend. Each has the phase that the
/// library documents.
inline Matrix eigenvectors_of(Matrix a) {
  const int64_t n = a.rows;
  Matrix v = identity(n);
  for (bool moved = true; std::exchange(moved, false);) {
    for (int64_t p = 0; p < n; ++p) {
      for (int64_t q = p + 1; q < n; ++q) {
        const double coupling = std::abs(a(p, q));
        if (coupling < 1e-19) continue;
        moved = true;
        const double angle = std::atan(2 * coupling / (a(q, q) - a(p, p)).real()) / 2;
        const Number sine = std::sin(angle) * a(p, q) / coupling;
        for (Matrix* target : {&v, &a}) rotate_columns(*target, p, q, std::cos(angle), sine);
        for (int64_t j = 0; j < n; ++j) {
          const Number first = a(p, j);
          a(p, j) = std::cos(angle) * first - sine * a(q, j);
          a(q, j) = std::conj(sine) * first + std::cos(angle) * a(q, j);
        }
        a(p, q) = a(q, p) = 0;
      }
    }
  }
  Index order(n);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t i) { return a(i, i).real(); });
  return Matrix::generate(n, n, [&](int64_t i, int64_t j) {
    int64_t first = 0;
    while (static_cast<double>(n) * std::norm(v(first, order[j])) <= 0.36) ++first;
    return v(i, order[j]) * std::abs(v(first, order[j])) / v(first, order[j]);
  });
}

inline Matrix real_diagonal(const Matrix& a) {
  return Matrix::generate(1, a.rows, [&](int64_t /*i*/, int64_t j) { return a(j, j).real(); });
}

struct Singular {
  Matrix u;
  /// One row.
  Matrix s;
  Matrix v;
};

/// The full decomposition, from the eigenvectors of a^H a and a a^H. That squares the condition number, which is small.
inline Singular singular_decomposition(const Matrix& a) {
  const int64_t k = std::min(a.rows, a.columns);
  const auto descending = [](const Matrix& x) {
    return eigenvectors_of(conjugate_transposed(x) *
                           Matrix::generate(x.rows, x.columns, [&](int64_t i, int64_t j) { return -x(i, j); }));
  };
  const Matrix v = descending(a);
  const Matrix image = a * corner(v, a.columns, k);
  Matrix s = real_diagonal(conjugate_transposed(image) * image);
  for (Number& value : s.values) value = std::sqrt(value);
  Matrix u = a.rows > k ? descending(conjugate_transposed(a)) : Matrix(k, k);
  for (int64_t i = 0; i < a.rows * k; ++i) u(i / k, i % k) = image(i / k, i % k) / s(0, i % k);
  return {u, s, v};
}

/// Singular values up to `least` count as 0.
inline Matrix pseudoinverse(const Matrix& a, double least) {
  const Singular parts = singular_decomposition(a);
  return Matrix::generate(a.columns, a.rows, [&](int64_t i, int64_t j) {
    Number total = 0;
    for (int64_t k = 0; k < parts.s.columns && parts.s(0, k).real() > least; ++k) {
      total += parts.v(i, k) * std::conj(parts.u(j, k)) / parts.s(0, k);
    }
    return total;
  });
}

/// A product of random plane rotations, with a random phase for each column.
inline Matrix random_unitary(int64_t n, bool is_complex, Dice& dice) {
  Matrix q = identity(n);
  for (int64_t round = 0; round < 3 * n && n > 1; ++round) {
    const int64_t p = round % n;
    const double angle = dice.uniform(0.4, 1.2);
    const Number phase = is_complex ? std::polar(1.0, dice.uniform(-3, 3)) : 1;
    rotate_columns(q, p, (p + dice.between(1, n - 1)) % n, std::cos(angle), std::sin(angle) * phase);
  }
  for (int64_t j = 0; j < n; ++j) {
    const Number phase = (is_complex ? std::polar(1.0, dice.uniform(-1.4, 1.4)) : 1) * (dice.one_in(2) ? 1.0 : -1.0);
    for (int64_t i = 0; i < n; ++i) q(i, j) *= phase;
  }
  return q;
}

}  // namespace argand::conformance::algebra
