// These kernels do all that lies between attention's products. A team of threads takes each query's row, and a thread
// reads back only what it has written itself. The formulas are those of kernels/math/softmax.inl.
#include <argand/kernels/cuda/attention/weight_rows.hpp>
#include <argand/kernels/cuda/support/team.cuh>
#include <argand/kernels/cuda/support/walk.cuh>
#include <argand/kernels/elementwise.hpp>
#include <argand/kernels/softmax.hpp>

namespace argand::kernels::cuda {

#include <argand/kernels/math/overloads.inl>

#include <argand/kernels/math/network_formulas.inl>

#include <argand/kernels/math/softmax.inl>

namespace {

#include <argand/kernels/math/philox.inl>

enum Operand : std::uint8_t { mask_operand, cotangent_operand, strided_operands };

template <class T>
struct RowsJob {
  T *scores, *gradients, *mask_gradients, *statistics;
  const T* nonfinite_values;
  const std::uint64_t* seed;
  /// The cotangent is present only if its rows of zeros must have no effect.
  LineOperand mask, cotangent;
  Walk<strided_operands> rows;
  Divider block_queries;
  int64_t first_query, block_keys, query_count, key_count, value_features, blocks;
  T scale, kept_scale;
  float dropout_p;
  bool is_causal;
  Teams teams;
};

/// One thread's share of a row. A thread without a row has no keys, but still takes part in the merges.
template <class T>
class Row {
 public:
  using Formula = SoftmaxFormula<T>;

  ARGAND_LANE Row(const RowsJob<T>& job, int64_t block) : job_(job) {
    const int64_t row = block * job.teams.per_block + job.teams.team();
    if (row >= job.rows.count) return;
    keys_ = job.block_keys;
    start_ = row * keys_;
    offsets_ = job.rows.offsets(row);
    entry_ = row;
    query_ = job.first_query + peel(entry_, job.block_queries);
  }

  ARGAND_LANE void forward() const {
    T* const scores = job_.scores + start_;
    // NaN is passed over here, and spoils the total.
    T shift = Formula::least_shift();
    for_each_key([&](int64_t key) {
      scores[key] = score(key);
      shift = larger_of(scores[key], shift);
    });
    shift = job_.teams.merge(shift, [](T a, T b) { return larger_of(a, b); });
    const T total = sum_over_keys([&](int64_t key) { return scores[key] = Formula::term(scores[key], shift); });
    const T factor = total == 0 ? 0 : 1 / total;
    if (keys_ > 0 && job_.teams.thread_rank() == 0) {
      statistic(0) = shift;
      statistic(1) = factor;
    }
    for_each_key([&](int64_t key) {
      T weight = scores[key] * factor * dropout(key);
      if (job_.nonfinite_values != nullptr && weight != 0)
        weight += job_.nonfinite_values[entry_ * job_.key_count + key];
      scores[key] = weight;
    });
  }

  ARGAND_LANE void backward() const {
    T* const weights = job_.scores + start_;
    const bool matters = has_cotangent();
    const T shift = keys_ > 0 ? statistic(0) : 0;
    const T factor = keys_ > 0 && matters ? statistic(1) : 0;
    const T mean = sum_over_keys([&](int64_t key) {
      weights[key] = Formula::strong_product(Formula::term(score(key), shift), factor);
      if (job_.gradients == nullptr) return T(0);
      T& gradient = job_.gradients[start_ + key];
      gradient = Formula::strong_product(gradient, dropout(key));
      return Formula::strong_product(weights[key], gradient);
    });
    for_each_key([&](int64_t key) {
      if (job_.gradients != nullptr) {
        const T gradient = Formula::gradient(weights[key], job_.gradients[start_ + key], mean);
        job_.gradients[start_ + key] = gradient * job_.scale;
        if (job_.mask_gradients != nullptr) job_.mask_gradients[start_ + key] = gradient;
      }
      if (job_.seed != nullptr) weights[key] *= dropout(key);
    });
  }

 private:
  template <class Visit>
  ARGAND_LANE void for_each_key(Visit visit) const {
    for (int64_t key = job_.teams.thread_rank(); key < keys_; key += job_.teams.size) visit(key);
  }
  ARGAND_LANE T team_sum(T x) const {
    return job_.teams.merge(x, [](T a, T b) { return a + b; });
  }
  template <class Term>
  ARGAND_LANE T sum_over_keys(Term term) const {
    RunningSum<T> sum;
    for_each_key([&](int64_t key) { sum.add(term(key)); });
    return team_sum(sum.value());
  }

  ARGAND_LANE T& statistic(int which) const {
    return job_.statistics[(2 * entry_ + which) * job_.query_count + query_];
  }

