#pragma once

#include <argand/core/recycler.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_plan.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_transform.hpp>
#include <argand/kernels/cpu/support/shared_work.hpp>

#include <functional>

namespace argand::kernels::cpu {

/// TileWorkers holds the memory of the threads that carry out a plan, and sets the order in which they take the
/// products.
class TileWorkers {
 public:
  /// A Block holds the spectra of a block of tiles.
  struct Block {
    detail::Buffer memory;
    Spectra signal;
    Spectra other;
  };

  struct Worker {
    int64_t index;
    TileTransform signal;
    TileTransform other;
    TileTransform weight;
    detail::Buffer scratch;
    detail::Buffer slab;
    std::optional<Block> block{};
  };

  /// A Piece is a part of the weight's matrix at one frequency.
  struct Piece {
    int64_t frequency;
    Range rows;
    Range vectors;
    PointMatrix matrix;
    std::span<const std::byte> upcoming;
  };

  TileWorkers(const ConvProblem& problem, const TilePlan& plan);

  Worker& worker(int64_t index);
  Block& block_of(Worker& owner) const;

  /// Calls `task(worker, i)` for each i below `count`: in order on `alone` or, if that is null, on all threads.
  template <class Task>
  void for_each(int64_t count, Worker* alone, const Task& task) {
    share_tasks(count, alone != nullptr ? 1 : plan_.threads,
                [&](int64_t index, int64_t i) { task(alone != nullptr ? *alone : worker(index), i); });
  }

  /// Has `multiply` read, or for a weight gradient write, every piece of the stored weight's spectra. Rows come in
  /// order.
  void for_each_piece(const Spectra& stored, Worker* alone, const std::function<void(Worker&, const Piece&)>& multiply);

  /// These return the parts of a block's spectra that meet a piece.
  PointMatrix signal_of(const Block& block, const Piece& piece) const {
    return block.signal.from(piece.frequency, 0, piece.rows.begin / kernels.lanes).matrix();
  }
  static PointMatrix other_of(const Block& block, const Piece& piece) {
    return block.other.from(piece.frequency, 0, piece.vectors.begin).matrix();
  }
  /// Returns the stored spectra of the weight, or of a share of its gradient, that come `index`th in `memory`.
  Spectra weights_in(std::byte* memory, int64_t index) const { return weights.at(memory + index * weight_bytes); }

  DType arithmetic;
  const TileKernels& kernels;
  TileGrid grid;
  Tiling tiling;
  int64_t frequencies;
  /// The stored spectra of a group's weight.
  Spectra weights;
  int64_t weight_bytes;

 private:
  const TilePlan& plan_;
  bool computes_weight_;
  /// The rows and the vectors of the weight's matrices.
  Range rows_;
  Range vectors_;
  /// The frequencies of a slab, and the taps that are stored for them.
  int64_t line_length_;
  int64_t line_taps_;
  Spectra slab_;
  detail::RecycledVector<std::optional<Worker>> workers_;
};

}  // namespace argand::kernels::cpu
