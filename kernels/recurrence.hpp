#pragma once

#include <argand/core/view.hpp>

namespace argand::kernels {

using detail::View;

struct RecurrenceProblem {
  View output{};

  const View& result() const { return output; }
};

void recurrence(const RecurrenceProblem& problem);

}  // namespace argand::kernels
