#pragma once

#include <argand/core/view.hpp>

namespace argand::kernels {

using detail::View;

struct AttentionProblem {
  View output{};

  const View& result() const { return output; }
};

void attention(const AttentionProblem& problem);

}  // namespace argand::kernels
