#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/ops/arrange/detail/rolled.hpp>
#include <argand/ops/arrange/rearrange.hpp>
#include <argand/ops/detail/framing.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/tensor/apply.hpp>

#include <utility>

namespace argand {

using namespace detail;

namespace {

/// Reverses dimensions, and is its own adjoint. It copies, since only a kernel's views may have negative strides.
struct Flip {
  static constexpr std::string_view name = "flip";
  Dims dims{};
  Fields fields() { return {{"dims", dims}}; }

  Shape axes(const Inputs& in) const { return checked_dims(in.op(), dims, std::max(in.view(0).rank(), 1)); }
  TensorSpec infer(const Inputs& in) const {
    axes(in);  // This checks them.
    return TensorSpec::of(in.view(0));
  }
  void run(const Inputs& in, const Tensor& out) const {
    View source = in.view(0);
    for (const int64_t dim : axes(in)) {
      if (source.rank() > 0) source = source.slice(static_cast<int>(dim), source.shape[dim] - 1, source.shape[dim], -1);
    }
    kernels::copy(source, view_of(out));
  }
  Gradients gradient(const GradientContext& back) const { return {apply(back.op(), *this, back.grad())}; }
};

/// The shift in [0, size) that has the same effect.
int64_t wrapped_shift(int64_t shift, int64_t size) { return size == 0 ? 0 : (shift % size + size) % size; }

struct Roll {
  static constexpr std::string_view name = "roll";
  Shape shifts{};
  Fields fields() { return {{"shifts", shifts}}; }

  static TensorSpec infer(const Inputs& in) { return TensorSpec::of(in.view(0)); }
  void run(const Inputs& in, const Tensor& out) const { copy_rolled(in.view(0), view_of(out), 0); }
  Gradients gradient(const GradientContext& back) const {
    Shape opposite = shifts;
    for (int dim = 0; dim < shifts.size(); ++dim) opposite[dim] = -wrapped_shift(shifts[dim], back.grad().size(dim));
    return {rolled(back.op(), back.grad(), opposite)};
  }

  /// Rolls the dimensions from `dim` on. Each is cut in two, so that every element moves only once.
  void copy_rolled(const View& from, const View& to, int dim) const {
    if (dim == from.rank()) return kernels::copy(from, to);
    const int64_t size = from.shape[dim];
    const int64_t moved = wrapped_shift(shifts[dim], size);
    const auto copy_part = [&](int64_t source, int64_t target, int64_t length) {
      if (length > 0) copy_rolled(from.slice(dim, source, length), to.slice(dim, target, length), dim + 1);
    };
    copy_part(0, moved, size - moved);
    copy_part(size - moved, 0, moved);
  }
};

/// Broadcasts along a new dimension in front of each repeated one, and copies. `counts` has the rank of x. The new
/// dimensions may not all fit, so this takes as many as it can, and sets their counts to 1.
Tensor tiled_in_part(const Tensor& x, Shape& counts) {
  Shape source{1};
  Shape spread{1};
  Shape result = x.shape();
  for (int dim = 0; dim < x.dim(); ++dim) {
    if (counts[dim] != 1 && source.size() + 2 <= Shape::max_rank) {
      source = joined(source, {1, 1});
      spread = joined(spread, {counts[dim], 1});
      result[dim] *= std::exchange(counts[dim], 1);
    }
    spread.back() = source.back() *= x.size(dim);
  }
  return x.reshape(source).expand(spread).contiguous().reshape(result);
}

}  // namespace

Tensor detail::rolled(std::string_view op, const Tensor& x, const Shape& shifts) { return apply(op, Roll{shifts}, x); }

Tensor flip(const Tensor& x, const Dims& dims) { return apply("flip", Flip{dims}, x); }

Tensor roll(const Tensor& x, const Dims& shifts, const Dims& dims) {
  constexpr std::string_view op = "roll";
  const Shape shape = view_of(op, x).shape;
  if (shifts.size() != std::max(dims.size(), 1)) {
    fail(op, "there must be one shift for each dimension, or one in all without dimensions, but they are {} and {}",
         shifts, dims);
  }
  if (dims.empty()) return rolled(op, x.flatten(), shifts).reshape(shape);
  // As in PyTorch, the shifts of a dimension that is named twice add up.
  Shape totals = repeated(shape.size(), 0);
  for (int i = 0; i < dims.size(); ++i) {
    const int dim = checked_dim(op, dims[i], std::max(shape.size(), 1));
    if (!shape.empty()) totals[dim] += wrapped_shift(shifts[i], shape[dim]);
  }
  return rolled(op, x, totals);
}

Tensor repeat(const Tensor& x, const Dims& repeats) {
  constexpr std::string_view op = "repeat";
  const Shape given = view_of(op, x).shape;
  if (repeats.size() < given.size()) fail(op, "each dimension of the shape {} needs a count, not {}", given, repeats);
  const Shape sizes = joined(repeated(repeats.size() - given.size(), 1), given);
  Shape result = sizes;
  for (int dim = 0; dim < sizes.size(); ++dim) {
    if (repeats[dim] < 0) fail(op, "the counts cannot be negative, but are {}", repeats);
    result[dim] = checked_multiply(op, sizes[dim], repeats[dim]);
  }
  checked_count(op, result);
  if (result == sizes) return x.reshape(sizes).clone();

  Shape counts = repeats;
  const auto left = [&] { return counts.size() - std::ranges::count(counts, 1); };
  // Between two steps, a 16-bit gradient would be rounded.
  const bool widens = 2 * left() >= Shape::max_rank && is_16_bit(x.dtype()) && needs_record(x);
  Tensor tiled = (widens ? x.to(widened(x.dtype())) : x).reshape(sizes);
  while (left() > 0) tiled = tiled_in_part(tiled, counts);
  return tiled.to(x.dtype());
}

Tensor unfold(const Tensor& x, int64_t dim, int64_t size, int64_t step) {
  constexpr std::string_view op = "unfold";
  const Shape shape = view_of(op, x).shape;
  const int rank = shape.size();
  const int axis = checked_dim(op, dim, std::max(rank, 1));
  const int64_t length = rank == 0 ? 1 : shape[axis];
  if (size < 0 || size > length) {
    fail(op, "the size must be from 0 to {}, as dimension {} of the shape {} is, but is {}", length, dim, shape, size);
  }
  if (step < 1) fail(op, "the step must be positive, but is {}", step);
  if (rank == Shape::max_rank) fail(op, "the shape {} leaves no dimension for the windows", shape);
  if (rank == 0) return x.unsqueeze(0).slice(0, 0, size);
  checked_count(op, joined(inserted(erased(shape, axis), axis, (length - size) / step + 1), {size}));
  if (axis == rank - 1) return framed(op, x, size, step);
  return framed(op, x.transpose(axis, -1), size, step).transpose(axis, -2);
}

}  // namespace argand

namespace argand::table {

void list_rearrange(Table& table) {
  table.add("flip", flip, {"input", "dims"});
  table.add("roll", roll, {"input", "shifts", {"dims", std::nullopt}});
  table.add("repeat", repeat, {"input", "repeats"});
  table.add<Tensor(const Tensor&, int64_t, int64_t, int64_t)>("unfold", unfold, {"input", "dimension", "size", "step"})
      .summarize("The windows of Tensor.unfold, as a copy. It is not the im2col of torch.nn.functional.unfold.");
}

}  // namespace argand::table
