// The prices are least-squares fits, in relative terms, to the times of 2,700 random shapes on an Ice Lake core pair,
// with AVX-512 and with AVX2. Those of the implicit GEMM are from 500 shapes on a Zen 3 core.
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/conv_cost.hpp>
#include <argand/kernels/cpu/product.hpp>

#include <cmath>
#include <limits>

namespace argand::kernels::cpu {
namespace {

double real(int64_t number) { return static_cast<double>(number); }

template <class Prices>
Prices for_pass(const ConvProblem& problem, const Prices& output, const Prices& input, const Prices& weight) {
  if (problem.computed == ConvOperand::output) return output;
  return problem.computed == ConvOperand::input ? input : weight;
}

}  // namespace

ConvCost::ConvCost(const ConvProblem& problem)
    : problem_(problem),
      taps_(real(detail::product(detail::part(problem.weight.shape, 2, 5)))),
      positions_(real(problem.output.count() / problem.weight.shape[0] * problem.groups)),
      read_(real(problem.weight.shape[1])),
      written_(real(problem.weight.shape[0] / problem.groups)) {
  const DType arithmetic = product_arithmetic({problem.input.dtype, problem.weight.dtype, problem.output.dtype});
  lanes_ = real(micro_kernels(arithmetic).lanes);
  wide_ = lanes_ * real(element_size(arithmetic)) == 64;
  if (problem.computed == ConvOperand::input) std::swap(read_, written_);
  for (const ConvAxis& axis : problem.axes) phases_ *= problem.computed == ConvOperand::input ? real(axis.stride) : 1;
  patch_elements_ = positions_ * taps_ * read_;
  const auto parts = [](const View& view) { return detail::parts(view.dtype); };
  complexity_ = parts(problem.input) * parts(problem.weight) * parts(problem.output) / (4.0 * parts(problem.result()));
}

double ConvCost::vectors(double numbers) const { return std::ceil(numbers / lanes_); }

double ConvCost::cycles(const Prices& prices, double multiply_adds) const {
  multiply_adds *= complexity_;
  const double total = multiply_adds * (wide_ ? prices.wide_multiply_add : prices.multiply_add) +
                       (taps_ > 1 ? patch_elements_ : 0) * prices.patch_element +
                       real(problem_.input.count() + problem_.output.count()) * prices.activation_element +
                       real(problem_.weight.count()) * prices.weight_element +
                       positions_ * taps_ / real(problem_.weight.shape[4]) * prices.patch_line +
                       multiply_adds * phases_ / real(problem_.output.shape[4]) * prices.row_start +
                       (taps_ > 1 ? taps_ * positions_ / real(problem_.output.shape[4]) : 0) * prices.row_tap;
  return call_cycles(total);
}

double ConvCost::call_cycles(double total) const {
  constexpr double call = 22'000;
  return call + total / threads_for(total);
}

double ConvCost::direct() const {
  Prices prices = for_pass<Prices>(problem_, {0.53, 0.79, 0.15, 1.5, 30, 0.7, 2, 1},
                                   {0.52, 0.77, 0.19, 2.2, 42, 0, 0.7, 3}, {0.58, 0.91, 0.01, 1.2, 63, 1, 2.6, 1});
  // The prices are those of complex elements, and real ones are cheaper to move.
  if (!is_complex(problem_.input.dtype) && !is_complex(problem_.output.dtype)) {
    for (double* price : {&prices.patch_element, &prices.activation_element, &prices.weight_element}) *price *= 0.4;
  }
  return cycles(prices, patch_elements_ * 4 * written_ / lanes_);
}

double ConvCost::im2col() const {
  const Prices prices =
      for_pass<Prices>(problem_, {0.59, 0.59, 0.58, 1, 3.8, 0, 0.09, 300}, {0.48, 0.48, 0.95, 1.9, 12, 0, 0.1, 270},
                       {0.6, 0.6, 0, 0.94, 8.4, 2.4, 0, 310});
  // A register tile of one vector waits for its own sums, and one of two 64-byte vectors for its loads.
  const auto panel = [&](double numbers) { return std::max(vectors(numbers), wide_ && numbers > lanes_ ? 2.6 : 2); };
  const bool takes_dot_products =
      4 * written_ <= lanes_ && taps_ * read_ >= 2 * lanes_ && problem_.computed != ConvOperand::weight;
  double each = takes_dot_products ? 4 * written_ / lanes_ : 2 * panel(2 * written_);
  if (problem_.accuracy != Accuracy::elementwise && complexity_ == 1) each = std::min(each, 3 * panel(written_) + 1);
  return cycles(prices, patch_elements_ * each);
}

double ConvCost::implicit() const {
  if (!implicit_conv().supports(problem_)) return std::numeric_limits<double>::infinity();
  const double parts = detail::parts(problem_.weight.dtype);
  const double full_panel = wide_ ? 4 : 2;
  const double panels = std::ceil(parts * vectors(written_) / full_panel);
  // The last panel has one, two or four vectors, and a tile of one waits for its own sums.
  const double rest = parts * vectors(written_) - (panels - 1) * full_panel;
  const double padded = (panels - 1) * full_panel + (rest == 1 ? 1.4 : (rest == 3 ? 4 : rest));
  const double product = (wide_ ? 0.55 : 0.49) * padded * parts;
  const double line = real(problem_.output.shape[4]);
  const double activations = parts * real(problem_.input.count() + problem_.output.count());
  const double weights = parts * real(problem_.weight.count());
  if (problem_.computed == ConvOperand::weight) {
    const double terms = positions_ * 6 * std::ceil(taps_ * read_ / 6);
    return call_cycles(1.1 * product * terms + panels * (0.6 * terms / line + positions_ * (13 + 430 / line)) +
                       0.2 * activations + 1.8 * weights + 3000);
  }
  const View& signal = problem_.computed == ConvOperand::output ? problem_.input : problem_.output;
  const double runs = taps_ / (problem_.axes[2].dilation == 1 ? real(problem_.weight.shape[4]) : 1);
  return call_cycles(product * patch_elements_ +
                     positions_ * (panels * (0.8 * runs + 20 * phases_) + 100 * phases_ / line) +
                     (signal.strides[1] == 1 ? 0 : 0.5 * activations) + 2.4 * weights + 3000 * phases_);
}

double ConvCost::doubled() const {
  Prices prices = problem_.computed == ConvOperand::output ? Prices{0.5, 0.55, 0.66, 0.44, 24, 1.6, 0, 3}
                                                           : Prices{0.47, 0.66, 0.24, 0.77, 23, 0.6, 0.16, 0};
  const View& signal = problem_.computed == ConvOperand::output ? problem_.input : problem_.output;
  const bool staged = signal.dtype != cf32 || (signal.strides[1] != 1 && signal.shape[1] > 1);
  if (staged) prices.activation_element += 1;
  constexpr double longer_call = 10'000;
  return longer_call + cycles(prices, patch_elements_ * 2 * vectors(2 * written_));
}

double ConvCost::own() const {
  // The depthwise kernel fills its lanes as the direct one does.
  const bool fills_lanes = is_depthwise(problem_) || direct_conv().supports(problem_);
  const double as_product = std::min(im2col(), implicit());
  return fills_lanes ? std::min(direct(), as_product) : as_product;
}

}  // namespace argand::kernels::cpu
