// This file runs the forward pass and the data gradient by overlap-save.
#include <argand/core/derived_cache.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/conv/fourier/conv_repair.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_check.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_workers.hpp>
#include <argand/kernels/cpu/support/caches.hpp>
#include <argand/kernels/cpu/support/walk.hpp>
#include <argand/kernels/real_time.hpp>

#include <complex>
#include <cstring>

namespace argand::kernels::cpu {
namespace {

using detail::Buffer;
using detail::RecycledVector;
using Block = TileWorkers::Block;
using Piece = TileWorkers::Piece;
using Worker = TileWorkers::Worker;
using Findings = TileCheck::Findings;

class TiledCorrelation {
 public:
  TiledCorrelation(const ConvProblem& problem, const TilePlan& plan)
      : problem_(problem),
        plan_(plan),
        workers_(problem, plan),
        tiling_(workers_.tiling),
        tiles_{0, tiling_.tiles()},
        bias_bytes_(detail::ceil_div(workers_.grid.other_channels, workers_.kernels.lanes) *
                    workers_.kernels.point_bytes),
        bias_(problem.groups * bias_bytes_),
        failed_(problem.result().shape, problem.groups) {
    if (problem.accuracy != Accuracy::checked) return;
    profile_ = detail::make_recycled<WeightProfile>(problem, tiling_, workers_.arithmetic);
    floors_.resize(problem.groups);
    checks_.resize(plan.threads);
    findings_.resize(plan.threads);
  }

  bool run() {
    load_bias();
    const std::shared_ptr<const Buffer> spectra = weight_spectra();
    if (spectra == nullptr) return false;
    // A stream must not change to a kernel whose memory it has never taken.
    if (profile_ && !is_real_time() && needs_too_many_repairs()) return false;
    const View& result = problem_.result();
    if (!workers_.grid.covers_result) problem_.bias ? copy(problem_.bias, result.transpose(1, 4)) : fill(result, 0);
    const int64_t blocks = tiles_.pieces(plan_.block);
    // Either the blocks are spread over the threads, or the work within each block is.
    workers_.for_each(problem_.groups * blocks, plan_.shared ? &workers_.worker(0) : nullptr,
                      [&](Worker& owner, int64_t i) {
                        correlate(i / blocks, tiles_.piece(i % blocks, plan_.block),
                                  workers_.weights_in(spectra->data(), i / blocks), owner);
                      });
    if (is_real_time() && transformed_weight_) warm_up_repair(problem_);
    repair_positions(problem_, failed_);
    return true;
  }

 private:
  /// The bias has an element for each lane.
  std::byte* bias_of(int64_t group) const { return bias_.data() + group * bias_bytes_; }

  void load_bias() const {
    std::memset(bias_.data(), 0, problem_.groups * bias_bytes_);
    if (!problem_.bias) return;
    const int64_t channels = tiling_.other.channels;
    const int64_t step = problem_.bias.strides[0] * element_size(problem_.bias.dtype);
    for (int64_t group = 0; group < problem_.groups; ++group) {
      convert({problem_.bias.data + group * channels * step, problem_.bias.dtype, step, 0},
              packed(bias_of(group), complex_dtype(workers_.arithmetic), channels), channels, tiling_.other.phases());
    }
  }

  /// The key lists all that the weight's spectra and its profile depend on. Streams keep their own, since making them
  /// is their cue to warm up the repair.
  detail::DerivedCache::Key weight_key() const {
    const View& weight = problem_.weight;
    detail::DerivedCache::Key key = {reinterpret_cast<std::intptr_t>(weight.data),
                                     reinterpret_cast<std::intptr_t>(&workers_.kernels),
                                     static_cast<int64_t>(weight.dtype),
                                     static_cast<int64_t>(problem_.computed),
                                     static_cast<int64_t>(problem_.conjugated),
                                     static_cast<int64_t>(problem_.accuracy),
                                     is_real_time() ? 1 : 0,
                                     problem_.groups,
                                     plan_.slab_rows > 0 ? 1 : 0};
    for (const Shape& sizes : {weight.shape, weight.strides}) key.insert(key.end(), sizes.begin(), sizes.end());
    for (int axis = 0; axis < 3; ++axis)
      key.insert(key.end(), {plan_.lengths[axis], tiling_.weight.axes[axis].point_step});
    return key;
  }

