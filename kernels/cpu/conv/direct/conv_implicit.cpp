// This is convolution as an implicit GEMM, for layers with enough channels to fill the vectors. The signal is copied
// once, one cache block (a *box*) at a time, and the kernel reads the rows of the im2col matrix from that copy without
// forming the matrix. Vectors run across the output channels, for which the weight is packed into panels. The weight
// gradient is the same product with the taps and the positions exchanged.
//
//   conv_implicit_boxes.*    cuts the result into boxes, and copies the signal under each
//   conv_implicit_rows.*     lists the offsets of a box's rows and terms
//   conv_implicit_kernels.*  has the vector loops
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/conv/conv_cost.hpp>
#include <argand/kernels/cpu/conv/direct/conv_implicit_rows.hpp>
#include <argand/kernels/cpu/support/shared_work.hpp>

#include <cmath>
#include <cstring>
#include <numeric>

namespace argand::kernels::cpu {
namespace {

using detail::Buffer;
using detail::ceil_div;
using detail::parts;
using detail::round_up;
using Box = PaddedBoxes::Box;

// These bound the workspace, and the number of blocks in a sum.
constexpr int64_t most_taps = 1024;
constexpr int64_t most_terms = 1 << 15;
constexpr int64_t most_panel_bytes = 48'000'000;
constexpr int most_threads = 32;

/// Returns the arithmetic type, which is complex if the operands are.
DType sum_dtype(const ConvProblem& problem) {
  const DType arithmetic = product_arithmetic({problem.input.dtype, problem.weight.dtype, problem.output.dtype});
  return detail::with_domain(arithmetic, is_complex(problem.weight.dtype));
}

/// The base of both products holds a layer's sizes. The output channels of each group are the columns, and are cut into
/// panels.
class ImplicitConv {
 protected:
  ImplicitConv(const Correlation& correlation, DType as, bool channels_last)
      : operands(correlation),
        dtype(as),
        size(element_size(dtype)),
        kernels(implicit_kernels(dtype)),
        groups(operands.weight.shape[0]),
        outputs{0, operands.weight.shape[1]},
        channels(operands.weight.shape[2]),
        terms(operands.weight.count() / (groups * outputs.size())),
        panels{0, outputs.pieces(kernels.full_columns)},
        padded_outputs(columns(panels.end - 1).begin + width(panels.end - 1)),
        threads(std::min(most_threads, threads_for(cycles()))),
        boxes(operands, dtype, channels_last, threads) {}

  Range columns(int64_t panel) const { return outputs.piece(panel, kernels.full_columns); }
  int64_t width(int64_t panel) const { return kernels.panel_columns(columns(panel).size()); }

  /// Returns a panel of `rows` rows, in memory that has all the panels.
  Strided panel_in(std::byte* memory, int64_t rows, int64_t panel) const {
    return packed(memory + columns(panel).begin * rows * size, dtype, width(panel));
  }

  /// Makes rows that have their columns ready for the kernel.
  void finish_packing(const Strided& first_row, int64_t rows, int64_t panel, bool conjugate) const {
    const int64_t used = columns(panel).size();
    set_to_zero(first_row.at(0, used), width(panel) - used, rows);
    if (is_complex(dtype)) kernels.split(first_row.data, rows * width(panel), conjugate);
  }

  /// Calls `visit(the weights of a tap, with a row for each channel; the first of those rows in a panel)`.
  template <class Visit>
  void for_each_tap(int64_t group, int64_t panel, const Visit& visit) const {
    const Matrix weights(operands.weight, {3, 4, 5}, {2}, {1});
    const int64_t offset = group * operands.weight.strides[0] * element_size(weights.dtype);
    for (int64_t tap = 0; tap * channels < terms; ++tap) {
      Strided place = weights.at(tap, 0, columns(panel).begin);
      place.data += offset;
      visit(place, tap * channels);
    }
  }

