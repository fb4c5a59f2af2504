# A user's project on a machine without the libraries of argand::io. A variable that is already set stops their search.
cmake_minimum_required(VERSION 3.22)
project(without_io LANGUAGES CXX)
set(ARGAND_SNDFILE_LIBRARY OFF CACHE FILEPATH "")
set(ARGAND_OGG_LIBRARY OFF CACHE FILEPATH "")
set(ARGAND_ZIP_LIBRARY OFF CACHE FILEPATH "")
set(ARGAND_CRYPTO_LIBRARY OFF CACHE FILEPATH "")
set(ARGAND_XXHASH_LIBRARY OFF CACHE FILEPATH "")
find_package(argand REQUIRED)

get_target_property(libraries argand::argand INTERFACE_LINK_LIBRARIES)
if(libraries MATCHES "(::|-l|/lib)(sndfile|ogg|zip|crypto|xxhash)")
  message(FATAL_ERROR "argand::argand links ${libraries}")
endif()

get_target_property(type argand::argand TYPE)
if(type STREQUAL "STATIC_LIBRARY")
  find_package(argand QUIET COMPONENTS io)
  if(argand_FOUND OR TARGET argand::io)
    message(FATAL_ERROR "argand::io is offered, but cannot be linked")
  endif()
endif()

file(WRITE ${PROJECT_BINARY_DIR}/main.cpp
     "#include <argand/tensor/creation.hpp>\nint main() { return argand::ones({2})[1].item<int>() - 1; }\n")
add_executable(layers_only ${PROJECT_BINARY_DIR}/main.cpp)
target_link_libraries(layers_only PRIVATE argand::argand)
enable_testing()
add_test(NAME layers_only COMMAND layers_only)
