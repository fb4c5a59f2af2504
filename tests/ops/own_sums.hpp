#pragma once

#include <argand/tests/support/testing.hpp>

// Holds a convolution or a product, and both its gradients, to each element's own sum of |a||b|.
namespace argand::testing {

using Choice = std::optional<Accuracy>;

struct Layer {
  std::string family;
  Shape input, weight, output;
  std::function<Tensor(const Tensor& x, const Tensor& weight, const Tensor& bias, Choice)> call;
};

/// An input, a weight and a cotangent; or the gradients of the first two, and the output.
using Triple = std::array<Tensor, 3>;
inline constexpr std::array result_names = {"the data gradient", "the weight gradient", "the output"};

inline Triple each(const Triple& all, const std::function<Tensor(const Tensor&)>& f) {
  return {f(all[0]), f(all[1]), f(all[2])};
}

Triple results(const Layer& layer, const Triple& in, const Tensor& bias, Choice choice);

/// The results in double precision, and each element's sum of |a||b|, which is huge if a term is not finite.
class Expected {
 public:
  Expected(const Layer& layer, const Triple& in, const Tensor& bias);

  int64_t elements_without_terms(int result) const { return std::ranges::count(has_terms_[result], false); }

  /// The allowances are the conformance table's: 4 epsilons for direct sums, and max(32, the root of the terms) where
  /// the result was checked. Without the check, no sample of a batch may lean on another's magnitude. What has a term
  /// that is not finite is not finite, and but for that last case, what has only zero terms is exact.
  ::testing::AssertionResult admits(int result, const Tensor& actual, Accuracy declared) const;

  /// The largest error beyond the rounding to the dtype, as a share of what Accuracy::checked promises.
  double share_of_promise(int result, const Tensor& actual) const;

 private:
  static constexpr double spoilt = 1e70;

  double promised(int result, std::size_t i) const;

  std::array<Numbers, 3> exact_;
  std::array<std::vector<double>, 3> sums_;
  std::array<std::vector<double>, 3> terms_;
  std::array<std::vector<bool>, 3> has_terms_;
};

}  // namespace argand::testing
