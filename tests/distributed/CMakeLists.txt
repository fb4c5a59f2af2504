if(NOT ARGAND_HAS_MPI OR NOT MPIEXEC_EXECUTABLE)
  argand_add_skipped_test(Distributed distributed "this build has no MPI")
  return()
endif()

# What Open MPI 4 and 5 need to run as root, with more ranks than cores, and within this machine. It leaks by design.
set(environment
    OMPI_ALLOW_RUN_AS_ROOT=1
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_rmaps_base_oversubscribe=1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    OMPI_MCA_hwloc_base_binding_policy=none
    OMPI_MCA_mpi_yield_when_idle=1
    OMPI_MCA_pml=ob1
    OMPI_MCA_btl=self,vader
    OMPI_MCA_btl_vader_single_copy_mechanism=none
    OMPI_MCA_oob_tcp_if_include=lo
    ASAN_OPTIONS=detect_leaks=0)

function(argand_add_ranks_test name ranks program filter)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:${program}>
                                --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES LABELS distributed ENVIRONMENT "${environment};OMP_NUM_THREADS=1" TIMEOUT 900
                                          PROCESSORS 2)
endfunction()

argand_add_test_objects(argand_rank_tests communicator_test.cpp data_parallel_test.cpp)
argand_add_test_program(argand_distributed_tests $<TARGET_OBJECTS:argand_rank_tests>)
foreach(ranks IN ITEMS 2 3)
  argand_add_ranks_test(Distributed.${ranks}Ranks ${ranks} argand_distributed_tests "-Jobs.*")
endforeach()

if(TARGET argand_cli)
  target_sources(argand_distributed_tests PRIVATE jobs_test.cpp)
  target_link_libraries(argand_distributed_tests PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
  target_compile_definitions(
    argand_distributed_tests PRIVATE ARGAND_COMMAND="${PROJECT_BINARY_DIR}/argand"
                                     ARGAND_LAUNCHER="${MPIEXEC_EXECUTABLE}"
                                     ARGAND_MPI_LIBRARY="${ARGAND_MPI_FOLDER}/${ARGAND_MPI_FILE}")
  add_dependencies(argand_distributed_tests argand_cli)
  add_test(NAME Distributed.Jobs COMMAND argand_distributed_tests --gtest_filter=Jobs.*-*EveryModel*)
  add_test(NAME Slow.Distributed.EveryModel COMMAND argand_distributed_tests --gtest_filter=Jobs.EveryModel*)
  set_tests_properties(Distributed.Jobs Slow.Distributed.EveryModel
                       PROPERTIES LABELS distributed ENVIRONMENT "${environment}" TIMEOUT 900 PROCESSORS 2)
endif()

if(TARGET argand_simulated AND ARGAND_HAS_NCCL)
  argand_add_simulated_program(argand_simulated_rank_tests $<TARGET_OBJECTS:argand_rank_tests> simulated_test.cpp)
  # The models would take minutes there.
  argand_add_ranks_test(Simulated.Nccl 2 argand_simulated_rank_tests "-Models.*:Network.*")
  argand_add_ranks_test(Simulated.TooFewGpus 3 argand_simulated_rank_tests "Gpus.EachRank*")
  add_test(NAME Simulated.NetworkFailure COMMAND argand_simulated_rank_tests --gtest_filter=Network.*)
  set_tests_properties(Simulated.Nccl Simulated.TooFewGpus Simulated.NetworkFailure
                       PROPERTIES LABELS "distributed;simulated")
endif()
