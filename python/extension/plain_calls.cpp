// The shortest way for the commonest calls: on ordinary tensors on the CPU, which nothing but autograd follows. In
// Python, the checks and the exchange of the tensors take many times as long as a small kernel does. Each method gives
// None for anything else, which the package's general code then serves.
#include <argand/python/extension/call_scope.hpp>
#include <argand/python/extension/derivatives.hpp>
#include <argand/python/extension/dlpack.hpp>
#include <argand/python/extension/plain_tensors.hpp>
#include <argand/python/extension/saved_tensors.hpp>
#include <argand/tensor/placeholder.hpp>

#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <map>

namespace argand::python {

using namespace detail;
using namespace nb::literals;

namespace {

using Tuple = nb::typed<nb::tuple, nb::any, nb::ellipsis>;

/// What a backward pass must know of a call besides its saved tensors. It holds no memory of any result.
struct CallRecord {
  /// The same for the general code: the options, the operands with layouts for the tensors, the positions that the
  /// gradient reads, the layouts of the results among those, and the parameters that it does not read.
  nb::object describe() const {
    nb::list described;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      described.append(operands[i].tensor().defined() ? layout_of(operands[i].tensor()) : nb::object(numbers[i]));
    }
    nb::list layouts;
    for (const Tensor& result : read_results) layouts.append(layout_of(result));
    return nb::make_tuple(python_name(*operation.function).c_str(), options, described, positions, layouts, parameters);
  }

  Operation operation;
  nb::list options{};
  /// The tensors among these and `read_results` are placeholders.
  std::vector<Operand> operands{};
  /// It has None for each tensor.
  nb::list numbers{};
  std::vector<bool> needs_gradient{};
  std::vector<std::size_t> positions{};
  std::vector<Tensor> read_results{};
  nb::dict parameters{};
};

/// A copy that the caller cannot change before the backward pass. It is null unless the option is of a usual type.
nb::object snapshot_of(nb::handle option) {
  PyObject* const object = option.ptr();
  if (option.is_none() || PyLong_Check(object) || PyFloat_Check(object) || PyUnicode_Check(object)) {
    return nb::borrow(option);
  }
  if (!PyTuple_Check(object) && !PyList_Check(object)) return {};
  nb::tuple copy(option);
  return std::all_of(copy.begin(), copy.end(), [](nb::handle x) { return PyLong_Check(x.ptr()); }) ? std::move(copy)
                                                                                                   : nb::object();
}

class PlainCalls {
 public:
  PlainCalls(nb::handle torch, std::uint64_t usual_keys) : torch_(torch, usual_keys) {
    for (const table::Table* part : {&table::public_functions(), &private_functions()}) {
      for (const table::Function& function : part->functions()) functions_[python_name(function)] = &function;
    }
  }

  /// Gives the results, or True if autograd must record the call. `row_major` spares a caller who needs that order the
  /// copy by PyTorch, which costs more.
  nb::object run(std::string_view key, const Tuple& options, const Tuple& sources, bool row_major) const {
    const auto is_plain = [&](nb::handle x) {
      return x.is_none() || PyFloat_CheckExact(x.ptr()) || PyLong_CheckExact(x.ptr()) || torch_.is_plain(x);
    };
    if (torch_.is_observed() || torch_.is_intercepted() || !std::all_of(sources.begin(), sources.end(), is_plain)) {
      return nb::none();
    }
    const table::Function& function = function_named(key);
    if (torch_.is_grad_enabled() &&
        std::any_of(sources.begin(), sources.end(), [&](nb::handle x) { return torch_.requires_grad(x); })) {
      return function.has_value_dependent_shape ? nb::none() : nb::object(nb::bool_(true));
    }
    const Operation operation = operation_from(function, options);
    const std::optional<Invocation> call = invocation_of(operation, sources);
    if (!call) return nb::none();
    nb::list results;
    for (const Tensor& result : results_of(*call, row_major)) results.append(torch_.adopt(to_result(result)));
    return results;
  }

  /// For a call that `run` has found plain. It gives the results, the record, the list for `save_for_backward`, and the
  /// positions in that list which need a link to their operand. The list has an entry for each operand, then the
  /// results that the gradient reads, and then the residuals.
  nb::object forward(std::string_view key, const Tuple& options, const Tuple& sources) const {
    CallRecord record{operation_from(function_named(key), options)};
    for (const nb::handle option : options) {
      const nb::object snapshot = snapshot_of(option);
      if (!snapshot.is_valid()) return nb::none();
      record.options.append(snapshot);
    }
    const std::optional<Invocation> call = invocation_of(record.operation, sources);
    if (!call) return nb::none();
    for (const nb::handle source : sources) record.needs_gradient.push_back(torch_.requires_grad(source));
    require_gradients(*call, record.needs_gradient);
    const std::vector<Tensor> computed = results_of(*call, false);
    const SavedTensors read(tensors_among(call->operands), computed);
    record.positions = read.positions();

    nb::list results;
    nb::list saved;
    nb::list unlinked;
    for (const Tensor& result : computed) results.append(torch_.adopt(to_result(result)));
    const std::size_t count = sources.size();
    for (std::size_t i = 0; i < count; ++i) {
      const nb::handle source = sources[i];
      const Tensor& tensor = call->operands[i].tensor();
      const bool is_read = std::ranges::binary_search(record.positions, i);
      record.operands.push_back(tensor.defined() ? placeholder(view_of(tensor)) : call->operands[i]);
      record.numbers.append(tensor.defined() ? nb::none() : source);
      saved.append(is_read ? source : nb::none());
      if (is_read || !record.needs_gradient[i]) continue;
      if (torch_.is_parameter(source)) {
        record.parameters[nb::int_(i)] = source;
      } else {
        unlinked.append(i);
      }
    }
    for (const std::size_t position : record.positions) {
      if (position < count) continue;
      saved.append(results[position - count]);
      record.read_results.push_back(placeholder(view_of(computed[position - count])));
    }
    for (const Tensor& residual : read.residuals()) saved.append(torch_.adopt(to_bytes(residual)));
    return nb::make_tuple(nb::tuple(results), std::move(record), saved, unlinked);
  }

