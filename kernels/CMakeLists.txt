# Compiled once for each instruction set. The slowest come first.
set(vector_sources
    cpu/elementwise/formula_kernels.cpp
    cpu/conv/fourier/tile_kernels.cpp
    cpu/elementwise/network_formula_kernels.cpp
    cpu/fft/fft_kernels.cpp
    cpu/attention/attention_kernels.cpp
    cpu/elementwise/math_formula_kernels.cpp
    cpu/linalg/lane_kernels.cpp
    cpu/recurrence/sequence_kernels.cpp
    cpu/scan/scan_kernels.cpp
    cpu/reduce/norm_rows.cpp
    cpu/pool/pool.cpp
    cpu/reduce/total_norm.cpp
    cpu/fft/spectrum.cpp
    cpu/elementwise/step.cpp
    cpu/elementwise/cell.cpp
    cpu/reduce/softmax.cpp
    cpu/gemm/micro_kernels.cpp
    cpu/conv/direct/conv_direct_kernels.cpp
    cpu/conv/direct/conv_implicit_kernels.cpp
    cpu/support/convert.cpp
    cpu/conv/fourier/check_kernels.cpp
    cpu/elementwise/random.cpp
    cpu/reduce/reduce.cpp
    cpu/conv/direct/conv_sparse_kernels.cpp)
set(sources
    ${vector_sources}
    cpu/backend.cpp
    cpu/conv/conv_cost.cpp
    cpu/conv/direct/conv_depthwise.cpp
    cpu/conv/fourier/conv_fourier.cpp
    cpu/conv/direct/conv_depthwise_lines.cpp
    cpu/conv/direct/conv_direct.cpp
    cpu/conv/direct/conv_direct_boxes.cpp
    cpu/conv/conv_im2col.cpp
    cpu/conv/direct/conv_implicit.cpp
    cpu/conv/direct/conv_implicit_boxes.cpp
    cpu/conv/direct/conv_implicit_rows.cpp
    cpu/conv/direct/conv_sparse.cpp
    cpu/conv/fourier/conv_repair.cpp
    cpu/elementwise/copy.cpp
    cpu/conv/correlation.cpp
    cpu/reduce/distance.cpp
    cpu/elementwise/elementwise.cpp
    cpu/fft/fft.cpp
    cpu/fft/fft_plans.cpp
    cpu/gemm/finish_sums.cpp
    cpu/gemm/gemm.cpp
    cpu/conv/fourier/gradient_check.cpp
    cpu/index/index.cpp
    cpu/index/index_folds.cpp
    cpu/reduce/norm.cpp
    cpu/support/parallel.cpp
    cpu/gemm/part_balance.cpp
    cpu/support/parallel_job.cpp
    cpu/pool/pool_gradient.cpp
    cpu/pool/pool_rows.cpp
    cpu/index/positions.cpp
    cpu/gemm/product.cpp
    cpu/gemm/product_plan.cpp
    cpu/elementwise/rescale.cpp
    cpu/support/scheduler.cpp
    cpu/simd/targets.cpp
    cpu/conv/fourier/tile_check.cpp
    cpu/conv/fourier/tile_correlation.cpp
    cpu/support/thread_pool.cpp
    cpu/conv/fourier/tile_cost.cpp
    cpu/conv/fourier/tile_workers.cpp
    cpu/conv/fourier/tile_grid.cpp
    cpu/conv/fourier/tile_plan.cpp
    cpu/conv/fourier/tile_transform.cpp
    cpu/conv/fourier/tile_weight_gradient.cpp
    cpu/conv/fourier/tile_window.cpp
    cpu/support/walk.cpp
    cpu/conv/fourier/weight_profile.cpp
    dispatch.cpp
    block_copy.cpp
    conv/conv_pieces.cpp
    conv/doubled_weight.cpp
    conv/vendor_conv.cpp
    gpu.cpp
    profile/profile.cpp
    profile/profile_table.cpp
    real_time.cpp
    runtime.cpp
    tf32_scope.cpp
    conv/tile_geometry.cpp
    transfer.cpp
    profile/work.cpp
    cpu/attention/attention.cpp
    cpu/linalg/column_major.cpp
    cpu/linalg/lane_batch.cpp
    cpu/linalg/lanes_gemm.cpp
    cpu/linalg/lanes_solve.cpp
    cpu/linalg/lapack.cpp
    cpu/linalg/lapack_factor.cpp
    cpu/linalg/lapack_solve.cpp
    cpu/linalg/lapack_strips.cpp
    cpu/linalg/linalg.cpp
    cpu/recurrence/fused_sequence.cpp
    cpu/recurrence/gate_map.cpp
    cpu/recurrence/recurrence.cpp
    cpu/scan/direct_form.cpp
    cpu/scan/first_order.cpp
    cpu/scan/line_tiles.cpp
    cpu/scan/scan.cpp
    cpu/sort/sort.cpp
    linalg/matrix_fault.cpp
    recurrence/steps.cpp
    cpu/linalg/singularity.cpp)

