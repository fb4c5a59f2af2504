target_sources(argand PRIVATE lru.cpp s4d.cpp state_space.cpp transformer.cpp)
argand_install_headers(state_space.hpp transformer.hpp)
