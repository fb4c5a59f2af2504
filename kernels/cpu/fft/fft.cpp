// This is the CPU's FFT. This file chooses how to run a batch of transforms, and shares it among threads.
//
// The core is a mixed-radix Cooley-Tukey FFT by decimation in frequency, in place, on vectors that hold the real and
// the imaginary parts apart. A real signal of even length is transformed as a complex one of half the length. There are
// two ways to fill the vectors' lanes:
//
//   fft_lanes-inl.hpp  gives each lane a signal of its own, for smooth lengths that fit a cache
//   fft_rows-inl.hpp   takes one signal at a time, by the four-step FFT of fft_split-inl.hpp, or by Bluestein's
//                      algorithm where the length cannot be split
//
// butterflies-inl.hpp has the stages, fft_plans.* has the twiddle tables and their cache, and fft_kernels.cpp compiles
// the kernels for each instruction set. spectrum.cpp builds spectrograms on them.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/fft/fft.hpp>
#include <argand/kernels/cpu/fft/fft_plans.hpp>
#include <argand/kernels/cpu/support/shared_work.hpp>

#include <cmath>

namespace argand::kernels::cpu {
namespace {

int64_t points_of(const FftProblem& problem) {
  return problem.is_one_sided() && problem.length % 2 == 0 ? problem.length / 2 : problem.length;
}

bool fits_lanes(const FftProblem& problem) {
  constexpr int64_t most_points = 16384;
  return points_of(problem) <= most_points && is_smooth(problem.length);
}

bool is_strided(const FftProblem& problem) {
  return problem.input.strides.back() != 1 || problem.output.strides.back() != 1;
}

/// Beyond that length, a group of signals would take more memory than it is worth.
bool is_gathered(const FftProblem& problem) {
  return is_strided(problem) && problem.signals() > 2 && problem.length <= 1 << 19;
}

/// The share of the lanes that so many items fill.
double lanes_used(int64_t count, int64_t width) { return to_double(count) / to_double(detail::round_up(count, width)); }

// Both methods do the same butterflies, so a cost is the time for one, relative to rows that fill every lane.

/// Lanes make fewer passes, but over more data than an L2 cache may hold. They need not gather strided signals.
double lanes_cost(const FftProblem& problem, int64_t signals) {
  const DType precision = problem.precision();
  const int64_t width = vector_width(precision);
  const int64_t bytes = points_of(problem) * width * element_size(complex_dtype(precision));
  const double gain = is_strided(problem) ? 2 : (bytes <= 256 * 1024 ? 1.2 : 0.9);
  return 1 / (gain * lanes_used(signals, width));
}

double lanes_batch_cost(const FftProblem& problem) { return lanes_cost(problem, problem.signals()); }

/// A signal is a matrix with both its sides in the lanes. A length that makes no such matrix needs Bluestein's method.
double rows_cost(const FftProblem& problem) {
  const int64_t width = vector_width(problem.precision());
  const int64_t points = points_of(problem);
  const int64_t split = split_of(points, width);
  return split == 0 ? unpriced : 2 / (lanes_used(split, width) + lanes_used(points / split, width));
}

/// Moves signals that lie across the memory to and from packed rows, several at a time, so that each cache line is
/// fetched once rather than once for every signal in it.
class GatheringTransform final : public Transform {
 public:
  static constexpr int64_t group = 8;

  explicit GatheringTransform(const FftProblem& problem)
      : rows_(prepare_kernel(problem, FftMethod::rows)),
        buffer_bytes_(detail::round_up(group * problem.length * element_size(complex_dtype(problem.precision())), 64)) {
  }

  int64_t workspace_bytes(int threads) const override { return 2 * buffer_bytes_ + rows_->workspace_bytes(threads); }

