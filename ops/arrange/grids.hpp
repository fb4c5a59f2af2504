#pragma once

#include <argand/tensor/tensor.hpp>

#include <cstdint>
#include <vector>

// These functions make coordinates and codes.
namespace argand {

/// `xy` swaps the first two dimensions of each grid, as for a plot.
enum class GridIndexing : std::uint8_t { ij, xy };

struct MeshgridOptions {
  GridIndexing indexing = GridIndexing::ij;
};

/// For each vector, a view that repeats it along the dimensions of all the others.
std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, const MeshgridOptions& options = {});

struct FftfreqOptions {
  detail::ByName by_name{};
  /// The spacing of the samples.
  double d = 1;
  DType dtype = f32;
  Device device{};
};

/// The frequency of each bin of `fft` for n samples.
Tensor fftfreq(int64_t n, const FftfreqOptions& options = {});
/// The same for `rfft`.
Tensor rfftfreq(int64_t n, const FftfreqOptions& options = {});

/// An i64 tensor with a new last dimension, which is 1 at each label and 0 elsewhere. With -1 classes, there is one
/// more than the greatest label.
Tensor one_hot(const Tensor& labels, int64_t num_classes = -1);

// A count must be an integer.
void fftfreq(detail::NotInteger auto n, const FftfreqOptions& options = {}) = delete;
void rfftfreq(detail::NotInteger auto n, const FftfreqOptions& options = {}) = delete;
void one_hot(const Tensor& labels, detail::NotInteger auto num_classes) = delete;

}  // namespace argand
