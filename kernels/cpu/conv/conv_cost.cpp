#include <argand/kernels/cost.hpp>
#include <argand/kernels/cpu/conv/conv_cost.hpp>
#include <argand/kernels/cpu/gemm/product.hpp>

#include <cmath>
#include <limits>

namespace argand::kernels::cpu {
namespace {

double on_each_thread(double cycles) { return cycles / threads_for(cycles); }

int all_threads() { return threads_for(std::numeric_limits<double>::infinity()); }

}  // namespace

ConvCost::ConvCost(const ConvProblem& problem) : problem_(problem) {
  const Shape& input = problem.input.shape;
  const Shape& weight = problem.weight.shape;
  const Shape& output = problem.output.shape;
  const DType arithmetic = product_arithmetic({problem.input.dtype, problem.weight.dtype, problem.output.dtype});
  lanes_ = to_double(micro_kernels(arithmetic).lanes);
  wide_ = lanes_ * to_double(element_size(arithmetic)) == 64;
  taps_ = to_double(weight[2] * weight[3] * weight[4]);
  positions_ = to_double(output[0] * problem.groups * output[2] * output[3] * output[4]);
  read_ = to_double(weight[1]);
  written_ = to_double(weight[0]) / to_double(problem.groups);
  activations_ = to_double(input[0] * input[1] * input[2] * input[3] * input[4]) + positions_ * written_;
  weights_ = to_double(weight[0]) * read_ * taps_;
  if (problem.computed == ConvOperand::input) {
    std::swap(read_, written_);
    for (const ConvAxis& axis : problem.axes) phases_ *= to_double(axis.stride);
  }
  patch_elements_ = positions_ * taps_ * read_;
  const auto parts = [](const View& view) { return detail::parts(view.dtype); };
  complexity_ = parts(problem.input) * parts(problem.weight) * parts(problem.output) / (4.0 * parts(problem.result()));
}

double ConvCost::vectors(double numbers) const { return std::ceil(numbers / lanes_); }

double ConvCost::full_multiply_adds() const { return 4 * complexity_ * patch_elements_ * written_ / lanes_; }

double ConvCost::total(const SumPrices& prices, double multiply_adds, double element_share) const {
  const double row = to_double(problem_.output.shape[4]);
  const double elements = (taps_ > 1 ? patch_elements_ : 0) * price(prices.patch_element) +
                          activations_ * price(prices.activation_element) + weights_ * price(prices.weight_element);
  return multiply_adds * price(wide_ ? prices.wide_multiply_add : prices.multiply_add) + element_share * elements +
         positions_ * taps_ / to_double(problem_.weight.shape[4]) * price(prices.patch_line) +
         multiply_adds * phases_ / row * price(prices.row_start) +
         (taps_ > 1 ? taps_ * positions_ / row : 0) * price(prices.row_tap);
}

double ConvCost::with_full_lanes(const SumPrices& prices) const {
  // The prices are those of complex elements, and real ones are cheaper to move.
  const double element_share = is_complex(problem_.input.dtype) || is_complex(problem_.output.dtype) ? 1 : 0.4;
  return price(prices.call) + on_each_thread(total(prices, full_multiply_adds(), element_share));
}

double ConvCost::direct() const { return with_full_lanes(conv_prices.direct); }

/// The prices were fitted to complex layers, and on real ones they can put the two kernels in the wrong order. The
/// measurement then counts for more. It says nothing about the implicit GEMM, so it does not bear on that choice.
double ConvCost::real_direct() const {
  const double estimate = direct();
  const double packed = im2col();
  return estimate >= packed && estimate <= implicit() ? std::nextafter(packed, 0.0) : estimate;
}

double ConvCost::depthwise() const { return with_full_lanes(conv_prices.depthwise); }

double ConvCost::im2col() const {
  // A register tile of one vector waits for its own sums, and one of two 64-byte vectors for its loads.
  const auto panel = [&](double numbers) { return std::max(vectors(numbers), wide_ && numbers > lanes_ ? 2.6 : 2); };
  const bool takes_dot_products =
      4 * written_ <= lanes_ && taps_ * read_ >= 2 * lanes_ && problem_.computed != ConvOperand::weight;
  double each = takes_dot_products ? 4 * written_ / lanes_ : 2 * panel(2 * written_);
  if (problem_.accuracy != Accuracy::elementwise && complexity_ == 1) each = std::min(each, 3 * panel(written_) + 1);
  const SumPrices& prices = conv_prices.im2col;
  return price(prices.call) + on_each_thread(total(prices, complexity_ * patch_elements_ * each));
}

double ConvCost::implicit() const {
  const ImplicitPrices& prices = conv_prices.implicit;
  const double parts = detail::parts(problem_.weight.dtype);
  const double full_panel = wide_ ? 4 : 2;
  const double panels = std::ceil(parts * vectors(written_) / full_panel);
  // The last panel has one, two or four vectors, and a tile of one waits for its own sums.
  const double rest = parts * vectors(written_) - (panels - 1) * full_panel;
  const double padded = (panels - 1) * full_panel + (rest == 1 ? 1.4 : (rest == 3 ? 4 : rest));
  const double row = to_double(problem_.output.shape[4]);

  // A weight gradient takes its terms in register tiles of six, sums along the rows, and always copies the signal.
  const bool for_weight = problem_.computed == ConvOperand::weight;
  const View& signal = problem_.computed == ConvOperand::input ? problem_.output : problem_.input;
  const double terms = for_weight ? positions_ * 6 * std::ceil(taps_ * read_ / 6) : patch_elements_;
  const double taps_in_run = problem_.axes[2].dilation == 1 ? to_double(problem_.weight.shape[4]) : 1;
  const double runs = for_weight ? terms / row : positions_ * taps_ / taps_in_run;
  const double rows = positions_ / row * (for_weight ? panels : phases_);
  const double copied = for_weight || signal.strides[1] != 1 ? parts * activations_ : 0;
  const double cycles = padded * parts * terms * price(wide_ ? prices.wide_multiply_add : prices.multiply_add) +
                        panels * runs * price(prices.run) + panels * positions_ * phases_ * price(prices.position) +
                        rows * price(prices.row_start) + copied * price(prices.activation_number) +
                        parts * weights_ * price(prices.weight_number) + phases_ * price(prices.phase);
  return price(prices.call) + on_each_thread(cycles);
}

double ConvCost::doubled() const {
  const SumPrices& prices = conv_prices.doubled;
  const View& signal = problem_.computed == ConvOperand::output ? problem_.input : problem_.output;
  const bool staged = signal.dtype != cf32 || (signal.strides[1] != 1 && signal.shape[1] > 1);
  const double cycles = total(prices, complexity_ * patch_elements_ * 2 * vectors(2 * written_)) +
                        (staged ? activations_ : 0) * conv_prices.staged_element;
  return price(prices.call) + on_each_thread(cycles);
}

double ConvCost::narrow_onednn() const { return std::min(implicit(), im2col()); }

double ConvCost::at_peak_rate() const { return full_multiply_adds() * conv_prices.peak_multiply_add / all_threads(); }

double ConvCost::at_bf16_rate() const { return full_multiply_adds() * conv_prices.bf16_multiply_add / all_threads(); }

}  // namespace argand::kernels::cpu
