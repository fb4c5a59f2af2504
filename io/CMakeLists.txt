if(ARGAND_IO_MISSING)
  return()
endif()

# Only the files of a format use its library, so a static build leaves out what a program does not call.
argand_add_library(
  io
  audio/audio_container.cpp
  audio/audio_folder.cpp
  audio/audio_read.cpp
  audio/audio_stream.cpp
  audio/audio_write.cpp
  batches.cpp
  bounded_json.cpp
  checkpoint/checkpoint.cpp
  checkpoint/checkpoint_slots.cpp
  data_digest.cpp
  digest.cpp
  file.cpp
  foreign_format.cpp
  plot.cpp
  iq/iq_raw.cpp
  iq/iq_samples.cpp
  iq/iq_table.cpp
  numpy/npy.cpp
  numpy/npy_array.cpp
  numpy/npy_header.cpp
  numpy/npy_item_type.cpp
  numpy/npz_read.cpp
  numpy/npz_source.cpp
  numpy/npz_write.cpp
  checkpoint/safetensors.cpp
  checkpoint/safetensors_checksum.cpp
  checkpoint/safetensors_header.cpp
  iq/sigmf.cpp
  iq/sigmf_metadata_read.cpp
  iq/sigmf_metadata_write.cpp
  iq/table_header.cpp
  iq/table_layout.cpp
  audio/wav_chunks.cpp
  table/column_picker.cpp
  table/decimal_marks.cpp
  table/read_table.cpp
  table/records.cpp
  table/separator.cpp
  table/table_cells.cpp
  table/table_head.cpp
  table/table_values.cpp
  table/text_lines.cpp)
target_link_libraries(argand_io PUBLIC argand PRIVATE argand::sndfile argand::ogg argand::zip argand::crypto argand::xxhash)
target_link_libraries(argand_io PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
argand_install_headers(audio.hpp batches.hpp checkpoint.hpp data_digest.hpp iq.hpp npy.hpp plot.hpp safetensors.hpp
                       table.hpp)
