// This is the GPU's FFT convolution, by overlap-save. It transforms small overlapping tiles of the signal in shared
// memory, multiplies over the channels at each frequency in one batched cuBLAS product, and transforms back. It takes
// cf32 and cf64, and a tile's lengths are powers of two.
//
// As on the CPU, all transforms run forward: with X = F(x) and W = F(conj w), the correlation of x with w is
//   conj F(conj(X) W) / points.
// The weight gradient is the same correlation, of the input with the cotangent.
//
// The host never learns what the accuracy check finds. It always launches the repair, whose blocks end at once if they
// have nothing to do.
//
//   tile_plan.*                       lists the tiles' lengths, and cuts the tiles into pieces
//   tile_kernels.cuh                  declares the kernels and their layouts
//   tile_transform.cu                 transforms the tiles
//   weight_profile.cu, tile_check.cu  check the output or the data gradient
//   tile_repair.cu                    computes the results that failed again, by direct sums
//   gradient_check.cu                 checks and repairs a weight gradient
#include <argand/core/capture.hpp>
#include <argand/core/derived_cache.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/cuda/conv/conv_cost.hpp>
#include <argand/kernels/cuda/conv/fourier/conv_fourier.hpp>
#include <argand/kernels/cuda/conv/fourier/tile_kernels.cuh>
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/vendor/cublas.hpp>
#include <argand/kernels/plan.hpp>

#include <bit>

namespace argand::kernels::cuda {
namespace {

using detail::Buffer;

TileOperand operand_of(const View& view, int64_t samples, int64_t channels, int64_t group_step) {
  return {view.data,
          bytes_along(view, 0),
          group_step,
          bytes_along(view, 1),
          static_cast<int>(samples),
          static_cast<int>(channels),
          {}};
}

/// Holds a problem and its plan, as the kernels take them.
template <class T>
struct Tiling {
  Tiling(const ConvProblem& whole, const TilePlan& chosen)
      : problem(whole),
        plan(chosen),
        grid(problem),
        geometry(problem, grid, plan.lengths),
        device(problem.weight.device),
        reversed(problem.computed == ConvOperand::input),
        checked(problem.accuracy == Accuracy::checked),
        signal(activation(reversed ? problem.output : problem.input, geometry.signal_axes, geometry.lengths)),
        other(activation(reversed ? problem.input : problem.output, geometry.other_axes, geometry.kept)),
        weight(taps()) {}

  TileOperand activation(const View& view, const std::array<LatticeAxis, 3>& axes, const Triple& points) const {
    const int64_t channels = view.shape[1] / problem.groups;
    TileOperand operand = operand_of(view, view.shape[0], channels, channels * bytes_along(view, 1));
    for (int i = 0; i < 3; ++i) {
      operand.axes[i] = {axes[i], Divisor<int>(geometry.counts[i]), Divisor<int>(grid.axes[i].classes),
                         Divisor<int>(axes[i].phases), Divisor<int>(points[i])};
    }
    return operand;
  }

  TileOperand taps() const {
    const View& view = problem.weight;
    const int64_t outputs = view.shape[0] / problem.groups;
    TileOperand operand = operand_of(view, outputs, view.shape[1], outputs * bytes_along(view, 0));
    operand.data += geometry.weight_start;
    for (int i = 0; i < 3; ++i) {
      const LatticeAxis& axis = geometry.weight_axes[i];
      operand.axes[i] = {
          .lattice = axis, .phases = Divisor<int>(axis.phases), .points = Divisor<int>(geometry.taps[i])};
    }
    return operand;
  }

  int groups() const { return static_cast<int>(problem.groups); }

  TilePiece piece(int64_t first_tile, int64_t tiles) const {
    const auto bits = [&](int axis) { return std::countr_zero(static_cast<std::uint64_t>(plan.lengths[axis])); };
    return {groups(), static_cast<int>(first_tile), Divisor<int>(tiles), {bits(0), bits(1), bits(2)}};
  }

