// This is apart from table.cpp so that a program which never asks for the table links only the functions that it uses.
#include <argand/ops/detail/table.hpp>

namespace argand::table {

const Table& public_functions() {
  // It is never destroyed, so that it can be used during exit.
  static const Table* const all = [] {
    auto table = std::make_unique<Table>();
    for (const auto list :
         {list_activation,  list_arithmetic, list_attention,  list_bilinear,    list_compare,    list_complex,
          list_conv,        list_decompose,  list_dropout,    list_einsum,      list_elementary, list_fft,
          list_filter,      list_grids,      list_index,      list_interpolate, list_join,       list_likelihood,
          list_loss,        list_masks,      list_matmul,     list_matrices,    list_mel,        list_norm,
          list_pad,         list_pool,       list_predicates, list_random,      list_rearrange,  list_recurrent,
          list_reduction,   list_rotary,     list_scan,       list_solve,       list_sort,       list_spectral_conv,
          list_spectrogram, list_ssim,       list_statistics, list_stft,        list_window}) {
      list(*table);
    }
    return table.release();
  }();
  return *all;
}

}  // namespace argand::table