  double cycles() const {
    const double products = static_cast<double>(operands.result.count()) * static_cast<double>(terms);
    return products * parts(dtype) * parts(dtype) / static_cast<double>(2 * kernels.lanes);
  }

  const Correlation& operands;
  DType dtype;
  int64_t size;
  const ImplicitKernels& kernels;
  int64_t groups;
  Range outputs;
  int64_t channels;
  /// The number of terms is the taps times the channels.
  int64_t terms;
  Range panels;
  int64_t padded_outputs;
  int threads;
  PaddedBoxes boxes;
};

/// Computes the forward pass, or one phase of a data gradient.
class ImplicitCorrelation : ImplicitConv {
 public:
  ImplicitCorrelation(const Correlation& correlation, DType as)
      : ImplicitConv(correlation, as, true),
        in_place_(operands.result.dtype == dtype && (operands.result.strides[2] == 1 || outputs.size() == 1)),
        weights_(groups * (terms + 1) * padded_outputs * size) {}

  void run(bool conjugate_weight) const {
    pack(conjugate_weight);
    // Where there are too few boxes for the threads, each takes some of the panels.
    const int64_t share = ceil_div(panels.size(), ceil_div(threads, groups * boxes.count()));
    const int64_t shares = panels.pieces(share);
    const int64_t signal_bytes = round_up(boxes.signal_bytes(), 64);
    const int64_t result_bytes = in_place_ ? 0 : boxes.positions() * outputs.size() * size;
    const Range tasks{0, boxes.count() * groups * shares};
    share_pieces(tasks, 1, threads, signal_bytes + result_bytes, [&](Range piece, std::byte* memory) {
      ImplicitRows rows(operands, boxes);
      for (int64_t i = piece.begin; i < piece.end; ++i) {
        const Box box = boxes[i / (groups * shares)];
        if (i == piece.begin || i % (groups * shares) == 0) rows.list_positions(box, result_steps(box));
        multiply(box, rows, i / shares % groups, panels.piece(i % shares, share), memory, memory + signal_bytes);
      }
    });
  }

 private:
  /// The bias is the row after the last term.
  Strided weights_of(int64_t group, int64_t panel) const {
    return panel_in(weights_.data() + group * (terms + 1) * padded_outputs * size, terms + 1, panel);
  }

  void pack(bool conjugate) const {
    const int team = std::min(threads, threads_for(2 * static_cast<double>(operands.weight.count())));
    parallel_for(groups * panels.size(), team, [&](int64_t i) {
      const int64_t panel = i % panels.size();
      const Strided target = weights_of(i / panels.size(), panel);
      for_each_tap(i / panels.size(), panel, [&](const Strided& tap, int64_t row) {
        convert(tap, target.at(row, 0), columns(panel).size(), channels);
      });
      finish_packing(target, terms, panel, conjugate);
      const Strided bias = target.at(terms, 0);
      if (operands.bias) {
        Matrix(operands.bias, {1}, {0}, {2}).read(i / panels.size(), {0, 1}, columns(panel), bias);
      } else {
        set_to_zero(bias, columns(panel).size());
      }
      finish_packing(bias, 1, panel, false);
    });
  }

  std::array<int64_t, 4> result_steps(const Box& box) const {
    const Shape& strides = operands.result.strides;
    const int64_t numbers = parts(dtype);
    if (in_place_) return {strides[3] * numbers, strides[4] * numbers, strides[5] * numbers, strides[0] * numbers};
    const int64_t line = box.axes[2].size() * outputs.size() * numbers;
    const int64_t plane = box.axes[1].size() * line;
    return {plane, line, outputs.size() * numbers, box.axes[0].size() * plane};
  }

