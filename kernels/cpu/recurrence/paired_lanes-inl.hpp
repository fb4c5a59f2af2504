// This is the lane type of the fused cells in single precision. A cell is a few long chains of dependent instructions,
// so it takes two vectors in lockstep, and its exponentials are inlined. The file is included once for each instruction
// set.
#if defined(ARGAND_KERNELS_CPU_PAIRED_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ARGAND_KERNELS_CPU_PAIRED_LANES_INL
#undef ARGAND_KERNELS_CPU_PAIRED_LANES_INL
#else
#define ARGAND_KERNELS_CPU_PAIRED_LANES_INL
#endif

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

struct PairedCondition {
  HWY_INLINE PairedCondition operator&&(PairedCondition other) const { return {low && other.low, high && other.high}; }

  Condition<float> low, high;
};

struct PairedLanes {
  using Number = float;
  using Half = Lanes<float>;
  static constexpr std::int64_t width = 2 * Half::width;

  PairedLanes() = default;
  HWY_INLINE PairedLanes(Half first, Half second) : low(first), high(second) {}
  HWY_INLINE explicit PairedLanes(double constant) : low(constant), high(constant) {}

  static HWY_INLINE PairedLanes load(const float* from) { return {Half::load(from), Half::load(from + Half::width)}; }
  HWY_INLINE void store(float* to) const {
    low.store(to);
    high.store(to + Half::width);
  }

  HWY_INLINE PairedLanes operator+(PairedLanes other) const { return {low + other.low, high + other.high}; }
  HWY_INLINE PairedLanes operator-(PairedLanes other) const { return {low - other.low, high - other.high}; }
  HWY_INLINE PairedLanes operator*(PairedLanes other) const { return {low * other.low, high * other.high}; }
  HWY_INLINE PairedLanes operator/(PairedLanes other) const { return {low / other.low, high / other.high}; }
  HWY_INLINE PairedLanes operator-() const { return {-low, -high}; }
  HWY_INLINE PairedCondition operator==(PairedLanes other) const { return {low == other.low, high == other.high}; }
  HWY_INLINE PairedCondition operator<(PairedLanes other) const { return {low < other.low, high < other.high}; }

  Half low, high;
};

HWY_INLINE PairedLanes select(PairedCondition condition, PairedLanes a, PairedLanes b) {
  return {select(condition.low, a.low, b.low), select(condition.high, a.high, b.high)};
}
HWY_INLINE PairedLanes fma(PairedLanes a, PairedLanes b, PairedLanes c) {
  return {fma(a.low, b.low, c.low), fma(a.high, b.high, c.high)};
}
HWY_INLINE PairedLanes abs(PairedLanes a) { return {abs(a.low), abs(a.high)}; }
HWY_INLINE PairedLanes copysign(PairedLanes magnitude, PairedLanes sign) {
  return {copysign(magnitude.low, sign.low), copysign(magnitude.high, sign.high)};
}

/// Holds e^x as scale (1 + rest), where the scale is a power of two. It is only for x <= 0 and NaN, which is all that
/// the sigmoid and tanh ask for. The scale is 0 where it would be subnormal.
struct PairedDecay {
  using L = PairedLanes;

  HWY_INLINE explicit PairedDecay(L x) {
    L held{larger_of(L::Half(-88), x.low), larger_of(L::Half(-88), x.high)};
    // Adding this rounds to an integer, and leaves the scale's biased exponent in the lowest bits.
    L shifter(0x1.8p23 + 127);
    L shifted = fma(held, L(std::numbers::log2e), shifter);
    L exponent = shifted - shifter;
    scale = {moved_to_exponent(shifted.low), moved_to_exponent(shifted.high)};
    // The first part of ln 2 is so short that its multiples are exact (Cody and Waite's reduction).
    constexpr double ln2_head = 0x1.63p-1;
    L r = fma(exponent, L(ln2_head - std::numbers::ln2), fma(exponent, L(-ln2_head), held));
    // This is Taylor's series after Chebyshev economisation on |r| <= ln 2 / 2. Its relative error is 3e-8.
    L square = r * r;
    L upper = fma(square, L(0.00139336), fma(r, L(0.00836312), L(0.04166647)));
    rest = fma(square, fma(square, upper, fma(r, L(0.16666577), L(0.5))), r);
  }

  static HWY_INLINE L::Half moved_to_exponent(L::Half number) {
    const hn::ScalableTag<std::uint32_t> bits;
    return hn::BitCast(L::Half::Tag(), hn::ShiftLeft<23>(hn::BitCast(bits, number.vector)));
  }

  L scale, rest;
};

HWY_INLINE PairedLanes exp(PairedLanes x) {
  PairedDecay decay(x);
  return fma(decay.scale, decay.rest, decay.scale);
}
HWY_INLINE PairedLanes expm1(PairedLanes x) {
  PairedDecay decay(x);
  return fma(decay.scale, decay.rest, decay.scale - PairedLanes(1));
}

}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
