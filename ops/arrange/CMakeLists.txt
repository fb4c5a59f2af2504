target_sources(argand PRIVATE grids.cpp masks.cpp random.cpp rearrange.cpp sort.cpp)
argand_install_headers(grids.hpp masks.hpp random.hpp rearrange.hpp sort.hpp)
