# A test that says why it does not run.
function(argand_add_skipped_test name label reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES LABELS ${label} SKIP_REGULAR_EXPRESSION Skipped)
endfunction()

if(NOT ARGAND_HAS_CUDA)
  argand_add_skipped_test(Gpu gpu "this build has no CUDA")
  argand_add_skipped_test(Simulated simulated "this build has no CUDA")
  return()
endif()

argand_add_test_program(argand_cuda_host_tests axes_test.cpp loading_test.cpp)
get_filename_component(cublas_folder ${CUDA_cublas_LIBRARY} DIRECTORY)
target_compile_definitions(argand_cuda_host_tests PRIVATE ARGAND_CUBLAS_FOLDER="${cublas_folder}")
target_compile_options(argand_cuda_host_tests PRIVATE ${ARGAND_CUDA_INCLUDE_FLAGS})
target_compile_definitions(argand_cuda_host_tests PRIVATE $<$<BOOL:${ARGAND_HAS_CUDNN}>:ARGAND_HAS_CUDNN>)
add_test(NAME CudaHost COMMAND argand_cuda_host_tests)

# What runs both on a GPU and on the simulated one.
argand_add_test_objects(argand_device_tests batches_test.cpp formulas_test.cpp index_fault_test.cpp kernels_test.cpp
                        copy_batch_test.cpp spatial_kernels_test.cpp
                        memory_test.cpp models_test.cpp streams_test.cpp switches_test.cpp training_test.cpp)
target_sources(argand_device_tests PRIVATE fourier_tiles_test.cpp kept_weights_test.cpp)
target_sources(argand_device_tests PRIVATE foreign_capture_test.cpp graph_state_test.cpp graph_test.cpp interop_test.cpp)
target_sources(argand_device_tests PRIVATE graph_interruption_test.cpp graph_training_test.cpp)
target_sources(argand_device_tests PRIVATE replayed_operations_test.cpp arrange_capture_test.cpp matrix_kernels_test.cpp)
target_compile_options(argand_device_tests PRIVATE ${ARGAND_CUDA_INCLUDE_FLAGS})
set(shared_tests $<TARGET_OBJECTS:argand_conformance_table> $<TARGET_OBJECTS:argand_numeric_tests>
                 $<TARGET_OBJECTS:argand_device_tests>)

argand_add_test_program(argand_gpu_tests ${shared_tests})
add_test(NAME Gpu COMMAND argand_gpu_tests)
set_tests_properties(Gpu PROPERTIES LABELS gpu ENVIRONMENT ARGAND_TEST_DEVICE=cuda TIMEOUT 3000
                                    SKIP_REGULAR_EXPRESSION "No GPU to test on")

add_test(NAME DeviceReturnTypes COMMAND ${CMAKE_COMMAND} -DCHECK=${PROJECT_SOURCE_DIR}/cmake/DeviceReturnTypes.cmake -P
                                        ${CMAKE_CURRENT_SOURCE_DIR}/return_types_test.cmake)

if(NOT TARGET argand_simulated)
  argand_add_skipped_test(Simulated simulated
                          "it needs libzstd-dev, liblz4-dev, and one of CMAKE_CUDA_ARCHITECTURES without -real")
  return()
endif()
add_subdirectory(../simulator/self_test ../simulator/self_test)
add_subdirectory(../lint ../lint)

# A GoogleTest program that runs on the simulated device.
function(argand_add_simulated_program name)
  add_executable(${name} ${ARGN} $<TARGET_OBJECTS:argand_test_support> $<TARGET_OBJECTS:argand_io>
                         $<TARGET_OBJECTS:argand_models>)
  argand_configure(${name})
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PRIVATE argand_simulated argand_fault_listener argand::sndfile argand::ogg argand::zip
                                        argand::crypto argand::xxhash)
endfunction()

argand_add_simulated_program(argand_simulated_tests ${shared_tests} coverage_test.cpp ptx_test.cpp traffic_test.cpp
                             fused_costs_test.cpp staging_traffic_test.cpp tf32_test.cpp vendors_test.cpp)
target_sources(argand_simulated_tests PRIVATE graph_failure_test.cpp graph_traffic_test.cpp)

