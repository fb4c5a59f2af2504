#include <argand/kernels/cpu/conv/direct/conv_depthwise_lines.hpp>

#include <cstring>

namespace argand::kernels::cpu {
namespace {

using detail::ceil_div;

constexpr int64_t line_bytes = 32 << 10;
constexpr int64_t most_table_entries = 1 << 16;

/// Returns a matrix of positions x channels, from a position onwards.
Strided line_of(const View& view, int64_t sample, int64_t z, int64_t y, int64_t x) {
  const Shape& strides = view.strides;
  const int64_t size = element_size(view.dtype);
  return {view.data + (sample * strides[0] + z * strides[3] + y * strides[4] + x * strides[5]) * size, view.dtype,
          strides[1] * size, strides[5] * size};
}

int64_t table_entries(const Strip& strip) {
  return strip.axes[0].taps * strip.axes[1].taps * strip.axes[2].runs * strip.table_step;
}

/// The buffer holds a row of zeros, a line of the result, and the widened lines.
int64_t buffer_bytes(const Strip& strip) {
  return (1 + strip.length + strip.axes[0].taps * strip.ring * strip.span) * strip.row_bytes;
}

}  // namespace

Strip::Strip(const Correlation& whole, Range channel_range, DType arithmetic_dtype)
    : signal(whole.signal.slice(1, channel_range.begin, channel_range.size())),
      result(whole.result.slice(1, channel_range.begin, channel_range.size())),
      weight(whole.weight.slice(0, channel_range.begin, channel_range.size()), {}, {3, 4, 5}, {0}),
      arithmetic(arithmetic_dtype),
      wide(detail::with_domain(arithmetic, is_complex(signal.dtype))),
      channels(channel_range.size()),
      taps(weight.rows.count()),
      row_bytes(detail::round_up(channels * element_size(wide), 64)) {
  for (int axis = 0; axis < 3; ++axis) axes[axis] = {whole.axes[axis], whole.weight.shape[3 + axis]};
  const auto extent = [&](int axis) { return axes[axis].reach({0, 1}).size(); };
  const int64_t size = result.shape[5];
  // Lines that are widened should be no shorter than what they share with their neighbours.
  const int64_t margin = in_place(signal) ? 0 : extent(2) / axes[2].stride;
  const int64_t wanted = std::max(std::clamp<int64_t>(line_bytes / row_bytes, 64, longest_line), margin);
  length = ceil_div(size, ceil_div(size, std::min(wanted, most_table_entries / taps)));
  span = std::min((length - 1) * axes[2].stride + extent(2), signal.shape[5]);
  ring = in_place(signal) ? 0 : std::min(extent(1), signal.shape[4]);

  TapAxis& across = axes[2];
  across.choose_runs(length);
  table_step = length + across.margin();
  tap_offsets.resize(taps);
  for (int64_t tap = 0; tap < taps; ++tap) {
    tap_offsets[tap] = tap / across.taps * across.runs * table_step + across.offset(tap % across.taps, table_step, 1);
  }
  position_offsets.resize(length);
  std::iota(position_offsets.begin(), position_offsets.end(), 0);
}

Strip::Line Strip::line(int64_t index) const {
  const Range across{0, result.shape[5]};
  const int64_t y = index % result.shape[4];
  const int64_t z = (index /= result.shape[4]) % result.shape[3];
  const Range positions = across.piece((index /= result.shape[3]) % across.pieces(length), length);
  const Range reach = axes[2].reach(positions);
  const Range under{std::max<int64_t>(reach.begin, 0), std::min(reach.end, signal.shape[5])};
  return {index / across.pieces(length), z, y, positions, under};
}

Upcoming Strip::memory(int64_t index, bool with_result) const {
  if (index == lines()) return {};
  const Line at = line(index);
  const auto dense = [&](const View& view, int64_t z, int64_t y, Range positions) {
    const bool inside = z >= 0 && y >= 0 && z < view.shape[3] && y < view.shape[4] && positions.size() > 0;
    if (!inside || view.strides[1] != 1 || view.strides[5] != channels) return std::span<const std::byte>();
    const Strided first = line_of(view, at.sample, z, y, positions.begin);
    return std::span<const std::byte>(first.data, positions.size() * first.row_step);
  };
  return {dense(signal, axes[0].origin(at.z, axes[0].taps - 1), axes[1].origin(at.y, axes[1].taps - 1), at.under),
          dense(result, at.z, at.y, with_result ? at.positions : Range())};
}

StripReader::StripReader(const Strip& strip)
    : strip_(strip),
      table_(table_entries(strip)),
      held_(strip.axes[0].taps * strip.ring),
      buffer_(buffer_bytes(strip)) {
  std::memset(buffer_.data(), 0, strip.row_bytes);
}

int64_t StripReader::bytes(const Strip& strip) { return buffer_bytes(strip) + 8 * table_entries(strip); }

Strided StripReader::go_to(int64_t index) {
  const auto [sample, z, y, positions, under] = strip_.line(index);
  positions_ = positions.size();
  const TapAxis& across = strip_.axes[2];
  const Shape& size = strip_.signal.shape;
  const std::byte** entries = table_.data();
  for (int64_t deep = 0; deep < strip_.axes[0].taps; ++deep) {
    for (int64_t down = 0; down < strip_.axes[1].taps; ++down) {
      const int64_t at_z = strip_.axes[0].origin(z, deep);
      const int64_t at_y = strip_.axes[1].origin(y, down);
      const bool met = at_z >= 0 && at_z < size[3] && at_y >= 0 && at_y < size[4] && under.size() > 0;
      Strided line{};
      if (met) line = line_of(strip_.signal, sample, at_z, at_y, under.begin);
      if (met && !held_.empty()) line = widened(line, under.size(), deep * strip_.ring + at_y % strip_.ring);
      for (int64_t run = 0; run < across.runs; ++run, entries += strip_.table_step) {
        point(entries, line, across.origin(positions.begin, run) - under.begin, positions_ + across.margin(run),
              met ? under.size() : 0);
      }
    }
  }
  return line_of(strip_.result, sample, z, y, positions.begin);
}

Strided StripReader::widened(const Strided& line, int64_t count, int64_t slot) {
  const Strided copy = scratch().at(strip_.length + slot * strip_.span, 0);
  const std::pair<const std::byte*, int64_t> identity(line.data, count);
  if (std::exchange(held_[slot], identity) != identity) convert(line, copy, strip_.channels, count);
  return copy;
}

void StripReader::point(const std::byte** entries, const Strided& line, int64_t first, int64_t count,
                        int64_t size) const {
  const int64_t stride = strip_.axes[2].stride;
  const Range inside = strip_.axes[2].inside(first, count, size);
  std::fill(entries, entries + inside.begin, buffer_.data());
  const std::byte* const data = line.data;
  const int64_t step = inside.size() > 1 ? stride * line.row_step : 0;  // a stride that is never taken may be huge
  int64_t offset = inside.size() > 0 ? (first + inside.begin * stride) * line.row_step : 0;
  for (int64_t i = inside.begin; i < inside.end; ++i, offset += step) entries[i] = data + offset;
  std::fill(entries + inside.end, entries + count, buffer_.data());
}

}  // namespace argand::kernels::cpu
