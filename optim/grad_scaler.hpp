#pragma once

#include <argand/optim/optimizer.hpp>

#include <map>
#include <memory>
#include <vector>

namespace argand {

/// Dynamic loss scaling, which keeps f16 and cf16 gradients from underflowing. Its state lives on the device, and only
/// `get_scale` and the step of a user's optimizer wait for it. One iteration is:
///
///   scaler.scale(loss).backward();  // as often as needed
///   scaler.unscale_(optimizer);     // only to clip or to read the gradients
///   scaler.step(optimizer);         // once for each optimizer
///   scaler.update();
class GradScaler {
 public:
  struct Options {
    detail::ByName by_name{};
    double init_scale = 65536;
    double growth_factor = 2;
    double backoff_factor = 0.5;
    /// The scale grows after this many iterations in a row without a skipped step. Below `init_scale`, it waits no
    /// more iterations than the value of the largest scaled gradient.
    int64_t growth_interval = 2000;
    /// If false, `step` is the optimizer's own, and nothing else has an effect.
    bool enabled = true;
  };

  explicit GradScaler(const Options& options);
  GradScaler() : GradScaler(Options()) {}
  /// A copy has a scale of its own.
  GradScaler(const GradScaler& other);
  GradScaler& operator=(const GradScaler& other) { return *this = GradScaler(other); }
  GradScaler(GradScaler&& other) noexcept = default;
  GradScaler& operator=(GradScaler&& other) noexcept = default;
  ~GradScaler() = default;

  /// Returns the loss times the scale, in 32 bits or more.
  Tensor scale(const Tensor& loss);
  /// Divides the optimizer's gradients by the scale, and notes whether any part of them is infinite or NaN.
  /// A 16-bit parameter is left with a 32-bit gradient.
  void unscale_(Optimizer& optimizer);
  /// Unscales the gradients if `unscale_` has not. Then it steps if all gradients were finite, and otherwise changes
  /// nothing.
  void step(Optimizer& optimizer);
  /// Ends the iteration, and adjusts the scale, which stays among the normal numbers of f32.
  void update();

  double get_scale() const;
  bool is_enabled() const { return options_.enabled; }

 private:
  friend struct detail::Slots;

  /// An optimizer whose gradients this iteration has unscaled.
  struct Check {
    const Optimizer* optimizer;
    bool stepped = false;
  };

  /// Returns the index of the optimizer's check, or the number of checks if it has none.
  std::size_t check_of(const Optimizer& optimizer) const;
  /// Unscales the gradients that are still scaled, and gives the optimizer a check.
  void unscale(const char* op, const Optimizer& optimizer);
  void move_state(const char* op, Device device);
  /// Under a capture, lets the graph be replayed only while it reads this scaler's state. If `is_iterating`, it must
  /// also hold whole iterations.
  void guard_replays(const char* op, bool is_iterating);

  Options options_;
  // The scale is one f32. The tracker is one i64 that counts the iterations since the scale last changed. Both are
  // undefined until a loss is scaled.
  Tensor scale_;
  Tensor growth_tracker_;
  /// Holds an f32 for each check: the largest part of its scaled gradients, or infinity. Spare elements are 0.
  Tensor peaks_;
  std::vector<Check> checks_;
  /// The count of backward passes that each parameter had when it was unscaled. Optimizers may share one.
  std::map<std::weak_ptr<void>, int64_t, std::owner_less<>> unscaled_;
  detail::Lifetime lifetime_;
};

}  // namespace argand
