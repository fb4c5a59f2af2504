#pragma once

namespace argand::detail {

/// While it lives, this thread's operations check their arguments, infer their results and record their history, but
/// compute nothing and touch no device. The tensors that they make are placeholders, which have a layout and no memory.
/// Reading an element throws.
class [[nodiscard]] DryRun {
 public:
  DryRun();
  DryRun(const DryRun&) = delete;
  DryRun& operator=(const DryRun&) = delete;
  ~DryRun();

 private:
  bool was_dry_;
};

bool is_dry_run();

}  // namespace argand::detail
