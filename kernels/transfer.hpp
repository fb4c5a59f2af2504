#pragma once

#include <argand/core/view.hpp>

#include <memory>
#include <string_view>

namespace argand::kernels {

using detail::View;

/// Copies as `copy` does, between views of one shape on two devices. The host waits only if it is the target.
void transfer(const View& source, const View& target);

/// Checks that a user's memory is on the device that the view names. The result holds `owner`, and releases it only
/// when the work that the device has queued is done.
std::shared_ptr<void> borrow(std::string_view op, const View& view, std::shared_ptr<void> owner);

}  // namespace argand::kernels
