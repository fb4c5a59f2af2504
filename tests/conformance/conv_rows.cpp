#include <argand/tests/conformance/fading.hpp>
#include <argand/tests/conformance/padding.hpp>
#include <argand/tests/conformance/table.hpp>

namespace argand::conformance {
namespace {

struct Axis {
  int64_t size;
  int64_t kernel;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
  int64_t output_padding = 0;

  int64_t extent() const { return (kernel - 1) * dilation + 1; }
  int64_t output_size(bool transposed) const {
    if (transposed) return (size - 1) * stride + extent() + output_padding - before - after;
    return size + before + after < extent() ? 0 : (size + before + after - extent()) / stride + 1;
  }
};

struct Case {
  int64_t batch;
  int64_t in;
  int64_t out;
  std::vector<Axis> axes;
  int64_t groups = 1;
  PadMode mode = PadMode::zeros;
  /// What the library is told, if not the axes' amounts.
  Padding::Rule rule = Padding::Rule::given;
  bool bias = true;
  bool transposed = false;

  Index each(int64_t Axis::* field) const {
    Index values;
    for (const Axis& axis : axes) values.push_back(axis.*field);
    return values;
  }
  Index output_size() const {
    Index sizes;
    for (const Axis& axis : axes) sizes.push_back(axis.output_size(transposed));
    return sizes;
  }
};

Index with_leading(Index leading, const Index& rest) {
  leading.insert(leading.end(), rest.begin(), rest.end());
  return leading;
}

struct Contact {
  int64_t input;
  int64_t tap;
  int64_t output;
};

/// Every flat (input position, tap, output position) that meets.
std::vector<Contact> contacts_of(const Case& c) {
  std::vector<Contact> contacts = {{0, 0, 0}};
  for (const Axis& axis : c.axes) {
    const int64_t outputs = axis.output_size(c.transposed);
    std::vector<Contact> extended;
    for (const Contact& outer : contacts) {
      for (int64_t coarse = 0; coarse < (c.transposed ? axis.size : outputs); ++coarse) {
        for (int64_t tap = 0; tap < axis.kernel; ++tap) {
          const int64_t fine = padded_source(coarse * axis.stride + tap * axis.dilation - axis.before,
                                             c.transposed ? outputs : axis.size, c.mode);
          if (fine < 0) continue;
          extended.push_back({outer.input * axis.size + (c.transposed ? coarse : fine), outer.tap * axis.kernel + tap,
                              outer.output * outputs + (c.transposed ? fine : coarse)});
        }
      }
    }
    contacts = extended;
  }
  return contacts;
}

Array convolve(const Case& c, const Arrays& in) {
  const std::vector<Contact> contacts = contacts_of(c);
  const int64_t inputs = count_of(c.each(&Axis::size));
  const int64_t taps = count_of(c.each(&Axis::kernel));
  const int64_t outputs = count_of(c.output_size());
  const int64_t group_in = c.in / c.groups;
  const int64_t group_out = c.out / c.groups;
  Array result(with_leading({c.batch, c.out}, c.output_size()));
  for_each_index({c.batch, c.out, group_in}, [&](const Index& i) {
    const int64_t channel = i[1] / group_out * group_in + i[2];
    const Number* x = &in[0].values[(i[0] * c.in + channel) * inputs];
    const Number* w =
        &in[1].values[(c.transposed ? channel * group_out + i[1] % group_out : i[1] * group_in + i[2]) * taps];
    Number* y = &result.values[(i[0] * c.out + i[1]) * outputs];
    if (c.bias && i[2] == 0) std::fill_n(y, outputs, in[2].values[i[1]]);
    for (const Contact& contact : contacts) y[contact.output] += x[contact.input] * w[contact.tap];
  });
  return result;
}

Tensor call(const Case& c, const Tensors& in) {
  const Dims stride = Shape(c.each(&Axis::stride));
  const Dims dilation = Shape(c.each(&Axis::dilation));
  const Padding padding = c.rule == Padding::Rule::given
                              ? Padding::asymmetric(Shape(c.each(&Axis::before)), Shape(c.each(&Axis::after)))
                              : Padding(c.rule);
  const Tensor bias = c.bias ? in[2] : Tensor();
  if (!c.transposed) {
    return std::array{conv1d, conv2d, conv3d}[c.axes.size() - 1](
        in[0], in[1], bias,
        {.stride = stride, .padding = padding, .dilation = dilation, .groups = c.groups, .padding_mode = c.mode});
  }
  return std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}[c.axes.size() - 1](
      in[0], in[1], bias,
      {.stride = stride,
       .padding = padding,
       .output_padding = Shape(c.each(&Axis::output_padding)),
       .groups = c.groups,
       .dilation = dilation,
       .padding_mode = c.mode});
}

Sample sample_of(const Case& c) {
  const Index channels = c.transposed ? Index{c.in, c.out / c.groups} : Index{c.out, c.in / c.groups};
  std::vector<Input> inputs = {{with_leading({c.batch, c.in}, c.each(&Axis::size))},
                               {with_leading(channels, c.each(&Axis::kernel))}};
  if (c.bias) inputs.push_back({{c.out}});
  const std::string label = text(inputs[0].shape) + " with " + text(inputs[1].shape) + ", stride " +
                            text(c.each(&Axis::stride)) + ", dilation " + text(c.each(&Axis::dilation)) + ", padding " +
                            text(c.each(&Axis::before)) + text(c.each(&Axis::after)) + " " +
                            std::string(to_string(c.mode));
  return {label, inputs, [c](const Tensors& in) { return call(c, in); },
          [c](const Arrays& in) { return convolve(c, in); }};
}

/// Works out what `same` and `causal` amount to, from the output size that they promise.
void apply_rule(const Case& c, Axis& axis) {
  if (c.rule == Padding::Rule::given) return;
  const int64_t outputs = (axis.size + axis.stride - 1) / axis.stride;
  const int64_t needed =
      c.transposed ? axis.extent() - axis.stride : (outputs - 1) * axis.stride + axis.extent() - axis.size;
  axis.before = std::max<int64_t>(needed, 0) / 2;
  axis.after = (c.transposed ? needed : std::max<int64_t>(needed, 0)) - axis.before;
  if (c.rule == Padding::Rule::same) return;
  axis.before = c.transposed ? 0 : axis.extent() - 1;
  axis.after = c.transposed ? needed : 0;
}

Case random_case(int axes, bool transposed, int number, Dice& dice) {
  const int64_t groups = dice.one_in(2) ? 1 : dice.between(2, 5);
  const bool depthwise = groups > 1 && dice.one_in(2);
  Case c{dice.between(1, 3),
         groups * (depthwise ? 1 : dice.between(1, 5)),
         groups * (depthwise ? 1 : dice.between(1, 5)),
         {},
         groups};
  c.transposed = transposed;
  c.bias = number % 3 != 0;
  c.mode = number % 2 == 0 ? PadMode::zeros : pad_modes[number / 2 % 4];
  c.rule = static_cast<Padding::Rule>(std::max(0, number % 5 - 2));
  while (std::ssize(c.axes) < axes) {
    Axis axis{dice.between(1, 18 / axes), dice.between(1, axes == 3 ? 3 : 4),
              dice.between(1, 3),         dice.between(1, 3),
              dice.between(0, 3),         dice.between(0, 3)};
    if (transposed) axis.output_padding = dice.between(0, std::max(axis.stride, axis.dilation) - 1);
    apply_rule(c, axis);
    const int64_t padded_size = transposed ? axis.output_size(true) : axis.size;
    const bool fits = c.mode == PadMode::zeros || std::max(axis.before, axis.after) < padded_size;
    if (fits && axis.output_size(transposed) > 0 && axis.output_size(transposed) <= 30 / axes) c.axes.push_back(axis);
  }
  return c;
}

/// Empty and size-1 cases, and ones that cross the edges of blocks, panels and tasks.
std::vector<Case> chosen_cases(int axes) {
  if (axes == 1) {
    return {{2, 1, 2, {{10, 3, 1, 1, 1, 1}}},
            {0, 2, 3, {{5, 3}}},
            {1, 1, 1, {{1, 1}}},
            {2, 12, 1, {{131, 21, 1, 1, 10, 10}}},
            {1, 1, 12, {{311, 15, 1, 1, 7, 7}}},
            {2, 37, 11, {{127, 9, 1, 1, 4, 4}}},
            {1, 9, 263, {{23, 2, 2}}},
            {2, 67, 67, {{53, 3, 1, 2, 2, 2}}, 67},
            {1, 3, 3, {{150, 67, 1, 1, 9, 9}}, 3},
            {2, 19, 19, {{14, 5, 3, 2, 4, 1}}, 19},
            {1, 2, 7, {{107, 3, 1, 1, 1, 1}}},
            {1, 2, 2, {{4, 2, 1, 1, 1, 1}}, 1, PadMode::circular}};
  }
  if (axes == 2) {
    return {{0, 2, 2, {{4, 3}, {4, 3}}, 2},
            {2, 16, 16, {{9, 3, 1, 1, 1, 1}, {13, 3, 1, 1, 1, 1}}},
            {3, 17, 9, {{8, 1}, {9, 1}}},
            {1, 8, 16, {{20, 5, 2, 1, 2, 2}, {19, 5, 2, 1, 2, 2}}},
            {2, 16, 16, {{12, 3, 1, 1, 1, 1}, {11, 3, 2, 1, 1, 1}}, 16},
            {1, 17, 17, {{5, 2, 1, 2, 3, 0}, {7, 4, 1, 1, 2, 1}}, 17},
            {2, 5, 10, {{5, 3, 1, 1, 1, 1}, {18, 3, 1, 1, 1, 1}}, 5},
            {1, 32, 32, {{10, 3}, {10, 2}}, 2}};
  }
  return {{1, 8, 9, {{7, 3, 1, 1, 1, 1}, {8, 3, 1, 1, 1, 1}, {7, 3, 1, 1, 1, 1}}},
          {1, 16, 16, {{3, 2, 1, 1, 1, 0}, {4, 2, 2}, {4, 3, 1, 1, 1, 1}}, 16},
          {2, 3, 2, {{1, 1}, {4, 2}, {1, 3, 1, 1, 1, 1}}}};
}

/// One sample for each kind of data on which an unchecked transform fails.
std::vector<Sample> wide_range_samples(int axes, bool transposed) {
  const std::array<std::pair<Fading, Fading>, 4> kinds = {
      {{spikes, nullptr}, {onset, uneven_channels}, {decay, fading_taps}, {gaps, zero_taps}}};
  std::vector<Sample> samples;
  for (const auto& [signal, weight] : kinds) {
    const int64_t stride = samples.size() == 2 ? 2 : 1;
    Case c{1, 5, 4, std::vector<Axis>(axes - 1, {axes == 2 ? 6 : 3, 2, 1, 1, 1, 0})};
    c.axes.push_back(axes == 1 ? Axis{90, 7, stride, 1, 6, 0} : Axis{22 - 4 * axes, 3, stride, 1, 1, 1});
    c.transposed = transposed;
    c.bias = false;
    Sample& sample = samples.emplace_back(sample_of(c));
    sample.label += ", of wide range " + std::to_string(samples.size());
    sample.inputs[0].fading = sample.fading = signal;
    sample.inputs[1].fading = weight;
  }
  return samples;
}

std::vector<BadCall> bad_calls(int axes, bool transposed) {
  const auto bad = [=](const std::function<void(Case&, Tensors&)>& spoil, const std::vector<std::string>& phrases) {
    const auto run = [=] {
      Case c{2, 4, 4, std::vector<Axis>(axes, {5, 3})};
      c.transposed = transposed;
      Tensors in = {ones(with_leading({2, 4}, Index(axes, 5))), ones(with_leading({4, 4}, Index(axes, 3))), ones({4})};
      spoil(c, in);
      call(c, in);
    };
    return BadCall{run, phrases};
  };
  return {
      bad([](Case&, Tensors& in) { in[0] = in[0].slice(1, 1); }, {"3 channels", "expects 4", "groups 1"}),
      bad([](Case&, Tensors& in) { in[0] = in[0].unsqueeze(0); }, {"[N, C, "}),
      bad([](Case&, Tensors& in) { in[0] = in[0].slice(-1, 0, 0); }, {"positive"}),
      bad([](Case&, Tensors& in) { in[0] = in[0].to(i32); }, {"floating", "i32"}),
      bad([](Case&, Tensors& in) { in[1] = in[1][0]; }, {"weight must be"}),
      bad([](Case&, Tensors& in) { in[1] = in[1].slice(-1, 0, 0); }, {"positive kernel"}),
      bad([](Case&, Tensors& in) { in[2] = ones({3}); }, {"bias", "[3]", "[4]"}),
      bad(
          [](Case& c, Tensors&) {
            c.mode = PadMode::reflect;
            c.axes[0].before = 5;
          },
          {"reflect", "not 5"}),
      bad([](Case& c, Tensors&) { c.groups = 3; }, {"groups 3", "divide"}),
      bad([](Case& c, Tensors&) { c.groups = 0; }, {"groups", "is 0"}),
      bad([](Case& c, Tensors&) { c.axes[0].stride = 0; }, {"stride", "at least 1"}),
      bad([](Case& c, Tensors&) { c.axes[0].dilation = 0; }, {"dilation", "at least 1"}),
      bad([](Case& c, Tensors&) { c.axes[0].before = -1; }, {"padding", "at least 0"}),
      bad([](Case& c, Tensors&) { c.axes[0].dilation = INT64_MAX; }, {"overflows"}),
      bad([](Case& c, Tensors&) { c.axes[0].dilation = 1LL << 56; }, {"overflows"}),
      bad([](Case& c, Tensors&) { (c.transposed ? c.axes[0].stride : c.axes[0].after) = 1LL << 55; }, {"overflows"}),
      transposed ? bad([](Case& c, Tensors&) { c.axes[0].before = 7; }, {"crops 7", "only 7"})
                 : bad([](Case& c, Tensors&) { c.axes[0].dilation = 3; }, {"spans 7", "only 5"}),
  };
}

}  // namespace

Rows conv_rows() {
  Rows rows;
  for (const bool transposed : {false, true}) {
    for (const int axes : {1, 2, 3}) {
      Row& row = rows.emplace_back(Row{(transposed ? "conv_transpose" : "conv") + std::to_string(axes) + "d",
                                       Accuracy::sums,
                                       {},
                                       bad_calls(axes, transposed)});
      for (Case c : chosen_cases(axes)) {
        c.transposed = transposed;
        row.samples.push_back(sample_of(c));
      }
      std::ranges::move(wide_range_samples(axes, transposed), std::back_inserter(row.samples));
      Dice dice(rows.size());
      for (int i = 0; i < (axes == 3 ? 10 : 20); ++i)
        row.samples.push_back(sample_of(random_case(axes, transposed, i, dice)));
    }
  }
  return rows;
}

}  // namespace argand::conformance
