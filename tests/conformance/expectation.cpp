#include <argand/kernels/cpu/linalg/lapack.hpp>
#include <argand/tests/conformance/cufft_error.hpp>
#include <argand/tests/conformance/expectation.hpp>
#include <argand/tests/support/testing.hpp>

#include <cmath>
#include <limits>

namespace argand::conformance {
namespace {

struct Precision {
  int digits;
  /// The spacing of the subnormal numbers is 2 to this power.
  int least_exponent;

  double unit_roundoff() const { return std::ldexp(1.0, -digits); }
  double round(double x) const {
    const int exponent = x == 0 ? 0 : std::max(std::ilogb(x) - digits + 1, least_exponent);
    return std::ldexp(std::nearbyint(std::ldexp(x, -exponent)), exponent);
  }
};

Precision precision_of(DType dtype) {
  switch (real_dtype(dtype)) {
    case f16: return {11, -24};
    case bf16: return {8, -133};
    case f32: return {24, -149};
    default: return {53, -1074};
  }
}

DType result_dtype(Result result, DType promoted) {
  switch (result) {
    case Result::real: return real_dtype(promoted);
    case Result::complex: return complex_dtype(promoted);
    case Result::loss: return promote_types(real_dtype(promoted), f32);
    case Result::boolean: return boolean;
    case Result::index: return i64;
    default: return promoted;
  }
}

Number random_number(const Input& input, bool is_complex, Dice& dice) {
  if (input.values == Values::mask) return dice.one_in(2) ? 1 : 0;
  if (input.values == Values::integer) return std::floor(dice.uniform(input.low, input.high));
  if (input.values == Values::real) return dice.uniform(input.low, input.high);
  const double modulus = dice.one_in(2) ? dice.uniform(0.25, 0.5) : dice.uniform(1, 2);
  const auto sign = [&] { return dice.one_in(2) ? 1.0 : -1.0; };
  if (!is_complex) return input.values == Values::positive ? modulus : modulus * sign();
  const double angle = dice.uniform(0.1, 1.47);
  return {modulus * std::cos(angle) * sign(), modulus * std::sin(angle) * sign()};
}

Array to_array(const Tensor& x) {
  Array array(Index(x.shape().begin(), x.shape().end()));
  x.copy_to(array.values);
  return array;
}

/// Keys stay, so that the same elements are chosen.
Array moduli(Array array) {
  for (Number& value : array.values) value = std::abs(value);
  return array;
}

Arrays moduli(Arrays arrays) {
  for (Array& array : arrays) array = moduli(array);
  return arrays;
}

Array modulus_plus(const Array& array, double floor) {
  Array result = moduli(array);
  for (Number& value : result.values) value += floor;
  return result;
}

Array largest_modulus(Array array) {
  double largest = 0;
  for (const Number value : array.values) largest = std::max(largest, std::abs(value));
  std::ranges::fill(array.values, largest);
  return array;
}

bool is_smooth(Accuracy accuracy) {
  return accuracy == Accuracy::smooth || accuracy == Accuracy::smooth_transform || accuracy == Accuracy::conditioned;
}

/// Re <a, b>, the real inner product.
double inner(const Array& a, const Array& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.values.size(); ++i) sum += std::real(std::conj(a.values[i]) * b.values[i]);
  return sum;
}

/// The library's gradients in double precision; empty for inputs that have none.
Arrays double_gradients(const Row& row, const Sample& sample, const Arrays& inputs, const std::vector<DType>& dtypes,
                        const Array& cotangent) {
  const Device where = reference_device(row);
  Tensors leaves;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const bool floating = is_floating(dtypes[i]);
    leaves.push_back(
        to_tensor(inputs[i], floating ? promote_types(dtypes[i], f64) : dtypes[i]).to(where).requires_grad_(floating));
  }
  const Tensor result = sample.call(leaves);
  result.backward(to_tensor(cotangent, result.dtype()).to(where));
  Arrays gradients;
  for (const Tensor& leaf : leaves) gradients.push_back(leaf.requires_grad() ? to_array(leaf.grad()) : Array());
  return gradients;
}

/// Compares a gradient with finite differences along a random real and a random imaginary direction. Either weighs
/// every element, so an error in any one shows.
void check_against_differences(const Row& row, const Sample& sample, const Expectation& expected, std::size_t input,
                               const Array& gradient, Dice& dice) {
  for (const Number unit : {Number(1), Number(0, 1)}) {
    if (unit.imag() != 0 && !is_complex(expected.dtypes[input])) continue;
    Array direction = random_array({gradient.shape}, f64, dice);
    for (Number& value : direction.values) value *= unit;
    const auto loss_at = [&](double step) {
      Arrays nudged = expected.inputs;
      for (std::size_t i = 0; i < direction.values.size(); ++i) nudged[input].values[i] += step * direction.values[i];
      return inner(expected.cotangent, sample.reference(nudged));
    };
    constexpr double h = 0x1p-15;
    const bool linear = !is_smooth(row.accuracy);
    const double slope = linear ? loss_at(1) - inner(expected.cotangent, expected.value.exact)
                                : (8 * (loss_at(h) - loss_at(-h)) - (loss_at(2 * h) - loss_at(-2 * h))) / (12 * h);
    const double size = inner(moduli(gradient), moduli(direction)) +
                        inner(moduli(expected.cotangent), modulus_plus(expected.value.exact, linear ? 0 : 1));
    EXPECT_NEAR(inner(gradient, direction), slope, (linear ? 1e-12 : 1e-9) * size)
        << "the gradient of input " << input << " along " << unit;
  }
}

