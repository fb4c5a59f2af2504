#include <argand/tests/conformance/pool_windows.hpp>

#include <cmath>

namespace argand::conformance {
namespace {

/// Each spatial axis by its own size or factor.
struct Resampling {
  Index shape;
  InterpolateOptions options;

  long double factor(std::size_t axis) const {
    const std::vector<double>& factors = options.scale_factor.values();
    if (!factors.empty()) return factors[axis % factors.size()];
    return static_cast<long double>(outputs(axis)) / shape[2 + axis];
  }
  int64_t outputs(std::size_t axis) const {
    if (options.size.empty()) return static_cast<int64_t>(factor(axis) * shape[2 + axis]);
    return options.size[static_cast<int64_t>(axis) % options.size.size()];
  }

  /// The share of an input in an output: a box or a tent around the output's position.
  long double share(std::size_t axis, int64_t output, int64_t input) const {
    const int64_t last = shape[2 + axis] - 1;
    if (options.mode == InterpolateMode::nearest) return std::floor(output / factor(axis) + 1e-9L) == input ? 1 : 0;
    const long double position = options.align_corners
                                     ? static_cast<long double>(output * last) / std::max<int64_t>(outputs(axis) - 1, 1)
                                     : (output + 0.5L) / factor(axis) - 0.5L;
    const long double tent = 1 - std::abs(std::clamp<long double>(position, 0, last) - input);
    return tent > 1e-12L ? tent : 0;
  }

  Array operator()(const Arrays& in) const {
    const Index spatial(shape.begin() + 2, shape.end());
    Index result = shape;
    for (std::size_t axis = 0; axis < spatial.size(); ++axis) result[2 + axis] = outputs(axis);
    return Array::generate(result, [&](const Index& at) {
      std::complex<long double> sum;
      int64_t flat = (at[0] * shape[1] + at[1]) * count_of(spatial);
      for_each_index(spatial, [&](const Index& from) {
        long double weight = 1;
        for (std::size_t axis = 0; axis < from.size() && weight != 0; ++axis) {
          weight *= share(axis, at[2 + axis], from[axis]);
        }
        sum += weight * std::complex<long double>(in[0].values[flat++]);
      });
      return Number(sum);
    });
  }
};

Row interpolate_row() {
  constexpr InterpolateMode blend = InterpolateMode::linear;
  const auto bad = [](const Shape& shape, const InterpolateOptions& options, DType dtype = f32) {
    return [=] { interpolate(ones(shape, dtype), options); };
  };
  Row row{"interpolate",
          Accuracy::sums,
          {},
          {{bad({2, 3}, {.size = 4}), {"[N, C, ...]", "[2, 3]"}},
           {bad({1, 1, 0}, {.size = 4}), {"positive", "[1, 1, 0]"}},
           {bad({1, 1, 3}, {}), {"neither"}},
           {bad({1, 1, 3}, {.size = 6, .scale_factor = 2}), {"both"}},
           {bad({1, 1, 3}, {.size = 0}), {"at least 1"}},
           {bad({1, 1, 3}, {.size = {2, 2}}), {"one value", "[2, 2]"}},
           {bad({1, 1, 3}, {.scale_factor = {2, 2}}), {"one value", "has 2"}},
           {bad({1, 1, 3}, {.scale_factor = NAN}), {"positive and finite", "nan"}},
           {bad({1, 1, 3}, {.scale_factor = 0.25}), {"0.25", "size 0"}},
           {bad({1, 1, 3}, {.scale_factor = 1e30}), {"2^56"}},
           {bad({1, 1, 3, 3}, {.size = 1LL << 40}), {"2^56"}},
           {bad({1, 1, 3}, {.size = 6, .align_corners = true}), {"align_corners", "linear"}},
           {bad({1, 1, 3}, {.size = 6, .mode = blend}, i64), {"floating", "i64"}}}};
  const std::vector<Resampling> cases = {
      {{2, 3, 5}, {.scale_factor = 3}},
      {{1, 2, 3, 1}, {.size = {6, 4}}},
      {{2, 2, 2, 3, 2}, {.scale_factor = {2, 1, 3}}},
      {{2, 2, 7, 3}, {.size = {3, 8}}},
      {{1, 3, 5, 2, 3}, {.scale_factor = {0.5, 2.25, 1.75}}},
      {{0, 2, 3}, {.scale_factor = 2}},
      {{0, 2, 3}, {.size = 5, .mode = blend}},
      {{1, 2, 4}, {.size = 4, .mode = blend}},
      {{1, 1, 61}, {.size = 83, .mode = blend}},
      {{2, 2, 7}, {.scale_factor = 1.7, .mode = blend}},
      {{2, 3, 3, 4}, {.scale_factor = 2, .mode = blend}},
      {{1, 2, 7, 1}, {.size = 3, .mode = blend}},
      {{2, 2, 3, 5}, {.size = {7, 1}, .mode = blend, .align_corners = true}},
      {{1, 2, 2, 5, 3}, {.scale_factor = {2, 0.75, 1.5}, .mode = blend, .align_corners = true}}};
  for (const Resampling& resampling : cases) {
    row.samples.push_back({"case " + std::to_string(row.samples.size()) + ", " + text(resampling.shape),
                           {{resampling.shape}},
                           [options = resampling.options](const Tensors& in) { return interpolate(in[0], options); },
                           resampling});
  }
  return row;
}

/// A pooling with random windows. Geometry 0 has an empty batch, 1 has none, and the odd ones are in ceil mode.
struct Geometry {
  Geometry(int axes, int number, bool is_max, Dice& dice) {
    shape = number == 1 ? Index{2} : Index{number == 0 ? 0 : 2, dice.between(1, 3)};
    options.ceil_mode = number % 2 == 1;
    while (kernel.size() < axes) {
      const Sliding axis = random_axis(axes + 1, is_max, options.ceil_mode, dice);
      if (!is_max && axis.padding > 0) continue;
      shape.push_back(axis.size);
      kernel.push_back(axis.kernel);
      options.stride.push_back(axis.stride);
      options.padding.push_back(axis.padding);
      options.dilation.push_back(axis.dilation);
      windows.push_back(axis.windows(options.ceil_mode));
    }
  }

