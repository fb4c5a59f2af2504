#include <argand/kernels/copy.hpp>
#include <argand/kernels/cuda/linalg/recomputed_pivot.cuh>
#include <argand/kernels/cuda/linalg/staging.hpp>
#include <argand/kernels/cuda/support/block_fold.cuh>

namespace argand::kernels::cuda::linalg {
namespace {

struct AddressJob {
  std::byte** addresses;
  std::byte* first;
  int64_t step, count;
};

ARGAND_KERNEL address_kernel(const __grid_constant__ AddressJob job) {
#pragma unroll 1
  for (int64_t i = first_item(); i < job.count; i += item_step()) job.addresses[i] = job.first + i * job.step;
}

struct Position {
  int64_t row, column;
};

/// Numbers the entries of a matrix in the order of their addresses.
struct EntryOrder {
  explicit EntryOrder(const View& view)
      : by_columns(std::abs(view.strides[1]) < std::abs(view.strides[2])),
        inner(view.shape[by_columns ? 1 : 2]),
        entries(view.shape[1] * view.shape[2]) {}

  ARGAND_LANE Position operator[](int64_t index) const {
    const int64_t along = peel(index, inner);
    return by_columns ? Position{along, index} : Position{index, along};
  }

  bool by_columns;
  Divider inner, entries;
};

/// Real or complex matrices, of which some entries are read.
struct EntrySource {
  ARGAND_LANE bool is_zero(Position at) const {
    return (entries == Entries::lower && at.row < at.column) || (entries == Entries::upper && at.row > at.column);
  }

  template <class T>
  ARGAND_LANE Complex<T> entry(int64_t matrix, Position at) const {
    const bool mirrored = entries == Entries::hermitian && at.row < at.column;
    const int64_t offset = memory.offset(matrix, mirrored ? at.column : at.row, mirrored ? at.row : at.column);
    const bool has_real_diagonal = entries == Entries::lower || entries == Entries::hermitian;
    if (!memory.complex || (has_real_diagonal && at.row == at.column)) return {memory.read<T>(offset), 0};
    const auto z = memory.read<Complex<T>>(offset);
    return mirrored ? conj(z) : z;
  }

  MatrixOperand memory;
  Entries entries;
};

/// Without their signs, numbers have the order of their bits, and NaN comes after infinity.
template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;

template <class To, class From>
ARGAND_LANE To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

template <class T>
ARGAND_LANE Bits<T> magnitude_bits(T x) {
  return same_bits<Bits<T>>(x) & (~Bits<T>{0} >> 1);
}

struct MagnitudeJob {
  EntrySource source;
  EntryOrder order;
  /// The threads for each matrix.
  Divider threads;
  int64_t items;
  std::byte* magnitudes;
};

template <class T>
ARGAND_KERNEL magnitude_kernel(const __grid_constant__ MagnitudeJob job) {
#pragma unroll 1
  for (int64_t item = first_item(); item < job.items; item += item_step()) {
    int64_t matrix = item;
    Bits<T> largest = 0;
#pragma unroll 1
    for (int64_t i = peel(matrix, job.threads); i < job.order.entries.divisor; i += job.threads.divisor) {
      const Complex<T> z = job.source.entry<T>(matrix, job.order[i]);
      largest = larger_of(largest, larger_of(magnitude_bits(z.re), magnitude_bits(z.im)));
    }
    atomicMax(reinterpret_cast<Bits<T>*>(job.magnitudes) + matrix, largest);
  }
}

struct MatrixCopyJob {
  EntrySource source;
  MatrixOperand target;
  EntryOrder order;
  int64_t items;
  bool conjugate;
  std::byte* magnitudes;
  Scaling scaling;
};

template <class T>
ARGAND_LANE Complex<T> rescaled(Complex<T> z, Bits<T> magnitude, Scaling scaling) {
  constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();
  if (scaling == Scaling::spread_nan) {
    return magnitude > same_bits<Bits<T>>(infinity<T>()) ? Complex<T>{not_a_number, not_a_number} : z;
  }
  // The exponent's bits alone give a power of two, or infinity.
  const T power = same_bits<T>(magnitude & same_bits<Bits<T>>(infinity<T>()));
  if (power == infinity<T>()) {
    const T stand_in = scaling == Scaling::down ? 0 : not_a_number;
    return {stand_in, stand_in};
  }
  const T scale = larger_of(power, std::numeric_limits<T>::min());
  if (scaling == Scaling::none) return z;
  return z * (scaling == Scaling::down ? 1 / scale : scale);
}

template <class T>
ARGAND_KERNEL matrix_copy_kernel(const __grid_constant__ MatrixCopyJob job) {
#pragma unroll 1
  for (int64_t item = first_item(); item < job.items; item += item_step()) {
    int64_t matrix = item;
    const Position at = job.order[peel(matrix, job.order.entries)];
    Complex<T> z = {0, 0};
    if (!job.source.is_zero(at)) {
      z = job.source.entry<T>(matrix, at);
      if (job.conjugate) z = conj(z);
      if (job.magnitudes != nullptr) z = rescaled(z, reinterpret_cast<Bits<T>*>(job.magnitudes)[matrix], job.scaling);
    }
    const int64_t offset = job.target.offset(matrix, at.row, at.column);
    job.target.complex ? job.target.write(offset, z) : job.target.write(offset, z.re);
  }
}

/// One matrix of a PackedBatch.
template <class Z>
struct PackedMatrix {
  ARGAND_LANE PackedMatrix(const PackedBatch& batch, int64_t index)
      : data(reinterpret_cast<Z*>(batch.data) + index * batch.rows * batch.columns), rows(batch.rows) {}

