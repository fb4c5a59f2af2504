// For a function f, a cotangent c and a direction v, let g(x, c) be the gradient of Re <c, f(x)>, and s = Re <v, g>.
// Then the gradient of s with respect to x is the slope of g along v, since a Hessian is symmetric, and that with
// respect to c is the slope of f along v. Both slopes are taken by finite differences, of first-order results that the
// runner has held to the reference.
#include <argand/kernels/dispatch.hpp>
#include <argand/tests/conformance/expectation.hpp>
#include <argand/tests/conformance/second_order.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::conformance {
namespace {

using Function = std::function<Tensor(const Tensors&)>;
using Numbers = std::vector<Number>;

enum class Place : std::uint8_t { anywhere, on_the_axes, some_zeros, all_zeros };
constexpr std::array place_names = {"anywhere", "on the axes", "with some zeros", "with all zeros"};

Array moved_to(Place place, Array array, Dice& dice) {
  for (Number& value : array.values) {
    if (place == Place::on_the_axes && array.is_complex)
      value = dice.one_in(2) ? value.real() : Number(0, value.imag());
    if (place == Place::all_zeros || (place == Place::some_zeros && dice.one_in(3))) value = 0;
  }
  return array;
}

Tensor random_like(const Tensor& model, Place place, Dice& dice) {
  const Array values = random_array({Index(model.shape().begin(), model.shape().end())}, model.dtype(), dice);
  return to_tensor(moved_to(place, values, dice), model.dtype());
}

/// A direction for each floating input.
Tensors directions_for(const Tensors& inputs, Dice& dice) {
  Tensors directions;
  for (const Tensor& x : inputs)
    directions.push_back(is_floating(x.dtype()) ? random_like(x, Place::anywhere, dice) : Tensor());
  return directions;
}

Tensors floating(Tensors tensors) {
  std::erase_if(tensors, [](const Tensor& x) { return !x.defined() || !is_floating(x.dtype()); });
  return tensors;
}

/// Re <a, b>, added up over the lists in double precision.
Tensor inner(const Tensors& a, const Tensors& b) {
  Tensor total = zeros({}, f64, a.front().device());
  for (std::size_t i = 0; i < a.size(); ++i) total = total + sum(conj(a[i].to(cf64)) * b[i].to(cf64)).real();
  return total;
}

struct Derivatives {
  /// The gradient of each floating input, and then the value.
  Tensors first;
  /// The slope of each of those along the directions.
  Tensors second;
};

Tensors first_derivatives(const Function& f, const Tensors& inputs, const Tensor& cotangent) {
  const Tensors leaves = as_leaves(inputs);
  const Tensor value = f(leaves);
  Tensors results = grad(value, floating(leaves), {.grad_outputs = cotangent});
  results.push_back(value.detach());
  return results;
}

Derivatives derivatives(const Function& f, const Tensors& inputs, const Tensor& cotangent, const Tensors& directions) {
  const Tensors leaves = as_leaves(inputs);
  const Tensor weights = cotangent.detach().requires_grad_();
  const Tensor value = f(leaves);
  Tensors variables = floating(leaves);
  Derivatives found{grad(value, variables, {.grad_outputs = weights, .create_graph = true}), {}};
  variables.push_back(weights);
  found.second = grad(inner(floating(directions), found.first), variables, {.allow_unused = true});
  if (!found.second.back().defined()) found.second.back() = zeros_like(weights);
  found.first.push_back(value);
  return found;
}

bool is_finite(Number z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); }

double largest_finite(const Numbers& values) {
  double largest = 0;
  for (const Number value : values) largest = is_finite(value) ? std::max(largest, std::abs(value)) : largest;
  return largest;
}

/// How many elements were looked at, and at how many of them the function was smooth.
struct Tally {
  int64_t elements = 0;
  int64_t smooth = 0;
};

