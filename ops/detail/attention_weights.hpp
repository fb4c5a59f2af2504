#pragma once

#include <argand/ops/attention.hpp>

#include <array>
#include <string_view>

// What `scaled_dot_product_attention` and MultiheadAttention share.
namespace argand::detail {

/// Throws unless the mask, which errors call `name`, is boolean or real and on the query's device.
void check_mask(std::string_view op, std::string_view name, const Tensor& mask, const Tensor& query);

/// The factor on the scores.
double attention_scale(const Tensor& query, const AttentionOptions& options);

/// Real views of a query and a key, whose product is Re(Q K^H) for half the work of the complex one.
std::array<Tensor, 2> real_rows(const Tensor& query, const Tensor& key);

/// All the real attention weights [..., L, S], for a caller who asks for them and for higher derivatives. The operands
/// are already checked, and have one precision of 32 bits or more.
Tensor attention_weights(const Tensor& query, const Tensor& key, const AttentionOptions& options);

}  // namespace argand::detail
