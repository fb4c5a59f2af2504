// Steps, clipping and unscaling have no gradient and work in place, so their references stand beside the conformance
// table.
#include <argand/kernels/dispatch.hpp>
#include <argand/tests/conformance/runner.hpp>
#include <argand/tests/support/guarded_memory.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

/// The three tests that are counted reach the four families of kernels between them.
conformance::CountedCheck families(3);

double epsilon_of(DType dtype) { return real_dtype(dtype) == f64 ? 0x1p-52 : 0x1p-23; }

/// Runs the check for every dtype, and tells the table which implementations ran.
void for_each_dtype(const std::function<void(DType)>& check) {
  kernels::DispatchScope scope;
  for_each_simd_target([&] {
    for (const DType dtype : floating_dtypes) {
      SCOPED_TRACE(dtype);
      check(dtype);
    }
  });
  conformance::reached_implementations().insert(scope.ran().begin(), scope.ran().end());
}

/// Whole vectors and a rest; a single element; misaligned; transposed; and with gaps.
std::vector<Tensor> in_every_layout(const std::function<Tensor(const Shape&)>& draw) {
  return {draw({37}),
          draw({}),
          draw({0, 3}),
          draw({20}).slice(0, 1),
          draw({3, 7}).transpose(0, 1),
          draw({4, 5}).slice(1, 0, 5, 2)};
}

/// Updates one weight by the textbook formula, given the gradient and the step's number from 1.
using Rule = std::function<Number(Number, Number, int)>;

/// A 16-bit weight must be its master, rounded once.
template <class Method>
void follow(const std::vector<Tensor>& weights, const typename Method::Options& options, const Rule& rule, int steps) {
  const Generator generator(2);
  std::vector<Numbers> expected;
  std::vector<std::vector<Rule>> rules;
  for (const Tensor& weight : weights) {
    expected.push_back(weight.to_vector<Number>());
    rules.emplace_back(weight.numel(), rule);
  }
  const DType dtype = weights.front().dtype();
  Method optimizer(weights, options);
  for (int step = 1; step <= steps; ++step) {
    for (std::size_t k = 0; k < weights.size(); ++k) {
      const Tensor gradient = randn(weights[k].shape(), dtype, {}, generator);
      weights[k].set_grad(placed(gradient));
      const Numbers g = gradient.to_vector<Number>();
      for (std::size_t i = 0; i < g.size(); ++i) expected[k][i] = rules[k][i](expected[k][i], g[i], step);
    }
    optimizer.step();
  }
  const double rounding = std::array{0x1p-11, 0x1p-8, 0.0, 0.0}[static_cast<int>(real_dtype(dtype))];
  for (std::size_t k = 0; k < weights.size(); ++k) {
    EXPECT_TRUE(holds(weights[k], expected[k], rounding + steps * epsilon_of(dtype)));
  }
}

template <class Method>
void check_against(const typename Method::Options& options, const Rule& rule) {
  const GuardedMemory guards;
  for_each_dtype([&](DType dtype) {
    const Generator generator(1);
    const auto draw = [&](const Shape& shape) { return placed(4 + rand(shape, dtype, {}, generator)); };
    follow<Method>(in_every_layout(draw), options, rule, 12);
  });
}

Number squares(Number g, SecondMoment kind) {
  return kind == SecondMoment::modulus ? Number(std::norm(g), std::norm(g))
                                       : Number(g.real() * g.real(), g.imag() * g.imag());
}

Number over_root(Number z, Number v, double eps) {
  return {z.real() / (std::sqrt(v.real()) + eps), z.imag() / (std::sqrt(v.imag()) + eps)};
}

template <class Options>
Rule adam_rule(const Options& o) {
  return [o, first = Number(), second = Number()](Number weight, Number g, int step) mutable {
    if (std::is_same_v<Options, AdamW::Options>) {
      weight *= 1 - o.lr * o.weight_decay;
    } else {
      g += o.weight_decay * weight;
    }
    first = o.betas[0] * first + (1 - o.betas[0]) * g;
    second = o.betas[1] * second + (1 - o.betas[1]) * squares(g, o.second_moment);
    return weight -
           o.lr * over_root(first / (1 - std::pow(o.betas[0], step)), second / (1 - std::pow(o.betas[1], step)), o.eps);
  };
}