/// An element's third and fourth differences bound the error of its slope. Where they are large there is a kink or a
/// pole, and a derivative need only be a number.
void check_against_differences(const Function& f, const Tensors& inputs, Place place, Dice& dice, Tally& tally,
                               bool value_has_kinks = false) {
  const Place for_cotangent = place == Place::all_zeros ? Place::anywhere : place;
  const Tensor cotangent = random_like(f(as_leaves(inputs)), for_cotangent, dice);
  const Tensors directions = directions_for(inputs, dice);
  constexpr double h = 0x1p-15;
  std::vector<Tensors> nudged;
  for (const double step : {-2 * h, -h, 0.0, h, 2 * h}) {
    Tensors moved = inputs;
    for (std::size_t i = 0; i < moved.size(); ++i) {
      if (directions[i].defined() && step != 0) moved[i] = moved[i] + step * directions[i];
    }
    nudged.push_back(first_derivatives(f, moved, cotangent));
  }
  const bool is_regular = std::ranges::all_of(
      nudged[2], [](const Tensor& x) { return std::ranges::all_of(x.to_vector<Number>(), is_finite); });
  const Derivatives found = derivatives(f, inputs, cotangent, directions);
  for (std::size_t k = 0; k < found.first.size(); ++k) {
    const std::string what = k + 1 < found.first.size() ? "the gradient of input " + std::to_string(k) : "the value";
    std::array<Numbers, 5> g;
    for (std::size_t i = 0; i < g.size(); ++i) g[i] = nudged[i][k].to_vector<Number>();
    const Numbers recorded = found.first[k].to_vector<Number>();
    const Numbers slopes = found.second[k].to_vector<Number>();
    const double size = 1 + largest_finite(g[2]);
    for (std::size_t i = 0; i < slopes.size(); ++i) {
      if (is_finite(g[2][i])) {
        ASSERT_LE(std::abs(recorded[i] - g[2][i]), 1e-11 * size)
            << what << " is " << recorded[i] << " at element " << i << " when it is recorded, and else " << g[2][i];
      }
      const Number slope = (8.0 * (g[3][i] - g[1][i]) - (g[4][i] - g[0][i])) / (12 * h);
      const Number third = g[4][i] - g[0][i] - 2.0 * (g[3][i] - g[1][i]);
      const Number fourth = g[4][i] + g[0][i] - 4.0 * (g[3][i] + g[1][i]) + 6.0 * g[2][i];
      const double roughness = (std::abs(third) + std::abs(fourth)) / h;
      ++tally.elements;
      const bool is_hidden_kink = value_has_kinks && k + 1 == found.first.size();
      if (!is_hidden_kink && roughness <= 1e-4 * (1 + std::abs(slope))) {
        ++tally.smooth;
        ASSERT_LE(std::abs(slopes[i] - slope), 1e-8 * (size + std::abs(slope)) + roughness)
            << "the slope of " << what << " is " << slopes[i] << " at element " << i << ", not " << slope;
      } else if (is_regular) {
        ASSERT_FALSE(std::isnan(std::abs(slopes[i]))) << "the slope of " << what << " at the kink at element " << i;
      }
    }
  }
}

Tensors inputs_at(Place place, const Sample& sample, const Dtypes& dtypes, Dice& dice) {
  Tensors inputs;
  for (std::size_t i = 0; i < dtypes.size(); ++i) {
    const Input& input = sample.inputs[i];
    const bool may_be_zero =
        input.values == Values::any || (input.values == Values::real && input.low < 0 && input.high > 0);
    const bool moves = !input.draw && (place == Place::on_the_axes || may_be_zero);
    inputs.push_back(
        to_tensor(moved_to(moves ? place : Place::anywhere, random_array(input, dtypes[i], dice), dice), dtypes[i]));
  }
  return inputs;
}

void check_in_doubles(const Row& row, const Sample& sample, const Dtypes& dtypes, Dice& dice, Tally& anywhere) {
  SCOPED_TRACE(sample.label + " in" + text(dtypes));
  for (const Place place : {Place::anywhere, Place::on_the_axes, Place::some_zeros, Place::all_zeros}) {
    if (place == Place::on_the_axes && std::ranges::none_of(dtypes, is_complex)) continue;
    SCOPED_TRACE(place_names[static_cast<int>(place)]);
    const bool has_ties = row.picks_by_modulus && std::ranges::any_of(dtypes, is_complex) &&
                          (place == Place::some_zeros || place == Place::all_zeros);
    Tally special;
    check_against_differences(sample.call, inputs_at(place, sample, dtypes, dice), place, dice,
                              place == Place::anywhere ? anywhere : special, has_ties);
  }

  SCOPED_TRACE("the third derivative");
  const Tensors inputs = inputs_at(Place::anywhere, sample, dtypes, dice);
  const Tensor cotangent = random_like(sample.call(inputs), Place::anywhere, dice);
  const Tensors directions = floating(directions_for(inputs, dice));
  const Function slope = [&](const Tensors& in) {
    return inner(directions, grad(sample.call(in), floating(in), {.grad_outputs = cotangent, .create_graph = true}));
  };
  check_against_differences(slope, inputs, Place::anywhere, dice, anywhere);
}

