#pragma once

#include <argand/tensor/tensor.hpp>

#include <nanobind/nanobind.h>

#include <optional>

namespace argand::python {

namespace nb = nanobind;

/// PyTorch's state and its ordinary tensors on the CPU, which are reached only through its Python objects.
class PlainTensors {
 public:
  /// `usual_keys` are the dispatch keys that are always on.
  PlainTensors(nb::handle torch, std::uint64_t usual_keys);

  /// Whether a dispatch mode, a transform, a tracer or forward mode is at work, as _operators/observers.py asks too.
  bool is_observed() const;
  /// Whether autocast, a function mode or the profiler is.
  bool is_intercepted() const;
  bool is_grad_enabled() const;
  int thread_count() const;

  /// Whether it is a Tensor or a Parameter, and not a subclass.
  bool is_tensor(nb::handle x) const { return x.type().is(tensor_) || is_parameter(x); }
  bool is_parameter(nb::handle x) const { return x.type().is(parameter_); }
  bool requires_grad(nb::handle x) const;
  /// Whether it is a strided tensor on the CPU whose memory holds its values.
  bool is_plain(nb::handle x) const;
  /// Autograd's cotangents are often lazy conjugates.
  nb::object without_lazy_conjugate(nb::handle x) const;

  /// Gives nothing for a plain tensor that needs more care, or an error with more words, than it would get here.
  std::optional<Tensor> borrow(std::string_view op, nb::handle x, bool may_be_bytes = false) const;
  nb::object adopt(nb::handle capsule) const { return from_dlpack_(capsule); }

 private:
  static nb::object interned(const char* name) { return nb::steal(PyUnicode_InternFromString(name)); }

  nb::object tensor_, parameter_, strided_, bool_, complex64_, forward_ad_, profiler_;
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
  nb::object resolve_conj_ = interned("resolve_conj");
  nb::object dtype_ = interned("dtype");
};

}  // namespace argand::python
