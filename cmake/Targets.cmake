# Links make <argand/layers/conv.hpp> resolve in the build tree as it does when installed.
set(ARGAND_BUILD_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${ARGAND_BUILD_INCLUDE_DIR}/argand)
foreach(entry IN ITEMS argand.hpp core kernels tensor ops init layers optim io distributed models cli
                       benchmarks tests)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${entry} ${ARGAND_BUILD_INCLUDE_DIR}/argand/${entry} SYMBOLIC)
endforeach()

# The compiler settings of every target in this project.
function(argand_configure target)
  set_property(GLOBAL APPEND PROPERTY ARGAND_TARGETS ${target})
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  # Kernels fuse multiply-adds where they mean to; anywhere else it would make results depend on the compiler.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -ffp-contract=off)
  if(ARGAND_WARNINGS_AS_ERRORS)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  if(ARGAND_SANITIZERS)
    target_compile_options(${target} PRIVATE -fsanitize=${ARGAND_SANITIZERS} -fno-sanitize-recover=all)
    # The instrumentation misleads g++ into this warning inside the standard library.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
    target_link_options(${target} PUBLIC -fsanitize=${ARGAND_SANITIZERS})
  endif()
endfunction()

# Parsing these is about half the time of a small file. Further arguments are more headers.
function(argand_precompile target)
  if(ARGAND_PRECOMPILE_HEADERS)
    set(headers algorithm array atomic cmath complex filesystem functional map memory mutex numeric optional ostream
                span string unordered_map vector fmt/format.h ${ARGN})
    list(TRANSFORM headers REPLACE "(.+)" "<\\1>")
    target_precompile_headers(${target} PRIVATE ${headers})
    # ccache cannot take clang's precompiled headers with a time stamp in them.
    target_compile_options(${target} PRIVATE "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
  endif()
endfunction()

# An installed library, which users link as argand::<name>. Each is exported alone, so that a program needs only the
# dependencies of those that it links.
function(argand_add_library name)
  set(target argand)
  if(NOT name STREQUAL "argand")
    set(target argand_${name})
  endif()
  add_library(${target} ${ARGN})
  add_library(argand::${name} ALIAS ${target})
  argand_configure(${target})
  argand_precompile(${target})
  set_target_properties(
    ${target}
    PROPERTIES EXPORT_NAME ${name}
               POSITION_INDEPENDENT_CODE ON
               DEFINE_SYMBOL "" # so that shared and static builds have the same objects
               INSTALL_RPATH "$ORIGIN"
               VERSION ${PROJECT_VERSION}
               SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${ARGAND_BUILD_INCLUDE_DIR}>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${target} PRIVATE fmt::fmt)
  install(TARGETS ${target} EXPORT ${target}-targets)
endfunction()

# Makes headers of the current folder public. All others stay in the source tree.
function(argand_install_headers)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  install(FILES ${ARGN} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/argand/${folder})
endfunction()
