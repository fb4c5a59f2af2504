target_sources(argand PRIVATE captured_options.cpp clip.cpp custom_step.cpp grad_scaler.cpp gradients.cpp
                              optimizer.cpp optimizer_step.cpp parameter_group.cpp parameter_state.cpp schedule.cpp)
argand_install_headers(clip.hpp grad_scaler.hpp lifetime.hpp optimizer.hpp optimizer_options.hpp schedule.hpp)
