#include <argand/kernels/cuda/runtime/workspace.hpp>
#include <argand/kernels/dispatch.hpp>
#include <argand/tests/conformance/expectation.hpp>
#include <argand/tests/conformance/runner.hpp>
#include <argand/tests/support/guarded_memory.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::conformance {
namespace {

constexpr argand::Accuracy elementwise = argand::Accuracy::elementwise;

enum class Layout : std::uint8_t { row_major, channels_last, reversed_with_gaps };
constexpr std::array layouts = {Layout::row_major, Layout::channels_last, Layout::reversed_with_gaps};

/// The gaps hold NaN, so a kernel that reads them fails.
Tensor laid_out(const Array& array, DType dtype, Layout layout, Device device) {
  Tensor values = to_tensor(array, dtype).to(device);
  const int rank = array.rank();
  if (layout == Layout::row_major || rank == 0) return values;
  Index order(rank);
  std::iota(order.begin(), order.end(), 0);
  const int64_t step = layout == Layout::channels_last ? 1 : 2;
  if (layout == Layout::channels_last) {
    std::rotate(order.begin() + (rank > 2 ? 1 : 0), order.begin() + std::min(rank - 1, 2), order.end());
  } else {
    std::ranges::reverse(order);
  }
  Index stored;
  Index inverse(rank);
  for (int i = 0; i < rank; ++i) {
    stored.push_back(array.shape[order[i]]);
    inverse[order[i]] = i;
  }
  stored.back() *= step;
  return empty(stored, dtype, device).slice(-1, step - 1, stored.back(), step).permute(inverse).copy_(values);
}

Tensors make_inputs(const Expectation& expected, Layout layout, Device device) {
  Tensors inputs;
  for (std::size_t i = 0; i < expected.inputs.size(); ++i) {
    inputs.push_back(laid_out(expected.inputs[i], expected.dtypes[i], layout, device)
                         .requires_grad_(is_floating(expected.dtypes[i]) && !expected.gradients.empty()));
  }
  return inputs;
}

/// What ran, as "family/name", and the least accuracy that any of it declares.
struct Ran {
  void add(kernels::DispatchScope& scope) {
    names.insert(scope.ran().begin(), scope.ran().end());
    accuracy = std::min(accuracy, scope.accuracy());
  }

  std::set<std::string> names;
  argand::Accuracy accuracy = elementwise;
};

/// The class of the implementations behind one input's gradient, found by asking for no other.
argand::Accuracy class_of_gradient(const Sample& sample, const Tensors& inputs, std::size_t input,
                                   const Tensor& cotangent, const std::string& forced) {
  Tensors leaves;
  for (const Tensor& tensor : inputs) leaves.push_back(tensor.detach().requires_grad_(leaves.size() == input));
  const Tensor result = sample.call(leaves);
  const kernels::DispatchScope scope(forced);
  result.backward(cotangent);
  return scope.accuracy();
}

Ran check_run(const Sample& sample, const Expectation& expected, Layout layout, Device device,
              const std::string& forced) {
  const auto where = [&] {
    return " in layout " + std::to_string(static_cast<int>(layout)) + " on " + to_string(device) + " forcing '" +
           forced + "'";
  };
  const Tensors inputs = make_inputs(expected, layout, device);
  Ran ran;
  kernels::DispatchScope forward(forced);
  const Tensor result = sample.call(inputs);
  EXPECT_EQ(result.device(), device);
  EXPECT_TRUE(expected.value.admits(result, forward.accuracy())) << "the value" << where();
  ran.add(forward);
  if (!expected.gradients.empty() && result.shape() == Shape(expected.cotangent.shape)) {
    kernels::DispatchScope backward(forced);
    const Tensor cotangent = laid_out(expected.cotangent, result.dtype(), layout, device);
    result.backward(cotangent);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].requires_grad() || expected.gradients[i].admits(inputs[i].grad(), elementwise)) continue;
      const argand::Accuracy declared = class_of_gradient(sample, inputs, i, cotangent, forced);
      EXPECT_TRUE(expected.gradients[i].admits(inputs[i].grad(), declared)) << "the gradient of input " << i << where();
    }
    ran.add(backward);
  }
  reached_implementations().insert(ran.names.begin(), ran.names.end());
  return ran;
}

/// The default choice, then every other implementation of the families that it used. If one checked itself, then also
/// the same without the check, and what takes its place under the element-wise setting.
void check_implementations(const Sample& sample, const Expectation& expected, Layout layout, Device device) {
  const Ran defaults = check_run(sample, expected, layout, device, "");
  std::optional<std::string> fast;
  if (defaults.accuracy != elementwise) fast = "";
  for (const std::string& name : kernels::implementations(device)) {
    const std::string family = name.substr(0, name.find('/') + 1);
    const auto is_rival = [&](const std::string& ran) { return ran.starts_with(family) && ran != name; };
    if (std::ranges::none_of(defaults.names, is_rival)) continue;
    const std::string forced = name.substr(family.size());
    if (check_run(sample, expected, layout, device, forced).accuracy != elementwise && !fast) fast = forced;
  }
  if (!fast) return;
  if (!sample.fading) {
    SCOPED_TRACE("with norm-wise accuracy");
    const testing::AccuracySetting setting(argand::Accuracy::normwise);
    check_run(sample, expected, layout, device, *fast);
  }
  SCOPED_TRACE("with element-wise accuracy");
  const testing::AccuracySetting setting(elementwise);
  EXPECT_EQ(check_run(sample, expected, layout, device, *fast).accuracy, elementwise);
}