  ARGAND_LANE T score(int64_t key) const {
    if (job_.is_causal && key > query_) return -infinity<T>();
    const T scaled = job_.scores[start_ + key] * job_.scale;
    const LineOperand& mask = job_.mask;
    if (mask.data == nullptr) return scaled;
    const T number = load_number<T>(mask.data + offsets_.of[mask_operand] + key * mask.step, mask.dtype);
    if (mask.dtype == boolean) return number != 0 ? scaled : -infinity<T>();
    return Formula::masked(scaled, number);
  }

  /// The factor that dropout puts on a weight.
  ARGAND_LANE T dropout(int64_t key) const {
    if (job_.seed == nullptr) return 1;
    const int64_t position = (entry_ * job_.query_count + query_) * job_.key_count + key;
    const PhiloxWords words = philox(*job_.seed, 0, position >> 2);
    const bool is_odd = (position & 1) != 0;
    const std::uint32_t word = (position & 2) != 0 ? (is_odd ? words.d : words.c) : (is_odd ? words.b : words.a);
    return static_cast<float>(word >> 8) * 0x1p-24F >= job_.dropout_p ? job_.kept_scale : 0;
  }

  ARGAND_LANE bool has_cotangent() const {
    const LineOperand& cotangent = job_.cotangent;
    if (cotangent.data == nullptr) return true;
    T found = 0;
    for (int64_t i = job_.teams.thread_rank(); i < job_.value_features && keys_ > 0; i += job_.teams.size) {
      if (as<T>(cotangent.data + offsets_.of[cotangent_operand] + i * cotangent.step) != 0) found = 1;
    }
    return team_sum(found) > 0;
  }

  const RowsJob<T>& job_;
  int64_t keys_ = 0, start_ = 0, entry_ = 0, query_ = 0;
  Offsets<strided_operands> offsets_{};
};

template <class T, bool Backward>
ARGAND_KERNEL attention_rows_kernel(const __grid_constant__ RowsJob<T> job) {
  for (int64_t block = blockIdx.x; block < job.blocks; block += gridDim.x) {
    if constexpr (Backward) {
      Row<T>(job, block).backward();
    } else {
      Row<T>(job, block).forward();
    }
  }
}

template <class T>
void weigh_as(const AttentionProblem& problem, const WeightRows& rows) {
  constexpr int64_t keys_per_thread = 8;
  const int last = rows.scores.rank() - 1;
  const int64_t queries = rows.scores.shape[-2];
  const int64_t keys = rows.scores.shape[-1];
  const auto block_of = [&](const View& view) { return view ? view.slice(last - 1, rows.first_query, queries) : view; };
  const View mask = block_of(problem.mask);
  const View cotangent = problem.hides_keys() ? block_of(problem.cotangent) : View();
  Shape lines = rows.scores.shape;
  lines[-1] = 1;
  const Axes axes(std::array{mask ? &mask : nullptr, cotangent ? &cotangent : nullptr}, lines,
                  detail::row_major_order(last + 1));
  const Teams teams = Teams::adjoining(power_of_two_for(detail::ceil_div(keys, keys_per_thread), block_threads));
  const auto numbers = [](const View& view) { return reinterpret_cast<T*>(view.data); };
  const RowsJob<T> job{.scores = numbers(rows.scores),
                       .gradients = numbers(rows.gradients),
                       .mask_gradients = numbers(rows.mask_gradients),
                       .statistics = numbers(problem.statistics),
                       .nonfinite_values = numbers(rows.nonfinite_values),
                       .seed = reinterpret_cast<const std::uint64_t*>(problem.seed.data),
                       .mask = mask ? LineOperand(mask, last) : LineOperand(),
                       .cotangent = cotangent ? LineOperand(cotangent, last) : LineOperand(),
                       .rows = Walk<strided_operands>(axes),
                       .block_queries = Divider(queries),
                       .first_query = rows.first_query,
                       .block_keys = keys,
                       .query_count = problem.query.shape[-2],
                       .key_count = problem.key.shape[-2],
                       .value_features = problem.value.shape[-1],
                       .blocks = detail::ceil_div(axes.count(), teams.per_block),
                       .scale = static_cast<T>(problem.scale),
                       .kept_scale = static_cast<T>(problem.kept_scale()),
                       .dropout_p = static_cast<float>(problem.dropout_p),
                       .is_causal = problem.is_causal,
                       .teams = teams};
  launch_blocks(rows.scores.device,
                problem.cotangent ? attention_rows_kernel<T, true> : attention_rows_kernel<T, false>, job, job.blocks,
                block_threads * sizeof(T));
}

}  // namespace

void weigh_rows(const AttentionProblem& problem, const WeightRows& rows) {
  if (rows.scores.dtype == f64) return weigh_as<double>(problem, rows);
  weigh_as<float>(problem, rows);
}

}  // namespace argand::kernels::cuda
