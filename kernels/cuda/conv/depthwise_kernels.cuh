// These are the kernels of depthwise convolution. Neighbouring threads take neighbouring channels, and each takes a
// strip of positions along the last axis. These are spaced so that a tap of one position reads what the next tap of the
// position before it does. With any stride and dilation, the strip then slides over one run of values, which is loaded
// into registers once.
#pragma once

#include <argand/kernels/cuda/conv/taps.cuh>

namespace argand::kernels::cuda {

inline constexpr int strip_length = 8;
/// This many taps share a run. They belong to one phase, whose taps lie whole multiples of `tap_spacing` apart.
inline constexpr int chunk_taps = 4;
inline constexpr int run_length = strip_length + chunk_taps - 1;
/// In a weight gradient, a thread goes along a segment of several strips.
inline constexpr int segment_length = 8 * strip_length;

/// A Line is a series of evenly spaced positions along the last axis of an operand.
struct Line {
  int size, spacing;
  /// A strip lies within the line if it starts below this, and not below 0.
  int whole_starts;
  /// These are the bytes from a position to the one that is `spacing` further, and to the one after its strip.
  int64_t step, strip_step;
};

/// Numbers the strips or segments of all samples. Those in neighbouring lines come together, since they read the same
/// values.
struct Strips {
  /// The site has the first position, and no channel.
  template <int Length>
  ARGAND_LANE Site<int> start_of(int index) const {
    Site<int> site{};
    site.at[1] = peel(index, lines[1]);
    int block = peel(index, per_line);
    const int interleaved = peel(block, spacing);
    site.at[2] = block * spacing * Length + interleaved;
    site.at[0] = peel(index, lines[0]);
    site.sample = index;
    return site;
  }

