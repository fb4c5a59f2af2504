# A user's project, which takes Argand from a git URL if it is given one, and else from an installation.
cmake_minimum_required(VERSION 3.22)
project(trainer LANGUAGES CXX)

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(
    argand
    GIT_REPOSITORY ${GIT_URL}
    GIT_TAG main
    # The rest only lays the folders out as a preset does, so that ccache knows the objects.
    SOURCE_DIR ${PROJECT_BINARY_DIR}/argand
    BINARY_DIR ${PROJECT_BINARY_DIR}/argand/build/fetched
    PATCH_COMMAND ${CMAKE_COMMAND} -E make_directory build/fetched)
  FetchContent_MakeAvailable(argand)
  # Make compiles these in folders of their own, where ccache does not know them.
  target_compile_options(argand_io PRIVATE -O0)
  target_compile_options(argand_distributed PRIVATE -O0)
  if(CMAKE_BUILD_TYPE OR TARGET argand_cli OR TARGET argand_tests OR EXISTS ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
    message(FATAL_ERROR "Argand has taken over the project that fetched it")
  endif()
else()
  find_package(argand 0.1 REQUIRED COMPONENTS io)
endif()

add_executable(trainer trainer.cpp)
target_link_libraries(trainer PRIVATE argand::io)
