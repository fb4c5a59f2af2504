#pragma once

#include <argand/core/view.hpp>

namespace argand::kernels {

using detail::View;

struct SortProblem {
  View output{};

  const View& result() const { return output; }
};

void sort(const SortProblem& problem);

}  // namespace argand::kernels
