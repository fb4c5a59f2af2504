#include <argand/io/npy.hpp>
#include <argand/models/darcy.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

using namespace models;

double error_of(const TrainedDarcy& model, const DarcyFields& fields) {
  return relative_l2_loss(model.predict(fields.permeability), fields.pressure).item<double>();
}

TEST(Darcy, TheSimulatedPressureSolvesTheEquation) {
  const auto [a, u] = simulate_darcy_data(1, 3).test_32;
  // The flow between each point and the next along a dimension.
  const auto divergence = [](const Tensor& permeability, const Tensor& pressure, int dim) {
    const Tensor flow = (permeability.slice(dim, 1) + permeability.slice(dim, 0, -1)) / 2 *
                        (pressure.slice(dim, 0, -1) - pressure.slice(dim, 1));
    return (flow.slice(dim, 1) - flow.slice(dim, 0, -1)).slice(3 - dim, 1, -1) * (32 * 32);
  };
  EXPECT_LT(relative_error(divergence(a, u, 1) + divergence(a, u, 2), ones({3, 30, 30}, f64)), 1e-2);
  EXPECT_EQ(norm(u.select(1, 0)).item<double>(), 0);
}

TEST(Darcy, LearnsInAnyUnitsAndCarriesOverToAFinerGrid) {
  DarcyData data = simulate_darcy_data(24, 8);
  for (DarcyFields* fields : {&data.train, &data.test, &data.test_32}) {
    *fields = {fields->permeability * 1e-12, fields->pressure * 1e9};
  }
  const TrainedDarcy model = train_darcy(data.train, {.dtype = f16, .steps = 40});
  const Tensor average = mean(data.train.pressure, 0).expand(data.test.pressure.shape());
  const auto blind = relative_l2_loss(average, data.test.pressure).item<double>();
  EXPECT_LT(error_of(model, data.test), 0.7 * blind);
  EXPECT_LT(error_of(model, data.test_32), 0.7 * blind);
}

TEST(Darcy, LearnsAFlowThatDiffersWithTheAxesSwapped) {
  // The medium is its own transpose, but the pressure rises along one axis alone.
  const Tensor ramp = (arange(16, f64) / 16).expand({4, 16, 16});
  const DarcyFields fields{ones({4, 16, 16}, f64), ramp};
  const double to_symmetric = relative_error((ramp + ramp.transpose(1, 2)) / 2, ramp);
  EXPECT_LT(error_of(train_darcy(fields, {.steps = 40}), fields), to_symmetric / 3);
}

TEST(Darcy, TrainingRepeatsForASeedEvenOnOneUniformField) {
  const DarcyFields uniform{ones({1, 16, 16}, f64), ones({1, 16, 16}, f64)};
  const auto error = [&](std::uint64_t seed) {
    return error_of(train_darcy(uniform, {.seed = seed, .steps = 2}), uniform);
  };
  EXPECT_EQ(error(1), error(1));
  EXPECT_NE(error(1), error(2));
}

class DarcyFolder : public ::testing::Test {
 protected:
  DarcyFolder() {
    for (const auto& [split, points] : {std::pair("train_16", 16), {"test_16", 16}, {"test_32", 32}}) {
      write(std::string(split) + "_x.npy", rand({2, points, points}) > 0.5);
      write(std::string(split) + "_y.npy", rand({2, points, points}));
    }
  }

  void write(const std::string& name, const Tensor& fields) const { write_npy(folder.path() / name, fields); }
  ::testing::AssertionResult is_refused(const std::vector<std::string>& phrases) const {
    return throws<FileError>([&] { load_darcy_data(folder.path()); }, phrases);
  }

  TemporaryFolder folder;
};

TEST_F(DarcyFolder, TakesAnyRealDtypeAndOrder) {
  const Tensor fields = randint(1, 9, {2, 32, 32});
  write_npy(folder.path() / "test_32_x.npy", fields, {.fortran_order = true});
  EXPECT_TRUE(equal(load_darcy_data(folder.path()).test_32.permeability, fields.to(f64)));
}

TEST_F(DarcyFolder, RefusesBadFieldsAndNamesTheFile) {
  const Tensor one = ones({16, 16});
  const std::vector<std::pair<Tensor, std::string>> faults = {{one, "[16, 16]"},
                                                              {ones({2, 16, 17}), "[count, 16, 16]"},
                                                              {ones({0, 16, 16}), "positive count"},
                                                              {ones({2, 16, 16}, cf32), "must be real"},
                                                              {ones({3, 16, 16}), "test_16_x.npy has 2"},
                                                              {stack({one, one * nan}), "field 1 holds"},
                                                              {stack({one * -inf, one}), "field 0 holds"},
                                                              {stack({one, one * 0}), "field 1 is zero"}};
  for (const auto& [fields, phrase] : faults) {
    write("test_16_y.npy", fields);
    EXPECT_TRUE(is_refused({"test_16_y.npy: ", phrase}));
  }
}

TEST_F(DarcyFolder, RefusesMissingAndDamagedFiles) {
  folder.write("test_32_y.npy", "no array");
  EXPECT_TRUE(is_refused({"test_32_y.npy"}));
  std::filesystem::remove(folder.path() / "train_16_x.npy");
  EXPECT_TRUE(is_refused({"train_16_x.npy"}));
}

}  // namespace
}  // namespace argand::testing
