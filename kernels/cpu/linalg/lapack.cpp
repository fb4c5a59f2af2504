#include <argand/core/check.hpp>
#include <argand/core/precision.hpp>
#include <argand/kernels/cpu/linalg/lapack.hpp>

#include <dlfcn.h>

#include <array>

namespace argand::kernels::cpu {
namespace {

struct LapackLibrary {
  LapackLibrary() {
    constexpr std::array<std::array<const char*, Lapack::routine_count>, 2> names = {
        {{"getrf", "potrf", "geqrf", "orgqr", "syevd", "gesdd", "gesvd", "laswp", "trsm"},
         {"getrf", "potrf", "geqrf", "ungqr", "heevd", "gesdd", "gesvd", "laswp", "trsm"}}};
    void* const handle = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) {
      problem = dlerror();
      return;
    }
    for (int type = 0; type < 4; ++type) {
      for (int i = 0; i < Lapack::routine_count; ++i) {
        routines[type][i] = dlsym(handle, fmt::format("{}{}_", "sdcz"[type], names[type / 2][i]).c_str());
        if (routines[type][i] == nullptr) problem = dlerror();
      }
    }
  }

  std::array<std::array<void*, Lapack::routine_count>, 4> routines{};
  std::string problem;
};

}  // namespace

Lapack::Lapack(DType dtype, std::string_view op) {
  static const LapackLibrary* const library = new LapackLibrary;
  if (!library->problem.empty()) {
    detail::fail<Error>(op, "this needs LAPACK, which cannot be loaded ({}); install OpenBLAS", library->problem);
  }
  routines_ = library->routines[(is_complex(dtype) ? 2 : 0) + (real_dtype(dtype) == f64 ? 1 : 0)].data();
}

}  // namespace argand::kernels::cpu
