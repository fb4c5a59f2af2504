// Einsum as a composition: diagonals and sums of single operands, and then matrix products of pairs.
#include <argand/kernels/runtime.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/detail/composite.hpp>
#include <argand/ops/detail/matrix_product.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/linalg/detail/equation.hpp>
#include <argand/ops/linalg/einsum.hpp>
#include <argand/ops/linalg/matrices.hpp>
#include <argand/ops/reduction.hpp>

namespace argand {

using namespace detail;

namespace {

bool has_label(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

/// The labels that are among `others`, or with `wanted` false those that are not.
std::string labels_among(std::string_view labels, std::string_view others, bool wanted = true) {
  std::string kept;
  std::ranges::copy_if(labels, std::back_inserter(kept), [&](char c) { return has_label(others, c) == wanted; });
  return kept;
}

/// A tensor with a different label for each dimension, none of which has size 1.
struct LabelledTensor {
  Tensor tensor;
  std::string labels;

  /// The positions of those of the labels that it has.
  Shape dims(std::string_view wanted) const {
    Shape found;
    for (const char label : labels_among(wanted, labels)) found.push_back(static_cast<int64_t>(labels.find(label)));
    return found;
  }

  /// A view with these labels, which include all of its own. The others have size 1.
  Tensor arranged(std::string_view wanted) const {
    Shape shape;
    for (const char label : wanted) {
      shape.push_back(has_label(labels, label) ? tensor.size(static_cast<int64_t>(labels.find(label))) : 1);
    }
    return tensor.permute(dims(wanted)).reshape(shape);
  }

  LabelledTensor summed_to(std::string_view kept) const {
    const Shape summed = dims(labels_among(labels, kept, false));
    return summed.empty() ? *this : LabelledTensor{sum(tensor, summed), labels_among(labels, kept)};
  }
};

/// Drops the dimensions of size 1, which is all that broadcasting takes, and takes the diagonals of repeated labels.
/// The rest are put in memory order, so that neighbours can merge without a copy.
LabelledTensor labelled(Tensor x, std::string labels) {
  for (int dim = x.dim() - 1; dim >= 0; --dim) {
    if (x.size(dim) != 1) continue;
    x = x.squeeze(dim);
    labels.erase(dim, 1);
  }
  for (std::size_t dim = 0; dim < labels.size();) {
    const char label = labels[dim];
    const std::size_t twin = labels.find(label, dim + 1);
    if (twin == std::string::npos) {
      ++dim;
      continue;
    }
    x = diagonal(x, {.dim1 = static_cast<int64_t>(dim), .dim2 = static_cast<int64_t>(twin)});
    labels.erase(twin, 1).erase(dim, 1) += label;
  }
  const Shape order = view_of(x).order();
  std::string ordered;
  for (const int64_t dim : order) ordered += labels[dim];
  return {x.permute(order), ordered};
}

/// Integers have no matrix product. Their terms are formed and summed for a few steps of the depth at a time, since all
/// of them at once could outgrow the memory.
Tensor integer_product(const Tensor& a, const Tensor& b) {
  constexpr int64_t most_terms = 1 << 18;
  const int64_t depth = a.size(-1);
  const int64_t step = most_terms / std::max<int64_t>(1, a.numel() / std::max<int64_t>(1, depth) * b.size(-1)) + 1;
  const auto partial_sum = [&](int64_t first) {
    const int64_t last = std::min(first + step, depth);
    return sum(a.slice(-1, first, last).unsqueeze(-1) * b.slice(-2, first, last).unsqueeze(-3), -2);
  };
  Tensor total = partial_sum(0);
  for (int64_t first = step; first < depth; first += step) total += partial_sum(first);
  return total;
}

/// Multiplies two operands, and sums over the labels that they share and that are not `kept`.
LabelledTensor contracted(const Equation& equation, const LabelledTensor& a, const LabelledTensor& b,
                          std::string_view kept) {
  // If only one operand can keep its layout, it is the larger.
  const bool a_leads = a.tensor.numel() >= b.tensor.numel();
  const std::string shared = a_leads ? labels_among(a.labels, b.labels) : labels_among(b.labels, a.labels);
  const std::string batch = labels_among(shared, kept);
  const std::string depth = labels_among(shared, kept, false);
  const std::string rows = labels_among(a.labels, shared, false);
  const std::string columns = labels_among(b.labels, shared, false);
  if (depth.empty()) {
    const std::string all = a_leads ? a.labels + columns : b.labels + rows;
    return {a.arranged(all) * b.arranged(all), all};
  }
  const auto as_matrices = [&](const LabelledTensor& x, const std::string& first, const std::string& second) {
    const Shape matrix = {product(equation.shape(first)), product(equation.shape(second))};
    return x.arranged(batch + first + second).reshape(joined(equation.shape(batch), matrix));
  };
  const Tensor left = as_matrices(a, rows, depth);
  const Tensor right = as_matrices(b, depth, columns);
  const Tensor result = is_floating(left.dtype())
                            ? apply("einsum", MatrixProduct{.accuracy = accuracy()}, left, right, Tensor())
                            : integer_product(left, right);
  const std::string labels = batch + rows + columns;
  return {result.reshape(equation.shape(labels)), labels};
}

/// The labels that are still needed once operands `i` and `j` have been contracted.
std::string needed_without(const Equation& equation, const std::vector<LabelledTensor>& operands, std::size_t i,
                           std::size_t j) {
  std::string needed = equation.output;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (k != i && k != j) needed += operands[k].labels;
  }
  return needed;
}

/// The greedy choice: the pair whose contraction frees the most elements, or adds the fewest.
std::pair<std::size_t, std::size_t> next_pair(const Equation& equation, const std::vector<LabelledTensor>& operands) {
  std::pair<std::size_t, std::size_t> best = {0, 1};
  double least_growth = std::numeric_limits<double>::infinity();
  for (std::size_t i = 0; i < operands.size(); ++i) {
    for (std::size_t j = i + 1; j < operands.size(); ++j) {
      const std::string both = operands[i].labels + labels_among(operands[j].labels, operands[i].labels, false);
      double growth = 1;
      for (const char label : labels_among(both, needed_without(equation, operands, i, j))) {
        growth *= static_cast<double>(equation.size(label));
      }
      growth -= static_cast<double>(operands[i].tensor.numel() + operands[j].tensor.numel());
      if (growth < least_growth) best = {i, j};
      least_growth = std::min(least_growth, growth);
    }
  }
  return best;
}

Tensor evaluated(const Equation& equation, std::vector<LabelledTensor> operands) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    operands[i] = operands[i].summed_to(needed_without(equation, operands, i, i));
  }
  while (operands.size() > 1) {
    const auto [i, j] = next_pair(equation, operands);
    operands[i] = contracted(equation, operands[i], operands[j], needed_without(equation, operands, i, j));
    operands.erase(operands.begin() + static_cast<std::ptrdiff_t>(j));
  }
  return operands[0].arranged(equation.output);
}

