#include <argand/core/gpu.hpp>
#include <argand/kernels/cuda/conv/conv_cost.hpp>
#include <argand/kernels/cuda/elementwise/rescale.hpp>
#include <argand/kernels/cuda/families.hpp>
#include <argand/kernels/cuda/implementations.hpp>
#include <argand/kernels/cuda/index/positions.hpp>
#include <argand/kernels/cuda/linalg/linalg.hpp>
#include <argand/kernels/cuda/runtime/capture.hpp>
#include <argand/kernels/cuda/runtime/context.hpp>
#include <argand/kernels/cuda/vendor/cublas.hpp>
#include <argand/kernels/cuda/vendor/cufft.hpp>
#include <argand/kernels/cuda/vendor/cusolver.hpp>
#include <argand/kernels/runtime.hpp>

#ifdef ARGAND_HAS_CUDNN
#include <argand/kernels/cuda/vendor/cudnn.hpp>
#endif

#include <fmt/core.h>

namespace argand::kernels::cuda {
namespace {

bool adds_in_any_order(const ScatterProblem& problem) {
  return problem.is_addition() && (!deterministic() || !is_floating(problem.table.dtype));
}

/// A fixed cost counts passes over the memory. A transposition without tiles wastes most of each sector on one side,
/// and an ordered scatter first sorts its indices. Both kinds of pooling take one pass, and cuDNN wins that tie.
Backend make_backend() {
  Backend kernels{
      .copy = {{"tiles", plan_of<copy_transposed, 1, is_transposition>}, {"packs", plan_of<copy_elements, 2>}},
      .fill = {{"packs", plan_of<fill_elements>}},
      .elementwise = {{"packs", plan_of<apply_formula>}},
      .reduce = {{"tree", plan_of<reduce_tree>}},
      .distance = {{"tree", plan_of<distance_tree>}},
      .softmax = {{"teams", plan_of<softmax_teams>}},
      .cell = {{"units", plan_of<cell_units>}},
      .gather = {{"direct", plan_of<gather_elements>}},
      .scatter = {{"atomic", plan_of<scatter_atomic, 1, adds_in_any_order>}, {"ordered", plan_of<scatter_ordered, 2>}},
      .gemm = gemm_family(),
      .conv = {small_conv(),
               {"im2col", plan_of<conv_im2col, im2col_seconds>},
               {"depthwise", plan_of<conv_depthwise, depthwise_seconds, is_depthwise>},
               fourier_conv()},
      .pool = {{"direct", plan_of<pool_direct>}},
      .positions = {{"direct", plan_of<write_positions>}},
      .norm = {{"lines", plan_of<norm_lines>}},
      .random = {{"philox", plan_of<draw_random>}},
      .fft = {{"cufft", plan_of<fft_cufft>}},
      .spectrum = {{"bands", plan_of<spectrum_bands>}},
      .step = {{"packs", plan_of<step_packs>}},
      .total_norm = {{"tree", plan_of<total_norm_tree>}},
      .rescale = {{"packs", plan_of<rescale_packs>}},
      .loss_scale = {{"direct", plan_of<update_scale>}},
      .factor = factor_family(),
      .solve = solve_family(),
      .scan = scan_family(),
      .sort = sort_family(),
      .recurrence = recurrence_family(),
      .attention = attention_family(),
      .timed_conv = fastest_conv,
  };
  kernels.gemm.push_back(linalg::tiny_gemm());
#ifdef ARGAND_HAS_CUDNN
  kernels.conv.insert(kernels.conv.end(), {doubled_conv(), cudnn_conv()});
  kernels.pool.push_back(cudnn_pool());
#endif
  return kernels;
}

}  // namespace

const Backend& backend(Device device) {
  recording_on(device);
  static const Backend* const shared = new Backend(make_backend());  // never destroyed: usable during exit
  return *shared;
}

std::vector<std::string> libraries() {
  std::vector<std::string> names = {fmt::format("CUDA {}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10)};
  if (detail::gpu_count() == 0) return names;
  const auto add = [&](const char* name, const std::string& version) {
    names.push_back(fmt::format("{} {}", name, version.empty() ? "not found" : version));
  };
  add("cuBLAS", cublas::version());
  add("cuFFT", cufft::version());
  add("cuSOLVER", cusolver::version());
#ifdef ARGAND_HAS_CUDNN
  add("cuDNN", cudnn::version());
#endif
  return names;
}

}  // namespace argand::kernels::cuda
