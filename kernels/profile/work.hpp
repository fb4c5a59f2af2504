#pragma once

#include <argand/kernels/attention.hpp>
#include <argand/kernels/backend.hpp>
#include <argand/kernels/linalg.hpp>
#include <argand/kernels/measure.hpp>
#include <argand/kernels/recurrence.hpp>
#include <argand/kernels/scan.hpp>
#include <argand/kernels/sort.hpp>

// These describe each family's problems for a profile.
namespace argand::kernels {

Work work_of(const CopyProblem& problem);
Work work_of(const FillProblem& problem);
Work work_of(const ElementwiseProblem& problem);
Work work_of(const ReduceProblem& problem);
Work work_of(const DistanceProblem& problem);
Work work_of(const SoftmaxProblem& problem);
Work work_of(const CellProblem& problem);
Work work_of(const IndexProblem& problem);
Work work_of(const ScatterProblem& problem);
Work work_of(const GemmProblem& problem);
Work work_of(const ConvProblem& problem);
Work work_of(const PoolProblem& problem);
Work work_of(const PositionsProblem& problem);
Work work_of(const NormProblem& problem);
Work work_of(const RandomProblem& problem);
Work work_of(const FftProblem& problem);
Work work_of(const SpectrumProblem& problem);
Work work_of(const StepProblem& problem);
Work work_of(const TotalNormProblem& problem);
Work work_of(const RescaleProblem& problem);
Work work_of(const LossScaleProblem& problem);
Work work_of(const FactorProblem& problem);
Work work_of(const SolveProblem& problem);
Work work_of(const ScanProblem& problem);
Work work_of(const SortProblem& problem);
Work work_of(const RecurrenceProblem& problem);
Work work_of(const AttentionProblem& problem);

}  // namespace argand::kernels