/// The rounding to `dtype`, plus `relative` times each element's `scale`.
Bounded bounded(DType dtype, Array exact, const Array& scale, double relative) {
  std::vector<double> rounding(exact.values.size());
  std::vector<double> arithmetic(exact.values.size());
  const Precision precision = precision_of(dtype);
  for (std::size_t i = 0; is_floating(dtype) && i < rounding.size(); ++i) {
    rounding[i] = precision.unit_roundoff() * std::abs(exact.values[i]) + std::ldexp(1.0, precision.least_exponent);
    arithmetic[i] = relative * std::abs(scale.values[i]);
  }
  return {dtype, std::move(exact), std::move(rounding), std::move(arithmetic)};
}

}  // namespace

Dtypes uniform_dtypes(const Sample& sample, DType dtype) {
  Dtypes dtypes;
  for (const Input& input : sample.inputs) {
    const DType fixed = input.values == Values::mask ? boolean : i64;
    const DType floating = follows_dtype(input) ? dtype : real_dtype(dtype);
    dtypes.push_back(follows_dtype(input) || input.values == Values::real ? floating : fixed);
  }
  return dtypes;
}

std::set<Dtypes> mixed_dtypes(const Sample& sample, DType dtype) {
  std::set<Dtypes> mixes;
  if (std::ranges::count_if(sample.inputs, follows_dtype) < 2) return mixes;
  for (std::size_t i = 0; is_complex(dtype) && i < sample.inputs.size(); ++i) {
    if (!follows_dtype(sample.inputs[i])) continue;
    for (const bool alone_complex : {false, true}) {
      Dtypes mix = uniform_dtypes(sample, alone_complex ? real_dtype(dtype) : dtype);
      mix[i] = alone_complex ? dtype : real_dtype(dtype);
      mixes.insert(mix);
    }
  }
  const bool has_scalar = std::ranges::any_of(sample.inputs, [](const Input& input) { return input.shape.empty(); });
  if (real_dtype(dtype) == f32 && !has_scalar && follows_dtype(sample.inputs[0])) {
    Dtypes mix = uniform_dtypes(sample, dtype);
    mix[0] = is_complex(dtype) ? cf16 : bf16;
    mixes.insert(mix);
  }
  return mixes;
}

std::string text(const Dtypes& dtypes) {
  std::string names;
  for (const DType dtype : dtypes) names.append(" ").append(to_string(dtype));
  return names;
}

double unit_roundoff(DType dtype) { return precision_of(dtype).unit_roundoff(); }

Tensors as_leaves(Tensors tensors) {
  for (Tensor& x : tensors) x = x.detach().requires_grad_(is_floating(x.dtype()));
  return tensors;
}

Tensor to_tensor(const Array& array, DType dtype) {
  const Tensor exact = tensor(array.values, array.shape);
  return (is_complex(dtype) ? exact : exact.real()).to(dtype).contiguous();
}

Array random_array(const Input& input, DType dtype, Dice& dice) {
  Array array(input.shape);
  array.is_complex = is_complex(dtype);
  const Precision precision = precision_of(dtype);
  if (input.fading) {
    const double range = real_dtype(dtype) == f16 ? 1e-3 : 1e-7;
    array.values =
        Array::generate(input.shape, [&](const Index& i) { return std::pow(range, input.fading(i)); }).values;
  }
  if (input.draw) array.values = input.draw(input.shape, array.is_complex, dice).values;
  for (Number& value : array.values) {
    const Number drawn =
        input.draw ? value : random_number(input, array.is_complex, dice) * (input.fading ? value.real() : 1);
    value = {precision.round(drawn.real()), precision.round(drawn.imag())};
    array.keys.push_back(array.is_complex ? std::norm(value) : value.real());
  }
  return array;
}

