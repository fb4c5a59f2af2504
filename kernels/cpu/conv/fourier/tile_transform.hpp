#pragma once

#include <argand/core/allocator.hpp>
#include <argand/kernels/cpu/conv/fourier/check_kernels.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_grid.hpp>

#include <memory>

namespace argand::kernels::cpu {

/// Spectra hold a matrix of points for each frequency. Frequencies count fastest along the first axis, which is
/// transformed last.
struct Spectra {
  /// Steps are odd numbers of points, so that the lines of a pass spread over the cache's sets.
  Spectra(int64_t rows, int64_t vectors, const TileKernels& kernels)
      : point_bytes(kernels.point_bytes),
        vector_step(detail::round_up(rows, kernels.row_multiple) * point_bytes),
        frequency_step((vectors * vector_step / point_bytes | 1) * point_bytes) {}

  Spectra at(std::byte* memory) const {
    Spectra placed = *this;
    placed.data = memory;
    return placed;
  }
  /// Returns the part that starts at a frequency, a row and a vector.
  Spectra from(int64_t frequency, int64_t row = 0, int64_t vector = 0) const {
    return at(data + frequency * frequency_step + row * point_bytes + vector * vector_step);
  }
  PointMatrix matrix() const { return {data, vector_step}; }
  SpectrumLanes lanes(int64_t frequencies, int64_t vectors) const {
    return {data, frequencies, frequency_step, vectors, vector_step};
  }

  std::byte* data = nullptr;
  int64_t point_bytes;
  int64_t vector_step;
  int64_t frequency_step;
};

/// Sees the elements of a tile while they are in the cache, and may leave some out.
class TileObserver {
 public:
  /// At each of `points`, the first of which is at `data`, `lanes` are packed complex elements of the arithmetic type.
  /// A vector past them is readable.
  virtual void observe(const std::byte* data, const Triple& steps, const std::array<Range, 3>& points, Range lanes) = 0;

  /// Returns the points that are to be read as zero, each as its phase times the points of a tile, plus its row-major
  /// index.
  virtual std::span<const int64_t> blanked() const = 0;

 protected:
  ~TileObserver() = default;
};

/// A TileTransform moves tiles of an operand into a row of spectra, or back, on one thread. Elements that are not whole
/// vectors of adjacent channels in the arithmetic type pass through a buffer.
class TileTransform {
 public:
  /// A tile has `counts` points in the operand, and `lengths` in the spectra. `plain_axis` is not transformed, and
  /// has its count in the spectra too.
  TileTransform(const Lattice& lattice, DType arithmetic, const Triple& counts, const Triple& lengths,
                int plain_axis = -1);

  static int64_t workspace_bytes(const Triple& lengths, const TileKernels& kernels);

  void forward(const Corner& corner, const Spectra& row, bool conjugate, TileObserver* observer = nullptr);
  /// Stores the scaled forward transform, conjugated if asked, plus `bias`, which has an element of the arithmetic type
  /// for each lane, in whole vectors. Returns false where TileKernels::to_interleaved does.
  bool store(const Spectra& row, const Corner& corner, double scale, bool conjugate, const std::byte* bias);
  /// Overwrites a row with all the points of its forward transform.
  SpectrumLanes in_place(const Spectra& row);
  /// Transforms the plain axis of `rows` x `vectors` points, from `given` of its points to `wanted`.
  void complete(const Spectra& from, int64_t given, const Spectra& to, int64_t wanted, int64_t rows, int64_t vectors);

 private:
  using Box = Lattice::Box;
  using Region = std::array<Range, 3>;

  /// Describes points in memory, of which `data` is the point `first`.
  struct Array {
    std::byte* data;
    Triple first;
    Triple steps;
    int64_t vector_step;
    int64_t tile_step = 0;
  };

  Array in_spectra(const Spectra& row, int64_t vector) const;
  Array in_operand(const Box& box) const;
  Pass pass_along(int axis, const Array& from, const Array& to, const Region& lines, Range wanted,
                  int64_t vectors) const;
  void run_forward(Array source, const Region& given, const Spectra& row, Range vectors, bool conjugate,
                   TileObserver* observer);
  bool run_back(const Spectra& row, Range vectors, Array target, const Region& wanted, double scale, bool conjugate,
                const std::byte* bias);
  /// Returns the points that go through the buffer: those inside the operand, if all lanes agree on them.
  Region staged_points(const Corner& corner) const;
  void clear_gaps(const Corner& corner, const Region& points, Range vectors);
  /// Copies the lanes of some vectors between the operand and the buffer.
  void stage(const Corner& corner, Range vectors, bool to_operand) const;
  void blank(std::span<const int64_t> points, Range vectors) const;
  Array staged(Range vectors) const;

  const Lattice& lattice_;
  const TileKernels& kernels_;
  DType dtype_;
  Triple counts_;
  Triple lengths_;
  int plain_axis_;
  /// The number of points along each axis of the spectra.
  Triple sizes_;
  /// The axes that get a pass, in the forward order.
  Shape passes_;
  Range vectors_;
  bool in_place_;
  /// How many vectors go through all passes at once, and how many through the buffer.
  int64_t pass_vectors_;
  int64_t staged_vectors_;
  std::array<std::shared_ptr<const void>, 3> plans_;
  detail::Buffer memory_;
  Array scratch_{};
  std::byte* line_;
  std::byte* staging_;
  bool staging_was_cleared_ = false;
};

}  // namespace argand::kernels::cpu
