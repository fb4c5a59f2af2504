// The kernels that transform Fourier tiles and transform them back. tile_transform_job.cuh explains their terms.
#include <argand/kernels/cuda/conv/fourier/tile_transform_job.cuh>

namespace argand::kernels::cuda {
namespace {

template <class T>
ARGAND_LANE T fnma(T a, T b, T c) {
  return fma(-a, b, c);
}

#include <argand/kernels/math/butterflies.inl>

template <class T>
struct Forward : TransformJob<T> {
  TileMeasures<T> measures;
};

template <class T>
struct Back : TransformJob<T> {
  int shares;
  TileBias bias;
  T* peaks;
  T* magnitudes;
};

template <class T>
struct SharedTiles {
  ARGAND_LANE explicit SharedTiles(const TransformJob<T>& job)
      : slot_bits(job.layout.slot_bits()), count(1 << (slot_bits + job.tiles.piece.point_bits())) {}

  ARGAND_LANE NumberPair<T>* at(int place) const { return shared_array<NumberPair<T>>() + padded(place, slot_bits); }
  /// In the spectra, step i takes a thread to the place i * block_threads after its own number.
  ARGAND_LANE NumberPair<T>& in_spectra(int step) const {
    return at(thread_number())[step * padded(block_threads, slot_bits)];
  }
  /// It holds the roots of unity during the stages, and sums before or after them.
  ARGAND_LANE NumberPair<T>* scratch() const { return at(count); }

  int slot_bits;
  int count;
};

/// A thread's lane, and which of that lane's threads it is.
struct Seat {
  int slot;
  int part;
  int group;
  int tile;
  int phase;
  int channel;
  bool exists;
};

template <class T>
ARGAND_LANE Seat seat_at(const TransformJob<T>& job, int block, int slot, int part) {
  const int lane_bits = job.layout.lane_bits;
  int unit = (block << job.layout.unit_bits) + (slot >> lane_bits);
  const bool has_unit = unit < job.units;
  const int phase = peel(unit, job.phases);
  const int channel = (peel(unit, job.chunks) << lane_bits) + (slot & ((1 << lane_bits) - 1));
  const int tile = peel(unit, job.tiles.piece.tiles);
  return {slot, part, unit, tile, phase, channel, has_unit && channel < job.tiles.operand.channels};
}

template <class T>
ARGAND_LANE Seat seat_in_spectra(const TransformJob<T>& job, int block) {
  const int slot_bits = job.layout.slot_bits();
  return seat_at(job, block, thread_number() & ((1 << slot_bits) - 1), thread_number() >> slot_bits);
}

template <class T>
ARGAND_LANE Seat seat_in_operand(const TransformJob<T>& job, int block) {
  const TransformLayout& layout = job.layout;
  if (!layout.points_first) return seat_in_spectra(job, block);
  const int part_bits = block_bits - layout.slot_bits();
  const int rest = thread_number() >> layout.pair_bits;
  const int line = (rest >> part_bits << layout.pair_bits) + (thread_number() & layout.pair_bits);
  const int unit = line & ((1 << layout.unit_bits) - 1);
  return seat_at(job, block, (unit << layout.lane_bits) + (line >> layout.unit_bits), rest & ((1 << part_bits) - 1));
}

/// A thread's elements of the operand, and their places in shared memory.
template <class T>
class OperandCursor {
 public:
  ARGAND_LANE OperandCursor(const TransformJob<T>& job, const SharedTiles<T>& tiles, const Seat& seat) {
    const TileOperand& operand = job.tiles.operand;
    const Corner tile = corner_of(operand, seat.group, job.tiles.piece.first_tile + seat.tile);
    const Corner corner = in_phase(operand, tile, seat.phase);
    const bool exists = seat.exists && corner.base != nullptr;
    data_ = corner.base;
    offset_ = seat.channel * operand.channel_step;
    Point point{};
    int part = seat.part;
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      const LatticeAxis& along = operand.axes[axis].lattice;
      const int step = static_cast<int>(along.point_step);
      point.at[axis] = part & ((1 << job.layout.thread_bits[axis]) - 1);
      part >>= job.layout.thread_bits[axis];
      position_.at[axis] = corner.position.at[axis] + point.at[axis] * step;
      offset_ += position_.at[axis] * along.byte_step;
      const int end = corner.position.at[axis] + operand.axes[axis].points.value * step;
      ends_[axis] = exists && end > 0 ? (end < along.size ? end : static_cast<int>(along.size)) : 0;
    }
    place_ = tiles.at((number_in_tile(job.tiles.piece, point) << tiles.slot_bits) + seat.slot);
  }

