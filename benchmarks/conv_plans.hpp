#pragma once

#include <argand/core/device.hpp>

#include <nlohmann/json_fwd.hpp>

// The worker's side of fit_prices.py.
namespace argand::benchmarks {

/// Returns the device's table of prices as a flat list. If the request has "values", it first sets the table to them.
nlohmann::json exchange_prices(const nlohmann::json& request, Device device);

/// Plans one pass of a convolution with every implementation. For each that can solve it, the answer has its cost, its
/// time, and if the request asks for them, the counts that the prices are multiplied by.
nlohmann::json time_conv_plans(const nlohmann::json& request, Device device);

}  // namespace argand::benchmarks
