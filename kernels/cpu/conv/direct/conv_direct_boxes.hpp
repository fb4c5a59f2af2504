#pragma once

#include <argand/core/allocator.hpp>
#include <argand/core/recycler.hpp>
#include <argand/kernels/cpu/conv/correlation.hpp>
#include <argand/kernels/cpu/conv/direct/conv_direct_kernels.hpp>
#include <argand/kernels/cpu/conv/direct/tap_axis.hpp>

// The direct convolution works on one *box* at a time, which is a cache block of result positions. Each part of each
// channel becomes a plane: the box with its margins (its halo) and padding, laid out flat. A tap is then a constant
// offset, and a vector may run from one row into the next.
namespace argand::kernels::cpu {

/// A Box has a range of samples, of depth, of height and of width.
using Box = std::array<Range, 4>;

/// Says how a correlation is cut into boxes, and where things lie in a box's planes.
class Boxes {
 public:
  struct Axis : TapAxis {
    int64_t size = 1;
    int64_t side = 1;
    /// The distance between neighbours in a plane.
    int64_t pitch = 1;
  };

  /// A box has at most `positions`, and a plane with all its runs at most `numbers` unless one position takes more.
  Boxes(const Correlation& correlation, int64_t positions, int64_t numbers);

  int64_t count() const;
  Box operator[](int64_t index) const;
  /// Returns where each tap of each of `planes` planes of the signal, `step` apart, meets a box's first position.
  detail::RecycledVector<int64_t> offsets(int64_t planes, int64_t step) const;
  /// Lists the aligned vectors that hold any of the box's positions.
  void cover(const Box& box, int64_t lanes, detail::RecycledVector<int64_t>& starts) const;

  std::array<Axis, 4> axes;
  /// These count the numbers in a plane of the result, which are those in a run of the signal, and in a plane of the
  /// signal.
  int64_t result_step = 0;
  int64_t signal_step = 0;

 private:
  void lay_out();
};

/// Holds one thread's planes of the signal or of the result, for up to `channels` channels of a box.
class BoxPlanes {
 public:
  enum class Role : std::uint8_t { signal, result };

  BoxPlanes(const Boxes& boxes, const View& activations, Role role, int64_t channels, DType arithmetic);

  static int64_t bytes(int64_t planes, int64_t step, DType arithmetic);

  /// Returns every `every`th plane from `first`.
  Planes planes(int64_t first = 0, int64_t every = 1) const {
    return {buffer_.data() + first * step_ * element_size(arithmetic_), every * step_};
  }
  /// Whatever is not copied is zero. Channels are counted across the groups.
  void read(const Box& box, Range channels);
  void write(const Box& box, Range channels) const;
  /// Returns the tensor's memory under a box, or nothing if that is mostly other elements.
  std::span<const std::byte> memory(const Box& box) const;

 private:
  template <class Visit>
  void for_each_sheet(const Box& box, Range channels, const Visit& visit) const;
  /// Returns a buffer that holds a sheet of another precision in the precision of the kernels.
  Sheet widened(const Sheet& sheet) const;

  std::array<Boxes::Axis, 4> axes_;
  const View& activations_;
  DType arithmetic_;
  const DirectKernels& kernels_;
  int64_t run_step_;
  int64_t step_;
  int64_t bytes_;
  detail::Buffer buffer_;
  /// The size of the last box that was read, and how far it reached into the padding.
  std::array<std::array<int64_t, 3>, 4> outline_{};
};

}  // namespace argand::kernels::cpu
