// This file runs the weight gradient by overlap-save. The products of the spectra are summed over all tiles, and
// transformed back once.
#include <argand/kernels/conv/tile_noise.hpp>
#include <argand/kernels/cpu/conv/fourier/conv_repair.hpp>
#include <argand/kernels/cpu/conv/fourier/gradient_check.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_workers.hpp>
#include <argand/kernels/cpu/gemm/micro_kernels.hpp>

#include <cstring>
#include <vector>

namespace argand::kernels::cpu {
namespace {

using detail::Buffer;
using detail::ceil_div;
using Block = TileWorkers::Block;
using Piece = TileWorkers::Piece;
using Worker = TileWorkers::Worker;

/// `T` is the arithmetic type.
template <class T>
class TiledWeightGradient {
 public:
  TiledWeightGradient(const ConvProblem& problem, const TilePlan& plan)
      : problem_(problem),
        plan_(plan),
        workers_(problem, plan),
        tiling_(workers_.tiling),
        checks_(check_kernels(workers_.arithmetic)),
        checked_(problem.accuracy == Accuracy::checked),
        tiles_{0, tiling_.tiles()},
        rows_(workers_.grid.signal_channels),
        signal_vectors_(ceil_div(rows_, workers_.kernels.lanes)),
        vectors_(ceil_div(workers_.grid.other_channels, workers_.kernels.lanes)),
        pitch_(vectors_ * workers_.kernels.lanes),
        // The shares are fixed, and are added in a fixed order, so that runs repeat.
        share_(plan.shared || plan.slab_rows > 0 ? tiles_.end : ceil_div(tiles_.end, plan.threads)),
        shares_(tiles_.pieces(share_)),
        lines_(plan.slab_rows > 0 ? workers_.frequencies / plan.lengths[plan.first_axis()] : 1),
        sums_(shares_ * workers_.weight_bytes),
        no_bias_(2 * pitch_),
        left_out_(problem.output.shape, problem.groups),
        estimates_(checked_ ? (shares_ + lines_) * matrix_bytes() : 0),
        loudness_(checked_ ? tiles_.end : 0) {}

  bool run() {
    for (int64_t group = 0; group < problem_.groups; ++group) {
      if (checked_) std::memset(estimates_.data(), 0, (shares_ + lines_) * matrix_bytes());
      parallel_for(shares_, plan_.threads, [&](int64_t i) { sum_share(group, i); });
      if (shares_ > 1) add_shares();
      if (!store(group)) return false;
      clear_idle_taps(problem_, group);
      add_to_weight_gradient(problem_, group, left_out_);
      if (checked_) check_weight_gradient(problem_, tiling_, group, {variances(0), pitch_, loudness_});
    }
    return true;
  }

 private:
  int64_t matrix_bytes() const { return rows_ * pitch_ * static_cast<int64_t>(sizeof(T)); }
  /// Holds, for each signal lane and output channel, a share's sum over the tiles of the product of the two energies.
  T* variances(int64_t share) const { return estimates_.data<T>() + share * rows_ * pitch_; }
  /// Holds, for each such pair, the sum of the gradient's spectrum over the frequencies of a slab, or over all.
  T* magnitudes(int64_t line) const { return variances(shares_ + line); }

  void clear(const Spectra& row, int64_t vectors) const {
    for (int64_t k = 0; k < workers_.frequencies; ++k) {
      for (int64_t v = 0; v < vectors; ++v) std::memset(row.from(k, 0, v).data, 0, row.point_bytes);
    }
  }

  static bool is_zero(const SpectrumLanes& spectra, int64_t point_bytes) {
    for (int64_t k = 0; k < spectra.frequencies; ++k) {
      for (int64_t v = 0; v < spectra.vectors; ++v) {
        const std::byte* point = spectra.data + k * spectra.frequency_step + v * spectra.vector_step;
        const std::span numbers(reinterpret_cast<const T*>(point), point_bytes / sizeof(T));
        if (std::ranges::count(numbers, T(0)) < std::ssize(numbers)) return false;
      }
    }
    return true;
  }

