#pragma once

#include <argand/core/dtype.hpp>
#include <argand/core/fork_safety.hpp>
#include <argand/kernels/cpu/support/parallel.hpp>

#include <cstddef>
#include <string_view>
#include <type_traits>

namespace argand::kernels::cpu {

/// LAPACK's routines for one dtype. While it lives, those that this thread calls start no threads of their own.
///
/// The library is opened on first use and is not linked. So a program that never factorizes neither waits for it nor
/// needs it, and its symbols stay apart from those of any other BLAS in the process.
class Lapack {
 public:
  /// These have the names of the complex routines, less the letter for the dtype.
  enum Routine : std::uint8_t { gemm, trsm, laswp, getrf, potrf, geqrf, ungqr, heevd, gesdd, gesvd, routine_count };

  /// The most threads that may be in the library for one problem. OpenBLAS has a fixed number of buffers.
  static constexpr int most_threads = 32;

  /// Holds the library for one problem, and must outlive the parallel loop. A `fork` on another thread waits for it,
  /// since the child could inherit a lock.
  class [[nodiscard]] Scope {
   public:
    /// Throws an Error in the name of `op` if the library is missing.
    explicit Scope(std::string_view op);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    detail::NoForkScope no_fork_;
  };

  static bool is_available();

  /// It needs a Scope.
  explicit Lapack(DType dtype);
  Lapack(const Lapack&) = delete;
  Lapack& operator=(const Lapack&) = delete;
  ~Lapack();

  /// Calls a routine in Fortran's way: numbers and letters go by address, and the letters' lengths come last.
  template <class... Arguments>
  void operator()(Routine routine, const Arguments&... arguments) const {
    using Length = std::size_t;
    using Function = void (*)(decltype(address_of(arguments))..., Length, Length, Length, Length);
    reinterpret_cast<Function>(routines_[routine])(address_of(arguments)..., 1, 1, 1, 1);
  }

  /// These point to 1 and to -1 in the dtype.
  const void* one() const { return constant(0); }
  const void* minus_one() const { return constant(1); }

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
  const void* constant(std::size_t index) const;

  DType dtype_;
  void* const* routines_;
  TeamSizeScope one_thread_{1};
  int outer_team_size_ = 0;
};

}  // namespace argand::kernels::cpu
