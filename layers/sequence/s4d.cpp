// S4D has two forms with the same values. Its recurrence holds every state of every step, so it serves only a few
// steps. Its convolution cuts time into chunks. Within a chunk it multiplies by the Toeplitz matrix of the impulse
// response, and all that came earlier enters through the state before the chunk. Only those states are held.
#include <argand/core/geometry.hpp>
#include <argand/layers/description.hpp>
#include <argand/layers/sequence/read_out.hpp>
#include <argand/layers/sequence/state_space.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/index.hpp>
#include <argand/ops/math/elementary.hpp>
#include <argand/ops/math/predicates.hpp>
#include <argand/ops/pad.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/ops/signal/scan.hpp>
#include <argand/tensor/creation.hpp>

namespace argand {

using namespace detail;

namespace {

/// Multiplies rows of steps by upper triangular matrices. The zeros of those would carry an infinite or NaN input back
/// in time, so such an input is left out of the product, and makes the results NaN from its step on.
Tensor causal_product(const Tensor& rows, const Tensor& triangular) {
  // The CPU can see cheaply that there is none. A GPU would have to be waited for.
  if (rows.device().is_cpu() && isfinite(sum(rows.detach())).item<bool>()) return matmul(rows, triangular);
  const Tensor zero_or_nan = rows.detach() * 0;
  const Tensor product = matmul(where(zero_or_nan == 0, rows, 0), triangular);
  const Tensor spoiled = cumsum(zero_or_nan, -1);
  // The factor spreads a NaN to both parts.
  return product + (is_complex(product.dtype()) ? spoiled * std::complex(1.0, 1.0) : spoiled);
}

/// The sampled systems of all features. Each member is [features, modes].
struct DiagonalSystems {
  // These take what `respond` does.

  RecurrentResult<Tensor> by_recurrence(const Tensor& x, const Tensor& state, bool is_real) const {
    const Tensor states = linear_scan(poles, x.unsqueeze(-1) * input_weights, 0, state);
    const Tensor output = sum(states * output_weights, -1);
    return {is_real ? output.real() : output, states[-1].clone()};
  }

  RecurrentResult<Tensor> by_convolution(const Tensor& x, const Tensor& state, bool is_real) const {
    constexpr int64_t longest_chunk = 64;
    const int64_t length = x.size(0);
    const int64_t batch = x.size(1);
    const int64_t features = x.size(2);
    const int64_t modes = poles.size(1);
    const int64_t chunks = ceil_div(length, longest_chunk);
    const int64_t steps = ceil_div(length, chunks);
    const Tensor chunked =
        pad(x.permute({2, 1, 0}), {0, chunks * steps - length}).contiguous().reshape({features, batch, chunks, steps});
    const auto as_rows = [](const Tensor& y) { return y.flatten(1, 2); };

    // The powers 0 to `steps` are [features, steps + 1, modes].
    const Tensor powers =
        cumprod(pad(poles.unsqueeze(1).expand({features, steps, modes}), {0, 0, 1, 0}, {.value = 1}).contiguous(), 1);
    const Tensor places = arange(steps, i64, x.device());
    const Tensor impulse_states = powers.slice(1, 0, steps) * input_weights.unsqueeze(1);
    const Tensor to_end = index_select(impulse_states, 1, steps - 1 - places);
    const Tensor response = read_out(impulse_states, output_weights.unsqueeze(1), is_real).squeeze(2);
    const Tensor toeplitz = index_select(pad(response, {steps, 0}), 1, (steps + places - places.unsqueeze(1)).flatten())
                                .reshape({features, steps, steps});

    // The first step of this scan passes the given state on, so it gives the state before each chunk.
    const Tensor decay = powers.slice(1, steps).unsqueeze(1).expand({features, 1, chunks - 1, modes});
    const Tensor added = matmul(as_rows(pad(chunked, {0, 0, 1, -1})), to_end).reshape({features, batch, chunks, modes});
    const Tensor before =
        linear_scan(pad(decay, {0, 0, 1, 0}, {.value = 1}), added, 2, state.defined() ? state.transpose(0, 1) : state);
    const Tensor output = causal_product(as_rows(chunked), toeplitz) +
                          read_out(as_rows(before), powers.slice(1, 1) * output_weights.unsqueeze(1), is_real);

    const int64_t rest = length - (chunks - 1) * steps;
    const Tensor last = before.select(2, -1) * powers.slice(1, rest, rest + 1) +
                        matmul(chunked.select(2, -1).slice(2, 0, rest), to_end.slice(1, steps - rest));
    return {output.reshape({features, batch, chunks * steps}).slice(2, 0, length).permute({2, 1, 0}),
            last.transpose(0, 1).contiguous()};
  }

  Tensor poles;
  Tensor input_weights;
  Tensor output_weights;
};

}  // namespace

S4D::S4D(int64_t features, int64_t state_size, const Options& options)
    : StateSpaceLayer("S4D",
                      Description("S4D")
                          .argument(features)
                          .argument(state_size)
                          .flag("batch_first", options.batch_first, false)
                          .text(),
                      features, {features, state_size}, options.batch_first, options.dtype) {
  if (!(0 < options.dt_min && options.dt_min <= options.dt_max) || std::isinf(options.dt_max)) {
    fail("S4D", "the steps must be finite with 0 < dt_min <= dt_max, but are {} and {}", options.dt_min,
         options.dt_max);
  }
  const auto add = [&](const std::string& name, const Tensor& value) {
    return register_parameter(name, value.to(with_domain(options.dtype, is_complex(value.dtype()))).to(options.device));
  };
  const double log_range = std::log(options.dt_max) - std::log(options.dt_min);
  log_dt_ = add("log_dt", std::log(options.dt_min) + log_range * rand({features}, f64));
  log_decay_ = add("log_A_real", full({features, state_size}, std::log(0.5), f64));
  // The real part supplies each mode's conjugate. A complex layer needs modes of its own at negative frequencies.
  const int64_t lowest = is_complex(options.dtype) ? -(state_size / 2) : 0;
  const Tensor frequencies = std::numbers::pi * arange(lowest, lowest + state_size, f64);
  frequency_ = add("A_imag", frequencies.expand({features, state_size}).contiguous());
  output_weight_ = add("C", randn({features, state_size}, cf64));
  register_skip(options.dtype, options.device);
}

Tensor S4D::continuous_poles() const { return complex(-exp(log_decay_.to(f64)), frequency_.to(f64)); }
Tensor S4D::step() const { return exp(log_dt_.to(f64)).unsqueeze(1); }
Tensor S4D::poles() const { return exp(continuous_poles() * step()); }

RecurrentResult<Tensor> S4D::respond(const Tensor& x, const Tensor& state, bool is_real) const {
  constexpr int64_t few_steps = 8;
  const Tensor a = continuous_poles();
  const Tensor change = expm1(a * step());
  const DiagonalSystems systems{with_precision_of(x, change + 1), with_precision_of(x, change / a),
                                with_precision_of(x, output_weight_)};
  return x.size(0) <= few_steps ? systems.by_recurrence(x, state, is_real) : systems.by_convolution(x, state, is_real);
}

}  // namespace argand
