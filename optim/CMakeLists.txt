target_sources(argand PRIVATE optimizer.cpp parameter_state.cpp schedule.cpp)
argand_install_headers(optimizer.hpp schedule.hpp)