target_sources(argand_simulated_tests PRIVATE conv_choice_test.cpp efficiency_test.cpp tile_traffic_test.cpp)
target_sources(argand_simulated_tests PRIVATE training_launches_test.cpp)
target_sources(argand_simulated_tests PRIVATE replayed_models_test.cpp matrix_traffic_test.cpp)
argand_precompile(argand_simulated_tests ${test_header})

# The program behind `./dev gpu-costs`.
add_executable(argand_cost_counter cost_counter.cpp $<TARGET_OBJECTS:argand_io> $<TARGET_OBJECTS:argand_models>)
argand_configure(argand_cost_counter)
target_compile_options(argand_cost_counter PRIVATE -O1)
target_link_libraries(argand_cost_counter PRIVATE argand_simulated argand::sndfile argand::ogg argand::zip argand::crypto
                                                  argand::xxhash nlohmann_json::nlohmann_json)

find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME Simulated.Costs
           COMMAND ${CMAKE_COMMAND} -DPYTHON=${Python3_EXECUTABLE} -DCOUNTER=$<TARGET_FILE:argand_cost_counter>
                   -DSCRIPT=${PROJECT_SOURCE_DIR}/benchmarks/gpu_costs.py -P ${CMAKE_CURRENT_SOURCE_DIR}/gpu_costs_test.cmake)
  set_tests_properties(Simulated.Costs PROPERTIES LABELS simulated)
endif()

# Each of these tests leaves a list of the kernels that it ran, and the last one reads them all.
set(coverage ${CMAKE_CURRENT_BINARY_DIR}/kernels_run)
add_test(NAME Simulated.ForgetCoverage COMMAND ${CMAKE_COMMAND} -E rm -rf ${coverage})
set_tests_properties(Simulated.ForgetCoverage PROPERTIES LABELS simulated FIXTURES_SETUP no_coverage)

# `cost` is roughly its seconds, so that the longest start first.
function(argand_add_simulated_test name cost filter)
  add_test(NAME ${name} COMMAND argand_simulated_tests --gtest_filter=${filter})
  set_tests_properties(
    ${name}
    PROPERTIES LABELS simulated
               ENVIRONMENT "ARGAND_TEST_DEVICE=cuda;OMP_NUM_THREADS=1;ARGAND_KERNELS_RUN=${coverage}"
               TIMEOUT 3000
               COST ${cost}
               FIXTURES_REQUIRED no_coverage
               FIXTURES_SETUP coverage)
endfunction()

argand_add_simulated_test(Simulated.Conformance 200 "Table*:Random.*:Steps.*")
set_property(TEST Simulated.Conformance APPEND PROPERTY ENVIRONMENT ARGAND_WHOLE_TABLE=1 ARGAND_PAIRWISE=1)
argand_add_simulated_test(Simulated.Others 100 "-Table*:Random.*:Steps.*:Slow.*:Training.*:Coverage.*")
argand_add_simulated_test(Simulated.Training 100 "Training.*")
# In a process of its own, so that the vendor libraries start inside a capture.
argand_add_simulated_test(Simulated.FirstUse 1 "GpuCapture.*")
# A card before Ampere gets other PTX, which converts bf16 without the instructions for it.
if(CMAKE_CUDA_ARCHITECTURES MATCHES "(^|;)7[0-9](-virtual)?(;|$)")
  argand_add_simulated_test(Simulated.Turing 20 "GpuFormulas.*:Convert.*:Steps.*:Random.*:*/to:*/sum:*/dense:*/layer_norm")
  set_property(TEST Simulated.Turing APPEND PROPERTY ENVIRONMENT ARGAND_SIMULATOR_GENERATION=7)
else()
  argand_add_skipped_test(Simulated.Turing simulated "this build has no PTX for a card before Ampere")
endif()
# Simulating 2^31 threads would take longer than all other tests together, so that one is left to a GPU.
argand_add_simulated_test(Slow.Simulated 50 "Slow.*-*CountsBeyond32Bits*")
argand_add_simulated_test(Simulated.Coverage 1 "Coverage.*")
set_tests_properties(Simulated.Coverage PROPERTIES FIXTURES_REQUIRED coverage FIXTURES_SETUP "")
