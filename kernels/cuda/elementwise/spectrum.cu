// This is the GPU's spectrogram. cuFFT transforms a piece of the frames at a time, and a kernel then sums each band
// with the formulas of kernels/math/spectrum.inl. The gradient replaces each bin by its cotangent, and transforms back.
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/runtime/signal_pieces.hpp>
#include <argand/kernels/cuda/support/numbers.cuh>
#include <argand/kernels/cuda/support/power.cuh>
#include <argand/kernels/cuda/support/walk.cuh>
#include <argand/kernels/spectrum.hpp>
#include <argand/kernels/staging.hpp>

namespace argand::kernels::cuda {
namespace {

#include <argand/kernels/math/spectrum.inl>

/// Holds a row-major filter bank [bins, bands], or the identity if there are no weights.
template <class T>
struct Bank {
  ARGAND_LANE T weight(int64_t bin, int64_t band) const { return weights != nullptr ? weights[bin * bands + band] : 1; }
  ARGAND_LANE Span bins_of(int64_t band) const { return weights != nullptr ? spans[band] : Span{band, band + 1}; }
  ARGAND_LANE Span bands_of(int64_t bin) const { return weights != nullptr ? spans[bands + bin] : Span{bin, bin + 1}; }

  const T* weights;
  /// The nonzero span of each band, and then of each bin.
  Span* spans;
  int64_t bins, bands;
};

template <class T>
ARGAND_KERNEL spans_kernel(const __grid_constant__ Bank<T> bank) {
  for (int64_t item = first_item(); item < bank.bands + bank.bins; item += item_step()) {
    bank.spans[item] = item < bank.bands
                           ? nonzero_span(
                                 bank.bins, [&](int64_t k) { return bank.weight(k, item); })
                           : nonzero_span(bank.bands, [&](int64_t b) { return bank.weight(item - bank.bands, b); });
  }
}

template <class T>
struct Bands {
  Levels<T> formula;
  Bank<T> bank;
  /// The spectra are [frames, bins].
  Complex<T>* spectra;
  /// These are [frames, bands], and null unless the levels are a cotangent.
  BandGradient<T>* band_gradients;
  Elements levels;
  Walk<1> walk;
  Divider bins, bands;
  int64_t frames;
};

/// A thread takes one band of one frame.
template <class T>
ARGAND_KERNEL bands_kernel(const __grid_constant__ Bands<T> job) {
  for (int64_t item = first_item(); item < job.walk.count; item += item_step()) {
    int64_t frame = item;
    const int64_t band = peel(frame, job.bands);
    const int64_t offset = job.walk.offsets(item).of[0];
    const auto weight = [&](int64_t k) { return job.bank.weight(k, band); };
    const auto bin = [&](int64_t k) { return job.spectra[frame * job.bank.bins + k]; };
    if (job.band_gradients == nullptr) {
      store(job.levels, offset, job.formula.value(job.bank.bins_of(band), weight, bin));
    } else {
      job.band_gradients[item] =
          job.formula.band_gradient_of(loaded<T>(job.levels, offset), job.bank.bins_of(band), weight, bin);
    }
  }
}

/// A thread replaces one bin of one frame by its gradient.
template <class T>
ARGAND_KERNEL bins_kernel(const __grid_constant__ Bands<T> job) {
  for (int64_t item = first_item(); item < job.frames * job.bank.bins; item += item_step()) {
    int64_t frame = item;
    const int64_t bin = peel(frame, job.bins);
    job.spectra[item] = job.formula.gradient(
        job.spectra[item], job.bank.bands_of(bin), [&](int64_t b) { return job.bank.weight(bin, b); },
        [&](int64_t b) { return job.band_gradients[frame * job.bank.bands + b]; });
  }
}

template <class T>
void run_piece(const SpectrumProblem& problem, const Bank<T>& bank, const View& levels, const View& frames,
               const View& gradient) {
  const Device device = levels.device;
  const SignalBuffer spectra(frames, bank.bins, complex_dtype(problem.precision()));
  const FftProblem transform = problem.transform(frames, spectra.view);
  fft(transform);
  const detail::Buffer band_gradients(gradient ? levels.count() * sizeof(BandGradient<T>) : 0, device);
  const Bands<T> job{Levels<T>(problem),
                     bank,
                     spectra.memory.data<Complex<T>>(),
                     band_gradients.data<BandGradient<T>>(),
                     Elements(levels),
                     Walk<1>(Axes(std::array{&levels}, levels.shape, detail::row_major_order(levels.rank()))),
                     Divider(bank.bins),
                     Divider(bank.bands),
                     levels.count() / bank.bands};
  launch(device, bands_kernel<T>, job, job.walk.count);
  if (!gradient) return;
  launch(device, bins_kernel<T>, job, job.frames * bank.bins);
  fft(transform.adjoint(spectra.view, gradient));
}

template <class T>
void run(const SpectrumProblem& problem, const View& filters) {
  const int64_t lines = filters ? problem.bins + problem.bands() : 0;
  const detail::Buffer spans(lines * sizeof(Span), problem.levels.device);
  const Bank<T> bank{reinterpret_cast<const T*>(filters.data), spans.data<Span>(), problem.bins, problem.bands()};
  launch(problem.levels.device, spans_kernel<T>, bank, lines);
  // The transform stages twice its length.
  const int64_t frame_bytes = (2 * problem.length + bank.bins + bank.bands) * sizeof(Complex<T>);
  for_each_signal_piece<3>(
      {problem.levels, problem.frames, problem.gradient}, frame_bytes,
      [&](const std::array<View, 3>& piece) { run_piece(problem, bank, piece[0], piece[1], piece[2]); });
}

}  // namespace

void spectrum_bands(const SpectrumProblem& problem) {
  const auto in_precision = problem.precision() == f32 ? run<float> : run<double>;
  if (!problem.filters) return in_precision(problem, {});
  const Staged filters(problem.filters, problem.precision(), detail::row_major_order(2));
  filters.load();
  in_precision(problem, filters.view());
}

}  // namespace argand::kernels::cuda
