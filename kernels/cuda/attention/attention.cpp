// This is the GPU's attention. It takes a block of queries at a time through cuBLAS's products, with the kernel of
// weight_rows.cu between them. Short sequences are one block.
#include <argand/core/allocator.hpp>
#include <argand/kernels/cuda/attention/weight_rows.hpp>
#include <argand/kernels/cuda/elementwise/copy_batch.hpp>
#include <argand/kernels/cuda/families.hpp>
#include <argand/kernels/cuda/runtime/workspace.hpp>
#include <argand/kernels/cuda/support/axes.hpp>
#include <argand/kernels/cuda/vendor/product.hpp>
#include <argand/kernels/cuda/vendor/tf32.hpp>

namespace argand::kernels::cuda {
namespace {

class QueryBlocks {
 public:
  explicit QueryBlocks(const AttentionProblem& problem)
      : problem_(problem), tf32_(may_use_tf32(GemmProblem{.c = problem.output, .accuracy = problem.accuracy})) {
    // A block's scores take a piece of the workspace, or as much as the keys and values do if that is more. With at
    // most 512 queries, their size is also linear in the length well before it reaches that bound.
    const int64_t row_bytes = detail::product(batch_) * key_count_ * element_size(problem.output.dtype);
    const int64_t most =
        std::max(std::min<int64_t>(piece_bytes / row_bytes, 512), problem.key.shape[-1] + problem.value.shape[-1]);
    block_queries_ = detail::ceil_div(query_count_, detail::ceil_div(query_count_, most));
    CopyBatch copies;
    query_ = as_one_batch(problem.query, copies);
    key_ = as_one_batch(problem.key, copies);
    if (!problem.cotangent || problem.needs_score_gradient()) value_ = as_one_batch(problem.value, copies);
    if (problem.cotangent) cotangent_ = as_one_batch(problem.cotangent, copies);
    copies.run();
  }

  void forward() {
    const View nonfinite = problem_.hides_keys() ? nonfinite_rows(value_) : View();
    const View values = nonfinite ? cleared(value_, nonfinite) : value_;
    const View memory = temporary(block_queries_, key_count_);
    for_each_block([&](int64_t first, int64_t queries, int64_t keys) {
      const View scores = reshaped(memory, queries, keys);
      multiply(rows(query_, first, queries), transposed(rows(key_, 0, keys)), scores);
      weigh_rows(problem_, {.first_query = first, .scores = scores, .nonfinite_values = nonfinite});
      multiply(scores, rows(values, 0, keys), rows(problem_.output, first, queries));
    });
  }

  void backward() {
    // A score with a factor that is not finite has the gradient 0 or NaN. Clearing that factor keeps both.
    const auto finite = [&](const View& x, const View& wanted) {
      return wanted && problem_.hides_keys() ? cleared(x, nonfinite_rows(x)) : x;
    };
    const View finite_keys = finite(key_, problem_.query_gradient);
    const View finite_queries = finite(query_, problem_.key_gradient);
    const auto block_if = [&](bool is_needed) { return is_needed ? temporary(block_queries_, key_count_) : View(); };
    const std::array memory = {block_if(true), block_if(problem_.needs_score_gradient()),
                               block_if(static_cast<bool>(problem_.mask_gradient))};
    for_each_block([&](int64_t first, int64_t queries, int64_t keys) {
      const WeightRows block{.first_query = first,
                             .scores = reshaped(memory[0], queries, keys),
                             .gradients = reshaped(memory[1], queries, keys),
                             .mask_gradients = reshaped(memory[2], queries, keys)};
      const View cotangent = rows(cotangent_, first, queries);
      multiply(rows(query_, first, queries), transposed(rows(key_, 0, keys)), block.scores);
      if (block.gradients) multiply(cotangent, transposed(rows(value_, 0, keys)), block.gradients);
      weigh_rows(problem_, block);

      const bool starts_sums = first + queries == query_count_;
      const auto add_to_keys = [&](const View& gradient, const View& left, const View& right) {
        if (!gradient) return;
        if (starts_sums) fill(rows(gradient, keys, key_count_ - keys), 0);
        multiply(transposed(left), right, rows(gradient, 0, keys), !starts_sums);
      };
      add_to_keys(problem_.value_gradient, block.scores, cotangent);
      add_to_keys(problem_.key_gradient, block.gradients, rows(finite_queries, first, queries));
      if (problem_.query_gradient) {
        multiply(block.gradients, rows(finite_keys, 0, keys), rows(problem_.query_gradient, first, queries));
      }
      if (block.mask_gradients) add_to_mask(block);
    });
  }

