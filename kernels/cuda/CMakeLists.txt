if(NOT ARGAND_HAS_NCCL)
  target_sources(argand PRIVATE vendor/nccl_absent.cpp)
endif()
if(NOT ARGAND_HAS_CUDA)
  target_sources(argand PRIVATE absent.cpp)
  return()
endif()

set(host_sources
    support/axes.cpp
    backend.cpp
    runtime/capture.cpp
    runtime/capture_memory.cpp
    runtime/context.cpp
    conv/conv_cost.cpp
    conv/conv_im2col.cpp
    conv/conv_timing.cpp
    elementwise/copy_batch.cpp
    vendor/cublas.cpp
    vendor/cufft.cpp
    vendor/fft.cpp
    vendor/gemm.cpp
    runtime/graph.cpp
    index/index_faults.cpp
    runtime/launch.cpp
    runtime/borrowed_memory.cpp
    runtime/memory.cpp
    vendor/product.cpp
    runtime/streams.cpp
    vendor/tf32.cpp
    conv/fourier/tile_plan.cpp
    runtime/transfer.cpp
    vendor/vendor_library.cpp
    attention/attention.cpp
    linalg/linalg.cpp
    linalg/vendor_factor.cpp
    linalg/vendor_solve.cpp
    recurrence/recurrence.cpp
    scan/scan.cpp
    sort/sort.cpp
    vendor/cusolver.cpp
    vendor/cusolver_absent.cpp)
set(device_sources
    # The slowest to compile come first.
    elementwise/formulas_f32.cu
    elementwise/formulas_f64.cu
    elementwise/network_formulas.cu
    elementwise/math_formulas.cu
    elementwise/box_copy.cu
    elementwise/cell.cu
    conv/columns.cu
    conv/conv_depthwise.cu
    conv/fourier/conv_fourier.cu
    conv/conv_small.cu
    elementwise/elementwise.cu
    elementwise/formulas_i64.cu
    conv/fourier/gradient_check.cu
    index/index.cu
    index/index_sorted.cu
    reduce/norm.cu
    reduce/pool.cu
    index/positions.cu
    elementwise/random.cu
    reduce/reduce.cu
    elementwise/rescale.cu
    reduce/softmax.cu
    elementwise/spectrum.cu
    elementwise/step.cu
    conv/fourier/tile_check.cu
    conv/fourier/tile_repair.cu
    conv/fourier/tile_transform.cu
    conv/fourier/tile_transform_job.cu
    reduce/total_norm.cu
    elementwise/transpose.cu
    conv/fourier/weight_profile.cu
    attention/weight_rows.cu
    linalg/staging.cu
    linalg/tiny_product.cu
    linalg/tiny_solve.cu
    scan/direct_form.cu
    scan/first_order.cu
    sort/merge_sort.cu
    sort/partition.cu
    sort/sort_lines.cu)

# Properties of these files alone, so that builds with and without CUDA share the other objects through ccache.
get_filename_component(cublas_folder ${CUDA_cublas_LIBRARY} DIRECTORY)
set(definitions ARGAND_CUBLAS_FOLDER="${cublas_folder}")
if(ARGAND_HAS_CUDNN)
  get_filename_component(cudnn_folder ${ARGAND_CUDNN_LIBRARY} DIRECTORY)
  list(APPEND definitions ARGAND_HAS_CUDNN ARGAND_CUDNN_FOLDER="${cudnn_folder}")
  list(APPEND host_sources vendor/conv_cudnn.cpp vendor/cudnn.cpp vendor/pool_cudnn.cpp)
endif()
target_sources(argand PRIVATE ${host_sources})
set_source_files_properties(${host_sources} TARGET_DIRECTORY argand
                            PROPERTIES COMPILE_DEFINITIONS "${definitions}" COMPILE_OPTIONS "${ARGAND_CUDA_INCLUDE_FLAGS}")
# The wrappers of the vendor libraries call their parts by the same names.
set_property(SOURCE vendor/cufft.cpp vendor/cudnn.cpp vendor/cusolver.cpp vendor/cusolver_absent.cpp TARGET_DIRECTORY argand
             PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
if(ARGAND_HAS_NCCL)
  get_filename_component(nccl_folder ${ARGAND_NCCL_LIBRARY} DIRECTORY)
  target_sources(argand PRIVATE vendor/nccl.cpp)
  set_source_files_properties(
    vendor/nccl.cpp TARGET_DIRECTORY argand PROPERTIES COMPILE_DEFINITIONS ARGAND_NCCL_FOLDER="${nccl_folder}"
                                                COMPILE_OPTIONS "${ARGAND_CUDA_INCLUDE_FLAGS}")
endif()
target_link_libraries(argand PRIVATE $<LINK_ONLY:CUDA::cudart_static> ${CMAKE_DL_LIBS})

include(${PROJECT_SOURCE_DIR}/cmake/Kernels.cmake)
argand_add_kernels(argand_cuda_kernels ${device_sources})
# The formulas are slow enough alone. The other two repeat names of their neighbours.
set_property(SOURCE elementwise/formulas_f32.cu elementwise/formulas_f64.cu elementwise/network_formulas.cu
                    elementwise/math_formulas.cu elementwise/cell.cu index/index_sorted.cu
             PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
# All that nvcc may read.
file(GLOB_RECURSE device_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/core/*.hpp ${PROJECT_SOURCE_DIR}/kernels/*.hpp
     ${PROJECT_SOURCE_DIR}/kernels/*.inl ${PROJECT_SOURCE_DIR}/kernels/*.cu ${PROJECT_SOURCE_DIR}/kernels/*.cuh)
list(FILTER device_files EXCLUDE REGEX "/kernels/cpu/")
argand_check_return_types(argand_cuda_kernels ${device_files})
target_sources(argand PRIVATE $<TARGET_OBJECTS:argand_cuda_kernels>)