  ARGAND_LANE Z& operator()(int row, int column) const { return data[row + column * rows]; }

  Z* data;
  int rows;
};

struct PivotJob {
  PackedBatch factors;
  Divider order;
  MatrixFault fault;
  MatrixOperand matrices;
  const int* pivots;
  const int* info;
  Verdict* verdicts;
  MatrixAlarm alarm;
};

/// A thread judges one pivot.
template <class Z>
ARGAND_KERNEL pivot_check_kernel(const __grid_constant__ PivotJob job) {
#pragma unroll 1
  for (int64_t item = first_item(); item < job.factors.count * job.order.divisor; item += item_step()) {
    int64_t matrix = item;
    const auto j = static_cast<int>(peel(matrix, job.order));
    const PackedMatrix<Z> factors(job.factors, matrix);
    const Verdict verdict = job.fault == MatrixFault::indefinite
                                ? judge_cholesky_pivot<Part<Z>>(factors, factors.rows, j)
                                : judge_lu_pivot<Part<Z>>(factors, factors.rows, j, job.pivots != nullptr ? j : 0);
    job.verdicts[item] = verdict;
    if (verdict == Verdict::faulty || (j == 0 && job.info != nullptr && job.info[matrix] != 0)) job.alarm.raise(matrix);
  }
}

/// A whole block as the team of one matrix's factors.
template <class Z>
struct BlockMatrix : PackedMatrix<Z> {
  ARGAND_LANE BlockMatrix(const PivotJob& job, int64_t index)
      : PackedMatrix<Z>(job.factors, index), all_pivots(job.pivots), first_pivot(index * job.factors.rows) {}

  ARGAND_LANE int swapped_with(int row) const { return all_pivots[first_pivot + row] - 1; }
  ARGAND_LANE void synchronize() const { __syncthreads(); }

