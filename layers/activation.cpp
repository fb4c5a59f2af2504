#include <argand/layers/activation.hpp>
#include <argand/layers/description.hpp>
#include <argand/tensor/creation.hpp>
#include <argand/tensor/impl.hpp>

namespace argand {

using namespace detail;

namespace {

std::string with_argument(std::string_view layer, int64_t argument) {
  return Description(layer).argument(argument).text();
}

Tensor initial_slopes(std::string_view layer, int64_t count, const PReLUOptions& options) {
  if (count < 1) fail(layer, "num_parameters must be positive, but is {}", count);
  require_floating(layer, options.dtype);
  return full({count}, options.init, real_dtype(options.dtype), options.device);
}

}  // namespace

std::string detail::describe_numbers(std::string_view layer, const std::vector<ShownNumber>& numbers) {
  Description description(layer);
  for (const auto& [name, value, default_value] : numbers) {
    description.option(name, fmt::format("{}", value), fmt::format("{}", default_value));
  }
  return description.text();
}

std::string detail::describe_gelu(std::string_view layer, const GELUOptions& options) {
  const bool uses_tanh = options.approximate == GELUApproximation::tanh;
  return Description(layer).option("approximate", uses_tanh ? "tanh" : "", "").text();
}

Softmax::Softmax(int64_t dim) : Module(with_argument("Softmax", dim)), dim_(dim) {}
LogSoftmax::LogSoftmax(int64_t dim) : Module(with_argument("LogSoftmax", dim)), dim_(dim) {}

PReLU::PReLU(int64_t num_parameters, const Options& options)
    : Activation(with_argument("PReLU", num_parameters)),
      weight_(register_parameter("weight", initial_slopes("PReLU", num_parameters, options))) {}

CPReLU::CPReLU(int64_t num_parameters, const Options& options)
    : Activation(with_argument("CPReLU", num_parameters)),
      weight_(register_parameter("weight", initial_slopes("CPReLU", num_parameters, options))) {}

ModReLU::ModReLU(int64_t channels, const Options& options) : Activation(with_argument("ModReLU", channels)) {
  if (channels < 1) fail("ModReLU", "the channel count must be positive, but is {}", channels);
  require_floating("ModReLU", options.dtype);
  bias_ = register_parameter("bias", zeros({channels}, real_dtype(options.dtype), options.device));
}

}  // namespace argand
