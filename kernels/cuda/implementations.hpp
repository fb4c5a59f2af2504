#pragma once

#include <vector>

// These are only declared, so that a change to one family's contract does not recompile the kernels of all others.
namespace argand::kernels {
struct CellProblem;
struct ConvProblem;
struct CopyProblem;
struct DistanceProblem;
struct ElementwiseProblem;
struct FftProblem;
struct FillProblem;
struct GemmProblem;
struct IndexProblem;
struct NormProblem;
struct PoolProblem;
struct RandomProblem;
struct ReduceProblem;
struct ScatterProblem;
struct SoftmaxProblem;
struct SpectrumProblem;
struct StepProblem;
struct TotalNormProblem;
template <class Problem>
struct Implementation;
}  // namespace argand::kernels

// The CUDA back end's ways to solve each family. backend.cpp lists them with their names and costs.
namespace argand::kernels::cuda {

void copy_elements(const CopyProblem& problem);
bool is_transposition(const CopyProblem& problem);
void copy_transposed(const CopyProblem& problem);
void fill_elements(const FillProblem& problem);
void apply_formula(const ElementwiseProblem& problem);
void reduce_tree(const ReduceProblem& problem);
void distance_tree(const DistanceProblem& problem);
void softmax_teams(const SoftmaxProblem& problem);
void cell_units(const CellProblem& problem);
void gather_elements(const IndexProblem& problem);
void scatter_atomic(const ScatterProblem& problem);
void scatter_ordered(const ScatterProblem& problem);
void pool_direct(const PoolProblem& problem);
void norm_lines(const NormProblem& problem);
void draw_random(const RandomProblem& problem);
void fft_cufft(const FftProblem& problem);
void spectrum_bands(const SpectrumProblem& problem);
void step_packs(const StepProblem& problem);
void total_norm_tree(const TotalNormProblem& problem);

std::vector<Implementation<GemmProblem>> gemm_family();

void conv_im2col(const ConvProblem& problem);
bool is_depthwise(const ConvProblem& problem);
void conv_depthwise(const ConvProblem& problem);
Implementation<ConvProblem> small_conv();
Implementation<ConvProblem> fourier_conv();
/// The winner of autotuning, or null if that is off.
const Implementation<ConvProblem>* fastest_conv(const std::vector<Implementation<ConvProblem>>& family,
                                                const ConvProblem& problem);

// These are defined only in a build with cuDNN.
Implementation<ConvProblem> cudnn_conv();
Implementation<ConvProblem> doubled_conv();
Implementation<PoolProblem> cudnn_pool();

}  // namespace argand::kernels::cuda
