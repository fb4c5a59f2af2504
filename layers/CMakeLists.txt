target_sources(argand PRIVATE activation.cpp adapters.cpp attention.cpp bilinear.cpp branches.cpp container.cpp conv.cpp
                              dense.cpp dropout.cpp embedding.cpp module.cpp norm.cpp pool.cpp recurrent.cpp
                              spectral_conv.cpp spectrogram.cpp state_loader.cpp summary.cpp upsample.cpp weighted.cpp)
argand_install_headers(activation.hpp adapters.hpp attention.hpp bilinear.hpp branches.hpp container.hpp conv.hpp
                       dense.hpp dropout.hpp embedding.hpp flatten.hpp module.hpp module_interface.hpp module_list.hpp
                       norm.hpp pointwise_layer.hpp pool.hpp recurrent.hpp sequential.hpp spectral_conv.hpp
                       spectrogram.hpp upsample.hpp weighted.hpp)
add_subdirectory(sequence)
add_subdirectory(streaming)
