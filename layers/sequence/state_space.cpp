#include <argand/layers/sequence/read_out.hpp>
#include <argand/layers/sequence/state_space.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/detail/composite.hpp>
#include <argand/tensor/creation.hpp>

namespace argand::detail {

StateSpaceLayer::StateSpaceLayer(std::string_view name, std::string description, int64_t features,
                                 const Shape& state_shape, bool batch_first, DType dtype)
    : Module(std::move(description)),
      name_(name),
      features_(features),
      state_shape_(state_shape),
      batch_first_(batch_first) {
  if (features < 1 || state_shape.back() < 1) {
    fail(name, "features and state_size must be positive, but are {} and {}", features, state_shape.back());
  }
  checked_count(name, {features, state_shape.back()});
  require_floating(name, dtype);
}

void StateSpaceLayer::register_skip(DType dtype, Device device) {
  skip_ = register_parameter("D", randn({features_}, dtype, device));
}

Shape StateSpaceLayer::state_shape(const Shape& input) const {
  return input.size() == 3 ? inserted(state_shape_, 0, input[1 - time_dim(3)]) : state_shape_;
}

Tensor StateSpaceLayer::forward(const Tensor& x) const { return forward(x, Tensor()).output; }

RecurrentResult<Tensor> StateSpaceLayer::forward(const Tensor& x, const Tensor& state) const {
  const Composite composite(name_, {x, skip_});
  if ((x.dim() != 2 && x.dim() != 3) || x.size(-1) != features_) {
    fail(name_, "the input must be [{}, {}] or [L, {}], but is {}", batch_first_ ? "N, L" : "L, N", features_,
         features_, x.shape());
  }
  if (state.defined()) {
    require_floating(name_, state.dtype());
    require_same_device(name_, view_of(x), view_of(state));
    if (state.shape() != state_shape(x.shape())) {
      fail(name_, "the state must be {} for the input {}, but is {}", state_shape(x.shape()), x.shape(), state.shape());
    }
  }
  return advance(x, state, composite.dtype());
}

RecurrentResult<Tensor> StateSpaceLayer::advance(const Tensor& x, const Tensor& state, DType dtype) const {
  const DType state_dtype = complex_dtype(widened(dtype));
  const Tensor input = x.to(with_domain(state_dtype, is_complex(x.dtype())));
  const Tensor skipped = input * with_precision_of(input, skip_);
  const Tensor start = state.defined() ? state.to(state_dtype) : state;
  if (x.numel() == 0) {
    return {skipped.to(dtype), start.defined() ? start : zeros(state_shape(x.shape()), state_dtype, x.device())};
  }
  const bool is_real = !is_complex(dtype);
  if (x.dim() == 2) {
    const auto [output, last] = respond(input.unsqueeze(1), start.defined() ? start.unsqueeze(0) : start, is_real);
    return {(skipped + output.squeeze(1)).to(dtype), last.squeeze(0)};
  }
  const auto [output, last] = respond(input.transpose(0, time_dim(3)), start, is_real);
  return {(skipped + output.transpose(0, time_dim(3))).to(dtype), last};
}

}  // namespace argand::detail
