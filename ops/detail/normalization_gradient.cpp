// The gradient of the norms in a pass that is being recorded. It computes the forward pass again with operations, and
// lets the tape differentiate that.
//
// A norm's result does not change if a set is shifted, or scaled together with the root of eps, and whitening commutes
// with rotations. So the set is first moved by the pivot, scale and principal axis that the kernels have found, which
// count as constants. It then has a mean near 0 and a nearly diagonal covariance with a major variance near 1, where
// the textbook formulas neither overflow nor cancel.
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/detail/normalization.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/shards.hpp>

#include <cmath>

namespace argand::detail {
namespace {

using kernels::NormLayout;
using kernels::Spread;

/// The forward pass on data of the shape [samples, sets, lines, positions].
class ComposedNorm {
 public:
  ComposedNorm(const Normalization& norm, const GradientContext& back)
      : norm_(norm), geometry_(norm.geometry), back_(back), parts_(parts(norm.dtype)) {}

  /// Brings a tensor of the input's shape into that shape.
  Tensor in_sets(const Tensor& x) const {
    Tensor rows = x.permute(geometry_.order).reshape(geometry_.sizes);
    if (geometry_.layout == NormLayout::interleaved) rows = rows.transpose(1, 2);
    return rows.reshape({rows.size(0), geometry_.sets[1], geometry_.lines_per_set, rows.size(2)});
  }

  /// The result without the bias.
  Tensor forward(const Tensor& x, const Tensor& weight) const {
    const Tensor scale = number(Normalization::pivots, parts_);
    // The whitener's first row is the major axis, divided by the standard deviation along it.
    const Tensor major = element(Normalization::frames, 1);
    Tensor u = (in_sets(x) * scale - element(Normalization::pivots, 0)) * conj(major);
    const bool whitens = norm_.spread == Spread::covariance;
    if (norm_.uses_input_stats) {
      if (norm_.spread != Spread::mean_square) u = u - mean(u);
      const Tensor root_eps = std::sqrt(norm_.eps) * scale * abs(major);
      const Tensor eps = root_eps * root_eps;
      u = whitens ? whitened(u.real(), u.imag(), eps) : u / sqrt(mean((u * conj(u)).real()) + eps);
    } else if (whitens) {
      u = complex(u.real(), u.imag() * (abs(element(Normalization::frames, 2)) / abs(major)));
    }
    if (whitens) u = u * sgn(major);
    if (!weight.defined()) return u;
    if (!norm_.has_matrix_weight) return u * per_channel(weight);
    const Tensor columns = complex(weight.select(1, 0), weight.select(1, 1));
    return u.real() * per_channel(columns.select(1, 0)) + u.imag() * per_channel(columns.select(1, 1));
  }

 private:
  /// One real number of each set's entry in a table.
  Tensor number(Normalization::Result table, int index) const {
    return back_.result(table).select(2, index).reshape(joined(geometry_.sets, {1, 1}));
  }
  /// The same for an entry that is read as real or complex elements.
  Tensor element(Normalization::Result table, int index) const {
    return parts_ == 1 ? number(table, index) : complex(number(table, 2 * index), number(table, 2 * index + 1));
  }

  Tensor per_channel(const Tensor& parameter) const {
    if (geometry_.layout == NormLayout::features) return parameter.permute(geometry_.parameter_order).flatten();
    return parameter.reshape({geometry_.sets[1], geometry_.lines_per_set, 1});
  }

  /// The mean of each set, over all shards.
  Tensor mean(const Tensor& x) const {
    const Tensor total = sum(x, geometry_.sets[0] == 1 ? Dims{0, 2, 3} : Dims{2, 3}, {.keepdim = true});
    const Tensor& origin = back_.input(Normalization::origin);
    return (origin.defined() ? sum_over_shards(back_.op(), origin, total) : total) / geometry_.set_size;
  }

  /// Multiplies centred values by V^(-1/2). With s = sqrt(det V), that is (adj V + s I) / (s sqrt(tr V + 2 s)), which
  /// stays smooth where the principal axes do not, at equal variances.
  Tensor whitened(const Tensor& re, const Tensor& im, const Tensor& eps) const {
    const Tensor rr = mean(re * re) + eps;
    const Tensor ri = mean(re * im);
    const Tensor ii = mean(im * im) + eps;
    const Tensor s = sqrt(rr * ii - ri * ri);
    return complex((ii + s) * re - ri * im, (rr + s) * im - ri * re) / (s * sqrt(rr + ii + 2 * s));
  }

  const Normalization& norm_;
  const NormGeometry& geometry_;
  const GradientContext& back_;
  int parts_;
};

}  // namespace

Gradients Normalization::gradient(const GradientContext& back) const {
  if (!back.result(pivots).defined()) return fused_gradient(back);
  Gradients gradients(input_count);
  // The backward pass sums over the dimensions in front of the bias's.
  if (back.needs(bias)) {
    gradients[bias] = geometry.layout == NormLayout::features ? back.grad() : back.grad().transpose(1, -1);
  }
  if (!back.needs(x) && !back.needs(weight)) return gradients;

  // Each variable is a new view, so that `grad` stops there even if one input was computed from the other.
  std::array<Tensor, 2> variables;
  TensorList wanted;
  for (const Input input : {x, weight}) {
    const Tensor& given = back.input(input);
    if (!given.defined()) continue;
    variables[input] = given.reshape(given.shape()).to(with_domain(widened(dtype), is_complex(given.dtype())));
    if (back.needs(input)) wanted.push_back(variables[input]);
  }
  const ComposedNorm composed(*this, back);
  const Gradients found = grad(composed.forward(variables[x], variables[weight]), wanted,
                               {.grad_outputs = composed.in_sets(back.grad()), .create_graph = true});
  if (back.needs(x)) gradients[x] = found.front();
  if (back.needs(weight)) gradients[weight] = found.back();
  return gradients;
}

}  // namespace argand::detail
