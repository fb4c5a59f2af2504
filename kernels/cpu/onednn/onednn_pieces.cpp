#include <argand/kernels/conv/conv_pieces.hpp>
#include <argand/kernels/cpu/onednn/onednn_pieces.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>

#include <numeric>

namespace argand::kernels::cpu::onednn {
namespace {

using detail::ceil_div;

/// One of `count` nearly equal parts of [0, size). Parts start at multiples of `granule`.
Range share(int64_t size, int64_t index, int64_t count, int64_t granule = 1) {
  const int64_t units = size / granule;
  return {units * index / count * granule, index + 1 == count ? size : units * (index + 1) / count * granule};
}

/// Whether threads that take equal pieces are busy for nearly all of the time.
bool is_balanced(int64_t pieces, int64_t threads, double least) {
  return static_cast<double>(pieces) >= least * static_cast<double>(detail::round_up(pieces, threads));
}

/// The elements of a channels-last tensor from one index of a spatial axis to the next, or of the batch for axis -1.
int64_t pitch(const Shape& shape, int axis) { return shape[1] * detail::product(detail::part(shape, 3 + axis, 5)); }

Piece<ConvShape> samples_of(const ConvShape& whole, Range samples) {
  Piece<ConvShape> piece{whole, {{samples.begin * pitch(whole.input, -1), 0, samples.begin * pitch(whole.output, -1)}}};
  piece.shape.input[0] = piece.shape.output[0] = samples.size();
  return piece;
}

/// Cuts a sample along the outermost axis that is longer than 1, so that each band is dense.
class BandCutter {
 public:
  explicit BandCutter(const ConvShape& whole) : whole_(whole) {
    while (axis_ < 2 && whole.input[2 + axis_] == 1 && whole.output[2 + axis_] == 1) ++axis_;
    inputs_ = whole.input[2 + axis_];
    outputs_ = whole.output[2 + axis_];
    extent_ = whole.axes[axis_].extent(whole.weight[2 + axis_]);
  }

  /// Each band holds a whole window, so that it is a convolution of the same kind.
  int64_t most_bands() const {
    const int64_t stride = whole_.axes[axis_].stride;
    if (stride > extent_) return 1;
    return std::max<int64_t>(1, std::min(inputs_ / extent_, outputs_ / ceil_div(extent_, stride)));
  }

  Piece<ConvShape> band(int64_t sample, int64_t index, int64_t count) const {
    const ConvOperand cut = whole_.computed == ConvOperand::input ? ConvOperand::input : ConvOperand::output;
    const Range kept = share(cut == ConvOperand::input ? inputs_ : outputs_, index, count);
    const AxisPiece part(whole_.axes[axis_], whole_.weight[2 + axis_], inputs_, outputs_, cut, {kept.begin, kept.end});
    Piece<ConvShape> piece = samples_of(whole_, {sample, sample + 1});
    piece.shape.input[2 + axis_] = part.inputs.size();
    piece.shape.output[2 + axis_] = part.outputs.size();
    piece.shape.axes[axis_].padding = part.padding;
    piece.placement.offsets[0] += part.inputs.first * pitch(whole_.input, axis_);
    piece.placement.offsets[2] += part.outputs.first * pitch(whole_.output, axis_);
    return piece;
  }