Tensors converted(Tensors tensors, const std::function<Tensor(const Tensor&)>& convert) {
  for (Tensor& x : tensors) x = x.defined() ? convert(x) : x;
  return tensors;
}

/// A recorded gradient has the allowance of any gradient. A second derivative passes through up to four results in the
/// tested dtype and several operations, and may cancel, so its allowance is norm-wise.
void check_in_dtypes(const Row& row, const Sample& sample, const Dtypes& dtypes, Dice& dice) {
  SCOPED_TRACE(sample.label + " in" + text(dtypes));
  const Expectation expected(row, sample, dtypes, testing::device(), dice);
  Tensors inputs;
  for (std::size_t i = 0; i < dtypes.size(); ++i) inputs.push_back(to_tensor(expected.inputs[i], dtypes[i]));
  const Tensor cotangent = to_tensor(expected.cotangent, expected.value.dtype);
  const Tensors directions = directions_for(inputs, dice);
  const auto exact = [&](const Tensor& x) {
    return (is_floating(x.dtype()) ? x.to(promote_types(x.dtype(), f64)) : x).to(reference_device(row));
  };
  const Derivatives right =
      derivatives(sample.call, converted(inputs, exact), exact(cotangent), converted(directions, exact));

  const kernels::DispatchScope scope;
  const Derivatives found = derivatives(sample.call, converted(inputs, testing::placed), testing::placed(cotangent),
                                        converted(directions, testing::placed));
  for (std::size_t i = 0, k = 0; i < inputs.size(); ++i) {
    if (!is_floating(dtypes[i])) continue;
    EXPECT_TRUE(expected.gradients[i].admits(found.first[k++], scope.accuracy()))
        << "the recorded gradient of input " << i;
  }
  double rounding = 0;
  for (const DType dtype : dtypes) rounding = is_floating(dtype) ? std::max(rounding, unit_roundoff(dtype)) : rounding;
  const double relative = 4 * rounding + 128 * sample.condition * std::min(rounding, unit_roundoff(f32));
  for (std::size_t k = 0; k < right.second.size(); ++k) {
    ASSERT_EQ(found.second[k].dtype(), found.first[k].dtype());
    const Numbers values = found.second[k].to_vector<Number>();
    const Numbers wanted = right.second[k].to_vector<Number>();
    const double bound = relative * (1 + largest_finite(wanted) + largest_finite(right.first[k].to_vector<Number>()));
    for (std::size_t i = 0; i < values.size(); ++i) {
      ASSERT_LE(std::abs(values[i] - wanted[i]), bound)
          << "second derivative " << k << " is " << values[i] << " at element " << i << ", not " << wanted[i];
    }
  }
}

}  // namespace

void check_second_order(const Row& row) {
  const bool on_cpu = testing::device().is_cpu();
  Dice dice(row.name.size());
  Tally anywhere;
  int64_t checked = 0;
  for (const Sample& sample : row.samples) {
    // The gradients are compositions of operations that have rows of their own, so a GPU takes only two samples.
    if (!is_small(sample) || (!on_cpu && checked == 2)) continue;
    ++checked;
    for (const DType dtype : testing::floating_dtypes) {
      if (refuses(row, dtype)) continue;
      if (on_cpu && real_dtype(dtype) == f64) {
        check_in_doubles(row, sample, uniform_dtypes(sample, dtype), dice, anywhere);
        for (const Dtypes& mix : mixed_dtypes(sample, dtype)) check_in_doubles(row, sample, mix, dice, anywhere);
      }
      check_in_dtypes(row, sample, uniform_dtypes(sample, dtype), dice);
      if (::testing::Test::HasFailure()) return;
    }
  }
  EXPECT_GT(checked, 0) << "the row needs a sample of under 3,000 elements";
  if (on_cpu) {
    EXPECT_GT(10 * anywhere.smooth, 9 * anywhere.elements) << "random inputs should seldom lie near a kink";
  }
}

}  // namespace argand::conformance
