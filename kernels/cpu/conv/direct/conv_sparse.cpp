// Behind max pooling, most of the gradient of a convolution's output is zero. This file sums only the other terms.
//
// Each sample of the input is held padded and channels-last, so a window is the same list of vectors wherever it
// starts, and each filter is packed as such a list. The data gradient adds to each window a combination of filters. The
// weight gradient adds to each filter a combination of windows.
#include <argand/core/recycler.hpp>
#include <argand/kernels/cost.hpp>
#include <argand/kernels/cpu/conv/direct/conv_sparse.hpp>
#include <argand/kernels/cpu/conv/direct/conv_sparse_kernels.hpp>
#include <argand/kernels/cpu/gemm/product.hpp>
#include <argand/kernels/cpu/support/walk.hpp>
#include <argand/kernels/real_time.hpp>
#include <argand/kernels/staging.hpp>

#include <array>
#include <atomic>
#include <cmath>
#include <complex>
#include <cstring>
#include <functional>
#include <utility>

namespace argand::kernels::cpu {
namespace {

using detail::RecycledVector;
using Element = std::complex<float>;

/// The most terms in one running sum, which bounds its rounding error.
constexpr int64_t most_terms = 128;

/// Complex numbers with their parts in two planes. They start as zeros.
class Planes {
 public:
  explicit Planes(int64_t count) : count_(count), memory_(count * element_size(cf32)) { clear(); }

  void clear() const { std::memset(memory_.data(), 0, count_ * element_size(cf32)); }
  std::span<float> numbers() const { return {memory_.data<float>(), static_cast<std::size_t>(2 * count_)}; }
  float& re(int64_t i) const { return memory_.data<float>()[i]; }
  float& im(int64_t i) const { return memory_.data<float>()[count_ + i]; }
  PlanarRow row(int64_t start, const RecycledVector<int64_t>& offsets) const {
    return {&re(start), &im(start), offsets.data()};
  }

 private:
  int64_t count_;
  detail::Buffer memory_;
};

/// Returns 0 for a zero and otherwise 1, without a branch, since the zeros follow no pattern.
std::size_t count_of(Element z) { return std::abs(z.real()) + std::abs(z.imag()) <= 0 ? 0 : 1; }

/// The length of the padded input along an axis.
int64_t padded_size(const ConvProblem& problem, int axis) {
  const ConvAxis& steps = problem.axes[axis];
  return std::max(steps.covered(problem.output.shape[2 + axis], problem.weight.shape[2 + axis]),
                  steps.padding + problem.input.shape[2 + axis]);
}

/// A window consists of runs of adjacent elements: its lines of taps, or under dilation its single taps.
struct Runs {
  explicit Runs(const ConvProblem& problem)
      : taps(problem.axes[2].dilation == 1 ? problem.weight.shape[4] : 1),
        count(detail::product(detail::part(problem.weight.shape, 2, 5)) / taps),
        pitch(detail::round_up(taps * problem.weight.shape[1], sparse_kernels().lanes)),
        vectors(detail::round_up(count * pitch / sparse_kernels().lanes, SparseKernels::block)) {}

