// These loops add up lines of adjacent numbers in 64-bit registers. reduce.cpp includes this file, in an unnamed
// namespace within that of the instruction set. The order of the additions does not depend on the width of the vectors,
// so every CPU gives the same bits.

namespace hn = hwy::HWY_NAMESPACE;

/// The sums of the numbers in even and in odd places, which are the parts of a complex sum.
using EvenAndOdd = std::array<double, 2>;

/// Holds four running sums, in as many vectors as that takes.
class FourSums {
 public:
  /// The empty sum is -0, since only that leaves every term as it is.
  HWY_INLINE FourSums() {
    for (auto& vector : vectors_) vector = hn::Set(Tag(), -0.0);
  }

  template <class Term>
  HWY_INLINE void add(const Term* terms) {
    for (int i = 0; i < 4 / width; ++i) vectors_[i] = hn::Add(vectors_[i], load(terms + i * width));
  }
  /// Adds 16 floats. Each four of them are first added pairwise as floats, so that only one in four is widened.
  /// `peaks` follows the greatest modulus of a pair in each place, which bounds what those additions round off.
  HWY_INLINE void pre_add(const float* terms, std::array<float, 4>& peaks) {
    for (int i = 0; i < 4 / width; ++i) {
      const auto at = [&](int offset) HWY_ATTR { return hn::LoadU(NarrowTag(), terms + i * width + offset); };
      const auto left = hn::Add(at(0), at(4));
      const auto right = hn::Add(at(8), at(12));
      vectors_[i] = hn::Add(vectors_[i], hn::PromoteTo(Tag(), hn::Add(left, right)));
      float* const peak = peaks.data() + i * width;
      hn::StoreU(hn::Max(hn::LoadU(NarrowTag(), peak), hn::Max(hn::Abs(left), hn::Abs(right))), NarrowTag(), peak);
    }
  }
  HWY_INLINE void merge(const FourSums& other) {
    for (int i = 0; i < 4 / width; ++i) vectors_[i] = hn::Add(vectors_[i], other.vectors_[i]);
  }
  HWY_INLINE EvenAndOdd folded() const {
    double sums[4];
    for (int i = 0; i < 4 / width; ++i) hn::StoreU(vectors_[i], Tag(), sums + i * width);
    return {sums[0] + sums[2], sums[1] + sums[3]};
  }

 private:
  using Tag = hn::CappedTag<double, 4>;
  using NarrowTag = hn::Rebind<float, Tag>;
  static constexpr int width = hn::MaxLanes(Tag());

  static HWY_INLINE hn::Vec<Tag> load(const double* terms) { return hn::LoadU(Tag(), terms); }
  static HWY_INLINE hn::Vec<Tag> load(const float* terms) {
    return hn::PromoteTo(Tag(), hn::LoadU(NarrowTag(), terms));
  }

  hn::Vec<Tag> vectors_[4 / width];
};

/// Adds the last `count` numbers of a line, which are fewer than 16, to the running sums of those before.
template <class Term>
HWY_INLINE EvenAndOdd with_rest(FourSums sums, const Term* terms, int64_t count) {
  for (; count >= 4; count -= 4, terms += 4) sums.add(terms);
  EvenAndOdd totals = sums.folded();
  if (count >= 2) totals = {totals[0] + terms[0], totals[1] + terms[1]};
  if (count % 2 != 0) totals[0] += terms[count - 1];
  return totals;
}

/// Widens every term, and keeps 16 running sums to hide the latency of an addition.
template <class Term>
HWY_INLINE EvenAndOdd wide_sums(const Term* terms, int64_t count) {
  FourSums first;
  FourSums second;
  FourSums third;
  FourSums fourth;
  for (; count >= 16; count -= 16, terms += 16) {
    first.add(terms);
    second.add(terms + 4);
    third.add(terms + 8);
    fourth.add(terms + 12);
  }
  first.merge(second);
  third.merge(fourth);
  first.merge(third);
  return with_rest(first, terms, count);
}

/// Widening is what limits `wide_sums`. So sums of up to this many floats are pre-added, which rounds each term twice
/// as a float: the error is at most epsilon times the sum of the moduli.
constexpr int64_t longest_pre_added_sum = 4096;

