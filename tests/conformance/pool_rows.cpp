#include <argand/tests/conformance/pool_windows.hpp>

namespace argand::conformance {
namespace {

AxisWindows adaptive_windows(int64_t size, int64_t outputs) {
  AxisWindows all(outputs);
  for (int64_t i = 0; i < outputs; ++i) {
    // Every element that overlaps the interval [i, i + 1) size / outputs.
    for (int64_t at = 0; at < size; ++at) {
      if ((at + 1) * outputs > i * size && at * outputs < (i + 1) * size) all[i].positions.push_back(at);
    }
  }
  return all;
}

enum class Kind : std::uint8_t { average, average_with_padding, max };

Array pool(const Array& x, const std::vector<AxisWindows>& axes, Kind kind) {
  return reduce_windows(x, axes, [&](const Line& line, int64_t padded_count) {
    if (kind == Kind::max) return largest_of(x, line);
    return sum_over(line, [&](int64_t i) { return x.values[i]; }) /
           static_cast<double>(kind == Kind::average ? std::ssize(line) : padded_count);
  });
}

Sample sliding_sample(Index shape, const std::vector<Sliding>& axes, bool ceil_mode, Kind kind) {
  Dims kernel;
  MaxPoolOptions options{.padding = Dims(), .dilation = Dims(), .ceil_mode = ceil_mode};
  std::vector<AxisWindows> windows;
  for (const Sliding& axis : axes) {
    shape.push_back(axis.size);
    kernel.push_back(axis.kernel);
    options.stride.push_back(axis.stride);
    options.padding.push_back(axis.padding);
    options.dilation.push_back(axis.dilation);
    windows.push_back(axis.windows(ceil_mode));
  }
  const auto call = [=](const Tensors& in) {
    if (kind == Kind::max)
      return std::array{max_pool1d, max_pool2d, max_pool3d}[kernel.size() - 1](in[0], kernel, options);
    return std::array{avg_pool1d, avg_pool2d, avg_pool3d}[kernel.size() - 1](
        in[0], kernel,
        {.stride = options.stride,
         .padding = options.padding,
         .ceil_mode = ceil_mode,
         .count_include_pad = kind == Kind::average_with_padding});
  };
  return {text(shape) + " by " + to_string(kernel) + ", stride " + to_string(options.stride) + ", padding " +
              to_string(options.padding) + ", dilation " + to_string(options.dilation) + (ceil_mode ? ", ceil" : ""),
          {{shape}},
          call,
          [=](const Arrays& in) { return pool(in[0], windows, kind); }};
}

Row sliding_row(int axes, bool is_max) {
  const auto bad = [=](const Shape& shape, const Dims& kernel, const Dims& stride, int64_t padding, DType dtype = f32) {
    return [=] {
      if (is_max)
        std::array{max_pool1d, max_pool2d, max_pool3d}[axes - 1](ones(shape, dtype), kernel,
                                                                 {.stride = stride, .padding = padding});
      std::array{avg_pool1d, avg_pool2d, avg_pool3d}[axes - 1](ones(shape, dtype), kernel,
                                                               {.stride = stride, .padding = padding});
    };
  };
  const Shape shape = Index(axes + 2, 4);
  Row row{(is_max ? "max_pool" : "avg_pool") + std::to_string(axes) + "d",
          is_max ? Accuracy::exact : Accuracy::sums,
          {},
          {{bad({4}, 2, 1, 0), {"[N, C, ", "[4]"}},
           {bad(shape, 0, 1, 0), {"kernel size", "at least 1"}},
           {bad(shape, 2, 0, 0), {"stride", "at least 1"}},
           {bad(shape, {1, 1, 1, 1}, 1, 0), {"one value", "[1, 1, 1, 1]"}},
           {bad(shape, 2, 1, 2), {"half the kernel"}},
           {bad(shape, 5, 1, 0), {"spans 5", "only 4"}},
           {bad(shape, INT64_MAX, 1, 0), {"overflows"}},
           {bad(shape, 2, 1, 0, i64), {"floating", "i64"}}}};
  const Kind usual = is_max ? Kind::max : Kind::average_with_padding;
  const auto add = [&](const Index& leading, const Sliding& axis) {
    row.samples.push_back(sliding_sample(leading, std::vector(axes, axis), false, usual));
  };
  add({0, 3}, {4, 2, 2});
  add({1, 1}, {1, 1, 1});
  add({3}, {5, 2, 2});
  add({1, 131}, {4, 2, 2});
  add({2, 16}, {axes == 3 ? 5 : 23, 5, 1, 2});
  if (axes == 1) add({2, 259}, {7, 3, 1});
  if (axes == 2) add({1, 2}, {19, 10, 3, 4});
  if (axes == 1) add({1, 2}, {2203, 3, 2, 1});
  if (axes == 1) add({1, 2}, {9001, 4500, 2250});
  Dice dice(axes);
  for (int i = 0; i < 12; ++i) {
    std::vector<Sliding> geometry;
    while (std::ssize(geometry) < axes) geometry.push_back(random_axis(axes, is_max, i % 2 == 1, dice));
    row.samples.push_back(sliding_sample({dice.between(1, 2), dice.between(1, 12 / axes)}, geometry, i % 2 == 1,
                                         is_max || i % 4 < 2 ? usual : Kind::average));
  }
  return row;
}

Row adaptive_row(int axes, bool is_max) {
  const auto call = [=](const Tensor& x, const Dims& size) {
    if (is_max) return std::array{adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d}[axes - 1](x, size, {});
    return std::array{adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d}[axes - 1](x, size);
  };
  const Shape cube = Index(axes + 2, 4);
  Row row{(is_max ? "adaptive_max_pool" : "adaptive_avg_pool") + std::to_string(axes) + "d",
          is_max ? Accuracy::exact : Accuracy::sums,
          {},
          {{[=] { call(ones(cube), 0); }, {"output size", "at least 1"}},
           {[=] { call(ones(cube), 1LL << 55); }, {"overflows"}}}};
  Dice dice(axes);
  if (axes == 1) {  // long enough to be cut into pieces
    row.samples.push_back({"[1, 2, 4513] to 701",
                           {{{1, 2, 4513}}},
                           [=](const Tensors& in) { return call(in[0], 701); },
                           [=, windows = adaptive_windows(4513, 701)](const Arrays& in) {
                             return pool(in[0], {windows}, is_max ? Kind::max : Kind::average);
                           }});
  }
  for (int i = 0; i < 10; ++i) {
    Index shape = {i == 1 ? 0 : dice.between(1, 2), dice.between(1, 12 / axes)};
    Dims size;
    std::vector<AxisWindows> windows;
    for (int axis = 0; axis < axes; ++axis) {
      shape.push_back(dice.between(1, 27 / axes));
      size.push_back(i == 0 ? 1 : dice.between(1, 18 / axes));
      windows.push_back(adaptive_windows(shape.back(), size.back()));
    }
    row.samples.push_back({text(shape) + " to " + to_string(size),
                           {{shape}},
                           [=](const Tensors& in) { return call(in[0], size); },
                           [=](const Arrays& in) { return pool(in[0], windows, is_max ? Kind::max : Kind::average); }});
  }
  return row;
}

}  // namespace

Rows pool_rows() {
  Rows rows;
  for (const auto make_row : {sliding_row, adaptive_row}) {
    for (const bool is_max : {false, true}) {
      for (const int axes : {1, 2, 3}) rows.emplace_back(make_row(axes, is_max)).picks_by_modulus = is_max;
    }
  }
  return rows;
}

}  // namespace argand::conformance
