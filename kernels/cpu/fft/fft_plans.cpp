#include <argand/core/cache_hooks.hpp>
#include <argand/core/fork_safety.hpp>
#include <argand/core/geometry.hpp>
#include <argand/kernels/cpu/fft/fft_plans.hpp>
#include <argand/kernels/cpu/support/convert.hpp>

#include <bit>
#include <list>
#include <mutex>
#include <numbers>

namespace argand::kernels::cpu {
namespace {

/// Returns e^(-2 pi i k / n). The angle is reduced to an eighth of a turn in integers, so it is right to the last
/// digit.
template <class T>
std::complex<T> root_of_unity(int64_t k, int64_t n) {
  const int64_t quarters = (8 * (k % n) + n) / (2 * n);
  const double angle =
      std::numbers::pi / 2 * (static_cast<double>(4 * (k % n) - quarters * n) / static_cast<double>(n));
  const auto cosine = static_cast<T>(std::cos(angle));
  const auto sine = static_cast<T>(std::sin(angle));
  switch (quarters % 4) {
    case 0: return {cosine, -sine};
    case 1: return {-sine, -cosine};
    case 2: return {-cosine, sine};
    default: return {sine, cosine};
  }
}

/// Radix 16 comes only late, on near neighbours: 16 streams 4 KiB apart would evict each other from the L1 cache.
std::vector<int> radices_of(int64_t length) {
  std::vector<int> radices;
  int twos = std::countr_zero(static_cast<std::uint64_t>(length));
  length >>= twos;
  for (int radix = 3; length > 1; radix += 2) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  const int sixteens = twos == 8 || twos == 11 ? 2 : (twos == 4 || (twos > 6 && twos % 3 != 0) ? 1 : 0);
  twos -= 4 * sixteens;
  while (twos > 0) {
    const int taken = twos == 1 ? 1 : (twos % 3 == 0 ? 3 : 2);
    radices.push_back(1 << taken);
    twos -= taken;
  }
  radices.insert(radices.end(), sixteens, 16);
  return radices;
}

/// Returns the shortest length of at least `least` that splits into whole vectors and small radices.
int64_t convolution_length(int64_t least, int64_t width) {
  const int64_t unit = std::max<int64_t>(width * width, 4);
  int64_t best = detail::max_elements;
  for (const int64_t odd : {1, 3, 5, 9, 15, 25}) {
    const auto twos = std::bit_ceil(static_cast<std::uint64_t>(detail::ceil_div(least, odd * unit)));
    best = std::min(best, odd * unit * static_cast<int64_t>(twos));
  }
  return best;
}

struct KeptPlans {
  struct Entry {
    std::tuple<std::type_index, int64_t, int64_t> key;
    CachedPlan value;
  };

  static KeptPlans& shared() {
    static auto* const plans = new KeptPlans;  // never destroyed: usable during exit
    return *plans;
  }

  KeptPlans() {
    detail::clear_with_host_cache([] {
      KeptPlans& plans = shared();
      const std::lock_guard lock(plans.mutex);
      plans.recent.clear();
      plans.bytes = 0;
    });
  }

