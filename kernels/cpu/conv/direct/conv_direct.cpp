// This is the CPU's direct convolution, for few channels or small groups. Vectors run along the positions, so they are
// full whatever the channels, and unlike in im2col nothing is copied once for each tap. With real and imaginary parts
// in planes of their own, every mix of the two is a real convolution: a weight a + ib is the block [[a, -b], [b, a]],
// less what a real side lacks.
//
// conv_direct_boxes.* cuts the result into cache blocks and copies them to and from planes, and conv_direct_kernels.*
// has the vector loops.
#include <argand/kernels/cpu/backend.hpp>
#include <argand/kernels/cpu/conv/conv_cost.hpp>
#include <argand/kernels/cpu/conv/direct/conv_direct_boxes.hpp>

#include <cmath>
#include <cstring>

namespace argand::kernels::cpu {
namespace {

using detail::Buffer;
using detail::ceil_div;
using detail::parts;
using detail::with_domain;
using Role = BoxPlanes::Role;

// Together these bound the workspace.
constexpr int64_t most_weights = 1 << 18;
constexpr int64_t most_terms = 1 << 15;
constexpr int64_t most_box_bytes = 4 << 20;
constexpr int64_t all_threads_bytes = 128'000'000;

class DirectConv {
 public:
  DirectConv(const Correlation& operands, DType arithmetic, bool computes_weight)
      : operands_(operands),
        arithmetic_(arithmetic),
        kernels_(direct_kernels(arithmetic)),
        groups_{0, operands.weight.shape[0]},
        outputs_(operands.weight.shape[1]),
        inputs_(operands.weight.shape[2]),
        taps_(operands.weight.count() / (groups_.size() * outputs_ * inputs_)),
        passes_(is_complex(operands.weight.dtype) ? 1 : parts(operands.signal.dtype)),
        signal_planes_(inputs_ * parts(operands.signal.dtype)),
        result_planes_(outputs_ * parts(operands.result.dtype)),
        rows_(result_planes_ / passes_),
        depth_(signal_planes_ / passes_ * taps_),
        strip_(std::clamp<int64_t>(64 / std::max(signal_planes_, result_planes_), 1, groups_.size())),
        threads_(threads_for(cycles())),
        boxes_(operands, box_positions(computes_weight), most_box_bytes / position_bytes()),
        offsets_(boxes_.offsets(signal_planes_ / passes_, passes_ * boxes_.signal_step)) {
    const int64_t thread_bytes = position_bytes() * boxes_.signal_step * 2 + weight_bytes();
    threads_ = static_cast<int>(std::clamp<int64_t>(all_threads_bytes / thread_bytes, 1, threads_));
  }

  void correlate(bool conjugate_weight) const {
    const int64_t channels = groups_.size() * outputs_;
    const DType sum_dtype = with_domain(arithmetic_, is_complex(operands_.result.dtype));
    const Buffer constants(weight_bytes() + channels * element_size(sum_dtype));
    arithmetic_ == f64 ? expand(constants.data<double>(), conjugate_weight)
                       : expand(constants.data<float>(), conjugate_weight);
    const Strided bias = packed(constants.data() + weight_bytes(), sum_dtype);
    if (const View& given = operands_.bias) {
      convert({given.data, given.dtype, given.strides[2] * element_size(given.dtype)}, bias, channels);
    } else {
      std::memset(bias.data, 0, channels * element_size(sum_dtype));
    }
    parallel_ranges(tasks(), 1, threads_, [&](Range share) {
      run(share, constants.data(), false, [&](const PlaneProducts& products, int64_t plane) {
        kernels_.correlate(products, {bias.data + plane * element_size(arithmetic_), passes_});
      });
    });
  }

  /// Conjugates the result if `conjugate`, and else the signal. Returns false, with nothing written, if a sum is NaN.
  bool compute_weight(bool conjugate) const {
    const Range all{0, tasks()};
    const int64_t share = ceil_div(all.size(), threads_);
    const int64_t step = detail::round_up(weight_bytes(), 128);
    const Buffer sums(all.pieces(share) * step);
    parallel_for(all.pieces(share), threads_, [&](int64_t i) {
      std::memset(sums.data() + i * step, 0, step);
      run(all.piece(i, share), sums.data() + i * step, true,
          [&](const PlaneProducts& products, int64_t) { kernels_.add_weight_gradient(products); });
    });
    for (int64_t i = 1; i < all.pieces(share); ++i) {
      kernels_.add(sums.data(), sums.data() + i * step, groups_.size() * rows_ * depth_);
    }
    return arithmetic_ == f64 ? fold(sums.data<double>(), conjugate) : fold(sums.data<float>(), conjugate);
  }

