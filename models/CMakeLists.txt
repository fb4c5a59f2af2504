add_library(argand_models STATIC amplifier.cpp amplifier_data.cpp darcy.cpp darcy_data.cpp denoise.cpp
                                 denoise_data.cpp denoise_mixtures.cpp denoise_settings.cpp digits.cpp digits_data.cpp
                                 recording_split.cpp spectrum.cpp speech.cpp training.cpp vqvae.cpp vqvae_data.cpp)
argand_configure(argand_models)
argand_precompile(argand_models)
# Each model calls its settings by the same names.
set_property(SOURCE amplifier.cpp darcy.cpp denoise.cpp digits.cpp vqvae.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(argand_models PUBLIC argand::io argand::distributed PRIVATE fmt::fmt)

add_executable(argand_denoise_study EXCLUDE_FROM_ALL denoise_study.cpp)
argand_configure(argand_denoise_study)
target_link_libraries(argand_denoise_study PRIVATE argand_models fmt::fmt)
