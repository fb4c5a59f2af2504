#pragma once

#include <argand/kernels/backend.hpp>

#include <string>
#include <vector>

namespace argand::kernels::cpu {

Backend make_backend();

/// The libraries that the CPU kernels use, with their versions.
std::vector<std::string> libraries();

// The kernels of the families that have only one.
void copy_elements(const CopyProblem& problem);
void fill_elements(const FillProblem& problem);
void apply_formula(const ElementwiseProblem& problem);
void reduce_tiles(const ReduceProblem& problem);
void distance_passes(const DistanceProblem& problem);
void softmax_tiles(const SoftmaxProblem& problem);
void cell_rows(const CellProblem& problem);
void gather_elements(const IndexProblem& problem);
void scatter_elements(const ScatterProblem& problem);
void pool_rows(const PoolProblem& problem);
void write_positions(const PositionsProblem& problem);
void norm_tiles(const NormProblem& problem);
void draw_random(const RandomProblem& problem);
void step_blocks(const StepProblem& problem);
void total_norm_chunks(const TotalNormProblem& problem);
void rescale_arrays(const RescaleProblem& problem);
void update_scale(const LossScaleProblem& problem);
void spectrum_blocks(const SpectrumProblem& problem);

Implementation<GemmProblem> packed_gemm();
Implementation<GemmProblem> packed3m_gemm();
Implementation<GemmProblem> lanes_gemm();
Family<FftProblem> fft_family();
Family<FactorProblem> factor_family();
Family<SolveProblem> solve_family();
Family<ScanProblem> scan_family();
Family<SortProblem> sort_family();
Family<RecurrenceProblem> recurrence_family();
Family<AttentionProblem> attention_family();
Implementation<ConvProblem> direct_conv();
Implementation<ConvProblem> depthwise_conv();
Implementation<ConvProblem> implicit_conv();
Implementation<ConvProblem> im2col_conv();
Implementation<ConvProblem> im2col3m_conv();
Implementation<ConvProblem> fourier_conv();

/// Whether there are several groups, each with one input and one output channel.
bool is_depthwise(const ConvProblem& problem);
/// The general convolution, for a kernel that meets data which it cannot handle.
void conv_im2col(const ConvProblem& problem);
/// The cost of falling back on direct sums, for Fourier tiles that fail their accuracy check.
double direct_sum_cycles(const ConvProblem& problem);

// These are defined only in a build with oneDNN.
Implementation<GemmProblem> onednn_gemm();
Implementation<ConvProblem> onednn_conv();
Implementation<ConvProblem> doubled_conv();

}  // namespace argand::kernels::cpu
