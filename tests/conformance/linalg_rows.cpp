// Rows for linear systems, determinants and decompositions. The matrices are drawn with known spectra, so each sample
// has a known condition number.
#include <argand/tests/conformance/matrix_algebra.hpp>

namespace argand::conformance {
namespace {

using algebra::Matrix;
using Matrices = std::vector<Matrix>;

/// The singular values of a drawn matrix are evenly spaced from 2 down to 0.5.
constexpr double spread = 4;

/// For vectors, the largest value over the least gap between k of them counts too.
double vector_condition(int64_t k) { return std::max(spread, 2 * static_cast<double>(k - 1) / 1.5); }

enum class Structure : std::uint8_t { general, positive_definite, indefinite, triangles };

Matrix structured_matrix(int64_t m, int64_t n, Structure structure, bool is_complex, Dice& dice) {
  const int64_t k = std::min(m, n);
  if (structure == Structure::triangles) {
    // Either triangle is diagonally dominant, also with ones on its diagonal.
    return Matrix::generate(n, n, [&](int64_t i, int64_t j) {
      const Number z(dice.uniform(-1, 1), is_complex ? dice.uniform(-1, 1) : 0);
      return i == j ? z / std::abs(z) * dice.uniform(1, 2) : 0.4 * z / static_cast<double>(n);
    });
  }
  const Matrix values = Matrix::generate(m, n, [&](int64_t i, int64_t j) {
    const double value = 2 - 1.5 * static_cast<double>(i) / static_cast<double>(std::max<int64_t>(k - 1, 1));
    return i != j ? 0 : structure == Structure::indefinite && i % 2 == 1 ? -value : value;
  });
  const Matrix u = algebra::random_unitary(m, is_complex, dice);
  if (structure == Structure::general) return u * values * algebra::random_unitary(n, is_complex, dice);
  return hermitian_part(u * values * conjugate_transposed(u));
}

Input matrices(const Index& shape, Structure structure = Structure::general) {
  return {.shape = shape, .draw = [structure](const Index& sizes, bool is_complex, Dice& dice) {
            Array array(sizes);
            for (auto next = array.values.begin(); next != array.values.end();) {
              const Matrix a = structured_matrix(sizes.end()[-2], sizes.back(), structure, is_complex, dice);
              next = std::ranges::copy(a.values, next).out;
            }
            return array;
          }};
}

Index batch_dims(const Index& shape) { return {shape.begin(), shape.end() - 2}; }

Matrix matrix_at(const Array& array, Index index) {
  Matrix a(array.shape.end()[-2], array.shape.back());
  index.insert(index.end(), {0, 0});
  std::copy_n(array.values.begin() + array.position(index), a.values.size(), a.values.begin());
  return a;
}

/// Applies `function` to each matrix of the broadcast batch, and flattens its results one after another as
/// `flat_results` does.
Array for_each_matrix(const Arrays& in, const std::function<Matrices(const Matrices&)>& function) {
  std::vector<Index> batches;
  batches.reserve(in.size());
  for (const Array& array : in) batches.push_back(batch_dims(array.shape));
  std::vector<std::vector<Number>> results;
  for_each_index(broadcast(batches), [&](const Index& index) {
    Matrices operands;
    operands.reserve(in.size());
    for (const Array& array : in) operands.push_back(matrix_at(array, index));
    const Matrices found = function(operands);
    results.resize(found.size());
    for (std::size_t i = 0; i < found.size(); ++i) std::ranges::copy(found[i].values, std::back_inserter(results[i]));
  });
  Array all({0});
  for (const std::vector<Number>& values : results) std::ranges::copy(values, std::back_inserter(all.values));
  all.shape = {std::ssize(all.values)};
  return all;
}

Tensor flat_results(Tensors results) {
  for (Tensor& x : results) x = x.flatten();
  return cat(results);
}

/// The gradients of `cholesky` and `eigh` hold along Hermitian directions, and finite differences take any. For the
/// Hermitian samples this changes no bit.
Tensor as_hermitian(const Tensor& a) { return (a + adjoint(a)) * 0.5; }

/// For a gradient that is not Hermitian, which `as_hermitian` must average with its adjoint before it is rounded.
Tensor in_32_bits(const Tensor& a) { return a.to(promote_types(a.dtype(), f32)); }

Sample decomposition(const std::string& label, const Input& input, double condition,
                     const std::function<Tensors(const Tensor&)>& call,
                     const std::function<Matrices(const Matrix&)>& reference) {
  return {.label = label + " of " + text(input.shape),
          .inputs = {input},
          .call = [=](const Tensors& in) { return flat_results(call(in[0])).to(in[0].dtype()); },
          .reference =
              [=](const Arrays& in) { return for_each_matrix(in, [&](const Matrices& a) { return reference(a[0]); }); },
          .condition = condition};
}

/// A sample with a matrix and right-hand sides, whose result has the shape `x`.
Sample system_sample(const std::string& label, const Input& a, const Index& b, const Index& x, double condition,
                     const std::function<Tensor(const Tensor&, const Tensor&)>& call,
                     const std::function<Matrix(const Matrix&, const Matrix&)>& reference) {
  const bool vectors = b.size() == 1 || b == Index(a.shape.begin(), a.shape.end() - 1);
  return {.label = text(a.shape) + " and " + text(b) + label,
          .inputs = {a, {b}},
          .call = [=](const Tensors& in) { return call(in[0], in[1]); },
          .reference =
              [=](Arrays in) {
                if (vectors) in[1].shape.push_back(1);
                Array result = for_each_matrix(in, [&](const Matrices& m) { return Matrices{reference(m[0], m[1])}; });
                result.shape = x;
                return result;
              },
          .condition = condition};
}

Matrix solution(const Matrix& a, const Matrix& b, bool left) {
  return left ? eliminate(a, b).solution : transposed(eliminate(transposed(a), transposed(b)).solution);
}

Row square_row(const std::string& name, const std::function<void(const Tensor&)>& call) {
  return {name,
          Accuracy::conditioned,
          {},
          {{[=] { call(ones({3})); }, {"2 dimensions", "[3]"}},
           {[=] { call(ones({2, 3})); }, {"square", "[2, 3]"}},
           {[=] { call(ones({2, 2}, i64)); }, {"i64"}}}};
}

Row solve_row() {
  Row row = square_row("solve", [](const Tensor& a) { solve(a, ones({2})); });
  row.bad_calls.push_back({[] { solve(eye(2), ones({3, 1})); }, {"[..., 2, k]", "[3, 1]"}});
  row.bad_calls.push_back({[] { solve(eye(2), ones({2, 1}), {.left = false}); }, {"[..., k, 2]", "[2, 1]"}});
  row.bad_calls.push_back({[] { solve(ones({3, 2, 2}), ones({4, 2, 1})); }, {"[3]", "[4]"}});
  const auto add = [&](const Index& a, const Index& b, const Index& x, bool left = true) {
    row.samples.push_back(system_sample(
        left ? "" : " on the right", matrices(a), b, x, spread,
        [=](const Tensor& m, const Tensor& sides) { return solve(m, sides, {.left = left}); },
        [=](const Matrix& m, const Matrix& sides) { return solution(m, sides, left); }));
  };
  add({3, 4, 4}, {3, 4}, {3, 4});
  add({2, 1, 3, 3}, {3, 3, 2}, {2, 3, 3, 2});
  add({18, 2, 2}, {2}, {18, 2});
  add({1, 1}, {2, 1, 2}, {2, 1, 2});
  add({5, 5}, {2, 5}, {2, 5}, false);
  add({16, 16}, {16}, {16});
  add({18, 18}, {18, 2}, {18, 2});
  add({2, 3, 3}, {2, 3, 0}, {2, 3, 0});
  return row;
}

Row solve_triangular_row() {
  Row row = square_row("solve_triangular", [](const Tensor& a) { solve_triangular(a, ones({2, 1}), {}); });
  row.bad_calls.push_back({[] { solve_triangular(eye(2), ones({2}), {}); }, {"[..., 2, k]", "[2]"}});
  const auto add = [&](const Index& a, const Index& b, const Index& x, SolveTriangularOptions o) {
    row.samples.push_back(system_sample(
        std::string(o.upper ? " upper" : " lower") + (o.left ? "" : " on the right") + (o.unitriangular ? " unit" : ""),
        matrices(a, Structure::triangles), b, x, spread,
        [=](const Tensor& m, const Tensor& sides) { return solve_triangular(m, sides, o); },
        [=](const Matrix& m, const Matrix& sides) {
          const Matrix read = Matrix::generate(m.rows, m.rows, [&](int64_t i, int64_t j) {
            return i == j && o.unitriangular ? 1 : i == j || (i < j) == o.upper ? m(i, j) : 0;
          });
          return solution(read, sides, o.left);
        }));
  };
  add({3, 4, 4}, {3, 4, 2}, {3, 4, 2}, {});
  add({3, 3}, {2, 3, 1}, {2, 3, 1}, {.upper = true, .unitriangular = true});
  add({2, 3, 3}, {1, 3}, {2, 1, 3}, {.upper = true, .left = false, .unitriangular = true});
  add({17, 17}, {2, 17}, {2, 17}, {.left = false});
  return row;
}

Row inv_row() {
  Row row = square_row("inv", inv);
  for (const Index& shape : {Index{2, 3, 3}, {7, 7}, {0, 0}}) {
    row.samples.push_back(decomposition(
        "the inverse", matrices(shape), spread, [](const Tensor& a) { return Tensors{inv(a)}; },
        [](const Matrix& a) { return Matrices{solution(a, algebra::identity(a.rows), true)}; }));
  }
  return row;
}

Row cholesky_row() {
  Row row = square_row("cholesky", [](const Tensor& a) { cholesky(a); });
  for (const Index& shape : {Index{3, 4, 4}, {18, 2, 2}, {1, 1}, {2, 1, 7, 7}, {17, 17}}) {
    const bool upper = shape.size() == 4;
    row.samples.push_back(decomposition(
        upper ? "U" : "L", matrices(shape, Structure::positive_definite), spread,
        [=](const Tensor& a) {
          return Tensors{cholesky(as_hermitian(is_complex(a.dtype()) ? in_32_bits(a) : a), {.upper = upper})};
        },
        [=](const Matrix& a) {
          const Matrix l = cholesky_factor(hermitian_part(a));
          return Matrices{upper ? conjugate_transposed(l) : l};
        }));
  }
  return row;
}

Matrix one_number(Number value) {
  return Matrix::generate(1, 1, [=](int64_t /*i*/, int64_t /*j*/) { return value; });
}

/// A determinant is the product of n values, each of which has the matrix's condition number.
Row det_row() {
  Row row = square_row("det", det);
  // The plain inputs are also tried with zeros, which makes them singular.
  for (const Input& input :
       {matrices({3, 5, 5}), Input{{2, 3, 3}}, Input{{2, 2}}, Input{{2, 1, 1}}, Input{{2, 0, 0}}}) {
    row.samples.push_back(decomposition(
        "the determinant", input, spread * std::max<double>(input.shape.back(), 1),
        [](const Tensor& a) { return Tensors{det(a)}; },
        [](const Matrix& a) { return Matrices{one_number(eliminate(a, Matrix(a.rows, 0)).determinant)}; }));
  }
  return row;
}

Row slogdet_row() {
  Row row = square_row("slogdet", slogdet);
  for (const Index& shape : {Index{3, 3, 3}, {6, 6}, {2, 0, 0}}) {
    row.samples.push_back(decomposition(
        "both parts", matrices(shape), spread * std::max<double>(shape.back(), 1),
        [](const Tensor& a) {
          const auto [sign, logabsdet] = slogdet(a);
          return Tensors{sign, logabsdet};
        },
        [](const Matrix& a) {
          const Number value = eliminate(a, Matrix(a.rows, 0)).determinant;
          return Matrices{one_number(value / std::abs(value)), one_number(std::log(std::abs(value)))};
        }));
  }
  return row;
}

/// The first columns decide the Q of a wide matrix, so they are the ones that must be well conditioned.
Input with_regular_first_columns(const Index& shape) {
  return {.shape = shape, .draw = [](const Index& sizes, bool is_complex, Dice& dice) {
            const int64_t m = sizes.end()[-2];
            Index squares = batch_dims(sizes);
            squares.insert(squares.end(), {2, m, m});
            const Array halves = matrices(squares).draw(squares, is_complex, dice);
            return Array::generate(sizes, [&](Index i) {
              i.insert(i.end() - 2, i.back() / m);
              i.back() %= m;
              return halves(i);
            });
          }};
}

Row qr_row() {
  Row row{"qr", Accuracy::conditioned, {}, {{[] { qr(ones({3})); }, {"2 dimensions", "[3]"}}}};
  const auto add = [&](const Input& input, QRMode mode, bool with_q) {
    row.samples.push_back(decomposition(
        "mode " + std::to_string(static_cast<int>(mode)), input, spread,
        [=](const Tensor& a) {
          const auto [q, r] = qr(a, {.mode = mode});
          return with_q ? Tensors{q, r} : Tensors{r};
        },
        [=](const Matrix& a) {
          const auto [q, r] = householder(a);
          const int64_t k = mode == QRMode::complete ? a.rows : std::min(a.rows, a.columns);
          return with_q ? Matrices{corner(q, a.rows, k), corner(r, k, a.columns)} : Matrices{corner(r, k, a.columns)};
        }));
  };
  add(matrices({2, 5, 3}), QRMode::reduced, true);
  add(with_regular_first_columns({2, 3, 5}), QRMode::complete, true);
  add(matrices({4, 4}), QRMode::reduced, true);
  add(matrices({4, 2}), QRMode::complete, false);
  add(matrices({3, 2}), QRMode::r, false);
  add(matrices({3, 0}), QRMode::reduced, true);
  return row;
}

Row eigh_row() {
  Row row = square_row("eigh", [](const Tensor& a) { eigh(a); });
  const auto add = [&](const Index& shape, bool upper, bool with_values, bool with_vectors) {
    row.samples.push_back(decomposition(
        with_vectors ? "vectors" : "values", matrices(shape, Structure::indefinite), vector_condition(shape.back()),
        [=](const Tensor& a) {
          const auto [w, v] = eigh(as_hermitian(a), {.upper = upper});
          return !with_vectors ? Tensors{w} : with_values ? Tensors{w, v} : Tensors{v};
        },
        [=](const Matrix& a) {
          const Matrix v = eigenvectors_of(hermitian_part(a));
          const Matrix w = real_diagonal(conjugate_transposed(v) * a * v);
          return !with_vectors ? Matrices{w} : with_values ? Matrices{w, v} : Matrices{v};
        }));
  };
  add({2, 3, 3}, false, true, true);
  add({5, 5}, true, false, true);
  add({2, 2, 2}, false, true, false);
  add({1, 1}, false, true, true);
  add({0, 2, 2}, false, true, true);
  return row;
}

Row svd_row() {
  Row row{"svd", Accuracy::conditioned, {}, {{[] { svd(ones({3})); }, {"2 dimensions", "[3]"}}}};
  const auto add = [&](const Index& shape, bool full, const std::string& used) {
    const auto chosen = [=]<class List>(const List& all) {
      List list;
      list.reserve(used.size());
      for (const char letter : used) list.push_back(all[std::string_view("USV").find(letter)]);
      return list;
    };
    row.samples.push_back(decomposition(
        used + (full ? " in full" : ""), matrices(shape), vector_condition(std::min(shape.end()[-2], shape.back())),
        [=](const Tensor& a) {
          const auto [u, s, vh] = svd(a, {.full_matrices = full});
          return chosen(Tensors{u, s, vh});
        },
        [=](const Matrix& a) {
          const auto [u, s, v] = singular_decomposition(a);
          return chosen(Matrices{corner(u, a.rows, full ? a.rows : s.columns), s,
                                 conjugate_transposed(corner(v, a.columns, full ? a.columns : s.columns))});
        }));
  };
  add({2, 5, 3}, false, "USV");
  // One further vector is unique up to its phase.
  add({2, 2, 3}, true, "USV");
  add({3, 2}, true, "U");
  add({2, 4}, false, "V");
  add({4, 4}, true, "USV");
  add({3, 4}, true, "S");
  add({0, 3}, false, "USV");
  return row;
}

/// The sensitivity of a least-squares problem has a term in the square of the condition number.
Row pinv_row() {
  Row row{"pinv",
          Accuracy::conditioned,
          {},
          {{[] { pinv(ones({3})); }, {"2 dimensions", "[3]"}},
           {[] { pinv(ones({2, 3}), {.hermitian = true}); }, {"square", "[2, 3]"}},
           {[] { pinv(eye(2), {.rtol = -1}); }, {"rtol", "-1"}}}};
  const auto add = [&](const std::string& label, const Input& input, double least,
                       const std::function<Tensor(const Tensor&)>& call) {
    row.samples.push_back(decomposition(
        label, input, spread * spread, [=](const Tensor& a) { return Tensors{call(a)}; },
        [=](const Matrix& a) { return Matrices{pseudoinverse(a, least)}; }));
  };
  add("full rank", matrices({2, 4, 3}), 0, [](const Tensor& a) { return pinv(a); });
  add("all but the least value", matrices({3, 4}), 0.8, [](const Tensor& a) { return pinv(a, {.atol = 0.8}); });
  add("deficient rank", matrices({4, 2}), 0,
      [](const Tensor& a) { return pinv(cat({a, zeros_like(a)}, -1)).slice(-2, 0, 2); });
  add("no rows", matrices({0, 3}), 0, [](const Tensor& a) { return pinv(a); });
  row.samples.push_back(decomposition(
      "two eigenvalues", matrices({3, 3}, Structure::indefinite), spread * spread,
      [](const Tensor& a) { return Tensors{pinv(as_hermitian(in_32_bits(a)), {.rtol = 0.4, .hermitian = true})}; },
      [](const Matrix& a) { return Matrices{pseudoinverse(hermitian_part(a), 0.8)}; }));
  return row;
}

Row lstsq_row() {
  Row row{"lstsq",
          Accuracy::conditioned,
          {},
          {{[] { lstsq(ones({3}), ones({3})); }, {"2 dimensions", "[3]"}},
           {[] { lstsq(ones({3, 2}), ones({2, 1})); }, {"[..., 3, k]", "[2, 1]"}},
           {[] { lstsq(eye(2), ones({2}), {.rcond = -1}); }, {"rcond", "-1"}}}};
  const auto add = [&](const Index& a, const Index& b, const Index& x, std::optional<double> rcond = {}) {
    row.samples.push_back(system_sample(
        rcond ? " truncated" : "", matrices(a), b, x, spread * spread,
        [=](const Tensor& m, const Tensor& sides) { return lstsq(m, sides, {.rcond = rcond}); },
        [=](const Matrix& m, const Matrix& sides) { return pseudoinverse(m, 2 * rcond.value_or(0)) * sides; }));
  };
  add({2, 4, 2}, {2, 4}, {2, 2});
  add({2, 3}, {3, 2, 2}, {3, 3, 2});
  add({4, 3}, {4, 2}, {3, 2}, 0.4);
  add({0, 2}, {0, 1}, {2, 1});
  return row;
}

}  // namespace

Rows linalg_rows() {
  return {solve_row(), solve_triangular_row(),
          inv_row(),   cholesky_row(),
          det_row(),   slogdet_row(),
          qr_row(),    eigh_row(),
          svd_row(),   pinv_row(),
          lstsq_row()};
}

}  // namespace argand::conformance