constexpr std::array kinds = {SecondMoment::part_by_part, SecondMoment::modulus};

TEST(Steps, SgdFollowsItsFormula) {
  for (const SGD::Options& o : {SGD::Options{.lr = 0.01, .weight_decay = 0.1},
                                {.lr = 0.01, .momentum = 0.9, .dampening = 0.25, .weight_decay = 0.1},
                                {.lr = 0.01, .momentum = 0.9, .dampening = 0, .weight_decay = 0, .nesterov = true}}) {
    check_against<SGD>(o, [o, velocity = Number()](Number weight, Number g, int step) mutable {
      g += o.weight_decay * weight;
      velocity = step == 1 ? g : o.momentum * velocity + (1 - o.dampening) * g;
      return weight - o.lr * (o.nesterov ? g + o.momentum * velocity : velocity);
    });
  }
  families.done();
}

TEST(Steps, AdamAndAdamWFollowTheirFormulas) {
  for (const SecondMoment kind : kinds) {
    const Adam::Options coupled{
        .lr = 0.05, .betas = {0.8, 0.99}, .eps = 1e-3, .weight_decay = 0.1, .second_moment = kind};
    check_against<Adam>(coupled, adam_rule(coupled));
    const AdamW::Options decoupled{
        .lr = 0.05, .betas = {0.9, 0.999}, .eps = 1e-3, .weight_decay = 0.1, .second_moment = kind};
    check_against<AdamW>(decoupled, adam_rule(decoupled));
  }
}

TEST(Steps, RmspropFollowsItsFormula) {
  for (const SecondMoment kind : kinds) {
    for (const RMSprop::Options& o : {RMSprop::Options{.second_moment = kind},
                                      {.lr = 0.01,
                                       .alpha = 0.9,
                                       .eps = 1e-3,
                                       .weight_decay = 0.1,
                                       .momentum = 0.5,
                                       .centered = false,
                                       .second_moment = kind},
                                      {.lr = 0.01,
                                       .alpha = 0.9,
                                       .eps = 1e-3,
                                       .weight_decay = 0.1,
                                       .momentum = 0,
                                       .centered = true,
                                       .second_moment = kind},
                                      {.lr = 0.01,
                                       .alpha = 0.8,
                                       .eps = 1e-3,
                                       .weight_decay = 0,
                                       .momentum = 0.5,
                                       .centered = true,
                                       .second_moment = kind}}) {
      check_against<RMSprop>(o, [o, mean = Number(), second = Number(), velocity = Number()](Number weight, Number g,
                                                                                             int /*step*/) mutable {
        g += o.weight_decay * weight;
        second = o.alpha * second + (1 - o.alpha) * squares(g, o.second_moment);
        if (o.centered) mean = o.alpha * mean + (1 - o.alpha) * g;
        velocity = o.momentum * velocity + over_root(g, second - squares(mean, o.second_moment), o.eps);
        return weight - o.lr * velocity;
      });
    }
  }
}