  /// Returns the size of `count` real numbers for each group.
  int64_t bytes_of(int64_t count) const { return problem.groups * count * int64_t{sizeof(T)}; }
  Buffer numbers(int64_t count) const { return Buffer(bytes_of(count), device); }
  Buffer numbers_for_check(int64_t count) const { return numbers(checked ? count : 0); }
  /// Returns how many real numbers the spectra of some tiles have.
  int64_t spectra_of(const TileOperand& operand, int64_t tiles) const {
    return 2 * plan.points() * tiles * operand.lanes();
  }

  const ConvProblem& problem;
  TilePlan plan;
  TileGrid grid;
  TileGeometry geometry;
  Device device;
  bool reversed;
  bool checked;
  TileOperand signal;
  TileOperand other;
  /// The weight's samples are the output channels in all three passes, so its spectra are
  /// [frequency, group, output, lane].
  TileOperand weight;
};

/// Describes dense matrices, with their sizes as they are stored.
cublas::Matrices matrices(std::byte* data, DType dtype, int64_t rows, int64_t columns, bool transposed = false) {
  return {data, dtype, columns, rows * columns, transposed};
}

/// Runs the forward pass and the data gradient.
template <class T>
class TiledCorrelation {
 public:
  explicit TiledCorrelation(const Tiling<T>& tiling)
      : tiling_(tiling),
        problem_(tiling.problem),
        profile_{tiling.weight, tiling.groups(), tiling.reversed, nullptr, nullptr, nullptr} {
    if (!tiling.reversed) return;
    std::swap(profile_.weight.samples, profile_.weight.channels);
    std::swap(profile_.weight.sample_step, profile_.weight.channel_step);
  }

  void run() {
    const std::shared_ptr<const Buffer> weight = transformed_weight();
    const View& result = problem_.result();
    if (!tiling_.grid.covers_result) problem_.bias ? copy(problem_.bias, result.transpose(1, 4)) : fill(result, 0);
    const TilePlan& plan = tiling_.plan;
    for (int64_t first = 0; first < plan.tiles; first += plan.piece_tiles) {
      correlate(tiling_.piece(first, std::min(plan.piece_tiles, plan.tiles - first)), weight->data());
    }
  }

 private:
  /// The key lists all that the weight's spectra and its profile depend on.
  detail::DerivedCache::Key weight_key() const {
    const View& weight = problem_.weight;
    detail::DerivedCache::Key key = {
        reinterpret_cast<std::intptr_t>(weight.data), static_cast<int64_t>(weight.dtype),
        static_cast<int64_t>(problem_.computed),      static_cast<int64_t>(problem_.conjugated),
        static_cast<int64_t>(problem_.accuracy),      problem_.groups};
    for (const Shape& sizes : {weight.shape, weight.strides}) key.insert(key.end(), sizes.begin(), sizes.end());
    for (int axis = 0; axis < 3; ++axis) {
      key.insert(key.end(), {tiling_.plan.lengths[axis], tiling_.geometry.weight_axes[axis].point_step});
    }
    return key;
  }

  /// Returns the spectra, followed by the arrays of the profile.
  std::shared_ptr<const Buffer> transformed_weight() {
    const TileOperand& weight = tiling_.weight;
    const int64_t stats = tiling_.bytes_of(tiling_.spectra_of(weight, weight.samples));
    const int64_t gains = stats + problem_.groups * profile_.result_phases() * int64_t{sizeof(WeightStats<T>)};
    const int64_t factors = gains + tiling_.bytes_of(profile_.weight.samples);
    const int64_t bytes = factors + tiling_.bytes_of(profile_.factor_pitch());
    const auto attach = [&](std::byte* memory) {
      profile_.phase_stats = reinterpret_cast<WeightStats<T>*>(memory + stats);
      profile_.gains = reinterpret_cast<T*>(memory + gains);
      profile_.factors = reinterpret_cast<T*>(memory + factors);
    };
    const auto prepare = [&](std::byte* memory) {
      attach(memory);
      if (tiling_.checked) measure_weight(tiling_.device, profile_);
      transform_tiles<T>(tiling_.device, {weight, tiling_.piece(0, weight.samples), reinterpret_cast<T*>(memory),
                                          problem_.conjugated != ConvOperand::weight});
    };
    std::shared_ptr<const Buffer> memory;
    // A graph must transform the weight that it finds at each replay, and its work does not run while it is captured.
    if (problem_.weight_cache != nullptr && detail::capture_on(tiling_.device) == nullptr) {
      memory = problem_.weight_cache->find_or_make(weight_key(), bytes, std::cref(prepare), tiling_.device);
    }
    if (memory == nullptr) {
      memory = std::make_shared<const Buffer>(bytes, tiling_.device);
      prepare(memory->data());
    }
    attach(memory->data());
    return memory;
  }

