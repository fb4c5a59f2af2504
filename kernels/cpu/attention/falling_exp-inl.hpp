// This is the exponential of attention's softmax. The file is included once for each instruction set.
#if defined(ARGAND_KERNELS_CPU_FALLING_EXP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_FALLING_EXP_INL
#undef ARGAND_KERNELS_CPU_FALLING_EXP_INL
#else
#define ARGAND_KERNELS_CPU_FALLING_EXP_INL
#endif

#include <array>

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE::tiled_attention {

/// Computes exp(x) / 2^headroom for x <= 0, and 0 where that would be subnormal. Without the other ranges of
/// `exp`, it is short enough to be inlined.
template <class T>
class FallingExp {
 public:
  using L = Lanes<T>;

  HWY_INLINE explicit FallingExp(int headroom)
      : rounder_(1.5 / Limits::epsilon() + (Limits::max_exponent - 1 - headroom)),
        least_((Limits::min_exponent + headroom) * std::numbers::ln2) {}

  HWY_INLINE L operator()(L x) const {
    // With x = n ln 2 + r, this sum rounds n, and has the result's exponent field in its last bits.
    const L biased = fma(x, L(std::numbers::log2e), rounder_);
    const L n = biased - rounder_;
    const L r = fma(n, L(-ln2_tail), fma(n, L(-ln2_head), x));
    // The even and the odd terms of Taylor's series are two chains that run side by side.
    const L square = r * r;
    L even(inverse_factorials[degree - 1]);
    L odd(inverse_factorials[degree]);
    HWY_UNROLL(6)
    for (int power = degree - 3; power >= 2; power -= 2) {
      even = fma(even, square, L(inverse_factorials[power]));
      odd = fma(odd, square, L(inverse_factorials[power + 1]));
    }
    const L series = fma(fma(odd, r, even), square, r);
    const auto bits = hn::BitCast(hn::RebindToUnsigned<typename L::Tag>(), biased.vector);
    const L power_of_two = hn::BitCast(typename L::Tag(), hn::ShiftLeft<Limits::digits - 1>(bits));
    return hn::IfThenZeroElse((x < least_).mask, ((series + L(1)) * power_of_two).vector);
  }

 private:
  using Limits = std::numeric_limits<T>;
  static constexpr int degree = sizeof(T) == 4 ? 7 : 13;
  /// The head is so short that n times it is exact.
  static constexpr double ln2_head = sizeof(T) == 4 ? 0x1.63p-1 : 0x1.62e42feep-1;
  static constexpr double ln2_tail = sizeof(T) == 4 ? std::numbers::ln2 - ln2_head : 0x1.a39ef35793c76p-33;
  static constexpr std::array<double, 14> inverse_factorials = [] {
    std::array<double, 14> terms{1};
    for (int i = 1; i < 14; ++i) terms[i] = terms[i - 1] / i;
    return terms;
  }();

  L rounder_, least_;
};

}  // namespace argand::kernels::cpu::HWY_NAMESPACE::tiled_attention
HWY_AFTER_NAMESPACE();

#endif
