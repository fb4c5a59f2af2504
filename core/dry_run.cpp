#include <argand/core/dry_run.hpp>

#include <utility>

namespace argand::detail {
namespace {

thread_local bool in_dry_run = false;

}  // namespace

DryRun::DryRun() : was_dry_(std::exchange(in_dry_run, true)) {}
DryRun::~DryRun() { in_dry_run = was_dry_; }

bool is_dry_run() { return in_dry_run; }

}  // namespace argand::detail
