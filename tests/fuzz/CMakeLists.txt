file(GLOB fuzzers RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_fuzzer.cpp)

# Every build compiles the targets, so that they cannot rot.
add_library(argand_fuzz_targets OBJECT exact_memory.cpp ${fuzzers})
set_property(SOURCE ${fuzzers} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON) # Each defines the same entry point.
add_executable(argand_fuzz_seeds seeds.cpp)
foreach(target IN ITEMS argand_fuzz_targets argand_fuzz_seeds)
  argand_configure(${target})
  target_compile_options(${target} PRIVATE -O0)
  target_link_libraries(${target} PRIVATE argand::io fmt::fmt)
endforeach()

# The programs are built only on request. Clang instruments them and argand::io; the rest is this build's library.
function(argand_instrument target)
  set(launcher ${CMAKE_CURRENT_SOURCE_DIR}/with-clang)
  argand_configure(${target})
  set_target_properties(${target} PROPERTIES CXX_COMPILER_LAUNCHER ${launcher} CXX_LINKER_LAUNCHER ${launcher}
                                             EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(${target} PRIVATE -O1 -g1 -D_GLIBCXX_ASSERTIONS -fno-omit-frame-pointer -fno-sanitize-recover=all
                                           -fsanitize=fuzzer-no-link,address,undefined)
endfunction()

get_target_property(sources argand_io SOURCES)
get_target_property(libraries argand_io LINK_LIBRARIES)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/io/)
add_library(argand_fuzz_parsers OBJECT exact_memory.cpp ${sources})
argand_instrument(argand_fuzz_parsers)
target_link_libraries(argand_fuzz_parsers PUBLIC ${libraries})

foreach(source IN LISTS fuzzers)
  get_filename_component(program ${source} NAME_WE)
  add_executable(${program} ${source})
  argand_instrument(${program})
  target_link_libraries(${program} PRIVATE argand_fuzz_parsers)
  target_link_options(${program} PRIVATE -fsanitize=fuzzer,address,undefined)
endforeach()
