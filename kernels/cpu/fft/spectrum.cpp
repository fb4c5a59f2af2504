// This is the CPU's fused spectrogram. It takes as many frames as a vector has lanes all the way from the waveform to
// the levels, so that their spectra stay in the cache. The formulas are in kernels/math/spectrum.inl.
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/fft/fft.hpp>
#include <argand/kernels/cpu/support/shared_work.hpp>
#include <argand/kernels/staging.hpp>

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/fft/spectrum.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/simd/lanes-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

#include <argand/kernels/math/spectrum.inl>

/// A row or column of a filter bank.
template <class T>
struct Line {
  HWY_INLINE T operator()(int64_t i) const { return first[i * step]; }

  const T* first;
  int64_t step;
};

/// Presents a filter bank as its columns, one for each band, or as its rows. Without filters it is the identity.
template <class T>
class Lines {
 public:
  Lines(const View& filters, int64_t count, int along)
      : data_(filters ? reinterpret_cast<const T*>(filters.data) : &one),
        step_(filters ? filters.strides[along] : 0),
        line_step_(filters ? filters.strides[1 - along] : 0) {
    for (int64_t i = 0; filters && i < count; ++i) spans_.push_back(nonzero_span(filters.shape[along], (*this)[i]));
  }

  HWY_INLINE Line<T> operator[](int64_t i) const { return {data_ + i * line_step_, step_}; }
  HWY_INLINE Span span(int64_t i) const { return spans_.empty() ? Span{i, i + 1} : spans_[i]; }

 private:
  static constexpr T one = 1;

  const T* data_;
  int64_t step_;
  int64_t line_step_;
  detail::RecycledVector<Span> spans_;
};

template <class T>
class SpectrumRunner {
 public:
  SpectrumRunner(const SpectrumProblem& problem, const View& filters)
      : problem_(problem),
        formula_(problem),
        frames_(signals_of(problem.frames, problem.levels)),
        levels_(signals_of(problem.levels, problem.levels)),
        spectra_{nullptr, complex_dtype(problem.precision()), {}, {width, problem.bins}, {1, width}},
        of_bands_(filters, problem.bands(), 0),
        of_bins_(filters, problem.gradient ? problem.bins : 0, 1) {
    const FftProblem transform = problem.transform(problem.frames, spectra_);
    const FftMethod method = fft_method(transform, frames_.rows.count());
    cycles_ = 2 * fft_cycles(transform);
    forward_ = prepare_transform(transform, method);
    if (!problem.gradient) return;
    backward_ = prepare_transform(transform.adjoint(spectra_, problem.gradient), method);
    gradient_ = signals_of(problem.gradient, problem.levels);
  }

  void run() const {
    const Range all{0, frames_.rows.count()};
    const int64_t bytes = (2 * problem_.bins + 3 * problem_.bands()) * sizeof(L) + 64 +
                          std::max(forward_->workspace_bytes(1), backward_ ? backward_->workspace_bytes(1) : 0);
    share_pieces(all, width, threads_for(cycles_ * static_cast<double>(all.size())), bytes,
                 [this](Range frames, std::byte* workspace) HWY_ATTR {
                   for (int64_t i = 0; i < frames.pieces(width); ++i) run(frames.piece(i, width), workspace);
                 });
  }

 private:
  using L = Lanes<T>;
  static constexpr int64_t width = L::width;

  void run(Range frames, std::byte* workspace) const {
    const int64_t bins = problem_.bins;
    const int64_t bands = problem_.bands();
    auto* spectra = reinterpret_cast<Complex<L>*>(workspace);
    L* levels = reinterpret_cast<L*>(spectra + bins);
    auto* band_gradients = reinterpret_cast<BandGradient<L>*>(levels + bands);
    std::byte* rest = workspace + detail::round_up((2 * bins + 3 * bands) * sizeof(L), 64);
    if (frames.size() < width) std::memset(workspace, 0, rest - workspace);
    Matrix spectra_matrix(spectra_, {}, {0}, {1});
    spectra_matrix.data = workspace;
    const Strided level_buffer = packed(levels, problem_.precision(), width).transposed();

    forward_->run(frames_, frames, spectra_matrix, 0, rest, 1);
    for (int64_t k = 0; k < bins; ++k) spectra[k] = load_elements<T, true>(spectra, k * width);
    // Vector by vector, since g++ would copy a pair in pieces of 16 bytes.
    const auto bin = [spectra](int64_t k) HWY_ATTR { return Complex<L>{spectra[k].re.vector, spectra[k].im.vector}; };
    const Levels<L> formula = formula_;
    if (!backward_) {
      for (int64_t b = 0; b < bands; ++b) levels[b] = formula.value(of_bands_.span(b), of_bands_[b], bin);
      return levels_.write(0, frames, {0, bands}, level_buffer);
    }
    levels_.read(0, frames, {0, bands}, level_buffer);
    for (int64_t b = 0; b < bands; ++b)
      band_gradients[b] = formula.band_gradient_of(levels[b], of_bands_.span(b), of_bands_[b], bin);
    const auto band_gradient = [band_gradients](int64_t b) HWY_ATTR {
      return BandGradient<L>{band_gradients[b].strength.vector, band_gradients[b].factor.vector};
    };
    for (int64_t k = 0; k < bins; ++k) {
      store_elements(formula.gradient(bin(k), of_bins_.span(k), of_bins_[k], band_gradient), spectra, k * width);
    }
    backward_->run(spectra_matrix, {0, frames.size()}, gradient_, frames.begin, rest, 1);
  }

  const SpectrumProblem& problem_;
  Levels<L> formula_;
  Matrix frames_;
  Matrix levels_;
  Matrix gradient_;
  /// The layout of one block's spectra.
  View spectra_;
  Lines<T> of_bands_;
  Lines<T> of_bins_;
  double cycles_ = 0;
  std::unique_ptr<Transform> forward_;
  std::unique_ptr<Transform> backward_;
};

void run_spectrum(const SpectrumProblem& problem, const View& filters) {
  if (problem.precision() == f32) return SpectrumRunner<float>(problem, filters).run();
  SpectrumRunner<double>(problem, filters).run();
}

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(run_spectrum);

void spectrum_blocks(const SpectrumProblem& problem) {
  if (!problem.filters) return HWY_DYNAMIC_DISPATCH(run_spectrum)(problem, {});
  const Staged filters(problem.filters, problem.precision(), problem.filters.order());
  filters.load();
  HWY_DYNAMIC_DISPATCH(run_spectrum)(problem, filters.view());
}

}  // namespace argand::kernels::cpu
#endif
