#include <argand/tests/conformance/padding.hpp>
#include <argand/tests/conformance/table.hpp>

namespace argand::conformance {
namespace {

using Op = std::function<Tensor(const Tensor&)>;
using Element = std::function<Number(const Array&, const Index&)>;

/// One input, and a formula for each element of the result.
Sample by_element(const Index& from, const Index& to, const Op& op, const Element& element) {
  return {
      text(from) + " to " + text(to),
      {{from}},
      [op](const Tensors& in) { return op(in[0]); },
      [=](const Arrays& in) { return Array::generate(to, [&](const Index& index) { return element(in[0], index); }); }};
}

/// The same elements in the same logical order.
Sample in_order(const Index& from, const Index& to, const Op& op) {
  return {text(from) + " to " + text(to),
          {{from}},
          [op](const Tensors& in) { return op(in[0]); },
          [to](const Arrays& in) {
            Array result(to);
            result.values = in[0].values;
            return result;
          }};
}

Row reshape_row() {
  Row row{"reshape",
          Accuracy::exact,
          {},
          {{[] { ones({2, 3}).reshape({4, -1}); }, {"[4, -1]", "6 elements"}},
           {[] { ones({2, 3}).reshape({-1, -1}); }, {"only one"}},
           {[] { ones({0, 3}).reshape({0, -1}); }, {"any size"}},
           {[] { ones({4}).reshape({1LL << 62, 4, 4}); }, {"overflows"}}}};
  const std::vector<std::pair<Index, Index>> pairs = {
      {{2, 3, 4}, {6, 4}}, {{2, 3, 4}, {2, 12}}, {{2, 3, 4}, {4, 6}},       {{2, 6, 4}, {2, 2, 3, 1, 2, 2}},
      {{1, 1}, {}},        {{0, 3}, {3, 0, 5}},  {{2, 3, 4, 5}, {2, 3, 20}}};
  for (const auto& pair : pairs) {
    row.samples.push_back(
        in_order(pair.first, pair.second, [pair](const Tensor& x) { return x.reshape(pair.second); }));
  }
  return row;
}

Row pad_row() {
  Row row{"pad",
          Accuracy::exact,
          {},
          {{[] { pad(ones({3}), {1}); }, {"pairs"}},
           {[] { pad(ones({3}), {3, 0}, {PadMode::reflect}); }, {"reflect", "at most 2", "not 3"}},
           {[] { pad(ones({3}), {0, 4}, {PadMode::circular}); }, {"circular", "at most 3", "not 4"}},
           {[] { pad(ones({0}), {0, 1}, {PadMode::replicate}); }, {"replicate", "at most 0"}},
           {[] { pad(ones({3}), {-2, -2}); }, {"crop"}},
           {[] { pad(ones({3}), {INT64_MAX, INT64_MAX}); }, {"overflows"}}}};
  const std::vector<std::pair<Index, Index>> cases = {{{2, 3, 7}, {2, 6}},
                                                      {{2, 3, 4, 5}, {1, 2, 3, 0}},
                                                      {{3, 4, 5}, {1, 1, 2, 3, 2, 1}},
                                                      {{0, 2, 4}, {1, 1}},
                                                      {{2, 6}, {-1, 2}}};
  for (const PadMode mode : pad_modes) {
    for (const auto& [shape, given] : cases) {
      const Index amounts = given;
      if (mode == PadMode::circular && amounts[0] < 0) continue;
      const double value = mode == PadMode::zeros ? 0.5 : 0;
      Index padded = shape;
      for (std::size_t i = 0; i < amounts.size(); ++i) padded[shape.size() - 1 - i / 2] += amounts[i];
      const auto element = [=](const Array& x, Index index) -> Number {
        for (std::size_t i = 0; i < amounts.size(); i += 2) {
          const std::size_t dim = index.size() - 1 - i / 2;
          index[dim] = padded_source(index[dim] - amounts[i], x.shape[dim], mode);
        }
        return std::ranges::count(index, -1) > 0 ? value : x(index);
      };
      row.samples.push_back(
          by_element(shape, padded, [=](const Tensor& x) { return pad(x, amounts, {mode, value}); }, element));
    }
  }
  return row;
}

Row cat_row() {
  const auto reference = [](const Arrays& in) {
    return Array::generate({2, 5, 3}, [&](Index index) {
      const Array* source = in.data();
      for (; index[1] >= source->shape[1]; ++source) index[1] -= source->shape[1];
      return (*source)(index);
    });
  };
  return {"cat",
          Accuracy::exact,
          {{"along the channels",
            {{{2, 4, 3}}, {{2, 0, 3}}, {{2, 1, 3}}},
            [](const Tensors& in) { return cat(in, -2); },
            reference}},
          {{[] { cat({}); }, {"at least one"}},
           {[] { cat({ones({2, 3}), ones({2, 4})}); }, {"[2, 3]", "tensor 1", "[2, 4]"}}}};
}

Row stack_row() {
  const auto reference = [](const Arrays& in) {
    return Array::generate({3, 2, 5}, [&](const Index& i) { return in[i[1]]({i[0], i[2]}); });
  };
  return {"stack",
          Accuracy::exact,
          {{"in the middle", {{{3, 5}}, {{3, 5}}}, [](const Tensors& in) { return stack(in, 1); }, reference}},
          {{[] { stack({ones({2}), ones({3})}); }, {"[2]", "[3]"}}}};
}

/// The pieces of a [3, 7, 2] input along its middle dimension, which start at `starts`. They are joined in reverse and
/// without the second, so that their order shows and one gets no gradient.
Sample pieces(const Index& starts, const std::function<Tensors(const Tensor&)>& cut) {
  Index sources;
  for (std::size_t piece = starts.size(); piece-- > 0;) {
    const int64_t end = piece + 1 < starts.size() ? starts[piece + 1] : 7;
    for (int64_t i = starts[piece]; i < end && piece != 1; ++i) sources.push_back(i);
  }
  const auto rejoined = [cut](const Tensor& x) {
    Tensors all = cut(x);
    all.erase(all.begin() + 1);
    std::ranges::reverse(all);
    return all[0].dim() == 3 ? cat(all, 1) : stack(all, 1);
  };
  return by_element({3, 7, 2}, {3, std::ssize(sources), 2}, rejoined,
                    [sources](const Array& x, const Index& i) { return x({i[0], sources[i[1]], i[2]}); });
}

}  // namespace

Rows shape_rows() {
  constexpr Accuracy exact = Accuracy::exact;
  const Index box = {3, 4, 5};
  return {
      reshape_row(),
      {"flatten",
       exact,
       {in_order({2, 3, 4, 5}, {2, 60}, [](const Tensor& x) { return x.flatten(1); }),
        in_order({0, 3, 4}, {0, 12}, [](const Tensor& x) { return x.flatten(1); })},
       {{[] { ones({2, 3}).flatten(1, 0); }, {"start_dim 1", "end_dim 0"}}}},
      {"unsqueeze", exact, {in_order(box, {3, 4, 1, 5}, [](const Tensor& x) { return x.unsqueeze(-2); })}},
      {"squeeze", exact, {in_order({3, 1, 5}, {3, 5}, [](const Tensor& x) { return x.squeeze(1).squeeze(0); })}},
      {"permute",
       exact,
       {by_element(
           box, {5, 3, 4}, [](const Tensor& x) { return x.permute({-1, 0, 1}); },
           [](const Array& x, const Index& i) { return x({i[1], i[2], i[0]}); })},
       {{[] { ones({2, 3}).permute({0, 0}); }, {"[0, 0]", "once"}}, {[] { ones({2, 3}).permute({0}); }, {"once"}}}},
      {"transpose",
       exact,
       {by_element(
           box, {5, 4, 3}, [](const Tensor& x) { return x.transpose(0, 2); },
           [](const Array& x, const Index& i) { return x({i[2], i[1], i[0]}); })}},
      {"slice",
       exact,
       {by_element(
            box, {3, 4, 2}, [](const Tensor& x) { return x.slice(-1, 1, 99, 2); },
            [](const Array& x, const Index& i) { return x({i[0], i[1], 1 + 2 * i[2]}); }),
        by_element(
            box, {3, 3, 5}, [](const Tensor& x) { return x.slice(1, 0, -1); }, &Array::operator()),
        by_element(
            box, {0, 4, 5}, [](const Tensor& x) { return x.slice(0, 2, 1); }, &Array::operator())},
       {{[] { ones({2}).slice(0, 0, 1, 0); }, {"step", "0"}}}},
      {"select",
       exact,
       {by_element(
           box, {3, 5}, [](const Tensor& x) { return x.select(1, -2); },
           [](const Array& x, const Index& i) { return x({i[0], 2, i[1]}); })},
       {{[] { ones({2})[2]; }, {"index 2", "[2]"}}}},
      {"split",
       exact,
       {pieces({0, 3, 6}, [](const Tensor& x) { return split(x, 3, 1); }),
        pieces({0, 1, 3, 3}, [](const Tensor& x) { return x.split({1, 2, 0, 4}, -2); })},
       {{[] { split(ones({4}), 0); }, {"positive", "0", "[4]"}},
        {[] { split(ones({4}), {1, 2}); }, {"[1, 2]", "add up to 4"}},
        {[] { split(ones({4}), {5, -1}); }, {"[5, -1]", "0 or more"}}}},
      {"chunk",
       exact,
       {pieces({0, 3, 6}, [](const Tensor& x) { return chunk(x, 3, 1); }),
        pieces({0, 2, 4, 6}, [](const Tensor& x) { return x.chunk(6, 1); })},
       {{[] { chunk(ones({4}), 0); }, {"positive", "0"}}}},
      {"unbind",
       exact,
       {pieces({0, 1, 2, 3, 4, 5, 6}, [](const Tensor& x) { return unbind(x, 1); })},
       {{[] { unbind(ones({4}), 1); }, {"1"}}}},
      {"expand",
       exact,
       {by_element(
           {3, 1}, {2, 3, 301}, [](const Tensor& x) { return x.expand({2, -1, 301}); }, &Array::operator())},
       {{[] { ones({2}).expand({3}); }, {"[2]", "[3]"}}}},
      {"real",
       exact,
       {by_element(box, box, argand::real, [](const Array& x, const Index& i) { return x(i).real(); })},
       {},
       Result::real},
      {"imag",
       exact,
       {by_element(box, box, argand::imag, [](const Array& x, const Index& i) { return x(i).imag(); })},
       {},
       Result::real,
       Domain::complex_only},
      {"view_as_real",
       exact,
       {by_element(
           {3, 4}, {3, 4, 2}, view_as_real,
           [](const Array& x, const Index& i) { return i[2] == 0 ? x({i[0], i[1]}).real() : x({i[0], i[1]}).imag(); })},
       {},
       Result::real,
       Domain::complex_only},
      {"view_as_complex",
       exact,
       {by_element({3, 4, 2}, {3, 4}, view_as_complex,
                   [](const Array& x, const Index& i) {
                     return Number(x({i[0], i[1], 0}).real(), x({i[0], i[1], 1}).real());
                   })},
       {{[] { view_as_complex(ones({2, 3})); }, {"size 2", "[2, 3]"}}},
       Result::complex,
       Domain::real_only},
      {"clone", exact, {in_order(box, box, &Tensor::clone)}},
      {"contiguous",
       exact,
       {in_order(box, box, &Tensor::contiguous), in_order({3, 67, 431}, {3, 67, 431}, &Tensor::contiguous)}},
      {"to",
       exact,
       {in_order(box, box, [](const Tensor& x) { return x.to(cf64).to(complex_dtype(x.dtype())); })},
       {{[] { ones({1}, cf32).to(f32); }, {"real()", "abs()"}}},
       Result::complex},
      cat_row(),
      stack_row(),
      pad_row(),
  };
}

}  // namespace argand::conformance
