#include <argand/kernels/cpu/backend.hpp>

#ifdef ARGAND_HAS_ONEDNN
#include <argand/kernels/cpu/onednn/onednn.hpp>
#endif

#include <fmt/core.h>
#include <hwy/highway.h>

namespace argand::kernels::cpu {
namespace {

/// Our own convolutions that sum directly. On a small problem, the cost of an early one is often below the bare call of
/// a later one, which then counts nothing.
std::array<Implementation<ConvProblem>, 5> direct_sum_convs() {
  return {depthwise_conv(), direct_conv(), implicit_conv(), im2col3m_conv(), im2col_conv()};
}

}  // namespace

double direct_sum_cycles(const ConvProblem& problem) {
  const std::optional<Plan<ConvProblem>> plan = cheapest(direct_sum_convs(), problem).plan;
  return plan ? plan->cost : unpriced;
}

Backend make_backend() {
  const auto direct_sums = direct_sum_convs();
  Backend kernels{
      .copy = {{"blocks", plan_of<copy_elements>}},
      .fill = {{"blocks", plan_of<fill_elements>}},
      .elementwise = {{"blocks", plan_of<apply_formula>}},
      .reduce = {{"tiles", plan_of<reduce_tiles>}},
      .distance = {{"passes", plan_of<distance_passes>}},
      .softmax = {{"tiles", plan_of<softmax_tiles>}},
      .cell = {{"rows", plan_of<cell_rows>}},
      .gather = {{"direct", plan_of<gather_elements>}},
      .scatter = {{"direct", plan_of<scatter_elements>}},
      .gemm = {packed3m_gemm(), packed_gemm(), lanes_gemm()},
      .conv = {direct_sums.begin(), direct_sums.end()},
      .pool = {{"rows", plan_of<pool_rows>}},
      .positions = {{"direct", plan_of<write_positions>}},
      .norm = {{"tiles", plan_of<norm_tiles>}},
      .random = {{"philox", plan_of<draw_random>}},
      .fft = fft_family(),
      .spectrum = {{"blocks", plan_of<spectrum_blocks>}},
      .step = {{"blocks", plan_of<step_blocks>}},
      .total_norm = {{"chunks", plan_of<total_norm_chunks>}},
      .rescale = {{"blocks", plan_of<rescale_arrays>}},
      .loss_scale = {{"direct", plan_of<update_scale>}},
      .factor = factor_family(),
      .solve = solve_family(),
      .scan = scan_family(),
      .sort = sort_family(),
      .recurrence = recurrence_family(),
      .attention = attention_family(),
  };
  kernels.conv.push_back(fourier_conv());
#ifdef ARGAND_HAS_ONEDNN
  kernels.gemm.push_back(onednn_gemm());
  kernels.conv.insert(kernels.conv.end(), {doubled_conv(), onednn_conv()});
#endif
  return kernels;
}

std::vector<std::string> libraries() {
  std::vector<std::string> names = {fmt::format("Highway {}.{}.{}", HWY_MAJOR, HWY_MINOR, HWY_PATCH), "OpenMP"};
#ifdef ARGAND_HAS_ONEDNN
  names.push_back("oneDNN " + onednn::version());
#endif
  return names;
}

}  // namespace argand::kernels::cpu
