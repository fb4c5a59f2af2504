// Filters of any order on the CPU, in direct form I. Vectors and threads take lines side by side. A line on its own
// still has its feedforward sums in vectors, along time.
#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/scan/line_tiles.hpp>
#include <argand/kernels/cpu/scan/scan_kernels.hpp>
#include <argand/kernels/cpu/support/shared_work.hpp>

#include <cstring>

namespace argand::kernels::cpu {
namespace {

class DirectForm {
 public:
  explicit DirectForm(const ScanProblem& problem)
      : problem_(problem),
        input_(problem, problem.terms, problem.reverse),
        output_(problem, problem.output, problem.reverse),
        feedforward_(problem, problem.feedforward),
        feedback_(problem, problem.order() > 0 ? problem.feedback : View()),
        dtype_(promote_types(problem.output.dtype, f64)),
        width_(problem.lines() * detail::parts(dtype_) <= 2 ? 1 : scan_lanes / detail::parts(dtype_)),
        row_numbers_(width_ * detail::parts(dtype_)),
        height_(std::min(scan_tile_elements / row_numbers_, problem.length())) {}

  void run() const {
    const int64_t delays = problem_.taps() + problem_.order();
    const int threads = threads_for(static_cast<double>(problem_.output.count()) * static_cast<double>(delays + 8) *
                                    detail::parts(dtype_) / 4);
    const int64_t numbers =
        2 * delays * scan_lanes + history_numbers(problem_.taps()) + history_numbers(problem_.order());
    share_pieces({0, problem_.lines()}, width_, threads, numbers * element_size(f64),
                 [&](Range lines, std::byte* room) {
                   for (int64_t i = 0; i < lines.pieces(width_); ++i) {
                     std::fill_n(reinterpret_cast<double*>(room), numbers, 0);
                     run_group(lines.piece(i, width_), reinterpret_cast<double*>(room));
                   }
                 });
  }

 private:
  /// The size of a tile with this many earlier rows.
  int64_t history_numbers(int64_t rows) const { return (rows + height_) * row_numbers_ + direct_form_slack; }

  /// Lays out a group's coefficients at `room`, and moves that on.
  FilterCoefficients read_coefficients(const LineTiles& source, int64_t count, Range lines, double*& room) const {
    double* const real = std::exchange(room, room + count * scan_lanes);
    double* const imag = std::exchange(room, room + count * scan_lanes);
    const int parts = detail::parts(dtype_);
    // Zeros at the end are left out, so a FIR filter has no feedback however it is written.
    int64_t used = 0;
    for (int64_t k = 0; k < count; ++k) {
      std::complex<double> row[scan_lanes]{};
      source.read({k, k + 1}, lines, packed(row, cf64, scan_lanes));
      for (int i = 0; i < scan_lanes; ++i) {
        const std::complex<double> coefficient = row[i / parts % width_];
        real[k * scan_lanes + i] = coefficient.real();
        imag[k * scan_lanes + i] = i % 2 == 0 ? coefficient.imag() : -coefficient.imag();
        if (coefficient != 0.0) used = k + 1;
      }
    }
    return {real, is_complex(problem_.feedforward.dtype) ? imag : nullptr, used};
  }

  /// `room` holds zeros.
  void run_group(Range lines, double* room) const {
    const FilterCoefficients feedforward = read_coefficients(feedforward_, problem_.taps(), lines, room);
    const FilterCoefficients feedback = read_coefficients(feedback_, problem_.order(), lines, room);
    double* const input = room + problem_.taps() * row_numbers_;
    double* const output = room + history_numbers(problem_.taps()) + problem_.order() * row_numbers_;
    const auto keep_last = [&](double* tile, int64_t rows) {
      std::memmove(tile - rows * row_numbers_, tile + (height_ - rows) * row_numbers_,
                   rows * row_numbers_ * sizeof(double));
    };
    const Range all{0, problem_.length()};
    for (int64_t i = 0; i < all.pieces(height_); ++i) {
      const Range steps = all.piece(i, height_);
      input_.read(steps, lines, packed(input, dtype_, width_));
      run_direct_form({input, output, row_numbers_, steps.size(), feedforward, feedback});
      output_.write(steps, lines, packed(output, dtype_, width_));
      keep_last(input, feedforward.count);
      keep_last(output, feedback.count);
    }
  }

  const ScanProblem& problem_;
  LineTiles input_;
  LineTiles output_;
  LineTiles feedforward_;
  LineTiles feedback_;
  DType dtype_;
  /// A tile has `width_` lines and `height_` steps.
  int64_t width_;
  int64_t row_numbers_;
  int64_t height_;
};

}  // namespace

void direct_form_tiles(const ScanProblem& problem) { DirectForm(problem).run(); }

}  // namespace argand::kernels::cpu