  Divisor<int> lines[2], per_line, spacing;
  int count;
};

/// Holds what the three passes have in common. For the weight's gradient, the strips lie in the output and the source
/// is the input.
struct Sliding {
  Field<int> source, stripped;
  Line source_line, strip_line;
  Strips strips;
  Taps<int> taps[3];
  Divisor<int> tap_spacing;
  Divisor<int> channels;
  /// How far each axis's taps are apart in the staged weight or the partial sums, which have the channels innermost.
  int tap_strides[3];
  int items;
};

struct ActivationJob : Sliding {
  /// This starts at the first tap of channel 0.
  Field<int> weight;
  Bias bias;
  Divisor<int> results_per_group;
  int sources_per_group, source_weight_stride;
  /// The number of phases of one result: all for the output, and one for the input.
  int phases;
  /// The distance between the taps of a chunk, in bytes.
  int64_t weight_step;
};

/// Each thread sums one chunk of one channel over a share of the segments.
struct WeightJob : Sliding {
  /// The partial sums are [shares, taps, channels].
  Field<int> partial;
  Divisor<int> inputs_per_group, outputs_per_group;
  /// These count the items of one share, apart from the channels: the chunks of a phase, the phases, and the taps of
  /// the outer axes.
  Divisor<int> chunks[4];
  int shares, share_stride;
  bool conjugate_input, accumulate;
};

template <class T>
ARGAND_LANE void add_product(T& sum, T a, T b) {
  sum = fma(a, b, sum);
}
template <class T>
ARGAND_LANE void add_product(Complex<T>& sum, Complex<T> a, T b) {
  sum = {fma(a.re, b, sum.re), fma(a.im, b, sum.im)};
}
template <class T>
ARGAND_LANE void add_product(Complex<T>& sum, T a, Complex<T> b) {
  add_product(sum, b, a);
}
template <class T>
ARGAND_LANE void add_product(Complex<T>& sum, Complex<T> a, Complex<T> b) {
  add_product(sum, b, a.re);
  add_product(sum, times_i(b), a.im);
}

/// Loads the values of a line from position `first` on, which is at the address: a strip's, and one more for each tap
/// after the first. Those outside the line are zero.
template <class Access, int N>
ARGAND_LANE void load_line(const Line& line, std::byte* start, int first, int taps, typename Access::Z (&values)[N]) {
  const auto load_if_within = [&](int i, std::byte* address) {
    values[i] = {};
    if (is_within(first + i * line.spacing, line.size)) values[i] = Access::load(address);
  };
  std::byte* address = start;
  if (is_within(first, line.whole_starts)) {
#pragma unroll
    for (int i = 0; i < strip_length; ++i, address += line.step) values[i] = Access::load(address);
  } else {
#pragma unroll
    for (int i = 0; i < strip_length; ++i, address += line.step) load_if_within(i, address);
  }
  address = start + line.strip_step;
#pragma unroll
  for (int i = strip_length; i < N; ++i, address += line.step) {
    if (i + 1 - strip_length >= taps) break;
    load_if_within(i, address);
  }
}

/// The address may lie far outside the operand, since the position may be in the padding.
template <class Access>
ARGAND_LANE std::byte* line_address(const Field<int>& field, int line, int position) {
  return field.data + (line + int64_t{position} * field.strides[4]) * Access::bytes;
}

/// Returns how many taps the chunk has that begins at this one.
ARGAND_LANE int taps_in_chunk(const Sliding& job, int tap) {
  const int later = (job.taps[2].count - 1 - tap) / job.tap_spacing;
  return later < chunk_taps ? later + 1 : chunk_taps;
}

/// Adds one chunk of the last axis's taps to a strip, for all taps of the other axes.
template <class Source, class Weight, class Sum>
ARGAND_LANE void add_chunk(const ActivationJob& job, const Tap<int> (&first)[3], int source_offset, int weight_offset,
                           LongSums<Sum, strip_length>& sums) {
  const int taps = taps_in_chunk(job, first[2].number);
  std::byte* column = line_address<Source>(job.source, source_offset, first[2].source);
  job.taps[0].for_each(first[0], [&](Tap<int> d) {
    const int plane = d.source * job.source.strides[2];
    const int plane_weights = weight_offset + d.number * job.tap_strides[0] + first[2].number * job.tap_strides[2];
    job.taps[1].for_each(first[1], [&](Tap<int> h) {
      typename Source::Z run[run_length];
      const int64_t line = plane + h.source * job.source.strides[3];
      load_line<Source>(job.source_line, column + line * Source::bytes, first[2].source, taps, run);
      std::byte* address = Weight::address(job.weight, plane_weights + h.number * job.tap_strides[1]);
#pragma unroll
      for (int i = 0; i < chunk_taps; ++i, address += job.weight_step) {
        if (i > 0 && i >= taps) break;
        const auto weight = Weight::load(address);
#pragma unroll
        for (int at = 0; at < strip_length; ++at) add_product(sums.recent[at], run[at + i], weight);
      }
      sums.count(taps);
    });
  });
}

/// Adds all terms of a strip.
template <class Source, class Weight, class Sum>
ARGAND_LANE void add_terms(const ActivationJob& job, const Site<int>& site, LongSums<Sum, strip_length>& sums) {
  const Taps<int>* taps = job.taps;
  const Tap<int> w = taps[2].first(site.at[2]);
  const Tap<int> h = taps[1].first(site.at[1]);
  const Tap<int> d = w.number < taps[2].count ? taps[0].first(site.at[0]) : taps[0].none();
  const int first_channel = site.channel / job.results_per_group * job.sources_per_group;
  Tap<int> chunk = w;
  // The channels of the group take their turn before the next chunk, since they lie in the same sectors.
  int in_group = 0;
  int phase = 0;
#pragma unroll 1
  while (true) {
    add_chunk<Source, Weight>(job, {d, h, chunk}, job.source.offset(site.sample, first_channel + in_group),
                              site.channel + in_group * job.source_weight_stride, sums);
    if (++in_group < job.sources_per_group) continue;
    in_group = 0;
    chunk = {chunk.number + chunk_taps * job.tap_spacing, chunk.source + chunk_taps * job.source_line.spacing};
    if (chunk.number < taps[2].count) continue;
    if (++phase == job.phases) return;
    chunk = {phase, w.source + phase * taps[2].dilation};
  }
}

/// Computes the output from the input, or the input from the output.
template <class Stored, bool ComplexSource, bool ComplexWeight>
ARGAND_KERNEL depthwise_kernel(const __grid_constant__ ActivationJob job) {
  using Source = Compact<Stored, ComplexSource>;
  using Weight = Compact<typename Source::T, ComplexWeight>;
  using Result = Compact<Stored, ComplexSource || ComplexWeight>;
  for (auto item = static_cast<int>(first_item()); item < job.items; item += static_cast<int>(item_step())) {
    int strip = item;
    const int channel = peel(strip, job.channels);
    Site<int> site = job.strips.start_of<strip_length>(strip);
    site.channel = channel;
    // The bias stays out of the running sums, where a large one would cost a rounding for each term.
    const auto bias = job.bias.of<typename Result::Z>(channel);
    LongSums<typename Result::Z, strip_length> sums;
#pragma unroll
    for (auto& sum : sums.earlier) sum = bias;
    add_terms<Source, Weight>(job, site, sums);
    std::byte* address = Result::address(job.stripped, job.stripped.offset(site));
    const int left = job.strip_line.size - site.at[2];
#pragma unroll
    for (int at = 0; at < strip_length; ++at, address += job.strip_line.step) {
      if (at > 0 && at * job.strip_line.spacing >= left) break;
      Result::store(address, sums.total(at));
    }
  }
}

/// Accumulates input * conj(cotangent). The products with the cotangent's two parts are summed apart, so no addition
/// waits for another.
template <class Input, class Output>
struct ConjugateSum {
  ARGAND_LANE void add(Input input, Output cotangent) { add_product(sum, input, cotangent); }
  ARGAND_LANE Input total() const { return sum; }