  /// Notes the energies of a tile's lanes, or leaves the tile to direct sums if they overflow or underflow.
  void record_energies(int64_t group, int64_t tile, const Spectra& signal, const Spectra& other, T* energies) {
    const int64_t signal_lanes = signal_vectors_ * workers_.kernels.lanes;
    const std::array sides = {signal.lanes(workers_.frequencies, signal_vectors_),
                              other.lanes(workers_.frequencies, vectors_)};
    const double first = checks_.energies(sides[0], energies);
    const double second = checks_.energies(sides[1], energies + signal_lanes);
    loudness_[tile] = std::sqrt(first) * std::sqrt(second);
    constexpr double least = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();
    const bool underflows = std::min({first, second, first * second}) < least;
    if (std::isfinite(loudness_[tile]) && (!underflows || is_zero(sides[first < second ? 0 : 1], signal.point_bytes)))
      return;
    loudness_[tile] = 0;
    std::fill_n(energies, signal_lanes + pitch_, T(0));
    clear(signal, signal_vectors_);
    clear(other, vectors_);
    left_out_.insert_tile(group, tiling_, tiling_.tile(group, tile));
  }

  void sum_share(int64_t group, int64_t index) {
    const Range share = tiles_.piece(index, share_);
    const Block& block = workers_.block_of(workers_.worker(index));
    Worker* alone = plan_.shared ? nullptr : &workers_.worker(index);
    const int64_t signal_lanes = signal_vectors_ * workers_.kernels.lanes;
    const Buffer memory(checked_ ? plan_.block * (signal_lanes + pitch_) * static_cast<int64_t>(sizeof(T)) : 0);
    const auto energies = [&](int64_t row) { return memory.data<T>() + row * (signal_lanes + pitch_); };
    for (int64_t i = 0; i < share.pieces(plan_.block); ++i) {
      const Range tiles = share.piece(i, plan_.block);
      workers_.for_each(tiles.size(), alone, [&](Worker& worker, int64_t row) {
        const Tiling::Corners corners = tiling_.tile(group, tiles.begin + row);
        worker.signal.forward(corners.signal, block.signal.from(0, row), false);
        worker.other.forward(corners.other, block.other.from(0, row), problem_.conjugated == ConvOperand::none);
        if (checked_)
          record_energies(group, tiles.begin + row, block.signal.from(0, row), block.other.from(0, row), energies(row));
      });
      workers_.for_each_piece(workers_.weights_in(sums_.data(), index), alone, [&](Worker& worker, const Piece& piece) {
        multiply(worker, block, piece, tiles.size(), i > 0);
      });
      const Range rows{0, checked_ ? rows_ : 0};
      constexpr int64_t rows_at_once = 16;
      workers_.for_each(rows.pieces(rows_at_once), alone, [&](Worker&, int64_t k) {
        const Range part = rows.piece(k, rows_at_once);
        for (int64_t row = 0; row < tiles.size(); ++row) {
          checks_.add_outer_product(energies(row) + part.begin, part.size(), energies(row) + signal_lanes, pitch_,
                                    variances(index) + part.begin * pitch_);
        }
      });
    }
  }

  void multiply(Worker& worker, const Block& block, const Piece& piece, int64_t tiles, bool accumulate) const {
    workers_.kernels.multiply({.left = workers_.signal_of(block, piece),
                               .right = TileWorkers::other_of(block, piece),
                               .result = piece.matrix,
                               .rows = piece.rows.size(),
                               .depth = tiles,
                               .vectors = piece.vectors.size(),
                               .transposed = true,
                               .accumulate = accumulate,
                               .scratch = worker.scratch.data(),
                               .upcoming = piece.upcoming});
    if (!checked_ || plan_.slab_rows == 0) return;
    // A slab is the only place where these frequencies ever exist.
    T* totals = magnitudes(piece.frequency / (workers_.frequencies / lines_)) + piece.rows.begin * pitch_;
    checks_.add_magnitudes(piece.matrix, piece.rows.size(), piece.vectors.size(),
                           totals + piece.vectors.begin * workers_.kernels.lanes, pitch_);
  }

