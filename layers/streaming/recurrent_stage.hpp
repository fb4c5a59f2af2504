#pragma once

#include <argand/layers/streaming/layer_site.hpp>
#include <argand/ops/detail/recurrence.hpp>
#include <argand/ops/recurrent.hpp>

namespace argand::detail {

/// Returns the stage of a unidirectional GRU or LSTM whose sequences run along time.
StagePointer recurrent_stage(const LayerSite& site, CellKind kind, const std::vector<RecurrentWeights>& weights);

}  // namespace argand::detail
