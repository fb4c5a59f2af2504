add_library(argand_models STATIC amplifier.cpp amplifier_data.cpp spectrum.cpp)
argand_configure(argand_models)
target_link_libraries(argand_models PUBLIC argand::io PRIVATE fmt::fmt)
