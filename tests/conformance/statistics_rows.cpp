// The reductions, the likelihood losses and SSIM, of ops/math/.
#include <argand/tests/conformance/lines.hpp>
#include <argand/tests/conformance/table.hpp>

namespace argand::conformance {
namespace {

struct ReducedAxes {
  Index shape;
  Index dims;
  bool keepdim = false;
};

Sample line_sample(const ReducedAxes& along, const std::function<Tensor(const Tensor&, const Dims&, bool)>& call,
                   const std::function<Number(const Array&, const Line&)>& reducer, Values values = Values::any) {
  return {
      text(along.shape) + " over " + text(along.dims),
      {{along.shape, values}},
      [=](const Tensors& in) { return call(in[0], Shape(along.dims), along.keepdim); },
      [=](const Arrays& in) {
        return Lines(in[0], along.dims, along.keepdim).reduce([&](const Line& line) { return reducer(in[0], line); });
      }};
}

Row std_row() {
  Row row{"std",
          Accuracy::smooth,
          {},
          {{[] { argand::std(ones({2}, i64)); }, {"floating", "i64"}},
           {[] { argand::std(ones({2}), 1); }, {"dimension 1"}}},
          Result::real};
  const auto add = [&](const ReducedAxes& along, double correction) {
    const auto call = [=](const Tensor& x, const Dims& dims, bool keepdim) {
      return argand::std(x, dims, {.correction = correction, .keepdim = keepdim});
    };
    row.samples.push_back(line_sample(along, call, [=](const Array& x, const Line& line) {
      const auto count = static_cast<double>(line.size());
      const Number centre = sum_over(line, [&](int64_t i) { return x.values[i]; }) / count;
      return std::sqrt(sum_over(line, [&](int64_t i) { return std::norm(x.values[i] - centre); }) /
                       (count - correction));
    }));
  };
  add({{3, 19}, {-1}}, 1);
  add({{3, 2, 4}, {0, 2}, true}, 0);
  add({{11}, {}}, 1);
  add({{0, 3}, {1}}, 1);
  return row;
}

/// A quarter of each input keeps the phases close, so that a complex sum neither cancels nor nears the branch cut.
Row logsumexp_row() {
  Row row{"logsumexp", Accuracy::smooth, {}, {{[] { logsumexp(ones({2, 3}), {1, -1}); }, {"twice"}}}};
  for (const ReducedAxes& along : {ReducedAxes{{3, 19}, {-1}}, {{3, 2, 4}, {0, 2}, true}, {{}, {}}, {{0, 3}, {1}}}) {
    row.samples.push_back(line_sample(
        along, [](const Tensor& x, const Dims& dims, bool keepdim) { return logsumexp(x * 0.25, dims, {keepdim}); },
        [](const Array& x, const Line& line) {
          return std::log(sum_over(line, [&](int64_t i) { return std::exp(x.values[i] / 4.0); }));
        }));
  }
  return row;
}

Row truth_row(const std::string& name, decltype(&any) op, bool needs_all) {
  Row row{name, Accuracy::exact, {}, {{[op] { op(ones({2}), 1, {}); }, {"dimension 1"}}}, Result::boolean};
  const auto reducer = [=](const Array& x, const Line& line) {
    const auto count = std::ranges::count_if(line, [&](int64_t i) { return x.values[i] != 0.0; });
    return (needs_all ? count == std::ssize(line) : count > 0) ? 1.0 : 0.0;
  };
  const auto call = [op](const Tensor& x, const Dims& dims, bool keepdim) { return op(x, dims, {keepdim}); };
  row.samples = {line_sample({{9, 2}, {1}}, call, reducer, Values::mask), line_sample({{3, 0}, {1}}, call, reducer),
                 line_sample({{}, {}}, call, reducer)};
  Sample masked = line_sample({{2, 9, 1}, {0, -1}, true}, call, reducer, Values::mask);
  masked.inputs.push_back({{2, 9, 1}});
  masked.call = [plain = masked.call](const Tensors& in) { return plain({in[0] * in[1]}); };
  row.samples.push_back(masked);
  return row;
}

Array combined(const Array& losses, Reduction reduction, Number count) {
  if (reduction == Reduction::none) return losses;
  return Lines(losses, {}, false).reduce([&](const Line& line) {
    return sum_over(line, [&](int64_t i) { return losses.values[i]; }) / (reduction == Reduction::mean ? count : 1.0);
  });
}

Row likelihood_row(const std::string& name, const std::vector<BadCall>& bad_calls) {
  return {name, Accuracy::smooth, {}, bad_calls, Result::loss, Domain::real_only};
}

Row binary_entropy_row() {
  const auto op = binary_cross_entropy_with_logits;
  Row row =
      likelihood_row("binary_cross_entropy_with_logits",
                     {{[op] { op(ones({4, 1}), ones({4}), {}); }, {"[4, 1]", "[4]"}},
                      {[op] { op(ones({4}), ones({4}), {.weight = ones({2, 1})}); }, {"weight", "[2, 1]", "[4]"}},
                      {[op] { op(ones({4}), ones({4}), {.pos_weight = ones({4}, cf32)}); }, {"pos_weight", "cf32"}}});
  const auto add = [&](const Index& shape, Reduction reduction, bool has_weights) {
    std::vector<Input> inputs = {{shape}, {shape, Values::real, 0, 1}};
    if (has_weights)
      inputs.insert(inputs.end(), {{{shape[0], 1}, Values::real, 0.5, 1}, {{shape[1]}, Values::real, 0.5, 2}});
    const auto call = [=](const Tensors& in) {
      return op(in[0], in[1], {has_weights ? in[2] : Tensor(), reduction, has_weights ? in[3] : Tensor()});
    };
    const auto reference = [=](const Arrays& in) {
      const auto loss = [&](const Index& i) {
        const Number p = 1.0 / (1.0 + std::exp(-in[0](i)));
        const Number q = 1.0 / (1.0 + std::exp(in[0](i)));
        const Number positive = (has_weights ? in[3](i) : 1.0) * in[1](i) * std::log(p);
        return -(has_weights ? in[2](i) : 1.0) * (positive + (1.0 - in[1](i)) * std::log(q));
      };
      return combined(Array::generate(shape, loss), reduction, static_cast<double>(count_of(shape)));
    };
    row.samples.push_back({text(shape), inputs, call, reference});
  };
  add({3, 7}, Reduction::mean, false);
  add({3, 4}, Reduction::none, true);
  add({}, Reduction::sum, false);
  return row;
}

Row nll_row() {
  Row row = likelihood_row(
      "nll_loss", {{[] { nll_loss(ones({2, 3}), tensor({0, 3})); }, {"label 3", "[0, 3)"}},
                   {[] { nll_loss(ones({2, 3}), ones({2, 3})); }, {"integer labels of shape [2]", "f32"}},
                   {[] { nll_loss(ones({2, 3}), tensor({0, 1}), {.weight = ones({2})}); }, {"weight", "[3]"}}});
  constexpr int64_t classes = 5;
  const auto add = [&](const Index& shape, const Index& labels, Reduction reduction, bool has_options) {
    std::vector<Input> inputs = {{shape}, {labels, Values::integer, 0, classes}};
    if (has_options) inputs.push_back({{classes}, Values::real, 0.5, 1});
    const int64_t ignored = has_options ? 2 : -100;
    const auto call = [=](const Tensors& in) {
      return nll_loss(in[0], in[1], {has_options ? in[2] : Tensor(), ignored, reduction});
    };
    const auto reference = [=](const Arrays& in) {
      const Lines lines(in[0], {shape.size() == 1 ? 0 : 1}, false);
      Array losses(labels);
      Number count;
      for (std::size_t i = 0; i < losses.values.size(); ++i) {
        const int64_t label = std::llround(in[1].values[i].real());
        const Number weight = label == ignored ? 0.0 : (has_options ? in[2].values[label] : 1.0);
        losses.values[i] = -weight * in[0].values[lines.lines[i][label]];
        count += weight;
      }
      return combined(losses, reduction, count);
    };
    row.samples.push_back({text(shape), inputs, call, reference});
  };
  add({3, classes, 4}, {3, 4}, Reduction::mean, true);
  add({7, classes}, {7}, Reduction::none, false);
  add({classes}, {}, Reduction::mean, false);
  add({0, classes}, {0}, Reduction::sum, false);
  return row;
}

Row divergence_row() {
  Row row = likelihood_row(
      "kl_div",
      {{[] { kl_div(ones({4, 1}), ones({4})); }, {"[4, 1]", "[4]"}},
       {[] { kl_div(ones({4}), ones({4}), {.reduction = Reduction::sum, .batchmean = true}); }, {"batchmean", "sum"}}});
  const auto add = [&](const Index& shape, const KLDivOptions& options) {
    const auto reference = [=](const Arrays& in) {
      const auto term = [&](const Index& i) {
        const Number p = options.log_target ? std::exp(in[1](i)) : in[1](i);
        return p * (std::log(p) - in[0](i));
      };
      const int64_t count = options.batchmean ? shape[0] : count_of(shape);
      return combined(Array::generate(shape, term), options.reduction, static_cast<double>(count));
    };
    const Input target = options.log_target ? Input{shape, Values::real, -2, -0.1} : Input{shape, Values::real, 0.1, 1};
    row.samples.push_back(
        {text(shape), {{shape}, target}, [=](const Tensors& in) { return kl_div(in[0], in[1], options); }, reference});
  };
  add({3, 4}, {.batchmean = true});
  add({2, 9}, {.reduction = Reduction::none, .log_target = true});
  add({5}, {});
  return row;
}

/// The textbook's formula at one pixel of an image, with two passes over a window that is mirrored at the edges.
long double similarity_at(const Arrays& in, Index pixel, double data_range, const SSIMOptions& options) {
  const int64_t side = options.win_size.value_or(7);
  const int64_t radius = options.gaussian_weights ? std::llround(3.5 * options.sigma) : side / 2;
  const std::size_t row = pixel.size() - 2;
  const Index centre = pixel;
  std::vector<std::array<long double, 3>> window;
  long double total = 0;
  for_each_index({2 * radius + 1, 2 * radius + 1}, [&](const Index& tap) {
    for (const std::size_t axis : {0, 1}) {
      const int64_t at = centre[row + axis] + tap[axis] - radius;
      const int64_t size = in[0].shape[row + axis];
      pixel[row + axis] = at < 0 ? -1 - at : std::min(at, 2 * size - 1 - at);
    }
    const double distance = std::hypot(tap[0] - radius, tap[1] - radius) / options.sigma;
    const auto level = [&](const Array& image) {
      return image.is_complex ? std::abs(image(pixel)) : image(pixel).real();
    };
    window.push_back({options.gaussian_weights ? std::exp(-distance * distance / 2) : 1, level(in[0]), level(in[1])});
    total += window.back()[0];
  });
  long double mean_x = 0;
  long double mean_y = 0;
  for (const auto& [weight, x, y] : window) {
    mean_x += weight / total * x;
    mean_y += weight / total * y;
  }
  const long double correction = options.use_sample_covariance ? side * side / (side * side - 1.0L) : 1;
  long double variances = 0;
  long double covariance = 0;
  for (const auto& [weight, x, y] : window) {
    variances += correction * weight / total * ((x - mean_x) * (x - mean_x) + (y - mean_y) * (y - mean_y));
    covariance += correction * weight / total * (x - mean_x) * (y - mean_y);
  }
  const double c1 = std::pow(options.K1 * data_range, 2);
  const double c2 = std::pow(options.K2 * data_range, 2);
  return (2 * mean_x * mean_y + c1) / (mean_x * mean_x + mean_y * mean_y + c1) * (2 * covariance + c2) /
         (variances + c2);
}

Row ssim_row() {
  const auto bad = [](const Shape& shape, double data_range, const SSIMOptions& options) {
    return [=] { ssim(ones(shape), ones(shape), data_range, options); };
  };
  Row row{"ssim",
          Accuracy::smooth,
          {},
          {{[] { ssim(ones({8, 8}), ones({1, 8, 8}), 1); }, {"[8, 8]", "[1, 8, 8]"}},
           {bad({8, 6}, 1, {}), {"win_size (7)", "[8, 6]"}},
           {bad({8}, 1, {}), {"[..., H, W]", "[8]"}},
           {bad({8, 8}, 0, {}), {"data_range", "0"}},
           {bad({8, 8}, 1, {.win_size = 4}), {"odd", "4"}},
           {bad({8, 8}, 1, {.gaussian_weights = true, .sigma = -1}), {"sigma", "-1"}},
           {bad({8, 8}, 1, {.K2 = -1}), {"K2", "-1"}}},
          Result::loss};
  // Real images are positive, since the ratio of the means is ill-conditioned where both are near 0.
  const auto add = [&](const Index& shape, const SSIMOptions& options) {
    constexpr double data_range = 4;
    const auto reference = [=](const Arrays& in) {
      const int64_t border = options.win_size.value_or(7) / 2;
      const Index inner = {shape[shape.size() - 2] - 2 * border, shape.back() - 2 * border};
      const Array values = Array::generate(Index(shape.begin(), shape.end() - 2), [&](const Index& image) {
        long double total = 0;
        for_each_index(inner, [&](const Index& at) {
          Index pixel = image;
          pixel.insert(pixel.end(), {at[0] + border, at[1] + border});
          total += similarity_at(in, pixel, data_range, options);
        });
        return static_cast<double>(total / count_of(inner));
      });
      return combined(values, options.reduction, static_cast<double>(values.values.size()));
    };
    row.samples.push_back({text(shape),
                           {{shape, Values::positive}, {shape, Values::positive}},
                           [=](const Tensors& in) { return ssim(in[0], in[1], data_range, options); },
                           reference});
  };
  add({7, 8}, {});
  add({2, 4, 3}, {.win_size = 3,
                  .gaussian_weights = true,
                  .sigma = 0.7,
                  .use_sample_covariance = false,
                  .K1 = 0.1,
                  .K2 = 0.2,
                  .reduction = Reduction::none});
  return row;
}

}  // namespace

Rows statistics_rows() {
  return {std_row(),
          logsumexp_row(),
          truth_row("any", any, false),
          truth_row("all", all, true),
          binary_entropy_row(),
          nll_row(),
          divergence_row(),
          ssim_row()};
}

}  // namespace argand::conformance