  static constexpr int threads = block_threads;
  const int* all_pivots;
  int64_t first_pivot;
  int rank = thread_number();
};

/// A block takes a matrix, and computes its doubtful pivots again.
template <class Z>
ARGAND_KERNEL doubtful_pivot_kernel(const __grid_constant__ PivotJob job) {
  const int order = job.factors.rows;
#pragma unroll 1
  for (int64_t matrix = blockIdx.x; matrix < job.factors.count; matrix += gridDim.x) {
    const Verdict* const verdicts = job.verdicts + matrix * order;
    bool has_doubts = false;
#pragma unroll 1
    for (int j = thread_number(); j < order; j += block_threads) has_doubts |= verdicts[j] == Verdict::doubtful;
    if (!any_in_block(has_doubts, shared_array<int>())) continue;
    const OriginalMatrix<Z> original = {job.matrices, matrix, job.fault == MatrixFault::indefinite};
#pragma unroll 1
    for (int earlier = most_recomputed_pivots - 1; earlier >= 0; --earlier) {
      const int j = find_doubtful(verdicts, order, earlier);
      if (j > 0 && vanishes_when_recomputed(BlockMatrix<Z>(job, matrix), original, j, j)) job.alarm.raise(matrix);
    }
  }
}

struct ReflectorJob {
  PackedBatch reflectors, tau, q;
  Divider columns;
};

/// A thread takes one column of the identity through the reflectors, from the last that changes it to the first.
template <class Z>
ARGAND_KERNEL reflector_kernel(const __grid_constant__ ReflectorJob job) {
  const int rows = job.reflectors.rows;
#pragma unroll 1
  for (int64_t item = first_item(); item < job.q.count * job.columns.divisor; item += item_step()) {
    int64_t matrix = item;
    const auto column = static_cast<int>(peel(matrix, job.columns));
    const PackedMatrix<Z> v(job.reflectors, matrix);
    const PackedMatrix<Z> tau(job.tau, matrix);
    const PackedMatrix<Z> q(job.q, matrix);
#pragma unroll 1
    for (int row = 0; row < rows; ++row) q(column, row) = Z{};
    *reinterpret_cast<Part<Z>*>(&q(column, column)) = 1;
#pragma unroll 1
    for (int j = job.tau.rows - 1; j >= 0; --j) {
      if (j > column) continue;
      Z weight = q(column, j);
#pragma unroll 2
      for (int row = j + 1; row < rows; ++row) weight = multiply_add(conj(v(row, j)), q(column, row), weight);
      weight = -(tau(j, 0) * weight);
      q(column, j) = q(column, j) + weight;
#pragma unroll 1
      for (int row = j + 1; row < rows; ++row) q(column, row) = multiply_add(v(row, j), weight, q(column, row));
    }
  }
}

}  // namespace

StagedBatch::StagedBatch(const View& like, DType type, int64_t row_count, int64_t column_count)
    : PackedBatch{nullptr,
                  type,
                  like.device,
                  static_cast<int>(like.shape[0]),
                  static_cast<int>(row_count),
                  static_cast<int>(column_count)},
      memory_(count * row_count * column_count * element_size(dtype), device) {
  data = memory_.data();
}

AddressedBatch StagedBatch::addressed() {
  if (addresses_.data() == nullptr) {
    addresses_ = detail::Buffer(count * int64_t{sizeof(std::byte*)}, device);
    launch(device, address_kernel, AddressJob{addresses_.data<std::byte*>(), data, matrix(1) - data, count}, count);
  }
  return {*this, addresses_.data<std::byte*>()};
}

Magnitudes::Magnitudes(const View& matrices, Entries entries)
    : memory_(matrices.shape[0] * element_size(real_dtype(matrices.dtype)), matrices.device) {
  const DType dtype = real_dtype(matrices.dtype);
  fill(detail::dense_view(data(), dtype, matrices.device, {matrices.shape[0]}, {0}), 0);
  const EntryOrder order(matrices);
  // Each thread ends with an atomic operation, so a matrix gets few of them.
  const int64_t threads = std::min<int64_t>(detail::ceil_div(order.entries.divisor, 8), 8192);
  const MagnitudeJob job = {
      {MatrixOperand(matrices), entries}, order, Divider(threads), matrices.shape[0] * threads, data()};
  launch(matrices.device, dtype == f64 ? magnitude_kernel<double> : magnitude_kernel<float>, job, job.items);
}

void copy_matrices(const MatrixCopy& copy) {
  const MatrixCopyJob job = {{MatrixOperand(copy.source), copy.entries},
                             MatrixOperand(copy.target),
                             EntryOrder(copy.target),
                             copy.target.count(),
                             copy.conjugate,
                             copy.magnitudes != nullptr ? copy.magnitudes->data() : nullptr,
                             copy.scaling};
  const bool doubles = real_dtype(copy.target.dtype) == f64;
  launch(copy.target.device, doubles ? matrix_copy_kernel<double> : matrix_copy_kernel<float>, job, job.items);
}

void check_pivots(const FactoredBatch& batch, MatrixFault fault, const MatrixOrigin& origin, int64_t first) {
  const PackedBatch& factors = batch.factors;
  const int64_t count = int64_t{factors.count} * factors.rows;
  const detail::Buffer verdicts(count * int64_t{sizeof(Verdict)}, factors.device);
  const FaultWatch watch(factors.device, origin.op, fault);
  const PivotJob job = {factors,
                        Divider(factors.rows),
                        fault,
                        MatrixOperand(batch.matrices),
                        batch.pivots,
                        batch.info,
                        verdicts.data<Verdict>(),
                        MatrixAlarm(watch, origin, first)};
  with_number_type(factors.dtype, [&](auto number) {
    launch(factors.device, pivot_check_kernel<decltype(number)>, job, count);
    if (fault == MatrixFault::indefinite || batch.pivots != nullptr) {
      launch_blocks(factors.device, doubtful_pivot_kernel<decltype(number)>, job, factors.count, sizeof(int));
    }
  });
}

void form_transposed_q(const PackedBatch& reflectors, const PackedBatch& tau, const PackedBatch& q) {
  const ReflectorJob job = {reflectors, tau, q, Divider(q.rows)};
  with_number_type(q.dtype, [&](auto number) {
    launch(q.device, reflector_kernel<decltype(number)>, job, int64_t{q.count} * q.rows);
  });
}

}  // namespace argand::kernels::cuda::linalg