  ARGAND_LANE bool is_inside(const TransformStep& step) const {
    bool inside = true;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      inside &= is_within(position_.at[axis] + step.positions.at[axis], ends_[axis]);
    }
    return inside;
  }
  ARGAND_LANE NumberPair<T>& element(const TransformStep& step) const {
    return as<NumberPair<T>>(data_ + (offset_ + step.bytes));
  }
  ARGAND_LANE NumberPair<T>& shared(const TransformStep& step) const { return place_[step.places]; }

 private:
  std::byte* data_;
  int64_t offset_;
  Point position_;
  /// Where the operand or the tile's part in it ends.
  int ends_[3];
  NumberPair<T>* place_;
};

/// A block may have more threads than elements.
template <class T>
ARGAND_LANE int steps_of(const TransformJob<T>& job, const Seat& seat) {
  return seat.part >> job.tiles.piece.point_bits() == 0 ? job.step_count : 0;
}

/// The seat's place in an array of [group, share, tile, lane].
template <class T>
ARGAND_LANE int lane_index(const TileSpectra<T>& tiles, const Seat& seat, int shares = 1) {
  const int row = seat.group * shares * tiles.piece.tiles.value + seat.tile;
  return row * tiles.operand.lanes() + seat.phase * tiles.operand.channels + seat.channel;
}

ARGAND_LANE float2 half_turn(float share) {
  float2 root;
  sincospif(share, &root.y, &root.x);
  return root;
}
ARGAND_LANE double2 half_turn(double share) {
  double2 root;
  sincospi(share, &root.y, &root.x);
  return root;
}

/// Decimation in frequency turns the bins after a butterfly. Its transpose, which takes the frequencies in the order
/// that the other leaves them in, turns the points before.
template <int Bits, bool Transposed, class T>
ARGAND_LANE void run_stage(const SharedTiles<T>& tiles, const TransformStage& stage, int root_bits) {
  constexpr int radix = 1 << Bits;
  for (int item = thread_number(); item < tiles.count >> Bits; item += block_threads) {
    const int low = item & ((1 << stage.shift) - 1);
    NumberPair<T>* first = tiles.at(((item - low) << Bits) + low);
    const auto turn = [&](Complex<T>(&line)[radix]) {
      const int step = low >> (stage.shift - stage.span_bits) << (root_bits - Bits - stage.span_bits);
      const int half = 1 << (root_bits - 1);
#pragma unroll
      for (int r = 1; r < radix; ++r) {
        const Complex<T> root = unpacked<T>(tiles.scratch()[r * step & (half - 1)]);
        line[r] = turned(line[r], r * step < half ? root : -root);
      }
    };
    Complex<T> points[radix];
    Complex<T> bins[radix];
#pragma unroll
    for (int r = 0; r < radix; ++r) points[r] = unpacked<T>(first[stage.places[r]]);
    if (Transposed && stage.span_bits > 0) turn(points);
    even_butterfly<radix>(points, 1, bins);
    if (!Transposed && stage.span_bits > 0) turn(bins);
#pragma unroll
    for (int r = 0; r < radix; ++r) first[stage.places[r]] = packed(bins[r]);
  }
}

/// It begins and ends with a barrier.
template <bool Transposed, class T>
ARGAND_LANE void run_stages(const TransformJob<T>& job, const SharedTiles<T>& tiles) {
  const int roots = 1 << job.root_bits >> 1;
  for (int k = thread_number(); k < roots; k += block_threads) {
    tiles.scratch()[k] = half_turn(static_cast<T>(-k) / static_cast<T>(roots));
  }
  __syncthreads();
#pragma unroll 1
  for (int i = 0; i < job.stage_count; ++i) {
    const TransformStage& stage = job.stages[Transposed ? job.stage_count - 1 - i : i];
    if (stage.radix_bits == 2) run_stage<2, Transposed>(tiles, stage, job.root_bits);
    if (stage.radix_bits == 3) run_stage<3, Transposed>(tiles, stage, job.root_bits);
    if (stage.radix_bits == 4) run_stage<4, Transposed>(tiles, stage, job.root_bits);
    __syncthreads();
  }
}

template <class T>
struct LaneTotals {
  ARGAND_LANE LaneTotals operator+(const LaneTotals& other) const {
    return {energy + other.energy, re + other.re, im + other.im};
  }

  T energy, re, im;
};

