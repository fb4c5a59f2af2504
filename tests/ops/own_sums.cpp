#include <argand/tests/ops/own_sums.hpp>

namespace argand::testing {
namespace {

double epsilon_of(DType dtype) { return real_dtype(dtype) == f64 ? 0x1p-52 : 0x1p-23; }

/// What rounding to the dtype may add.
double rounding_of(Number exact, DType dtype) {
  if (real_dtype(dtype) == f16) return 0x1p-11 * std::abs(exact) + 0x1p-24;
  return (real_dtype(dtype) == bf16 ? 0x1p-8 : epsilon_of(dtype) / 2) * std::abs(exact);
}

}  // namespace

Triple results(const Layer& layer, const Triple& in, const Tensor& bias, Choice choice) {
  const Tensor x = in[0].detach().requires_grad_();
  const Tensor weight = in[1].detach().requires_grad_();
  const Tensor y = layer.call(x, weight, bias, choice);
  y.backward(in[2]);
  return {x.grad(), weight.grad(), y.detach()};
}

Expected::Expected(const Layer& layer, const Triple& in, const Tensor& bias) {
  const auto finite = [](const Tensor& z) { return where(abs(z.to(cf64)) < inf, z.to(cf64), 0); };
  const auto modulus = [](const Tensor& z) { return where(abs(z.to(cf64)) < inf, abs(z.to(cf64)), 1e100); };
  const Triple exact = results(layer, each(in, finite), bias.defined() ? finite(bias) : bias, Accuracy::elementwise);
  const Triple sums = results(layer, each(in, modulus), {}, Accuracy::elementwise);
  const Triple terms = results(layer, each(in, [](const Tensor& z) { return ones(z.shape()); }), {}, {});
  for (int i = 0; i < 3; ++i) {
    const bool is_real = i < 2 && !is_complex(in[i].dtype());
    exact_[i] = (is_real ? exact[i].real() : exact[i]).to_vector<Number>();
    sums_[i] = sums[i].to_vector<double>();
    terms_[i] = terms[i].to_vector<double>();
    has_terms_[i] = (sums[i] != 0).to_vector<bool>();
  }
  if (bias.defined()) sums_[2] = layer.call(modulus(in[0]), modulus(in[1]), modulus(bias), {}).to_vector<double>();
}

double Expected::promised(int result, std::size_t i) const {
  return std::max(32.0, std::sqrt(terms_[result][i])) * sums_[result][i];
}

::testing::AssertionResult Expected::admits(int result, const Tensor& actual, Accuracy declared) const {
  const Numbers values = actual.to_vector<Number>();
  const std::vector<double>& sums = sums_[result];
  const std::size_t length = values.size() / (result != 1 ? actual.size(0) : 1);
  for (std::size_t first = 0; first < values.size(); first += length) {
    double largest = 0;
    for (std::size_t i = first; declared == Accuracy::normwise && i < first + length; ++i) {
      if (sums[i] < spoilt) largest = std::max(largest, sums[i]);
    }
    for (std::size_t i = first; i < first + length; ++i) {
      const Number exact = exact_[result][i];
      const double error = std::abs(values[i] - exact);
      const bool is_exact = !has_terms_[result][i] && declared != Accuracy::normwise;
      const double noise = declared == Accuracy::checked ? promised(result, i) : 4 * std::max(sums[i], largest);
      const double allowed = is_exact ? 0 : rounding_of(exact, actual.dtype()) + epsilon_of(actual.dtype()) * noise;
      if (sums[i] < spoilt ? error <= allowed : !std::isfinite(error)) continue;
      return ::testing::AssertionFailure()
             << "element " << i << " of " << result_names.at(result) << " is " << values[i] << ", not " << exact
             << ", with a sum of " << sums[i] << ": off by " << error << ", where " << allowed << " is allowed";
    }
  }
  return ::testing::AssertionSuccess();
}

double Expected::share_of_promise(int result, const Tensor& actual) const {
  const Numbers values = actual.to_vector<Number>();
  double worst = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double error = std::abs(values[i] - exact_[result][i]) - rounding_of(exact_[result][i], actual.dtype());
    if (error > 0) worst = std::max(worst, error / (epsilon_of(actual.dtype()) * promised(result, i)));
  }
  return worst;
}

}  // namespace argand::testing
