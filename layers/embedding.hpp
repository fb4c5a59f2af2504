#pragma once

#include <argand/layers/module.hpp>

#include <optional>

namespace argand {

/// Looks up integer indices [...] in a learned table [num_embeddings, embedding_dim], and returns [..., embedding_dim].
/// The table is initialized from the normal distribution with E|w|^2 = 1.
class Embedding : public Module {
 public:
  struct Options {
    detail::ByName by_name{};
    /// The index of a row that starts as zeros and gets no gradient. A negative one counts from the end.
    detail::OptionalInteger padding_idx{};
    Device device{};
    DType dtype = f32;
  };

  Embedding(int64_t num_embeddings, int64_t embedding_dim, const Options& options);
  Embedding(int64_t num_embeddings, int64_t embedding_dim) : Embedding(num_embeddings, embedding_dim, Options()) {}
  template <class A, class B, class O = Options>
    requires detail::NotAllIntegers<A, B>
  Embedding(A num_embeddings, B embedding_dim, const O& options = {}) = delete;

  Tensor forward(const Tensor& x) const override;
  Embedding clone() const { return argand::clone(*this); }
  const Tensor& weight() const { return weight_; }

 private:
  std::optional<int64_t> padding_idx_;
  Tensor weight_;
};

}  // namespace argand
