# Further arguments are labels.
function(argand_add_outside_test name way)
  set(with_cli $<TARGET_EXISTS:argand_cli>)
  add_test(
    NAME ${name}
    COMMAND
      ${CMAKE_COMMAND} -DWAY=${way} -DSOURCE=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR}
      -DWORK=${CMAKE_CURRENT_BINARY_DIR}/${way} -DGENERATOR=${CMAKE_GENERATOR} -DCOMPILER=${CMAKE_CXX_COMPILER}
      -DLAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER} -DCPACK=${CMAKE_CPACK_COMMAND} -DONEDNN=${ARGAND_ONEDNN_LIBRARY}
      -DWITH_CLI=${with_cli} -DWARNINGS_AS_ERRORS=${ARGAND_WARNINGS_AS_ERRORS}
      -DUNITY_BUILD=${ARGAND_UNITY_BUILD} -P ${CMAKE_CURRENT_SOURCE_DIR}/outside.cmake)
  # Installing writes its list of files into the build folder. So these run one after another, and must start early.
  set(labels install ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" TIMEOUT 3000 RESOURCE_LOCK install_manifest COST 100)
endfunction()

if(ARGAND_SANITIZERS)
  return()
endif()

# The build without oneDNN is also the one with shared libraries, so it repeats the tests that load them.
add_subdirectory(cuda_choice)

argand_add_outside_test(Install.Moved Moved onednn)
argand_add_outside_test(Slow.Install.DocsExamples DocsExamples)
if(PROJECT_IS_TOP_LEVEL)
  argand_add_outside_test(Install.Tarball Tarball onednn)
  if(DEB IN_LIST ARGAND_PACKAGE_FORMATS)
    argand_add_outside_test(Install.Deb Deb onednn)
  endif()
endif()
find_package(Git QUIET)
find_program(ARGAND_MAKE_PROGRAM make)
if(Git_FOUND AND ARGAND_MAKE_PROGRAM)
  argand_add_outside_test(Slow.Install.FetchContent FetchContent)
endif()

# Only for the linter: the tests build it from outside.
add_library(argand_trainer_source OBJECT EXCLUDE_FROM_ALL trainer/trainer.cpp)
argand_configure(argand_trainer_source)
target_link_libraries(argand_trainer_source PRIVATE argand::io)
