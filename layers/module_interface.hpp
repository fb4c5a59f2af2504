#pragma once

#include <argand/tensor/autograd.hpp>

#include <concepts>
#include <cstddef>
#include <iterator>
#include <memory>
#include <typeinfo>
#include <utility>
#include <vector>

// What lets the library call, copy and list modules whose types it does not know.
namespace argand {

class Module;

namespace detail {

class Container;
struct ModuleState;
struct StreamRules;

struct NeverPassed {
  explicit NeverPassed() = default;
};

// GCC reports a hidden virtual function at its declaration, so this silences the warning for all derived classes.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Woverloaded-virtual"

/// The virtual part of Module, which is its only derived class.
class UnaryForward {
 public:
  virtual ~UnaryForward() = default;

  /// Containers call this. Unless it is overridden, it calls the `forward` of the module's ModuleType, or throws.
  virtual Tensor forward(const Tensor& x) const;  // for another result type, declare forward(Tensor x)

 private:
  friend class argand::Module;

  UnaryForward() = default;
  UnaryForward(const UnaryForward&) = default;
};

#pragma GCC diagnostic pop

/// The operations that need a module's own type. They are collected wherever a template sees that type.
struct ModuleType {
  const std::type_info* id;
  std::shared_ptr<Module> (*copy)(const Module&);
  /// Calls a `forward` that maps one tensor to one without being the override. It is null if there is no such function.
  Tensor (*forward)(const Module&, const Tensor&);
};

/// Such a `forward` may take its input by value, or have further arguments with defaults.
template <class M>
concept HasOtherUnaryForward = !std::convertible_to<decltype(&M::forward), Tensor (M::*)(const Tensor&) const> &&
                               requires(const M& module, const Tensor& x) {
                                 requires std::is_member_function_pointer_v<decltype(&M::forward)>;
                                 { module.forward(x) } -> std::same_as<Tensor>;
                               };

template <class M>
constexpr ModuleType make_module_type() {
  const auto copy = [](const Module& module) -> std::shared_ptr<Module> {
    return std::make_shared<M>(static_cast<const M&>(module));
  };
  ModuleType type{&typeid(M), copy, nullptr};
  if constexpr (HasOtherUnaryForward<M>) {
    type.forward = [](const Module& module, const Tensor& x) { return static_cast<const M&>(module).forward(x); };
  }
  return type;
}

/// Returns null if M is only a base class of the module.
template <class M>
const ModuleType* exact_type(const M& module) {
  static constexpr ModuleType type = make_module_type<M>();
  return typeid(module) == typeid(M) ? &type : nullptr;
}

[[noreturn]] void fail_wrong_type(const char* op, const Module& module);

template <class M>
const ModuleType& require_exact_type(const char* op, const M& module) {
  const ModuleType* const type = exact_type(module);
  if (type == nullptr) fail_wrong_type(op, module);
  return *type;
}

std::shared_ptr<Module> clone_module(const Module& module, const ModuleType& type);

/// Returns a handle of the module's own type. `type` may be null if the module is the child of another.
std::shared_ptr<const Module> share_module(const char* op, const Module& module, const ModuleType* type);

/// A child such as `blocks[i]` is a `Module&`, whose plain copy would lose its `forward`.
template <std::derived_from<Module> M>
struct CheckpointCopy<M> {
  explicit CheckpointCopy(const M& original) : module(share_module("checkpoint", original, exact_type(original))) {}
  const M& get() const { return static_cast<const M&>(*module); }
  std::shared_ptr<const Module> module;
};

/// Walks a list of modules by index, so it stays valid when the list grows.
template <class List>
struct ModuleIterator {
  using iterator_category = std::forward_iterator_tag;
  using value_type = Module;
  using difference_type = std::ptrdiff_t;

  Module& operator*() const { return (*list)[index]; }
  Module* operator->() const { return &**this; }
  ModuleIterator& operator++() { return *this = {list, index + 1}; }
  ModuleIterator operator++(int) { return {list, index++}; }
  bool operator==(const ModuleIterator&) const = default;

  const List* list = nullptr;
  int64_t index = 0;
};

/// A range of `Module&`, as `Module::children` returns it. It keeps its modules alive.
class ModuleRange {
 public:
  explicit ModuleRange(std::vector<std::shared_ptr<Module>> modules) : modules_(std::move(modules)) {}

  int64_t size() const { return std::ssize(modules_); }
  bool empty() const { return modules_.empty(); }
  /// A negative index counts from the end.
  Module& operator[](int64_t index) const;
  ModuleIterator<ModuleRange> begin() const { return {this, 0}; }
  ModuleIterator<ModuleRange> end() const { return {this, size()}; }

 private:
  std::vector<std::shared_ptr<Module>> modules_;
};

}  // namespace detail
}  // namespace argand
