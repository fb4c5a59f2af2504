# An OBJECT library of .cu files. It is a target of its own, since CMake before 3.25.2 cannot ask nvcc for C++20.
function(argand_add_kernels target)
  add_library(${target} OBJECT ${ARGN})
  set_property(GLOBAL APPEND PROPERTY ARGAND_TARGETS ${target})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_COMPILE_COMMANDS OFF)
  set_property(TARGET ${target} PROPERTY CUDA_STANDARD)
  target_include_directories(${target} PRIVATE ${ARGAND_BUILD_INCLUDE_DIR})
  # Multiply-adds are fused only where the code says so, as on the CPU.
  target_compile_options(${target} PRIVATE -std=c++20 --expt-relaxed-constexpr -fmad=false -Xptxas=-warn-spills
                                           -Xfatbin=-compress-all -Xcompiler=-Wall,-Wextra,-Wshadow)
  if(ARGAND_WARNINGS_AS_ERRORS)
    target_compile_options(${target} PRIVATE -Werror=all-warnings)
  endif()
  # tests/lint hands these to clang-tidy.
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  set_property(GLOBAL APPEND PROPERTY ARGAND_KERNEL_SOURCES ${ARGN})
endfunction()

# Makes a deduced return type on a device function, in any of the files, an error in building the target.
function(argand_check_return_types target)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/DeviceReturnTypes.cmake)
  add_custom_command(
    OUTPUT return_types.checked
    COMMAND ${CMAKE_COMMAND} "-DFILES=${ARGN}" -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch return_types.checked
    DEPENDS ${ARGN} ${script}
    COMMENT "Checking the return types of device functions"
    VERBATIM)
  target_sources(${target} PRIVATE return_types.checked)
endfunction()
