target_sources(argand PRIVATE backlog.cpp container_stages.cpp layer_site.cpp recurrent_stage.cpp rules.cpp
                              signal_stream.cpp state_stage.cpp window_stage.cpp)
argand_install_headers(signal_stream.hpp)
