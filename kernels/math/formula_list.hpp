#pragma once

// Every element-wise formula, by the name of its struct in this folder. The lists are compiled in separate files:
// formulas.inl brings in the first, network_formulas.inl the second, and math_formulas.inl the third.
// clang-format off
#define ARGAND_FOR_EACH_BASIC_FORMULA(X) \
  X(Add) X(Subtract) X(Multiply) X(MultiplyConjugate) X(Divide) X(Negate) \
  X(Equal) X(NotEqual) X(Less) X(LessEqual) X(Where) X(Clamp) \
  X(Conjugate) X(Abs) X(Angle) X(Sgn) X(MakeComplex) X(Polar) \
  X(Square) X(Exp) X(Log) X(Sqrt) X(Pow) \
  X(Relu) X(ModRelu) X(SquaredDistance) X(Distance) \
  X(ClipToNorm) X(ClipModulus)

#define ARGAND_FOR_EACH_NETWORK_FORMULA(X) \
  X(LeakyRelu) X(Elu) X(ZRelu) X(Cardioid) \
  X(Gelu) X(GeluTanh) X(Silu) X(Softplus) \
  X(Sigmoid) X(Tanh) X(Sin) X(Cos) \
  X(Huber) X(Dropout) X(AddMask) X(ScaledSquaredDistance)

#define ARGAND_FOR_EACH_MATH_FORMULA(X) \
  X(Log10) X(Log1p) X(Expm1) X(Sinc) X(Floor) X(Round) X(Remainder)
// clang-format on

#define ARGAND_FOR_EACH_FORMULA(X) \
  ARGAND_FOR_EACH_BASIC_FORMULA(X) ARGAND_FOR_EACH_NETWORK_FORMULA(X) ARGAND_FOR_EACH_MATH_FORMULA(X)
