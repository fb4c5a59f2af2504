# Builds and runs users' projects outside the build, having taken Argand in the way that WAY names.
function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${WORK} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(configure project folder)
  run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/${project} -B ${folder} --no-warn-unused-cli
      -DCMAKE_CXX_COMPILER=${COMPILER} -DARGAND_ONEDNN_LIBRARY=${ONEDNN} ${ARGN})
endfunction()

function(build_and_test project prefix)
  configure(${project} ${project} -G ${GENERATOR} -DCMAKE_PREFIX_PATH=${prefix} -DARGAND_SOURCE_DIR=${SOURCE})
  run(${CMAKE_COMMAND} --build ${project} --parallel ${cores})
  run(${CMAKE_CTEST_COMMAND} --test-dir ${project} --output-on-failure --no-tests=error)
endfunction()

function(train_with prefix)
  configure(trainer trainer -G ${GENERATOR} -DCMAKE_PREFIX_PATH=${prefix})
  run(${CMAKE_COMMAND} --build trainer)
  run(${WORK}/trainer/trainer)
  if(WITH_CLI)
    run(${prefix}/bin/argand inspect channel.safetensors)
  endif()

  file(GLOB_RECURSE scripts ${prefix}/*.cmake)
  foreach(script IN LISTS scripts)
    file(READ ${script} text)
    string(FIND "${text}" "${SOURCE}" position)
    if(NOT position EQUAL -1)
      message(FATAL_ERROR "${script} refers to ${SOURCE}")
    endif()
  endforeach()
endfunction()

function(install_and_move)
  run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${WORK}/staging)
  file(RENAME ${WORK}/staging ${WORK}/moved)
endfunction()

# Sets `package`.
function(pack generator extension)
  run(${CPACK} --config ${BUILD}/CPackConfig.cmake -G ${generator} -B ${WORK})
  file(GLOB found ${WORK}/argand*.${extension})
  set(package ${found} PARENT_SCOPE)
endfunction()

cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
file(REMOVE_RECURSE ${WORK})
file(MAKE_DIRECTORY ${WORK})

if(WAY STREQUAL "DocsExamples")
  install_and_move()
  build_and_test(examples ${WORK}/moved)

elseif(WAY STREQUAL "Moved")
  install_and_move()
  train_with(${WORK}/moved)
  build_and_test(without_io ${WORK}/moved)

elseif(WAY STREQUAL "Tarball")
  pack(TGZ tar.gz)
  file(ARCHIVE_EXTRACT INPUT ${package} DESTINATION ${WORK}/unpacked)
  file(GLOB prefix ${WORK}/unpacked/*)
  train_with(${prefix})

elseif(WAY STREQUAL "Deb")
  pack(DEB deb)
  run(dpkg-deb --extract ${package} unpacked)
  train_with(${WORK}/unpacked/usr)
  execute_process(COMMAND dpkg-deb --field ${package} Depends OUTPUT_VARIABLE depends COMMAND_ERROR_IS_FATAL ANY)
  if(NOT depends MATCHES "libhwy" OR NOT depends MATCHES "libsndfile")
    message(FATAL_ERROR "The package depends only on ${depends}")
  endif()
  # Whether each is a package that this machine has, in a version that will do.
  string(STRIP "${depends}" depends)
  file(WRITE ${WORK}/control "Source: argand\nBuild-Depends: ${depends}\n\nPackage: argand\nArchitecture: any\n")
  run(dpkg-checkbuilddeps -I control)

elseif(WAY STREQUAL "FetchContent")
  # A repository of the files as they stand, committed or not.
  set(git git --git-dir=${WORK}/argand.git --work-tree=${SOURCE})
  run(git init --quiet --bare --initial-branch=main argand.git)
  file(RELATIVE_PATH build_folder ${SOURCE} ${BUILD})
  file(WRITE ${WORK}/argand.git/info/exclude "/${build_folder}/\n")
  run(${git} add --all ${SOURCE})
  run(${git} -c user.name=test -c user.email= -c commit.gpgsign=false commit --quiet --no-verify --message=Snapshot)

  # Make compiles in the folder of each target, as Ninja does in a preset's.
  set(options -G "Unix Makefiles" -DGIT_URL=file://${WORK}/argand.git -DCMAKE_CXX_COMPILER_LAUNCHER=${LAUNCHER}
              -DARGAND_WARNINGS_AS_ERRORS=${WARNINGS_AS_ERRORS} -DARGAND_UNITY_BUILD=${UNITY_BUILD})
  set(ENV{CCACHE_BASEDIR} ${WORK}/trainer/argand)
  set(ENV{CCACHE_NOHASHDIR} 1)
  # With CUDA, whose kernels would take minutes to compile again, only as far as the makefiles.
  configure(trainer with_cuda ${options})
  configure(trainer trainer ${options} -DARGAND_WITH_CUDA=OFF)
  run(${CMAKE_COMMAND} --build trainer --parallel ${cores})
  run(${WORK}/trainer/trainer)

else()
  message(FATAL_ERROR "There is no way called '${WAY}'")
endif()
