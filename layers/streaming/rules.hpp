#pragma once

#include <argand/layers/streaming/layer_site.hpp>

// How each layer streams.
namespace argand::detail {

/// Returns the stage of a layer, which must be reset before its first use. Throws if the layer cannot stream.
StagePointer make_stage(const LayerSite& site);

/// Whether the layer itself, whatever its children do, streams only in eval mode.
bool needs_eval_mode(const Module& layer);

}  // namespace argand::detail
