#pragma once

#include <argand/argand.hpp>

#include <gtest/gtest.h>

#include <complex>
#include <filesystem>
#include <functional>
#include <limits>
#include <string>
#include <vector>

namespace argand::testing {

using Number = std::complex<double>;
using Numbers = std::vector<Number>;
using namespace std::complex_literals;

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr std::array floating_dtypes = {f16, bf16, f32, f64, cf16, cbf16, cf32, cf64};

/// The device under test, which ARGAND_TEST_DEVICE names; else the CPU. If it is missing, every test is skipped.
Device device();
/// Short for `x.to(device())`.
Tensor placed(const Tensor& x);
/// Normal noise on the device under test, with the same values on every device.
Tensor placed_noise(const Shape& shape, DType dtype, std::uint64_t seed);

/// On the device under test. A real dtype takes the real parts.
Tensor make(const Numbers& values, DType dtype, const Shape& shape = {-1});
Tensor make_leaf(const Numbers& values, DType dtype, const Shape& shape = {-1});

/// Whether each element is within `tolerance`, relative to the expected modulus. NaN matches NaN.
::testing::AssertionResult holds(const Tensor& actual, const Numbers& expected, double tolerance = 0);
::testing::AssertionResult equal(const Tensor& actual, const Tensor& expected);
double relative_error(const Tensor& actual, const Tensor& expected);

::testing::AssertionResult mentions(const std::string& text, const std::vector<std::string>& phrases);

/// Whether `action` throws an Exception whose message has every phrase.
template <class Exception = ValueError>
::testing::AssertionResult throws(const std::function<void()>& action, const std::vector<std::string>& phrases) {
  try {
    action();
  } catch (const Exception& error) {
    return mentions(error.what(), phrases);
  } catch (const std::exception& error) {
    return ::testing::AssertionFailure() << "another kind of exception: " << error.what();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

/// Runs once if a GPU is under test.
void for_each_simd_target(const std::function<void()>& check);
/// Crosses the SIMD targets with forcing each implementation of a family.
void for_each_implementation(const std::string& family, const std::function<void()>& check);

class ThreadCount {
 public:
  explicit ThreadCount(int count) { set_num_threads(count); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount() { set_num_threads(outer_); }

 private:
  int outer_ = num_threads();
};

class AccuracySetting {
 public:
  explicit AccuracySetting(Accuracy wanted) { set_accuracy(wanted); }
  AccuracySetting(const AccuracySetting&) = delete;
  AccuracySetting& operator=(const AccuracySetting&) = delete;
  ~AccuracySetting() { set_accuracy(outer_); }

 private:
  Accuracy outer_ = accuracy();
};

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(const std::string& name, const std::string& contents) const;

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);
std::filesystem::path source_folder();
/// The entry of the folder that ARGAND_DATA names; empty if there is none.
std::filesystem::path data_path(const std::string& name);

}  // namespace argand::testing
