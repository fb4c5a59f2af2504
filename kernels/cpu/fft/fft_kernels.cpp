#include <argand/kernels/cpu/fft/fft.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/fft/fft_kernels.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/fft/fft_lanes-inl.hpp>
#include <argand/kernels/cpu/fft/fft_rows-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {

template void transform_points(const RadixPlan<float>&, Points<float>*, Lookahead&, std::size_t);
template void transform_points(const RadixPlan<double>&, Points<double>*, Lookahead&, std::size_t);

namespace {

template <class T>
std::unique_ptr<Transform> prepare_in(const FftProblem& problem, FftMethod method) {
  if (method == FftMethod::lanes) return std::make_unique<LaneTransform<T>>(problem);
  return std::make_unique<RowTransform<T>>(problem);
}

std::unique_ptr<Transform> prepare(const FftProblem& problem, FftMethod method) {
  return problem.precision() == f32 ? prepare_in<float>(problem, method) : prepare_in<double>(problem, method);
}

int64_t lane_count(DType precision) { return precision == f32 ? Lanes<float>::width : Lanes<double>::width; }

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(prepare);
HWY_EXPORT(lane_count);

std::unique_ptr<Transform> prepare_kernel(const FftProblem& problem, FftMethod method) {
  return HWY_DYNAMIC_DISPATCH(prepare)(problem, method);
}

int64_t vector_width(DType precision) { return HWY_DYNAMIC_DISPATCH(lane_count)(precision); }

}  // namespace argand::kernels::cpu
#endif