/// The most operands that any label of a sum occurs in. It is 0 if nothing is summed, and 2 or more for a contraction.
int64_t most_factors_in_a_sum(const Equation& equation) {
  int64_t most = 0;
  for (const std::string& labels : equation.inputs) {
    for (const char label : labels_among(labels, equation.output, false)) {
      const auto has_it = [&](const std::string& other) { return has_label(other, label); };
      most = std::max<int64_t>(most, std::ranges::count_if(equation.inputs, has_it));
    }
  }
  return most;
}

/// Whether the whole is one sum or one product, which rounds once by itself.
bool is_one_step(const Equation& equation, const std::vector<LabelledTensor>& operands, bool contracts) {
  if (operands.size() != 2) return operands.size() == 1;
  // A contraction over a size of 1 is no matrix product, so Autocast would pass it by.
  if (contracts && labels_among(operands[0].labels, equation.output, false).empty()) return false;
  const auto is_whole = [&](std::size_t i) {
    return labels_among(operands[i].labels, needed_without(equation, operands, i, i), false).empty();
  };
  // An operand without dimensions would not widen the other.
  return is_whole(0) && is_whole(1) && real_dtype(operands[0].tensor.dtype()) == real_dtype(operands[1].tensor.dtype());
}

}  // namespace

Tensor einsum(const std::string& equation, const std::vector<Tensor>& operands) {
  constexpr std::string_view op = "einsum";
  std::vector<Shape> shapes;
  DType dtype = boolean;
  for (const Tensor& operand : operands) {
    require_same_device(op, view_of(op, operands[0]), view_of(op, operand));
    shapes.push_back(operand.shape());
    dtype = promote_types(dtype, operand.dtype());
  }
  const Equation parsed(equation, shapes);

  // The result's dtype follows from the equation, though a size of 1 leaves nothing to sum. Sums of integers have 64
  // bits, and Autocast lowers only contractions.
  const int64_t factors_in_sum = most_factors_in_a_sum(parsed);
  if (!is_floating(dtype) && factors_in_sum > 0) dtype = i64;
  std::optional<NoAutocast> no_autocast;
  if (factors_in_sum < 2) no_autocast.emplace();

  std::vector<LabelledTensor> factors;
  factors.reserve(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Tensor& x = operands[i];
    factors.push_back(labelled(is_floating(x.dtype()) ? x : x.to(real_dtype(dtype)), parsed.inputs[i]));
  }
  if (!is_floating(dtype) || is_one_step(parsed, factors, factors_in_sum > 1)) return evaluated(parsed, factors);

  std::vector<Tensor> tensors;
  std::ranges::transform(factors, std::back_inserter(tensors), &LabelledTensor::tensor);
  const Composite composite(op, tensors);
  for (LabelledTensor& factor : factors) factor.tensor = composite.widen(factor.tensor);
  return evaluated(parsed, factors).to(composite.dtype());
}

}  // namespace argand

namespace argand::table {

void list_einsum(Table& table) { table.add("einsum", einsum, {"equation", "operands"}); }

}  // namespace argand::table
