#include <argand/kernels/conv/tile_noise.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/cpu/conv/correlation.hpp>
#include <argand/kernels/cpu/conv/fourier/check_kernels.hpp>
#include <argand/kernels/cpu/conv/fourier/gradient_check.hpp>
#include <argand/kernels/cpu/conv/fourier/position_set.hpp>
#include <argand/kernels/cpu/conv/fourier/selected_rows.hpp>
#include <argand/kernels/cpu/support/shared_work.hpp>

#include <complex>
#include <cstring>
#include <numeric>
#include <vector>

namespace argand::kernels::cpu {
namespace {

using detail::Buffer;

/// Counts the output positions along an axis at which a tap lies inside the input.
int64_t positions_met(const ConvProblem& problem, int axis, int64_t tap) {
  const auto [stride, dilation, padding] = problem.axes[axis];
  const LatticeAxis met{.size = problem.input.shape[2 + axis], .point_step = stride};
  return points_inside(met, tap * dilation - padding, problem.output.shape[2 + axis]).size();
}

/// Returns the problem for some channels of a group, to be computed by direct sums.
ConvProblem direct_part(ConvProblem problem, int64_t group, Range inputs, Range outputs) {
  const int64_t first_output = group * (problem.weight.shape[0] / problem.groups) + outputs.begin;
  problem.input = problem.input.slice(1, group * problem.weight.shape[1] + inputs.begin, inputs.size());
  problem.output = problem.output.slice(1, first_output, outputs.size());
  problem.weight = problem.weight.slice(0, first_output, outputs.size()).slice(1, inputs.begin, inputs.size());
  problem.groups = 1;
  problem.accuracy = Accuracy::elementwise;
  return problem;
}

/// Works on the gradient as a matrix with a row for each (tap, input channel) and a column for each output channel.
template <class T>
class GradientCheck {
 public:
  GradientCheck(const ConvProblem& problem, const Tiling& tiling, int64_t group, const GradientNoise& noise)
      : problem_(problem),
        tiling_(tiling),
        group_(group),
        noise_(noise),
        operands_(grouped(problem)),
        patches_(operands_, false),
        cotangents_(by_position(operands_.result), false),
        gradient_(operands_.weight, {0}, {3, 4, 5, 2}, {1}),
        inputs_(tiling.signal.channels),
        outputs_(tiling.other.channels),
        positions_(problem.output.count() / problem.output.shape[1]),
        sums_(patches_.depth() * outputs_ * static_cast<int64_t>(sizeof(T))),
        open_(patches_.depth(), 1),
        failing_outputs_(outputs_) {}

  void run() {
    if (sample_evenly() || sample_loudest_tiles()) return;
    repair();
  }

 private:
  static constexpr DType real_type = sizeof(T) == 8 ? f64 : f32;

  /// Samples positions evenly, and returns whether they prove the error bound for every element.
  bool sample_evenly() {
    // The bound of the errors grows with the root of a tile's points. The first round is enough for white noise.
    const double points = static_cast<double>(tiling_.lengths[0] * tiling_.lengths[1] * tiling_.lengths[2]);
    const int64_t stride = scattering_stride(positions_);
    std::vector<int64_t> rows;
    int64_t taken = 0;
    int64_t next = 0;
    for (auto count = static_cast<int64_t>(7 * std::sqrt(points)); const int round : {0, 1}) {
      rows.clear();
      for (; taken < std::min(count, positions_); ++taken)
        rows.push_back(std::exchange(next, (next + stride) % positions_));
      add_terms(rows, round > 0);
      if (prove_rows()) return true;
      count *= 4;
    }
    return false;
  }

