target_sources(argand PRIVATE filter.cpp resample.cpp rotary.cpp scan.cpp detail/tiled_attention.cpp)
argand_install_headers(filter.hpp rotary.hpp scan.hpp)
