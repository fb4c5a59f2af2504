# Fails each GoogleTest case in which the simulator found a fault. Link it directly.
add_library(argand_fault_listener OBJECT ../fault_listener.cpp)
argand_configure(argand_fault_listener)
target_link_libraries(argand_fault_listener PUBLIC argand_simulator GTest::gtest_main)

# The simulator runs their PTX, so they need no machine code.
argand_add_kernels(argand_simulator_test_kernels access_test.cu kernel_test.cu launch_test.cu race_test.cu
                   work_test.cu)
list(GET CMAKE_CUDA_ARCHITECTURES -1 architecture)
string(REGEX REPLACE "^([0-9]+[a-z]?)(-real)?$" "\\1-virtual" architecture ${architecture})
set_target_properties(argand_simulator_test_kernels PROPERTIES CUDA_ARCHITECTURES ${architecture})
target_include_directories(argand_simulator_test_kernels SYSTEM
                           PRIVATE $<TARGET_PROPERTY:GTest::gtest,INTERFACE_INCLUDE_DIRECTORIES>)

add_executable(
  argand_simulator_tests
  capture_test.cpp
  copy_test.cpp
  device_test.cpp
  graph_test.cpp
  instruction_test.cpp
  memory_test.cpp
  stream_test.cpp
  shuffle_test.cpp
  $<TARGET_OBJECTS:argand_simulator_test_kernels>)

set(vendor_tests capture_test.cpp fft_test.cpp gemm_faults_test.cpp gemm_test.cpp solver_test.cpp)
if(ARGAND_HAS_CUDNN)
  list(APPEND vendor_tests convolution_faults_test.cpp convolution_test.cpp pooling_test.cpp)
endif()
if(ARGAND_HAS_NCCL)
  list(APPEND vendor_tests nccl_test.cpp)
endif()
list(TRANSFORM vendor_tests PREPEND ../vendor/self_test/)
add_executable(argand_vendor_tests ${vendor_tests})
set_target_properties(argand_vendor_tests PROPERTIES ENABLE_EXPORTS ON)
target_link_libraries(argand_vendor_tests PRIVATE argand_simulated_vendors)

foreach(program IN ITEMS argand_simulator_tests argand_vendor_tests)
  argand_configure(${program})
  argand_precompile(${program} gtest/gtest.h)
  target_compile_options(${program} PRIVATE -O0)
  target_link_libraries(${program} PRIVATE argand_simulator argand_fault_listener)
endforeach()

add_test(NAME Simulator COMMAND argand_simulator_tests)
add_test(NAME Simulator.WithoutProtectionKeys COMMAND argand_simulator_tests)
set_tests_properties(Simulator.WithoutProtectionKeys PROPERTIES ENVIRONMENT ARGAND_SIMULATOR_MPROTECT=1)
add_test(NAME Simulator.FailsOnUntakenFaults COMMAND argand_simulator_tests --gtest_also_run_disabled_tests
                                                     --gtest_filter=Listener.*)
set_tests_properties(Simulator.FailsOnUntakenFaults
                     PROPERTIES PASS_REGULAR_EXPRESSION "left behind.*FAILED  . Listener")
add_test(NAME Simulator.Vendors COMMAND argand_vendor_tests)
set_tests_properties(Simulator Simulator.WithoutProtectionKeys Simulator.FailsOnUntakenFaults Simulator.Vendors
                     PROPERTIES LABELS simulated)
