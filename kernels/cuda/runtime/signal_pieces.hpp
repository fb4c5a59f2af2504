#pragma once

#include <argand/core/allocator.hpp>
#include <argand/kernels/cuda/runtime/workspace.hpp>

#include <array>

// These helpers cut a batch of signals, which lie along the last dimension of a view, to fit the workspace.
namespace argand::kernels::cuda {

/// Cuts views with the same signals alike, until `signal_bytes` for each fit the workspace or there is only one. An
/// absent view stays absent.
template <std::size_t N, class Visit>
void for_each_signal_piece(const std::array<View, N>& views, int64_t signal_bytes, const Visit& visit, int dim = 0) {
  const Shape& shape = views[0].shape;
  const int64_t most = std::max<int64_t>(piece_bytes / signal_bytes, 1);
  const int64_t signals = detail::product(detail::part(shape, 0, shape.size() - 1));
  if (signals <= most) return visit(views);
  const int64_t step = std::max<int64_t>(most / (signals / shape[dim]), 1);
  for (int64_t start = 0; start < shape[dim]; start += step) {
    std::array<View, N> piece = views;
    for (View& view : piece) {
      if (view) view = view.slice(dim, start, std::min(step, shape[dim] - start));
    }
    for_each_signal_piece(piece, signal_bytes, visit, dim + 1);
  }
}

/// Holds row-major temporary memory for the signals of `model`, with `length` elements each.
struct SignalBuffer {
  SignalBuffer() = default;
  SignalBuffer(const View& model, int64_t length, DType dtype) : view(model) {
    view.shape.back() = length;
    memory = detail::Buffer(view.count() * element_size(dtype), model.device);
    view = detail::dense_view(memory.data(), dtype, model.device, view.shape, detail::row_major_order(model.rank()));
  }

  View view;
  detail::Buffer memory;
};

}  // namespace argand::kernels::cuda
