#pragma once

#include <argand/core/handle.hpp>
#include <argand/layers/module_interface.hpp>
#include <argand/tensor/tensor.hpp>

#include <concepts>
#include <iosfwd>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace argand {

/// How many time steps before and after its own an output depends on.
struct ReceptiveField {
  int64_t past = 0;
  int64_t future = 0;
};

struct LoadStateDictOptions {
  detail::ByName by_name{};
  /// If false, the dictionary may lack some of the module's names, and may have others.
  bool strict = true;
};

/// The names that a load which is not strict has skipped.
struct IncompatibleKeys {
  std::vector<std::string> missing_keys;
  std::vector<std::string> unexpected_keys;
};

/// The base class of every layer. A module is a handle: copies share their parameters, children and mode, and `clone`
/// makes an independent one. Several threads may run `forward` at once.
///
/// A module with one input and one result overrides `Tensor forward(const Tensor& x) const`. Any other declares the
/// `forward` that it needs, and adds this line if it is to be called like a function:
///
///   auto operator()(const auto&... inputs) const { return forward(inputs...); }
///
/// C++ does not let an override change its result type. So to return several results for a single input, take that
/// input by value: `std::pair<Tensor, Tensor> forward(Tensor x) const`.
class Module : public detail::UnaryForward {
 public:
  Module(const Module&) = default;
  ~Module() override = default;

  using UnaryForward::forward;
  /// Clang warns about a hidden virtual function only if the nearest base with that name declares it. This overload
  /// makes Module that base, so that a derived class can declare any `forward` without a warning.
  void forward(detail::NeverPassed) const = delete;
  Tensor operator()(const Tensor& x) const { return forward(x); }

  // These list the module's own tensors and then its descendants', with PyTorch's names such as "0.weight". A shared
  // tensor is listed once.
  std::vector<std::pair<std::string, Tensor>> named_parameters() const;
  std::vector<Tensor> parameters() const;
  std::vector<std::pair<std::string, Tensor>> named_buffers() const;
  std::vector<Tensor> buffers() const;

  // These list the direct children in the order of their registration. A shared child is listed once.
  std::vector<std::pair<std::string, Module&>> named_children() const;
  detail::ModuleRange children() const;

  /// Returns the parameters and buffers by name, and a shared one under each of its names. The tensors have no history,
  /// but share their elements with the module.
  std::map<std::string, Tensor> state_dict() const;
  /// Copies values into the parameters and buffers, which keep their precision and device. If anything does not fit,
  /// it changes nothing and throws a ValueError that lists every missing, unexpected and mismatched name.
  IncompatibleKeys load_state_dict(const std::map<std::string, Tensor>& values,
                                   const LoadStateDictOptions& options = {});

  /// Counts the real numbers in all parameters, so a complex element counts twice.
  int64_t real_parameter_count() const;
  void zero_grad();
  /// Includes all parameters in training, or leaves them out of it.
  void requires_grad_(bool required = true);

  void train(bool training = true);
  void eval() { train(false); }
  bool is_training() const;

  /// Calls `Tensor::freeze` on every parameter. They become read-only, and stay so through `to`. Buffers and
  /// `requires_grad` are left as they are.
  void freeze();
  void unfreeze();

  // Both conversions work in place, so an optimizer that was made earlier stays valid.
  void to(Device device);
  /// Takes only the precision from `dtype`: complex parameters stay complex, and real ones stay real. Windows and
  /// filter banks keep 32 bits or more.
  void to(DType dtype);
  Device device() const;

 protected:
  /// `description` is the module's line in the printed summary.
  explicit Module(std::string description = "Module");
  /// Throws if this module is the child of another, because the parent would go on listing the old parameters.
  Module& operator=(const Module& other);

  // Each of these returns a handle to keep as a member. Names must be unique within a module, and have no dot.
  Tensor register_parameter(const std::string& name, const Tensor& value);
  /// A buffer is a tensor that follows `to` and `clone`, but is not trained. Update it with `copy_`.
  Tensor register_buffer(const std::string& name, const Tensor& value);
  template <std::derived_from<Module> M>
  M register_module(const std::string& name, const M& child) {
    add_child(name, child, &detail::require_exact_type("register_module", child), /*is_read_from_list=*/false);
    return child;
  }

  /// Lets a SignalStream run this module. Its `forward` must keep the signal's length and treat all times alike, except
  /// for padding at the ends. The default field declares a point-wise module.
  void declare_streamable(const ReceptiveField& field = {});

 private:
  friend class detail::Container;
  friend struct detail::ModuleState;

  /// `type` may be null if the module is already the child of another, which knows its type.
  void add_child(const std::string& name, const Module& module, const detail::ModuleType* type, bool is_read_from_list);
  int64_t child_count() const;
  Module& child(int64_t index) const;

  detail::Handle<detail::ModuleState> state_;
};

/// Returns a module of the same type with parameters of its own. Parameters that were tied stay tied to each other.
/// Throws if the module holds a child or a tensor by pointer or reference, since that would stay the original's.
template <std::derived_from<Module> M>
M clone(const M& module) {
  return static_cast<const M&>(*detail::clone_module(module, detail::require_exact_type("clone", module)));
}

/// Returns a table of the layers with their parameters.
std::string to_string(const Module& module);
std::ostream& operator<<(std::ostream& stream, const Module& module);

}  // namespace argand
