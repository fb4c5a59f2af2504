#include "conv_plans.hpp"

#include "stopwatch.hpp"

#include <argand/argand.hpp>
#include <argand/kernels/backend.hpp>
#include <argand/kernels/cpu/conv/conv_prices.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_plan.hpp>
#include <argand/kernels/cuda/conv/conv_prices.hpp>
#include <argand/tensor/impl.hpp>

#include <nlohmann/json.hpp>

#include <cmath>
#include <cstring>
#include <span>

namespace argand::benchmarks {
namespace {

using kernels::ConvOperand;
using kernels::ConvProblem;
using kernels::unpriced;
using nlohmann::json;
using Implementation = kernels::Implementation<ConvProblem>;

/// Both tables hold nothing but doubles.
std::span<std::byte> table_of(Device device) {
  if (device.is_cpu()) return std::as_writable_bytes(std::span(&kernels::cpu::conv_prices, 1));
  return std::as_writable_bytes(std::span(&kernels::cuda::conv_prices, 1));
}

std::vector<double> prices_of(Device device) {
  const std::span<std::byte> table = table_of(device);
  std::vector<double> prices(table.size() / sizeof(double));
  std::memcpy(prices.data(), table.data(), table.size());
  return prices;
}

void set_prices(const std::vector<double>& prices, Device device) {
  const std::span<std::byte> table = table_of(device);
  if (prices.size() * sizeof(double) != table.size()) {
    throw ValueError("the table has " + std::to_string(table.size() / sizeof(double)) +
                     " prices, but the request has " + std::to_string(prices.size()));
  }
  const kernels::cpu::TilePrices before = kernels::cpu::conv_prices.tiles;
  std::memcpy(table.data(), prices.data(), table.size());
  if (kernels::cpu::conv_prices.tiles != before) kernels::cpu::forget_tile_plans();
}

/// A cost is a sum of counts times prices, so a count is how fast the cost grows with its price. Reading them off this
/// way keeps all bookkeeping out of the library's planning.
std::vector<double> counts_of(const Implementation& implementation, const ConvProblem& problem, double cost) {
  const Device device = problem.weight.device;
  const std::vector<double> prices = prices_of(device);
  double least_price = unpriced;
  for (const double price : prices) least_price = price > 0 ? std::min(least_price, price) : least_price;
  std::vector<double> counts(prices.size());
  for (std::size_t i = 0; i < prices.size(); ++i) {
    // The step is too small to change a tile plan or a thread count. It goes down, so no limit on a cost is passed.
    std::vector<double> nudged = prices;
    nudged[i] -= 1e-6 * std::max(prices[i], least_price);
    set_prices(nudged, device);
    const auto plan = implementation.plan(problem, unpriced);
    counts[i] = plan ? (cost - plan->cost) / (prices[i] - nudged[i]) : 0;
  }
  set_prices(prices, device);
  return counts;
}

/// The least of three samples, each of which lasts a millisecond or more.
double seconds_of(const kernels::PreparedRun<ConvProblem>& run, const ConvProblem& problem) {
  const auto sample = [&](int calls) {
    const auto repeat = [&] {
      for (int i = 0; i < calls; ++i) run(problem);
    };
    return seconds_for(problem.weight.device, repeat) / calls;
  };
  sample(1);  // the first call allocates, and loads kernels
  const double first = sample(1);
  const auto calls = static_cast<int>(std::ceil(1e-3 / std::max(first, 1e-6)));
  return std::min({calls == 1 ? first : sample(calls), sample(calls), sample(calls)});
}

ConvOperand operand_named(const std::string& name) {
  if (name == "output") return ConvOperand::output;
  if (name == "input") return ConvOperand::input;
  if (name == "weight") return ConvOperand::weight;
  throw ValueError("there is no operand '" + name + "'");
}

}  // namespace

json exchange_prices(const json& request, Device device) {
  if (request.contains("values")) set_prices(request.at("values"), device);
  return prices_of(device);
}

json time_conv_plans(const json& request, Device device) {
  if (!device.is_cpu()) cuda::set_tf32(request.at("tf32"));
  const DType dtype = parse_dtype(request.at("dtype").get<std::string>());
  const auto random_operand = [&](const char* name, bool channels_last) {
    const std::array<int64_t, 5> size = request.at(name);
    if (!channels_last) return randn({size[0], size[1], size[2], size[3], size[4]}, dtype, device);
    return randn({size[0], size[2], size[3], size[4], size[1]}, dtype, device).permute({0, 4, 1, 2, 3});
  };
  const Tensor input = random_operand("input", request.at("channels_last"));
  const Tensor weight = random_operand("weight", false);
  const Tensor output = random_operand("output", request.at("channels_last"));
  ConvProblem problem{.input = detail::view_of(input),
                      .weight = detail::view_of(weight),
                      .output = detail::view_of(output),
                      .groups = request.at("groups"),
                      .computed = operand_named(request.at("computed"))};
  // The gradients read one operand conjugated.
  if (problem.computed == ConvOperand::input) problem.conjugated = ConvOperand::weight;
  if (problem.computed == ConvOperand::weight) problem.conjugated = ConvOperand::input;
  for (int axis = 0; axis < 3; ++axis) {
    const std::array<int64_t, 3> steps = request.at("axes").at(axis);
    problem.axes[axis] = {steps[0], steps[1], steps[2]};
  }

  const kernels::Family<ConvProblem>& family = kernels::backend(device).conv;
  const auto [chosen, cheapest] = kernels::cheapest(family, problem);
  json answer = {{"chosen", chosen->name}};
  for (const Implementation& implementation : family) {
    const auto plan = implementation.plan(problem, unpriced);
    // One that is estimated to be far behind would take most of the run's time, and bears on no choice.
    constexpr double far_behind = 8;
    if (!plan || !cheapest || (plan->cost != unpriced && plan->cost > far_behind * cheapest->cost)) continue;
    json& entry = answer["plans"][std::string(implementation.name)];
    entry["seconds"] = seconds_of(plan->run, problem);
    if (plan->cost == unpriced) continue;
    entry["cost"] = plan->cost;
    if (request.at("counts")) entry["counts"] = counts_of(implementation, problem, plan->cost);
  }
  return answer;
}

}  // namespace argand::benchmarks
