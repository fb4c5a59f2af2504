#include <argand/layers/activation.hpp>
#include <argand/layers/description.hpp>
#include <argand/ops/activation.hpp>
#include <argand/ops/complex.hpp>
#include <argand/tensor/creation.hpp>

namespace argand {

Tensor ReLU::forward(const Tensor& x) const { return relu(x); }
Tensor CReLU::forward(const Tensor& x) const { return crelu(x); }
Tensor Abs::forward(const Tensor& x) const { return abs(x); }

ModReLU::ModReLU(int64_t channels, const Options& options)
    : Module(detail::Description("ModReLU").argument(channels).text()) {
  if (channels < 1) detail::fail("ModReLU", "the channel count must be positive, but is {}", channels);
  bias_ = register_parameter("bias", zeros({channels}, real_dtype(options.dtype), options.device));
}

Tensor ModReLU::forward(const Tensor& x) const { return modrelu(x, bias_); }

}  // namespace argand
