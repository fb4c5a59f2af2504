#pragma once

#include <argand/core/capture.hpp>
#include <argand/optim/parameter_group.hpp>

#include <string_view>

// Changes to an optimizer's options inside a step that is captured into a CUDA graph. A replay can step a schedule
// again, but it cannot compute the argument of `set_lr` again.
namespace argand::detail {

/// Returns the capture of a GPU that holds some of the parameters, or null if there is none.
Capture* capture_of(const std::vector<ParameterGroup>& groups);

/// While it lives, this thread's changes to options count as those of a schedule's step.
class ScheduledChanges {
 public:
  ScheduledChanges();
  ScheduledChanges(const ScheduledChanges&) = delete;
  ScheduledChanges& operator=(const ScheduledChanges&) = delete;
  ~ScheduledChanges();
};

/// Any other change keeps the step that this thread is capturing from being replayed.
void note_unscheduled_change(std::string_view setter);

}  // namespace argand::detail