  void multiply(const Box& box, const ImplicitRows& rows, int64_t group, Range share, std::byte* memory,
                std::byte* buffer) const {
    const std::byte* signal = boxes.read_signal(box, group, memory);
    const Strided results = in_place_ ? boxes.result_line(box, group, 0, 0, 0) : packed(buffer, dtype, outputs.size());
    for (int64_t panel = share.begin; panel < share.end; ++panel) {
      const Strided weights = weights_of(group, panel);
      kernels.multiply({rows.groups(), rows.runs(), signal, parts(dtype), weights.data, columns(panel).size(),
                        results.at(0, columns(panel).begin).data, weights.at(terms, 0).data});
    }
    if (in_place_) return;
    const Range done{columns(share.begin).begin, columns(share.end - 1).end};
    boxes.for_each_line(box, group, [&](const Strided& line, int64_t position) {
      convert(results.at(position, done.begin), line.at(0, done.begin), done.size(), box.axes[2].size());
    });
  }

  /// Whether the kernel can store the results where they belong.
  bool in_place_;
  Buffer weights_;
};

/// Each task sums a share of the boxes for a share of one group's panels, and the former are added in a fixed order.
class ImplicitWeightGradient : ImplicitConv {
 public:
  ImplicitWeightGradient(const Correlation& correlation, DType as)
      : ImplicitConv(correlation, as, false),
        rows_(round_up(terms, RowGroup::rows)),
        group_bytes_(rows_ * padded_outputs * size),
        all_boxes_{0, boxes.count()},
        box_share_(ceil_div(boxes.count(), box_shares())),
        sums_(all_boxes_.pieces(box_share_) * groups * group_bytes_) {}

  /// The cotangent is read conjugated, so conjugating the result amounts to reading the signal conjugated instead.
  void run(bool conjugate_result) const {
    const int64_t copies = all_boxes_.pieces(box_share_) * groups;
    const int64_t share = ceil_div(panels.size(), ceil_div(threads, copies));
    const int64_t shares = panels.pieces(share);
    parallel_for(copies * shares, threads, [&](int64_t i) {
      const int64_t copy = i / shares;
      sum(all_boxes_.piece(copy / groups, box_share_), copy % groups, panels.piece(i % shares, share),
          sums_.data() + copy * group_bytes_);
    });
    const int team = std::min(threads, threads_for(2 * static_cast<double>(copies * terms * outputs.size())));
    parallel_for(groups * panels.size(), team,
                 [&](int64_t i) { write(i / panels.size(), i % panels.size(), conjugate_result); });
  }

 private:
  /// Each share needs sums of its own, which only many positions repay.
  int64_t box_shares() const {
    const int64_t positions = operands.result.count() / (groups * outputs.size());
    const int64_t most = std::min(positions / 256, most_panel_bytes / (groups * group_bytes_));
    return std::clamp<int64_t>(most, 1, threads / std::gcd<int64_t>(threads, groups));
  }

  void add(std::byte* sums, const std::byte* addends, int64_t bytes) const {
    micro_kernels(real_dtype(dtype)).add(sums, addends, bytes / size * parts(dtype));
  }

  void sum(Range own_boxes, int64_t group, Range share, std::byte* group_sums) const {
    const int64_t offset = columns(share.begin).begin * rows_ * size;
    const int64_t bytes = (columns(share.end - 1).begin + width(share.end - 1)) * rows_ * size - offset;
    // A long sum keeps its digits if series of boxes are summed apart.
    const int64_t series = std::max<int64_t>(64, std::llround(std::sqrt(own_boxes.size())));
    const Buffer later_sums(own_boxes.size() > series ? bytes : 0);
    const Buffer signal(boxes.signal_bytes());
    const Buffer cotangent(boxes.positions() * padded_outputs * size);
    ImplicitRows rows(operands, boxes);
    for (int64_t i = 0; i < own_boxes.pieces(series); ++i) {
      std::byte* sums = i == 0 ? group_sums + offset : later_sums.data();
      std::memset(sums, 0, bytes);
      const Range some = own_boxes.piece(i, series);
      for (int64_t box = some.begin; box < some.end; ++box) {
        add_box(boxes[box], rows, group, share, signal.data(), cotangent.data(), sums);
      }
      if (i > 0) add(group_sums + offset, sums, bytes);
    }
  }