  void correlate(const TilePiece& piece, std::byte* weight_spectra) const {
    const Device device = tiling_.device;
    const TileOperand& signal = tiling_.signal;
    const TileOperand& result = tiling_.other;
    const int64_t tiles = piece.tiles.value;
    const int chunks = channel_chunks<T>(signal, piece);
    const Buffer signal_spectra = tiling_.numbers(tiling_.spectra_of(signal, tiles));
    const Buffer result_spectra = tiling_.numbers(tiling_.spectra_of(result, tiles));
    const Buffer totals = tiling_.numbers_for_check(3 * tiles * signal.lanes());
    const Buffer levels = tiling_.numbers_for_check(2 * tiles * chunks * signal.phases() * tiling_.plan.points());
    const Buffer peaks = tiling_.numbers(tiles * result.lanes());
    const int64_t lists = int64_t{piece.rows()} * result.phases();
    const Buffer counts(lists * int64_t{sizeof(int)}, device);
    const Buffer points(lists * result.points() * int64_t{sizeof(std::uint16_t)}, device);
    const FailedPoints failed{counts.data<int>(), points.data<std::uint16_t>()};
    const TileMeasures<T> measures{totals.data<T>(), levels.data<T>(), profile_.factors, profile_.factor_pitch()};

    transform_tiles<T>(device, {signal, piece, signal_spectra.data<T>(), false, true}, measures);
    const DType dtype = problem_.weight.dtype;
    cublas::run(device, {.a = matrices(signal_spectra.data(), dtype, tiles, signal.lanes()),
                         .b = matrices(weight_spectra, dtype, tiling_.weight.samples, tiling_.weight.lanes(),
                                       !tiling_.reversed),
                         .c = matrices(result_spectra.data(), dtype, tiles, result.lanes()),
                         .batch = tiling_.plan.points() * problem_.groups,
                         .m = tiles,
                         .n = result.lanes(),
                         .k = signal.lanes(),
                         .sign = 1,
                         .accumulate = false});
    transform_back<T>(device, {result, piece, result_spectra.data<T>(), true},
                      TileResults<T>{.bias = problem_.bias, .peaks = peaks.data<T>()});
    // cuBLAS may take all terms of a product in one running sum.
    check_tiles<T>(device, {result, piece, peaks.data<T>(), failed, tiling_.checked, profile_, measures, chunks,
                            TileNoise<T>(signal.lanes())});
    repair_points<T>(
        device,
        {signal, profile_.weight, result, piece, tiling_.reversed, problem_.conjugated == ConvOperand::weight, failed},
        problem_.bias);
  }

