#include <argand/tests/conformance/lines.hpp>
#include <argand/tests/conformance/table.hpp>

namespace argand::conformance {
namespace {

constexpr std::array all_reductions = {Reduction::mean, Reduction::sum, Reduction::none};

Array reduced(const Array& losses, Reduction reduction, Number count) {
  if (reduction == Reduction::none) return losses;
  return Lines(losses, {}, false).reduce([&](const Line& line) {
    return sum_over(line, [&](int64_t i) { return losses.values[i]; }) / (reduction == Reduction::mean ? count : 1.0);
  });
}

Row distance_row(const std::string& name, Tensor (*op)(const Tensor&, const Tensor&, const LossOptions&),
                 double power) {
  Row row{name, Accuracy::smooth, {}, {{[op] { op(ones({4, 1}), ones({4}), {}); }, {"[4, 1]", "[4]"}}}, Result::loss};
  for (const Reduction reduction : all_reductions) {
    for (const Index& shape : {Index{2, 3, 7}, {}, reduction == Reduction::mean ? Index{1} : Index{0, 2}}) {
      const auto reference = [=](const Arrays& in) {
        const auto loss = [&](const Index& index) { return std::pow(std::abs(in[0](index) - in[1](index)), power); };
        return reduced(Array::generate(shape, loss), reduction, static_cast<double>(count_of(shape)));
      };
      row.samples.push_back({text(shape),
                             {{shape}, {shape}},
                             [=](const Tensors& in) { return op(in[0], in[1], {reduction}); },
                             reference});
    }
  }
  return row;
}

/// The inputs are the logits, the target and perhaps the class weights.
Array cross_entropy_of(const Arrays& in, const CrossEntropyOptions& options) {
  const int dim = in[0].rank() == 1 ? 0 : 1;
  const Array log_p = log_softmax_of(in[0], dim);
  const Lines lines(in[0], {dim}, false);
  const bool has_labels = in[1].rank() < in[0].rank();
  const auto classes = static_cast<double>(in[0].shape[dim]);
  Array losses(lines.shape);
  Number count;
  for (std::size_t i = 0; i < lines.lines.size(); ++i) {
    const int64_t label = has_labels ? std::llround(in[1].values[i].real()) : -1;
    if (has_labels && label == options.ignore_index) continue;
    const auto weight = [&](int64_t c) { return in.size() > 2 ? in[2].values[c] : 1.0; };
    for (int64_t c = 0; c < in[0].shape[dim]; ++c) {
      const int64_t flat = lines.lines[i][c];
      const Number truth = has_labels ? Number(c == label ? 1 : 0) : in[1].values[flat];
      losses.values[i] -=
          weight(c) * ((1 - options.label_smoothing) * truth + options.label_smoothing / classes) * log_p.values[flat];
    }
    count += has_labels ? weight(label) : 1.0;
  }
  return reduced(losses, options.reduction, count);
}

Sample entropy_sample(const std::string& label, const std::vector<Input>& inputs, const CrossEntropyOptions& options) {
  const auto call = [options](const Tensors& in) {
    CrossEntropyOptions weighted = options;
    if (in.size() > 2) weighted.weight = in[2];
    return cross_entropy(in[0], in[1], weighted);
  };
  return {label, inputs, call, [options](const Arrays& in) { return cross_entropy_of(in, options); }};
}

Row cross_entropy_row() {
  Row row{"cross_entropy",
          Accuracy::smooth,
          {},
          {{[] { cross_entropy(ones({2, 3}), tensor({0, 3})); }, {"label 3", "[0, 3)"}},
           {[] { cross_entropy(ones({2, 3}), tensor({-1, 0})); }, {"label -1"}},
           {[] { cross_entropy(ones({2, 3}), tensor({0, 1, 2})); }, {"[2, 3]", "[3]"}},
           {[] { cross_entropy(ones({2, 3}), ones({2})); }, {"integer labels", "f32"}},
           {[] { cross_entropy(ones({2, 3}, cf32), tensor({0, 1})); }, {"abs()"}},
           {[] { cross_entropy(ones({2, 3}), tensor({0, 1}), {.weight = ones({2})}); }, {"weight", "[3]"}}},
          Result::loss,
          Domain::real_only};
  const Input weights{{5}, Values::real, 0.5, 1};
  for (const Reduction reduction : all_reductions) {
    const CrossEntropyOptions plain{.reduction = reduction};
    const CrossEntropyOptions full{.ignore_index = 2, .reduction = reduction, .label_smoothing = 0.125};
    row.samples.push_back(entropy_sample("labels", {{{7, 5}}, {{7}, Values::integer, 0, 5}}, plain));
    row.samples.push_back(entropy_sample("unbatched", {{{5}}, {{}, Values::integer, 0, 5}}, plain));
    row.samples.push_back(
        entropy_sample("every option", {{{3, 5, 4}}, {{3, 4}, Values::integer, 0, 5}, weights}, full));
    row.samples.push_back(entropy_sample("probabilities", {{{3, 5}}, {{3, 5}, Values::real, 0, 0.4}, weights}, full));
  }
  row.samples.push_back(
      entropy_sample("empty", {{{0, 5}}, {{0}, Values::integer, 0, 5}}, {.reduction = Reduction::sum}));
  return row;
}

}  // namespace

Rows loss_rows() {
  return {distance_row("mse_loss", mse_loss, 2), distance_row("l1_loss", l1_loss, 1), cross_entropy_row()};
}

}  // namespace argand::conformance
