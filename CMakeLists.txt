cmake_minimum_required(VERSION 3.22)
if(POLICY CMP0131)
  cmake_policy(SET CMP0131 NEW) # LINK_ONLY keeps the toolkit's include folder off the files that do not use it
endif()
project(
  argand
  VERSION 0.1.0
  DESCRIPTION "Neural-network layers in which complex and 16-bit numbers are first-class"
  LANGUAGES CXX)

option(ARGAND_WITH_ONEDNN "Use oneDNN for real convolution and GEMM, if it is found" ON)
option(ARGAND_WITH_CUDA "Build the CUDA back end, if the toolkit is found" ON)
option(ARGAND_WITH_CUDNN "Use cuDNN in the CUDA back end, if it is found" ON)
option(ARGAND_WITH_MPI "Let argand::distributed use MPI, if it is found" ON)
option(ARGAND_WITH_NCCL "Let argand::distributed use NCCL, if it is found" ON)
option(ARGAND_BUILD_CLI "Build the argand command" ${PROJECT_IS_TOP_LEVEL})
option(ARGAND_BUILD_TESTS "Build the tests, if GoogleTest is found" ${PROJECT_IS_TOP_LEVEL})
option(ARGAND_BUILD_BENCHMARKS "Build the benchmark worker" ${PROJECT_IS_TOP_LEVEL})
option(ARGAND_BUILD_PYTHON "Build the Python extension, which needs nanobind" OFF)
option(ARGAND_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)
option(ARGAND_PRECOMPILE_HEADERS "Precompile the headers of the standard library and of other projects" OFF)
option(ARGAND_UNITY_BUILD "Compile the files of each folder in batches" OFF)
set(ARGAND_SANITIZERS "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Cuda.cmake)
include(cmake/Mpi.cmake)
include(cmake/Flags.cmake)
include(cmake/Targets.cmake)

argand_add_library(argand)
argand_install_headers(argand.hpp)
target_link_libraries(argand PRIVATE ${CMAKE_DL_LIBS}) # LAPACK is opened on first use
foreach(folder IN ITEMS core kernels tensor ops init layers optim io distributed)
  add_subdirectory(${folder})
endforeach()

if(ARGAND_BUILD_CLI OR ARGAND_BUILD_TESTS OR ARGAND_BUILD_BENCHMARKS)
  add_subdirectory(models)
endif()
if(ARGAND_BUILD_CLI)
  add_subdirectory(cli)
endif()
# The tests of both languages use the simulated device. A build by pip has no tests.
if(ARGAND_HAS_CUDA AND (ARGAND_BUILD_TESTS OR (ARGAND_BUILD_PYTHON AND NOT SKBUILD)))
  add_subdirectory(tests/simulator EXCLUDE_FROM_ALL)
endif()
if(ARGAND_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(ARGAND_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()

include(cmake/Package.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Archives.cmake)
endif()

if(ARGAND_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()

# This comes last, when every target has all its sources.
if(ARGAND_UNITY_BUILD)
  include(cmake/UnityBuild.cmake)
endif()