  void add_shares() {
    const Spectra total = workers_.weights_in(sums_.data(), 0);
    const int64_t numbers = vectors_ * total.vector_step / element_size(workers_.arithmetic);
    workers_.for_each(workers_.frequencies, nullptr, [&](Worker&, int64_t frequency) {
      for (int64_t i = 1; i < shares_; ++i) {
        micro_kernels(workers_.arithmetic)
            .add(total.from(frequency).data, workers_.weights_in(sums_.data(), i).from(frequency).data, numbers);
      }
    });
  }

  /// Returns false if an element is not finite, or nearly overflows.
  bool store(int64_t group) {
    // corr(conj x, g) is the conjugate of corr(x, conj g).
    const bool conjugate = problem_.conjugated != ConvOperand::input;
    const double scale = 1 / static_cast<double>(workers_.frequencies);
    const auto* bias = reinterpret_cast<const std::byte*>(no_bias_.data());
    std::atomic<bool> finite = true;
    workers_.for_each(rows_, nullptr, [&](Worker& worker, int64_t row) {
      const Spectra sums = workers_.weights_in(sums_.data(), 0).from(0, row);
      if (!worker.weight.store(sums, tiling_.weight_row(group, row), scale, conjugate, bias)) finite = false;
      if (checked_) bound_errors(row, sums);
    });
    return finite;
  }

  /// Replaces a row of the first share's variances by bounds of the errors.
  void bound_errors(int64_t row, const Spectra& sums) const {
    T* errors = variances(0) + row * pitch_;
    T* totals = magnitudes(0) + row * pitch_;
    const auto add = micro_kernels(workers_.arithmetic).add;
    for (int64_t i = 1; i < shares_; ++i) add(errors, variances(i) + row * pitch_, pitch_);
    for (int64_t i = 1; i < lines_; ++i) add(totals, magnitudes(i) + row * pitch_, pitch_);
    for (int64_t k = 0; k < workers_.frequencies && plan_.slab_rows == 0; ++k) {
      checks_.add_magnitudes(sums.from(k).matrix(), 1, vectors_, totals, pitch_);
    }
    const WeightGradientNoise<double> noise(std::min(plan_.block, TileKernels::most_depth),
                                            ceil_div(share_, plan_.block), workers_.frequencies);
    for (int64_t o = 0; o < pitch_; ++o) errors[o] = static_cast<T>(noise.error(errors[o], totals[o]));
  }

  const ConvProblem& problem_;
  const TilePlan& plan_;
  TileWorkers workers_;
  const Tiling& tiling_;
  const CheckKernels& checks_;
  bool checked_;
  Range tiles_;
  /// These count the rows of the gradient's matrices, which are the signal's lanes, and the vectors of each side.
  int64_t rows_;
  int64_t signal_vectors_;
  int64_t vectors_;
  /// The number of output channels, rounded up to whole vectors.
  int64_t pitch_;
  int64_t share_;
  int64_t shares_;
  int64_t lines_;
  Buffer sums_;
  std::vector<T> no_bias_;
  PositionSet left_out_;
  Buffer estimates_;
  std::vector<double> loudness_;
};

}  // namespace

bool run_tiled_weight_gradient(const ConvProblem& problem, const TilePlan& plan) {
  return with_arithmetic(real_dtype(problem.weight.dtype),
                         [&]<class T>(T) { return TiledWeightGradient<T>(problem, plan).run(); });
}

}  // namespace argand::kernels::cpu