/// How widely one sample in one list of dtypes is tried.
struct Breadth {
  /// If empty, the layout is drawn at random.
  std::span<const Layout> layouts{};
  bool in_pieces = false;
};

void check_dtypes(const Row& row, const Sample& sample, const Dtypes& dtypes, Breadth breadth, Dice& dice) {
  SCOPED_TRACE(sample.label + " in" + text(dtypes));
  const Device device = testing::device();
  const Expectation expected(row, sample, dtypes, device, dice);
  const Layout chosen = layouts[dice.between(0, layouts.size() - 1)];
  if (breadth.layouts.empty()) breadth.layouts = {&chosen, 1};
  testing::for_each_simd_target([&] {
    for (const Layout layout : breadth.layouts) check_implementations(sample, expected, layout, device);
  });
  if (device.is_cpu() || !breadth.in_pieces || !(row.name.starts_with("conv") || is_norm_wise(row.accuracy))) return;
  // A GPU cuts only problems far larger than these into pieces, unless it is told otherwise.
  const int64_t piece_bytes = int64_t{256} << dice.between(0, 6);
  SCOPED_TRACE("in pieces of " + std::to_string(piece_bytes) + " bytes");
  const int64_t usual = kernels::cuda::piece_bytes.exchange(piece_bytes);
  check_implementations(sample, expected, chosen, device);
  kernels::cuda::piece_bytes = usual;
}

void check_refusal(const Row& row, DType dtype, Dice& dice) {
  const Sample& sample = row.samples.front();
  const Dtypes dtypes = uniform_dtypes(sample, dtype);
  Tensors inputs;
  for (std::size_t i = 0; i < dtypes.size(); ++i) {
    inputs.push_back(to_tensor(random_array(sample.inputs[i], dtypes[i], dice), dtypes[i]).to(testing::device()));
  }
  EXPECT_TRUE(
      testing::throws<TypeError>([&] { sample.call(inputs); }, {row.name + ": ", std::string(to_string(dtype))}));
}

/// Odd and even samples take different halves of the dtypes. Each half has every precision, and real and complex
/// numbers of 16 bits and of more.
bool is_in_half(DType dtype, std::size_t number) {
  return (dtype == f16 || dtype == f32 || dtype == cbf16 || dtype == cf64) == (number % 2 == 0);
}

}  // namespace

std::set<std::string>& reached_implementations() {
  static std::set<std::string> names;
  return names;
}

void check_row(const Row& row) {
  ASSERT_FALSE(row.samples.empty());
  for (const BadCall& bad : row.bad_calls) {
    std::vector<std::string> phrases = bad.phrases;
    phrases.push_back(row.name + ": ");
    EXPECT_TRUE(testing::throws<Error>(bad.call, phrases));
  }

  const testing::GuardedMemory guarded;
  Dice dice(row.name.size());
  // Slow builds take the layouts and the mixes in turn, instead of crossing them with every sample and dtype. So does
  // linear algebra, where each call runs many kernel families, and so meets many implementations.
  const bool rotates =
      row.accuracy == Accuracy::conditioned || (std::getenv("ARGAND_PAIRWISE") != nullptr && row.samples.size() >= 8);
  // The sanitizers repeat what the release build has checked in full.
  const bool halves = std::getenv("ARGAND_HALF_THE_DTYPES") != nullptr && row.samples.size() >= 8;
  for (std::size_t column = 0; column < testing::floating_dtypes.size(); ++column) {
    const DType dtype = testing::floating_dtypes[column];
    if (refuses(row, dtype)) {
      check_refusal(row, dtype, dice);
      continue;
    }
    for (std::size_t number = 0; number < row.samples.size(); ++number) {
      if (halves && !is_in_half(dtype, number)) continue;
      const Sample& sample = row.samples[number];
      std::size_t turn = column + number;
      // Samples that are not small take one layout, and mix only in 32 bits.
      const bool small = is_small(sample);
      Breadth breadth;
      if (small)
        breadth = rotates ? Breadth{{&layouts[turn % layouts.size()], 1}, turn % 2 == 0} : Breadth{layouts, true};
      check_dtypes(row, sample, uniform_dtypes(sample, dtype), breadth, dice);
      if (!small && real_dtype(dtype) != f32) continue;
      for (const Dtypes& mix : mixed_dtypes(sample, dtype)) {
        constexpr std::size_t precisions = 4;
        if (!rotates || turn++ % precisions == 0) check_dtypes(row, sample, mix, {}, dice);
      }
      if (::testing::Test::HasFailure()) return;  // one fault would otherwise be reported thousands of times
    }
  }
}

}  // namespace argand::conformance
