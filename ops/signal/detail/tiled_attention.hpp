#pragma once

#include <argand/ops/attention.hpp>

#include <string_view>

namespace argand::detail {

/// Attention in memory that is linear in the lengths. The operands are already checked, and have one precision of 32
/// bits or more. The result is complex if the value is.
Tensor tiled_attention(std::string_view op, const Tensor& query, const Tensor& key, const Tensor& value,
                       const AttentionOptions& options);

}  // namespace argand::detail
