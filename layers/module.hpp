#pragma once

#include <argand/core/handle.hpp>
#include <argand/tensor/tensor.hpp>

#include <concepts>
#include <iosfwd>
#include <map>
#include <memory>
#include <string>
#include <typeinfo>
#include <utility>
#include <vector>

namespace argand {

class Module;

namespace detail {

class ModuleList;
struct ModuleState;
struct StreamRules;

/// Copies a module as its own type.
using ModuleCopier = std::shared_ptr<Module> (*)(const Module&);

template <class M>
std::shared_ptr<Module> copy_module(const Module& module) {
  return std::make_shared<M>(static_cast<const M&>(module));
}

std::shared_ptr<Module> clone_module(const Module& module, ModuleCopier copier);
[[noreturn]] void fail_wrong_type(const char* op, const Module& module);

}  // namespace detail

/// How many steps of time before and after its own an output depends on.
struct ReceptiveField {
  int64_t past = 0;
  int64_t future = 0;
};

/// The base of every layer. A module is a handle: copies share parameters, children and mode; `clone` does not.
/// Several threads may run `forward` at once.
class Module {
 public:
  Module(const Module&) = default;
  virtual ~Module() = default;

  virtual Tensor forward(const Tensor& x) const;
  Tensor operator()(const Tensor& x) const { return forward(x); }

  /// Its own and its children's, named as in PyTorch ("0.weight"). A shared one is listed once.
  std::vector<std::pair<std::string, Tensor>> named_parameters() const;
  std::vector<Tensor> parameters() const;
  /// The parameters and the buffers, without history; a shared one under each of its names. They are not copies.
  std::map<std::string, Tensor> state_dict() const;
  /// A complex parameter counts twice.
  int64_t real_parameter_count() const;
  void zero_grad();

  void train(bool training = true);
  void eval() { train(false); }
  bool is_training() const;

  /// `Tensor::freeze` for every parameter: they become read-only, and stay so through `to`. Buffers and
  /// `requires_grad` are left as they are.
  void freeze();
  void unfreeze();

  // Both convert in place, so an optimizer made earlier stays valid.
  void to(Device device);
  /// Takes only the precision from `dtype`: complex parameters stay complex, and real ones real. Windows and filter
  /// banks keep 32 bits or more.
  void to(DType dtype);
  Device device() const;

 protected:
  /// The summary shows `description`.
  explicit Module(std::string description = "Module");
  /// Throws for a module that is the child of another, which would go on listing the old parameters.
  Module& operator=(const Module& other);

  // Each returns a handle to keep as a member. Names are unique within a module, and have no dot.
  Tensor register_parameter(const std::string& name, const Tensor& value);
  /// A tensor that follows `to` and `clone`, but is not trained. Update it with `copy_`.
  Tensor register_buffer(const std::string& name, const Tensor& value);
  template <std::derived_from<Module> M>
  M register_module(const std::string& name, const M& child) {
    if (typeid(child) != typeid(M)) detail::fail_wrong_type("register_module", child);
    add_child(name, child, detail::copy_module<M>, /*is_read_from_list=*/false);
    return child;
  }

  /// Lets a SignalStream run a module whose `forward` keeps the signal's length and treats all times alike, but for its
  /// padding at the ends. By default it is declared point-wise.
  void declare_streamable(const ReceptiveField& field = {});

 private:
  friend class detail::ModuleList;
  friend struct detail::ModuleState;

  /// Without a copier, the module must already be the child of another.
  void add_child(const std::string& name, const Module& module, detail::ModuleCopier copier, bool is_read_from_list);
  int64_t child_count() const;
  Module& child(int64_t index) const;

  detail::Handle<detail::ModuleState> state_;
};

/// A module of the same type with parameters of its own. Parameters that were tied stay tied to each other.
/// Throws for a module that holds a child or a tensor by pointer or reference, which would stay the original's.
template <std::derived_from<Module> M>
M clone(const M& module) {
  if (typeid(module) != typeid(M)) detail::fail_wrong_type("clone", module);
  return static_cast<const M&>(*detail::clone_module(module, detail::copy_module<M>));
}

/// A table of the layers with their parameters.
std::string to_string(const Module& module);
std::ostream& operator<<(std::ostream& stream, const Module& module);

}  // namespace argand
