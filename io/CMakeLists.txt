argand_add_library(io batches.cpp iq_table.cpp)
target_link_libraries(argand_io PUBLIC argand)
argand_install_headers(batches.hpp iq_table.hpp)
