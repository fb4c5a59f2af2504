#include <argand/core/precision.hpp>
#include <argand/layers/branches.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/join.hpp>
#include <argand/tensor/impl.hpp>

namespace argand {

using namespace detail;

namespace {

/// Adds the terms and rounds once, however many there are.
Tensor sum_of(const std::vector<Tensor>& terms) {
  DType dtype = terms[0].dtype();
  for (std::size_t i = 1; i < terms.size(); ++i) {
    if (terms[i].shape() != terms[0].shape()) {
      fail("Parallel", "results that are added need one shape, but module 0 gives {} and module {} gives {}",
           terms[0].shape(), i, terms[i].shape());
    }
    dtype = promote_types(dtype, terms[i].dtype());
  }
  Tensor total = terms.size() > 2 ? terms[0].to(widened(dtype)) : terms[0];
  for (std::size_t i = 1; i < terms.size(); ++i) total = total + terms[i];
  return total.to(dtype);
}

}  // namespace

Tensor Residual::forward(const Tensor& x) const {
  const Tensor change = run_in_turn(x);
  if (view_of("Residual", change).shape != x.shape()) {
    fail("Residual", "the modules must keep the shape {}, but give {}; for a shortcut that changes it, use Parallel",
         x.shape(), change.shape());
  }
  return change + x;
}

std::string Parallel::describe(const Options& options) {
  return options.cat_dim ? fmt::format("Parallel(cat_dim={})", *options.cat_dim) : "Parallel";
}

Tensor Parallel::forward(const Tensor& x) const {
  if (size() == 0) fail("Parallel", "at least one module is needed");
  std::vector<Tensor> results(size());
  for (int64_t i = 0; i < size(); ++i) results[i] = (*this)[i](x);
  return merge(results);
}

Tensor Parallel::merge(const std::vector<Tensor>& results) const {
  return options_.cat_dim ? cat(results, *options_.cat_dim) : sum_of(results);
}

}  // namespace argand
