// These are the GRU and LSTM cells of kernels/cell.hpp, written once for every back end. Include this file after
// gates.inl and holomorphic.inl.
//
// Z is a lane or a complex pair of lanes. A back end supplies a Unit, which stands for one position [n, h] in each lane
// and has `load(operand, block)` and `store(operand, block, z)`. Each pass loads all that it needs before its first
// store, so that a GPU has the loads in flight together.

enum class CellOperand : std::uint8_t {
  sums,
  before,
  after,
  projected,
  bias,
  for_sums,
  for_before,
  for_after,
  through_weight,
};

/// Holds the addresses and strides of a CellProblem's operands. Each operand consists of some blocks of [N, H].
struct CellLayout {
  /// Steps are in bytes.
  struct Blocks {
    std::byte* data = nullptr;
    int64_t row_step = 0;
    int64_t block_step = 0;
  };

  explicit CellLayout(const CellProblem& problem) : keeps_sums(problem.keeps_sums) {
    const int64_t bytes = element_size(problem.after.dtype);
    // The order is that of CellOperand.
    const std::array views = {&problem.sums,       &problem.before,    &problem.after,
                              &problem.projected,  &problem.bias,      &problem.for_sums,
                              &problem.for_before, &problem.for_after, &problem.through_weight};
    for (std::size_t i = 0; i < views.size(); ++i) {
      const View& view = *views[i];
      operands[i] = {view.data, view.rank() > 1 ? view.strides[-2] * bytes : 0,
                     (view.rank() > 2 ? view.strides[0] : problem.units()) * bytes};
    }
  }

  ARGAND_LANE bool has(CellOperand operand) const { return operands[static_cast<int>(operand)].data != nullptr; }
  ARGAND_LANE std::byte* row_of(CellOperand operand, int block, int64_t row) const {
    const Blocks& blocks = operands[static_cast<int>(operand)];
    return blocks.data + block * blocks.block_step + row * blocks.row_step;
  }

  Blocks operands[static_cast<int>(CellOperand::through_weight) + 1];
  bool keeps_sums;
};

/// Holds what both cells are made of. A gate is the sigmoid of a real part, and tanh acts on each part.
template <class L, class Z>
struct CellParts {
  using Lane = L;
  using Element = Z;
  using At = CellOperand;

  static ARGAND_LANE L real_part(L x) { return x; }
  static ARGAND_LANE L real_part(Complex<L> z) { return z.re; }
  static ARGAND_LANE Logistic<L> gate(Z sum) { return Logistic<L>(real_part(sum)); }

  static ARGAND_LANE L split_tanh(L x) { return Tanh<L>().value(x); }
  static ARGAND_LANE Complex<L> split_tanh(Complex<L> z) { return {split_tanh(z.re), split_tanh(z.im)}; }
  /// The slope at x, where tanh is y, is e^-2|x| (1 + |y|)^2. Unlike 1 - y^2, that keeps its digits in the tails.
  static ARGAND_LANE L split_tanh_gradient(L g, L x, L y) {
    L rise = L(1) + abs(y);
    return zero_where(g == L(0), g * (exp(L(-2) * abs(x)) * (rise * rise)));
  }
  static ARGAND_LANE Complex<L> split_tanh_gradient(Complex<L> g, Complex<L> z, Complex<L> y) {
    return {split_tanh_gradient(g.re, z.re, y.re), split_tanh_gradient(g.im, z.im, y.im)};
  }

  /// Returns the cotangent of a gate's sum, given that of the gate's product with `gated`.
  static ARGAND_LANE Z gate_gradient(Z g, Z gated, Logistic<L> opening) {
    L for_gate = real_part(MultiplyConjugate<L>().value(g, gated));
    L for_sum = zero_where(for_gate == L(0), for_gate * opening.slope());
    if constexpr (std::is_same_v<Z, L>) {
      return for_sum;
    } else {
      return {for_sum, L(0)};
    }
  }

  /// Returns one block of W_hh h + b_hh.
  template <class Unit>
  static ARGAND_LANE Z from_hidden(const Unit& unit, int block) {
    Z product = unit.load(At::sums, block);
    return unit.layout.has(At::bias) ? product + unit.load(At::bias, block) : product;
  }
  template <class Unit>
  static ARGAND_LANE Z whole_sum(const Unit& unit, int block) {
    return from_hidden(unit, block) + unit.load(At::projected, block);
  }
  template <class Unit>
  static ARGAND_LANE Z hidden_cotangent(const Unit& unit) {
    Z direct = unit.load(At::for_after, 0);
    return unit.layout.has(At::through_weight) ? direct + unit.load(At::through_weight, 0) : direct;
  }
  template <class Unit>
  static ARGAND_LANE void store_blocks(const Unit& unit, At operand, Z first, Z second, Z third, Z fourth) {
    unit.store(operand, 0, first);
    unit.store(operand, 1, second);
    unit.store(operand, 2, third);
    unit.store(operand, 3, fourth);
  }
};

