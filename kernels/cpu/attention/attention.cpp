// This file shares attention's strips of scores among the threads. Every sum takes its tiles in the order of a plain
// double loop, however they are shared, so the number of threads changes no bit of a result.
#include <argand/kernels/cpu/attention/attention_job.hpp>
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/support/shared_work.hpp>

namespace argand::kernels::cpu {

using detail::ceil_div;
using detail::round_up;

AttentionWorkspace::AttentionWorkspace(const AttentionProblem& problem) {
  const int64_t rows = std::min(problem.query.shape[-2], tile_queries);
  const int64_t columns = std::min(problem.key.shape[-2], tile_keys);
  const int64_t features = problem.key.shape[-1];
  const int64_t value_features = problem.value.shape[-1];
  // With an odd number of cache lines in a row, the rows of a panel spread over all sets of the cache.
  pitch = round_up(rows, widest_vector) | widest_vector;
  const auto take = [&](int64_t count, bool is_needed = true) {
    return std::exchange(size, size + (is_needed ? round_up(count, widest_vector) : 0));
  };
  const bool is_backward = static_cast<bool>(problem.cotangent);
  const bool has_operand = problem.mask || problem.seed;
  queries = take(features * pitch);
  cotangents = take(value_features * pitch, is_backward);
  scores = take(columns * pitch);
  score_gradients = take(columns * pitch, is_backward);
  operand = take(columns * pitch, has_operand);
  statistics = take(3 * pitch);
  query_rows = take(rows * round_up(features, widest_vector));
  cotangent_rows = take(rows * round_up(value_features, widest_vector), is_backward);
  key_rows = take(columns * round_up(features, widest_vector));
  value_rows = take(columns * round_up(value_features, widest_vector));
  staging = take(rows * columns, has_operand);
  // A run of draws may begin within a counter's four words, and goes on to a whole vector of counters.
  random_words = take(rows * columns + 4 * widest_vector, static_cast<bool>(problem.seed));
}

AttentionJob::AttentionJob(const AttentionProblem& given)
    : problem(given),
      query_count(given.query.shape[-2]),
      key_count(given.key.shape[-2]),
      features(given.key.shape[-1]),
      value_features(given.value.shape[-1]),
      workspace(given) {
  const int rank = given.output.rank();
  const Shape batch = detail::part(given.output.shape, 0, rank - 2);
  Shape own;
  Shape shared;
  for (int dim = 0; dim < batch.size(); ++dim) {
    (given.mask_gradient && given.mask_gradient.strides[dim] == 0 ? shared : own).push_back(dim);
  }
  for (const int64_t dim : shared) entries_per_mask *= batch[dim];
  const Shape order = detail::joined(own, shared);
  places = Walk(detail::dense_view(nullptr, boolean, {}, batch, detail::row_major_order(batch.size())), order);

  const auto matrices = [&](const View& view) { return view ? Matrix(view, order, {rank - 2}, {rank - 1}) : Matrix(); };
  query = matrices(given.query);
  key = matrices(given.key);
  value = matrices(given.value);
  mask = matrices(given.mask);
  output = matrices(given.output);
  statistics = matrices(given.statistics);
  terms = matrices(given.terms);
  cotangent = matrices(given.cotangent);
  query_gradient = matrices(given.query_gradient);
  key_gradient = matrices(given.key_gradient);
  value_gradient = matrices(given.value_gradient);
  mask_gradient = matrices(given.mask_gradient);
}

namespace {

class AttentionSchedule {
 public:
  explicit AttentionSchedule(const AttentionProblem& problem) : job_(problem), kernel_(attention_kernel(problem)) {
    const auto scores = static_cast<double>(job_.places.count()) * static_cast<double>(job_.key_count) *
                        static_cast<double>(round_up(job_.query_count, 8));
    const auto cycles_per_score = static_cast<double>(job_.features + job_.value_features + 32) / 16;
    threads_ = threads_for(scores * cycles_per_score * (problem.cotangent ? 2.5 : 1));
  }

  void forward() const {
    const int64_t strips = queries_.pieces(tile_queries);
    share(job_.places.count() * strips, [&](int64_t i, std::byte* workspace) {
      // Under a causal mask the last strips are the longest, so they start first.
      kernel_(job_, {i / strips, queries_.piece(strips - 1 - i % strips, tile_queries), keys_}, workspace);
    });
  }

  /// A tile adds to the gradients of both its queries and its keys. So if the batch is too small for the threads, the
  /// scores are cut into a grid of cells, and a wavefront runs the cells of one anti-diagonal at a time.
  void backward() const {
    const int64_t masks = job_.places.count() / job_.entries_per_mask;
    const bool batch_suffices = masks % threads_ == 0 || masks >= int64_t{8} * threads_;
    const int64_t cuts = batch_suffices ? 1 : ceil_div(int64_t{8} * threads_, masks);
    const int64_t height = round_up(ceil_div(queries_.size(), cuts), tile_queries);
    const int64_t width = round_up(ceil_div(keys_.size(), cuts), tile_keys);
    const int64_t rows = queries_.pieces(height);
    const int64_t columns = keys_.pieces(width);
    for (int64_t diagonal = 0; diagonal < rows + columns - 1; ++diagonal) {
      const Range cells{std::max<int64_t>(diagonal - columns + 1, 0), std::min(diagonal + 1, rows)};
      share(cells.size() * masks, [&](int64_t i, std::byte* workspace) {
        const int64_t row = cells.begin + i / masks;
        run_cell(i % masks, queries_.piece(row, height), keys_.piece(diagonal - row, width), workspace);
      });
    }
  }

 private:
  void run_cell(int64_t mask, Range queries, Range keys, std::byte* workspace) const {
    for (int64_t member = 0; member < job_.entries_per_mask; ++member) {
      for (int64_t strip = 0; strip < queries.pieces(tile_queries); ++strip) {
        kernel_(job_, {mask * job_.entries_per_mask + member, queries.piece(strip, tile_queries), keys}, workspace);
      }
    }
  }

  template <class Task>
  void share(int64_t count, const Task& task) const {
    const int64_t bytes = job_.workspace.size * element_size(job_.output.dtype);
    share_pieces({0, count}, 1, threads_, bytes, [&](Range piece, std::byte* workspace) {
      for (int64_t i = piece.begin; i < piece.end; ++i) task(i, workspace);
    });
  }

  AttentionJob job_;
  AttentionKernel kernel_;
  Range queries_{0, job_.query_count};
  Range keys_{0, job_.key_count};
  int threads_ = 1;
};

void attend_in_tiles(const AttentionProblem& problem) {
  const AttentionSchedule schedule(problem);
  problem.cotangent ? schedule.backward() : schedule.forward();
}

}  // namespace

Family<AttentionProblem> attention_family() { return {{"tiles", plan_of<attend_in_tiles>}}; }

}  // namespace argand::kernels::cpu