  std::string label() const {
    return text(shape) + " by " + to_string(kernel) + ", stride " + to_string(options.stride);
  }

  Index shape;
  Dims kernel;
  MaxPoolOptions options{.padding = Dims(), .dilation = Dims()};
  std::vector<AxisWindows> windows;
};

Array lp_pool_of(const Array& x, const Geometry& geometry, double p) {
  const auto taps = static_cast<double>(count_of({geometry.kernel.begin(), geometry.kernel.end()}));
  return reduce_windows(x, geometry.windows, [&](const Line& line, int64_t /*padded_count*/) -> Number {
    const auto magnitude = [&](int64_t i) { return x.is_complex ? std::abs(x.values[i]) : x.values[i].real(); };
    const double total = sum_over(line, [&](int64_t i) { return std::pow(magnitude(i), p); }).real();
    return std::pow(total * taps / static_cast<double>(line.size()), 1 / p);
  });
}

Row lp_pool_row(int axes) {
  const auto pool = std::array{lp_pool1d, lp_pool2d, lp_pool3d}[axes - 1];
  const Shape cube = Index(axes + 2, 4);
  Row row{"lp_pool" + std::to_string(axes) + "d",
          Accuracy::smooth,
          {},
          {{[=] { pool(ones(cube), 0, 2, {}); }, {"norm_type", "positive"}},
           {[=] { pool(ones(cube), NAN, 2, {}); }, {"norm_type", "nan"}},
           {[=] { pool(ones(cube), 2, 5, {}); }, {"spans 5", "only 4"}},
           {[=] { pool(ones({4}), 2, 2, {}); }, {"[N, C, ", "[4]"}},
           {[=] { pool(ones(cube, i64), 2, 2, {}); }, {"floating", "i64"}}},
          Result::real};
  Dice dice(axes);
  for (const double p : {2.0, 2.0, 1.0, 3.0, 4.0, 1.5}) {
    const Geometry geometry(axes, static_cast<int>(row.samples.size()), false, dice);
    row.samples.push_back({geometry.label() + ", p " + std::to_string(p),
                           {{geometry.shape, std::fmod(p, 2) == 0 ? Values::any : Values::positive}},
                           [=](const Tensors& in) {
                             return pool(in[0], p, geometry.kernel,
                                         {.stride = geometry.options.stride, .ceil_mode = geometry.options.ceil_mode});
                           },
                           [=](const Arrays& in) { return lp_pool_of(in[0], geometry, p); }});
  }
  return row;
}

/// Every other sample fetches the result through the indices. Ties would show in the gradient.
Row indexed_pool_row(int axes) {
  const auto pool = std::array{max_pool1d_with_indices, max_pool2d_with_indices, max_pool3d_with_indices}[axes - 1];
  const Shape cube = Index(axes + 2, 4);
  Row row{"max_pool" + std::to_string(axes) + "d_with_indices",
          Accuracy::exact,
          {},
          {{[=] { pool(ones(cube), 5, {}); }, {"spans 5", "only 4"}},
           {[=] { pool(ones(cube, cf32), 2, {.part_by_part = true}); }, {"part_by_part", "real() and imag()"}}}};
  row.picks_by_modulus = true;
  Dice dice(axes);
  for (int i = 0; i < 4; ++i) {
    const Geometry geometry(axes, i, true, dice);
    const auto call = [=](const Tensors& in) {
      const auto [values, indices] = pool(in[0], geometry.kernel, geometry.options);
      if (i % 2 == 0) return values;
      return gather(in[0].flatten(-axes), -1, indices.flatten(-axes)).reshape(values.shape());
    };
    row.samples.push_back({geometry.label(), {{geometry.shape}}, call, [=](const Arrays& in) {
                             return reduce_windows(
                                 in[0], geometry.windows,
                                 [&](const Line& line, int64_t /*padded_count*/) { return largest_of(in[0], line); });
                           }});
  }
  return row;
}

Row unpool_row(int axes) {
  const auto unpool = std::array{max_unpool1d, max_unpool2d, max_unpool3d}[axes - 1];
  const Shape cube = Index(axes + 2, 2);
  Row row{"max_unpool" + std::to_string(axes) + "d",
          Accuracy::exact,
          {},
          {{[=] { unpool(ones(cube), ones(cube), 2, {}); }, {"i32 or i64", "f32"}},
           {[=] { unpool(ones(cube), ones({2}, i64), 2, {}); }, {"input's shape", "[2]"}},
           {[=] { unpool(ones(cube), ones(cube, i64), 2, {.output_size = 6}); }, {"output size [6", "[4"}},
           {[=] { unpool(ones(cube), ones(cube, i64), 2, {.stride = 1LL << 56}); }, {"2^56"}},
           {[=] { unpool(ones(cube), full(cube, 64, i64), 2, {}); }, {"64"}}}};
  // Random indices, so that some coincide.
  const auto add = [&](const Index& leading, int64_t size, int64_t kernel, const MaxUnpoolOptions& options,
                       int64_t outputs) {
    Index shape = leading;
    Index result = leading;
    shape.insert(shape.end(), axes, size);
    result.insert(result.end(), axes, outputs);
    const int64_t from = count_of(Index(axes, size));
    const int64_t to = count_of(Index(axes, outputs));
    row.samples.push_back({text(shape) + " to " + text(result),
                           {{shape}, {shape, Values::integer, 0, static_cast<double>(to)}},
                           [=](const Tensors& in) { return unpool(in[0], in[1], kernel, options); },
                           [=](const Arrays& in) {
                             Array y(result);
                             for (int64_t i = 0; i < count_of(shape); ++i) {
                               y.values[i / from * to + std::lround(in[1].values[i].real())] = in[0].values[i];
                             }
                             return y;
                           }});
  };
  add({2, 2}, 2, 2, {}, 4);
  add({0, 2}, 2, 2, {}, 4);
  add({3}, 2, 3, {.stride = 2, .padding = 1}, 3);
  add({1, 2}, 1, 2, {.output_size = 3}, 3);
  return row;
}

}  // namespace

Rows resampling_rows() {
  Rows rows;
  for (const auto make_row : {lp_pool_row, indexed_pool_row, unpool_row}) {
    for (const int axes : {1, 2, 3}) rows.push_back(make_row(axes));
  }
  rows.push_back(interpolate_row());
  return rows;
}

}  // namespace argand::conformance
