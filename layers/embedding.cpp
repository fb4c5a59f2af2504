#include <argand/layers/description.hpp>
#include <argand/layers/embedding.hpp>
#include <argand/ops/index.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tensor/random.hpp>

namespace argand {
namespace {

std::string described(int64_t rows, int64_t features, std::optional<int64_t> padding) {
  detail::Description description("Embedding");
  description.argument(rows).argument(features);
  return description.option("padding_idx", padding ? std::to_string(*padding) : "", "").text();
}

}  // namespace

Embedding::Embedding(int64_t num_embeddings, int64_t embedding_dim, const Options& options)
    : Module(described(num_embeddings, embedding_dim, options.padding_idx)), padding_idx_(options.padding_idx) {
  if (num_embeddings < 1 || embedding_dim < 1) {
    detail::fail("Embedding", "the sizes must be positive, but are {} and {}", num_embeddings, embedding_dim);
  }
  if (padding_idx_ && (*padding_idx_ < -num_embeddings || *padding_idx_ >= num_embeddings)) {
    detail::fail("Embedding", "padding_idx {} is outside the {} rows of the weight", *padding_idx_, num_embeddings);
  }
  detail::require_floating("Embedding", options.dtype);
  const Tensor initial = randn({num_embeddings, embedding_dim}, options.dtype, options.device);
  if (padding_idx_) initial[*padding_idx_].fill_(0);
  weight_ = register_parameter("weight", initial);
}

Tensor Embedding::forward(const Tensor& x) const { return embedding(x, weight_, {.padding_idx = padding_idx_}); }

}  // namespace argand
