// Rows for the functions that move, sort and choose elements, and that make grids and random tensors.
#include <argand/tests/conformance/table.hpp>

#include <algorithm>

namespace argand::conformance {
namespace {

/// The result has the shape `to`, and its element at an index is the input's at `source(index)`.
Sample moved_sample(const std::string& label, const Index& from, const Index& to,
                    const std::function<Tensor(const Tensor&)>& op, const std::function<Index(const Index&)>& source) {
  return {label,
          {{from}},
          [=](const Tensors& in) { return op(in[0]); },
          [=](const Arrays& in) { return Array::generate(to, [&](const Index& i) { return in[0](source(i)); }); }};
}

Row flip_row() {
  Row row{"flip", Accuracy::exact, {}, {{[] { flip(ones({2, 3}), {1, -1}); }, {"twice", "[1, -1]"}}}};
  for (const auto& one :
       std::vector<std::pair<Index, Index>>{{{3, 2, 9}, {2, 0}}, {{9, 16}, {0}}, {{0, 2}, {0, 1}}, {{}, {}}}) {
    const Index& shape = one.first;
    const Index& dims = one.second;
    row.samples.push_back(moved_sample(
        text(shape), shape, shape, [=](const Tensor& x) { return flip(x, dims); },
        [=](Index i) {
          for (const int64_t dim : dims) i[dim] = shape[dim] - 1 - i[dim];
          return i;
        }));
  }
  return row;
}

Row roll_row() {
  return {"roll",
          Accuracy::exact,
          {moved_sample(
               "two dimensions, one of them twice", {3, 2, 5}, {3, 2, 5},
               [](const Tensor& x) { return roll(x, {-1, 7, INT64_MIN}, {0, 2, -1}); },
               [](const Index& i) { return Index{(i[0] + 1) % 3, i[1], (i[2] + 1) % 5}; }),
           moved_sample(
               "flattened", {2, 3}, {2, 3}, [](const Tensor& x) { return roll(x, 2); },
               [](const Index& i) { return Index{(3 * i[0] + i[1] + 4) % 6 / 3, (i[1] + 1) % 3}; }),
           moved_sample(
               "empty", {0, 3}, {0, 3}, [](const Tensor& x) { return roll(x, 1, 0); }, std::identity())},
          {{[] { roll(ones({2, 3}), {1, 2}); }, {"one shift", "[1, 2] and []"}},
           {[] { roll(ones({2, 3}), 1, 2); }, {"dimension 2"}}}};
}

Row repeat_row() {
  Row row{"repeat",
          Accuracy::exact,
          {},
          {{[] { repeat(ones({2, 3}), 2); }, {"[2, 3] needs a count", "[2]"}},
           {[] { repeat(ones({2}), -1); }, {"negative", "[-1]"}},
           {[] { repeat(ones({2}), INT64_MAX); }, {"overflows"}}}};
  for (const auto& one : std::vector<std::pair<Index, Index>>{
           {{2, 3}, {2, 1, 3}}, {{2, 2}, {1, 1}}, {{2, 3}, {0, 2}}, {{2, 1, 1, 1, 1, 2}, {2, 2, 2, 2, 2, 2}}}) {
    const Index& counts = one.second;
    Index sizes = one.first;
    sizes.insert(sizes.begin(), counts.size() - sizes.size(), 1);
    Index result = sizes;
    std::ranges::transform(sizes, counts, result.begin(), std::multiplies());
    row.samples.push_back(moved_sample(
        text(counts), one.first, result, [=](const Tensor& x) { return repeat(x, counts); },
        [=](Index i) {
          std::ranges::transform(i, sizes, i.begin(), std::modulus());
          return i;
        }));
  }
  return row;
}

Row unfold_row() {
  return {"unfold",
          Accuracy::exact,
          {moved_sample(
               "overlapping", {8, 2, 3}, {3, 2, 3, 3}, [](const Tensor& x) { return unfold(x, 0, 3, 2); },
               [](const Index& i) { return Index{2 * i[0] + i[3], i[1], i[2]}; }),
           moved_sample(
               "with gaps", {2, 9}, {2, 2, 2}, [](const Tensor& x) { return unfold(x, -1, 2, 5); },
               [](const Index& i) { return Index{i[0], 5 * i[1] + i[2]}; }),
           moved_sample(
               "empty windows", {3}, {2, 0}, [](const Tensor& x) { return unfold(x, 0, 0, 2); }, std::identity()),
           moved_sample(
               "a number", {}, {1}, [](const Tensor& x) { return unfold(x, 0, 1, 1); }, std::identity())},
          {{[] { unfold(ones({2, 3}), 1, 4, 1); }, {"0 to 3", "[2, 3]", "is 4"}},
           {[] { unfold(ones({3}), 0, 2, 0); }, {"step", "is 0"}}}};
}

/// The first `count` entries of each line along `dim`. An entry's place is the number of those that go before it.
Array first_in_order(const Array& x, int dim, int64_t count, bool descending) {
  Index shape = x.shape;
  shape[dim] = count;
  Array result(shape);
  for_each_index(x.shape, [&](const Index& index) {
    const double own = x.key(x.position(index));
    int64_t place = 0;
    Index other = index;
    for (other[dim] = 0; other[dim] < x.shape[dim]; ++other[dim]) {
      const double rival = x.key(x.position(other));
      place += (rival == own ? other[dim] < index[dim] : (rival > own) == descending) ? 1 : 0;
    }
    other[dim] = place;
    if (place < count) result.values[result.position(other)] = x(index);
  });
  return result;
}

/// The middle one of three tied zeros has a kink that differences cannot show, since it is straight along every line.
/// Positive inputs are never moved to zero.
Input lines_to_sort(const Index& shape, int dim) { return {shape, shape[dim] > 2 ? Values::positive : Values::any}; }

Row sort_row() {
  Row row{"sort", Accuracy::exact, {}, {{[] { sort(ones({2, 3}), 2); }, {"dimension 2"}}}};
  row.picks_by_modulus = true;
  const auto add = [&](const Index& shape, int dim, bool descending) {
    row.samples.push_back({text(shape),
                           {lines_to_sort(shape, dim)},
                           [=](const Tensors& in) { return sort(in[0], dim, {.descending = descending}).values; },
                           [=](const Arrays& in) { return first_in_order(in[0], dim, shape[dim], descending); }});
  };
  add({2, 5, 3}, 1, false);
  add({35}, 0, true);
  add({2, 4}, 0, true);
  add({2, 0}, 1, false);
  return row;
}

Row topk_row() {
  Row row{"topk",
          Accuracy::exact,
          {},
          {{[] { topk(ones({2, 3}), 4); }, {"0 to 3", "[2, 3]", "is 4"}}, {[] { topk(ones({2}), -1); }, {"is -1"}}}};
  row.picks_by_modulus = true;
  const auto add = [&](const Index& shape, int dim, int64_t k, bool largest) {
    row.samples.push_back({text(shape),
                           {lines_to_sort(shape, dim)},
                           [=](const Tensors& in) { return topk(in[0], k, {.dim = dim, .largest = largest}).values; },
                           [=](const Arrays& in) { return first_in_order(in[0], dim, k, largest); }});
  };
  add({2, 37}, 1, 2, true);
  add({4, 3}, 0, 3, false);
  add({4, 2}, 1, 1, true);
  add({3}, 0, 0, true);
  return row;
}

Row masked_fill_row() {
  const auto filled = [](const Arrays& in, const std::function<Number(const Index&)>& value) {
    return Array::generate(broadcast({in[0].shape, in[1].shape}),
                           [&](const Index& i) { return in[1](i) != 0.0 ? value(i) : in[0](i); });
  };
  return {"masked_fill",
          Accuracy::exact,
          {{"a number",
            {{{3, 1, 5}}, {{2, 5}, Values::mask}},
            [](const Tensors& in) { return masked_fill(in[0], in[1], -1.5); },
            [=](const Arrays& in) { return filled(in, [](const Index& /*i*/) { return -1.5; }); }},
           {"a tensor",
            {{{3, 5}}, {{3, 5}, Values::mask}, {{}, Values::real, 1, 2}},
            [](const Tensors& in) { return masked_fill(in[0], in[1], in[2]); },
            [=](const Arrays& in) { return filled(in, in[2]); }}},
          {{[] { masked_fill(ones({2}), ones({2}), 0); }, {"boolean", "f32"}},
           {[] { masked_fill(ones({2}), ones({3}, boolean), 0); }, {"[2] and [3]"}},
           {[] { masked_fill(ones({2}), ones({2}, boolean), ones({3})); }, {"[2] and [3]"}},
           {[] { masked_fill(ones({2}), ones({2}, boolean), Number(0, 1)); }, {"imaginary"}},
           {[] { masked_fill(ones({2}, i32), ones({2}, boolean), 0.5); }, {"i32", "0.5"}},
           {[] { masked_fill(ones({2}, i32), ones({2}, boolean), ones({})); }, {"i32", "f32"}}}};
}

Row masked_select_row() {
  Row row{"masked_select", Accuracy::exact, {}, {{[] { masked_select(ones({2}), ones({2}, i64)); }, {"boolean"}}}};
  row.reads_values = true;
  for (const auto& [shape, mask] : std::vector<std::pair<Index, Index>>{{{3, 1, 7}, {2, 7}}, {{0, 2}, {2}}}) {
    row.samples.push_back({text(shape),
                           {{shape}, {mask, Values::mask}},
                           [](const Tensors& in) { return masked_select(in[0], in[1]); },
                           [](const Arrays& in) {
                             Array result;
                             for_each_index(broadcast({in[0].shape, in[1].shape}), [&](const Index& i) {
                               if (in[1](i) != 0.0) result.values.push_back(in[0](i));
                             });
                             result.shape = {std::ssize(result.values)};
                             return result;
                           }});
  }
  return row;
}

Row nonzero_row() {
  Row row{"nonzero", Accuracy::exact, {}, {{[] { nonzero(Tensor()); }, {"undefined"}}}, Result::index};
  row.reads_values = true;
  for (const Index& shape : {Index{3, 2, 7}, {0, 2}, {}}) {
    row.samples.push_back({text(shape),
                           {{shape}, {shape, Values::mask}},
                           [](const Tensors& in) { return nonzero(in[0] * in[1]); },
                           [](const Arrays& in) {
                             Array result({0, in[0].rank()});
                             for_each_index(in[0].shape, [&](const Index& i) {
                               if (in[1](i) == 0.0) return;
                               for (const int64_t at : i) result.values.emplace_back(static_cast<double>(at));
                               ++result.shape[0];
                             });
                             return result;
                           }});
  }
  return row;
}

Row meshgrid_row() {
  Row row{"meshgrid",
          Accuracy::exact,
          {},
          {{[] { meshgrid({}); }, {"there are 0"}}, {[] { meshgrid({ones({2, 2})}); }, {"vector", "[2, 2]"}}}};
  for (const bool swaps : {false, true}) {
    row.samples.push_back(moved_sample(
        swaps ? "xy" : "ij", {3}, swaps ? Index{3, 2, 1} : Index{2, 3, 1},
        [=](const Tensor& x) {
          return meshgrid({x.slice(0, 1), x, x[0]}, {.indexing = swaps ? GridIndexing::xy : GridIndexing::ij})[1];
        },
        [=](const Index& i) { return Index{i[swaps ? 0 : 1]}; }));
  }
  return row;
}

Row frequencies_row(const std::string& name, Tensor (*op)(int64_t, const FftfreqOptions&), bool one_sided) {
  Row row{name,
          Accuracy::smooth,
          {},
          {{[=] { op(-1, {}); }, {"at least", "-1"}},
           {[=] { op(4, {.d = 0}); }, {"d must", "is 0"}},
           {[=] { op(4, {.dtype = i64}); }, {"i64"}}}};
  row.constant = true;
  for (const int64_t n : {1, 6, 7}) {
    row.samples.push_back(
        {std::to_string(n),
         {{{1}}},
         [=](const Tensors& in) { return op(n, {.d = 0.3, .dtype = in[0].dtype(), .device = in[0].device()}); },
         [=](const Arrays& /*in*/) {
           return Array::generate({one_sided ? n / 2 + 1 : n}, [&](const Index& i) {
             const int64_t cycles = one_sided || 2 * i[0] < n ? i[0] : i[0] - n;
             return static_cast<double>(cycles) / static_cast<double>(n) / 0.3;
           });
         }});
  }
  return row;
}

Row one_hot_row() {
  Row row{"one_hot",
          Accuracy::exact,
          {},
          {{[] { one_hot(tensor({0, 3}), 3); }, {"label 3", "[0, 3)"}},
           {[] { one_hot(tensor({-1, 1})); }, {"label -1"}},
           {[] { one_hot(tensor({-2})); }, {"negative", "-2"}},
           {[] { one_hot(ones({0}, i64)); }, {"pass num_classes"}},
           {[] { one_hot(ones({2}, i64), 0); }, {"positive", "is 0"}},
           {[] { one_hot(ones({2})); }, {"i32 or i64", "f32"}}},
          Result::index};
  for (const Index& shape : {Index{2, 5}, {}, {0}}) {
    Index result = shape;
    result.push_back(4);
    row.samples.push_back({text(shape),
                           {{shape, Values::integer, 0, 4}},
                           [](const Tensors& in) { return one_hot(in[0], 4); },
                           [=](const Arrays& in) {
                             return Array::generate(result, [&](const Index& i) {
                               return in[0]({i.begin(), i.end() - 1}) == static_cast<double>(i.back()) ? 1.0 : 0.0;
                             });
                           }});
  }
  return row;
}

// No reference can know the random numbers. These rows check what holds for all of them, and
// tests/ops/arrange_test.cpp checks their distribution.

Row randperm_row() {
  Row row{"randperm",
          Accuracy::exact,
          {},
          {{[] { randperm(-1); }, {"negative", "-1"}},
           {[] { randperm(258, {.dtype = bf16}); }, {"bf16", "258"}},
           {[] { randperm(2, {.dtype = boolean}); }, {"dtype"}}}};
  row.constant = true;
  for (const int64_t n : {0, 21}) {
    row.samples.push_back({"sorted again, " + std::to_string(n),
                           {{{1}}},
                           [=](const Tensors& in) {
                             return sort(randperm(n, {.dtype = in[0].dtype(), .device = in[0].device()})).values;
                           },
                           [=](const Arrays& /*in*/) {
                             return Array::generate({n}, [](const Index& i) { return static_cast<double>(i[0]); });
                           }});
  }
  return row;
}

Row randn_like_row() {
  // A CUDA graph is replayed only while the generator that it draws from lives.
  const auto less_randn = [generator = Generator(0)](const Tensors& in) {
    const Tensor& x = in[0];
    generator.manual_seed(5);
    const Tensor like = randn_like(x, {.generator = generator});
    generator.manual_seed(5);
    return like - randn(x.shape(), x.dtype(), x.device(), generator);
  };
  Row row{"randn_like",
          Accuracy::exact,
          {{"less randn", {{{2, 3, 4}}}, less_randn, [](const Arrays& in) { return Array(in[0].shape); }}},
          {{[] { randn_like(ones({2}, i64)); }, {"i64"}}}};
  row.constant = true;
  return row;
}

}  // namespace

Rows arrange_rows() {
  return {flip_row(),
          roll_row(),
          repeat_row(),
          unfold_row(),
          sort_row(),
          topk_row(),
          masked_fill_row(),
          masked_select_row(),
          nonzero_row(),
          meshgrid_row(),
          frequencies_row("fftfreq", fftfreq, false),
          frequencies_row("rfftfreq", rfftfreq, true),
          one_hot_row(),
          randperm_row(),
          randn_like_row()};
}

}  // namespace argand::conformance
