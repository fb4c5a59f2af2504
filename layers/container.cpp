#include <argand/core/precision.hpp>
#include <argand/layers/decibel_chain.hpp>
#include <argand/layers/module_list.hpp>
#include <argand/layers/sequential.hpp>
#include <argand/layers/spectrogram.hpp>
#include <argand/tensor/autocast.hpp>
#include <argand/tensor/impl.hpp>

namespace argand::detail {
namespace {

/// Whether the module is one of these layers, or a Sequential without parameters that holds one.
template <class... Layers>
bool holds(const Module& module) {
  if (((dynamic_cast<const Layers*>(&module) != nullptr) || ...)) return true;
  const auto* nested = dynamic_cast<const Sequential*>(&module);
  for (int64_t i = 0; nested != nullptr && i < nested->size(); ++i) {
    if (holds<Layers...>((*nested)[i])) return module.parameters().empty();
  }
  return false;
}

}  // namespace

std::optional<int64_t> end_of_decibel_chain(const Container& list, int64_t first, DType input) {
  if (!is_16_bit(input) || autocast_precision() || !holds<Spectrogram, MelSpectrogram>(list[first])) return {};
  for (int64_t i = first + 1; i < list.size(); ++i) {
    if (holds<AmplitudeToDB>(list[i])) return i;
    if (!list[i].parameters().empty()) break;
  }
  return {};
}

Tensor Container::run_in_turn(const Tensor& x) const {
  Tensor y = x;
  for (int64_t i = 0; i < size();) {
    const DType dtype = view_of(y).dtype;
    const std::optional<int64_t> last = end_of_decibel_chain(*this, i, dtype);
    if (last) y = y.to(widened(dtype));
    for (const int64_t end = last.value_or(i); i <= end; ++i) y = child(i)(y);
    if (last) y = y.to(with_domain(dtype, is_complex(y.dtype())));
  }
  return y;
}

}  // namespace argand::detail

argand::Tensor argand::ModuleList::forward(const Tensor& /*x*/) const {
  detail::fail<TypeError>("ModuleList", "a list cannot be called; call its modules in a loop, or use Sequential");
}
