#include <argand/layers/description.hpp>
#include <argand/layers/sequence/read_out.hpp>
#include <argand/layers/sequence/state_space.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/signal/scan.hpp>

namespace argand {

using namespace detail;

LRU::LRU(int64_t features, int64_t state_size, const Options& options)
    : StateSpaceLayer("LRU",
                      Description("LRU")
                          .argument(features)
                          .argument(state_size)
                          .flag("batch_first", options.batch_first, false)
                          .text(),
                      features, {state_size}, options.batch_first, options.dtype) {
  if (!(0 <= options.r_min && options.r_min <= options.r_max && options.r_max <= 1)) {
    fail("LRU", "the radii must have 0 <= r_min <= r_max <= 1, but are {} and {}", options.r_min, options.r_max);
  }
  if (!(options.max_phase > 0) || std::isinf(options.max_phase)) {
    fail("LRU", "max_phase must be positive and finite, but is {}", options.max_phase);
  }
  const auto add = [&](const std::string& name, const Tensor& value) {
    return register_parameter(name, value.to(with_domain(options.dtype, is_complex(value.dtype()))).to(options.device));
  };
  // The logarithms must be finite, so no pole starts at 0, on the unit circle or on the real axis.
  constexpr double margin = 1e-12;
  const double inner = options.r_min * options.r_min;
  const double outer = options.r_max * options.r_max;
  const Tensor squared_radius = (inner + (outer - inner) * rand({state_size}, f64)).clamp(margin, 1 - margin);
  nu_log_ = add("nu_log", log(-0.5 * log(squared_radius)));
  theta_log_ = add("theta_log", log(options.max_phase * (1 - rand({state_size}, f64))));
  gamma_log_ = add("gamma_log", 0.5 * log(1 - squared_radius));
  // The state and the output then have the input's power. The real part is half of C h's.
  const double share = is_complex(options.dtype) ? 1 : 0.5;
  input_weight_ = add("B", randn({state_size, features}, cf64) / std::sqrt(static_cast<double>(features)));
  output_weight_ = add("C", randn({features, state_size}, cf64) / std::sqrt(share * static_cast<double>(state_size)));
  register_skip(options.dtype, options.device);
}

Tensor LRU::poles() const { return exp(complex(-exp(nu_log_.to(f64)), exp(theta_log_.to(f64)))); }

RecurrentResult<Tensor> LRU::respond(const Tensor& x, const Tensor& state, bool is_real) const {
  // The products take the rows in the order of their memory.
  const int time = x.strides()[0] < x.strides()[1] ? 1 : 0;
  const Tensor weight = with_precision_of(x, input_weight_) * exp(with_precision_of(x, gamma_log_)).unsqueeze(1);
  const Tensor states = linear_scan(with_precision_of(x, poles()), dense(x.transpose(0, time), weight), time, state);
  return {read_out(states, with_precision_of(x, output_weight_), is_real).transpose(0, time),
          states.select(time, -1).clone()};
}

}  // namespace argand
