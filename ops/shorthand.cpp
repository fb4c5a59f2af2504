// Other spellings of the public functions: Tensor's methods, the operators on masks, and compound assignment.
#include <argand/kernels/copy.hpp>
#include <argand/ops/activation.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/arrange/masks.hpp>
#include <argand/ops/arrange/rearrange.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/complex.hpp>
#include <argand/ops/linalg/matrices.hpp>
#include <argand/ops/math/elementary.hpp>
#include <argand/ops/math/predicates.hpp>
#include <argand/ops/math/statistics.hpp>
#include <argand/ops/matmul.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/ops/signal/scan.hpp>
#include <argand/tensor/autograd.hpp>
#include <argand/tensor/impl.hpp>

namespace argand {

using namespace detail;

namespace {

/// `op` is the operator with its "=".
template <class Combine>
const Tensor& assign(std::string_view op, const Tensor& x, const Operand& y, Combine combine) {
  const View& target = view_of(op, x);
  if (needs_record(x, y.tensor())) {
    fail<GradientError>(op,
                        "writing in place is not recorded, but the {} side requires a gradient; write x = x {} y, or "
                        "update a parameter inside a NoGrad scope",
                        x.requires_grad() ? "left" : "right", op[0]);
  }
  if (y.is_tensor()) {
    const View& source = view_of(op, y.tensor());
    require_same_device(op, target, source);
    if (!broadcasts_to(source.shape, target.shape)) {
      fail(op, "the right side's shape {} does not broadcast to the left side's {}", source.shape, target.shape);
    }
  }
  require_unfrozen(op, x);
  const Tensor result = combine(x, y);
  require_convertible(op, result.dtype(), target.dtype);
  if ((is_floating(result.dtype()) && !is_floating(target.dtype)) ||
      (result.dtype() != boolean && target.dtype == boolean)) {
    fail<TypeError>(op, "the result is {}, which a tensor of {} cannot hold; write x = x {} y", result.dtype(),
                    target.dtype, op[0]);
  }
  // The result is a new tensor, so it cannot overlap the target.
  kernels::copy(view_of(result), begin_write(op, x));
  return x;  // NOLINT(bugprone-return-const-ref-from-parameter): an assignment returns its left side
}

void require_mask(std::string_view op, const Tensor& x) {
  const DType dtype = view_of(op, x).dtype;
  if (dtype != boolean) {
    fail<TypeError>(
        op, "a boolean mask is needed, not {}; compare first, or use logical_and, logical_or or logical_not", dtype);
  }
}

void require_masks(std::string_view op, const Tensor& a, const Tensor& b) {
  require_mask(op, a);
  require_mask(op, b);
}

}  // namespace

const Tensor& operator+=(const Tensor& x, const Operand& y) { return assign("+=", x, y, add); }
const Tensor& operator-=(const Tensor& x, const Operand& y) { return assign("-=", x, y, sub); }
const Tensor& operator*=(const Tensor& x, const Operand& y) { return assign("*=", x, y, mul); }
const Tensor& operator/=(const Tensor& x, const Operand& y) { return assign("/=", x, y, div); }

Tensor operator&(const Tensor& a, const Tensor& b) {
  require_masks("&", a, b);
  return logical_and(a, b);
}
Tensor operator|(const Tensor& a, const Tensor& b) {
  require_masks("|", a, b);
  return logical_or(a, b);
}
Tensor operator^(const Tensor& a, const Tensor& b) {
  require_masks("^", a, b);
  return ne(a, b);
}
Tensor operator!(const Tensor& x) {
  require_mask("!", x);
  return logical_not(x);
}
Tensor operator~(const Tensor& x) {
  require_mask("~", x);
  return logical_not(x);
}

const Tensor& operator&=(const Tensor& x, const Tensor& y) {
  require_masks("&=", x, y);
  return assign("&=", x, y, [](const Tensor& a, const Operand& b) { return logical_and(a, b.tensor()); });
}
const Tensor& operator|=(const Tensor& x, const Tensor& y) {
  require_masks("|=", x, y);
  return assign("|=", x, y, [](const Tensor& a, const Operand& b) { return logical_or(a, b.tensor()); });
}
const Tensor& operator^=(const Tensor& x, const Tensor& y) {
  require_masks("^=", x, y);
  return assign("^=", x, y, ne);
}

Tensor Tensor::abs() const { return argand::abs(*this); }
Tensor Tensor::angle() const { return argand::angle(*this); }
Tensor Tensor::conj() const { return argand::conj(*this); }
Tensor Tensor::sgn() const { return argand::sgn(*this); }
Tensor Tensor::neg() const { return argand::neg(*this); }
Tensor Tensor::exp() const { return argand::exp(*this); }
Tensor Tensor::log() const { return argand::log(*this); }
Tensor Tensor::sqrt() const { return argand::sqrt(*this); }
Tensor Tensor::square() const { return argand::square(*this); }
Tensor Tensor::log10() const { return argand::log10(*this); }
Tensor Tensor::log1p() const { return argand::log1p(*this); }
Tensor Tensor::expm1() const { return argand::expm1(*this); }
Tensor Tensor::floor() const { return argand::floor(*this); }
Tensor Tensor::round() const { return argand::round(*this); }
Tensor Tensor::isnan() const { return argand::isnan(*this); }
Tensor Tensor::isfinite() const { return argand::isfinite(*this); }
Tensor Tensor::adjoint() const { return argand::adjoint(*this); }
Tensor Tensor::sin() const { return argand::sin(*this); }
Tensor Tensor::cos() const { return argand::cos(*this); }
Tensor Tensor::tanh() const { return argand::tanh(*this); }
Tensor Tensor::sigmoid() const { return argand::sigmoid(*this); }
Tensor Tensor::relu() const { return argand::relu(*this); }
Tensor Tensor::max() const { return argand::max(*this); }
Tensor Tensor::min() const { return argand::min(*this); }
Tensor Tensor::argmax() const { return argand::argmax(*this); }
Tensor Tensor::argmin() const { return argand::argmin(*this); }
Tensor Tensor::pow(const Operand& exponent) const { return argand::pow(*this, exponent); }
Tensor Tensor::clamp(const std::optional<Operand>& min) const { return argand::clamp(*this, min); }
Tensor Tensor::clamp(const std::optional<Operand>& min, const std::optional<Operand>& max) const {
  return argand::clamp(*this, min, max);
}
Tensor Tensor::matmul(const Tensor& other) const { return argand::matmul(*this, other); }
Tensor Tensor::softmax(int64_t dim) const { return argand::softmax(*this, dim); }
Tensor Tensor::log_softmax(int64_t dim) const { return argand::log_softmax(*this, dim); }
Tensor Tensor::sum(const Dims& dims, const ReduceOptions& options) const { return argand::sum(*this, dims, options); }
Tensor Tensor::mean(const Dims& dims, const ReduceOptions& options) const { return argand::mean(*this, dims, options); }
Tensor Tensor::var(const Dims& dims, const VarOptions& options) const { return argand::var(*this, dims, options); }
Tensor Tensor::std(const Dims& dims, const VarOptions& options) const { return argand::std(*this, dims, options); }
Tensor Tensor::prod(const Dims& dims, const ReduceOptions& options) const { return argand::prod(*this, dims, options); }
Tensor Tensor::logsumexp(const Dims& dims, const ReduceOptions& options) const {
  return argand::logsumexp(*this, dims, options);
}
Tensor Tensor::any(const Dims& dims, const ReduceOptions& options) const { return argand::any(*this, dims, options); }
Tensor Tensor::all(const Dims& dims, const ReduceOptions& options) const { return argand::all(*this, dims, options); }
Tensor Tensor::norm(const NormOptions& options) const { return argand::norm(*this, options); }
ValuesAndIndices Tensor::max(int64_t dim, const ReduceOptions& options) const {
  return argand::max(*this, dim, options);
}
ValuesAndIndices Tensor::min(int64_t dim, const ReduceOptions& options) const {
  return argand::min(*this, dim, options);
}
Tensor Tensor::argmax(int64_t dim, const ReduceOptions& options) const { return argand::argmax(*this, dim, options); }
Tensor Tensor::argmin(int64_t dim, const ReduceOptions& options) const { return argand::argmin(*this, dim, options); }
Tensor Tensor::cumsum(int64_t dim) const { return argand::cumsum(*this, dim); }
Tensor Tensor::cumprod(int64_t dim) const { return argand::cumprod(*this, dim); }
Tensor Tensor::flip(const Dims& dims) const { return argand::flip(*this, dims); }
Tensor Tensor::roll(const Dims& shifts, const Dims& dims) const { return argand::roll(*this, shifts, dims); }
Tensor Tensor::repeat(const Dims& repeats) const { return argand::repeat(*this, repeats); }
Tensor Tensor::unfold(int64_t dim, int64_t size, int64_t step) const { return argand::unfold(*this, dim, size, step); }
Tensor Tensor::masked_fill(const Tensor& mask, const Operand& value) const {
  return argand::masked_fill(*this, mask, value);
}
std::vector<Tensor> Tensor::split(int64_t size, int64_t dim) const { return argand::split(*this, size, dim); }
std::vector<Tensor> Tensor::split(const std::vector<int64_t>& sizes, int64_t dim) const {
  return argand::split(*this, sizes, dim);
}
std::vector<Tensor> Tensor::split(std::initializer_list<int64_t> sizes, int64_t dim) const {
  return argand::split(*this, sizes, dim);
}
std::vector<Tensor> Tensor::chunk(int64_t chunks, int64_t dim) const { return argand::chunk(*this, chunks, dim); }
std::vector<Tensor> Tensor::unbind(int64_t dim) const { return argand::unbind(*this, dim); }

}  // namespace argand
