if(ARGAND_IO_MISSING)
  return()
endif()

# Only the files of a format use its library, so a static build leaves out what a program does not call.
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
  data_digest.cpp
  digest.cpp
  file.cpp
  foreign_format.cpp
  iq_raw.cpp
  iq_samples.cpp
  iq_table.cpp
  narrowing.cpp
  npy.cpp
  npy_array.cpp
  npy_header.cpp
  npy_item_type.cpp
  npz_read.cpp
  npz_source.cpp
  npz_write.cpp
  safetensors.cpp
  safetensors_checksum.cpp
  safetensors_header.cpp
  sigmf.cpp
  sigmf_metadata_read.cpp
  sigmf_metadata_write.cpp
  table_cells.cpp
  table_header.cpp
  table_layout.cpp
  text_lines.cpp
  wav_chunks.cpp)
target_link_libraries(argand_io PUBLIC argand PRIVATE argand::sndfile argand::ogg argand::zip argand::crypto argand::xxhash)
target_link_libraries(argand_io PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
argand_install_headers(audio.hpp batches.hpp checkpoint.hpp data_digest.hpp iq.hpp npy.hpp safetensors.hpp)
