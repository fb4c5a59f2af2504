// The shortest way for the commonest call: on ordinary tensors on the CPU, which nothing but autograd follows. In
// Python, the checks and the exchange of the tensors take several times as long as a small kernel does.
#include <argand/python/extension/call_scope.hpp>
#include <argand/python/extension/dlpack.hpp>
#include <argand/python/extension/evaluation.hpp>
#include <argand/python/extension/saved_tensors.hpp>

#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <map>

namespace argand::python {

using namespace nb::literals;

namespace {

using Tuple = nb::typed<nb::tuple, nb::any, nb::ellipsis>;

nb::object interned(const char* name) { return nb::steal(PyUnicode_InternFromString(name)); }

class PlainCalls {
 public:
  /// It learns of PyTorch only through its Python objects. `usual_keys` are the dispatch keys that are always on.
  PlainCalls(nb::handle torch, std::uint64_t usual_keys)
      : tensor_(torch.attr("Tensor")),
        parameter_(torch.attr("nn").attr("Parameter")),
        strided_(torch.attr("strided")),
        bool_(torch.attr("bool")),
        forward_ad_(torch.attr("autograd").attr("forward_ad")),
        profiler_(torch.attr("autograd").attr("profiler")),
        included_keys_(torch.attr("_C").attr("_dispatch_tls_local_include_set")),
        has_function_mode_(torch.attr("_C").attr("_is_torch_function_mode_enabled")),
        has_autocast_(torch.attr("_C").attr("_is_any_autocast_enabled")),
        is_grad_enabled_(torch.attr("is_grad_enabled")),
        get_num_threads_(torch.attr("get_num_threads")),
        to_dlpack_(torch.attr("_C").attr("_to_dlpack")),
        from_dlpack_(torch.attr("_C").attr("_from_dlpack")),
        usual_keys_(usual_keys) {
    for (const table::Table* part : {&table::public_functions(), &private_functions()}) {
      for (const table::Function& function : part->functions()) functions_[python_name(function)] = &function;
    }
  }

  /// Gives the results; or True if the call is plain but autograd must record it; or None if it is not plain.
  /// `row_major` spares a caller who needs that order the copy by PyTorch, which costs more.
  nb::object run(std::string_view key, const Tuple& options, const Tuple& sources, bool row_major) const {
    if (!is_unobserved() || !std::all_of(sources.begin(), sources.end(), [&](nb::handle x) { return is_plain(x); })) {
      return nb::none();
    }
    if (is_true(is_grad_enabled_())) {
      for (const nb::handle source : sources) {
        if (is_tensor(source) && is_true(nb::getattr(source, requires_grad_))) return nb::bool_(true);
      }
    }
    const Operation operation = operation_from(*function_named(key), options);
    const std::optional<Invocation> call = invocation_of(operation, sources);
    return call ? nb::object(adopted(results_of(*call, row_major), to_result)) : nb::none();
  }

  /// Does what Operation.forward does for a call that `run` has found plain, or else gives None.
  nb::object forward(std::string_view key, const Tuple& options, const Tuple& sources,
                     const std::vector<bool>& needs_gradient) const {
    const Operation operation = operation_from(*function_named(key), options);
    const std::optional<Invocation> call = invocation_of(operation, sources);
    if (!call) return nb::none();
    require_gradients(*call, needs_gradient);
    const std::vector<Tensor> results = results_of(*call);
    const SavedTensors saved(tensors_among(call->operands), results);
    return nb::make_tuple(adopted(results, to_result), adopted(saved.residuals(), to_bytes), saved.positions());
  }

 private:
  static bool is_true(nb::handle value) { return value.ptr() == Py_True; }
  bool is_tensor(nb::handle x) const { return x.type().is(tensor_) || x.type().is(parameter_); }

