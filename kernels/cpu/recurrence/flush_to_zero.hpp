#pragma once

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace argand::kernels::cpu {

/// While it lives, results that would be subnormal are 0. A state or cotangent that decays by less than half in a step
/// never reaches 0 otherwise, and many x86 cores take a hundred times as long over each product with it.
class [[nodiscard, maybe_unused]] FlushToZero {
#ifdef __SSE2__
 public:
  FlushToZero() { _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON); }
  FlushToZero(const FlushToZero&) = delete;
  FlushToZero& operator=(const FlushToZero&) = delete;
  ~FlushToZero() { _MM_SET_FLUSH_ZERO_MODE(outer_); }

 private:
  unsigned outer_ = _MM_GET_FLUSH_ZERO_MODE();
#endif
};

}  // namespace argand::kernels::cpu
