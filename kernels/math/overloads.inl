// This file finds the overload of a formula that a problem needs. Include it after formulas.inl, in the same way.

template <class Z>
struct OutputsOf {
  static constexpr int count = 1;
  static constexpr unsigned complex = 0;
};
template <class L>
struct OutputsOf<Complex<L>> {
  static constexpr int count = 1;
  static constexpr unsigned complex = 1;
};
template <class First, class... Rest>
struct OutputsOf<Results<First, Rest...>> {
  static constexpr int count = 1 + sizeof...(Rest);
  static constexpr unsigned complex = OutputsOf<First>::complex | OutputsOf<Results<Rest...>>::complex << 1;
};
template <class Last>
struct OutputsOf<Results<Last>> : OutputsOf<Last> {};

template <class F, class... Operands>
ARGAND_LANE auto evaluate(std::true_type /*gradient*/, const F& formula, Operands... operands)
    -> decltype(formula.gradient(operands...)) {
  return formula.gradient(operands...);
}
template <class F, class... Operands>
ARGAND_LANE auto evaluate(std::false_type /*gradient*/, const F& formula, Operands... operands)
    -> decltype(formula.value(operands...)) {
  return formula.value(operands...);
}

template <class Condition, class First, class... Rest>
ARGAND_LANE Results<First, Rest...> zero_where(Condition condition, Results<First, Rest...> all) {
  if constexpr (sizeof...(Rest) == 0) {
    return {zero_where(condition, all.first)};
  } else {
    return {zero_where(condition, all.first), zero_where(condition, all.rest)};
  }
}

/// Evaluates a formula's gradient. A cotangent of 0 stays 0, even where the derivative is infinite or NaN, since
/// nothing depends on that element.
template <class F, class G, class... Operands>
ARGAND_LANE auto pull_back(const F& formula, G g, Operands... operands) -> decltype(formula.gradient(g, operands...)) {
  return zero_where(g == zero_like(g), formula.gradient(g, operands...));
}

template <class L, bool IsComplex>
using InDomain = std::conditional_t<IsComplex, Complex<L>, L>;

/// Describes the value or the gradient of F, with complex inputs where the mask `Complexes` has a bit.
template <class F, class L, bool Gradient, unsigned Complexes, class... Operands>
struct Overload {
  using Lane = L;
  using Result = decltype(evaluate(std::bool_constant<Gradient>(), std::declval<F>(), Operands()...));
  static constexpr int inputs = sizeof...(Operands);
  static constexpr int outputs = OutputsOf<Result>::count;
  static constexpr bool masks = F::masks;
  static constexpr unsigned complex_inputs = Complexes;
  static constexpr unsigned complex_outputs = OutputsOf<Result>::complex;

  static constexpr bool takes_complex(std::size_t input) { return (Complexes >> input & 1) != 0; }

  template <class Number, class... Taken>
  static ARGAND_LANE F with_coefficients([[maybe_unused]] const Number* values, Taken... taken) {
    if constexpr (sizeof...(Taken) == F::coefficients) {
      return F{{}, taken...};
    } else {
      return with_coefficients(values + 1, taken..., L(*values));
    }
  }

  static ARGAND_LANE Result apply(const F& formula, Operands... operands) {
    if constexpr (Gradient) {
      return pull_back(formula, operands...);
    } else {
      return formula.value(operands...);
    }
  }
};

template <bool Gradient, class F, class... Operands>
concept Accepts =
    requires(F formula, Operands... operands) { evaluate(std::bool_constant<Gradient>(), formula, operands...); };

/// Finds the first overload, from the mask `Complexes` on, that is complex wherever the problem's inputs are.
template <class Maker, class F, class L, bool Gradient, unsigned Complexes, std::size_t... I>
typename Maker::Kernel find_overload(const ElementwiseProblem& problem, std::index_sequence<I...> operands) {
  if constexpr (Accepts<Gradient, F, InDomain<L, (Complexes >> I & 1) != 0>...>) {
    if ((problem.complex_inputs() & ~Complexes) == 0) {
      return Maker::template make<Overload<F, L, Gradient, Complexes, InDomain<L, (Complexes >> I & 1) != 0>...>>();
    }
  }
  if constexpr (std::is_floating_point_v<Real<L>> && Complexes + 1 < 1U << sizeof...(I)) {
    return find_overload<Maker, F, L, Gradient, Complexes + 1>(problem, operands);
  } else {
    problem.fail_without_overload();
  }
}

template <class Maker, template <class> class Generic, class L>
typename Maker::Kernel find_pass(const ElementwiseProblem& problem) {
  using F = Generic<L>;
  constexpr bool floating = std::is_floating_point_v<Real<L>>;
  if constexpr (floating || F::integers) {
    if (!problem.gradient)
      return find_overload<Maker, F, L, false, 0>(problem, std::make_index_sequence<F::operands>());
  }
  if constexpr (floating && F::operands < max_inputs) {
    return find_overload<Maker, F, L, true, 0>(problem, std::make_index_sequence<F::operands + 1>());
  } else {
    problem.fail_without_overload();
  }
}

/// Returns `Maker::make<Overload>()`, a `Maker::Kernel`, for the problem's basic formula on lanes of type L.
template <class Maker, class L>
typename Maker::Kernel find_kernel(const ElementwiseProblem& problem) {
  switch (problem.formula) {
#define ARGAND_CASE(name) \
  case Formula::name: return find_pass<Maker, name, L>(problem);
    ARGAND_FOR_EACH_BASIC_FORMULA(ARGAND_CASE)
#undef ARGAND_CASE
    default: break;
  }
  problem.fail_without_overload();
}
