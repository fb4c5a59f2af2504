#include <argand/core/clone_scope.hpp>
#include <argand/core/handle.hpp>

namespace argand::detail {
namespace {

thread_local const Clones* active_clones = nullptr;

}  // namespace

CloneScope::CloneScope(const Clones& clones) : outer_(std::exchange(active_clones, &clones)) {}
CloneScope::~CloneScope() { active_clones = outer_; }

std::shared_ptr<void> clone_of(const void* original) {
  if (active_clones == nullptr) return nullptr;
  const auto found = active_clones->find(original);
  return found == active_clones->end() ? nullptr : found->second;
}

}  // namespace argand::detail