  /// The taps in a run, the runs in a window, and the elements that a run takes in a packed filter.
  int64_t taps, count, pitch;
  /// The vectors in a window. A packed filter has zeros in the lanes that it does not need.
  int64_t vectors;
};

/// Calls `visit(channels, d, h, w)` at each position of one sample or filter, with a pointer to its first channel.
template <class Visit>
void for_each_position(const View& view, int64_t index, const Visit& visit) {
  Element* const first = reinterpret_cast<Element*>(view.data) + index * view.strides[0];
  for (int64_t d = 0; d < view.shape[2]; ++d) {
    for (int64_t h = 0; h < view.shape[3]; ++h) {
      for (int64_t w = 0; w < view.shape[4]; ++w) {
        visit(first + d * view.strides[2] + h * view.strides[3] + w * view.strides[4], d, h, w);
      }
    }
  }
}

/// Solves a problem whose weight is `cf32`. The other operands are widened one sample at a time, to keep the memory
/// that 16 bits save.
class SparseGradient {
 public:
  SparseGradient(const ConvProblem& problem, int threads)
      : problem_(problem),
        threads_(threads),
        runs_(problem),
        inputs_(problem.weight.shape[1]),
        outputs_(problem.weight.shape[0]),
        filter_size_(runs_.vectors * kernels_.lanes),
        row_pitch_(padded_size(problem, 2) * inputs_),
        plane_pitch_(padded_size(problem, 1) * row_pitch_),
        sample_size_(padded_size(problem, 0) * plane_pitch_ + kernels_.lanes),
        in_window_(runs_.vectors, 0),
        in_filter_(runs_.vectors, 0) {
    const auto& [depth, height, width] = problem.axes;
    for_each_position(problem.weight, 0, [&](Element*, int64_t d, int64_t h, int64_t w) {
      if (w % runs_.taps != 0) return;
      for (int64_t i = 0; i < runs_.pitch; i += kernels_.lanes) {
        in_window_[(packed_at(d, h, w) + i) / kernels_.lanes] =
            padded_at(d * depth.dilation, h * height.dilation, w * width.dilation) + i;
      }
    });
    for (int64_t v = 0; v < runs_.vectors; ++v) in_filter_[v] = v * kernels_.lanes;
  }

  bool run() {
    problem_.computed == ConvOperand::input ? compute_input() : compute_weight();
    return all_finite_;
  }

 private:
  static Staged sample_of(const View& view, int64_t sample) { return {view.slice(0, sample, 1), cf32, view.order()}; }

  int64_t padded_at(int64_t d, int64_t h, int64_t w) const { return d * plane_pitch_ + h * row_pitch_ + w * inputs_; }
  int64_t window_at(int64_t d, int64_t h, int64_t w) const {
    return padded_at(d * problem_.axes[0].stride, h * problem_.axes[1].stride, w * problem_.axes[2].stride);
  }
  int64_t packed_at(int64_t d, int64_t h, int64_t w) const {
    const int64_t tap = (d * problem_.weight.shape[3] + h) * problem_.weight.shape[4] + w;
    return tap / runs_.taps * runs_.pitch + tap % runs_.taps * inputs_;
  }

  /// Calls `visit(element, index)` for each element of a sample of the input, with its index in the padded sample.
  template <class Visit>
  void for_each_input(const View& sample, const Visit& visit) const {
    const int64_t start = padded_at(problem_.axes[0].padding, problem_.axes[1].padding, problem_.axes[2].padding);
    const int64_t step = sample.strides[1];
    for_each_position(sample, 0, [&](Element* channels, int64_t d, int64_t h, int64_t w) {
      const int64_t first = start + padded_at(d, h, w);
      for (int64_t c = 0; c < inputs_; ++c) visit(channels[c * step], first + c);
    });
  }

  /// Calls `visit(element, index)` for each element of the weight, with its index among the packed filters.
  template <class Visit>
  void for_each_weight(const Visit& visit) const {
    const int64_t step = problem_.weight.strides[1];
    for (int64_t filter = 0; filter < outputs_; ++filter) {
      for_each_position(problem_.weight, filter, [&](Element* channels, int64_t d, int64_t h, int64_t w) {
        const int64_t first = filter * filter_size_ + packed_at(d, h, w);
        for (int64_t c = 0; c < inputs_; ++c) visit(channels[c * step], first + c);
      });
    }
  }

  /// A zero times an infinity is NaN, so with such values no term may be skipped, and no spare lane added.
  void require_finite(const Planes& planes) {
    int64_t others = 0;
    for (const float number : planes.numbers()) others += std::isfinite(number) ? 0 : 1;
    if (others > 0) all_finite_ = false;
  }

