#include <argand/kernels/cpu/simd/targets.hpp>
#include <argand/kernels/dispatch.hpp>
#include <argand/tests/support/testing.hpp>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace argand::testing {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

namespace {

class DeviceIsPresent : public ::testing::Environment {
  void SetUp() override {
    try {
      synchronize(device());
    } catch (const DeviceError& error) {
      if (Device::best().is_cpu()) GTEST_SKIP() << "No GPU to test on: " << error.what();
      throw;
    }
  }
};

const auto* const presence = ::testing::AddGlobalTestEnvironment(new DeviceIsPresent);

}  // namespace

Device device() {
  static const Device chosen = [] {
    const char* name = std::getenv("ARGAND_TEST_DEVICE");
    return name != nullptr ? Device::parse(name) : Device::cpu();
  }();
  return chosen;
}

Tensor placed(const Tensor& x) { return x.to(device()); }

Tensor placed_noise(const Shape& shape, DType dtype, std::uint64_t seed) {
  return placed(randn(shape, dtype, {}, Generator(seed)));
}

Tensor make(const Numbers& values, DType dtype, const Shape& shape) {
  const Tensor exact = tensor(values, shape);
  return placed((is_complex(dtype) ? exact : exact.real()).to(dtype).contiguous());
}

Tensor make_leaf(const Numbers& values, DType dtype, const Shape& shape) {
  return make(values, dtype, shape).requires_grad_();
}

AssertionResult holds(const Tensor& actual, const Numbers& expected, double tolerance) {
  const Numbers values = actual.to_vector<Number>();
  if (values.size() != expected.size()) return AssertionFailure() << actual << " should have " << expected.size();
  const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (same(values[i].real(), expected[i].real()) && same(values[i].imag(), expected[i].imag())) continue;
    // Halving keeps the modulus of the largest doubles finite.
    const double allowed = tolerance * std::abs(expected[i] / 2.0);
    if (std::isfinite(allowed) && tolerance > 0 && std::abs((values[i] - expected[i]) / 2.0) <= allowed) continue;
    return AssertionFailure() << "element " << i << " is " << ::testing::PrintToString(values[i]) << ", not "
                              << expected[i] << " (off by " << std::abs(values[i] - expected[i]) << "), in " << actual;
  }
  return AssertionSuccess();
}

AssertionResult equal(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape() || actual.dtype() != expected.dtype()) {
    return AssertionFailure() << actual << " differs in shape or dtype from " << expected;
  }
  return holds(actual, expected.to_vector<Number>());
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  const NoGrad no_grad;
  const Tensor wanted = expected.to(Device::cpu()).to(cf64);
  return (norm(actual.to(Device::cpu()) - wanted) / norm(wanted)).item<double>();
}

AssertionResult mentions(const std::string& text, const std::vector<std::string>& phrases) {
  for (const std::string& phrase : phrases) {
    if (text.find(phrase) == std::string::npos) return AssertionFailure() << "'" << phrase << "' is not in: " << text;
  }
  return AssertionSuccess();
}

void for_each_simd_target(const std::function<void()>& check) {
  if (!device().is_cpu()) return check();
  std::vector<std::string> targets = kernels::cpu::simd_targets();
  // The best comes last, and so stays chosen.
  std::ranges::reverse(targets);
  for (const std::string& target : targets) {
    SCOPED_TRACE(target);
    kernels::cpu::use_simd_target(target);
    check();
  }
}

void for_each_implementation(const std::string& family, const std::function<void()>& check) {
  for (const std::string& name : kernels::implementations(device())) {
    if (!name.starts_with(family + "/")) continue;
    SCOPED_TRACE(name);
    const kernels::DispatchScope scope(name.substr(family.size() + 1));
    for_each_simd_target(check);
  }
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = (std::filesystem::temp_directory_path() / "argand-XXXXXX").string();
  if (mkdtemp(pattern.data()) == nullptr) throw FileError(pattern + ": cannot be made");
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TemporaryFolder::write(const std::string& name, const std::string& contents) const {
  std::ofstream(path_ / name, std::ios::binary) << contents;
  return path_ / name;
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

std::filesystem::path source_folder() { return ARGAND_SOURCE_DIR; }

std::filesystem::path data_path(const std::string& name) {
  const char* folder = std::getenv("ARGAND_DATA");
  if (folder == nullptr || !std::filesystem::exists(std::filesystem::path(folder) / name)) return {};
  return std::filesystem::path(folder) / name;
}

}  // namespace argand::testing