  /// Returns the spectra of each group, followed by the profile, or null if the check cannot serve this weight.
  std::shared_ptr<const Buffer> weight_spectra() {
    const int64_t rows = workers_.grid.signal_channels;
    const int64_t profile_start = detail::round_up(problem_.groups * workers_.weight_bytes, 64);
    const auto prepare = [&](std::byte* memory) {
      transformed_weight_ = true;
      if (profile_) profile_->compute(memory + profile_start);
      if (!adopt_profile(memory + profile_start)) return;
      workers_.for_each(problem_.groups * rows, nullptr, [&](Worker& worker, int64_t i) {
        worker.weight.forward(tiling_.weight_row(i / rows, i % rows),
                              workers_.weights_in(memory, i / rows).from(0, i % rows),
                              problem_.conjugated != ConvOperand::weight);
      });
    };
    const int64_t bytes = profile_start + (profile_ ? profile_->bytes() : 0);
    std::shared_ptr<const Buffer> spectra;
    if (problem_.weight_cache != nullptr) {
      spectra = problem_.weight_cache->find_or_make(weight_key(), bytes, std::cref(prepare));
    }
    if (spectra == nullptr) {
      spectra = detail::make_recycled<Buffer>(bytes);
      prepare(spectra->data());
    }
    return adopt_profile(spectra->data() + profile_start) ? spectra : nullptr;
  }

  /// Returns false if the check cannot serve this weight.
  bool adopt_profile(const std::byte* memory) {
    if (!profile_) return true;
    profile_->attach(memory);
    for (int64_t group = 0; group < problem_.groups; ++group) {
      if (!check_of(workers_.worker(0)).suits_weight(group)) return false;
      if (problem_.bias) floors_[group] = least_bias(group, profile_->gains(group));
    }
    return true;
  }

  /// A bias is part of each own sum. It counts in units of its channel's gain.
  double least_bias(int64_t group, const double* gains) const {
    return with_arithmetic(workers_.arithmetic, [&]<class T>(T) {
      const auto* bias = reinterpret_cast<const std::complex<T>*>(bias_of(group));
      double least = std::numeric_limits<double>::max();
      for (int64_t c = 0; c < tiling_.other.channels; ++c) {
        const double size = std::max(std::abs(bias[c].real()), std::abs(bias[c].imag()));
        if (gains[c] > 0) least = std::min(least, size / gains[c]);
      }
      return least;
    });
  }

  TileCheck& check_of(const Worker& worker) {
    std::optional<TileCheck>& slot = checks_[worker.index];
    return slot ? *slot : slot.emplace(tiling_, *profile_, workers_.arithmetic, floors_.data());
  }

  /// Returns an entry for each tile of a worker's block, or none without the check.
  std::span<Findings> findings_of(const Worker& owner) {
    if (!profile_) return {};
    RecycledVector<Findings>& findings = findings_[owner.index];
    findings.reserve(plan_.block);
    while (std::ssize(findings) < plan_.block) findings.emplace_back(check_of(owner));
    return findings;
  }

