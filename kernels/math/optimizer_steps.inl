// These are the update rules of SGD, Adam and RMSprop, written once for every back end. Include this file after
// formulas.inl, in the same way.
//
// The state holds the root of the second moment, since the square of a gradient leaves f32's range beyond 1e19 and
// below 1e-19, where the step itself is as ordinary as anywhere.

/// Holds a weight and its optimizer state. Z is complex only where the parts share a root.
template <class L, class Z>
struct WeightState {
  Z weight, average, velocity;
  L root;
};

/// Says which of the optional state arrays a step has.
struct OptionalState {
  bool average, velocity, root;
};

/// Computes 1 - beta^steps from 1 - beta, by repeated squaring. Nothing is subtracted from 1, so it keeps its digits
/// for a beta near 1.
template <class L>
ARGAND_LANE L bias_correction(L share, std::int64_t steps) {
  L total(0);
  for (; steps > 0; steps /= 2) {
    if (steps % 2 != 0) total = fma(share, L(1) - total, total);
    share = share * (L(2) - share);
  }
  return total;
}

/// The base of the rules holds the settings and the formulas that they share.
template <class L>
struct StepBase {
  /// Without decay, an infinite weight does not spoil its gradient.
  template <class Z>
  ARGAND_LANE Z decayed(Z g, Z weight) const {
    return settings.weight_decay == 0 ? g : g + L(settings.weight_decay) * weight;
  }

  /// Updates a moving average without forming g - average, which could overflow.
  template <class Z>
  ARGAND_LANE Z averaged(Z average, Z g) const {
    return average - L(settings.first_share) * average + L(settings.first_share) * g;
  }

  ARGAND_LANE L next_root(L root, L gained) const {
    return modulus(Complex<L>{root - L(settings.root_loss) * root, gained});
  }

  /// Without epsilon, a weight whose gradients were all 0 stays where it is.
  template <class Z>
  static ARGAND_LANE Z normalized(Z z, L size) {
    return zero_where(size == L(0), z / size);
  }

  StepSettings<Real<L>> settings;
  OptionalState kept;
};

template <class L>
struct SgdStep : StepBase<L> {
  /// The first gradient starts the velocity undamped.
  ARGAND_LANE SgdStep(const StepBase<L>& common, std::int64_t steps_before)
      : StepBase<L>(common), share(steps_before == 0 ? 1 : common.settings.first_share) {}

  ARGAND_LANE void apply(WeightState<L, L>& x, L g) const {
    const L momentum(this->settings.momentum);
    g = this->decayed(g, x.weight);
    if (this->kept.velocity) {
      x.velocity = momentum * x.velocity + share * g;
      g = this->settings.nesterov ? g + momentum * x.velocity : x.velocity;
    }
    x.weight = x.weight - L(this->settings.rate) * g;
  }

  L share;
};

template <class L>
struct AdamStep : StepBase<L> {
  ARGAND_LANE AdamStep(const StepBase<L>& common, std::int64_t steps_before) : StepBase<L>(common) {
    const L root_correction = sqrt(bias_correction(L(common.settings.second_share), steps_before + 1));
    rate =
        L(common.settings.rate) * root_correction / bias_correction(L(common.settings.first_share), steps_before + 1);
    epsilon = L(common.settings.epsilon) * root_correction;
  }

  template <class Z>
  ARGAND_LANE void apply(WeightState<L, Z>& x, Z g) const {
    g = this->decayed(g, x.weight);
    x.average = this->averaged(x.average, g);
    x.root = this->next_root(x.root, modulus(L(this->settings.root_gain) * g));
    x.weight = L(this->settings.weight_kept) * x.weight - rate * this->normalized(x.average, x.root + epsilon);
  }

  /// These carry the bias corrections.
  L rate, epsilon;
};

/// Centered RMSprop keeps the root of the variance itself, which follows v' = alpha (v + (1 - alpha) |g - average|^2).
/// The mean square less the squared mean is the same, but rounds to a negative number under a steady gradient.
template <class L>
struct RmspropStep : StepBase<L> {
  ARGAND_LANE RmspropStep(const StepBase<L>& common, std::int64_t /*steps_before*/) : StepBase<L>(common) {}

  template <class Z>
  ARGAND_LANE void apply(WeightState<L, Z>& x, Z g) const {
    const L gain(this->settings.root_gain);
    g = this->decayed(g, x.weight);
    Z gained = gain * g;
    if (this->kept.average) {
      gained = (gain + gain) * (L(0.5) * g - L(0.5) * x.average);
      x.average = this->averaged(x.average, g);
    }
    x.root = this->next_root(x.root, modulus(gained));
    Z direction = this->normalized(g, x.root + L(this->settings.epsilon));
    if (this->kept.velocity) direction = x.velocity = L(this->settings.momentum) * x.velocity + direction;
    x.weight = x.weight - L(this->settings.rate) * direction;
  }
};

/// Whether a rule can keep one root for both parts of a complex weight.
template <class Rule, class L>
inline constexpr bool can_couple_parts = !std::is_same_v<Rule, SgdStep<L>>;

/// Calls `Runner::run<Rule, L>(arguments...)` for the rule on lanes of type L.
template <class Runner, class L, class... Arguments>
void run_rule(StepRule rule, const Arguments&... arguments) {
  if (rule == StepRule::sgd) return Runner::template run<SgdStep<L>, L>(arguments...);
  if (rule == StepRule::adam) return Runner::template run<AdamStep<L>, L>(arguments...);
  Runner::template run<RmspropStep<L>, L>(arguments...);
}
