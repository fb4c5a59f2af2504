#pragma once

#include <argand/kernels/cpu/conv/fourier/check_kernels.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_window.hpp>

namespace argand::kernels::cpu {

/// Holds what the accuracy check needs to know of a weight, for the forward pass or the data gradient.
///
/// That is its profile, with one factor for each segment of taps, and its spread (kernels/conv/tile_noise.hpp). The
/// numbers lie in memory of the caller's, so that they can be kept with the weight's spectra.
class WeightProfile {
 public:
  WeightProfile(const ConvProblem& problem, const Tiling& tiling, DType arithmetic);

  int64_t bytes() const { return problem_.groups * group_bytes_; }
  /// Fills `memory`. A channel with a weight that is not finite gets such a gain.
  void compute(std::byte* memory) const;
  /// Sets the memory that the accessors below read.
  void attach(const std::byte* memory) { memory_ = memory; }

  /// Returns each channel's factor twice, for its real and its imaginary part, in the arithmetic type.
  const void* channel_factors(int64_t group) const { return memory_ + group * group_bytes_; }
  const double* segment_factors(int64_t group) const { return at<double>(group, segments_start_); }
  const double* gains(int64_t group) const { return at<double>(group, gains_start_); }
  /// Returns the worst spread of all the channels in a phase of the result.
  const WeightSpread& spread(int64_t group, int64_t phase) const {
    return at<WeightSpread>(group, spreads_start_)[phase];
  }

  TileWindow window;

 private:
  template <class T>
  class Builder;

  template <class T>
  const T* at(int64_t group, int64_t start) const {
    return reinterpret_cast<const T*>(memory_ + group * group_bytes_ + start);
  }

  const ConvProblem& problem_;
  const Tiling& tiling_;
  DType arithmetic_;
  /// These are offsets in bytes from the start of a group's numbers.
  int64_t segments_start_;
  int64_t gains_start_;
  int64_t spreads_start_;
  int64_t group_bytes_;
  const std::byte* memory_ = nullptr;
};

}  // namespace argand::kernels::cpu
