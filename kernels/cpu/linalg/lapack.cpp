#include <argand/core/check.hpp>
#include <argand/kernels/cpu/linalg/lapack.hpp>

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <vector>

namespace argand::kernels::cpu {
namespace {

/// A thread count that the library reads. Both functions are null if it has no such count.
struct ThreadSetting {
  int (*get)() = nullptr;
  void (*set)(int) = nullptr;
};

class LapackLibrary {
 public:
  LapackLibrary() {
    if (const char* const chosen = std::getenv("ARGAND_LAPACK"); chosen != nullptr && *chosen != 0) {
      open(chosen);
    } else {
      // Fedora has the second name for its OpenMP build, and the third is any LAPACK.
      for (const char* file : {"libopenblas.so.0", "libopenblaso.so.0", "liblapack.so.3"}) {
        if (open(file)) break;
      }
    }
  }

  bool is_open = false;
  /// Why the first file that was tried could not be used.
  std::string problem;
  std::array<std::array<void*, Lapack::routine_count>, 4> routines{};
  /// This is for each calling thread, in the library's OpenMP runtime. That is not ours in a build with clang.
  ThreadSetting team_size;
  /// This is for the whole process, in an OpenBLAS that has a pool of its own instead.
  ThreadSetting pool_size;

 private:
  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(handle_, name));
  }

  bool open(const char* file) {
    constexpr std::array<std::array<const char*, Lapack::routine_count>, 2> names = {
        {{"gemm", "trsm", "laswp", "getrf", "potrf", "geqrf", "orgqr", "syevd", "gesdd", "gesvd"},
         {"gemm", "trsm", "laswp", "getrf", "potrf", "geqrf", "ungqr", "heevd", "gesdd", "gesvd"}}};
    // The library's calls to itself would go to any BLAS that the program links, such as PyTorch's MKL, which returns
    // complex numbers in another way. Deep binding prevents that, but the sanitizers refuse it.
    const bool binds_deep =
        dlsym(RTLD_DEFAULT, "cdotc_") != nullptr && dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") == nullptr;
    const bool was_open = dlopen(file, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
    handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL | (binds_deep ? RTLD_DEEPBIND : 0));
    is_open = handle_ != nullptr;
    for (int type = 0; type < 4; ++type) {
      for (int i = 0; is_open && i < Lapack::routine_count; ++i) {
        routines[type][i] = dlsym(handle_, fmt::format("{}{}_", "sdcz"[type], names[type / 2][i]).c_str());
        is_open = routines[type][i] != nullptr;
      }
    }
    if (!is_open) {
      if (const char* const error = dlerror(); problem.empty() && error != nullptr) problem = error;
      return false;
    }

    team_size = {find<int()>("omp_get_max_threads"), find<void(int)>("omp_set_num_threads")};
    if (auto* const threading = find<int()>("openblas_get_parallel"); threading != nullptr && threading() == 1) {
      pool_size = {find<int()>("openblas_get_num_threads"), find<void(int)>("openblas_set_num_threads")};
    }
    if (!was_open) replace_fallback_kernels();
    detail::precede_other_fork_handlers();
    return true;
  }

  /// OpenBLAS before 0.3.25 gives its SSE3 kernels to a CPU whose model it does not know. It takes advice only from
  /// the environment.
  void replace_fallback_kernels() const {
#ifdef __x86_64__
    auto* const core = find<const char*()>("openblas_get_corename");
    auto* const forget = find<void()>("gotoblas_dynamic_quit");
    auto* const choose = find<void()>("gotoblas_dynamic_init");
    if (core == nullptr || forget == nullptr || choose == nullptr || std::getenv("OPENBLAS_CORETYPE") != nullptr)
      return;
    const std::string_view name = core();
    const bool is_fallback = name == "Prescott" || name == "Barcelona";
    if (!is_fallback || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return;
    const char* const advice =
        __builtin_cpu_supports("avx512vl") ? "OPENBLAS_CORETYPE=SkylakeX" : "OPENBLAS_CORETYPE=Haswell";
    // Unlike setenv, this frees no list that another thread may be reading.
    static auto* const variables = new std::vector<char*>{const_cast<char*>(advice)};
    char** const outer = environ;
    for (char** entry = outer; entry != nullptr && *entry != nullptr; ++entry) variables->push_back(*entry);
    variables->push_back(nullptr);
    environ = variables->data();
    forget();
    choose();
    environ = outer;
#endif
  }

  void* handle_ = nullptr;
};

/// Call it where a fork cannot happen. It is never destroyed, and so is usable during exit.
const LapackLibrary& lapack_library() {
  static const LapackLibrary* const library = new LapackLibrary;
  return *library;
}

/// The first scope shrinks OpenBLAS's own pool to one thread, and the last gives the program its setting back.
constinit detail::ForkSafeMutex pool_size_mutex;
constinit int open_scopes = 0;
constinit int outer_pool_size = 0;

}  // namespace

Lapack::Scope::Scope(std::string_view op) {
  const LapackLibrary& library = lapack_library();
  if (!library.is_open) {
    detail::fail<Error>(op,
                        "this needs LAPACK, which cannot be loaded ({}); install OpenBLAS (Debian: "
                        "libopenblas0-openmp), or set ARGAND_LAPACK to the path of a LAPACK library",
                        library.problem);
  }
  if (library.pool_size.set == nullptr) return;
  const std::scoped_lock lock(pool_size_mutex);
  if (open_scopes++ > 0) return;
  outer_pool_size = library.pool_size.get();
  library.pool_size.set(1);
}

Lapack::Scope::~Scope() {
  const ThreadSetting& pool_size = lapack_library().pool_size;
  if (pool_size.set == nullptr) return;
  const std::scoped_lock lock(pool_size_mutex);
  if (--open_scopes == 0) pool_size.set(outer_pool_size);
}

bool Lapack::is_available() {
  const detail::NoForkScope no_fork;
  return lapack_library().is_open;
}

Lapack::Lapack(DType dtype)
    : dtype_(dtype),
      routines_(lapack_library().routines[(is_complex(dtype) ? 2 : 0) + (real_dtype(dtype) == f64 ? 1 : 0)].data()) {
  const ThreadSetting& team_size = lapack_library().team_size;
  if (team_size.set == nullptr) return;
  outer_team_size_ = team_size.get();
  team_size.set(1);
}

Lapack::~Lapack() {
  if (outer_team_size_ > 0) lapack_library().team_size.set(outer_team_size_);
}

const void* Lapack::constant(std::size_t index) const {
  static constexpr std::array<float, 4> in_single = {1, 0, -1, 0};
  static constexpr std::array<double, 4> in_double = {1, 0, -1, 0};
  return real_dtype(dtype_) == f32 ? static_cast<const void*>(&in_single[2 * index]) : &in_double[2 * index];
}

}  // namespace argand::kernels::cpu