  Input sum{};
};

template <class Input, class T>
struct ConjugateSum<Input, Complex<T>> {
  ARGAND_LANE void add(Input input, Complex<T> cotangent) {
    add_product(by_real, input, cotangent.re);
    add_product(by_imaginary, input, cotangent.im);
  }
  ARGAND_LANE Complex<T> total() const {
    if constexpr (std::is_same_v<Input, T>) {
      return {by_real, -by_imaginary};
    } else {
      return by_real - times_i(by_imaginary);
    }
  }

  Input by_real{}, by_imaginary{};
};

/// Adds a strip to the sum of each tap of a chunk. Positions past the line's end are left out unless the strip is
/// `Whole`: their zeros would turn an infinite input into NaN.
template <bool Whole, class Input, class Output>
ARGAND_LANE void add_strip(const Line& line, int first, int taps, const Output (&strip)[strip_length],
                           const Input (&run)[run_length], ConjugateSum<Input, Output> (&sums)[chunk_taps]) {
#pragma unroll
  for (int i = 0; i < chunk_taps; ++i) {
    if (i > 0 && i >= taps) break;
#pragma unroll
    for (int at = 0; at < strip_length; ++at) {
      if (!Whole && at > 0 && first + at * line.spacing >= line.size) break;
      sums[i].add(run[at + i], strip[at]);
    }
  }
}

/// Does the same for a segment, from the addresses and positions at which it starts in the input and the output. It has
/// its own running sums, which keeps them short.
template <class Input, class Output, class Sum>
ARGAND_LANE void add_segment(const Sliding& job, std::byte* inputs, int input, std::byte* outputs, int output, int taps,
                             Sum (&totals)[chunk_taps]) {
  const Line& line = job.strip_line;
  ConjugateSum<typename Input::Z, typename Output::Z> sums[chunk_taps];
  int strips_left = segment_length / strip_length;
#pragma unroll 1
  do {
    typename Output::Z strip[strip_length];
    typename Input::Z run[run_length];
    load_line<Output>(line, outputs, output, 1, strip);
    load_line<Input>(job.source_line, inputs, input, taps, run);
    if (output < line.whole_starts) {
      add_strip<true>(line, output, taps, strip, run, sums);
    } else {
      add_strip<false>(line, output, taps, strip, run, sums);
    }
    outputs += line.strip_step;
    inputs += job.source_line.strip_step;
    output += strip_length * line.spacing;
    input += strip_length * job.source_line.spacing;
  } while (--strips_left > 0 && output < line.size);
#pragma unroll
  for (int i = 0; i < chunk_taps; ++i) totals[i] = totals[i] + sums[i].total();
}

template <class Stored, bool ComplexInput, bool ComplexOutput>
ARGAND_KERNEL depthwise_weight_kernel(const __grid_constant__ WeightJob job) {
  using Input = Compact<Stored, ComplexInput>;
  using Output = Compact<Stored, ComplexOutput>;
  using Partial = Compact<typename Input::T, ComplexInput || ComplexOutput>;
  for (auto item = static_cast<int>(first_item()); item < job.items; item += static_cast<int>(item_step())) {
    int share = item;
    const int channel = peel(share, job.channels);
    const int chunk = peel(share, job.chunks[0]);
    const int tap = peel(share, job.chunks[1]) + chunk * chunk_taps * job.tap_spacing;
    const int j = peel(share, job.chunks[2]);
    const int i = peel(share, job.chunks[3]);
    if (tap >= job.taps[2].count) continue;
    const int taps = taps_in_chunk(job, tap);
    const int input_channel = channel / job.outputs_per_group;
    const int output_channel = channel / job.inputs_per_group;
    const auto input_at = [&](int axis, int output, int which) {
      return output * job.taps[axis].stride + (job.taps[axis].shift + which * job.taps[axis].dilation);
    };
    typename Partial::Z sums[chunk_taps]{};
#pragma unroll 1
    for (int index = share; index < job.strips.count; index += job.shares) {
      const Site<int> site = job.strips.start_of<segment_length>(index);
      const int d = input_at(0, site.at[0], i);
      const int h = input_at(1, site.at[1], j);
      if (!is_within(d, job.taps[0].sources) || !is_within(h, job.taps[1].sources)) continue;
      const int w = input_at(2, site.at[2], tap);
      const int outputs = job.stripped.offset(site.sample, output_channel, site.at[0], site.at[1], site.at[2]);
      const int inputs = job.source.offset(site.sample, input_channel, d, h);
      add_segment<Input, Output>(job, line_address<Input>(job.source, inputs, w), w,
                                 Output::address(job.stripped, outputs), site.at[2], taps, sums);
    }
    const int start = share * job.share_stride + i * job.tap_strides[0] + j * job.tap_strides[1] + channel;
#pragma unroll
    for (int k = 0; k < chunk_taps; ++k) {
      if (k >= taps) break;
      std::byte* address = Partial::address(job.partial, start + (tap + k * job.tap_spacing) * job.tap_strides[2]);
      const auto sum = job.conjugate_input ? conj(sums[k]) : sums[k];
      Partial::store(address, job.accumulate ? Partial::load(address) + sum : sum);
    }
  }
}

}  // namespace argand::kernels::cuda
