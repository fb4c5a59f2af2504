// Runs operations and their gradients on capsules, without the GIL. No call leaves anything behind for another.
#include <argand/core/capture.hpp>
#include <argand/core/dry_run.hpp>
#include <argand/core/memory.hpp>
#include <argand/kernels/runtime.hpp>
#include <argand/python/extension/call_scope.hpp>
#include <argand/python/extension/derivatives.hpp>
#include <argand/python/extension/dlpack.hpp>
#include <argand/python/extension/saved_tensors.hpp>
#include <argand/tensor/placeholder.hpp>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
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

/// The inverse of `layout_of`.
Tensor placeholder_from(std::string_view op, nb::handle layout, Device device) {
  const auto [shape, strides, dtype] =
      nb::cast<std::tuple<std::vector<int64_t>, std::vector<int64_t>, std::string_view>>(layout);
  if (shape.size() > Shape::max_rank) {
    fail(op, "a tensor may have {} dimensions, but one has {}", Shape::max_rank, shape.size());
  }
  const View view{nullptr, parse_dtype(dtype), device, Shape(shape), Shape(strides)};
  checked_count(op, view.shape);
  return placeholder(with_usual_strides(view));
}

/// A layout gives a placeholder on `device`.
Operand operand_from(std::string_view op, nb::handle source, Device device) {
  if (source.is_none()) return Tensor();
  if (nb::isinstance<nb::capsule>(source)) return from_capsule(op, source);
  if (nb::isinstance<nb::tuple>(source)) return placeholder_from(op, source, device);
  return number_from(op, source);
}

std::vector<Operand> operands_from(std::string_view op, const List& sources, Device device = {}) {
  std::vector<Operand> operands;
  operands.reserve(sources.size());
  for (const nb::handle source : sources) operands.push_back(operand_from(op, source, device));
  return operands;
}

template <class Convert>
List list_of(const std::vector<Tensor>& tensors, const Convert& convert) {
  List list;
  for (const Tensor& tensor : tensors) list.append(tensor.defined() ? nb::object(convert(tensor)) : nb::none());
  return list;
}

using Precision = std::optional<std::string_view>;

Invocation invocation_of(const Operation& operation, const List& sources, Precision autocast,
                         const std::vector<bool>& needs_gradient = {}, Device device = {}) {
  Invocation call{operation, operands_from(operation.name(), sources, device)};
  if (autocast) call.autocast = parse_dtype(*autocast);
  require_gradients(call, needs_gradient);
  return call;
}

std::vector<Tensor> results_of(const Invocation& call, const Settings& settings) {
  const Device device = device_of(tensors_among(call.operands));
  const CallScope call_scope(settings, device);
  std::vector<Tensor> results = evaluate(call);
  // A GPU reports an index out of range at the library's next read, and PyTorch's reads are not the library's.
  // A capture allows no wait, so its replays leave the report to a later call.
  if (!device.is_cpu() && may_have_indices(call) && capture_on(device) == nullptr) synchronize(device);
  return results;
}

List run(const Operation& operation, const List& sources, const Settings& settings, Precision autocast) {
  const Cleanup cleanup;
  return list_of(results_of(invocation_of(operation, sources, autocast), settings), to_result);
}

/// The results, the residuals, and the positions of the operands and results that the gradient reads.
using Outcome = std::tuple<List, List, std::vector<std::size_t>>;

Outcome forward(const Operation& operation, const List& sources, const Settings& settings, Precision autocast,
                const std::vector<bool>& needs_gradient) {
  const Cleanup cleanup;
  const Invocation call = invocation_of(operation, sources, autocast, needs_gradient);
  const std::vector<Tensor> results = results_of(call, settings);
  const SavedTensors saved(tensors_among(call.operands), results);
  return {list_of(results, to_result), list_of(saved.residuals(), to_bytes), saved.positions()};
}

Outcome infer(const Operation& operation, const List& sources, std::string_view device, Precision autocast,
              const std::vector<bool>& needs_gradient) {
  const DryRun dry_run;
  const Invocation call = invocation_of(operation, sources, autocast, needs_gradient, Device::parse(device));
  const std::vector<Tensor> results = evaluate(call);
  const SavedTensors saved(tensors_among(call.operands), results);
  const auto size_of = [](const Tensor& bytes) { return nb::int_(bytes.numel()); };
  return {list_of(results, layout_of), list_of(saved.residuals(), size_of), saved.positions()};
}

List backward(const Operation& operation, const List& sources, const std::optional<List>& saved_sources,
              const List& cotangent_sources, const Settings& settings, Precision autocast,
              const std::vector<bool>& needs_gradient, const std::vector<bool>& wanted) {
  const Cleanup cleanup;
  const std::string_view op = operation.name();
  const std::vector<Tensor> cotangents = tensors_among(operands_from(op, cotangent_sources));
  const Device device = device_of(cotangents);
  const Invocation call = invocation_of(operation, sources, autocast, needs_gradient, device);
  std::optional<std::vector<Tensor>> saved;
  if (saved_sources) saved = tensors_among(operands_from(op, *saved_sources));
  std::vector<Tensor> gradients;
  {
    const CallScope call_scope(settings, device);
    gradients = differentiate(call, saved, cotangents, wanted);
  }
  return list_of(gradients, to_result);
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

  nb::class_<Operation>(module, "Operation")
      .def("run", run, "operands"_a, "settings"_a, "autocast"_a.none(),
           "From capsules, numbers and None to results: capsules, on a GPU paired with the owner of the memory.")
      .def("forward", forward, "operands"_a, "settings"_a, "autocast"_a.none(), "needs_gradient"_a,
           "Gives the results, the residuals, and which of the operands and results the gradient reads.")
      .def("infer", infer, "operands"_a, "device"_a, "autocast"_a.none(), "needs_gradient"_a,
           "As forward, from layouts to the results' layouts and the residuals' sizes. It computes nothing.")
      .def("backward", backward, "operands"_a, "saved"_a.none(), "cotangents"_a, "settings"_a, "autocast"_a.none(),
           "needs_gradient"_a, "wanted"_a,
           "A result or None for each of `wanted`. `saved` has the results that the gradient reads, and then the "
           "residuals. With it, an operand that the gradient does not read may be a layout.");

  module.def(
      "memory_order",
      [](const std::vector<int64_t>& shape, const std::vector<int64_t>& strides) {
        const Shape order = memory_order(Shape(shape), Shape(strides));
        return std::vector(order.begin(), order.end());
      },
      "shape"_a, "strides"_a, "The dimensions from the outermost in memory to the innermost.");
  module.def("bytes_in_use", [] { return memory_stats().bytes_in_use; });
  module.def("bytes_cached", [] { return memory_stats().bytes_cached; });
  module.def("num_threads", num_threads);
  module.def("empty_cache", on_device<empty_cache>, "device"_a, "settings"_a);
  module.def("synchronize", on_device<synchronize>, "device"_a, "settings"_a);
}

}  // namespace argand::python
