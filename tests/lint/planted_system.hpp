// Stands in for a library's header, whose templates a check must follow to judge the planted calls.
#pragma once
#pragma GCC system_header

namespace argand::lint {

/// Only the parents of the assignment show that it never runs.
template <class T>
bool assigns_without_throwing(T&& value) {
  return noexcept(value = {});
}

}  // namespace argand::lint
