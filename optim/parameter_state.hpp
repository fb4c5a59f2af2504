#pragma once

#include <argand/kernels/step.hpp>
#include <argand/tensor/impl.hpp>

#include <map>
#include <string>

namespace argand::detail {

/// Returns the tensor itself if it is dense in `order`, and otherwise a copy that is.
Tensor dense_in(const Shape& order, const Tensor& tensor);

/// Says which state tensors the fused step needs.
struct Moments {
  bool average = false;
  bool velocity = false;
  bool root = false;
  bool root_for_each_part = true;

  bool counted() const { return velocity || root; }
};

/// What an optimizer keeps for one parameter, on its device. Each tensor is undefined until a step needs it.
class ParameterState {
 public:
  explicit ParameterState(Tensor trained) : parameter(std::move(trained)) {}

  /// The parameter and its gradient, or copies where they are not dense in one order.
  struct Operands {
    Tensor weight;
    Tensor gradient;
  };

  /// Whether a step would find all its state made, in the parameter's dtype and layout and on its device.
  bool is_ready(const Moments& moments) const;
  /// Allocates all that the step needs, and changes no value.
  Operands prepare(const Moments& moments);
  /// The result points into this object and into the operands. Call it before the step counts its writes.
  kernels::StepArrays arrays(const Moments& moments, const Operands& operands) const;
  /// Brings the master copy and the moments to the dtype and device of a parameter that was cast or moved.
  void follow_parameter();
  /// Notes that the master copy matches the parameter as it is now.
  void note_step();
  /// Whether something may have written to the parameter since then.
  bool may_be_edited() const;

  /// Whether a user's optimizer may give a tensor this name. Checkpoints use the dot and two names for themselves.
  static bool can_name_state(const std::string& name) {
    return !name.empty() && name.find('.') == std::string::npos && name != "master" && name != "steps";
  }

  Tensor parameter;
  /// The 32-bit copy of a 16-bit parameter.
  Tensor master;

  /// The moments of a built-in optimizer, which StepArrays describes.
  Tensor average, velocity, root;
  /// The steps that have updated a moment, as one i64. The host does not know which were skipped.
  Tensor steps;

  /// The state of a user's optimizer, and the number of its steps.
  std::map<std::string, Tensor> named;
  int64_t updates = 0;
  /// Whether they come from a checkpoint, and no step has used them yet.
  bool is_just_loaded = false;

 private:
  void make_moments(const Moments& moments, const Shape& order);

  // The parameter's storage and its version when the master copy last matched it.
  std::weak_ptr<Storage> storage_;
  int64_t version_ = 0;
};

}  // namespace argand::detail
