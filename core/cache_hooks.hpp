#pragma once

namespace argand::detail {

/// Makes `empty_cache` call `clear`, for the rest of the program. That lets it reach the host's plans, which live in
/// folders that core/ may not include.
void clear_with_host_cache(void (*clear)());

}  // namespace argand::detail
