#pragma once

#include <argand/core/device.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

namespace argand::detail {

class Storage;

/// The recording of a GPU's stream into a CUDA graph. A replay runs no host code and repeats each kernel with the
/// parameters that it had, so whatever changes from step to step must live on the device or be registered here.
///
/// If another library began the capture, Argand does not learn of its replays. The functions that would act at a
/// replay then throw DeviceError under the name `op`.
class Capture {
 public:
  virtual ~Capture() = default;

  /// Returns whether another library began the capture.
  virtual bool is_foreign() const = 0;

  /// Calls `action` on the host before each replay, the first included, in the order of registration. The work that
  /// is being recorded does not run now, so the caller leaves its host state as it is. The versions of the storages
  /// that the step writes have advanced by then.
  virtual void before_replay(std::string_view op, std::function<void()> action) = 0;
  /// Returns device memory, aligned to 16 bytes, that holds what `fill` writes before each replay. `fill` takes its
  /// turn among the actions, and all such values share one upload.
  virtual const std::byte* replay_value(std::string_view op, std::int64_t bytes,
                                        std::function<void(std::byte*)> fill) = 0;
  /// Calls `holds` ahead of everything else at each replay but the first. If it returns false, the step runs eagerly.
  virtual void replay_only_if(std::string_view op, std::function<bool()> holds) = 0;
  /// Holds something that the recorded work uses, such as a plan or a table, for as long as the graph exists.
  virtual void keep_alive(std::shared_ptr<const void> resource) = 0;
  /// Says that the recorded work writes a tensor's memory. `allocate` and `begin_write` call it.
  virtual void note_write(const std::shared_ptr<Storage>& storage) = 0;
};

/// Returns null unless the device is a GPU whose stream is being captured.
Capture* capture_on(Device device);

/// Throws DeviceError if the device's stream is being captured. `what` completes "... cannot be captured".
void refuse_capture(std::string_view op, Device device, std::string_view what);

}  // namespace argand::detail
