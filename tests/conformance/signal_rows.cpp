// Rows for the scans and the filters.
#include <argand/tests/conformance/lines.hpp>
#include <argand/tests/conformance/table.hpp>

#include <numbers>

namespace argand::conformance {
namespace {

using LongNumber = std::complex<long double>;

/// The samples halve their factors, so that no state grows and then cancels.
Sample scan_sample(const Index& a, const Index& b, int64_t dim, const std::optional<Index>& initial = {}) {
  std::vector<Input> inputs = {{a}, {b}};
  if (initial) inputs.push_back({*initial});
  const auto reference = [=](const Arrays& in) {
    Array h(broadcast({a, b}));
    const int64_t time = dim < 0 ? dim + h.rank() : dim;
    for_each_index(h.shape, [&](const Index& i) {
      Index other = i;
      --other[time];
      Number before = i[time] > 0 ? h(other) : 0;
      other.erase(other.begin() + time);
      if (i[time] == 0 && initial) before = in[2](other);
      h.values[h.position(i)] = 0.5 * in[0](i) * before + in[1](i);
    });
    return h;
  };
  const auto call = [=](const Tensors& in) {
    const DType dtype = promote_types(in[0].dtype(), in.back().dtype());
    const Tensor factors = in[0].to(promote_types(in[0].dtype(), f32)) * 0.5;
    return linear_scan(factors, in[1], dim, initial ? in[2] : Tensor()).to(promote_types(dtype, in[1].dtype()));
  };
  return {text(a) + " and " + text(b) + " along " + std::to_string(dim), inputs, call, reference};
}

Row linear_scan_row() {
  // Few steps need no scaling, so this sample passes its 16-bit operands as they are.
  const Sample plain{"two steps",
                     {{{3, 2}}, {{3, 2}}, {{3}}},
                     [](const Tensors& in) { return linear_scan(in[0], in[1], 1, in[2]); },
                     [](const Arrays& in) {
                       return Array::generate({3, 2}, [&](const Index& i) {
                         const Number first = in[0]({i[0], 0}) * in[2]({i[0]}) + in[1]({i[0], 0});
                         return i[1] == 0 ? first : in[0](i) * first + in[1](i);
                       });
                     }};
  return {
      "linear_scan",
      Accuracy::smooth,
      {plain, scan_sample({2, 11}, {2, 11}, -1), scan_sample({3}, {2, 5, 3}, 1, Index{3}), scan_sample({4, 1}, {2}, 0),
       scan_sample({2, 1}, {2, 1}, 1, Index{}), scan_sample({2, 1}, {2, 0}, 1, Index{2})},
      {{[] { linear_scan(ones({2}), ones({3}), 0); }, {"[2]", "[3]"}},
       {[] { linear_scan(ones({}), ones({}), 0); }, {"time", "[]"}},
       {[] { linear_scan(ones({2}), ones({2}), 1); }, {"1"}},
       {[] { linear_scan(ones({3}), ones({2, 3}), 1, ones({3})); }, {"initial", "[2]", "[3]"}}}};
}

Row cumulative_row(const std::string& name, Tensor (*op)(const Tensor&, int64_t), bool multiplies) {
  Row row{name, multiplies ? Accuracy::smooth : Accuracy::sums, {}, {{[=] { op(ones({2, 3}), 2); }, {"2"}}}};
  for (const auto& [shape, along] : {std::pair<Index, int64_t>{{2, 6}, -1}, {{4, 3, 2}, 0}, {{}, 0}, {{2, 0}, 1}}) {
    row.samples.push_back({text(shape),
                           {{shape}},
                           [op, dim = along](const Tensors& in) { return op(in[0], dim); },
                           [multiplies, dim = along](const Arrays& in) {
                             Array result(in[0].shape);
                             for (const Line& line : Lines(in[0], {dim}, true).lines) {
                               LongNumber state = multiplies ? 1 : 0;
                               for (const int64_t i : line) {
                                 const LongNumber x = in[0].values[i];
                                 state = multiplies ? state * x : state + x;
                                 result.values[i] = Number(state);
                               }
                             }
                             return result;
                           }});
  }
  return row;
}

Row prod_row() {
  Row row{"prod", Accuracy::smooth, {}, {{[] { prod(ones({2, 3}), {0, -2}); }, {"twice"}}}};
  struct Case {
    Index shape, dims;
    bool keepdim;
  };
  for (const Case& one :
       std::vector<Case>{{{2, 3}, {}, false}, {{2, 3, 2}, {-1, 0}, true}, {{}, {}, false}, {{2, 0}, {1}, false}}) {
    row.samples.push_back({text(one.shape) + " over " + text(one.dims),
                           {{one.shape}},
                           [=](const Tensors& in) { return prod(in[0], one.dims, {.keepdim = one.keepdim}); },
                           [=](const Arrays& in) {
                             return Lines(in[0], one.dims, one.keepdim).reduce([&](const Line& line) {
                               LongNumber product = 1;
                               for (const int64_t i : line) product *= LongNumber(in[0].values[i]);
                               return Number(product);
                             });
                           }});
  }
  return row;
}

/// The denominator is the second input plus 8 in its first place, which makes the filter stable.
Sample lfilter_sample(const Index& x, const Index& a, const Index& b, const Index& result, bool batching = true) {
  const auto call = [=](const Tensors& in) {
    const DType dtype = promote_types(promote_types(in[0].dtype(), in[1].dtype()), in[2].dtype());
    const Tensor offset = pad(full({1}, 8, f64, in[1].device()), {0, a.back() - 1});
    return lfilter(in[0], in[1] + offset, in[2], {.batching = batching}).to(dtype);
  };
  const auto reference = [=](const Arrays& in) {
    Array y(result);
    for_each_index(result, [&](const Index& i) {
      const auto at = [&](int64_t last) {
        Index index = i;
        index.back() = last;
        return index;
      };
      Number sum = 0;
      for (int64_t k = 0; k < b.back() && k <= i.back(); ++k) {
        Index source = at(i.back() - k);
        if (!batching) source.erase(source.end() - 2);
        sum += in[2](at(k)) * in[0](source);
      }
      for (int64_t k = 1; k < a.back() && k <= i.back(); ++k) sum -= in[1](at(k)) * y(at(i.back() - k));
      y.values[y.position(i)] = sum / (in[1](at(0)) + 8.0);
    });
    return y;
  };
  return {text(x) + " with " + text(a) + " and " + text(b), {{x}, {a}, {b}}, call, reference};
}

Row lfilter_row() {
  return {"lfilter",
          Accuracy::smooth,
          {lfilter_sample({7}, {3}, {3}, {7}), lfilter_sample({3, 3, 4}, {3, 2}, {3, 3}, {3, 3, 4}),
           lfilter_sample({2}, {2, 4}, {2, 1}, {2, 2}, false), lfilter_sample({2, 4}, {1}, {2}, {2, 4})},
          {{[] { lfilter(ones({}), ones({2}), ones({2})); }, {"time", "[]"}},
           {[] { lfilter(ones({4}), ones({2}), ones({1, 2})); }, {"[2] and [1, 2]"}},
           {[] { lfilter(ones({4}), ones({0}), ones({2})); }, {"[0] and [2]"}},
           {[] { lfilter(ones({3, 4}), ones({2, 2}), ones({2, 2})); }, {"2 filters", "[3, 4]"}},
           {[] { lfilter(ones({4}), zeros({2}), ones({2})); }, {"must not be 0", "filter 0"}}}};
}

Sample resample_sample(int64_t length, int64_t from, int64_t to, const ResampleOptions& options) {
  const auto reference = [=](const Arrays& in) {
    constexpr long double pi = std::numbers::pi_v<long double>;
    const double beta = options.beta.value_or(0);
    const long double cutoff = options.rolloff * static_cast<long double>(std::min(from, to)) / from;
    return Array::generate({2, (length * to + from - 1) / from}, [&](const Index& i) {
      LongNumber sum = 0;
      for (int64_t t = 0; t < length; ++t) {
        const long double distance = cutoff * static_cast<long double>(t * to - i[1] * from) / to;
        const long double place = distance / options.lowpass_filter_width;
        if (std::abs(place) >= 1) continue;
        const long double window =
            beta > 0 ? std::cyl_bessel_il(0, beta * std::sqrt(1 - place * place)) / std::cyl_bessel_il(0, beta)
                     : std::pow(std::cos(pi * place / 2), 2);
        const long double sinc = distance == 0 ? 1 : std::sin(pi * distance) / (pi * distance);
        sum += LongNumber(in[0]({i[0], t})) * (cutoff * window * sinc);
      }
      return Number(sum);
    });
  };
  return {std::to_string(from) + " to " + std::to_string(to),
          {{{2, length}}},
          [=](const Tensors& in) { return resample(in[0], from, to, options); },
          reference};
}

Row resample_row() {
  return {"resample",
          Accuracy::smooth,
          {resample_sample(9, 6, 4, {}), resample_sample(23, 17, 19, {.lowpass_filter_width = 2, .rolloff = 0.8}),
           resample_sample(3, 44'100, 48'001, {.resampling_method = ResamplingMethod::sinc_interp_kaiser, .beta = 3})},
          {{[] { resample(ones({4}), 0, 2); }, {"positive", "0 and 2"}},
           {[] { resample(ones({4}), INT64_MAX, 2); }, {"2^31", "and 2"}},
           {[] { resample(ones({}), 1, 2); }, {"time", "[]"}},
           {[] { resample(ones({4}), 1, 2, {.lowpass_filter_width = 0}); }, {"lowpass_filter_width", "0"}},
           {[] { resample(ones({4}), 1, 2, {.rolloff = -1}); }, {"rolloff", "-1"}}}};
}

Row hilbert_row() {
  Row row{"hilbert",       Accuracy::transform, {}, {{[] { hilbert(ones({4}), {.n = 0}); }, {"positive", "0"}}},
          Result::complex, Domain::real_only};
  for (const int64_t n : {6, 5, 8, 1}) {
    const auto reference = [=](const Arrays& in) {
      return Array::generate({n, 2}, [&](const Index& i) {
        LongNumber sum = 0;
        for (int64_t bin = 0; 2 * bin <= n; ++bin) {
          const long double weight = (bin == 0 || 2 * bin == n ? 1.0L : 2.0L) / n;
          for (int64_t t = 0; t < std::min<int64_t>(n, 6); ++t) {
            const long double angle = 2 * std::numbers::pi_v<long double> * (bin * (i[0] - t)) / n;
            sum += LongNumber(in[0]({t, i[1]})) * std::polar(weight, angle);
          }
        }
        return Number(sum);
      });
    };
    row.samples.push_back({"length " + std::to_string(n),
                           {{{6, 2}}},
                           [=](const Tensors& in) { return hilbert(in[0], {.n = n, .dim = 0}); },
                           reference,
                           {n, n}});
  }
  return row;
}

}  // namespace

Rows signal_rows() {
  return {linear_scan_row(),
          cumulative_row("cumsum", cumsum, false),
          cumulative_row("cumprod", cumprod, true),
          prod_row(),
          lfilter_row(),
          resample_row(),
          hilbert_row()};
}

}  // namespace argand::conformance
