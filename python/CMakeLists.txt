# A build by pip on Python 3.12 or later asks for the stable ABI here. Without that, STABLE_ABI below does nothing.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3.1 CONFIG REQUIRED)

file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${ARGAND_BUILD_INCLUDE_DIR}/argand/python SYMBOLIC)
set(sources
    bridge.cpp
    call_scope.cpp
    derivatives.cpp
    dlpack.cpp
    evaluation.cpp
    gpu_memory.cpp
    module.cpp
    operation.cpp
    plain_calls.cpp
    plain_tensors.cpp
    private_functions.cpp
    saved_tensors.cpp)
list(TRANSFORM sources PREPEND extension/)
nanobind_add_module(argand_extension STABLE_ABI NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
get_target_property(nanobind_library argand_extension LINK_LIBRARIES) # Its name depends on the ABI.
set_target_properties(${nanobind_library} PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # not ours to lint
argand_configure(argand_extension)
target_compile_definitions(argand_extension PRIVATE ARGAND_HAS_CUDA=$<BOOL:${ARGAND_HAS_CUDA}>)
target_link_libraries(argand_extension PRIVATE argand fmt::fmt)
# PyTorch has a CUDA runtime of its own, which neither side may mistake for the other's.
target_link_options(argand_extension PRIVATE LINKER:--exclude-libs,ALL)

# With package/ on Python's path, the build tree is importable and follows edits to the sources.
set(package ${PROJECT_BINARY_DIR}/package/argand)
set_target_properties(argand_extension PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                                                  INSTALL_RPATH_USE_LINK_PATH ON)
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/argand argand/*.py argand/py.typed)
file(REMOVE_RECURSE ${package}/torch ${package}/_core.pyi) # Links to files that are gone must not stay.
foreach(script IN LISTS scripts)
  get_filename_component(folder ${package}/${script} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/argand/${script} ${package}/${script} SYMBOLIC)
endforeach()

# The stub, the plain wrappers and the activation layers are written from the extension's table of functions.
set(generated _core.pyi torch/_operators/_generated.py torch/functional/_generated.py torch/nn/_generated.py)
list(TRANSFORM generated PREPEND ${package}/ OUTPUT_VARIABLE generated_paths)
list(TRANSFORM scripts PREPEND argand/)
add_custom_command(
  OUTPUT ${generated_paths}
  COMMAND ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/generate.py $<TARGET_FILE:argand_extension>
  DEPENDS argand_extension generate.py ${scripts}
  COMMENT "Generating the Python wrappers and the stub")
add_custom_target(argand_python ALL DEPENDS ${generated_paths})

# The tests also use a copy of the extension that is linked to the simulated device.
add_custom_target(argand_python_for_tests DEPENDS argand_python)
if(TARGET argand_simulated)
  add_library(argand_python_simulated MODULE EXCLUDE_FROM_ALL tests/simulated/controls.cpp
                                                              $<TARGET_OBJECTS:argand_extension>)
  argand_configure(argand_python_simulated)
  target_link_libraries(argand_python_simulated PRIVATE ${nanobind_library} argand_simulated)
  set_target_properties(argand_python_simulated PROPERTIES PREFIX "" OUTPUT_NAME simulated_extension)
  add_dependencies(argand_python_for_tests argand_python_simulated)
endif()

install(TARGETS argand_extension LIBRARY DESTINATION argand COMPONENT python EXCLUDE_FROM_ALL)
foreach(file IN LISTS generated)
  get_filename_component(folder argand/${file} DIRECTORY)
  install(FILES ${package}/${file} DESTINATION ${folder} COMPONENT python EXCLUDE_FROM_ALL)
endforeach()