  void run(const Matrix& from, Range sources, const Matrix& to, int64_t first_target, std::byte* workspace,
           int threads) const override {
    const Matrix input = from.is_row_major() ? from : packed_like(from, workspace);
    const Matrix output = to.is_row_major() ? to : packed_like(to, workspace + buffer_bytes_);
    const Range targets{first_target, first_target + sources.size()};
    for (int64_t i = 0; i < sources.pieces(group); ++i) {
      const Range read = sources.piece(i, group);
      const Range written = targets.piece(i, group);
      if (!from.is_row_major()) move(&Matrix::read, from, read, input);
      rows_->run(input, from.is_row_major() ? read : Range{0, read.size()}, output,
                 to.is_row_major() ? written.begin : 0, workspace + 2 * buffer_bytes_, threads);
      if (!to.is_row_major()) move(&Matrix::write, to, written, output);
    }
  }

 private:
  static Matrix packed_like(const Matrix& model, std::byte* buffer) {
    return {detail::dense_view(buffer, model.dtype, {}, {group, model.columns.count()}, {0, 1}), {}, {0}, {1}};
  }

  /// Moves one sample of all the signals at a time.
  static void move(decltype(&Matrix::read) way, const Matrix& strided, Range signals, const Matrix& buffer) {
    const Matrix across = strided.transposed();
    const Range samples{0, across.rows.count()};
    (across.*way)(0, samples, signals, buffer.at(0, 0, 0).transposed());
  }

  std::unique_ptr<Transform> rows_;
  int64_t buffer_bytes_;
};

template <FftMethod Method>
void transform_batch(const FftProblem& problem) {
  const std::unique_ptr<Transform> transform = prepare_transform(problem, Method);
  const Matrix from = signals_of(problem.input, problem.output);
  const Matrix to = signals_of(problem.output, problem.output);
  const Range all{0, problem.signals()};
  const double cycles = fft_cycles(problem);
  const int threads = threads_for(cycles * static_cast<double>(all.size()));
  // Too few signals would leave threads idle.
  if (Method == FftMethod::rows && all.size() < 4 * threads && all.size() % threads != 0 && threads_for(cycles) > 1) {
    const int team = threads_for(cycles);
    const detail::Buffer workspace(transform->workspace_bytes(team));
    return transform->run(from, all, to, 0, workspace.data(), team);
  }
  int64_t granule =
      is_gathered(problem) && all.size() >= threads * GatheringTransform::group ? GatheringTransform::group : 1;
  if (Method == FftMethod::lanes) granule = vector_width(problem.precision());
  share_pieces(all, granule, threads, transform->workspace_bytes(1), [&](Range signals, std::byte* workspace) {
    transform->run(from, signals, to, signals.begin, workspace, 1);
  });
}

}  // namespace

FftMethod fft_method(const FftProblem& problem, int64_t signals) {
  return fits_lanes(problem) && lanes_cost(problem, signals) < rows_cost(problem) ? FftMethod::lanes : FftMethod::rows;
}

std::unique_ptr<Transform> prepare_transform(const FftProblem& problem, FftMethod method) {
  if (method == FftMethod::rows && is_gathered(problem)) return std::make_unique<GatheringTransform>(problem);
  return prepare_kernel(problem, method);
}

Matrix signals_of(const View& view, const View& model) {
  const int last = view.rank() - 1;
  const Shape order = model.order();
  return {view, {}, detail::erased(order, static_cast<int>(std::ranges::find(order, last) - order.begin())), {last}};
}

double fft_cycles(const FftProblem& problem) {
  const auto points = static_cast<double>(points_of(problem));
  const double each = 1 + 2 * std::log2(points) / static_cast<double>(vector_width(problem.precision()));
  return points * each * (is_smooth(problem.length) ? 1 : 5);
}

Family<FftProblem> fft_family() {
  return {{"lanes", plan_of<transform_batch<FftMethod::lanes>, lanes_batch_cost, fits_lanes>},
          {"rows", plan_of<transform_batch<FftMethod::rows>, rows_cost>}};
}

}  // namespace argand::kernels::cpu
