#pragma once

#include <memory>
#include <unordered_map>

namespace argand::detail {

/// Maps the state of each original to that of its clone.
using Clones = std::unordered_map<const void*, std::shared_ptr<void>>;

/// While it lives, copying a Handle on this thread gives the clone where `clones` has one.
class CloneScope {
 public:
  explicit CloneScope(const Clones& clones);
  CloneScope(const CloneScope&) = delete;
  CloneScope& operator=(const CloneScope&) = delete;
  ~CloneScope();

 private:
  const Clones* outer_;
};

}  // namespace argand::detail
