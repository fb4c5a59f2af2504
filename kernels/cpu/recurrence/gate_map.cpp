#include <argand/core/derived_cache.hpp>
#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/recurrence/gate_map.hpp>
#include <argand/kernels/cpu/support/convert.hpp>
#include <argand/kernels/real_time.hpp>

#include <algorithm>
#include <cstring>
#include <functional>
#include <utility>

namespace argand::kernels::cpu {

template <class T>
GateMap<T>::GateMap(const RecurrenceProblem& problem, const GateWeights& weights, DType operand,
                    const PlanarRows<T>& sums)
    : weights_(weights),
      sums_(sums),
      arithmetic_(real_dtype(problem.state_dtype())),
      sum_parts_(detail::parts(problem.state_dtype())),
      units_(problem.units()),
      columns_(weights.weight.shape[0]),
      features_(weights.weight.shape[1]) {
  for (int sum_part = 0; sum_part < sum_parts_; ++sum_part) {
    for (int operand_part = 0; operand_part < detail::parts(operand); ++operand_part) {
      const Term term{operand_part, sum_part, weight_numbers_, transposed_numbers_};
      if (term.weight_part() >= detail::parts(weights.weight.dtype)) continue;
      terms_[term_count_++] = term;
      weight_numbers_ += vectors(rows_for(sum_part).size()) * kernels_.lanes * features_;
      transposed_numbers_ += vectors(features_) * kernels_.lanes * rows_for(sum_part).size();
    }
  }
  if (!problem.is_gradient) load_bias();
  if (!problem.is_gradient || problem.for_input || &weights == &problem.from_hidden) {
    panels_ = packed_weight(problem.is_gradient);
  }
}

template <class T>
void GateMap<T>::load_bias() {
  bias_ = detail::Buffer(sums_.row_step * sizeof(T));
  std::memset(bias_.data(), 0, sums_.row_step * sizeof(T));
  const View& bias = weights_.bias;
  for (int part = 0; bias && part < detail::parts(bias.dtype); ++part) {
    const DType number = real_dtype(bias.dtype);
    const Strided plane{bias.data + part * element_size(number), number, bias.strides[0] * element_size(bias.dtype)};
    convert(plane.at(0, rows_for(part).begin), packed(bias_.data<T>() + part * sums_.imaginary, arithmetic_),
            rows_for(part).size());
  }
}

template <class T>
const T* GateMap<T>::packed_weight(bool transposed) {
  const int64_t bytes = (transposed ? transposed_numbers_ : weight_numbers_) * sizeof(T);
  const auto fill = [&](std::byte* memory) { pack(reinterpret_cast<T*>(memory), transposed); };
  if (weights_.cache != nullptr) {
    const View& weight = weights_.weight;
    const detail::DerivedCache::Key key = {reinterpret_cast<std::intptr_t>(weight.data),
                                           reinterpret_cast<std::intptr_t>(&kernels_),
                                           static_cast<int64_t>(weight.dtype),
                                           columns_,
                                           features_,
                                           weight.strides[0],
                                           weight.strides[1],
                                           units_,
                                           static_cast<int64_t>(term_count_),
                                           transposed ? 1 : 0};
    // The cache keeps data from the second request on, and a stream must be done with allocating after one block.
    for (int requests = is_real_time() ? 2 : 1; requests > 0 && !kept_panels_; --requests) {
      kept_panels_ = weights_.cache->find_or_make(key, bytes, std::ref(fill));
    }
    if (kept_panels_) return kept_panels_->data<T>();
  }
  own_panels_ = detail::Buffer(bytes);
  fill(own_panels_.data());
  return own_panels_.data<T>();
}

template <class T>
void GateMap<T>::pack(T* panels, bool transposed) const {
  const View& weight = weights_.weight;
  const int64_t lanes = kernels_.lanes;
  const int64_t bytes = element_size(weight.dtype);
  const DType number = real_dtype(weight.dtype);
  for (const Term& term : terms()) {
    const Range rows = rows_for(term.sum_part);
    const Strided plane{weight.data + term.weight_part() * element_size(number), number, weight.strides[1] * bytes,
                        weight.strides[0] * bytes};
    const Strided matrix = transposed ? plane.at(rows.begin, 0) : plane.at(rows.begin, 0).transposed();
    const Range columns{0, transposed ? features_ : rows.size()};
    const Range depth{0, transposed ? rows.size() : features_};
    T* first = panels + (transposed ? term.transposed_start : term.start);
    // Blocks of the depth keep the lines that neighbouring panels share in the cache.
    const int64_t block = transposed ? 32 : depth.size();
    const int threads = threads_for(static_cast<double>(columns.size() * depth.size()));
    parallel_ranges(columns.pieces(lanes), 1, threads, [&](Range some) {
      for (int64_t i = 0; i < depth.pieces(block); ++i) {
        for (int64_t vector = some.begin; vector < some.end; ++vector) {
          const Range across = columns.piece(vector, lanes);
          const Range down = depth.piece(i, block);
          const std::span<T> piece(first + (vector * depth.size() + down.begin) * lanes, down.size() * lanes);
          if (across.size() < lanes) std::ranges::fill(piece, T{0});
          convert(matrix.at(down.begin, across.begin), packed(piece.data(), arithmetic_, lanes), across.size(),
                  down.size());
          if (term.sign() < 0) std::ranges::transform(piece, piece.begin(), std::negate());
        }
      }
    });
  }
}

template <class T>
void GateMap<T>::multiply(const VectorProduct<T>& product, int64_t columns) const {
  const int64_t count = vectors(columns);
  // With fewer rows than this, reading the weight takes longer than the arithmetic.
  constexpr int64_t least_rows = 3;
  const int threads = threads_for(static_cast<double>(std::max(product.rows, least_rows) * product.depth * count));
  parallel_ranges(count, 4, threads, [&](Range some) { kernels_.multiply(product, some); });
}

template <class T>
void GateMap<T>::apply(const PlanarRows<T>& operand, int64_t rows, const PlanarRows<T>& sums) const {
  const int64_t lanes = kernels_.lanes;
  for (int part = 0; part < sum_parts_; ++part) {
    VectorProduct<T> product{.rows = rows,
                             .depth = 0,
                             .left = operand.data,
                             .row_step = operand.row_step,
                             .depth_step = 1,
                             .right = {panels_, lanes, 0},
                             .addend = {bias_.data<T>() + part * sums.imaginary, 0, lanes},
                             .result = {sums.plane(part), sums.row_step, lanes}};
    for (const Term& term : terms()) {
      if (term.sum_part != part) continue;
      product.depth = features_;
      product.left = operand.plane(term.operand_part);
      product.right = {panels_ + term.start, lanes, features_ * lanes};
      multiply(product, rows_for(part).size());
      product.addend = {sums.plane(part), sums.row_step, lanes};
    }
    // A plane without terms is the bias.
    if (product.depth == 0) multiply(product, rows_for(part).size());
  }
}

template <class T>
void GateMap<T>::pull_back(const PlanarRows<T>& for_sums, int64_t rows, const PlanarRows<T>& for_operand,
                           bool adds) const {
  const int64_t lanes = kernels_.lanes;
  std::array<bool, 2> has_share = {adds, adds};
  for (const Term& term : terms()) {
    const int64_t depth = rows_for(term.sum_part).size();
    T* plane = for_operand.plane(term.operand_part);
    multiply(
        {.rows = rows,
         .depth = depth,
         .left = for_sums.plane(term.sum_part),
         .row_step = for_sums.row_step,
         .depth_step = 1,
         .right = {panels_ + term.transposed_start, lanes, depth * lanes},
         .addend = {std::exchange(has_share[term.operand_part], true) ? plane : nullptr, for_operand.row_step, lanes},
         .result = {plane, for_operand.row_step, lanes}},
        features_);
  }
}

// The totals are a row of sums for the bias, and then panels as the forward pass packs them.
template <class T>
void GateMap<T>::add_gradients(const PlanarRows<T>& operand, const PlanarRows<T>& for_sums, int64_t rows,
                               T* totals) const {
  const int64_t lanes = kernels_.lanes;
  const auto add = [&](const T* left, int64_t depth_step, int64_t features, int sum_part, T* panels) {
    multiply({.rows = features,
              .depth = rows,
              .left = left,
              .row_step = 1,
              .depth_step = depth_step,
              .right = {for_sums.plane(sum_part), for_sums.row_step, lanes},
              .addend = {panels, lanes, features * lanes},
              .result = {panels, lanes, features * lanes}},
             rows_for(sum_part).size());
  };
  const T one = 1;
  for (int part = 0; weights_.for_bias && part < detail::parts(weights_.for_bias.dtype); ++part) {
    add(&one, 0, 1, part, totals + part * sums_.imaginary);
  }
  if (!weights_.for_weight) return;
  for (const Term& term : terms()) {
    add(operand.plane(term.operand_part), operand.row_step, features_, term.sum_part,
        totals + sums_.row_step + term.start);
  }
}

template <class T>
void GateMap<T>::store_gradients(const T* totals) const {
  if (const View& for_bias = weights_.for_bias) {
    const int parts = detail::parts(for_bias.dtype);
    T* numbers = reinterpret_cast<T*>(for_bias.data);
    std::fill_n(numbers, columns_ * parts, T{0});
    for (int part = 0; part < parts; ++part) {
      const Range rows = rows_for(part);
      for (int64_t i = 0; i < rows.size(); ++i) {
        numbers[(rows.begin + i) * parts + part] = totals[part * sums_.imaginary + i];
      }
    }
  }
  if (!weights_.for_weight) return;
  const int64_t lanes = kernels_.lanes;
  const int64_t features = features_;
  const int64_t parts = detail::parts(weights_.for_weight.dtype);
  parallel_ranges(columns_, 1, threads_for(static_cast<double>(weight_numbers_)), [&](Range some) {
    for (int64_t row = some.begin; row < some.end; ++row) {
      T* to = reinterpret_cast<T*>(weights_.for_weight.data) + row * features * parts;
      std::fill_n(to, features * parts, T{0});
      for (const Term& term : terms()) {
        const Range rows = rows_for(term.sum_part);
        if (row < rows.begin || row >= rows.end) continue;
        const int64_t lane = (row - rows.begin) % lanes;
        const T* from = totals + sums_.row_step + term.start + (row - rows.begin - lane) * features + lane;
        T* plane = to + term.weight_part();
        const T sign = term.sign();
        for (int64_t j = 0; j < features; ++j) plane[j * parts] += sign * from[j * lanes];
      }
    }
  });
}

template class GateMap<float>;
template class GateMap<double>;

}  // namespace argand::kernels::cpu
