find_package(GTest)
if(NOT GTest_FOUND)
  message(STATUS "Argand: GoogleTest was not found, so the tests are not built")
  return()
endif()

add_library(argand_test_support STATIC support/declarations.cpp support/guarded_memory.cpp support/machines.cpp
                                       support/parallel_work.cpp support/testing.cpp)
argand_configure(argand_test_support)
target_link_libraries(argand_test_support PUBLIC argand_models fmt::fmt GTest::gtest_main)
target_compile_definitions(argand_test_support PRIVATE ARGAND_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# Every test includes this, so precompiling it rebuilds no more after an edit.
set(test_header argand/tests/support/testing.hpp)

# Test code builds much faster this way. Only the references, below, are worth optimising further.
set(test_optimisation -O1)
if(ARGAND_SANITIZERS)
  set(test_optimisation -O0)
  # These check each use of a pointer, and are a fifth of the time to compile. In the tests' own code ASan is enough.
  set(test_checks -fno-sanitize=null,alignment,object-size)
  # Instrumented code is slow to optimise, and that build's tests spend little time in these.
  foreach(library IN ITEMS argand_io argand_distributed argand_models)
    target_compile_options(${library} PRIVATE -O0)
  endforeach()
endif()
target_compile_options(argand_test_support PRIVATE -O1)

function(argand_add_test_program name)
  add_executable(${name} ${ARGN})
  argand_configure(${name})
  target_compile_options(${name} PRIVATE ${test_optimisation} ${test_checks})
  target_link_libraries(${name} PRIVATE argand_test_support)
endfunction()

# Tests that run on whichever device is under test, and so are linked into several programs.
function(argand_add_test_objects name)
  add_library(${name} OBJECT ${ARGN})
  argand_configure(${name})
  argand_precompile(${name} ${test_header})
  target_compile_options(${name} PRIVATE ${test_optimisation} ${test_checks})
  target_link_libraries(${name} PRIVATE argand_test_support)
endfunction()

argand_add_test_objects(
  argand_conformance_table
  conformance/activation_rows.cpp
  conformance/conformance_test.cpp
  conformance/conv_rows.cpp
  conformance/expectation.cpp
  conformance/fft_rows.cpp
  conformance/gate_test.cpp
  conformance/index_rows.cpp
  conformance/loss_rows.cpp
  conformance/matmul_rows.cpp
  conformance/norm_rows.cpp
  conformance/pointwise_rows.cpp
  conformance/pool_rows.cpp
  conformance/random_test.cpp
  conformance/reduction_rows.cpp
  conformance/replay.cpp
  conformance/resampling_rows.cpp
  conformance/runner.cpp
  conformance/second_order.cpp
  conformance/sequence_rows.cpp
  conformance/shape_rows.cpp
  conformance/spectral_conv_rows.cpp
  conformance/spectrogram_rows.cpp
  conformance/arrange_rows.cpp
  conformance/elementary_rows.cpp
  conformance/linalg_rows.cpp
  conformance/matrices_rows.cpp
  conformance/signal_rows.cpp
  conformance/statistics_rows.cpp
  optim/reference_test.cpp)
if(ARGAND_SANITIZERS)
  target_compile_options(argand_conformance_table PRIVATE -O1)
endif()
set_source_files_properties(conformance/conv_rows.cpp conformance/matmul_rows.cpp
                            PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
argand_add_test_objects(
  argand_numeric_tests
  io/checkpoint_test.cpp
  kernels/convert_test.cpp
  kernels/positions_test.cpp
  kernels/profile_test.cpp
  layers/attention_masks_test.cpp
  layers/attention_test.cpp
  layers/module_members_test.cpp
  layers/norm_test.cpp
  layers/pointwise_layers_test.cpp
  layers/recurrent_cells_test.cpp
  layers/recurrent_test.cpp
  layers/resampling_test.cpp
  layers/spectrogram_precision_test.cpp
  layers/streaming_test.cpp
  layers/attention_tiles_test.cpp
  layers/state_space_test.cpp
  layers/transformer_test.cpp
  ops/accuracy_test.cpp
  ops/own_sums.cpp
  ops/wide_range_test.cpp
  ops/activation_test.cpp
  ops/elementwise_second_order_test.cpp
  ops/extremes_test.cpp
  ops/hard_cases_test.cpp
  ops/index_test.cpp
  ops/loss_test.cpp
  ops/lp_pool_test.cpp
  ops/mask_as_index_test.cpp
  ops/norm_test.cpp
  ops/products_second_order_test.cpp
  ops/signals_second_order_test.cpp
  ops/softmax_test.cpp
  ops/spectral_conv_test.cpp
  ops/spectral_test.cpp
  ops/squared_distance_test.cpp
  ops/statistics_range_test.cpp
  ops/zero_cotangent_test.cpp
  ops/arrange_test.cpp
  ops/elementary_test.cpp
  ops/linalg_test.cpp
  ops/scan_test.cpp
  ops/statistics_test.cpp
  optim/autocast_test.cpp
  optim/clipping_test.cpp
  optim/custom_optimizer_test.cpp
  optim/many_parameters_test.cpp
  optim/optimizer_test.cpp
  optim/parameter_group_test.cpp
  optim/scaling_test.cpp
  optim/schedule_test.cpp
  tensor/checkpointing_test.cpp
  tensor/grad_test.cpp
  tensor/overlapping_views_test.cpp
  tensor/ranges_test.cpp
  tensor/shorthand_test.cpp
  tensor/slice_gradient_test.cpp)

argand_add_test_program(argand_conformance $<TARGET_OBJECTS:argand_conformance_table>)

argand_add_test_program(
  argand_tests
  $<TARGET_OBJECTS:argand_numeric_tests>
  core/allocator_test.cpp
  core/arguments_test.cpp
  core/dtype_test.cpp
  init/init_test.cpp
  io/audio_length_test.cpp
  io/audio_test.cpp
  io/checksum_test.cpp
  io/foreign_format_test.cpp
  io/io_test.cpp
  io/iq_test.cpp
  io/narrowing_test.cpp
  io/npy_test.cpp
  io/safetensors_test.cpp
  io/sigmf_dialects_test.cpp
  io/table_header_test.cpp
  io/numeric_table_test.cpp
  io/plot_test.cpp
  kernels/fourier_tiles_test.cpp
  kernels/conv_direct_test.cpp
  kernels/conv_long_sums_test.cpp
  kernels/bandwidth_test.cpp
  kernels/plan_test.cpp
  kernels/product_test.cpp
  kernels/scale_test.cpp
  kernels/fork_test.cpp
  kernels/onednn_pieces_test.cpp
  kernels/threads_test.cpp
  kernels/linalg_kernels_test.cpp
  layers/clone_test.cpp
  layers/layers_test.cpp
  layers/module_test.cpp
  layers/recurrent_fused_test.cpp
  layers/signatures_test.cpp
  ops/promise_sweep_test.cpp
  ops/table_test.cpp
  ops/weight_cache_test.cpp
  tensor/autograd_test.cpp
  tensor/dry_run_test.cpp
  tensor/tensor_test.cpp)
argand_precompile(argand_tests ${test_header})

# What is built on the library. It stands apart so that the sanitizers' build can leave it out.
argand_add_test_program(
  argand_model_tests
  models/amplifier_test.cpp
  models/audio_models_test.cpp
  models/darcy_test.cpp
  models/denoise_test.cpp
  models/resume_test.cpp
  project/layout_test.cpp)
argand_precompile(argand_model_tests ${test_header})
if(TARGET argand_cli)
  find_package(nlohmann_json 3 REQUIRED)
  set(command_tests cli/cli_test.cpp cli/darcy_command_test.cpp cli/replacing_test.cpp cli/resumed_data_test.cpp
                    cli/saving_test.cpp)
  target_sources(argand_model_tests PRIVATE ${command_tests})
  target_link_libraries(argand_model_tests PRIVATE nlohmann_json::nlohmann_json)
  set_source_files_properties(${command_tests}
                              PROPERTIES COMPILE_DEFINITIONS ARGAND_COMMAND="${PROJECT_BINARY_DIR}/argand")
  add_dependencies(argand_model_tests argand_cli)
endif()

# A program of its own, since it replaces malloc and new, as the sanitizers do.
if(NOT ARGAND_SANITIZERS)
  argand_add_test_program(argand_allocation_tests core/allocation_failure_test.cpp core/memory_growth_test.cpp
                          layers/streaming_allocation_test.cpp)
  argand_precompile(argand_allocation_tests ${test_header})
endif()

include(cpu_tests.cmake)

if(ARGAND_HAS_CUDA)
  target_sources(argand_test_support PRIVATE support/gpu_memory.cpp)
  target_link_libraries(argand_test_support PRIVATE $<LINK_ONLY:CUDA::cudart_static>)
  set_property(SOURCE support/guarded_memory.cpp PROPERTY COMPILE_DEFINITIONS ARGAND_HAS_CUDA)
  set_property(SOURCE support/gpu_memory.cpp PROPERTY COMPILE_OPTIONS ${ARGAND_CUDA_INCLUDE_FLAGS})
endif()
add_subdirectory(cuda)
add_subdirectory(distributed)
add_subdirectory(bundle)
add_subdirectory(fuzz)
add_subdirectory(project)