  bool sample_loudest_tiles() {
    std::vector<int64_t> tiles(noise_.loudness.size());
    std::iota(tiles.begin(), tiles.end(), 0);
    std::ranges::sort(tiles, {}, [&](int64_t tile) { return std::pair(-noise_.loudness[tile], tile); });
    constexpr std::size_t most_rows = 1 << 16;
    std::vector<int64_t> rows;
    bool adds = false;
    for (int64_t taken = 0, count = 1; taken < std::ssize(tiles); count *= 4) {
      for (const int64_t end = std::min<int64_t>(count, std::ssize(tiles)); taken < end;) {
        const Tiling::Corners corners = tiling_.tile(group_, tiles[taken++]);
        const Shape& shape = problem_.output.shape;
        tiling_.for_each_kept(corners, [&](const Triple& at) {
          rows.push_back(position_index({shape[2], shape[3], shape[4]}, corners.sample, at));
        });
        if (taken < end && rows.size() < most_rows) continue;
        add_terms(rows, std::exchange(adds, true));
        rows.clear();
      }
      if (prove_rows()) return true;
      // The next round would cost about as much as direct sums over the tiles taken so far, and might not help.
      if (4 * static_cast<double>(taken) > repair_share() * static_cast<double>(tiles.size())) break;
    }
    return false;
  }

  /// Reads the moduli of some rows of a factor, `pitch` numbers apart.
  void read_moduli(const Factor& factor, std::span<const int64_t> rows, int64_t columns, int64_t pitch,
                   T* moduli) const {
    const SelectedRows selected(factor, group_, rows);
    const DType dtype = complex_dtype(real_type);
    const int64_t bytes = pitch * element_size(dtype);
    const int threads = threads_for(2 * static_cast<double>(std::ssize(rows) * pitch));
    share_pieces({0, std::ssize(rows)}, 1, threads, bytes, [&](Range part, std::byte* buffer) {
      std::memset(buffer, 0, bytes);
      for (int64_t i = part.begin; i < part.end; ++i) {
        selected.read(0, {i, i + 1}, {0, columns}, packed(buffer, dtype, pitch));
        check_kernels(real_type).moduli(buffer, moduli + i * pitch, pitch);
      }
    });
  }

  /// Sums |x||g| over some positions, on top of the last sums or afresh.
  void add_terms(std::span<const int64_t> rows, bool adds) const {
    constexpr int64_t most_bytes = 4 << 20;
    const int64_t depth = patches_.depth();
    const int64_t left_pitch = detail::round_up(depth, widest_vector);
    const int64_t right_pitch = detail::round_up(outputs_, widest_vector);
    const int64_t row_bytes = (left_pitch + right_pitch) * element_size(real_type);
    const int64_t length = std::min<int64_t>(std::ssize(rows), std::max<int64_t>(most_bytes / row_bytes, 64));
    const Buffer memory(length * row_bytes);
    T* inputs = memory.data<T>();
    T* outputs = inputs + length * left_pitch;
    const Matrix sums = packed_matrix(sums_.data(), real_type, depth, outputs_, outputs_);
    for (int64_t first = 0; first < std::ssize(rows); first += length, adds = true) {
      const int64_t count = std::min(length, std::ssize(rows) - first);
      read_moduli(patches_, rows.subspan(first, count), depth, left_pitch, inputs);
      read_moduli(cotangents_, rows.subspan(first, count), outputs_, right_pitch, outputs);
      const MatrixFactor left(packed_matrix(inputs, real_type, count, depth, left_pitch).transposed(), false);
      const MatrixFactor right(packed_matrix(outputs, real_type, count, outputs_, right_pitch).transposed(), false);
      multiply({&left, &right, count, sums, adds ? sums : Matrix()});
    }
  }

  /// Closes the rows whose elements are all proved, lists the failing columns of the others, and says whether none is
  /// left.
  bool prove_rows() {
    std::ranges::fill(failing_outputs_, 0);
    const Shape& kernel = problem_.weight.shape;
    const int threads = threads_for(static_cast<double>(patches_.depth() * outputs_));
    const int64_t bytes = outputs_ * element_size(complex_dtype(real_type));
    share_pieces({0, patches_.depth() / inputs_}, 1, threads, bytes, [&](Range taps, std::byte* buffer) {
      for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
        const Triple place = {tap / kernel[4] / kernel[3], tap / kernel[4] % kernel[3], tap % kernel[4]};
        int64_t terms = problem_.output.shape[0];
        int64_t phase = 0;
        for (int axis = 0; axis < 3; ++axis) {
          terms *= positions_met(problem_, axis, place[axis]);
          phase = phase * tiling_.signal.axes[axis].phases + place[axis] % tiling_.weight.axes[axis].point_step;
        }
        for (int64_t c = 0; c < inputs_; ++c) {
          char& open = open_[tap * inputs_ + c];
          const T* errors = static_cast<const T*>(noise_.errors) + (phase * inputs_ + c) * noise_.pitch;
          if (open != 0) open = terms > 0 && fails(tap * inputs_ + c, errors, allowed_error(terms), buffer);
        }
      }
    });
    return std::ranges::count(open_, 1) == 0;
  }

