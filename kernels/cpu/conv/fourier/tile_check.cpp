#include <argand/kernels/conv/tile_noise.hpp>
#include <argand/kernels/cost.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_check.hpp>
#include <argand/kernels/cpu/support/convert.hpp>

#include <limits>

namespace argand::kernels::cpu {
namespace {

/// Windows are summed four vectors at a time, and may read that far past a table's end.
constexpr int64_t overshoot = 4 * widest_vector;

constexpr int64_t most_blanks = 32;
/// The bound of a result whose terms are all zero.
constexpr double silent = -1;

/// The most that underflow takes from a complex number's energy, and the most that does not overflow.
std::pair<double, double> energy_range(DType arithmetic) {
  return with_arithmetic(arithmetic, []<class T>(T) {
    return std::pair<double, double>(2 * std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
  });
}

}  // namespace

TileCheck::Findings::Findings(const TileCheck& check)
    : bounds(check.tiling_.other.phases() * (check.pitch_ + overshoot) * check.number_bytes_),
      needs(check.tiling_.other.phases()) {}

TileCheck::TileCheck(const Tiling& tiling, const WeightProfile& profile, DType arithmetic, const double* floors)
    : tiling_(tiling),
      profile_(profile),
      window_(profile.window),
      arithmetic_(arithmetic),
      kernels_(check_kernels(arithmetic)),
      noise_(std::min(tiling.signal.lanes(), TileKernels::most_depth)),
      floors_(floors),
      number_bytes_(element_size(arithmetic)),
      points_(tiling.lengths[0] * tiling.lengths[1] * tiling.lengths[2]),
      pitch_(detail::round_up(points_, widest_vector)),
      level_pitch_(2 * tiling.signal.phases() * pitch_ + overshoot +
                   detail::round_up((window_.tap_pitch << window_.levels) / 4, widest_vector)),
      tables_(window_.levels * level_pitch_ * number_bytes_),
      peaks_(detail::round_up(tiling.other.lanes(), widest_vector) * number_bytes_),
      ranking_(tiling.signal.phases() * pitch_ * number_bytes_) {
  blanked_.reserve(most_blanks);
  std::memset(tables_.data(), 0, window_.levels * level_pitch_ * number_bytes_);
  offsets_.reserve(window_.segments.size());
  for (const auto& [phase, level, offset] : window_.segments) {
    offsets_.push_back((table(level, phase % tiling.signal.phases(), 0) - tables_.data()) / number_bytes_ + offset);
  }
}

std::byte* TileCheck::table(int level, int64_t phase, int kind) const {
  return tables_.data() + (level * level_pitch_ + (kind * tiling_.signal.phases() + phase) * pitch_) * number_bytes_;
}

std::byte* TileCheck::bounds_of(const Findings& findings, int64_t phase) const {
  return findings.bounds.data() + phase * (pitch_ + overshoot) * number_bytes_;
}

Range TileCheck::segments_of(int64_t phase) const {
  return tiling_.other.phases() > 1 ? window_.phase_segments[phase] : Range{0, std::ssize(window_.segments)};
}

int64_t TileCheck::taps_of(int64_t phase) const {
  return tiling_.other.phases() > 1 ? window_.phase_taps[phase].size() : std::ssize(window_.taps);
}

TileCheck::Findings::Needs TileCheck::needs_of(const WeightSpread& spread, double energy, double peak_energy,
                                               int64_t taps) const {
  const double random = noise_.random_need(spread, energy / to_double(points_));
  // By Cauchy and Schwarz, no result exceeds the norm of its weights times that of its window.
  const double loudest = std::sqrt(spread.energy * std::min(energy, to_double(taps) * peak_energy));
  return {random, std::max(random, noise_.coherent_need(spread, loudest))};
}

bool TileCheck::suits_weight(int64_t group) const {
  // This is the mean of (|re| + |im|) / sqrt(2) for complex noise of unit power.
  constexpr double mean_size = 0.8;
  const double channels = to_double(tiling_.signal.channels);
  const std::span gains(profile_.gains(group), tiling_.other.channels);
  if (!std::ranges::all_of(gains, [](double gain) { return std::isfinite(gain); })) return false;
  for (int64_t phase = 0; phase < tiling_.other.phases(); ++phase) {
    const WeightSpread& spread = profile_.spread(group, phase);
    double sum = 0;
    double energy = 0;
    for (int64_t i = segments_of(phase).begin; i < segments_of(phase).end; ++i) {
      const double factor = profile_.segment_factors(group)[i];
      const double terms = channels * to_double(int64_t{1} << window_.segments[i].level);
      sum += terms * factor * mean_size;
      energy += terms * factor * factor;
    }
    double bound = spread.least * sum;
    for (std::size_t k = 0; k < weight_levels.size(); ++k) {
      if (!std::isfinite(spread.shortfalls[k])) return false;
      bound = std::max(bound, weight_levels[k] * sum - std::sqrt(spread.shortfalls[k] * energy));
    }
    const double needed = needs_of(spread, to_double(tiling_.signal.lanes() * points_), 0, 0).random;
    if (!std::isfinite(needed) || bound < needed) return false;
  }
  return true;
}

void TileCheck::transform_and_assess(int64_t group, const Tiling::Corners& corners, TileTransform& transform,
                                     const Spectra& row, Findings& findings) {
  const auto attempt = [&] {
    std::memset(tables_.data(), 0, 2 * tiling_.signal.phases() * pitch_ * number_bytes_);
    transform.forward(corners.signal, row, false, this);
    assess(corners, findings);
  };
  group_ = group;
  blanked_.clear();
  attempt();
  if (findings.passed) return;
  choose_blanks(count(group, corners, findings));
  if (!blanked_.empty()) attempt();
}

void TileCheck::choose_blanks(Count count) {
  // A second transform costs about as much as direct sums for this share of the results.
  constexpr double second_transform = 0.15;
  const double reach = to_double(std::ssize(window_.taps)) / to_double(tiling_.signal.phases());
  const double affordable = (to_double(count.failures) - second_transform * to_double(count.results)) / reach;
  if (affordable < 1) return;
  with_arithmetic(arithmetic_, [&]<class T>(T) {
    const std::span energies(reinterpret_cast<const T*>(table(0, 0, 1)), tiling_.signal.phases() * pitch_);
    T* first = ranking_.data<T>();
    T* last = std::ranges::copy_if(energies, first, [](T energy) { return energy > 0; }).out;
    if (first == last) return;
    T* median = first + (last - first) / 2;
    std::nth_element(first, median, last);
    // A spike has several times the energy of a whole tile of median points. A NaN counts as one.
    const double limit = 4 * to_double(last - first) * *median;
    const auto is_spike = [&](T energy) { return !(energy <= limit); };
    if (to_double(std::ranges::count_if(energies, is_spike)) > std::min(affordable, to_double(most_blanks))) return;
    for (int64_t i = 0; i < std::ssize(energies); ++i) {
      if (is_spike(energies[i])) blanked_.push_back(i / pitch_ * points_ + i % pitch_);
    }
  });
}

void TileCheck::observe(const std::byte* data, const Triple& steps, const std::array<Range, 3>& points, Range lanes) {
  const int64_t channels = tiling_.signal.channels;
  const int64_t corner = points[0].begin * window_.pitches[0] + points[1].begin * window_.pitches[1] + points[2].begin;
  for (int64_t phase = lanes.begin / channels; phase * channels < lanes.end; ++phase) {
    const int64_t first = std::max(lanes.begin, phase * channels);
    const int64_t count = std::min(lanes.end, (phase + 1) * channels) - first;
    kernels_.sum_channels({.data = data + 2 * (first - lanes.begin) * number_bytes_,
                           .counts = {points[0].size(), points[1].size(), points[2].size()},
                           .steps = steps,
                           .numbers = 2 * count,
                           .weights = static_cast<const std::byte*>(profile_.channel_factors(group_)) +
                                      2 * (first - phase * channels) * number_bytes_,
                           .sums = table(0, phase, 0) + corner * number_bytes_,
                           .energies = table(0, phase, 1) + corner * number_bytes_,
                           .pitches = window_.pitches});
  }
}

template <class Visit>
void TileCheck::for_each_bound(const Findings& findings, int64_t phase, const Lattice::Box& box,
                               const Visit& visit) const {
  with_arithmetic(arithmetic_, [&]<class T>(T) {
    const T* bounds = reinterpret_cast<const T*>(bounds_of(findings, phase));
    box.for_each([&](const Triple& point) {
      visit(point, bounds[point[0] * window_.pitches[0] + point[1] * window_.pitches[1] + point[2]]);
    });
  });
}

void TileCheck::assess(const Tiling::Corners& corners, Findings& findings) {
  const int64_t numbers = tiling_.signal.phases() * pitch_;
  const TileLevel level = kernels_.level(table(0, 0, 0), table(0, 0, 1), numbers);
  findings.passed = blanked_.empty();
  if (findings.passed && level.sum == 0) return;  // zeros transform without noise

  with_arithmetic(arithmetic_, [&]<class T>(T) {
    for (const int64_t index : blanked_) {
      reinterpret_cast<T*>(table(0, index / points_, 0))[index % points_] = -std::numeric_limits<T>::infinity();
    }
  });
  for (int i = 1; i < window_.levels; ++i) {
    kernels_.add_shifted(table(i - 1, 0, 0), window_.tap_pitch << (i - 1), table(i, 0, 0), 2 * numbers);
  }
  const auto [least_energy, most_energy] = energy_range(arithmetic_);
  const double lost = to_double(tiling_.signal.channels) * least_energy;
  // The factors of the taps have a mean of 1, so their squares add up to no more than this.
  const double squares = to_double(std::ssize(window_.taps) * std::ssize(window_.taps));
  const bool overflows = !(level.energy * squares < most_energy);
  const double energy = overflows ? std::numeric_limits<double>::infinity() : level.energy + to_double(numbers) * lost;
  for (int64_t phase = 0; phase < tiling_.other.phases(); ++phase) {
    const Lattice::Box box = tiling_.other.box(corners.other, phase, tiling_.kept);
    if (box.empty()) continue;
    const WeightSpread& spread = profile_.spread(group_, phase);
    const Range segments = segments_of(phase);
    const int64_t taps = taps_of(phase);
    const auto [depth, height, width] = box.points;
    kernels_.bound_windows(
        {.sums = table(0, 0, 0),
         .energies = table(0, 0, 1),
         .offsets = std::span(offsets_).subspan(segments.begin, segments.size()),
         .weights = profile_.segment_factors(group_) + segments.begin,
         .spread = spread,
         .lost_energy = lost * squares,
         .bounds = bounds_of(findings, phase),
         .count = (depth.end - 1) * window_.pitches[0] + (height.end - 1) * window_.pitches[1] + width.end});
    findings.needs[phase] = needs_of(spread, energy, level.peak_energy + lost, taps);
    const double least = kernels_.least(bounds_of(findings, phase), box.points, window_.pitches);
    findings.passed =
        findings.passed && !overflows && least >= 0 && least + floors_[group_] >= findings.needs[phase].most;
  }
}

TileCheck::Count TileCheck::count(int64_t group, const Tiling::Corners& corners, const Findings& findings) const {
  Count count;
  for (int64_t phase = 0; phase < tiling_.other.phases() && !findings.passed; ++phase) {
    const double needed = findings.needs[phase].random - floors_[group];
    for_each_bound(findings, phase, tiling_.other.box(corners.other, phase, tiling_.kept),
                   [&](const Triple&, double bound) {
                     count.results += 1;
                     count.failures += bound >= needed || bound == silent ? 0 : 1;
                   });
  }
  return count;
}

double TileCheck::loudest_result(int64_t group, int64_t phase) const {
  const int64_t channels = tiling_.other.channels;
  const double* gains = profile_.gains(group);
  return with_arithmetic(arithmetic_, [&]<class T>(T) {
    double loudest = 0;
    for (int64_t c = 0; c < channels; ++c) {
      if (gains[c] > 0) loudest = std::max(loudest, peaks_.data<T>()[phase * channels + c] / gains[c]);
    }
    return loudest / to_double(points_);
  });
}

void TileCheck::check_results(int64_t group, const Tiling::Corners& corners, const Findings& findings,
                              TileTransform& transform, const Spectra& spectra, std::byte* bias, PositionSet& failed) {
  const Lattice& results = tiling_.other;
  const double floor = floors_[group];
  bool has_peaks = false;
  for (int64_t phase = 0; phase < results.phases(); ++phase) {
    const Lattice::Box box = results.box(corners.other, phase, tiling_.kept);
    const Findings::Needs needs = findings.needs[phase];
    bool is_open = false;
    for_each_bound(findings, phase, box, [&](const Triple&, double bound) {
      is_open |= bound >= 0 && bound + floor >= needs.random && bound + floor < needs.most;
    });
    double needed = needs.random;
    if (is_open) {
      // Results that wrap around were never stored, but their noise spreads like that of the others.
      if (!std::exchange(has_peaks, true)) kernels_.peaks(transform.in_place(spectra), peaks_.data());
      const double coherent = noise_.coherent_need(profile_.spread(group, phase), loudest_result(group, phase));
      needed = std::max(needed, std::min(coherent, needs.most));
    }
    for_each_bound(findings, phase, box, [&](const Triple& point, double bound) {
      if (bound == silent) {
        convert(packed(bias, complex_dtype(arithmetic_)),
                {results.element(box, point), results.dtype, results.channel_step}, results.channels);
      } else if (!(std::isfinite(needed) && bound + floor >= needed)) {
        failed.insert(group, failed.index_of(corners.sample, results.position(box, point)));
      }
    });
  }
}

}  // namespace argand::kernels::cpu