 private:
  int64_t positions() const { return operands_.result.count() / (groups_.size() * outputs_); }
  int64_t tasks() const { return boxes_.count() * groups_.pieces(strip_); }
  int64_t weight_bytes() const { return groups_.size() * rows_ * depth_ * element_size(arithmetic_); }
  int64_t position_bytes() const { return strip_ * (signal_planes_ + result_planes_) * element_size(arithmetic_); }
  double cycles() const {
    const int64_t work = groups_.size() * (result_planes_ * depth_ + 8 * (signal_planes_ + result_planes_));
    return static_cast<double>(positions()) * static_cast<double>(work) / static_cast<double>(2 * kernels_.lanes);
  }

  /// Planes should stay in the first cache, yet be long enough to outweigh their margins, and the sums across lanes
  /// that end a weight gradient's.
  int64_t box_positions(bool computes_weight) const {
    const int64_t cached = std::clamp<int64_t>((32 << 10) / position_bytes(), computes_weight ? 1024 : 768, 2048);
    return std::min(cached, ceil_div(positions(), ceil_div(threads_, groups_.pieces(strip_))));
  }

  /// Calls `multiply(products, their first plane among all results)` for each group in each of the tasks.
  template <class Multiply>
  void run(Range share, std::byte* weights, bool reads_result, const Multiply& multiply) const {
    BoxPlanes signal(boxes_, operands_.signal, Role::signal, strip_ * inputs_, arithmetic_);
    BoxPlanes result(boxes_, operands_.result, Role::result, strip_ * outputs_, arithmetic_);
    detail::RecycledVector<int64_t> starts;
    starts.reserve(boxes_.result_step / kernels_.lanes);
    for (int64_t task = share.begin; task < share.end; ++task) {
      const Box box = boxes_[task / groups_.pieces(strip_)];
      const Range groups = groups_.piece(task % groups_.pieces(strip_), strip_);
      const Range outputs{groups.begin * outputs_, groups.end * outputs_};
      boxes_.cover(box, kernels_.lanes, starts);
      signal.read(box, {groups.begin * inputs_, groups.end * inputs_});
      if (reads_result) result.read(box, outputs);
      Upcoming upcoming;
      if (task + 1 < share.end && strip_ == groups_.size()) {
        const Box next = boxes_[task + 1];
        upcoming = {signal.memory(next), result.memory(reads_result ? next : box)};
      }
      for (int64_t g = 0; g < groups.size(); ++g) {
        for (int pass = 0; pass < passes_; ++pass) {
          multiply({signal.planes(g * signal_planes_ + pass).data, offsets_.data(), depth_, starts.data(),
                    std::ssize(starts), weights + (groups.begin + g) * rows_ * depth_ * element_size(arithmetic_),
                    rows_, result.planes(g * result_planes_ + pass, passes_),
                    share_of(upcoming, g * passes_ + pass, groups.size() * passes_)},
                   (groups.begin + g) * result_planes_ + pass);
        }
      }
      if (!reads_result) result.write(box, outputs);
    }
  }

  /// Calls `visit(a part of a packed weight, an entry of its block, whether that has the opposite sign)`.
  template <class T, class Visit>
  void for_each_entry(T* weights, T* blocks, bool conjugate, const Visit& visit) const {
    const int weight_parts = parts(operands_.weight.dtype);
    const int64_t height = rows_ / outputs_;
    const int64_t width = depth_ / (inputs_ * taps_);
    for (int64_t output = 0; output < groups_.size() * outputs_; ++output) {
      for (int row = 0; row < height; ++row) {
        for (int64_t input = 0; input < inputs_; ++input) {
          for (int column = 0; column < width; ++column, blocks += taps_) {
            T* const part = weights + (output * inputs_ + input) * taps_ * weight_parts + (row ^ column);
            const T sign = (conjugate ? row > column : row < column) ? -1 : 1;
            for (int64_t tap = 0; tap < taps_; ++tap) visit(part[tap * weight_parts], blocks[tap], sign);
          }
        }
      }
    }
  }

  Matrix filters() const { return {operands_.weight, {}, {0, 1}, {2, 3, 4, 5}}; }
  DType weight_dtype() const { return with_domain(arithmetic_, is_complex(operands_.weight.dtype)); }

  template <class T>
  void expand(T* blocks, bool conjugate) const {
    const Range columns{0, inputs_ * taps_};
    detail::RecycledVector<T> weights(operands_.weight.count() * parts(weight_dtype()));
    filters().read(0, {0, groups_.size() * outputs_}, columns, packed(weights.data(), weight_dtype(), columns.size()));
    for_each_entry(weights.data(), blocks, conjugate, [](T part, T& entry, T sign) { entry = sign * part; });
  }

  template <class T>
  bool fold(T* blocks, bool conjugate) const {
    const Range columns{0, inputs_ * taps_};
    detail::RecycledVector<T> weights(operands_.weight.count() * parts(weight_dtype()));
    for_each_entry(weights.data(), blocks, conjugate, [](T& part, T entry, T sign) { part += sign * entry; });
    if (std::ranges::any_of(weights, [](T part) { return std::isnan(part); })) return false;
    filters().write(0, {0, groups_.size() * outputs_}, columns, packed(weights.data(), weight_dtype(), columns.size()));
    return true;
  }

