// Runs operations and their gradients on capsules, without the GIL.
#include <argand/core/capture.hpp>
#include <argand/core/memory.hpp>
#include <argand/kernels/runtime.hpp>
#include <argand/python/extension/call_scope.hpp>
#include <argand/python/extension/dlpack.hpp>
#include <argand/python/extension/operation.hpp>
#include <argand/python/extension/tape.hpp>
#include <argand/tensor/autocast.hpp>

#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

namespace argand::python {

using namespace detail;
using namespace nb::literals;

namespace {

using List = nb::typed<nb::list, nb::any>;

/// As a call's first variable, it gives back the GPU memory that all the others have held.
struct Cleanup {
  Cleanup() = default;
  Cleanup(const Cleanup&) = delete;
  Cleanup& operator=(const Cleanup&) = delete;
  ~Cleanup() { drop_freed_blocks(); }
};

/// The first GPU that any of them is on, or else `otherwise`.
Device device_of(const std::vector<Tensor>& tensors, Device otherwise = {}) {
  const auto on_gpu = std::ranges::find_if(tensors, [](const Tensor& x) { return !view_of(x).device.is_cpu(); });
  return on_gpu != tensors.end() ? on_gpu->device() : otherwise;
}

Operand operand_from(std::string_view op, nb::handle source) {
  if (source.is_none()) return Tensor();
  if (nb::isinstance<nb::capsule>(source)) return from_capsule(op, source);
  if (nb::isinstance<nb::bool_>(source)) return nb::cast<bool>(source);
  if (nb::isinstance<nb::float_>(source)) return nb::cast<double>(source);
  if (!nb::isinstance<nb::int_>(source)) return nb::cast<std::complex<double>>(source);
  if (int64_t integer = 0; nb::try_cast(source, integer)) return integer;
  fail(op, "an integer must fit in 64 bits, but one is {}", nb::str(source).c_str());
}

/// A number gives an undefined tensor.
std::vector<Tensor> tensors_among(const std::vector<Operand>& operands) {
  std::vector<Tensor> tensors;
  tensors.reserve(operands.size());
  for (const Operand& operand : operands) tensors.push_back(operand.tensor());
  return tensors;
}

std::vector<Operand> operands_from(std::string_view op, const List& sources) {
  std::vector<Operand> operands;
  operands.reserve(sources.size());
  for (const nb::handle source : sources) operands.push_back(operand_from(op, source));
  return operands;
}

List results_of(const std::vector<Tensor>& tensors) {
  List results;
  for (const Tensor& tensor : tensors) results.append(tensor.defined() ? to_result(tensor) : nb::object(nb::none()));
  return results;
}

/// PyTorch may write to a result, and would not know that this changes an input or another of its elements.
bool needs_own_memory(const Tensor& output, const std::vector<Tensor>& inputs) {
  const View& view = view_of(output);
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (view.strides[dim] == 0 && view.shape[dim] > 1) return true;
  }
  return std::ranges::any_of(inputs, [&](const Tensor& input) {
    return input.defined() && TensorImpl::of(input)->storage == TensorImpl::of(output)->storage;
  });
}

/// An integer tensor that the function writes to is a counter, and not an index.
bool may_have_indices(const table::Function& function, const std::vector<Tensor>& inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto writes_it = [i](const table::Parameter& parameter) {
      return parameter.is_written && parameter.index == i;
    };
    const DType dtype = view_of(inputs[i]).dtype;
    if ((dtype == i32 || dtype == i64) && std::ranges::none_of(function.parameters, writes_it)) return true;
  }
  return false;
}

std::vector<Tensor> outputs_of(const Operation& operation, const std::vector<Operand>& operands,
                               const std::vector<Tensor>& inputs, const Settings& settings,
                               std::optional<std::string_view> autocast) {
  const Device device = device_of(inputs);
  const CallScope call_scope(settings, device);
  const Autocast scope(autocast ? parse_dtype(*autocast) : f32, {.enabled = autocast.has_value()});
  const Generator* generator = operation.generator ? &*operation.generator : nullptr;
  std::vector<Tensor> outputs = (*operation.function)({operands, operation.options, generator});
  // A last result that was not asked for, such as attention's weights, is left out.
  if (!outputs.back().defined()) outputs.pop_back();
  for (Tensor& output : outputs) {
    if (needs_own_memory(output, inputs)) output = output.clone();
  }
  // A GPU reports an index out of range at the library's next read, and PyTorch's reads are not the library's.
  // A capture allows no wait, so its replays leave the report to a later call.
  if (!device.is_cpu() && may_have_indices(*operation.function, inputs) && capture_on(device) == nullptr) {
    synchronize(device);
  }
  return outputs;
}

