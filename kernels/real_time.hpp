#pragma once

namespace argand::kernels {

/// While a RealTimeScope lives, this thread's CPU kernels use neither other threads nor oneDNN, since both call the
/// system's allocator.
class [[nodiscard]] RealTimeScope {
 public:
  explicit RealTimeScope(bool enabled);
  RealTimeScope(const RealTimeScope&) = delete;
  RealTimeScope& operator=(const RealTimeScope&) = delete;
  ~RealTimeScope();

 private:
  bool outer_;
};

bool is_real_time();

}  // namespace argand::kernels
