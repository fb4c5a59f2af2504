#pragma once

#include <argand/kernels/cpu/support/parallel.hpp>

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

namespace argand::kernels::cpu {

/// A stable most-significant-digit radix sort. Each digit is cut from the range that the keys of its bucket really
/// span, so neither the width of the keys nor their distribution costs passes that divide nothing.
template <class Key>
struct RadixSort {
  static constexpr int key_bits = 8 * sizeof(Key);
  /// An entry has a key in its high half and a position in its low one. So entries are distinct, and one comparison
  /// orders two of them stably.
  __extension__ using Entry = std::conditional_t < key_bits == 32, std::uint64_t, unsigned __int128 > ;

  static Entry entry(Key key, int64_t position) { return Entry{key} << key_bits | static_cast<Key>(position); }
  static Key key_of(Entry one) { return static_cast<Key>(one >> key_bits); }
  static int64_t position_of(Entry one) { return static_cast<int64_t>(static_cast<Key>(one)); }

  /// Leaves the `wanted` least entries in order at the start of `entries`, or of `spare` if `into_spare` is set. Both
  /// arrays are overwritten. Entries with equal keys must come in the order of their positions.
  static void sort(Entry* entries, Entry* spare, int64_t count, int64_t wanted, bool into_spare, int threads = 1) {
    if (count > most_to_rank) return distribute(entries, spare, count, wanted, into_spare, threads);
    place_by_rank(entries, spare, static_cast<int>(count));
    if (!into_spare) std::copy_n(spare, count, entries);
  }

 private:
  /// Up to this many entries find their places by counting the smaller ones, which takes no branch on the data.
  static constexpr int64_t most_to_rank = key_bits == 32 ? 64 : 32;
  static constexpr int most_digit_bits = 11;

  static int bits_in(std::uint64_t number) { return static_cast<int>(std::bit_width(number)); }

  static void place_by_rank(const Entry* entries, Entry* sorted, int count) {
    if constexpr (key_bits == 32) {
      // Every vector unit compares signed 32-bit numbers, so four entries count at once.
      using Four = std::int32_t __attribute__((vector_size(16)));
      std::array<std::int32_t, most_to_rank + 3> keys;
      for (int i = 0; i < count; ++i) keys[i] = static_cast<std::int32_t>(key_of(entries[i]) ^ 0x80000000);
      std::fill_n(keys.begin() + count, 3, 0);
      for (int first = 0; first < count; first += 4) {
        const int end = std::min(first + 4, count);
        const Four own = {keys[first], keys[first + 1], keys[first + 2], keys[first + 3]};
        // A comparison gives -1 where it holds. Equal keys count only if they come earlier.
        Four ranks = Four{} + first;
        for (int j = 0; j < first; ++j) ranks += keys[j] > own;
        for (int j = first; j < end; ++j) ranks -= (keys[j] == own) & (j - first < Four{0, 1, 2, 3});
        for (int j = first; j < count; ++j) ranks -= keys[j] < own;
        for (int i = first; i < end; ++i) sorted[ranks[i - first]] = entries[i];
      }
    } else {
      for (int i = 0; i < count; ++i) {
        int rank = 0;
        for (int j = 0; j < count; ++j) rank += entries[j] < entries[i] ? 1 : 0;
        sorted[rank] = entries[i];
      }
    }
  }

  static void distribute(Entry* entries, Entry* spare, int64_t count, int64_t wanted, bool into_spare, int threads) {
    Key least = key_of(entries[0]);
    Key greatest = least;
    for (int64_t i = 1; i < count; ++i) {
      least = std::min(least, key_of(entries[i]));
      greatest = std::max(greatest, key_of(entries[i]));
    }
    if (least == greatest) {
      if (into_spare) std::copy_n(entries, std::min(count, wanted), spare);
      return;
    }
    const int shift = std::max(bits_in(greatest - least) - std::min(bits_in(count), most_digit_bits), 0);
    const auto digit = [=](Entry one) { return (key_of(one) - least) >> shift; };
    const auto buckets = static_cast<int64_t>((greatest - least) >> shift) + 1;

    // The starts of the buckets become their ends as the entries move.
    std::array<Key, (1 << most_digit_bits) + 1> ends;
    std::fill_n(ends.begin(), buckets + 1, 0);
    for (int64_t i = 0; i < count; ++i) ++ends[digit(entries[i]) + 1];
    for (int64_t bucket = 1; bucket < buckets; ++bucket) ends[bucket] += ends[bucket - 1];
    for (int64_t i = 0; i < count; ++i) spare[ends[digit(entries[i])]++] = entries[i];

    const auto sort_buckets = [&](Range range) {
      // Small buckets are ranked together, since each call costs a few mispredicted branches.
      constexpr Key least_group = most_to_rank / 3;
      Key first = range.begin == 0 ? 0 : ends[range.begin - 1];
      for (int64_t bucket = range.begin; bucket < range.end && static_cast<int64_t>(first) < wanted; ++bucket) {
        if (bucket + 1 < range.end && ends[bucket + 1] - first <= least_group) continue;
        sort(spare + first, entries + first, ends[bucket] - first, wanted - static_cast<int64_t>(first), !into_spare);
        first = ends[bucket];
      }
    };
    if (threads == 1) return sort_buckets({0, buckets});
    parallel_for(buckets, threads, [&](int64_t bucket) { sort_buckets({bucket, bucket + 1}); });
  }
};

}  // namespace argand::kernels::cpu
