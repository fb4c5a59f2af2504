// Window functions. They are sampled on the host in double precision, and rounded once.
#include <argand/core/dry_run.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/window.hpp>
#include <argand/tensor/impl.hpp>

#include <cmath>
#include <numbers>

namespace argand {

using namespace detail;

namespace {

/// `shape` is given the distance from the nearer end, from 0 to 1 in the middle. That makes the halves exactly alike.
template <class Function>
Tensor sampled(std::string_view op, int64_t length, const WindowOptions& options, const Function& shape) {
  require_floating(op, options.dtype);
  if (length < 0) fail(op, "the length cannot be negative, but is {}", length);
  const Tensor window = allocate(op, {length}, f64, {});
  auto* values = reinterpret_cast<double*>(view_of(window).data);
  const int64_t period = options.periodic ? length : length - 1;
  for (int64_t i = 0; i < length && !is_dry_run(); ++i) {
    values[i] = length == 1 ? 1 : shape(static_cast<double>(2 * std::min(i, period - i)) / static_cast<double>(period));
  }
  return window.to(options.dtype).to(options.device);
}

/// (1 - cos) / 2, without its cancellation near the ends.
double hann(double t) { return std::pow(std::sin(std::numbers::pi / 2 * t), 2); }

}  // namespace

Tensor hann_window(int64_t length, const WindowOptions& options) {
  return sampled("hann_window", length, options, hann);
}

Tensor hamming_window(int64_t length, const WindowOptions& options) {
  return sampled("hamming_window", length, options, [](double t) { return 0.08 + 0.92 * hann(t); });
}

Tensor blackman_window(int64_t length, const WindowOptions& options) {
  return sampled("blackman_window", length, options, [](double t) { return hann(t) * (0.36 + 0.64 * hann(t)); });
}

Tensor bartlett_window(int64_t length, const WindowOptions& options) {
  return sampled("bartlett_window", length, options, [](double t) { return t; });
}

Tensor kaiser_window(int64_t length, const KaiserWindowOptions& options) {
  const double beta = options.beta;
  // The Bessel function overflows for a larger beta.
  if (!(beta >= 0 && beta <= 700)) fail("kaiser_window", "beta must lie in [0, 700], but is {}", beta);
  const double peak = std::cyl_bessel_i(0.0, beta);
  return sampled("kaiser_window", length, {options.periodic, options.dtype, options.device},
                 [=](double t) { return std::cyl_bessel_i(0.0, beta * std::sqrt(t * (2 - t))) / peak; });
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(WindowOptions& o) {
  return {{"periodic", o.periodic}, {"dtype", o.dtype}, {"device", o.device}};
}

template <>
Members members_of(KaiserWindowOptions& o) {
  return {{"periodic", o.periodic}, {"beta", o.beta}, {"dtype", o.dtype}, {"device", o.device}};
}

void list_window(Table& table) {
  table.add<Tensor(int64_t, const WindowOptions&)>("hann_window", hann_window, {"window_length"});
  table.add<Tensor(int64_t, const WindowOptions&)>("hamming_window", hamming_window, {"window_length"});
  table.add<Tensor(int64_t, const WindowOptions&)>("blackman_window", blackman_window, {"window_length"});
  table.add<Tensor(int64_t, const WindowOptions&)>("bartlett_window", bartlett_window, {"window_length"});
  table.add<Tensor(int64_t, const KaiserWindowOptions&)>("kaiser_window", kaiser_window, {"window_length"});
}

}  // namespace argand::table