  /// The same as in _operators/observers.py and _bridge.py, and also without autocast.
  bool is_unobserved() const {
    return (nb::cast<std::uint64_t>(included_keys_().attr(raw_repr_)()) & ~usual_keys_) == 0 &&
           nb::cast<int>(nb::getattr(forward_ad_, current_level_)) < 0 && !is_true(has_function_mode_()) &&
           !is_true(has_autocast_()) && !is_true(nb::getattr(profiler_, is_profiling_));
  }

  bool is_plain(nb::handle x) const {
    if (!is_tensor(x)) return x.is_none() || PyFloat_CheckExact(x.ptr()) || PyLong_CheckExact(x.ptr());
    return is_true(nb::getattr(x, is_cpu_)) && nb::getattr(x, layout_).is(strided_) &&
           !is_true(nb::getattr(x, is_nested_)) && !is_true(x.attr(is_conj_)()) && !is_true(x.attr(is_neg_)());
  }

  const table::Function* function_named(std::string_view key) const {
    const auto found = functions_.find(key);
    if (found == functions_.end()) detail::fail(key, "the table has no such function");
    return found->second;
  }

  /// Gives nothing for an operand that needs more care, or an error with more words, than it would get here.
  std::optional<Invocation> invocation_of(const Operation& operation, const nb::tuple& sources) const {
    Invocation call{operation, {}};
    call.operands.reserve(sources.size());
    try {
      for (const nb::handle source : sources) {
        if (!is_tensor(source)) {
          call.operands.push_back(source.is_none() ? Operand(Tensor()) : number_from(operation.name(), source));
          continue;
        }
        Tensor tensor = from_capsule(operation.name(), to_dlpack_(source));
        // These may stand for unsigned integers. PyTorch's own complex bfloat16 would also need a view on the way back.
        const DType dtype = tensor.dtype();
        if (dtype == bf16 || dtype == cbf16 || (dtype == boolean && !nb::getattr(source, dtype_).is(bool_))) return {};
        call.operands.emplace_back(std::move(tensor));
      }
    } catch (const nb::python_error&) {
      return {};
    } catch (const Error&) {
      return {};
    }
    return call;
  }

  std::vector<Tensor> results_of(const Invocation& call, bool row_major = false) const {
    const CallScope scope({.threads = nb::cast<int>(get_num_threads_())}, Device::cpu());
    std::vector<Tensor> results = evaluate(call);
    if (row_major) results.front() = results.front().contiguous();
    return results;
  }

  nb::list adopted(const std::vector<Tensor>& tensors, nb::object (*capsule_of)(const Tensor&)) const {
    nb::list list;
    for (const Tensor& tensor : tensors) list.append(from_dlpack_(capsule_of(tensor)));
    return list;
  }

  nb::object tensor_, parameter_, strided_, bool_, forward_ad_, profiler_;
  nb::object included_keys_, has_function_mode_, has_autocast_, is_grad_enabled_, get_num_threads_;
  nb::object to_dlpack_, from_dlpack_;
  std::uint64_t usual_keys_;
  nb::object raw_repr_ = interned("raw_repr");
  nb::object current_level_ = interned("_current_level");
  nb::object is_profiling_ = interned("_is_profiler_enabled");
  nb::object requires_grad_ = interned("requires_grad");
  nb::object is_cpu_ = interned("is_cpu");
  nb::object layout_ = interned("layout");
  nb::object is_nested_ = interned("is_nested");
  nb::object is_conj_ = interned("is_conj");
  nb::object is_neg_ = interned("is_neg");
  nb::object dtype_ = interned("dtype");
  std::map<std::string, const table::Function*, std::less<>> functions_;
};

}  // namespace

void define_plain_calls(nb::module_& module) {
  nb::class_<PlainCalls>(module, "PlainCalls")
      .def(nb::init<nb::handle, std::uint64_t>(), "torch"_a, "usual_keys"_a)
      .def("run", &PlainCalls::run, "key"_a, "options"_a, "operands"_a, "row_major"_a)
      .def("forward", &PlainCalls::forward, "key"_a, "options"_a, "operands"_a, "needs_gradient"_a);
}

}  // namespace argand::python