template <class T>
ARGAND_LANE LaneTotals<T> load_tiles(const Forward<T>& job, const SharedTiles<T>& tiles, const Seat& seat) {
  const OperandCursor<T> cursor(job, tiles, seat);
  const int steps = steps_of(job, seat);
  // All loads are in flight together.
  NumberPair<T> values[most_steps<T>]{};
#pragma unroll
  for (int i = 0; i < most_steps<T>; ++i) {
    if (i >= steps) break;
    if (cursor.is_inside(job.steps[i])) values[i] = cursor.element(job.steps[i]);
  }
  LaneTotals<T> totals{};
#pragma unroll
  for (int i = 0; i < most_steps<T>; ++i) {
    if (i >= steps) break;
    const Complex<T> z = conjugated_if(job.tiles.conjugate_operand, unpacked<T>(values[i]));
    cursor.shared(job.steps[i]) = packed(z);
    totals = {fma(z.re, z.re, fma(z.im, z.im, totals.energy)), totals.re + abs(z.re), totals.im + abs(z.im)};
  }
  return totals;
}

template <class T>
ARGAND_LANE void store_totals(const Forward<T>& job, const SharedTiles<T>& tiles, const Seat& seat, LaneTotals<T> own) {
  const LaneTotals<T> all =
      fold_block(own, (seat.part << tiles.slot_bits) + seat.slot, 1 << tiles.slot_bits, tiles.scratch());
  if (seat.part > 0 || !seat.exists) return;
  const int plane = job.tiles.piece.rows() * job.tiles.operand.lanes();
  T* totals = job.measures.totals + lane_index(job.tiles, seat);
  const T lost = static_cast<T>(2 * job.tiles.operand.points()) * std::numeric_limits<T>::min();
  totals[0] = all.re + all.im == 0 ? 0 : all.energy + lost;  // with the most that underflow can have taken
  totals[plane] = all.re + all.im;
  totals[2 * plane] = all.re - all.im;
}

template <class T>
ARGAND_LANE void store_levels(const Forward<T>& job, const SharedTiles<T>& tiles, const Seat& seat, int block) {
  T* factors = reinterpret_cast<T*>(tiles.scratch());
  if (seat.part == 0) {
    factors[seat.slot] = seat.exists ? job.measures.factors[seat.group * job.measures.factor_pitch + seat.channel] : 0;
  }
  __syncthreads();
  const int point_bits = job.tiles.piece.point_bits();
  const int lanes = 1 << job.layout.lane_bits;
  const int first_unit = block << job.layout.unit_bits;
  for (int item = thread_number(); item < tiles.count >> job.layout.lane_bits; item += block_threads) {
    const int unit = item >> point_bits;
    if (first_unit + unit >= job.units) break;
    T sum = 0;
    T energy = 0;
    const NumberPair<T>* values = tiles.at(((item & ((1 << point_bits) - 1)) << tiles.slot_bits) + unit * lanes);
#pragma unroll 4
    for (int lane = 0; lane < lanes; ++lane) {
      const Complex<T> z = unpacked<T>(values[lane]) * factors[unit * lanes + lane];
      sum += part_sum(z);
      energy = fma(z.re, z.re, fma(z.im, z.im, energy));
    }
    reinterpret_cast<NumberPair<T>*>(job.measures.levels)[(first_unit << point_bits) + item] = {sum, energy};
  }
  __syncthreads();
}

template <class T>
ARGAND_KERNEL tile_forward_kernel(const __grid_constant__ Forward<T> job) {
  const SharedTiles<T> tiles(job);
  const int frequency_step = job.tiles.piece.rows() * job.tiles.operand.lanes();
  const int step = frequency_step * (block_threads >> tiles.slot_bits);
  for (auto block = static_cast<int>(blockIdx.x); block << job.layout.unit_bits < job.units; block += gridDim.x) {
    const Seat reader = seat_in_operand(job, block);
    const LaneTotals<T> totals = load_tiles(job, tiles, reader);
    if (job.measures.totals != nullptr) store_totals(job, tiles, reader, totals);
    if (job.measures.levels != nullptr) store_levels(job, tiles, reader, block);
    run_stages<false>(job, tiles);
    const Seat writer = seat_in_spectra(job, block);
    const int first = lane_index(job.tiles, writer) + writer.part * frequency_step;
    const int steps = writer.exists ? steps_of(job, writer) : 0;
#pragma unroll 4
    for (int i = 0; i < steps; ++i) {
      reinterpret_cast<NumberPair<T>*>(job.tiles.spectra)[first + i * step] =
          packed(conjugated_if(job.tiles.conjugate_spectra, unpacked<T>(tiles.in_spectra(i))));
    }
    __syncthreads();
  }
}

template <class T>
struct LaneSizes {
  ARGAND_LANE LaneSizes operator+(const LaneSizes& other) const {
    return {worse(peak, other.peak), magnitude + other.magnitude};
  }

  T peak, magnitude;
};