TEST(Steps, LargeParametersAreSharedAmongThreads) {
  const ThreadCount threads(3);
  for (const auto& [dtype, kind] : {std::pair(cf16, kinds[0]), {cf32, kinds[1]}}) {
    const Adam::Options options{.lr = 0.05, .second_moment = kind};
    follow<Adam>({placed(4 + rand({31'001}, dtype, {}, Generator(1)))}, options, adam_rule(options), 2);
  }
}

void check_clipping(const std::vector<Tensor>& gradients, double p) {
  std::vector<Tensor> parameters;
  long double total = 0;
  for (const Tensor& gradient : gradients) {
    parameters.emplace_back(empty(gradient.shape(), gradient.dtype(), device())).set_grad(gradient);
    for (const Number g : gradient.to_vector<Number>()) {
      total = std::isinf(p) ? std::max<long double>(total, std::abs(g)) : total + std::pow(std::abs(g), p);
    }
  }
  const auto norm = static_cast<double>(std::isinf(p) ? total : std::pow(total, 1 / p));
  const DType dtype = gradients.front().dtype();
  const Tensor found = clip_grad_norm_(parameters, 0.5, {.norm_type = p});
  EXPECT_EQ(found.device(), device());
  EXPECT_TRUE(holds(found, {norm}, 4 * epsilon_of(dtype))) << p;
  for (std::size_t k = 0; k < gradients.size(); ++k) {
    Numbers expected = gradients[k].to_vector<Number>();
    for (Number& g : expected) g *= std::min(1.0, 0.5 / (norm + 0.5e-6));
    EXPECT_TRUE(holds(parameters[k].grad(), expected, 6 * epsilon_of(dtype))) << p;
  }
}

TEST(Steps, ClippingToANormFollowsItsFormula) {
  const GuardedMemory guards;
  for_each_dtype([](DType dtype) {
    const Generator generator(3);
    const auto draw = [&](const Shape& shape) { return placed(randn(shape, dtype, {}, generator)); };
    std::vector<Tensor> gradients = in_every_layout(draw);
    gradients.push_back(draw({1}).expand({5}));
    for (const double p : {1.0, 2.0, 3.0, inf}) check_clipping(gradients, p);
  });
  const ThreadCount threads(3);
  for (const double p : {2.0, inf}) {
    check_clipping(
        {placed(randn({70'001}, cf32, {}, Generator(4))), ones({9}, f16, device()), ones({9}, f64, device())}, p);
    check_clipping({full({100'003}, 0.1, bf16, device())}, p);
  }
  families.done();
}

TEST(Steps, ClippingToAValueGoesByModulus) {
  for_each_dtype([](DType dtype) {
    const Tensor parameter = empty({67}, dtype, device());
    parameter.set_grad(placed(randn({67}, dtype, {}, Generator(5))));
    Numbers expected = parameter.grad().to_vector<Number>();
    for (Number& g : expected) g *= std::min(1.0, 0.7 / std::abs(g));
    clip_grad_value_({parameter}, 0.7);
    EXPECT_TRUE(holds(parameter.grad(), expected, 2 * epsilon_of(dtype)));
  });
}

TEST(Steps, UnscalingDividesAndFindsEachValueThatIsNotFinite) {
  const GuardedMemory guards;
  for_each_dtype([](DType dtype) {
    const Generator generator(6);
    const auto draw = [&](const Shape& shape) { return placed(randn(shape, dtype, {}, generator)); };
    const std::vector<Tensor> gradients = in_every_layout(draw);
    std::vector<Tensor> weights;
    weights.reserve(gradients.size());
    for (const Tensor& gradient : gradients) weights.push_back(zeros(gradient.shape(), dtype, device()));
    SGD optimizer(weights);
    GradScaler scaler({.init_scale = 3, .backoff_factor = 0.25, .growth_interval = 1});
    scaler.scale(ones({}, f32, device()));
    const auto unscale = [&] {
      for (std::size_t k = 0; k < weights.size(); ++k) weights[k].set_grad(gradients[k]);
      scaler.unscale_(optimizer);
      scaler.update();
    };
    unscale();
    for (std::size_t k = 0; k < weights.size(); ++k) {
      Numbers expected = gradients[k].to_vector<Number>();
      for (Number& g : expected) g /= 3;
      EXPECT_TRUE(holds(weights[k].grad(), expected, epsilon_of(dtype)));
    }
    double scale = 6;
    for (const Tensor& gradient : gradients) {
      if (gradient.numel() == 0) continue;
      Tensor last = gradient;
      while (last.dim() > 0) last = last[-1];
      (is_complex(dtype) ? last.imag() : last).fill_(scale > 1 ? inf : nan);
      unscale();
      EXPECT_EQ(scaler.get_scale(), scale /= 4);
      last.fill_(1);
    }
  });
  families.done();
}

}  // namespace
}  // namespace argand::testing
