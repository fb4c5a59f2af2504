#pragma once

#include <argand/layers/streaming/stage.hpp>
#include <argand/ops/recurrent.hpp>

#include <functional>

namespace argand::detail {

using StateStep = std::function<RecurrentResult<Tensor>(const Tensor& block, const Tensor& state)>;

/// Returns the stage of a layer that gives one output for each input, and keeps all that it remembers in `state`. That
/// starts as zeros.
StagePointer state_stage(const BlockFormat& output, const Tensor& state, StateStep step);

}  // namespace argand::detail
