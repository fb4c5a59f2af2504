#include <argand/tests/conformance/lines.hpp>
#include <argand/tests/conformance/table.hpp>

namespace argand::conformance {
namespace {

struct Over {
  Index shape;
  Index dims;
  bool keepdim = false;
};

using Call = std::function<Tensor(const Tensor&, const Over&)>;
using Reducer = std::function<Number(const Array&, const Line&)>;

const std::vector<Over> along_one = {{{3, 5, 7}, {1}}, {{3, 5, 7}, {-1}, true}, {{4, 1, 3}, {0}}, {{0, 3}, {1}},
                                     {{2, 1031}, {1}}, {{1201, 12}, {0}},       {{3, 1103}, {0}}, {{17'001, 3}, {0}}};
const std::vector<Over> along_all = {{{3, 5, 7}, {}}, {{2}, {}}, {{211, 199}, {}}};
const std::vector<Over> along_several = {
    {{3, 4, 5, 2}, {0, 2}}, {{2, 3, 4, 5}, {3, 0, -2}, true}, {{5, 3, 701}, {0, 2}}};

std::vector<Sample> reductions(std::initializer_list<std::vector<Over>> groups, const Call& call,
                               const Reducer& reducer) {
  std::vector<Sample> samples;
  for (const std::vector<Over>& group : groups) {
    for (const Over& over : group) {
      samples.push_back({text(over.shape) + " over " + text(over.dims),
                         {{over.shape}},
                         [=](const Tensors& in) { return call(in[0], over); },
                         [=](const Arrays& in) {
                           return Lines(in[0], over.dims, over.keepdim).reduce([&](const Line& line) {
                             return reducer(in[0], line);
                           });
                         }});
    }
  }
  return samples;
}

Number total(const Array& x, const Line& line) {
  return sum_over(line, [&](int64_t i) { return x.values[i]; });
}

Number average(const Array& x, const Line& line) { return total(x, line) / static_cast<double>(line.size()); }

/// The mean of `term` over the elements with the largest `key`.
Number over_ties(const Line& line, const std::function<double(int64_t)>& key,
                 const std::function<Number(int64_t)>& term) {
  const double best = key(std::ranges::max(line, {}, key));
  Line ties;
  std::ranges::copy_if(line, std::back_inserter(ties), [&](int64_t i) { return key(i) == best; });
  return sum_over(ties, term) / static_cast<double>(ties.size());
}

Row var_row() {
  Row row{"var", Accuracy::smooth, {}, {{[] { var(ones({2}, i64)); }, {"floating", "i64"}}}, Result::real};
  for (const double correction : {1.0, 0.0}) {
    const auto call = [=](const Tensor& x, const Over& over) {
      return var(x, Shape(over.dims), {.correction = correction, .keepdim = over.keepdim});
    };
    const auto reducer = [=](const Array& x, const Line& line) {
      const Number centre = average(x, line);
      return sum_over(line, [&](int64_t i) { return std::norm(x.values[i] - centre); }) /
             (static_cast<double>(line.size()) - correction);
    };
    std::ranges::move(correction == 1 ? reductions({along_one, along_all}, call, reducer)
                                      : reductions({along_several}, call, reducer),
                      std::back_inserter(row.samples));
  }
  return row;
}

Row norm_row() {
  Row row{"norm", Accuracy::smooth, {}, {{[] { norm(ones({2}), {.p = -1}); }, {"positive", "-1"}}}, Result::real};
  for (const double p : {2.0, 1.0, 3.5, HUGE_VAL}) {
    const auto call = [=](const Tensor& x, const Over& over) {
      return norm(x, {.p = p, .dim = Shape(over.dims), .keepdim = over.keepdim});
    };
    const auto reducer = [=](const Array& x, const Line& line) -> Number {
      if (std::isinf(p)) {
        return over_ties(
            line, [&](int64_t i) { return std::abs(x.key(i)); }, [&](int64_t i) { return std::abs(x.values[i]); });
      }
      return std::pow(sum_over(line, [&](int64_t i) { return std::pow(std::abs(x.values[i]), p); }).real(), 1 / p);
    };
    std::ranges::move(
        p == 2 ? reductions({along_one, along_all}, call, reducer) : reductions({along_several}, call, reducer),
        std::back_inserter(row.samples));
  }
  return row;
}

/// `sign` is 1 for the largest and -1 for the smallest.
Rows extreme_rows(const std::string& name, double sign, const Call& value, const Call& position) {
  const auto winner = [sign](const Array& x, const Line& line) {
    return std::ranges::max_element(line, {}, [&](int64_t i) { return sign * x.key(i); });
  };
  Row values{
      name,
      Accuracy::exact,
      reductions({along_one}, value, [=](const Array& x, const Line& line) { return x.values[*winner(x, line)]; }),
      {{[value] { value(ones({2, 0}), {{}, {1}}); }, {"nothing", "[2, 0]"}}}};
  values.picks_by_modulus = true;
  const auto overall = [=](const Array& x, const Line& line) {
    if (x.is_complex) return x.values[*winner(x, line)];
    return over_ties(line, [&](int64_t i) { return sign * x.key(i); }, [&](int64_t i) { return x.values[i]; });
  };
  std::ranges::move(reductions({along_all}, value, overall), std::back_inserter(values.samples));
  const auto index = [=](const Array& x, const Line& line) {
    return static_cast<double>(winner(x, line) - line.begin());
  };
  return {values,
          {"arg" + name, Accuracy::exact, reductions({along_one, along_all}, position, index), {}, Result::index}};
}

Row softmax_row(const std::string& name, Tensor (*op)(const Tensor&, int64_t), bool logarithm) {
  Row row{name,         Accuracy::smooth, {}, {{[op] { op(ones({2, 3}), 2); }, {"dimension 2"}}},
          Result::same, Domain::real_only};
  for (const Over& over :
       {Over{{3, 5, 7}, {1}}, {{4, 10}, {-1}}, {{4, 1}, {1}}, {{0, 3}, {1}}, {{3, 0}, {1}}, {{2, 67}, {1}}}) {
    row.samples.push_back({text(over.shape),
                           {{over.shape}},
                           [=](const Tensors& in) { return op(in[0], over.dims[0]); },
                           [=](const Arrays& in) {
                             Array result = log_softmax_of(in[0], over.dims[0]);
                             for (Number& value : result.values) value = logarithm ? value : std::exp(value);
                             return result;
                           }});
  }
  return row;
}

}  // namespace

Rows reduction_rows() {
  const std::vector<Over> of_nothing = {{{3, 0}, {1}}, {{}, {}}};
  Rows rows = {
      {"sum",
       Accuracy::sums,
       reductions(
           {along_one, along_all, along_several, of_nothing},
           [](const Tensor& x, const Over& over) { return sum(x, Shape(over.dims), {over.keepdim}); }, total),
       {{[] { sum(ones({2, 3}), 2); }, {"dimension 2", "2 dimensions"}},
        {[] { sum(ones({2, 3}), {1, -1}); }, {"twice"}}}},
      {"mean",
       Accuracy::sums,
       reductions(
           {along_one, along_all, along_several},
           [](const Tensor& x, const Over& over) { return mean(x, Shape(over.dims), {over.keepdim}); }, average),
       {{[] { mean(ones({2}, boolean)); }, {"floating", "boolean"}}}},
      var_row(),
      norm_row(),
  };
  std::ranges::move(extreme_rows(
                        "max", 1,
                        [](const Tensor& x, const Over& over) {
                          return over.dims.empty() ? max(x) : max(x, over.dims[0], {over.keepdim}).values;
                        },
                        [](const Tensor& x, const Over& over) {
                          return over.dims.empty() ? argmax(x) : argmax(x, over.dims[0], {over.keepdim});
                        }),
                    std::back_inserter(rows));
  std::ranges::move(extreme_rows(
                        "min", -1,
                        [](const Tensor& x, const Over& over) {
                          return over.dims.empty() ? min(x) : min(x, over.dims[0], {over.keepdim}).values;
                        },
                        [](const Tensor& x, const Over& over) {
                          return over.dims.empty() ? argmin(x) : argmin(x, over.dims[0], {over.keepdim});
                        }),
                    std::back_inserter(rows));
  rows.push_back(softmax_row("softmax", softmax, false));
  rows.push_back(softmax_row("log_softmax", log_softmax, true));
  return rows;
}

}  // namespace argand::conformance
