# Registers the CPU's test programs with CTest. Two labels name what other builds repeat:
#   onednn    behaves differently without oneDNN; the target argand_onednn_tests builds what these need
#   sanitize  is worth running under ASan and UBSan; the target argand_sanitized_tests does the same
add_custom_target(argand_sanitized_tests)
add_dependencies(argand_sanitized_tests argand_conformance argand_tests)
add_custom_target(argand_onednn_tests)
add_dependencies(argand_onednn_tests argand_conformance argand_tests argand_model_tests)

# The number of threads is fixed, since the choice of kernels reads it.
set(environment OMP_NUM_THREADS=2 ASAN_OPTIONS=allocator_may_return_null=1)

# COST is roughly the seconds of one core. CTest starts the highest first, so that no long test is left to run alone.
function(argand_add_cpu_test name program)
  cmake_parse_arguments(PARSE_ARGV 2 test "" "COST" "FILTER;ENVIRONMENT;LABELS")
  list(JOIN test_FILTER ":" filter)
  add_test(NAME ${name} COMMAND ${program} --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment};${test_ENVIRONMENT}" LABELS "${test_LABELS}"
                                          COST ${test_COST} TIMEOUT 3000)
endfunction()

include(GoogleTest)
foreach(program IN ITEMS argand_tests argand_model_tests)
  gtest_discover_tests(${program} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endforeach()
configure_file(discovered_tests.cmake.in discovered_tests.cmake @ONLY)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/discovered_tests.cmake)

if(ARGAND_SANITIZERS)
  # The table is most of this build's time, so it is cut into shards. The others check that it reaches every kernel.
  foreach(shard RANGE 3)
    argand_add_cpu_test(conformance.${shard} argand_conformance FILTER * COST 60 LABELS sanitize
                        ENVIRONMENT GTEST_TOTAL_SHARDS=4 GTEST_SHARD_INDEX=${shard} ARGAND_PAIRWISE=1
                                    ARGAND_HALF_THE_DTYPES=1)
  endforeach()
else()
  # One process, since the last check needs to know what all rows have reached.
  argand_add_cpu_test(conformance argand_conformance FILTER * COST 80 ENVIRONMENT ARGAND_WHOLE_TABLE=1)
  # A build with oneDNN has forced our own kernels on every sample. Without it, only the choices among them are new.
  if(NOT ARGAND_HAS_ONEDNN)
    argand_add_cpu_test(conformance.Products argand_conformance FILTER */conv* */dense */matmul COST 30 LABELS onednn
                        ENVIRONMENT ARGAND_PAIRWISE=1)
  endif()

  add_dependencies(argand_onednn_tests argand_allocation_tests)
  argand_add_cpu_test(AllocationFailure argand_allocation_tests FILTER AllocationFailure.* COST 10 LABELS onednn)
  argand_add_cpu_test(MemoryGrowth argand_allocation_tests FILTER MemoryGrowth.* COST 5)
  argand_add_cpu_test(StreamingAllocations argand_allocation_tests FILTER StreamingAllocations.* COST 4)
endif()

foreach(setting IN ITEMS OMP_THREAD_LIMIT=1 OMP_DYNAMIC=true OMP_MAX_ACTIVE_LEVELS=0)
  argand_add_cpu_test(Scale.${setting} argand_tests FILTER Scale.*OpenMpGrants COST 0 LABELS onednn
                      ENVIRONMENT ${setting})
endforeach()

# oneDNN reads its instruction set once for the process, so `for_each_machine` cannot pin it. The tests that depend on
# it run again under each older set than this CPU has.
if(ARGAND_HAS_ONEDNN AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT CMAKE_CROSSCOMPILING)
  include(CheckCXXSourceRuns)
  check_cxx_source_runs([[int main() { return !__builtin_cpu_supports("avx512vl"); }]] ARGAND_HOST_HAS_AVX512)
  set(older_sets SSE41)
  if(ARGAND_HOST_HAS_AVX512)
    list(APPEND older_sets AVX2 AVX512_CORE)
  endif()
  foreach(isa IN LISTS older_sets)
    set(pinned ENVIRONMENT ONEDNN_MAX_CPU_ISA=${isa})
    argand_add_cpu_test(OneDnn.${isa}.Accuracy argand_tests FILTER Accuracy.* HardCase.* OneDnnPieces.* COST 7
                        ${pinned})
    argand_add_cpu_test(OneDnn.${isa}.Memory argand_model_tests FILTER Digits.SixteenBits* COST 1 ${pinned})
    argand_add_cpu_test(OneDnn.${isa}.Conformance argand_conformance FILTER */conv2d */dense */matmul COST 5 ${pinned})
  endforeach()
endif()