::testing::AssertionResult Bounded::admits(const Tensor& actual, argand::Accuracy declared) const {
  if (actual.dtype() != dtype || actual.shape() != Shape(exact.shape)) {
    return ::testing::AssertionFailure() << actual.dtype() << " " << actual.shape() << " should be " << dtype << " "
                                         << text(exact.shape);
  }
  const std::vector<Number> values = actual.to_vector<Number>();
  constexpr double promise = 32.0 / 4;
  const double largest = values.empty() ? 0 : std::ranges::max(arithmetic);
  for (std::size_t i = 0; i < values.size(); ++i) {
    double bound = is_wide ? promise * arithmetic[i] : arithmetic[i];
    if (declared == argand::Accuracy::checked) bound = std::max(bound, std::min(promise * arithmetic[i], largest));
    if (declared == argand::Accuracy::normwise) bound = std::max(bound, largest);
    bound += rounding[i];
    if (std::norm(values[i] - exact.values[i]) <= bound * bound) continue;
    return ::testing::AssertionFailure() << "element " << i << " is " << values[i] << ", not " << exact.values[i]
                                         << ": off by " << std::abs(values[i] - exact.values[i]) << ", where " << bound
                                         << " is allowed";
  }
  return ::testing::AssertionSuccess();
}

Device reference_device(const Row& row) {
  const bool cpu_can = row.accuracy != Accuracy::conditioned || kernels::cpu::Lapack::is_available();
  return cpu_can ? Device::cpu() : testing::device();
}

Expectation::Expectation(const Row& row, const Sample& sample, const std::vector<DType>& input_dtypes, Device device,
                         Dice& dice)
    : dtypes(input_dtypes) {
  DType promoted = boolean;
  for (std::size_t i = 0; i < dtypes.size(); ++i) {
    inputs.push_back(random_array(sample.inputs[i], dtypes[i], dice));
    promoted = promote_types(promoted, dtypes[i]);
  }
  const bool smooth = is_smooth(row.accuracy);
  const bool conditioned = row.accuracy == Accuracy::conditioned;
  const bool norm_wise = conditioned || is_norm_wise(row.accuracy);
  const auto norm_of = [&](const Array& array) { return modulus_plus(largest_modulus(array), conditioned ? 1 : 0); };
  const double epsilon = 2 * precision_of(promote_types(promoted, f32)).unit_roundoff();
  const double for_cufft = device.is_cpu() ? 0 : cufft_element_allowance(sample.fft_lengths);
  const double relative = (smooth ? 2 : 1) * (4 + for_cufft) * sample.condition * epsilon;

  const Array exact = sample.reference(inputs);
  const DType dtype = result_dtype(row.result, promoted);
  if (row.accuracy == Accuracy::exact) {
    const std::vector<double> nothing(exact.values.size());
    value = {dtype, exact, nothing, nothing};
  } else if (norm_wise) {
    value = bounded(dtype, exact, norm_of(exact), relative);
  } else {
    value = bounded(dtype, exact, smooth ? modulus_plus(exact, 1) : sample.reference(moduli(inputs)), relative);
  }
  value.is_wide = sample.fading != nullptr;
  if (!is_floating(dtype) || row.constant) return;

  cotangent = random_array({.shape = exact.shape, .fading = sample.fading}, dtype, dice);
  const Arrays exact_gradients = double_gradients(row, sample, inputs, dtypes, cotangent);
  // An operation that only moves elements has a gradient that does not depend on their values.
  Array magnitudes = moduli(cotangent);
  if (row.accuracy == Accuracy::exact && is_complex(dtype)) {
    for (Number& magnitude : magnitudes.values) magnitude *= Number(1, 1);
  }
  Arrays scales;
  if (norm_wise) {
    for (const Array& gradient : exact_gradients) scales.push_back(norm_of(gradient));
  } else if (!smooth) {
    scales =
        double_gradients(row, sample, row.accuracy == Accuracy::sums ? moduli(inputs) : inputs, dtypes, magnitudes);
  } else {
    // A real input takes the real part of a complex gradient, whose modulus is what the error is relative to.
    std::vector<DType> unprojected = dtypes;
    for (std::size_t i = 0; is_complex(promoted) && i < dtypes.size(); ++i) {
      if (follows_dtype(sample.inputs[i])) unprojected[i] = cf64;
    }
    scales = double_gradients(row, sample, inputs, unprojected, cotangent);
  }
  // The expected gradient of a transform comes from a transform in doubles, which has its own allowance. It runs with
  // this CPU's widest instruction set, so its error is another on each machine.
  const double for_reference = row.accuracy == Accuracy::transform ? 4 * std::numeric_limits<double>::epsilon() : 0;
  gradients.resize(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!is_floating(dtypes[i])) continue;
    const Array& gradient = exact_gradients[i];
    check_against_differences(row, sample, *this, i, gradient, dice);
    // The gradient of a broadcast input sums this many terms.
    const int64_t terms = std::max<int64_t>(1, count_of(exact.shape) / std::max<int64_t>(1, count_of(gradient.shape)));
    gradients[i] = bounded(dtypes[i], gradient,
                           smooth && !norm_wise ? modulus_plus(scales[i], static_cast<double>(terms)) : scales[i],
                           relative + for_reference);
    gradients[i].is_wide = value.is_wide;
  }
}

}  // namespace argand::conformance
