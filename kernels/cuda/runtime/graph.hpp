#pragma once

#include <argand/core/capture.hpp>

#include <exception>
#include <memory>
#include <string_view>

namespace argand::kernels::cuda {

/// A CUDA graph that the library captures and launches itself.
class CapturedGraph {
 public:
  virtual ~CapturedGraph() = default;

  virtual detail::Capture& capture() = 0;
  /// Ends the capture, also if it throws because the capture has failed.
  virtual void end_capture() = 0;
  /// Returns the first operation whose condition for `replay_only_if` fails, or an empty name if all hold.
  virtual std::string_view objector() const = 0;
  /// Runs the actions, uploads the values and queues the graph. An action that throws, such as a user's schedule, stops
  /// none of that, or the host would be part of a step ahead of the GPU. The first such exception is returned.
  [[nodiscard]] virtual std::exception_ptr launch() = 0;
};

/// From now until `end_capture`, this thread's work on the GPU is recorded. That of other threads still runs.
std::unique_ptr<CapturedGraph> begin_capture(Device device);

/// Returns whether this thread's next optimizer step depends on an index fault that is not in this GPU's record, which
/// is all that a graph can consult.
bool may_have_fault_elsewhere(Device device);

/// Returns whether `record_stream` has been called for a block that is in use.
bool has_recorded_stream(Device device, void* block);

}  // namespace argand::kernels::cuda
