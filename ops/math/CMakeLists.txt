target_sources(argand PRIVATE elementary.cpp likelihood.cpp predicates.cpp ssim.cpp statistics.cpp)
argand_install_headers(elementary.hpp likelihood.hpp predicates.hpp ssim.hpp statistics.hpp)
