#pragma once

#include <memory>
#include <utility>

namespace argand::detail {

/// Returns the clone of `original` if a CloneScope on this thread has one, and otherwise null.
std::shared_ptr<void> clone_of(const void* original);

/// A shared pointer to the state of a Tensor or a Module. Copies share the state, except inside a CloneScope, where
/// they point to its clone. That lets a user's module, whose members we cannot list, be cloned by its own copy
/// constructor.
template <class State>
class Handle {
 public:
  Handle() = default;
  explicit Handle(std::shared_ptr<State> state) : state_(std::move(state)) {}
  Handle(const Handle& other) : state_(std::static_pointer_cast<State>(clone_of(other.get()))) {
    if (!state_) state_ = other.state_;
  }
  Handle(Handle&&) noexcept = default;
  Handle& operator=(Handle other) noexcept {
    state_.swap(other.state_);
    return *this;
  }
  ~Handle() = default;

  State* get() const { return state_.get(); }
  State* operator->() const { return state_.get(); }
  const std::shared_ptr<State>& shared() const { return state_; }

 private:
  std::shared_ptr<State> state_;
};

}  // namespace argand::detail
