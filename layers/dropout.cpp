#include <argand/core/check.hpp>
#include <argand/core/unit_interval.hpp>
#include <argand/layers/dropout.hpp>
#include <argand/ops/dropout.hpp>

namespace argand {
namespace {

std::string checked_description(const std::string& layer, double p) {
  detail::require_unit_interval(layer, "p", p);
  return fmt::format("{}({})", layer, p);
}

}  // namespace

Dropout::Dropout(double p) : Module(checked_description("Dropout", p)), p_(p) {}

Tensor Dropout::forward(const Tensor& x) const { return dropout(x, p_, {.training = is_training()}); }

template <int Axes>
ChannelDropout<Axes>::ChannelDropout(double p)
    : Module(checked_description(fmt::format("Dropout{}d", Axes), p)), p_(p) {}

template <int Axes>
Tensor ChannelDropout<Axes>::forward(const Tensor& x) const {
  using Function = Tensor (*)(const Tensor&, double, const DropoutOptions&);
  return std::array<Function, 3>{dropout1d, dropout2d, dropout3d}[Axes - 1](x, p_, {.training = is_training()});
}

template class ChannelDropout<1>;
template class ChannelDropout<2>;
template class ChannelDropout<3>;

}  // namespace argand
