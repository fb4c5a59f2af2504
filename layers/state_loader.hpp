#pragma once

#include <argand/layers/module.hpp>

#include <functional>
#include <optional>

// Loads named tensors into a model and other state, either all of them or none. `Module::load_state_dict` and
// `Checkpoint::load` differ only in where the tensors come from.
namespace argand::detail {

/// A destination for one tensor.
struct Slot {
  /// A tied parameter has several names.
  std::vector<std::string> names;
  /// The present value, which a checkpoint saves. It is undefined for state that no step has needed yet.
  Tensor value{};
  /// Takes the loaded tensor, or an undefined one if the source has none. It must not fail. Without this function,
  /// `value` itself is overwritten.
  std::function<void(const Tensor&)> assign{};
  /// Allocates what `assign` will need for this tensor.
  std::function<void(const Tensor&)> reserve{};

  // The loaded tensor is converted to this dtype and device. Without a shape, it is a vector of any length.
  DType dtype = f32;
  std::optional<Shape> shape{};
  Device device{};

  bool is_optional = false;
  /// An optional slot is required after all if the source has this other name.
  std::string needed_with{};
  /// Says what is wrong with the loaded tensor, as in "must be 3, but is 4". The text is empty if nothing is.
  std::function<std::string(const Tensor&)> fault_of{};
};

/// Returns a slot that overwrites the tensor.
Slot in_place(const std::string& name, const Tensor& tensor);
/// Adds such a slot for each parameter and buffer of the module.
void add_module_slots(std::vector<Slot>& slots, const std::string& prefix, const Module& module);

/// What is known about a source's tensor before it is read.
struct SourceEntry {
  DType dtype = f32;
  Shape shape{};
  /// Why it cannot be read, as in "is undefined". The text is empty if it can.
  std::string fault{};
};

using SourceEntries = std::map<std::string, SourceEntry>;

/// Where a load takes its tensors from.
class StateSource {
 public:
  /// Who a name belongs to decides what happens if only one side has it.
  enum class Owner : std::uint8_t {
    /// It is a fault in a strict load.
    model,
    /// It is always a fault.
    other_part,
    /// It is skipped.
    nobody,
  };

  virtual ~StateSource() = default;

  virtual const SourceEntries& entries() const = 0;
  /// Returns a row-major tensor that shares its memory with no other.
  virtual Tensor read(const std::string& name) const = 0;
  /// Is called for each tensor that is not loaded.
  virtual void skip(const std::string& /*name*/) const {}
  virtual Owner owner_of(const std::string& /*name*/) const { return Owner::model; }

  /// What messages call the source, such as "the file".
  virtual std::string_view title() const = 0;
  /// Throws an error that lists the faults. Each is a sentence such as "'0.bias' is missing".
  [[noreturn]] virtual void refuse(const std::vector<std::string>& faults) const = 0;
};

/// Fills every slot from the source, or refuses it and changes nothing. `faults` are those that the caller has found.
IncompatibleKeys load_slots(std::string_view op, const std::vector<Slot>& slots, const StateSource& source, bool strict,
                            std::vector<std::string> faults = {});

}  // namespace argand::detail