  const Correlation& operands_;
  DType arithmetic_;
  const DirectKernels& kernels_;
  Range groups_;
  // The sizes of one group.
  int64_t outputs_;
  int64_t inputs_;
  int64_t taps_;
  /// A real weight meets the real planes and then the imaginary ones.
  int passes_;
  int64_t signal_planes_;
  int64_t result_planes_;
  /// The size of a group's real matrix of weights.
  int64_t rows_;
  int64_t depth_;
  /// How many groups are copied together.
  int64_t strip_;
  int threads_;
  Boxes boxes_;
  detail::RecycledVector<int64_t> offsets_;
};

/// The signal is read once for each tap, and out of alignment, so it had better be the thinner side; but the work
/// grows with the result's positions.
bool prefers_mirror(const ConvProblem& problem) {
  const auto positions = [](const View& view) { return view.count() / view.shape[1]; };
  return problem.input.shape[1] > problem.output.shape[1] &&
         positions(problem.input) <= 2 * positions(problem.output) &&
         std::ranges::all_of(problem.axes, [](const ConvAxis& axis) { return axis.stride == 1; });
}

/// With strides of 1 the input and the output can trade places, if the taps are reversed.
Correlation mirrored(const Correlation& operands) {
  Correlation mirror{operands.result, operands.weight.transpose(1, 2), operands.signal, {}, operands.axes};
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t taps = mirror.weight.shape[3 + axis];
    mirror.weight = mirror.weight.slice(3 + axis, taps - 1, taps, -1);
    mirror.axes[axis].padding = mirror.axes[axis].extent(taps) - 1 - mirror.axes[axis].padding;
  }
  return mirror;
}

void run(const ConvProblem& problem) {
  const DType arithmetic = product_arithmetic({problem.input.dtype, problem.weight.dtype, problem.output.dtype});
  if (problem.computed != ConvOperand::weight) {
    return for_each_correlation(problem, [&](const Correlation& correlation) {
      DirectConv(correlation, arithmetic, false).correlate(problem.conjugated == ConvOperand::weight);
    });
  }
  Correlation operands = grouped(problem);
  const bool mirrors = prefers_mirror(problem);
  if (mirrors) operands = mirrored(operands);
  const bool conjugate_result = mirrors == (problem.conjugated == ConvOperand::input);
  // Between its lines the result is zero, which would carry the signal's NaN or infinity to taps that never meet it.
  if (!DirectConv(operands, arithmetic, true).compute_weight(conjugate_result)) conv_im2col(problem);
}

bool can_solve(const ConvProblem& problem) {
  const bool input = is_complex(problem.input.dtype);
  const bool output = is_complex(problem.output.dtype);
  const Shape& weight = problem.weight.shape;
  const int64_t channels = std::max(weight[0] / problem.groups, weight[1]);
  return (is_complex(problem.weight.dtype) ? input || output : input == output) &&
         problem.weight.count() <= most_weights && channels * weight[2] * weight[3] * weight[4] <= most_terms;
}

/// Returns whether a real layer is of the kinds on which this kernel was measured to beat a packed GEMM, with AVX2 and
/// with AVX-512.
bool is_fast_when_real(const ConvProblem& problem) {
  const Shape& weight = problem.weight.shape;
  int64_t read = weight[1];
  int64_t written = weight[0] / problem.groups;
  if (problem.computed == ConvOperand::input) std::swap(read, written);
  if (problem.computed == ConvOperand::weight && written <= 4) return true;
  // Few positions do not make up for expanding a large weight.
  auto uses = static_cast<double>(weight[2] * weight[3] * weight[4]);
  if (problem.output.count() < 128 * weight[0] && static_cast<double>(read * written) * uses > 2048) return false;
  // Many channels are slow to transpose into planes, which only several uses of each element repay.
  for (const ConvAxis& axis : problem.axes) uses /= static_cast<double>(axis.stride);
  if (read >= 128 && uses < 8 && problem.computed == ConvOperand::output) return false;
  return written <= 16 || read * written <= 576;
}

double cost(const ConvProblem& problem) {
  if (is_complex(problem.input.dtype) || is_complex(problem.output.dtype)) return ConvCost(problem).direct();
  return is_fast_when_real(problem) ? ConvCost(problem).real_direct() : unpriced;
}

std::optional<Plan<ConvProblem>> plan(const ConvProblem& problem, double most_cost) {
  const double least_cost = std::min(conv_prices.direct.call.of(problem), conv_prices.im2col.call.of(problem));
  if (least_cost > most_cost) return std::nullopt;
  return plan_of<run, cost, can_solve>(problem, most_cost);
}

}  // namespace

Implementation<ConvProblem> direct_conv() { return {"direct", plan}; }

}  // namespace argand::kernels::cpu
