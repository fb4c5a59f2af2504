# Defines nothing if the libraries that unpack PTX are missing, or if the objects have no PTX.
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(ARGAND_FATBIN_CODECS QUIET IMPORTED_TARGET GLOBAL libzstd liblz4)
endif()
set(with_ptx ${CMAKE_CUDA_ARCHITECTURES})
list(FILTER with_ptx EXCLUDE REGEX "-real$|^native$")
if(NOT ARGAND_FATBIN_CODECS_FOUND OR NOT with_ptx)
  return()
endif()

# The slowest to compile come first.
set(instruction_sources
    ptx/conversions.cpp
    ptx/float_arithmetic.cpp
    ptx/integer_arithmetic.cpp
    ptx/bit_operations.cpp
    ptx/memory_access.cpp
    ptx/comparisons.cpp
    ptx/shuffles.cpp
    ptx/warp.cpp
    device/grid.cpp
    device/kernel_memory.cpp
    device/races.cpp)
# Link this in place of the CUDA runtime, and directly: the files of an OBJECT library are not passed on.
add_library(
  argand_simulator OBJECT
  ${instruction_sources}
  device/allocations.cpp
  device/arena.cpp
  device/capture.cpp
  device/graphs.cpp
  device/kernels.cpp
  device/pinned_memory.cpp
  device/state.cpp
  device/streams.cpp
  device/user_objects.cpp
  device/work.cpp
  ptx/assembler.cpp
  ptx/fatbin.cpp
  ptx/instruction_set.cpp
  ptx/lexer.cpp
  ptx/module.cpp
  ptx/symbols.cpp
  runtime/capture.cpp
  runtime/copies.cpp
  runtime/devices.cpp
  runtime/errors.cpp
  runtime/events.cpp
  runtime/graphs.cpp
  runtime/launch.cpp
  runtime/memory.cpp
  runtime/registration.cpp
  runtime/streams.cpp
  runtime/user_objects.cpp)
argand_configure(argand_simulator)
argand_precompile(argand_simulator)
target_include_directories(argand_simulator PUBLIC ${ARGAND_BUILD_INCLUDE_DIR})
target_include_directories(argand_simulator SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(argand_simulator PUBLIC fmt::fmt PkgConfig::ARGAND_FATBIN_CODECS ${CMAKE_DL_LIBS})
# In every build type, since each instruction of each kernel runs through this code.
target_compile_options(argand_simulator PRIVATE -O2 $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)

# An instruction is a loop over the 32 lanes of a warp, so vector instructions make it several times as fast.
set(lane_options -ftree-vectorize -funroll-loops -fopenmp-simd -fno-math-errno -fno-trapping-math)
include(CheckCXXSourceRuns)
check_cxx_source_runs([[int main() { return !(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                                              __builtin_cpu_supports("bmi2")); }]] ARGAND_HOST_HAS_AVX2)
if(ARGAND_HOST_HAS_AVX2)
  list(APPEND lane_options -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
endif()
set_source_files_properties(${instruction_sources} PROPERTIES COMPILE_OPTIONS "${lane_options}"
                                                              SKIP_PRECOMPILE_HEADERS ON)

add_subdirectory(vendor)
set_target_properties(argand_simulator argand_simulated_vendors PROPERTIES POSITION_INDEPENDENT_CODE ON)

# The library's own objects, nvcc's among them, with the simulator in place of CUDA.
add_library(argand_simulated STATIC $<TARGET_OBJECTS:argand> $<TARGET_OBJECTS:argand_cuda_kernels>
                                    $<TARGET_OBJECTS:argand_distributed>)
set_target_properties(argand_simulated PROPERTIES LINKER_LANGUAGE CXX)
target_sources(argand_simulated INTERFACE $<TARGET_OBJECTS:argand_simulator> $<TARGET_OBJECTS:argand_simulated_vendors>)
target_link_libraries(argand_simulated PUBLIC argand_simulator argand_simulated_vendors
                      PRIVATE hwy::hwy OpenMP::OpenMP_CXX $<TARGET_NAME_IF_EXISTS:argand::onednn>)
# The library finds the stand-ins for the vendor libraries with dlsym.
target_link_options(argand_simulated INTERFACE -rdynamic)
