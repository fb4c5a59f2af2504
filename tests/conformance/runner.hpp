#pragma once

#include <argand/tests/conformance/table.hpp>

#include <set>

namespace argand::conformance {

/// All rows.
const Rows& table();

/// Reports failures through GoogleTest.
void check_row(const Row& row);

/// The implementations that checks have run so far, as "family/name".
std::set<std::string>& reached_implementations();

/// A static one counts a check that adds to those. The gate runs once all have been made.
class CountedCheck {
 public:
  explicit CountedCheck(std::size_t parts = 1) : left_(parts) { outstanding() += parts; }
  void done() {
    if (left_ == 0) return;
    --left_;
    --outstanding();
  }
  static std::size_t& outstanding() {
    static std::size_t count = 0;
    return count;
  }

 private:
  std::size_t left_;
};

}  // namespace argand::conformance
