#pragma once

#include <argand/layers/streaming/layer_site.hpp>

#include <functional>

namespace argand::detail {

/// Runs the stages one after another. There may be none.
StagePointer chain_stage(const BlockFormat& input, std::vector<StagePointer> stages);

/// Changes the blocks' precision to that of `dtype`.
StagePointer cast_stage(const BlockFormat& input, DType dtype);

/// Makes one new tensor from blocks of equal length, or passes on a single one.
using BranchMerge = std::function<Tensor(const std::vector<Tensor>&)>;

/// Gives each block to every branch, and holds the outputs of the quicker ones back for the slowest.
StagePointer branch_stage(const LayerSite& site, std::vector<StagePointer> branches, BranchMerge merge);

}  // namespace argand::detail
