#pragma once

#include <argand/core/view.hpp>

namespace argand::kernels {

using detail::View;

struct ScanProblem {
  View output{};

  const View& result() const { return output; }
};

void scan(const ScanProblem& problem);

}  // namespace argand::kernels
