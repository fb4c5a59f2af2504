#include <argand/argand.hpp>
#include <argand/io/data_digest.hpp>
#include <argand/io/npy.hpp>
#include <argand/models/darcy_data.hpp>

#include <fmt/core.h>

#include <cmath>

namespace argand::models {
namespace {

constexpr int64_t coarse = 16;
constexpr int64_t fine = 32;

Tensor read_fields(const std::filesystem::path& path, int64_t points) {
  const Tensor fields = read_npy(path);
  if (fields.dim() != 3 || fields.size(1) != points || fields.size(2) != points || fields.size(0) == 0) {
    throw FileError(fmt::format("{0}: the shape must be [count, {1}, {1}] with a positive count, but is {2}",
                                path.string(), points, to_string(fields.shape())));
  }
  if (is_complex(fields.dtype())) {
    throw FileError(fmt::format("{}: the fields must be real, but are {}", path.string(), to_string(fields.dtype())));
  }
  Tensor values = fields.to(f64).contiguous();
  if (!std::isfinite(max(abs(values)).item<double>())) {
    throw FileError(fmt::format("{}: field {} holds an infinity or a NaN", path.string(),
                                argmax(abs(values)).item<int64_t>() / (points * points)));
  }
  return values;
}

DarcyFields read_split(const std::filesystem::path& folder, std::string_view split, int64_t points) {
  const std::filesystem::path x = folder / fmt::format("{}_{}_x.npy", split, points);
  const std::filesystem::path y = folder / fmt::format("{}_{}_y.npy", split, points);
  DarcyFields fields{read_fields(x, points), read_fields(y, points)};
  if (fields.permeability.size(0) != fields.pressure.size(0)) {
    throw FileError(fmt::format("{}: it has {} fields, but {} has {}; each permeability needs its pressure", y.string(),
                                fields.pressure.size(0), x.string(), fields.permeability.size(0)));
  }
  const Tensor norms = norm(fields.pressure, {.dim = {1, 2}});
  if (min(norms).item<double>() == 0) {
    throw FileError(fmt::format("{}: field {} is zero, so no error can be relative to it", y.string(),
                                argmin(norms).item<int64_t>()));
  }
  return fields;
}

/// Solves -div(a grad u) = 1 on the fine grid, with u = 0 on the edges, by over-relaxation. `u` starts as zeros.
/// Row and column 0 stand for the far edges too.
void solve_pressure(const double* a, double* u) {
  constexpr int sweeps = 80;
  constexpr double relaxation = 1.82;
  const auto at = [](int64_t i, int64_t j) { return i % fine * fine + j % fine; };
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (int64_t i = 1; i < fine; ++i) {
      for (int64_t j = 1; j < fine; ++j) {
        const int64_t here = at(i, j);
        double inflow = 1.0 / (fine * fine);
        double conductance = 0;
        for (const int64_t next : {at(i - 1, j), at(i + 1, j), at(i, j + 1), at(i, j - 1)}) {
          inflow += (a[here] + a[next]) / 2 * u[next];
          conductance += (a[here] + a[next]) / 2;
        }
        u[here] += relaxation * (inflow / conductance - u[here]);
      }
    }
  }
}

DarcyFields simulate_fields(int64_t count, const Generator& generator) {
  const Tensor frequency = ifftshift(arange(fine, f64) - fine / 2);
  const Tensor squared = frequency * frequency;
  const Tensor amplitude = 1 / (squared + squared.unsqueeze(1) + 1);
  const Tensor smooth = ifft2(randn({count, fine, fine}, cf64, {}, generator) * amplitude).real();
  const Tensor permeability = (3 + 9 * (smooth > 0).to(f64)).contiguous();
  const Tensor pressure = zeros(permeability.shape(), f64);
  for (int64_t i = 0; i < count; ++i) solve_pressure(permeability[i].data<const double>(), pressure[i].data<double>());
  return {permeability, pressure};
}

DarcyFields coarsened(const DarcyFields& fields) {
  const auto thinned = [](const Tensor& x) {
    return x.slice(1, 0, fine, fine / coarse).slice(2, 0, fine, fine / coarse).contiguous();
  };
  return {thinned(fields.permeability), thinned(fields.pressure)};
}

}  // namespace

DarcyData load_darcy_data(const std::filesystem::path& folder) {
  DarcyData data{read_split(folder, "train", coarse), read_split(folder, "test", coarse),
                 read_split(folder, "test", fine)};
  DataDigest digest;
  for (const DarcyFields& split : {data.train, data.test, data.test_32}) {
    digest.add_values(split.permeability).add_values(split.pressure);
  }
  data.digest = digest.finish();
  return data;
}

DarcyData simulate_darcy_data(int64_t train_count, int64_t test_count) {
  const Generator generator(1);
  const DarcyFields test = simulate_fields(test_count, generator);
  return {coarsened(simulate_fields(train_count, generator)), coarsened(test), test};
}

}  // namespace argand::models
