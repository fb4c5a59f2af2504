#include <argand/kernels/cpu/conv/fourier/tile_transform.hpp>
#include <argand/kernels/cpu/fft/fft_plans.hpp>
#include <argand/kernels/cpu/support/convert.hpp>

#include <cstring>

namespace argand::kernels::cpu {
namespace {

constexpr int64_t scratch_bytes = 16 << 10;
constexpr int64_t staging_bytes = 96 << 10;

int64_t volume(const Triple& sizes) { return sizes[0] * sizes[1] * sizes[2]; }

/// Each line and each plane has a point to spare, which spreads them over the cache's sets.
int64_t scratch_points(const Triple& sizes) { return sizes[0] * (sizes[1] * (sizes[2] + 1) + 1); }

std::array<Range, 3> up_to(const Triple& counts) { return {{{0, counts[0]}, {0, counts[1]}, {0, counts[2]}}}; }

}  // namespace

TileTransform::TileTransform(const Lattice& lattice, DType arithmetic, const Triple& counts, const Triple& lengths,
                             int plain_axis)
    : lattice_(lattice),
      kernels_(tile_kernels(arithmetic)),
      dtype_(complex_dtype(arithmetic)),
      counts_(counts),
      lengths_(lengths),
      plain_axis_(plain_axis),
      sizes_(lengths),
      vectors_{0, detail::ceil_div(lattice.lanes(), kernels_.lanes)},
      in_place_(lattice.dtype == dtype_ && lattice.channel_step == element_size(dtype_) &&
                lattice.channels % kernels_.lanes == 0 && plain_axis < 0) {
  if (plain_axis >= 0) sizes_[plain_axis] = counts[plain_axis];
  for (int axis = 2; axis >= 0; --axis) {
    if (lengths[axis] > 1 && axis != plain_axis) passes_.push_back(axis);
    if (lengths[axis] <= butterfly_lengths.back()) continue;
    plans_[axis] = arithmetic == f64 ? std::shared_ptr<const void>(cached_plan<RadixPlan<double>>(lengths[axis], 0))
                                     : cached_plan<RadixPlan<float>>(lengths[axis], 0);
  }
  // Points must be taken apart even so.
  if (passes_.empty()) passes_.push_back(plain_axis == 0 ? 1 : 0);

  const int64_t point = kernels_.point_bytes;
  const int64_t scratch = passes_.size() > 1 ? scratch_points(sizes_) * point : 0;
  pass_vectors_ = scratch == 0 ? vectors_.end : std::clamp<int64_t>(scratch_bytes / scratch, 1, vectors_.end);
  staged_vectors_ = std::clamp<int64_t>(staging_bytes / (volume(counts) * point), 1, vectors_.end);
  const int64_t line = std::ranges::max(lengths) * point;
  memory_ = detail::Buffer(scratch * pass_vectors_ + line + (volume(counts) * staged_vectors_ + 1) * point);
  const int64_t step = pass_vectors_ * point;
  scratch_ = {memory_.data(), {}, {(sizes_[1] * (sizes_[2] + 1) + 1) * step, (sizes_[2] + 1) * step, step}, point};
  line_ = memory_.data() + scratch * pass_vectors_;
  staging_ = line_ + line;
}

int64_t TileTransform::workspace_bytes(const Triple& lengths, const TileKernels& kernels) {
  return 3 * scratch_points(lengths) * kernels.point_bytes + scratch_bytes + staging_bytes;
}

TileTransform::Array TileTransform::in_spectra(const Spectra& row, int64_t vector) const {
  const int64_t step = row.frequency_step;
  return {
      row.data + vector * row.vector_step, {}, {step, sizes_[0] * step, sizes_[0] * sizes_[1] * step}, row.vector_step};
}

TileTransform::Array TileTransform::in_operand(const Box& box) const {
  return {box.data,
          {box.points[0].begin, box.points[1].begin, box.points[2].begin},
          {lattice_.step(0), lattice_.step(1), lattice_.step(2)},
          kernels_.point_bytes,
          lattice_.tile_step};
}

TileTransform::Array TileTransform::staged(Range vectors) const {
  const int64_t step = vectors.size() * kernels_.point_bytes;
  return {staging_, {}, {counts_[1] * counts_[2] * step, counts_[2] * step, step}, kernels_.point_bytes};
}

Pass TileTransform::pass_along(int axis, const Array& from, const Array& to, const Region& lines, Range wanted,
                               int64_t vectors) const {
  const int outer = axis == 0 ? 1 : 0;
  const int inner = axis == 2 ? 1 : 2;
  const auto side = [&](const Array& array, Range points) {
    const auto offset = [&](int along, Range range) { return (range.begin - array.first[along]) * array.steps[along]; };
    return TileLines{array.data + offset(axis, points) + offset(outer, lines[outer]) + offset(inner, lines[inner]),
                     array.steps[axis],
                     {array.steps[outer], array.steps[inner], array.vector_step},
                     points};
  };
  return {.length = lengths_[axis],
          .counts = {lines[outer].size(), lines[inner].size(), vectors},
          .from = side(from, lines[axis]),
          .to = side(to, wanted),
          .ahead = from.tile_step + to.tile_step,
          .plan = plans_[axis].get(),
          .line = line_};
}

void TileTransform::run_forward(Array source, const Region& given, const Spectra& row, Range vectors, bool conjugate,
                                TileObserver* observer) {
  const std::byte* first = source.data;
  for (int axis = 0; axis < 3; ++axis) first += (given[axis].begin - source.first[axis]) * source.steps[axis];
  for (int64_t v = vectors.begin; v < vectors.end; v += pass_vectors_) {
    const int64_t count = std::min(pass_vectors_, vectors.end - v);
    Region lines = given;
    for (int i = 0; i < passes_.size(); ++i) {
      const int axis = static_cast<int>(passes_[i]);
      const Range all{0, lengths_[axis]};
      Pass pass = pass_along(axis, i == 0 ? source : scratch_, i + 1 == passes_.size() ? in_spectra(row, v) : scratch_,
                             lines, all, count);
      pass.conjugate = conjugate;
      i == 0 ? kernels_.from_interleaved(pass) : kernels_.between_points(pass);
      lines[axis] = all;
    }
    source.data += count * source.vector_step;
  }
  if (observer == nullptr) return;
  observer->observe(first, source.steps, given,
                    {vectors.begin * kernels_.lanes, std::min(vectors.end * kernels_.lanes, lattice_.lanes())});
}

bool TileTransform::run_back(const Spectra& row, Range vectors, Array target, const Region& wanted, double scale,
                             bool conjugate, const std::byte* bias) {
  bool finite = true;
  for (int64_t v = vectors.begin; v < vectors.end; v += pass_vectors_) {
    const int64_t count = std::min(pass_vectors_, vectors.end - v);
    Region lines = up_to(sizes_);
    for (int i = passes_.size() - 1; i >= 0; --i) {
      const int axis = static_cast<int>(passes_[i]);
      Pass pass = pass_along(axis, i + 1 == passes_.size() ? in_spectra(row, v) : scratch_, i == 0 ? target : scratch_,
                             lines, wanted[axis], count);
      pass.scale = scale;
      pass.conjugate = conjugate;
      pass.streams = in_place_ && lattice_.streamed && kernels_.point_bytes >= 64;
      pass.bias = bias + v * kernels_.point_bytes;
      if (i > 0) kernels_.between_points(pass);
      if (i == 0) finite = kernels_.to_interleaved(pass) && finite;
      lines[axis] = wanted[axis];
    }
    target.data += count * target.vector_step;
  }
  return finite;
}

TileTransform::Region TileTransform::staged_points(const Corner& corner) const {
  if (lattice_.phases() > 1 || plain_axis_ >= 0) return up_to(counts_);
  const Box box = lattice_.box(corner, 0, counts_);
  return box.empty() ? up_to(counts_) : box.points;
}

void TileTransform::clear_gaps(const Corner& corner, const Region& points, Range vectors) {
  const bool first_use = !std::exchange(staging_was_cleared_, true);
  // Spare lanes stay zero, unless other vectors pass through the buffer too. They could leave a NaN of another tile.
  bool has_gaps = vectors.begin > 0 && vectors.end * kernels_.lanes > lattice_.lanes();
  for (int64_t phase = 0; phase < lattice_.phases() && !has_gaps; ++phase) {
    has_gaps = !std::ranges::equal(lattice_.box(corner, phase, counts_).points, points, {}, &Range::size, &Range::size);
  }
  const int64_t cleared = first_use ? staged_vectors_ : vectors.size();
  if (first_use || has_gaps) std::memset(staging_, 0, volume(counts_) * cleared * kernels_.point_bytes);
}

void TileTransform::stage(const Corner& corner, Range vectors, bool to_operand) const {
  const Array buffer = staged(vectors);
  const int64_t size = element_size(dtype_);
  const Range lanes{vectors.begin * kernels_.lanes, std::min(vectors.end * kernels_.lanes, lattice_.lanes())};
  const Range phases{lanes.begin / lattice_.channels, detail::ceil_div(lanes.end, lattice_.channels)};
  for (int64_t phase = phases.begin; phase < phases.end; ++phase) {
    const Box box = lattice_.box(corner, phase, counts_);
    const int64_t first = std::max(lanes.begin, phase * lattice_.channels);
    const int64_t count = std::min(lanes.end, (phase + 1) * lattice_.channels) - first;
    std::byte* inside = box.data + (first - phase * lattice_.channels) * lattice_.channel_step;
    std::byte* copy = staging_ + (first - lanes.begin) * size;
    for (int axis = 0; axis < 3; ++axis) copy += box.points[axis].begin * buffer.steps[axis];
    for (int64_t z = 0; z < box.points[0].size(); ++z) {
      for (int64_t y = 0; y < box.points[1].size(); ++y) {
        const Strided theirs{inside + z * lattice_.step(0) + y * lattice_.step(1), lattice_.dtype,
                             lattice_.channel_step, lattice_.step(2)};
        const Strided ours{copy + z * buffer.steps[0] + y * buffer.steps[1], dtype_, size, buffer.steps[2]};
        convert(to_operand ? ours : theirs, to_operand ? theirs : ours, count, box.points[2].size());
      }
    }
  }
}

void TileTransform::blank(std::span<const int64_t> points, Range vectors) const {
  const int64_t size = element_size(dtype_);
  const Range lanes{vectors.begin * kernels_.lanes, vectors.end * kernels_.lanes};
  for (const int64_t index : points) {
    const int64_t phase = index / volume(counts_);
    const int64_t first = std::max(lanes.begin, phase * lattice_.channels);
    const int64_t count = std::min(lanes.end, (phase + 1) * lattice_.channels) - first;
    const int64_t start = index % volume(counts_) * lanes.size() + first - lanes.begin;
    if (count > 0) std::memset(staging_ + start * size, 0, count * size);
  }
}

void TileTransform::forward(const Corner& corner, const Spectra& row, bool conjugate, TileObserver* observer) {
  const std::span<const int64_t> blanked = observer != nullptr ? observer->blanked() : std::span<const int64_t>();
  const int64_t length = in_place_ ? lattice_.channels / kernels_.lanes : vectors_.end;
  for (int64_t phase = 0; phase * length < vectors_.end; ++phase) {
    const Range vectors = vectors_.piece(phase, length);
    if (const Box box = lattice_.box(corner, phase, counts_); in_place_ && !box.empty() && blanked.empty()) {
      run_forward(in_operand(box), box.points, row, vectors, conjugate, observer);
      continue;
    }
    const Region points = staged_points(corner);
    for (int64_t i = 0; i * staged_vectors_ < vectors.size(); ++i) {
      const Range piece = vectors.piece(i, staged_vectors_);
      clear_gaps(corner, points, piece);
      stage(corner, piece, false);
      blank(blanked, piece);
      run_forward(staged(piece), points, row, piece, conjugate, observer);
    }
  }
}

bool TileTransform::store(const Spectra& row, const Corner& corner, double scale, bool conjugate,
                          const std::byte* bias) {
  bool finite = true;
  const int64_t length = in_place_ ? lattice_.channels / kernels_.lanes : staged_vectors_;
  for (int64_t i = 0; i * length < vectors_.end; ++i) {
    const Range vectors = vectors_.piece(i, length);
    const Box box = in_place_ ? lattice_.box(corner, i, counts_) : Box{nullptr, staged_points(corner)};
    if (box.empty()) continue;
    const Array target = in_place_ ? in_operand(box) : staged(vectors);
    finite = run_back(row, vectors, target, box.points, scale, conjugate, bias) && finite;
    if (!in_place_) stage(corner, vectors, true);
  }
  return finite;
}

SpectrumLanes TileTransform::in_place(const Spectra& row) {
  const Array points = in_spectra(row, 0);
  for (const int64_t axis : passes_) {
    kernels_.between_points(
        pass_along(static_cast<int>(axis), points, points, up_to(sizes_), {0, lengths_[axis]}, vectors_.end));
  }
  return row.lanes(volume(sizes_), vectors_.end);
}

void TileTransform::complete(const Spectra& from, int64_t given, const Spectra& to, int64_t wanted, int64_t rows,
                             int64_t vectors) {
  const auto side = [](const Spectra& spectra, int64_t count) {
    return TileLines{spectra.data, spectra.frequency_step, {0, spectra.vector_step, spectra.point_bytes}, {0, count}};
  };
  kernels_.between_points({.length = lengths_[plain_axis_],
                           .counts = {1, vectors, rows},
                           .from = side(from, given),
                           .to = side(to, wanted),
                           .plan = plans_[plain_axis_].get(),
                           .line = line_});
}

}  // namespace argand::kernels::cpu