  detail::ForkSafeMutex mutex;
  std::list<Entry> recent;
  int64_t bytes = 0;
};

}  // namespace

bool is_smooth(int64_t length) {
  length >>= std::countr_zero(static_cast<std::uint64_t>(length));
  for (int radix = 3; radix <= largest_radix && length > largest_radix; radix += 2) {
    while (length % radix == 0) length /= radix;
  }
  return length <= largest_radix;
}

int64_t split_of(int64_t length, int64_t width) {
  if (!is_smooth(length)) return 0;
  const int64_t step = length % (width * width) == 0 ? width : 1;
  const auto root = static_cast<int64_t>(std::sqrt(static_cast<double>(length)));
  for (int64_t factor = root / step * step; factor >= width; factor -= step) {
    if (length % (factor * step) == 0) return factor;
  }
  return 0;
}

template <class T>
RadixPlan<T>::RadixPlan(int64_t points) : length(points), places{0} {
  for (const int radix : radices_of(points)) {
    Stage& stage = stages.emplace_back(Stage{radix, points / radix, {}, {}});
    for (int64_t j = 0; j < stage.span; ++j) {
      for (int r = 1; r < radix; ++r) stage.twiddles.push_back(root_of_unity<T>(j * r, points));
    }
    for (int r = 0; radix % 2 == 1 && r < radix; ++r) stage.roots.push_back(root_of_unity<T>(r, radix));
    const std::size_t placed = places.size();
    for (std::size_t k = placed; k < placed * radix; ++k)
      places.push_back(places[k - placed] + static_cast<int>(stage.span));
    points = stage.span;
  }
  places.resize(length + 1 + widest_vector);
  mirrored_places = places;
  std::reverse(mirrored_places.begin() + 1, mirrored_places.begin() + length);
}

template <class T>
SplitPlan<T>::SplitPlan(int64_t points, int64_t width)
    : down(split_of(points, width)), along(points / down.length), lane_twiddles(2 * width * down.length) {
  for (int64_t bin = 0; bin < down.length; ++bin) {
    for (int64_t lane = 0; lane < width; ++lane) {
      const std::complex<T> twiddle = root_of_unity<T>(bin * lane, points);
      lane_twiddles[2 * bin * width + lane] = twiddle.real();
      lane_twiddles[(2 * bin + 1) * width + lane] = twiddle.imag();
    }
  }
  const int64_t blocks = detail::ceil_div(along.length, width);
  block_twiddles.reserve(blocks * down.length);
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t column = block_start(block, along.length, width);
    for (int64_t bin = 0; bin < down.length; ++bin) block_twiddles.push_back(root_of_unity<T>(bin * column, points));
  }
}

template <class T>
int64_t SplitPlan<T>::bytes() const {
  return down.bytes() + along.bytes() + (lane_twiddles.size() + 2 * block_twiddles.size()) * sizeof(T);
}

template <class T>
ChirpPlan<T>::ChirpPlan(int64_t points, int64_t width, Transform transform)
    : split(convolution_length(2 * points - 1, width), width),
      chirp(detail::round_up(points, width)),
      response(split.down.length * split.along.length) {
  const int64_t length = std::ssize(response);
  for (int64_t j = 0, square = 0; j < points; square = (square + 2 * j++ + 1) % (2 * points)) {
    chirp[j] = root_of_unity<T>(square, 2 * points);
    response[j] = response[(length - j) % length] = std::conj(chirp[j]) / static_cast<T>(length);
  }
  transform(split, response.data());
}

template <class T>
RealPlan<T>::RealPlan(int64_t length, int64_t count) : twiddles(count) {
  for (int64_t k = 0; k < count; ++k) twiddles[k] = root_of_unity<T>(4 * k + length, 4 * length);
}

template struct RadixPlan<float>;
template struct RadixPlan<double>;
template struct SplitPlan<float>;
template struct SplitPlan<double>;
template struct ChirpPlan<float>;
template struct ChirpPlan<double>;
template struct RealPlan<float>;
template struct RealPlan<double>;

CachedPlan find_or_make_plan(std::type_index type, int64_t length, int64_t variant,
                             const std::function<CachedPlan()>& make) {
  constexpr std::size_t most_plans = 64;
  constexpr int64_t most_bytes = int64_t{128} << 20;
  // One transform needs two, and must not evict its own.
  constexpr std::size_t always_kept = 2;
  auto& [mutex, recent, bytes] = KeptPlans::shared();

  const std::tuple key(type, length, variant);
  if (const std::lock_guard lock(mutex); true) {
    if (const auto found = std::ranges::find(recent, key, &KeptPlans::Entry::key); found != recent.end()) {
      recent.splice(recent.begin(), recent, found);
      return found->value;
    }
  }
  CachedPlan made = make();
  const std::lock_guard lock(mutex);
  recent.push_front({key, made});
  bytes += made.bytes;
  while (recent.size() > most_plans || (bytes > most_bytes && recent.size() > always_kept)) {
    bytes -= recent.back().value.bytes;
    recent.pop_back();
  }
  return made;
}

}  // namespace argand::kernels::cpu