  /// `sums` start with those of the share's first panel.
  void add_box(const Box& box, ImplicitRows& rows, int64_t group, Range share, std::byte* memory, std::byte* cotangent,
               std::byte* sums) const {
    const int64_t length = box.axes[2].size();
    boxes.for_each_line(box, group, [&](const Strided& line, int64_t position) {
      for (int64_t panel = share.begin; panel < share.end; ++panel) {
        const Strided target = panel_in(cotangent, boxes.positions(), panel).at(position, 0);
        convert(line.at(0, columns(panel).begin), target, columns(panel).size(), length);
        finish_packing(target, length, panel, true);
      }
    });
    const std::byte* signal = boxes.read_signal(box, group, memory);
    for (int64_t panel = share.begin; panel < share.end; sums += rows_ * width(panel++) * size) {
      if (panel == share.begin || width(panel) != width(panel - 1)) rows.list_taps(box, width(panel) * parts(dtype));
      kernels.multiply({rows.groups(), rows.runs(), signal, boxes.position_step(2) * parts(dtype),
                        panel_in(cotangent, boxes.positions(), panel).data, width(panel), sums, nullptr});
    }
  }

  void write(int64_t group, int64_t panel, bool conjugate_result) const {
    const Strided sums = panel_in(sums_.data() + group * group_bytes_, rows_, panel);
    const int64_t count = terms * width(panel);
    for (int64_t i = 1; i < all_boxes_.pieces(box_share_); ++i) {
      add(sums.data, sums.data + i * groups * group_bytes_, count * size);
    }
    if (is_complex(dtype)) kernels.join(sums.data, count, conjugate_result);
    for_each_tap(group, panel, [&](const Strided& tap, int64_t row) {
      convert(sums.at(row, 0), tap, columns(panel).size(), channels);
    });
  }

  /// The number of terms, rounded up to whole groups of rows.
  int64_t rows_;
  int64_t group_bytes_;
  Range all_boxes_;
  int64_t box_share_;
  Buffer sums_;
};

void run(const ConvProblem& problem) {
  if (problem.computed == ConvOperand::weight) {
    const Correlation operands = grouped(problem);
    return ImplicitWeightGradient(operands, sum_dtype(problem)).run(problem.conjugated == ConvOperand::input);
  }
  for_each_correlation(problem, [&](const Correlation& correlation) {
    ImplicitCorrelation(correlation, sum_dtype(problem)).run(problem.conjugated == ConvOperand::weight);
  });
}

bool can_solve(const ConvProblem& problem) {
  const DType dtype = sum_dtype(problem);
  if (is_complex(problem.input.dtype) != is_complex(dtype) || is_complex(problem.output.dtype) != is_complex(dtype)) {
    return false;
  }
  const int64_t taps = detail::product(detail::part(problem.weight.shape, 2, 5));
  int64_t read = problem.weight.shape[1];
  int64_t written = problem.weight.shape[0] / problem.groups;
  if (problem.computed == ConvOperand::input) std::swap(read, written);
  const int64_t columns = round_up(written, implicit_kernels(dtype).full_columns);
  return taps <= most_taps && taps * read <= most_terms && written <= most_terms &&
         problem.groups * columns <= most_panel_bytes / (round_up(taps * read, RowGroup::rows) * element_size(dtype));
}

double cost(const ConvProblem& problem) { return ConvCost(problem).implicit(); }

std::optional<Plan<ConvProblem>> plan(const ConvProblem& problem, double most_cost) {
  if (conv_prices.implicit.call.of(problem) + conv_prices.implicit.phase.of(problem) > most_cost) return std::nullopt;
  return plan_of<run, cost, can_solve>(problem, most_cost);
}

}  // namespace

Implementation<ConvProblem> implicit_conv() { return {"implicit", plan}; }

}  // namespace argand::kernels::cpu
