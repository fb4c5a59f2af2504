argand_add_library(distributed communicator.cpp data_parallel.cpp gradient_exchange.cpp launch.cpp listing.cpp
                   transfer.cpp watchdog.cpp world.cpp)
target_link_libraries(argand_distributed PUBLIC argand PRIVATE ${CMAKE_DL_LIBS})

if(ARGAND_HAS_MPI)
  target_sources(argand_distributed PRIVATE mpi.cpp)
  set(include_flags ${MPI_CXX_INCLUDE_DIRS})
  list(REMOVE_ITEM include_flags ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
  list(TRANSFORM include_flags PREPEND -isystem)
  set(definitions ${MPI_CXX_COMPILE_DEFINITIONS} ARGAND_MPI_FOLDER="${ARGAND_MPI_FOLDER}"
                  ARGAND_MPI_FILE="${ARGAND_MPI_FILE}")
  set_source_files_properties(mpi.cpp PROPERTIES COMPILE_DEFINITIONS "${definitions}" COMPILE_OPTIONS "${include_flags}")
else()
  target_sources(argand_distributed PRIVATE mpi_absent.cpp)
endif()
argand_install_headers(communicator.hpp data_parallel.hpp result_tensors.hpp)