  void compute_input() {
    const Planes filters(outputs_ * filter_size_);
    const float sign = problem_.conjugated == ConvOperand::weight ? -1 : 1;
    for_each_weight([&](Element z, int64_t i) {
      filters.re(i) = z.real();
      filters.im(i) = sign * z.imag();
    });
    require_finite(filters);
    parallel_ranges(problem_.input.shape[0], 1, threads_, [&](Range samples) {
      const Planes sums(sample_size_);
      std::array<SparseTerm, most_terms> terms{};
      for (int64_t sample = samples.begin; sample < samples.end && all_finite_; ++sample) {
        const Staged output = sample_of(problem_.output, sample);
        output.load();
        const int64_t step = output.view().strides[1];
        for_each_position(output.view(), 0, [&](const Element* channels, int64_t d, int64_t h, int64_t w) {
          std::size_t count = 0;
          for (int64_t c = 0; c < outputs_; ++c) {
            const Element z = channels[c * step];
            terms[count] = {z.real(), z.imag(), c * filter_size_};
            count += count_of(z);
          }
          if (count == 0) return;
          kernels_.add_rows({terms.data(), count}, filters.row(0, in_filter_), sums.row(window_at(d, h, w), in_window_),
                            runs_.vectors);
        });
        require_finite(sums);
        const Staged result = sample_of(problem_.input, sample);
        for_each_input(result.view(), [&](Element& z, int64_t i) { z = {sums.re(i), sums.im(i)}; });
        result.store();
        sums.clear();
      }
    });
  }

  /// Adds the weight gradient of some samples to `totals`. The output's gradient is conjugated, and the input is not.
  void add_weight_gradient(Range samples, double* totals) {
    // Each round adds the terms of so many positions to `sums`, which are widened after a few rounds.
    constexpr int64_t most_rounds = 16;
    const Planes input(sample_size_);
    const Planes sums(outputs_ * filter_size_);
    RecycledVector<SparseTerm> terms(outputs_ * most_terms);
    RecycledVector<std::size_t> counts(outputs_, 0);
    int64_t positions = 0;
    int64_t rounds = 0;
    const auto widen = [&] {
      std::ranges::transform(sums.numbers(), std::span(totals, sums.numbers().size()), totals, std::plus());
      sums.clear();
    };
    const auto end_round = [&] {
      for (int64_t c = 0; c < outputs_; ++c) {
        kernels_.add_rows({&terms[c * most_terms], std::exchange(counts[c], 0)}, input.row(0, in_window_),
                          sums.row(c * filter_size_, in_filter_), runs_.vectors);
      }
      positions = 0;
      if (++rounds % most_rounds == 0) widen();
    };
    for (int64_t sample = samples.begin; sample < samples.end && all_finite_; ++sample) {
      const Staged given = sample_of(problem_.input, sample);
      const Staged output = sample_of(problem_.output, sample);
      given.load();
      output.load();
      const int64_t step = output.view().strides[1];
      for_each_input(given.view(), [&](Element z, int64_t i) {
        input.re(i) = z.real();
        input.im(i) = z.imag();
      });
      require_finite(input);
      for_each_position(output.view(), 0, [&](const Element* channels, int64_t d, int64_t h, int64_t w) {
        if (positions == most_terms) end_round();
        const int64_t window = window_at(d, h, w);
        for (int64_t c = 0; c < outputs_; ++c) {
          const Element z = channels[c * step];
          (&terms[c * most_terms])[counts[c]] = {z.real(), -z.imag(), window};
          counts[c] += count_of(z);
        }
        ++positions;
      });
      end_round();
    }
    widen();
  }

  void compute_weight() {
    const int64_t size = outputs_ * filter_size_;
    const Range samples{0, problem_.input.shape[0]};
    const int64_t share = detail::ceil_div(samples.size(), threads_);
    const int64_t shares = samples.pieces(share);
    RecycledVector<double> totals(shares * 2 * size, 0);
    parallel_for(shares, threads_,
                 [&](int64_t i) { add_weight_gradient(samples.piece(i, share), &totals[i * 2 * size]); });
    for_each_weight([&](Element& z, int64_t i) {
      std::complex<double> sum;
      for (int64_t at = i; at < std::ssize(totals); at += 2 * size) sum += std::complex(totals[at], totals[at + size]);
      z = {static_cast<float>(sum.real()),
           static_cast<float>(problem_.conjugated == ConvOperand::input ? 0 - sum.imag() : sum.imag())};
    });
  }