/// Returns the thread's sum of |re| + |im|.
template <class T>
ARGAND_LANE T load_spectra(const Back<T>& job, const SharedTiles<T>& tiles, const Seat& seat) {
  const int share_step = job.tiles.piece.tiles.value * job.tiles.operand.lanes();
  const int frequency_step = job.tiles.piece.groups * job.shares * share_step;
  const int step = frequency_step * (block_threads >> tiles.slot_bits);
  const int steps = steps_of(job, seat);
  T magnitude = 0;
#pragma unroll 1
  for (int share = 0; share < job.shares; ++share) {
    int index = lane_index(job.tiles, seat, job.shares) + seat.part * frequency_step + share * share_step;
    // All loads are in flight together.
    NumberPair<T> terms[most_steps<T>]{};
#pragma unroll
    for (int i = 0; i < most_steps<T>; ++i, index += step) {
      if (!seat.exists || i >= steps) break;
      terms[i] = reinterpret_cast<const NumberPair<T>*>(job.tiles.spectra)[index];
    }
    magnitude = 0;
#pragma unroll
    for (int i = 0; i < most_steps<T>; ++i) {
      if (i >= steps) break;
      Complex<T> sum = unpacked<T>(terms[i]);
      if (share > 0) sum = sum + unpacked<T>(tiles.in_spectra(i));
      tiles.in_spectra(i) = packed(sum);
      magnitude += part_sum(sum);
    }
  }
  return magnitude;
}

template <class T>
ARGAND_KERNEL tile_back_kernel(const __grid_constant__ Back<T> job) {
  const SharedTiles<T> tiles(job);
  const T scale = 1 / static_cast<T>(1 << job.tiles.piece.point_bits());
  const T signed_scale = job.tiles.conjugate_operand ? -scale : scale;
  for (auto block = static_cast<int>(blockIdx.x); block << job.layout.unit_bits < job.units; block += gridDim.x) {
    const Seat reader = seat_in_spectra(job, block);
    LaneSizes<T> sizes{0, load_spectra(job, tiles, reader)};
    run_stages<true>(job, tiles);

    const Seat writer = seat_in_operand(job, block);
    if (writer.exists) {
      const OperandCursor<T> cursor(job, tiles, writer);
      const Complex<T> bias = job.bias.template of<T>(writer.group * job.tiles.operand.channels + writer.channel);
      const int steps = steps_of(job, writer);
#pragma unroll
      for (int i = 0; i < most_steps<T>; ++i) {
        if (i >= steps) break;
        if (!cursor.is_inside(job.steps[i])) continue;
        const NumberPair<T> z = cursor.shared(job.steps[i]);
        cursor.element(job.steps[i]) = {fma(z.x, scale, bias.re), fma(z.y, signed_scale, bias.im)};
      }
    }

    // Results that wrap around are never stored, but their noise spreads like that of the others.
    const int steps = job.peaks != nullptr ? steps_of(job, reader) : 0;
#pragma unroll 4
    for (int i = 0; i < steps; ++i) sizes.peak = worse(sizes.peak, part_sum(unpacked<T>(tiles.in_spectra(i))));
    sizes = fold_block(sizes, thread_number(), 1 << tiles.slot_bits, tiles.scratch());
    if (reader.part > 0 || !reader.exists) continue;
    if (job.peaks != nullptr) job.peaks[lane_index(job.tiles, reader)] = sizes.peak * scale;
    if (job.magnitudes != nullptr) job.magnitudes[lane_index(job.tiles, reader)] = sizes.magnitude;
  }
}

template <class T, class Job>
void launch_transform(Device device, void (*kernel)(Job), const Job& job) {
  const int slot_bits = job.layout.slot_bits();
  const std::size_t places = padded(1 << (slot_bits + job.tiles.piece.point_bits()), slot_bits);
  const std::size_t scratch = std::max(block_threads * sizeof(LaneTotals<T>), sizeof(T) << job.root_bits);
  launch_blocks(device, kernel, job, detail::ceil_div(job.units, 1 << job.layout.unit_bits),
                places * sizeof(NumberPair<T>) + scratch);
}

}  // namespace

template <class T>
void transform_tiles(Device device, const TileSpectra<T>& tiles, const TileMeasures<T>& measures) {
  launch_transform<T>(device, tile_forward_kernel<T>, {plan_transform(tiles), measures});
}

template <class T>
void transform_back(Device device, const TileSpectra<T>& tiles, const TileResults<T>& results) {
  launch_transform<T>(
      device, tile_back_kernel<T>,
      {plan_transform(tiles), results.shares, TileBias(results.bias), results.peaks, results.magnitudes});
}

template void transform_tiles(Device, const TileSpectra<float>&, const TileMeasures<float>&);
template void transform_tiles(Device, const TileSpectra<double>&, const TileMeasures<double>&);
template void transform_back(Device, const TileSpectra<float>&, const TileResults<float>&);
template void transform_back(Device, const TileSpectra<double>&, const TileResults<double>&);

}  // namespace argand::kernels::cuda