  /// Gives two Nones for the key and the options, and then a gradient or None for each operand.
  nb::object backward(const CallRecord& record, const Tuple& saved_sources, const Tuple& cotangent_sources) const {
    if (torch_.is_grad_enabled() || torch_.is_observed()) return nb::none();
    const std::string_view op = record.operation.name();
    const std::size_t count = record.operands.size();
    bool is_plain = true;
    // A hook may have changed the layout of a saved tensor.
    const auto borrow = [&](nb::handle source, const Tensor& layout, bool may_be_bytes) {
      std::optional<Tensor> tensor = torch_.is_plain(source) ? torch_.borrow(op, source, may_be_bytes) : std::nullopt;
      is_plain = is_plain && tensor && (!layout.defined() || are_laid_out_alike(view_of(*tensor), view_of(layout)));
      return std::move(tensor).value_or(Tensor());
    };

    Invocation call{record.operation, record.operands};
    for (std::size_t i = 0; i < count; ++i) {
      // Other threads may be using the record's placeholders.
      const Tensor& layout = record.operands[i].tensor();
      if (!layout.defined()) continue;
      const bool is_read = std::ranges::binary_search(record.positions, i);
      call.operands[i] = is_read ? borrow(saved_sources[i], layout, false) : placeholder(view_of(layout));
    }
    std::optional<std::vector<Tensor>> saved(std::in_place);
    for (std::size_t i = 0; count + i < saved_sources.size(); ++i) {
      const bool is_result = i < record.read_results.size();
      saved->push_back(borrow(saved_sources[count + i], is_result ? record.read_results[i] : Tensor(), !is_result));
    }
    std::vector<Tensor> cotangents;
    for (const nb::handle source : cotangent_sources) {
      cotangents.push_back(source.is_none() ? Tensor() : borrow(torch_.without_lazy_conjugate(source), {}, false));
    }
    if (!is_plain) return nb::none();

    require_gradients(call, record.needs_gradient);
    std::vector<Tensor> gradients;
    {
      const CallScope scope({.threads = torch_.thread_count()}, Device::cpu());
      gradients = differentiate(call, saved, cotangents, record.needs_gradient);
    }
    nb::list list;
    for (int i = 0; i < 2; ++i) list.append(nb::none());
    for (const Tensor& gradient : gradients) {
      list.append(gradient.defined() ? torch_.adopt(to_result(gradient)) : nb::none());
    }
    return nb::tuple(list);
  }

 private:
  const table::Function& function_named(std::string_view key) const {
    const auto found = functions_.find(key);
    if (found == functions_.end()) fail(key, "the table has no such function");
    return *found->second;
  }

  std::optional<Invocation> invocation_of(const Operation& operation, const Tuple& sources) const {
    Invocation call{operation, {}};
    call.operands.reserve(sources.size());
    for (const nb::handle source : sources) {
      if (!torch_.is_tensor(source)) {
        call.operands.push_back(source.is_none() ? Operand(Tensor()) : number_from(operation.name(), source));
      } else if (std::optional<Tensor> tensor = torch_.borrow(operation.name(), source)) {
        call.operands.emplace_back(std::move(*tensor));
      } else {
        return std::nullopt;
      }
    }
    return call;
  }

  std::vector<Tensor> results_of(const Invocation& call, bool row_major) const {
    const CallScope scope({.threads = torch_.thread_count()}, Device::cpu());
    std::vector<Tensor> results = evaluate(call);
    if (row_major) results.front() = results.front().contiguous();
    return results;
  }

  PlainTensors torch_;
  std::map<std::string, const table::Function*, std::less<>> functions_;
};

}  // namespace

void define_plain_calls(nb::module_& module) {
  nb::class_<CallRecord>(module, "CallRecord").def("describe", &CallRecord::describe);
  nb::class_<PlainCalls>(module, "PlainCalls")
      .def(nb::init<nb::handle, std::uint64_t>(), "torch"_a, "usual_keys"_a)
      .def("run", &PlainCalls::run, "key"_a, "options"_a, "operands"_a, "row_major"_a)
      .def("forward", &PlainCalls::forward, "key"_a, "options"_a, "operands"_a)
      .def("backward", &PlainCalls::backward, "record"_a, "saved"_a, "cotangents"_a);
}

}  // namespace argand::python
