#pragma once

#include <argand/ops/attention.hpp>

#include <string_view>

// What `scaled_dot_product_attention` and MultiheadAttention share.
namespace argand::detail {

/// Throws unless the mask, which errors call `name`, is boolean or real and on the query's device.
void check_mask(std::string_view op, std::string_view name, const Tensor& mask, const Tensor& query);

/// The real attention weights [..., L, S]. The operands are already checked, and have one precision of 32 bits or more.
Tensor attention_weights(const Tensor& query, const Tensor& key, const AttentionOptions& options);

}  // namespace argand::detail
