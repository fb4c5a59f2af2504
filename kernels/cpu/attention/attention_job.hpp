#pragma once

#include <argand/kernels/attention.hpp>
#include <argand/kernels/cpu/support/walk.hpp>

// What the schedule in attention.cpp hands to the vector kernels in attention_kernels.cpp.
namespace argand::kernels::cpu {

/// A tile of scores has at most this many queries and keys. Both are constants, so that results repeat.
inline constexpr int64_t tile_queries = 64;
inline constexpr int64_t tile_keys = attention_tile_keys;

/// Says where a thread's buffers start in its workspace. Everything here counts real numbers.
struct AttentionWorkspace {
  explicit AttentionWorkspace(const AttentionProblem& problem);

  /// These buffers have a column for each query, and rows that lie `pitch` apart.
  int64_t pitch;
  int64_t queries, cotangents, scores, score_gradients, operand, statistics;
  /// These have a row for each query or key, padded to whole vectors.
  int64_t query_rows, cotangent_rows, key_rows, value_rows;
  /// These hold a tile with a packed row for each query.
  int64_t staging, random_words;
  int64_t size = 0;
};

/// A problem with its batch dimensions merged into one.
struct AttentionJob {
  explicit AttentionJob(const AttentionProblem& given);

  /// The end of the keys that some of these queries see.
  int64_t keys_seen_by(Range queries) const { return problem.is_causal ? std::min(queries.end, key_count) : key_count; }

  const AttentionProblem& problem;
  int64_t query_count, key_count, features, value_features;
  /// Each has no data if it is absent.
  Matrix query, key, value, mask, output, statistics, terms;
  Matrix cotangent, query_gradient, key_gradient, value_gradient, mask_gradient;
  /// The batch is ordered so that runs of this many entries share their part of the mask's gradient.
  int64_t entries_per_mask = 1;
  /// Its offsets are the entries' row-major places in the batch.
  Walk places;
  AttentionWorkspace workspace;
};

/// The scores of one entry of the batch, for at most `tile_queries` queries and whole tiles of keys.
struct AttentionStrip {
  int64_t entry;
  Range queries;
  Range keys;
};

/// The forward pass takes all keys in one strip. In the backward pass, a strip must run after those that have the same
/// queries and earlier keys, or the same keys and earlier queries.
using AttentionKernel = void (*)(const AttentionJob& job, const AttentionStrip& strip, std::byte* workspace);
AttentionKernel attention_kernel(const AttentionProblem& problem);

}  // namespace argand::kernels::cpu