template <class L, class Z>
struct GruStep : CellParts<L, Z> {
  template <class Unit>
  ARGAND_LANE void apply(const Unit& unit) const {
    Z reset = this->whole_sum(unit, 0);
    Z update = this->whole_sum(unit, 1);
    Z hidden_term = this->from_hidden(unit, 2);
    Z fresh = unit.load(CellOperand::projected, 2);
    Z earlier = unit.load(CellOperand::before, 0);

    Z mixed = this->gate(reset).value * hidden_term + fresh;
    Z candidate = this->split_tanh(mixed);
    unit.store(CellOperand::after, 0, candidate + this->gate(update).value * (earlier - candidate));
    if (unit.layout.keeps_sums) this->store_blocks(unit, CellOperand::sums, reset, update, hidden_term, mixed);
  }
};

template <class L, class Z>
struct GruGradient : CellParts<L, Z> {
  template <class Unit>
  ARGAND_LANE void apply(const Unit& unit) const {
    Z reset_sum = unit.load(CellOperand::sums, 0);
    Z update_sum = unit.load(CellOperand::sums, 1);
    Z hidden_term = unit.load(CellOperand::sums, 2);
    Z mixed = unit.load(CellOperand::sums, 3);
    Z earlier = unit.load(CellOperand::before, 0);
    Z for_earlier = unit.load(CellOperand::for_before, 0);
    Z for_hidden = this->hidden_cotangent(unit);

    Logistic<L> reset = this->gate(reset_sum);
    Logistic<L> update = this->gate(update_sum);
    Z candidate = this->split_tanh(mixed);
    Z carried = update.value * for_hidden;
    Z for_mixed = this->split_tanh_gradient(for_hidden - carried, mixed, candidate);
    unit.store(CellOperand::for_before, 0, for_earlier + carried);
    this->store_blocks(unit, CellOperand::for_sums, this->gate_gradient(for_mixed, hidden_term, reset),
                       this->gate_gradient(for_hidden, earlier - candidate, update), reset.value * for_mixed,
                       for_mixed);
  }
};

template <class L, class Z>
struct LstmStep : CellParts<L, Z> {
  template <class Unit>
  ARGAND_LANE void apply(const Unit& unit) const {
    Z input = this->whole_sum(unit, 0);
    Z forget = this->whole_sum(unit, 1);
    Z candidate = this->whole_sum(unit, 2);
    Z output = this->whole_sum(unit, 3);
    Z earlier = unit.load(CellOperand::before, 1);

    Z memory = this->gate(forget).value * earlier + this->gate(input).value * this->split_tanh(candidate);
    unit.store(CellOperand::after, 0, this->gate(output).value * this->split_tanh(memory));
    unit.store(CellOperand::after, 1, memory);
    if (unit.layout.keeps_sums) this->store_blocks(unit, CellOperand::sums, input, forget, candidate, output);
  }
};

template <class L, class Z>
struct LstmGradient : CellParts<L, Z> {
  template <class Unit>
  ARGAND_LANE void apply(const Unit& unit) const {
    Z input_sum = unit.load(CellOperand::sums, 0);
    Z forget_sum = unit.load(CellOperand::sums, 1);
    Z candidate_sum = unit.load(CellOperand::sums, 2);
    Z output_sum = unit.load(CellOperand::sums, 3);
    Z earlier = unit.load(CellOperand::before, 1);
    Z memory = unit.load(CellOperand::after, 1);
    Z for_earlier = unit.load(CellOperand::for_before, 1);
    Z from_later = unit.load(CellOperand::for_after, 1);
    Z for_hidden = this->hidden_cotangent(unit);

    Logistic<L> input = this->gate(input_sum);
    Logistic<L> forget = this->gate(forget_sum);
    Logistic<L> output = this->gate(output_sum);
    Z candidate = this->split_tanh(candidate_sum);
    Z squashed = this->split_tanh(memory);
    Z for_memory = from_later + this->split_tanh_gradient(output.value * for_hidden, memory, squashed);
    unit.store(CellOperand::for_before, 1, for_earlier + forget.value * for_memory);
    this->store_blocks(unit, CellOperand::for_sums, this->gate_gradient(for_memory, candidate, input),
                       this->gate_gradient(for_memory, earlier, forget),
                       this->split_tanh_gradient(input.value * for_memory, candidate_sum, candidate),
                       this->gate_gradient(for_hidden, squashed, output));
  }
};

/// Calls `Runner::run<Pass>(problem)` with the problem's pass on lanes of type L.
template <class Runner, class L, class Z = L>
void run_cell_pass(const CellProblem& problem) {
  if constexpr (std::is_same_v<Z, L>) {
    if (is_complex(problem.after.dtype)) return run_cell_pass<Runner, L, Complex<L>>(problem);
  }
  if (problem.kind == CellKind::gru) {
    if (problem.is_gradient()) return Runner::template run<GruGradient<L, Z>>(problem);
    return Runner::template run<GruStep<L, Z>>(problem);
  }
  if (problem.is_gradient()) return Runner::template run<LstmGradient<L, Z>>(problem);
  Runner::template run<LstmStep<L, Z>>(problem);
}
