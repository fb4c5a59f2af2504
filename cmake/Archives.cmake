# CPack's settings. Sets ARGAND_PACKAGE_FORMATS to those that this machine can make.
set(ARGAND_PACKAGE_FORMATS TGZ)
find_program(ARGAND_DPKG_SHLIBDEPS dpkg-shlibdeps)
find_program(ARGAND_FILE_PROGRAM file) # CPack finds the programs and shared libraries with it
if(ARGAND_DPKG_SHLIBDEPS AND ARGAND_FILE_PROGRAM)
  list(APPEND ARGAND_PACKAGE_FORMATS DEB)
endif()

set(CPACK_GENERATOR ${ARGAND_PACKAGE_FORMATS})
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_VENDOR "The Argand project")
set(CPACK_PACKAGE_CONTACT "The Argand project")
string(TOLOWER "argand-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}" CPACK_PACKAGE_FILE_NAME)
set(CPACK_PACKAGE_DESCRIPTION "The C++20 library, its headers and CMake package, and the argand command.")
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Nothing links LAPACK, so dpkg-shlibdeps cannot find it.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libopenblas0-openmp | libopenblas0")
# A static library leaves its dependencies for the program to link.
if(NOT BUILD_SHARED_LIBS)
  set(depends libhwy-dev libfmt-dev)
  if(ARGAND_HAS_ONEDNN)
    list(APPEND depends libdnnl-dev)
  endif()
  if(TARGET argand_io)
    list(APPEND depends libsndfile1-dev libogg-dev libzip-dev libssl-dev libxxhash-dev)
  endif()
  list(JOIN depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
endif()
include(CPack)