/// The line is added again in doubles if the floats overflow, or if they cancel so far that their roundings would show.
template <bool Complex>
HWY_INLINE EvenAndOdd pre_added_sums(const float* terms, int64_t count) {
  FourSums sums;
  std::array<float, 4> peaks{};
  int64_t i = 0;
  HWY_UNROLL(2)
  for (; i + 16 <= count; i += 16) sums.pre_add(terms + i, peaks);
  const EvenAndOdd totals = with_rest(sums, terms + i, count - i);

  const auto outweighs = [](double total, float peak) { return std::isfinite(total) && 4 * std::abs(total) >= peak; };
  const float even = std::max(peaks[0], peaks[2]);
  const float odd = std::max(peaks[1], peaks[3]);
  const bool is_accurate = Complex ? outweighs(totals[0], even) && outweighs(totals[1], odd)
                                   : outweighs(totals[0] + totals[1], std::max(even, odd));
  return HWY_LIKELY(is_accurate) ? totals : wide_sums(terms, count);
}

/// Doubles have no wider type to absorb the roundings of a long running sum, so longer lines are added pairwise.
constexpr int64_t longest_line_of_doubles = 256;

EvenAndOdd pairwise_sums(const double* terms, int64_t count) {
  if (count <= longest_line_of_doubles) return wide_sums(terms, count);
  const int64_t half = detail::round_up(count / 2, 16);
  const EvenAndOdd left = pairwise_sums(terms, half);
  const EvenAndOdd right = pairwise_sums(terms + half, count - half);
  return {left[0] + right[0], left[1] + right[1]};
}

/// For a few numbers, scalar code without a loop is faster than vectors are.
template <int Count, class Term>
HWY_INLINE EvenAndOdd few_sums(const Term* terms, int64_t /*count*/) {
  EvenAndOdd totals = {terms[0], terms[1]};
  for (int i = 2; i < Count; ++i) totals[i % 2] += terms[i];
  return totals;
}

template <class Term, EvenAndOdd (&Sum)(const Term*, int64_t)>
void add_each_line(double* HWY_RESTRICT sums, Strided lines, int64_t numbers, int64_t count) {
  const bool has_pairs = is_complex(lines.dtype);
  for (int64_t line = 0; line < count; ++line) {
    const EvenAndOdd totals = Sum(reinterpret_cast<const Term*>(lines.at(line, 0).data), numbers);
    if (has_pairs) {
      sums[2 * line] += totals[0];
      sums[2 * line + 1] += totals[1];
    } else {
      sums[line] += totals[0] + totals[1];
    }
  }
}

using LineAdder = void (*)(double* sums, Strided lines, int64_t numbers, int64_t count);

template <class Term>
LineAdder line_adder(int64_t numbers, [[maybe_unused]] bool has_pairs, [[maybe_unused]] bool is_whole) {
  if (numbers == 2) return add_each_line<Term, few_sums<2, Term>>;
  if (numbers == 3) return add_each_line<Term, few_sums<3, Term>>;
  if (numbers == 4) return add_each_line<Term, few_sums<4, Term>>;
  if constexpr (std::is_same_v<Term, double>) {
    if (numbers <= longest_line_of_doubles) return add_each_line<double, wide_sums<double>>;
    return add_each_line<double, pairwise_sums>;
  } else {
    if (!is_whole || numbers > longest_pre_added_sum) return add_each_line<float, wide_sums<float>>;
    return has_pairs ? add_each_line<float, pre_added_sums<true>> : add_each_line<float, pre_added_sums<false>>;
  }
}

/// Adds the total of each of `count` lines to its real or complex entry of `sums`. The lines are the rows of `lines`,
/// and hold `length` packed elements of 32 or 64 bits. A line is pre-added only if it `is_whole`, and not one of
/// several that may cancel each other.
void add_lines(double* sums, const Strided& lines, int64_t length, int64_t count, bool is_whole) {
  const int64_t numbers = length * detail::parts(lines.dtype);
  const auto adder = real_dtype(lines.dtype) == f64 ? line_adder<double> : line_adder<float>;
  adder(numbers, is_complex(lines.dtype), is_whole)(sums, lines, numbers, count);
}
