#include <argand/kernels/cpu/conv/fourier/tile_kernels.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "argand/kernels/cpu/conv/fourier/tile_kernels.cpp"
#include <hwy/foreach_target.h>

#include <argand/kernels/cpu/conv/fourier/tile_passes-inl.hpp>
#include <argand/kernels/cpu/conv/fourier/tile_products-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace argand::kernels::cpu::HWY_NAMESPACE {
namespace {

template <class T>
void from_interleaved(const Pass& pass) {
  run_pass<T, Interleaved::from>(pass);
}

template <class T>
void between_points(const Pass& pass) {
  run_pass<T, Interleaved::neither>(pass);
}

template <class T>
constexpr TileKernels table{Lanes<T>::width,     sizeof(Points<T>), row_unit,
                            from_interleaved<T>, between_points<T>, run_pass<T, Interleaved::to>,
                            multiply_points<T>};

const TileKernels* kernels_for(DType arithmetic) { return arithmetic == f64 ? &table<double> : &table<float>; }

}  // namespace
}  // namespace argand::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace argand::kernels::cpu {

HWY_EXPORT(kernels_for);

const TileKernels& tile_kernels(DType arithmetic) { return *HWY_DYNAMIC_DISPATCH(kernels_for)(arithmetic); }

}  // namespace argand::kernels::cpu
#endif
