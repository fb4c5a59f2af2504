// This makes one number the lane type for kernels/math/. Include it inside a namespace, after <cmath>, <limits> and
// <type_traits>.

#define ARGAND_LANE inline
template <class L>
using Real = L;
template <class L>
  requires std::is_arithmetic_v<L>
L select(bool condition, L a, L b) {
  return condition ? a : b;
}
using std::abs;
using std::copysign;
using std::fma;
using std::sqrt;

#include <argand/kernels/math/complex.inl>
