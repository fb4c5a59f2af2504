#pragma once

#include <argand/kernels/cpu/onednn/onednn.hpp>

#include <vector>

// Divides a problem into pieces that oneDNN runs on one thread each. Its own threads must all run at once, and spin
// while they wait for each other, which is slow on shared cores and hangs after a fork.
namespace argand::kernels::cpu::onednn {

/// Where a piece finds its operands.
struct Placement {
  /// In elements, in the order of Plan::run.
  std::array<int64_t, 4> offsets{};
  /// Pieces that divide a sum write separate copies of the result, which are then added. Copy 0 is the result itself.
  int64_t copy = 0;
};

template <class Description>
struct Piece {
  Description shape;
  Placement placement;
};

/// Runs of samples. With `in_bands`, samples that do not divide among the threads are cut along their outermost axis.
std::vector<Piece<ConvShape>> split(const ConvShape& whole, bool in_bands);

/// Blocks of the matrices, which keep the strides of the whole.
std::vector<Piece<GemmShape>> split(const GemmShape& whole);
Shape result_strides(const GemmShape& whole);

}  // namespace argand::kernels::cpu::onednn