# Each instruction set is another copy of every kernel, so x86 gets three: AVX-512, AVX2 and the baseline. Lanes are
# kept in structs, which the sizeless vectors of SVE and RVV cannot be.
set(skipped_targets HWY_SSSE3 HWY_SSE4 HWY_AVX3_DL HWY_SVE HWY_SVE2 HWY_SVE_256 HWY_SVE2_128 HWY_RVV)
if(hwy_VERSION VERSION_GREATER_EQUAL 1.0.5)
  list(APPEND skipped_targets HWY_AVX3_ZEN4 HWY_AVX3_SPR)
endif()
if(hwy_VERSION VERSION_GREATER_EQUAL 1.3.0)
  list(APPEND skipped_targets HWY_AVX10_2)
endif()
# Instrumented kernels take minutes for each copy, so that build makes the widest set that runs here its baseline.
if(ARGAND_SANITIZERS)
  include(CheckCXXSourceRuns)
  check_cxx_source_runs([[int main() { return !__builtin_cpu_supports("avx512vl"); }]] ARGAND_HOST_HAS_AVX512)
  check_cxx_source_runs([[int main() { return !__builtin_cpu_supports("avx2"); }]] ARGAND_HOST_RUNS_AVX2)
  if(ARGAND_HOST_HAS_AVX512)
    set(baseline -march=skylake-avx512 -maes)
  elseif(ARGAND_HOST_RUNS_AVX2)
    set(baseline -march=haswell -maes)
    list(APPEND skipped_targets HWY_AVX3)
  endif()
endif()
list(JOIN skipped_targets "|" skipped_targets)
set(definitions "HWY_DISABLED_TARGETS=(${skipped_targets})" ARGAND_VERSION="${PROJECT_VERSION}")

if(ARGAND_HAS_ONEDNN)
  list(APPEND sources cpu/onednn/conv_onednn.cpp cpu/onednn/gemm_onednn.cpp cpu/onednn/onednn.cpp cpu/onednn/onednn_pieces.cpp
                      cpu/onednn/onednn_plan.cpp)
  # Only this file asks, so that builds with and without oneDNN share the other objects through ccache.
  set_property(SOURCE cpu/backend.cpp TARGET_DIRECTORY argand APPEND PROPERTY COMPILE_DEFINITIONS ARGAND_HAS_ONEDNN)
  target_link_libraries(argand PRIVATE argand::onednn)
endif()

target_sources(argand PRIVATE ${sources})
target_link_libraries(argand PRIVATE hwy::hwy OpenMP::OpenMP_CXX)
set_property(SOURCE ${sources} TARGET_DIRECTORY argand APPEND PROPERTY COMPILE_DEFINITIONS ${definitions})
# Neither maths flag changes a result; they let loops with comparisons vectorise. Kernels view raw bytes as numbers.
set(options -fno-math-errno -fno-trapping-math -fno-strict-aliasing)
if(ARGAND_SANITIZERS)
  # The kernels can share the library's precompiled header only if all files have the same flags.
  target_compile_options(argand PRIVATE ${options} ${baseline})
  argand_precompile(argand bit chrono random thread)
  if(baseline)
    argand_precompile(argand immintrin.h)
  endif()
else()
  set_property(SOURCE ${sources} TARGET_DIRECTORY argand APPEND PROPERTY COMPILE_OPTIONS ${options})
  set_property(SOURCE ${sources} TARGET_DIRECTORY argand PROPERTY SKIP_PRECOMPILE_HEADERS ON) # made with other flags
endif()
# The vector sources include themselves, and the convolutions call their parts by the same names.
set_property(SOURCE ${vector_sources} cpu/conv/direct/conv_depthwise.cpp cpu/conv/direct/conv_direct.cpp
                    cpu/conv/direct/conv_implicit.cpp cpu/conv/direct/conv_sparse.cpp
             TARGET_DIRECTORY argand PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
# Checking the scope and the address of every vector temporary is three quarters of the time that these take to compile.
# ASan still checks each access to memory.
if(ARGAND_SANITIZERS)
  set_property(SOURCE ${vector_sources} TARGET_DIRECTORY argand APPEND
               PROPERTY COMPILE_OPTIONS -fno-sanitize-address-use-after-scope
                        -fno-sanitize=null,alignment,pointer-overflow,object-size)
  # Clang says that it could not vectorise their instrumented `omp simd` loops.
  set_property(SOURCE cpu/attention/attention_kernels.cpp cpu/gemm/micro_kernels.cpp cpu/reduce/reduce.cpp
                      cpu/sort/sort.cpp TARGET_DIRECTORY argand APPEND
               PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
endif()
add_subdirectory(cuda)
argand_install_headers(gpu.hpp gpu_interop.hpp profile.hpp runtime.hpp)
