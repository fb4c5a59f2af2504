#pragma once

#include <argand/core/accuracy.hpp>
#include <argand/core/device.hpp>

#include <set>
#include <string>
#include <vector>

// How tests and benchmarks steer and observe the choice of kernels.
namespace argand::kernels {

/// Every implementation on the device, as "family/name".
std::vector<std::string> implementations(Device device);

/// While it lives, this thread runs the implementations called `forced` on every problem that they can solve.
class DispatchScope {
 public:
  explicit DispatchScope(std::string forced = {});
  DispatchScope(const DispatchScope&) = delete;
  DispatchScope& operator=(const DispatchScope&) = delete;
  ~DispatchScope();

  const std::string& forced() const { return forced_; }
  /// The implementations that have run, as "family/name".
  std::set<std::string>& ran() { return ran_; }
  /// The loosest accuracy class that any of them has kept to.
  Accuracy accuracy() const { return accuracy_; }
  /// Records a run.
  void note(std::string name, Accuracy declared);

 private:
  std::string forced_;
  std::set<std::string> ran_;
  Accuracy accuracy_ = Accuracy::elementwise;
  DispatchScope* outer_;
};

}  // namespace argand::kernels
