#pragma once

#include <argand/tensor/step_trace.hpp>

namespace argand::detail {

/// Call this before `op` makes state that outlives the step. A cuda::Graph then launches this capture only once, and
/// calls `undo` if it cannot. A capture that another library began is refused; `what` completes "... cannot be
/// captured".
inline void note_new_state(std::string_view op, Device device, std::string_view what, std::function<void()> undo) {
  StepTrace* const trace = StepTrace::current();
  if (trace == nullptr) return refuse_capture(op, device, what);
  trace->forbid_replay(fmt::format("makes new state in {}", op));
  trace->undo_if_discarded(std::move(undo));
}

}  // namespace argand::detail
