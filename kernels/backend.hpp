#pragma once

#include <argand/kernels/cell.hpp>
#include <argand/kernels/conv.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/distance.hpp>
#include <argand/kernels/elementwise.hpp>
#include <argand/kernels/fft.hpp>
#include <argand/kernels/gemm.hpp>
#include <argand/kernels/index.hpp>
#include <argand/kernels/norm.hpp>
#include <argand/kernels/plan.hpp>
#include <argand/kernels/pool.hpp>
#include <argand/kernels/positions.hpp>
#include <argand/kernels/random.hpp>
#include <argand/kernels/reduce.hpp>
#include <argand/kernels/rescale.hpp>
#include <argand/kernels/softmax.hpp>
#include <argand/kernels/spectrum.hpp>
#include <argand/kernels/step.hpp>
#include <argand/kernels/total_norm.hpp>

namespace argand::kernels {

// These are only declared, so that a change to their contracts does not recompile all other kernels.
struct AttentionProblem;
struct FactorProblem;
struct RecurrenceProblem;
struct ScanProblem;
struct SolveProblem;
struct SortProblem;

/// The implementations that a device has for each family of problems. plan.hpp says how one is chosen.
struct Backend {
  Family<CopyProblem> copy;
  Family<FillProblem> fill;
  Family<ElementwiseProblem> elementwise;
  Family<ReduceProblem> reduce;
  Family<DistanceProblem> distance;
  Family<SoftmaxProblem> softmax;
  Family<CellProblem> cell;
  Family<IndexProblem> gather;
  Family<ScatterProblem> scatter;
  Family<GemmProblem> gemm;
  Family<ConvProblem> conv;
  Family<PoolProblem> pool;
  Family<PositionsProblem> positions;
  Family<NormProblem> norm;
  Family<RandomProblem> random;
  Family<FftProblem> fft;
  Family<SpectrumProblem> spectrum;
  Family<StepProblem> step;
  Family<TotalNormProblem> total_norm;
  Family<RescaleProblem> rescale;
  Family<LossScaleProblem> loss_scale;
  Family<FactorProblem> factor;
  Family<SolveProblem> solve;
  Family<ScanProblem> scan;
  Family<SortProblem> sort;
  Family<RecurrenceProblem> recurrence;
  Family<AttentionProblem> attention;
  /// If set, it finds the fastest convolution by timing. It gives null unless the user has asked for that.
  const Implementation<ConvProblem>* (*timed_conv)(const Family<ConvProblem>&, const ConvProblem&) = nullptr;
};

/// Throws DeviceError if the device is missing.
const Backend& backend(Device device);

}  // namespace argand::kernels