 private:
  static View rows(const View& view, int64_t first, int64_t count) { return view.slice(view.rank() - 2, first, count); }
  static View transposed(const View& view) { return view.transpose(view.rank() - 2, view.rank() - 1); }
  static View with_shape(const View& memory, const Shape& shape) {
    return detail::dense_view(memory.data, memory.dtype, memory.device, shape, detail::row_major_order(shape.size()));
  }
  View reshaped(const View& memory, int64_t height, int64_t width) const {
    return with_shape(memory, detail::joined(batch_, {height, width}));
  }

  /// Row-major matrices that last as long as this object.
  View temporary(int64_t height, int64_t width) {
    const View& like = problem_.output;
    buffers_.emplace_back(detail::product(batch_) * height * width * element_size(like.dtype), like.device);
    return reshaped({buffers_.back().data(), like.dtype, like.device}, height, width);
  }

  /// The matrices as one call of cuBLAS can take them. Otherwise each product would copy them, or make several calls.
  View as_one_batch(const View& given, CopyBatch& copies) {
    const auto has_rows = [](const View& x) { return x.strides[-1] == 1 && x.strides[-2] >= x.shape[-1]; };
    const Axes batches(std::array{&given}, batch_, detail::row_major_order(batch_.size()));
    if (batches.rank() <= 1 && (has_rows(given) || has_rows(transposed(given)))) return given;
    const View packed = temporary(given.shape[-2], given.shape[-1]);
    copies.add(given, packed);
    return packed;
  }

  /// Gives NaN for a row with an infinity or a NaN, and else 0: the row's distance from itself.
  View nonfinite_rows(const View& x) {
    const View flags = temporary(x.shape[-2], 1);
    squared_distance({x, x, flags});
    return flags;
  }

  View cleared(const View& x, const View& flags) {
    const View result = temporary(x.shape[-2], x.shape[-1]);
    elementwise(Formula::Where, {flags, Scalar(0), x}, result);
    return result;
  }

  /// The last queries come first, since they see the most keys, and so can start the sums of the keys' gradients.
  template <class Visit>
  void for_each_block(const Visit& visit) const {
    for (int64_t end = query_count_; end > 0; end -= block_queries_) {
      const int64_t first = std::max<int64_t>(end - block_queries_, 0);
      visit(first, end - first, problem_.is_causal ? std::min(end, key_count_) : key_count_);
    }
  }

  void multiply(const View& a, const View& b, const View& c, bool accumulate = false) const {
    multiply_native({.a = a, .b = b, .c = c, .accumulate = accumulate, .tf32 = tf32_});
  }

  void add_to_mask(const WeightRows& block) const {
    View terms = block.mask_gradients;
    View target = rows(problem_.mask_gradient, block.first_query, terms.shape[-2]);
    target.shape[-1] = terms.shape[-1];
    for (int dim = 0; dim < target.rank(); ++dim) {
      if (target.strides[dim] == 0) target.shape[dim] = 1;
    }
    if (target.shape != terms.shape) {
      terms = with_shape(block.scores, target.shape);  // The products have finished with the weights.
      reduce({Reducer::sum, block.mask_gradients, terms});
    }
    elementwise(Formula::Add, {target, terms}, target);
  }

  const AttentionProblem& problem_;
  bool tf32_;
  Shape batch_ = detail::part(problem_.output.shape, 0, problem_.output.rank() - 2);
  int64_t query_count_ = problem_.query.shape[-2];
  int64_t key_count_ = problem_.key.shape[-2];
  int64_t block_queries_ = 0;
  std::vector<detail::Buffer> buffers_;
  View query_, key_, value_, cotangent_;
};

void attend_in_blocks(const AttentionProblem& problem) {
  QueryBlocks blocks(problem);
  problem.cotangent ? blocks.backward() : blocks.forward();
}

}  // namespace

Family<AttentionProblem> attention_family() { return {{"blocks", plan_of<attend_in_blocks>}}; }

}  // namespace argand::kernels::cuda