  const Tiling<T>& tiling_;
  const ConvProblem& problem_;
  WeightProfile<T> profile_;
};

/// The spectra of all tiles are summed, and transformed back once.
template <class T>
void compute_weight(const Tiling<T>& tiling) {
  const ConvProblem& problem = tiling.problem;
  const TilePlan& plan = tiling.plan;
  const Device device = tiling.device;
  const int64_t lanes = tiling.signal.lanes();
  const int64_t outputs = tiling.other.lanes();
  const int64_t tiles = plan.piece_tiles;
  const Buffer input_spectra = tiling.numbers(tiling.spectra_of(tiling.signal, tiles));
  const Buffer output_spectra = tiling.numbers(tiling.spectra_of(tiling.other, tiles));
  const Buffer sums = tiling.numbers(plan.shares * tiling.spectra_of(tiling.weight, outputs));
  const Buffer input_totals = tiling.numbers_for_check(3 * tiles * lanes);
  const Buffer output_totals = tiling.numbers_for_check(3 * tiles * outputs);
  const Buffer products = tiling.numbers_for_check(3 * outputs * lanes);
  const Buffer magnitudes = tiling.numbers_for_check(outputs * lanes);

  for (int64_t first = 0; first < plan.tiles; first += tiles) {
    const TilePiece piece = tiling.piece(first, tiles);
    transform_tiles<T>(device,
                       {tiling.signal, piece, input_spectra.data<T>(), problem.conjugated == ConvOperand::input, true},
                       TileMeasures<T>{.totals = input_totals.data<T>()});
    transform_tiles<T>(device,
                       {tiling.other, piece, output_spectra.data<T>(), problem.conjugated != ConvOperand::output},
                       TileMeasures<T>{.totals = output_totals.data<T>()});
    const auto sum_tiles = [&](const Buffer& left, const Buffer& right, const Buffer& result, DType dtype,
                               int64_t batch, int64_t depth) {
      cublas::run(device, {.a = matrices(left.data(), dtype, depth, outputs, true),
                           .b = matrices(right.data(), dtype, depth, lanes),
                           .c = matrices(result.data(), dtype, outputs, lanes),
                           .batch = batch * problem.groups,
                           .m = outputs,
                           .n = lanes,
                           .k = depth,
                           .sign = 1,
                           .accumulate = first > 0});
    };
    const DType dtype = problem.weight.dtype;
    sum_tiles(output_spectra, input_spectra, sums, dtype, plan.points() * plan.shares, tiles / plan.shares);
    if (tiling.checked) sum_tiles(output_totals, input_totals, products, real_dtype(dtype), 3, tiles);
  }

  transform_back<T>(device, {tiling.weight, tiling.piece(0, outputs), sums.data<T>(), true},
                    TileResults<T>{.shares = static_cast<int>(plan.shares), .magnitudes = magnitudes.data<T>()});
  check_gradient<T>(device,
                    GradientCheck<T>{.input = tiling.signal,
                                     .output = tiling.other,
                                     .weight = tiling.weight,
                                     .groups = tiling.groups(),
                                     .conjugate_input = problem.conjugated == ConvOperand::input,
                                     .conjugate_output = problem.conjugated == ConvOperand::output,
                                     .products = products.data<T>(),
                                     .magnitudes = magnitudes.data<T>(),
                                     .tiles = static_cast<int>(plan.tiles),
                                     .noise = {tiles / plan.shares, plan.pieces() + plan.shares - 1, plan.points()}});
}

template <class T>
void run_in(const ConvProblem& problem, const TilePlan& plan) {
  const Tiling<T> tiling(problem, plan);
  problem.computed == ConvOperand::weight ? compute_weight(tiling) : TiledCorrelation<T>(tiling).run();
}

std::optional<Plan<ConvProblem>> plan_tiles(const ConvProblem& problem, double most_cost) {
  const std::optional<PricedTilePlan> best = cheapest_tile_plan(problem, most_cost);
  if (!best) return std::nullopt;
  return Plan<ConvProblem>{best->seconds,
                           [plan = best->plan](const ConvProblem& given) { run_tile_plan(given, plan); }};
}

}  // namespace

void run_tile_plan(const ConvProblem& problem, const TilePlan& plan) {
  problem.weight.dtype == cf64 ? run_in<double>(problem, plan) : run_in<float>(problem, plan);
}

Implementation<ConvProblem> fourier_conv() { return {"fourier", plan_tiles, Accuracy::checked}; }

}  // namespace argand::kernels::cuda
