target_sources(argand PRIVATE init.cpp)
argand_install_headers(init.hpp)
