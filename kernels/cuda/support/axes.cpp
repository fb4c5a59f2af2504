#include <argand/kernels/cuda/support/axes.hpp>

#include <bit>

namespace argand::kernels::cuda {

Divider::Divider(int64_t by) : divisor(std::max<int64_t>(by, 1)) {
  __extension__ using Wide = unsigned __int128;
  const auto d = static_cast<std::uint64_t>(divisor);
  shift = static_cast<int>(std::bit_width(d - 1));
  multiplier = static_cast<std::uint64_t>((Wide{(std::uint64_t{1} << shift) - d} << 64) / d) + 1;
}

Axes::Axes(std::span<const View* const> views, const Shape& shape, const Shape& order) {
  for (int i = order.size() - 1; i >= 0; --i) {
    Axis axis{shape[order[i]]};
    for (std::size_t operand = 0; operand < views.size(); ++operand) {
      const View* view = views[operand];
      if (view != nullptr) axis.strides[operand] = view->strides[order[i]] * element_size(view->dtype);
    }
    wrap(axis);
  }
}

void Axes::wrap(const Axis& axis) {
  if (axis.size == 1) return;
  if (rank_ > 0) {
    Axis& inner = axes_[rank_ - 1];
    const auto continues = [&](int64_t step, int64_t stride) { return step * inner.size == stride; };
    if (std::ranges::equal(inner.strides, axis.strides, continues)) {
      inner.size *= axis.size;
      return;
    }
  }
  axes_[rank_++] = axis;
}

int64_t Axes::count() const {
  int64_t product = 1;
  for (int i = 0; i < rank_; ++i) product *= axes_[i].size;
  return product;
}

Axes Axes::outer(int skipped) const {
  Axes rest;
  for (int i = skipped; i < rank_; ++i) rest.wrap(axes_[i]);
  return rest;
}

Axes Axes::in_packs_of(int64_t width) const {
  Axes packed = *this;
  packed.rank_ = std::max(rank_, 1);
  packed.axes_[0].size /= width;
  for (int64_t& stride : packed.axes_[0].strides) stride *= width;
  return packed;
}

bool Axes::keeps_alignment(int operand, int first, int64_t bytes) const {
  for (int i = first; i < rank_; ++i) {
    if (axes_[i].strides[operand] % bytes != 0) return false;
  }
  return true;
}

}  // namespace argand::kernels::cuda