  /// Judges by a few tiles whether the tiles and their repairs would take longer than direct sums alone.
  bool needs_too_many_repairs() {
    constexpr int64_t tiles_per_probe = 64;
    constexpr int64_t least_probes = 4;
    constexpr int64_t most_probes = 16;
    const int64_t tiles = problem_.groups * tiles_.end;
    const int64_t probes = std::min(tiles / tiles_per_probe, most_probes);
    if (probes < least_probes) return false;
    Worker& worker = workers_.worker(0);
    Findings& findings = findings_of(worker).front();
    const int64_t stride = scattering_stride(tiles);
    double failing = 0;
    for (int64_t i = 1; i <= probes; ++i) {
      const int64_t group = i * stride % tiles / tiles_.end;
      const Tiling::Corners corners = tiling_.tile(group, i * stride % tiles_.end);
      check_of(worker).transform_and_assess(group, corners, worker.signal, workers_.block_of(worker).signal, findings);
      const auto [results, failures] = check_of(worker).count(group, corners, findings);
      if (failures > 0) failing += static_cast<double>(failures) / static_cast<double>(results * probes);
      if (i == least_probes && failing == 0) return false;
    }
    return failing > 0.5 && failing > 1 - plan_.cycles / direct_sum_cycles(problem_);
  }

  void correlate(int64_t group, Range tiles, const Spectra& weights, Worker& owner) {
    const Block& block = workers_.block_of(owner);
    const std::span<Findings> findings = findings_of(owner);
    Worker* alone = plan_.shared ? nullptr : &owner;
    // Products take whole register tiles. Spare rows repeat the last tile, since stale memory could be slow subnormals.
    workers_.for_each(detail::round_up(tiles.size(), workers_.kernels.row_multiple), alone,
                      [&](Worker& worker, int64_t row) {
                        const Tiling::Corners corners = tiling_.tile(group, std::min(tiles.begin + row, tiles.end - 1));
                        const Spectra spectra = block.signal.from(0, row);
                        if (!profile_ || row >= tiles.size())
                          return worker.signal.forward(corners.signal, spectra, false);
                        check_of(worker).transform_and_assess(group, corners, worker.signal, spectra, findings[row]);
                      });
    const auto multiply = [&](Worker& worker, const Piece& piece) {
      workers_.kernels.multiply({.left = workers_.signal_of(block, piece),
                                 .right = piece.matrix,
                                 .result = TileWorkers::other_of(block, piece),
                                 .rows = tiles.size(),
                                 .depth = piece.rows.size(),
                                 .vectors = piece.vectors.size(),
                                 .transposed = false,
                                 .accumulate = piece.rows.begin > 0,
                                 .scratch = worker.scratch.data(),
                                 .upcoming = piece.upcoming});
    };
    workers_.for_each_piece(weights, alone, std::cref(multiply));  // a copy would go to the heap
    const double scale = 1 / static_cast<double>(workers_.frequencies);
    workers_.for_each(tiles.size(), alone, [&](Worker& worker, int64_t row) {
      const Tiling::Corners corners = tiling_.tile(group, tiles.begin + row);
      const Spectra spectra = block.other.from(0, row);
      if (!worker.other.store(spectra, corners.other, scale, true, bias_of(group))) {
        // A NaN, an infinity or an overflow has spread through the tile.
        failed_.insert_tile(group, tiling_, corners);
      } else if (profile_ && !findings[row].passed) {
        check_of(worker).check_results(group, corners, findings[row], worker.other, spectra, bias_of(group), failed_);
      }
      if (alone == nullptr || row + 1 == tiles.size()) finish_streaming();
    });
  }

  const ConvProblem& problem_;
  const TilePlan& plan_;
  TileWorkers workers_;
  const Tiling& tiling_;
  Range tiles_;
  int64_t bias_bytes_;
  Buffer bias_;
  PositionSet failed_;
  bool transformed_weight_ = false;
  /// These are empty without the check. The last two have an entry for each worker.
  std::shared_ptr<WeightProfile> profile_;
  RecycledVector<double> floors_;
  RecycledVector<std::optional<TileCheck>> checks_;
  RecycledVector<RecycledVector<Findings>> findings_;
};

}  // namespace

bool run_tiled_correlation(const ConvProblem& problem, const TilePlan& plan) {
  return TiledCorrelation(problem, plan).run();
}

}  // namespace argand::kernels::cpu
