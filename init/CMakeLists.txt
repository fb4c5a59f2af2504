target_sources(argand PRIVATE init.cpp spectral.cpp)
argand_install_headers(init.hpp)
