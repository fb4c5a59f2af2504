#pragma once

#include <argand/core/dtype.hpp>
#include <argand/core/fork_safety.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>

#include <cstddef>
#include <string_view>
#include <type_traits>

namespace argand::kernels::cpu {

/// LAPACK's routines for one dtype, and the conditions under which this thread may call them.
class Lapack {
 public:
  /// These have the names of the complex routines, less the letter for the dtype.
  enum Routine : std::uint8_t { getrf, potrf, geqrf, ungqr, heevd, gesdd, gesvd, laswp, trsm, routine_count };

  /// Throws an Error in the name of `op` if the library is missing.
  Lapack(DType dtype, std::string_view op);

  /// Calls a routine in Fortran's way: numbers and letters go by address, and the letters' lengths come last.
  template <class... Arguments>
  void operator()(Routine routine, const Arguments&... arguments) const {
    using Length = std::size_t;
    using Function = void (*)(decltype(address_of(arguments))..., Length, Length, Length, Length);
    reinterpret_cast<Function>(routines_[routine])(address_of(arguments)..., 1, 1, 1, 1);
  }

 private:
  template <class T>
  static const void* address_of(const T& argument) {
    static_assert(std::is_pointer_v<T> || std::is_same_v<T, int> || std::is_same_v<T, char>);
    if constexpr (std::is_pointer_v<T>) {
      return argument;
    } else {
      return &argument;
    }
  }

  void* const* routines_;
  TeamSizeScope one_thread_{1};
};

}  // namespace argand::kernels::cpu
