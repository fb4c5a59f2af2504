#pragma once

#include <argand/layers/streaming/layer_site.hpp>

#include <functional>

// Stages for the layers whose outputs depend on a bounded stretch of the input.
namespace argand::detail {

/// The window of a convolution or a pooling. Output j reads `extent` inputs, starting at j * stride - before.
struct SlidingWindow {
  int64_t extent = 1;
  int64_t stride = 1;
  int64_t before = 0;
  /// The fewest inputs that the layer can pad.
  int64_t least = 1;
  bool pads_zeros = false;
  /// If set, this runs the layer without its padding in time, which avoids computing outputs at each block's edges.
  std::function<Tensor(const Tensor&)> unpadded{};
};

/// The window of a transposed convolution or an overlap-add. Input i adds to `extent` outputs, starting at
/// i * stride - before. The last `after` outputs are cropped.
struct SpreadingWindow {
  int64_t extent = 1;
  int64_t stride = 1;
  int64_t before = 0;
  int64_t after = 0;
};

StagePointer pointwise_stage(const LayerSite& site);
StagePointer window_stage(const LayerSite& site, const ReceptiveField& field);
StagePointer window_stage(const LayerSite& site, const SlidingWindow& window);
StagePointer window_stage(const LayerSite& site, const SpreadingWindow& window);

}  // namespace argand::detail