  const ConvProblem& problem_;
  const SparseKernels& kernels_ = sparse_kernels();
  int threads_;
  Runs runs_;
  int64_t inputs_, outputs_;
  /// These count elements. The last vector of a window may reach past its run, so a padded sample has a spare one.
  int64_t filter_size_, row_pitch_, plane_pitch_, sample_size_;
  /// Where each vector starts, in a window and in a packed filter.
  RecycledVector<int64_t> in_window_, in_filter_;
  std::atomic<bool> all_finite_ = true;
};

/// Estimates the share of a view's elements that are not zero, from a few that are scattered over it.
double density_of(const View& view) {
  const int64_t count = view.count();
  const int64_t probes = std::min<int64_t>(count, 128);
  const int64_t stride = scattering_stride(count);
  std::size_t found = 0;
  for (int64_t i = 0, index = 0; i < probes; ++i, index = (index + stride) % count) {
    int64_t offset = 0;
    for (int64_t dim = 4, rest = index; dim >= 0; rest /= view.shape[dim--]) {
      offset += rest % view.shape[dim] * view.strides[dim];
    }
    Element z;
    convert(packed(view.data + offset * element_size(view.dtype), view.dtype), packed(&z, cf32), 1);
    found += count_of(z);
  }
  return static_cast<double>(found) / to_double(probes);
}

bool can_serve(const ConvProblem& problem) {
  const auto is_narrow_complex = [](const View& view) { return is_complex(view.dtype) && view.dtype != cf64; };
  const int64_t taps = detail::product(detail::part(problem.weight.shape, 2, 5));
  const bool has_short_sums = problem.weight.shape[0] <= most_terms && taps <= most_terms;
  return (problem.computed == ConvOperand::weight || (problem.computed == ConvOperand::input && has_short_sums)) &&
         problem.groups == 1 && !problem.bias && !is_real_time() && is_narrow_complex(problem.input) &&
         is_narrow_complex(problem.weight) && is_narrow_complex(problem.output) &&
         std::ranges::all_of(problem.axes, [](const ConvAxis& axis) { return axis.padding >= 0; });
}

}  // namespace

bool run_sparse_gradient(const ConvProblem& problem, double most_cycles) {
  if (!can_serve(problem)) return false;
  // These prices are rough cycles of a core with AVX2.
  constexpr double term_vector = 3;
  constexpr double sum_vector = 10;
  constexpr double element = 4;
  const double samples = to_double(problem.input.shape[0]);
  const double filters = to_double(problem.weight.shape[0]);
  const double outputs = to_double(problem.output.count());
  const double vectors = to_double(Runs(problem).vectors);
  const double packed_size = filters * vectors * to_double(sparse_kernels().lanes);
  double padded = to_double(problem.input.shape[1]);
  for (int axis = 0; axis < 3; ++axis) padded *= to_double(padded_size(problem, axis));
  // The data gradient makes a sum for each position, and the weight gradient one for each filter in each round.
  const double sums =
      problem.computed == ConvOperand::input ? outputs / filters : outputs / most_terms + samples * filters;
  const double overhead = sums * vectors * sum_vector + (outputs + samples * padded) * element;
  const int threads = static_cast<int>(std::min<double>(threads_for(overhead), samples));
  const double spare_cycles = (most_cycles - packed_size * element) * threads - overhead;
  if (spare_cycles < 0) return false;

  // A thread holds a padded sample, the packed filters in both precisions, and the terms of a round.
  double bytes = threads * (8 * padded + 24 * packed_size + 16 * filters * most_terms);
  bytes += to_double(Staged::bytes_needed(problem.weight, cf32, problem.weight.order()));
  for (const View& view : {problem.input, problem.output}) {
    bytes += threads * to_double(Staged::bytes_needed(view.slice(0, 0, 1), cf32, view.order()));
  }
  if (bytes > conv_workspace_limit) return false;
  const double density = density_of(problem.output);
  // The zeros that a rectifier alone leaves are too few to trouble the tiles.
  if (density > 0.5 || density * outputs * vectors * term_vector > spare_cycles) return false;

  const Staged weight(problem.weight, cf32, problem.weight.order());
  const bool of_input = problem.computed == ConvOperand::input;
  if (of_input) weight.load();
  ConvProblem staged = problem;
  staged.weight = weight.view();
  if (!SparseGradient(staged, threads).run()) return false;
  if (!of_input) weight.store();
  return true;
}

}  // namespace argand::kernels::cpu
