if(ARGAND_IO_MISSING)
  return()
endif()

# Only npz_*.cpp use libzip and only audio_*.cpp libsndfile, so a static build leaves out what a program does not call.
argand_add_library(
  io
  audio_container.cpp
  audio_folder.cpp
  audio_read.cpp
  audio_stream.cpp
  audio_write.cpp
  batches.cpp
  bounded_json.cpp
  checkpoint.cpp
  checkpoint_slots.cpp
  digest.cpp
  file.cpp
  iq_raw.cpp
  iq_samples.cpp
  iq_table.cpp
  npy.cpp
  npy_array.cpp
  npy_header.cpp
  npz_read.cpp
  npz_source.cpp
  npz_write.cpp
  safetensors.cpp
  safetensors_header.cpp
  sigmf.cpp
  sigmf_metadata_read.cpp
  sigmf_metadata_write.cpp
  table_cells.cpp
  table_layout.cpp
  text_lines.cpp)
target_link_libraries(argand_io PUBLIC argand PRIVATE argand::sndfile argand::ogg argand::zip argand::crypto)
target_link_libraries(argand_io PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
argand_install_headers(audio.hpp batches.hpp checkpoint.hpp iq.hpp npy.hpp safetensors.hpp)
