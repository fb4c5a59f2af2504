#include <argand/kernels/cost.hpp>
#include <argand/kernels/cpu/conv/conv_prices.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_cost.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_transform.hpp>
#include <argand/kernels/cpu/gemm/product.hpp>
#include <argand/kernels/cpu/simd/targets.hpp>

#include <cmath>

namespace argand::kernels::cpu {
namespace {

using detail::ceil_div;

constexpr double l1_bytes = 32 << 10;
/// What one program can count on in a last-level cache that others share.
constexpr double l3_bytes = 20e6;

double l2_bytes() { return static_cast<double>(l2_cache_bytes()); }

/// The share of accesses that miss a cache: none up to half of its size, and all from twice its size.
double missed(double footprint, double cache) { return std::clamp((footprint / cache - 0.5) / 1.5, 0.0, 1.0); }

double volume(const Triple& sizes) { return to_double(sizes[0]) * to_double(sizes[1]) * to_double(sizes[2]); }

void add_butterflies(TileWork& work, double points, int64_t length, int64_t point_bytes) {
  // Each stage of a long line passes over all of it, which takes longer once it has outgrown the L1 cache.
  const double slowdown = 1 + 1.5 * missed(to_double(length * point_bytes), 2 * l1_bytes);
  if (length > butterfly_lengths.back()) work.long_line_points += slowdown * points;
  work.butterfly_points += points * std::max(std::log2(static_cast<float>(length)) / 3.0, 0.7);
}

}  // namespace

double TileWork::cycles() const {
  const TilePrices& prices = conv_prices.tiles;
  const double products = prices.multiply_add * multiply_adds + prices.narrow_multiply_add * narrow_multiply_adds +
                          prices.product_point * product_points + prices.register_tile * register_tiles;
  const double transforms = prices.butterfly_point * butterfly_points + prices.long_line_point * long_line_points +
                            prices.pass * passes + prices.tile * tiles;
  const double staging = prices.staged_point * staged_points + prices.gathered_element * gathered_elements;
  const double traffic = prices.activation_byte * activation_bytes + prices.weight_byte * weight_bytes +
                         prices.spilled_byte * spilled_bytes + prices.memory_byte * memory_bytes +
                         prices.scratch_byte * scratch_bytes;
  return products + transforms + staging + traffic;
}

TileCost::TileCost(const ConvProblem& problem, const TileGrid& grid)
    : kernels(tile_kernels(product_arithmetic({problem.input.dtype, problem.weight.dtype, problem.output.dtype}))),
      grid_(grid),
      computes_weight_(problem.computed == ConvOperand::weight),
      activation_bytes_(to_double(problem.input.count()) * to_double(element_size(problem.input.dtype)) +
                        to_double(problem.output.count()) * to_double(element_size(problem.output.dtype))) {
  const auto describe = [&](const View& view, int64_t lanes) {
    const bool gathered = view.strides[1] != 1 || !is_complex(view.dtype) || view.shape[1] == grid.groups;
    const bool whole = element_size(view.dtype) * kernels.lanes == kernels.point_bytes &&
                       view.shape[1] / grid.groups % kernels.lanes == 0;
    return Operand{to_double(ceil_div(lanes, kernels.lanes)), to_double(lanes), gathered || !whole, gathered};
  };
  const bool reversed = problem.computed == ConvOperand::input;
  signal_ = describe(reversed ? problem.output : problem.input, grid.signal_channels);
  other_ = describe(reversed ? problem.input : problem.output, grid.other_channels);
  for (int axis = 0; axis < 3; ++axis) taps_[axis] = grid.axes[axis].taps;
}

int64_t TileCost::tiles(const Triple& lengths) const {
  int64_t count = grid_.samples;
  for (int axis = 0; axis < 3; ++axis) {
    count *= grid_.axes[axis].tiles(lengths[axis]);
  }
  return count;
}

int64_t TileCost::slab_rows(const TilePlan& plan) const {
  const int64_t row_bytes = plan.lengths[plan.first_axis()] * TilePlan::slab_vectors * kernels.point_bytes;
  const int64_t most = std::clamp<int64_t>(l2_cache_bytes() / 4 / row_bytes, kernels.lanes, 96);
  return detail::round_up(ceil_div(grid_.signal_channels, ceil_div(grid_.signal_channels, most)), kernels.lanes);
}

double TileCost::weight_bytes(const TilePlan& plan) const {
  Triple stored = plan.lengths;
  if (plan.slab_rows > 0) stored[plan.first_axis()] = taps_[plan.first_axis()];
  return volume(stored) * ((signal_.lanes + to_double(kernels.row_multiple)) * other_.vectors + 1) *
         to_double(kernels.point_bytes);
}

double TileCost::block_bytes(const TilePlan& plan) const {
  const bool overlaps = !computes_weight_ && !plan.shared;
  const double vectors = overlaps ? std::max(signal_.vectors, other_.vectors) : signal_.vectors + other_.vectors;
  const double lead = plan.slab_rows > 0 ? to_double(plan.lengths[plan.first_axis()]) : 1;
  return (volume(plan.lengths) + (overlaps ? lead : 0)) *
         (to_double(detail::round_up(plan.block, kernels.row_multiple)) * vectors + 2) * to_double(kernels.point_bytes);
}

double TileCost::workspace_bytes(const TilePlan& plan) const {
  const double blocks = plan.shared ? 1 : plan.threads;
  const double slab = to_double(plan.lengths[plan.first_axis()] * (plan.slab_rows * TilePlan::slab_vectors + 1));
  // The accuracy check keeps a few numbers for each point of a block.
  const double lists = 2 * sizeof(double) * volume(plan.lengths) * to_double(plan.block * grid_.phases());
  const double each = 3 * to_double(TileTransform::workspace_bytes(plan.lengths, kernels)) +
                      slab * to_double(kernels.point_bytes) +
                      to_double(kernels.product_scratch_bytes(std::max(plan.block, grid_.signal_channels)));
  return weight_bytes(plan) * (computes_weight_ ? blocks : to_double(grid_.groups)) +
         (block_bytes(plan) + lists) * blocks + each * plan.threads;
}

void TileCost::add_transforms(TileWork& work, const Operand& operand, double count, const Triple& counts,
                              const Triple& lengths, int plain_axis) const {
  Triple sizes = counts;
  double passes = 0;
  for (int axis = 2; axis >= 0; --axis) {
    if (lengths[axis] == 1 || axis == plain_axis) continue;
    sizes[axis] = lengths[axis];
    add_butterflies(work, count * operand.vectors * volume(sizes), lengths[axis], kernels.point_bytes);
    ++passes;
  }
  const double bytes = volume(sizes) * to_double(kernels.point_bytes);
  work.passes += count * (passes > 1 ? passes * std::ceil(operand.vectors * std::min(1.0, bytes / 12e3)) : 1);
  work.scratch_bytes += count * operand.vectors * std::max(passes - 1, 0.0) * bytes * missed(bytes, l1_bytes);
  if (operand.staged) work.staged_points += count * operand.vectors * volume(counts);
  if (operand.staged) work.passes += count * to_double(counts[0] * counts[1]) / 2;
  if (operand.gathered) work.gathered_elements += count * operand.lanes * volume(counts);
}

TileWork TileCost::work(const TilePlan& plan) const {
  const double groups = to_double(grid_.groups);
  const int64_t count = tiles(plan.lengths);
  const int64_t shares = computes_weight_ && !plan.shared ? plan.threads : 1;
  const double blocks = groups * to_double(shares * ceil_div(ceil_div(count, shares), plan.block));
  const double padding = computes_weight_ ? 0 : to_double(-(count % plan.block) & (kernels.row_multiple - 1));
  const double all = groups * (to_double(count) + padding);
  const double frequencies = volume(plan.lengths);
  const double point = to_double(kernels.point_bytes);

  TileWork work{.tiles = all,
                .activation_bytes = activation_bytes_ * missed(activation_bytes_ / plan.threads, l2_bytes())};
  Triple kept{};
  for (int axis = 0; axis < 3; ++axis) kept[axis] = plan.lengths[axis] - taps_[axis] + 1;
  add_transforms(work, signal_, all, plan.lengths, plan.lengths);
  add_transforms(work, other_, groups * to_double(count), kept, plan.lengths);
  add_transforms(work, {other_.vectors, other_.lanes, true, true}, groups * signal_.lanes, taps_, plan.lengths,
                 plan.slab_rows > 0 ? plan.first_axis() : -1);

  const double rows =
      computes_weight_ ? to_double(detail::round_up(grid_.signal_channels, kernels.row_multiple)) : signal_.lanes;
  const double odd = std::fmod(other_.vectors, 2);
  work.multiply_adds = 3 * all * frequencies * rows * (other_.vectors - odd);
  work.narrow_multiply_adds = 3 * all * frequencies * rows * odd;
  const double depth_blocks = computes_weight_
                                  ? std::ceil(to_double(plan.block) / 96)
                                  : std::ceil(rows / (plan.slab_rows > 0 ? to_double(plan.slab_rows) : 96));
  const double result_rows = depth_blocks * frequencies * (computes_weight_ ? blocks * rows : all);
  work.product_points =
      result_rows * other_.vectors + all * frequencies * signal_.vectors * (plan.slab_rows > 0 ? panels() : 1);
  const double tile_rows = 3 * to_double(kernels.row_multiple);
  work.register_tiles = blocks * frequencies * depth_blocks * panels() *
                        std::ceil((computes_weight_ ? rows : to_double(plan.block)) / tile_rows);

  const double weight = weight_bytes(plan);
  const double block = block_bytes(plan);
  const double sharers = plan.shared ? plan.threads : 1;
  const double spilled =
      sharers > 1 ? std::max(0.5, missed(block + weight, l2_bytes())) : missed(block + weight, l2_bytes());
  const double spectra = all * frequencies * (signal_.vectors + other_.vectors) * point;
  const double weight_passes = (computes_weight_ ? 1.5 : 1) * blocks + groups * to_double(shares) * 2;
  work.weight_bytes = weight_passes * weight * spilled;
  // What one core wrote comes to another more slowly than from a cache that they share.
  work.spilled_bytes = spectra * (spilled + (sharers > 1 ? 0.75 : 0));
  if (plan.slab_rows > 0) {
    const int64_t length = plan.lengths[plan.first_axis()];
    const double slab_points = blocks * frequencies * signal_.lanes * other_.vectors;
    add_butterflies(work, slab_points, length, kernels.point_bytes);
    work.scratch_bytes += slab_points * point;
    // Each panel reads a line of the signal's spectra again.
    const double line = to_double(length * plan.block) * signal_.vectors * point;
    work.weight_bytes +=
        blocks * frequencies / to_double(length) * line * (panels() - 1) * missed(line + l2_bytes() / 4, l2_bytes());
  }
  const double footprint = weight * (computes_weight_ ? to_double(shares) : groups) + block * plan.threads / sharers;
  work.memory_bytes = (weight_passes * weight + 2 * spectra) * missed(footprint, l3_bytes) +
                      activation_bytes_ * missed(activation_bytes_ + footprint, l3_bytes);
  return work;
}

double TileCost::busiest_share(const TilePlan& plan) const {
  const auto share_of = [&](double tasks) { return std::ceil(tasks / plan.threads) / tasks; };
  const int64_t count = tiles(plan.lengths);
  if (plan.shared && plan.slab_rows == 0) return share_of(volume(plan.lengths));
  if (plan.shared) return share_of(volume(plan.lengths) / to_double(plan.lengths[plan.first_axis()]) * panels());
  if (computes_weight_) return share_of(to_double(count));
  // The others make up for part of a last block that is short.
  const int64_t blocks = grid_.groups * ceil_div(count, plan.block);
  const int64_t counted = std::max(grid_.groups * count, blocks * plan.block - grid_.groups * plan.block / 2);
  return std::min(1.0, to_double(ceil_div(blocks, plan.threads) * plan.block) / to_double(counted));
}

double TileCost::cycles(const TilePlan& plan) const {
  // Vectors of 64 bytes come with a lower clock, and wait longer for the caches.
  const double total = work(plan).cycles() * (kernels.point_bytes == 128 ? 1.12 : 0.92);
  // Of plans that are about as fast, the one with less memory is better.
  const double fixed = conv_prices.tiles.call + 0.02 * workspace_bytes(plan);
  if (plan.threads == 1) return fixed + total;
  const int64_t rounds = plan.shared ? ceil_div(tiles(plan.lengths), plan.block) : 1;
  const int64_t barriers = plan.shared || computes_weight_ ? 3 * grid_.groups * rounds + 1 : 2;
  return fixed + total * busiest_share(plan) + conv_prices.tiles.barrier * to_double(barriers);
}

}  // namespace argand::kernels::cpu
