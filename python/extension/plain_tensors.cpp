#include <argand/core/error.hpp>
#include <argand/python/extension/dlpack.hpp>
#include <argand/python/extension/plain_tensors.hpp>

namespace argand::python {
namespace {

bool is_true(nb::handle value) { return value.ptr() == Py_True; }

}  // namespace

PlainTensors::PlainTensors(nb::handle torch, std::uint64_t usual_keys)
    : tensor_(torch.attr("Tensor")),
      parameter_(torch.attr("nn").attr("Parameter")),
      strided_(torch.attr("strided")),
      bool_(torch.attr("bool")),
      complex64_(torch.attr("complex64")),
      forward_ad_(torch.attr("autograd").attr("forward_ad")),
      profiler_(torch.attr("autograd").attr("profiler")),
      included_keys_(torch.attr("_C").attr("_dispatch_tls_local_include_set")),
      has_function_mode_(torch.attr("_C").attr("_is_torch_function_mode_enabled")),
      has_autocast_(torch.attr("_C").attr("_is_any_autocast_enabled")),
      is_grad_enabled_(torch.attr("is_grad_enabled")),
      get_num_threads_(torch.attr("get_num_threads")),
      to_dlpack_(torch.attr("_C").attr("_to_dlpack")),
      from_dlpack_(torch.attr("_C").attr("_from_dlpack")),
      usual_keys_(usual_keys) {}

bool PlainTensors::is_observed() const {
  return (nb::cast<std::uint64_t>(included_keys_().attr(raw_repr_)()) & ~usual_keys_) != 0 ||
         nb::cast<int>(nb::getattr(forward_ad_, current_level_)) >= 0;
}

bool PlainTensors::is_intercepted() const {
  return is_true(has_function_mode_()) || is_true(has_autocast_()) || is_true(nb::getattr(profiler_, is_profiling_));
}

bool PlainTensors::is_grad_enabled() const { return is_true(is_grad_enabled_()); }
int PlainTensors::thread_count() const { return nb::cast<int>(get_num_threads_()); }
bool PlainTensors::requires_grad(nb::handle x) const { return is_tensor(x) && is_true(nb::getattr(x, requires_grad_)); }

bool PlainTensors::is_plain(nb::handle x) const {
  return is_tensor(x) && is_true(nb::getattr(x, is_cpu_)) && nb::getattr(x, layout_).is(strided_) &&
         !is_true(nb::getattr(x, is_nested_)) && !is_true(x.attr(is_conj_)()) && !is_true(x.attr(is_neg_)());
}

nb::object PlainTensors::without_lazy_conjugate(nb::handle x) const {
  const bool is_lazy = is_tensor(x) && is_true(x.attr(is_conj_)()) && nb::getattr(x, dtype_).is(complex64_);
  return is_lazy ? x.attr(resolve_conj_)() : nb::borrow(x);
}

std::optional<Tensor> PlainTensors::borrow(std::string_view op, nb::handle x, bool may_be_bytes) const {
  try {
    Tensor tensor = from_capsule(op, to_dlpack_(x));
    // Two of these may stand for unsigned integers, and bfloat16 may give a complex result that DLPack lacks.
    const DType dtype = tensor.dtype();
    const bool is_bytes = dtype == boolean && !may_be_bytes && !nb::getattr(x, dtype_).is(bool_);
    if (dtype == bf16 || dtype == cbf16 || is_bytes) return std::nullopt;
    return tensor;
  } catch (const nb::python_error&) {
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace argand::python