 private:
  const ConvShape& whole_;
  int axis_ = 0;
  int64_t inputs_;
  int64_t outputs_;
  int64_t extent_;
};

/// The axes of a product.
enum : std::uint8_t { batch, rows, columns, depth };
/// Whole register tiles, for each of oneDNN's instruction sets, along the axes that have them.
constexpr std::array<int64_t, 4> granules = {1, 8, 16, 16};

/// How many parts to cut each axis into. It minimises a model of the time that the threads take, in multiply-adds.
std::array<int64_t, 4> grid_for(const std::array<int64_t, 4>& sizes, int64_t threads) {
  constexpr double cost_to_pack = 24;
  constexpr double cost_to_add = 48;
  const auto most = [&](int axis, int64_t left) { return std::clamp<int64_t>(sizes[axis] / granules[axis], 1, left); };
  const auto time_of = [&](const std::array<int64_t, 4>& grid) {
    const auto longest = [&](int axis) {
      const int64_t rest = sizes[axis] % granules[axis];
      return static_cast<double>(ceil_div(sizes[axis] / granules[axis], grid[axis]) * granules[axis] + rest);
    };
    const double m = longest(rows);
    const double n = longest(columns);
    const double k = longest(depth);
    const auto turns = static_cast<double>(ceil_div(grid[batch] * grid[rows] * grid[columns] * grid[depth], threads));
    return turns * longest(batch) *
           (m * n * k + cost_to_pack * (m + n) * k + (grid[depth] > 1 ? cost_to_add * m * n : 0));
  };
  std::array<int64_t, 4> best = {1, 1, 1, 1};
  // A few matrices that do not divide among the threads are taken one by one, and each is cut.
  const int64_t few = sizes[batch] < 8 * threads ? sizes[batch] : 1;
  for (const int64_t runs : {most(batch, threads), int64_t{1}, few}) {
    const int64_t left = threads / std::gcd(runs, threads);
    const int64_t parts = runs * left <= 16 * threads ? left : std::max<int64_t>(1, threads / runs);
    for (int64_t k = 1; k <= most(depth, parts); ++k) {
      for (int64_t n = 1; n <= most(columns, parts / k); ++n) {
        const std::array grid = {runs, most(rows, parts / k / n), n, k};
        if (time_of(grid) < time_of(best)) best = grid;
      }
    }
  }
  return best;
}

}  // namespace

std::vector<Piece<ConvShape>> split(const ConvShape& whole, bool in_bands) {
  const int64_t samples = whole.input[0];
  const int64_t threads = whole.threads;
  const BandCutter cutter(whole);
  const bool cuts = in_bands && cutter.most_bands() > 1 && !is_balanced(samples, threads, 0.97);
  const int64_t cut = cuts ? samples % threads : 0;
  const int64_t runs = std::min(threads, samples - cut);
  int64_t bands = 1;
  while (cuts && bands < cutter.most_bands() && !is_balanced(cut * bands, threads, 0.85)) ++bands;

  std::vector<Piece<ConvShape>> pieces;
  pieces.reserve(runs + cut * bands);
  for (int64_t i = 0; i < runs; ++i) pieces.push_back(samples_of(whole, share(samples - cut, i, runs)));
  for (int64_t sample = samples - cut; sample < samples; ++sample) {
    for (int64_t i = 0; i < bands; ++i) {
      pieces.push_back(bands > 1 ? cutter.band(sample, i, bands) : samples_of(whole, {sample, sample + 1}));
    }
  }
  if (whole.computed == ConvOperand::weight) {
    for (int64_t copy = 0; Piece<ConvShape> & piece : pieces) piece.placement.copy = copy++;
  }
  return pieces;
}

std::vector<Piece<GemmShape>> split(const GemmShape& whole) {
  const std::array<int64_t, 4> sizes = {whole.a[0], whole.a[1], whole.b[2], whole.a[2]};
  const std::array<int64_t, 4> grid = grid_for(sizes, whole.threads);
  std::vector<Piece<GemmShape>> pieces(grid[batch] * grid[rows] * grid[columns] * grid[depth], {whole, {}});
  for (int64_t index = 0; auto& [shape, placement] : pieces) {
    std::array<Range, 4> ranges;
    int64_t rest = index++;
    for (int axis = depth; axis >= batch; rest /= grid[axis--]) {
      ranges[axis] = share(sizes[axis], rest % grid[axis], grid[axis], granules[axis]);
      if (axis == depth) placement.copy = rest % grid[axis];
    }
    const auto [b, m, n, k] = ranges;
    const auto offset = [&, first = b.begin](const Shape& strides, Range row, Range column) {
      return first * strides[0] + row.begin * strides[1] + column.begin * strides[2];
    };
    shape.a = {b.size(), m.size(), k.size()};
    shape.b = {b.size(), k.size(), n.size()};
    shape.has_bias = whole.has_bias && placement.copy == 0;
    placement.offsets = {offset(whole.a_strides, m, k), offset(whole.b_strides, k, n),
                         offset(result_strides(whole), m, n), n.begin};
  }
  return pieces;
}

Shape result_strides(const GemmShape& whole) { return {whole.a[1] * whole.b[2], whole.b[2], 1}; }

}  // namespace argand::kernels::cpu::onednn