List run(const Operation& operation, const List& sources, const Settings& settings,
         std::optional<std::string_view> autocast) {
  const Cleanup cleanup;
  const std::vector<Operand> operands = operands_from(operation.name(), sources);
  return results_of(outputs_of(operation, operands, tensors_among(operands), settings, autocast));
}

std::tuple<List, std::unique_ptr<Tape>, List> record(const Operation& operation, const List& sources,
                                                     const Settings& settings, std::optional<std::string_view> autocast,
                                                     const std::vector<bool>& needs_gradient) {
  const Cleanup cleanup;
  const std::vector<Operand> operands = operands_from(operation.name(), sources);
  const std::vector<Tensor> inputs = tensors_among(operands);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (needs_gradient.at(i)) inputs[i].requires_grad_();
  }
  const std::vector<Tensor> outputs = outputs_of(operation, operands, inputs, settings, autocast);
  std::vector<Tape::Kept> kept;
  auto tape = std::make_unique<Tape>(operation.name(), inputs, outputs, kept);
  List saved;
  for (const auto& [position, tensor] : kept) saved.append(position < 0 ? to_result(tensor) : nb::cast(position));
  return {results_of(outputs), std::move(tape), std::move(saved)};
}

List backward(Tape& tape, const List& saved, const List& output_gradients, const Settings& settings) {
  const Cleanup cleanup;
  const std::vector<Tensor> kept = tensors_among(operands_from(tape.op(), saved));
  const std::vector<Tensor> cotangents = tensors_among(operands_from(tape.op(), output_gradients));
  std::vector<Tensor> gradients;
  {
    const CallScope call_scope(settings, device_of(cotangents, device_of(kept)));
    gradients = tape.backward(kept, cotangents);
  }
  return results_of(gradients);
}

template <void (*Action)(Device)>
void on_device(std::string_view name, const Settings& settings) {
  const Cleanup cleanup;
  const Device device = Device::parse(name);
  const CallScope call_scope(settings, device);
  Action(device);
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const TypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const PythonMemoryError& error) {
    error.raised->restore();
  } catch (const MemoryError& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  } catch (const Error& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  }
}

}  // namespace

void define_bridge(nb::module_& module) {
  nb::register_exception_translator(translate);

  nb::class_<Settings>(module, "Settings")
      .def(nb::init<int, std::uintptr_t, bool, bool, nb::object>(), "threads"_a, "stream"_a = 0,
           "deterministic"_a = false, "tf32"_a = false, "allocate"_a = nb::none());

  nb::class_<Tape>(module, "Tape")
      .def_prop_ro("name", &Tape::op)
      .def("backward", backward, "saved"_a, "cotangents"_a, "settings"_a, "A result or None for each operand.");

  nb::class_<Operation>(module, "Operation")
      .def_prop_ro("name", &Operation::name)
      .def("__repr__", &Operation::name)  // a trace compares these
      .def("run", run, "operands"_a, "settings"_a, "autocast"_a.none(),
           "From capsules, numbers and None to results: capsules, on a GPU paired with the owner of the memory.")
      .def("record", record, "operands"_a, "settings"_a, "autocast"_a.none(), "needs_gradient"_a,
           "Also gives a tape and what to save for it: results, and positions among the operands and outputs.");

  module.def("bytes_in_use", [] { return memory_stats().bytes_in_use; });
  module.def("bytes_cached", [] { return memory_stats().bytes_cached; });
  module.def("num_threads", num_threads);
  module.def("empty_cache", on_device<empty_cache>, "device"_a, "settings"_a);
  module.def("synchronize", on_device<synchronize>, "device"_a, "settings"_a);
}

}  // namespace argand::python
