// A cotangent of 0 stays 0, and a probability of 0 counts for nothing, whatever they are multiplied by.
#include <argand/tests/support/testing.hpp>

#include <map>

namespace argand::testing {
namespace {

using Function = std::function<Tensor(const Tensor&)>;

Tensor gradient(const Function& f, const Tensor& x) {
  const Tensor leaf = x.detach().requires_grad_();
  sum(f(leaf)).backward();
  return leaf.grad();
}

/// Every row but the last has a singular derivative for some function, and no cotangent.
void check_unused_rows(const std::map<std::string, Function>& functions, DType dtype) {
  const Tensor x = make({0, 0, inf, -inf, nan, 1, -inf, -inf, 6e4, -6e4, 1e-40, 1, 0.5, 2}, dtype, {7, 2});
  for (const auto& named : functions) {
    const Function& f = named.second;
    const Tensor all = gradient([&](const Tensor& z) { return abs(f(z)[-1]); }, x);
    EXPECT_TRUE(holds(all.slice(0, 0, -1), Numbers(12))) << named.first << " in " << dtype;
    EXPECT_TRUE(equal(all.slice(0, -1), gradient([&](const Tensor& z) { return abs(f(z)); }, x.slice(0, -1))))
        << named.first << " in " << dtype;
  }
}

TEST(ZeroCotangent, StaysZeroInEveryElementwiseOperationAndReduction) {
  const auto call = [](Tensor (*op)(const Tensor&)) { return Function(op); };
  const std::map<std::string, Function> any = {
      {"sqrt", call(sqrt)},
      {"log", call(log)},
      {"exp", call(exp)},
      {"abs", call(abs)},
      {"angle", call(angle)},
      {"sgn", call(sgn)},
      {"sin", call(sin)},
      {"cos", call(cos)},
      {"tanh", call(tanh)},
      {"sigmoid", call(sigmoid)},
      {"cardioid", call(cardioid)},
      {"csilu", call(csilu)},
      {"cgelu", [](const Tensor& z) { return cgelu(z); }},
      {"csoftplus", [](const Tensor& z) { return csoftplus(z); }},
      {"modrelu", [](const Tensor& z) { return modrelu(z, ones({1}, f32, device())); }},
      {"mul", [](const Tensor& z) { return z * z; }},
      {"div", [](const Tensor& z) { return (z + 1) / z; }},
      {"square", [](const Tensor& z) { return pow(z, 2); }},
      {"pow", [](const Tensor& z) { return pow(z, z - 0.7); }},
      {"polar", [](const Tensor& z) { return polar(z.real(), z.real()); }},
      {"mse_loss", [](const Tensor& z) { return mse_loss(z, zeros_like(z), {Reduction::none}); }},
      {"l1_loss", [](const Tensor& z) { return l1_loss(z, zeros_like(z), {Reduction::none}); }},
      {"huber_loss", [](const Tensor& z) { return huber_loss(z, zeros_like(z), {Reduction::none}); }},
      {"nmse_loss", [](const Tensor& z) { return nmse_loss(z + 1, z, {Reduction::none}); }},
      {"si_snr_loss", [](const Tensor& z) { return si_snr_loss(z + 1, z, {Reduction::none, false}); }},
      {"var", [](const Tensor& z) { return var(z, 1); }},
      {"softmax", [](const Tensor& z) { return softmax(z.real(), 1).select(1, 0); }},
      {"log_softmax", [](const Tensor& z) { return log_softmax(z.real(), 1); }},
      {"amplitude_to_db", [](const Tensor& z) { return amplitude_to_db(z); }},
      {"spectrogram",
       [](const Tensor& z) { return spectrogram(z, {.n_fft = 2, .center = false, .log = Logarithm::natural}); }}};
  std::map<std::string, Function> norms;
  for (const double p : {0.5, 1.0, 2.0, 3.0, inf}) {
    norms["norm " + std::to_string(p)] = [p](const Tensor& z) { return norm(z, {.p = p, .dim = 1}); };
    norms["lp_pool1d " + std::to_string(p)] = [p](const Tensor& z) { return lp_pool1d(z, p, 2); };
  }
  for_each_simd_target([&] {
    for (const DType dtype : {f16, f32, cf32, cf64}) {
      check_unused_rows(any, dtype);
      check_unused_rows(norms, dtype);
    }
  });
}

TEST(ZeroCotangent, AClampGuardsASingularity) {
  for (const DType dtype : floating_dtypes) {
    const auto length = [](const Tensor& x) { return clamp(sqrt(sum(pow(abs(x), 2))), 1e-10); };
    EXPECT_TRUE(holds(gradient(length, zeros({3}, dtype, device())), {0, 0, 0})) << dtype;
  }
  const auto length = [](const Tensor& x) { return clamp(sqrt(sum(x * x)), 1e-10); };
  EXPECT_TRUE(holds(gradient(length, make({0, 0}, f32)), {0, 0}));
  EXPECT_TRUE(holds(gradient([](const Tensor& x) { return where(x > 0, log(x), 0); }, make({0, 2}, f32)), {0, 0.5}));
  EXPECT_TRUE(holds(gradient([](const Tensor& x) { return 0 * var(x); }, make({3}, f32)), {0}));
  EXPECT_TRUE(holds(gradient([](const Tensor& x) { return sqrt(x); }, make({0, nan}, f32)), {inf, nan}));
}

TEST(CrossEntropy, AClassThatDoesNotCountMayBeImpossible) {
  const double ln2 = std::log(2.0);
  for (const DType dtype : {f16, bf16, f32, f64}) {
    const auto check = [&](const Numbers& values, const Function& loss, double expected, const Numbers& slopes) {
      const Tensor logits = make(values, dtype, {-1, 3});
      EXPECT_TRUE(holds(loss(logits), {expected}, 1e-6)) << dtype;
      EXPECT_TRUE(holds(gradient(loss, logits), slopes, 1e-6)) << dtype;
    };
    const auto against = [](const Tensor& target, const CrossEntropyOptions& options = {}) {
      return [=](const Tensor& logits) { return cross_entropy(logits, target, options); };
    };
    const Tensor last = make({0, 0, 1}, dtype, {1, 3});
    const Tensor label = placed(tensor({2}));
    const Tensor weight = make({0, 1, 1}, f32);
    EXPECT_TRUE(holds(cross_entropy(make({-inf, 0}, dtype), make({0, 1}, dtype)), {0}));
    check({-inf, 0, 0}, against(last), ln2, {0, 0.5, -0.5});
    check({0, 0, -inf}, against(last), inf, {0.5, 0.5, -1});
    check({-inf, 0, 0}, against(make({0.5, 0, 0.5}, dtype, {1, 3}), {.weight = weight}), ln2 / 2, {0, 0.25, -0.25});
    check({-inf, 0, 0}, against(label, {.weight = weight, .label_smoothing = 0.75}), 0.75 * ln2, {0, 0.125, -0.125});
    EXPECT_TRUE(holds(cross_entropy(make({0, 0, -inf}, dtype, {1, 3}), label, {.label_smoothing = 1}), {inf}));
    // An ignored position, and one without probabilities, may hold anything.
    const Numbers padded = {-inf, 0, 0, -inf, -inf, -inf, nan, 0, inf};
    const Numbers slopes = {0, 0.5, -0.5, 0, 0, 0, 0, 0, 0};
    check(padded, against(placed(tensor({2, -100, -100}))), ln2, slopes);
    check(padded, against(pad(last, {0, 0, 0, 2}), {.reduction = Reduction::sum}), ln2, slopes);
    // The entropy of a masked distribution, here at its maximum.
    check({-inf, 0, 0}, [](const Tensor& logits) { return cross_entropy(logits, softmax(logits, 1)); }, ln2, {0, 0, 0});
  }
}

}  // namespace
}  // namespace argand::testing
