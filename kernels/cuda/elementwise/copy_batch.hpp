#pragma once

#include <argand/kernels/block_copy.hpp>

#include <vector>

namespace argand::kernels::cuda {

/// Gathers the copies that put the operands of a vendor call into shape, and runs up to three in one launch. Each may
/// change the dtype and the memory order, broadcast, conjugate, pad with zeros, or double or fold a weight.
///
/// The operands are floating and not empty. They must live until `run`, and no copy may touch another's target.
class CopyBatch {
 public:
  /// The source is broadcast to the target's shape, as by `kernels::copy`.
  void add(const BlockCopy& copy);
  void add(const View& source, const View& target) { add({Blocks::of(source), Blocks::of(target)}); }
  /// The source lies within the target from the position `start` on, and the rest of the target becomes zero.
  void add_padded(const BlockCopy& copy, const Shape& start) { jobs_.push_back({copy, start}); }

  /// Queues what has been added, and leaves the batch empty.
  void run();

  struct Job {
    BlockCopy copy;
    Shape start;
  };

 private:
  std::vector<Job> jobs_;
};

/// Runs a batch of one copy.
void copy_blocks(const BlockCopy& copy);

}  // namespace argand::kernels::cuda
