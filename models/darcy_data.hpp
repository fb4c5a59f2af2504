#pragma once

#include <argand/tensor/tensor.hpp>

#include <filesystem>
#include <string>

namespace argand::models {

/// Both are [count, n, n] on the host, at the points (i / n, j / n) of the unit square.
struct DarcyFields {
  Tensor permeability;
  Tensor pressure;
};

struct DarcyData {
  /// These two have 16 x 16 points.
  DarcyFields train;
  DarcyFields test;
  /// Twice as fine as anything that training sees.
  DarcyFields test_32;
  /// The DataDigest of all that was read; empty for simulated data.
  std::string digest{};
};

/// Reads {train_16,test_16,test_32}_{x,y}.npy, where x is the permeability and y the pressure.
DarcyData load_darcy_data(const std::filesystem::path& folder);

/// Random media of two materials, with the pressure from finite differences. Always the same samples.
DarcyData simulate_darcy_data(int64_t train_count = 500, int64_t test_count = 50);

}  // namespace argand::models