  bool fails(int64_t row, const T* errors, double allowance, std::byte* buffer) {
    const T* sums = sums_.data<T>() + row * outputs_;
    const auto factor = static_cast<T>(allowance);
    // A sum that is NaN has a term that is not finite, and then so is the element.
    int unproved = 0;
    for (int64_t o = 0; o < outputs_; ++o) unproved += sums[o] * factor < errors[o] ? 1 : 0;
    if (unproved == 0) return false;
    gradient_.read(group_, {row, row + 1}, {0, outputs_}, packed(buffer, complex_dtype(real_type), outputs_));
    const auto* values = reinterpret_cast<const std::complex<T>*>(buffer);
    bool any = false;
    for (int64_t o = 0; o < outputs_; ++o) {
      const T size = std::max(std::abs(values[o].real()), std::abs(values[o].imag()));
      if (!(sums[o] * factor < errors[o]) || size * factor >= errors[o]) continue;
      std::atomic_ref(failing_outputs_[o]).store(1, std::memory_order_relaxed);
      any = true;
    }
    return any;
  }

  std::vector<char> failing_inputs() const {
    std::vector<char> failing(inputs_);
    for (int64_t row = 0; row < std::ssize(open_); ++row) {
      if (open_[row] != 0) failing[row % inputs_] = 1;
    }
    return failing;
  }

  /// Returns the time for some channels one by one, divided by that for all at once. Thin products are several times
  /// slower.
  static double share_of(const std::vector<char>& failing) {
    constexpr double slowdown = 4;
    return slowdown * static_cast<double>(std::ranges::count(failing, 1)) / static_cast<double>(failing.size());
  }
  double repair_share() const { return std::min({share_of(failing_inputs()), share_of(failing_outputs_), 1.0}); }

  void repair() const {
    const Range inputs{0, inputs_};
    const Range outputs{0, outputs_};
    if (repair_share() == 1) return conv(direct_part(problem_, group_, inputs, outputs));
    const bool by_input = share_of(failing_inputs()) < share_of(failing_outputs_);
    const std::vector<char> failing = by_input ? failing_inputs() : failing_outputs_;
    for (int64_t i = 0; i < std::ssize(failing); ++i) {
      const Range one{i, i + 1};
      if (failing[i] != 0) conv(direct_part(problem_, group_, by_input ? one : inputs, by_input ? outputs : one));
    }
  }

  const ConvProblem& problem_;
  const Tiling& tiling_;
  int64_t group_;
  const GradientNoise& noise_;
  Correlation operands_;
  Patches patches_;
  MatrixFactor cotangents_;
  Matrix gradient_;
  int64_t inputs_;
  int64_t outputs_;
  int64_t positions_;
  /// Holds lower bounds of the own sums.
  Buffer sums_;
  /// Whether each row, and each column, has an element that is not proved yet.
  std::vector<char> open_;
  std::vector<char> failing_outputs_;
};

}  // namespace

void check_weight_gradient(const ConvProblem& problem, const Tiling& tiling, int64_t group,
                           const GradientNoise& noise) {
  with_arithmetic(real_dtype(problem.weight.dtype),
                  [&]<class T>(T) { GradientCheck<T>(problem, tiling, group, noise).run(); });
}

void clear_idle_taps(const ConvProblem& problem, int64_t group) {
  const View gradient = problem.weight.split(0, problem.groups).select(0, group);
  for (int axis = 0; axis < 3; ++axis) {
    for (int64_t tap = 0; tap < gradient.shape[2 + axis]; ++tap) {
      if (positions_met(problem, axis, tap) == 0) fill(gradient.slice(2 + axis, tap, 1), 0);
    }
  }
}

}  // namespace argand::kernels::cpu
