find_package(CLI11 2 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

add_executable(argand_cli main.cpp info.cpp inspect.cpp progress_bar.cpp train_amplifier.cpp train_darcy.cpp
                          train_denoise.cpp train_digits.cpp train_vqvae.cpp training_run.cpp)
target_sources(argand_cli PRIVATE console.cpp file_format.cpp output_file.cpp predict.cpp ranks.cpp run_files.cpp
                                  run_record.cpp run_saver.cpp)
argand_configure(argand_cli)
argand_precompile(argand_cli nlohmann/json.hpp)
target_link_libraries(argand_cli PRIVATE argand_models CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
file(RELATIVE_PATH library_dir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(argand_cli PROPERTIES OUTPUT_NAME argand RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                            INSTALL_RPATH "$ORIGIN/${library_dir}")
install(TARGETS argand_cli)
