#include <argand/tests/conformance/fourier.hpp>
#include <argand/tests/conformance/table.hpp>

namespace argand::conformance {
namespace {

struct Kind {
  bool inverse;
  bool real;
};

/// A transform with every option spelled out.
struct Case {
  Index shape;
  Index dims;
  Index lengths;
  FftNorm norm = FftNorm::backward;
};

Array transformed(Array x, Kind kind, const Case& spec) {
  for (std::size_t i = 0; i < spec.dims.size(); ++i) {
    const int64_t n = spec.lengths[i];
    const bool halved = kind.real && i + 1 == spec.dims.size();
    x = along(x, spec.dims[i], halved && !kind.inverse ? n / 2 + 1 : n, [&](const Signal& line) {
      return halved && kind.inverse ? real_inverse_dft(line, n) : dft(line, n, kind.inverse);
    });
  }
  const auto total = static_cast<double>(count_of(spec.lengths));
  const bool divided = spec.norm == (kind.inverse ? FftNorm::backward : FftNorm::forward);
  for (Number& value : x.values) value /= spec.norm == FftNorm::ortho ? std::sqrt(total) : (divided ? total : 1);
  return x;
}

Row empty_row(const std::string& name, Kind kind) {
  return {name,
          Accuracy::transform,
          {},
          {},
          kind.real && kind.inverse ? Result::real : Result::complex,
          kind.real && !kind.inverse ? Domain::real_only : Domain::any};
}

void add_sample(Row& row, Kind kind, const Case& spec, const std::function<Tensor(const Tensor&)>& call) {
  row.samples.push_back({text(spec.shape) + " along " + text(spec.dims) + " as " + text(spec.lengths),
                         {{spec.shape}},
                         [call](const Tensors& in) { return call(in[0]); },
                         [=](const Arrays& in) { return transformed(in[0], kind, spec); },
                         spec.lengths});
}

Row single_row(const std::string& name, Kind kind, Tensor (*op)(const Tensor&, const FftOptions&)) {
  Row row = empty_row(name, kind);
  row.bad_calls = {{[op] { op(ones({4}), {.n = 0}); }, {"positive", "0"}},
                   {[op] { op(ones({4}), {.n = -1}); }, {"positive", "-1"}},
                   {[op] { op(ones({2, 0}), {}); }, {"positive", "[2, 0]"}},
                   {[op] { op(ones({4}), {.dim = 1}); }, {"dimension 1"}},
                   {[op] { op(ones({}), {}); }, {"dimension"}}};
  const bool half_input = kind.real && kind.inverse;
  const auto add = [&](Index shape, int64_t dim, int64_t n, FftNorm norm, bool whole = true) {
    if (whole && half_input) shape[dim] = n / 2 + 1;
    add_sample(row, kind, {shape, {dim}, {n}, norm},
               [=](const Tensor& x) { return op(x, {.n = n, .dim = dim, .norm = norm}); });
  };
  // Every radix, primes below and above the largest, and lengths that split into whole and into overlapping vectors.
  int count = 0;
  for (const int64_t n : {1, 2, 3, 4, 6, 8, 14, 16, 17, 30, 32, 64, 66, 128, 131, 143, 256, 262, 323, 400, 512}) {
    add({n < 64 ? 19 : (n < 256 ? 2 : 1), n}, 1, n, static_cast<FftNorm>(count++ % 3));
  }
  add({12, 35}, 0, 12, FftNorm::ortho);
  add({2, 9, 17}, 1, 9, FftNorm::backward);
  add({33, 40}, 1, 40, FftNorm::forward);
  for (const int64_t n : {5, 6, 40, 41, 137}) add({3, 11}, 1, n, FftNorm::backward, false);
  add({0, 8}, 1, 8, FftNorm::backward);
  add({2, 0}, 1, 4, FftNorm::backward, false);
  add_sample(row, kind, {{3, 7}, {1}, {half_input ? 12 : 7}}, [op](const Tensor& x) { return op(x, {}); });
  row.samples.push_back({"broadcast",
                         {{{1, 10}}},
                         [op](const Tensors& in) { return op(in[0].expand({18, 10}), {.n = 10}).slice(0, 17); },
                         [kind](const Arrays& in) { return transformed(in[0], kind, {{}, {1}, {10}}); },
                         {10}});
  return row;
}

Row multiple_row(const std::string& name, Kind kind, Tensor (*op)(const Tensor&, const FftnOptions&), bool two) {
  Row row = empty_row(name, kind);
  row.bad_calls = {{[op] { op(ones({4, 4}), {.dim = {1, -1}}); }, {"[1, -1]", "twice"}},
                   {[op] { op(ones({4, 4}), {.s = {4, 4, 4}}); }, {"[4, 4, 4]", "[4, 4]"}},
                   {[op] { op(ones({4, 4}), {.s = {4, -2}}); }, {"positive", "-2"}}};
  const int64_t last = kind.real && kind.inverse ? 8 : 5;
  const auto add = [&](const Case& spec, const FftnOptions& options) {
    add_sample(row, kind, spec, [=](const Tensor& x) { return op(x, options); });
  };
  add(two ? Case{{3, 4, 5}, {1, 2}, {4, last}} : Case{{3, 4, 5}, {0, 1, 2}, {3, 4, last}}, {});
  add({{2, 6, 5}, {1, 2}, {4, 9}, FftNorm::ortho}, {.s = {4, 9}, .norm = FftNorm::ortho});
  add({{5, 2, 18}, {2, 0}, {18, 7}, FftNorm::forward}, {.s = {-1, 7}, .dim = {-1, 0}, .norm = FftNorm::forward});
  return row;
}

Row shift_row(const std::string& name, Tensor (*op)(const Tensor&, const Dims&), bool back) {
  Row row{name, Accuracy::exact, {}, {{[op] { op(ones({2, 3}), 2); }, {"dimension 2"}}}};
  const std::vector<std::pair<Index, Index>> cases = {
      {{4, 5, 3}, {}}, {{4, 7}, {1}}, {{1, 2}, {0, 1}}, {{0, 3}, {}}, {{}, {}}};
  for (const auto& spec : cases) {
    const auto reference = [=](const Arrays& in) {
      return Array::generate(spec.first, [&](Index index) {
        for (int64_t dim = 0; dim < in[0].rank(); ++dim) {
          const int64_t size = spec.first[dim];
          if (!spec.second.empty() && std::ranges::count(spec.second, dim) == 0) continue;
          index[dim] = (index[dim] + (back ? size / 2 : size - size / 2)) % size;
        }
        return in[0](index);
      });
    };
    row.samples.push_back({text(spec.first),
                           {{spec.first}},
                           [=](const Tensors& in) { return op(in[0], Shape(spec.second)); },
                           reference});
  }
  return row;
}

}  // namespace

Rows fft_rows() {
  constexpr Kind forward{false, false};
  constexpr Kind inverse{true, false};
  constexpr Kind from_real{false, true};
  constexpr Kind to_real{true, true};
  return {single_row("fft", forward, fft),
          single_row("ifft", inverse, ifft),
          single_row("rfft", from_real, rfft),
          single_row("irfft", to_real, irfft),
          multiple_row("fftn", forward, fftn, false),
          multiple_row("ifftn", inverse, ifftn, false),
          multiple_row("rfftn", from_real, rfftn, false),
          multiple_row("irfftn", to_real, irfftn, false),
          multiple_row("fft2", forward, fft2, true),
          multiple_row("ifft2", inverse, ifft2, true),
          multiple_row("rfft2", from_real, rfft2, true),
          multiple_row("irfft2", to_real, irfft2, true),
          shift_row("fftshift", fftshift, false),
          shift_row("ifftshift", ifftshift, true)};
}

}  // namespace argand::conformance
