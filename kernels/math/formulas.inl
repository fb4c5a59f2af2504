// These are the element-wise formulas, written once for every back end. A *lane* type is what a formula computes on: a
// SIMD vector of numbers on the CPU, and one number on a GPU.
//
// A back end includes this file inside a namespace of its own (on the CPU, one for each instruction set), after it
// has defined ARGAND_LANE, the qualifier of a function on lanes, and a lane type L with: arithmetic and comparison
// operators; construction from a constant; `Real<L>`, its number type; and select, fma, abs, copysign, sqrt, exp, log,
// expm1, log1p, pow, sin, cos and atan2, each right for every argument.
//
// A formula is a struct with `value(operands...)` and perhaps `gradient(cotangent, operands...)`, overloaded on which
// operands are complex. Gradients are dL/dRe + i dL/dIm; overloads.inl makes them 0 where the cotangent is 0.
//
// Every return type is spelled out, because nvcc shows the host a deduced one as `void`.

#include <argand/kernels/math/complex.inl>

/// The base of every formula gives its number of operands, and defaults that it may override.
template <int Operands>
struct Takes {
  static constexpr int operands = Operands;
  /// The number of data members that the formula has.
  static constexpr int coefficients = 0;
  /// Whether the formula also works on integer lanes.
  static constexpr bool integers = false;
  /// Whether a real operand is usually boolean.
  static constexpr bool masks = false;
};

template <int Operands>
struct TakesIntegers : Takes<Operands> {
  static constexpr bool integers = true;
};

template <int Operands>
struct TakesMasks : TakesIntegers<Operands> {
  static constexpr bool masks = true;
};

/// A tuple that holds several results of one formula.
template <class First, class... Rest>
struct Results {
  First first;
  Results<Rest...> rest;
};

template <class Last>
struct Results<Last> {
  Last first;
};

template <class First, class... Rest>
ARGAND_LANE Results<First, Rest...> results(First first, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return {first};
  } else {
    return {first, results(rest...)};
  }
}

#include <argand/kernels/math/activations.inl>
#include <argand/kernels/math/arithmetic.inl>
#include <argand/kernels/math/clipping.inl>
#include <argand/kernels/math/elementary.inl>
#include <argand/kernels/math/polar_form.inl>
