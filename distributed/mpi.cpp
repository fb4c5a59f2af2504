// MPI is opened when a launcher has started the program, so that no other run needs it installed or waits for it.
#include <argand/core/check.hpp>
#include <argand/distributed/communicator.hpp>
#include <argand/distributed/mpi.hpp>

#include <dlfcn.h>
#include <mpi.h>

#include <chrono>
#include <thread>
#include <vector>

#define ARGAND_MPI_SYMBOL(type, name)                       \
  [] {                                                      \
    static const auto found = (type)address_in_mpi((name)); \
    return found;                                           \
  }()
#define ARGAND_MPI_FUNCTION(name) ARGAND_MPI_SYMBOL(decltype(&(name)), #name)
#define ARGAND_MPI(name, ...) check(ARGAND_MPI_FUNCTION(name)(__VA_ARGS__), #name)

// The constants of Open MPI are addresses in its library. Those of MPICH and its relatives are numbers.
#ifdef OMPI_PREDEFINED_GLOBAL
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) ARGAND_MPI_SYMBOL(type, #global)
#endif

namespace argand::detail {
namespace {

constexpr std::string_view op = "Communicator::world";

/// Its symbols become global, since MPI's own plug-ins need them.
void open_library() {
  if (dlsym(RTLD_DEFAULT, "MPI_Init_thread") != nullptr) return;
  if (dlopen(ARGAND_MPI_FILE, RTLD_LAZY | RTLD_GLOBAL) != nullptr) return;
  if (dlopen(ARGAND_MPI_FOLDER "/" ARGAND_MPI_FILE, RTLD_LAZY | RTLD_GLOBAL) != nullptr) return;
  fail<DistributedError>(op,
                         "a launcher has started several ranks, but {} cannot be loaded ({}); install the MPI that "
                         "Argand was built with, or add its folder to LD_LIBRARY_PATH",
                         ARGAND_MPI_FILE, dlerror());
}

void* address_in_mpi(const char* name) {
  void* address = dlsym(RTLD_DEFAULT, name);
  if (address == nullptr) {
    fail<DistributedError>(op, "the MPI that is loaded has no {}; Argand was built for {}", name, ARGAND_MPI_FILE);
  }
  return address;
}

void check(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  ARGAND_MPI_FUNCTION(MPI_Error_string)(status, text.data(), &length);
  fail<DistributedError>(call, "{}; another rank may have died", std::string_view(text.data(), length));
}

MPI_Datatype type_of(DType dtype) {
  switch (dtype) {
    case f32: return MPI_FLOAT;
    case f64: return MPI_DOUBLE;
    case i32: return MPI_INT32_T;
    case i64: return MPI_INT64_T;
    default: fail<TypeError>("MPI_Allreduce", "sums are in f32, f64, i32 or i64, not in {}", dtype);
  }
}

class LoadedMpi final : public Mpi {
 public:
  LoadedMpi() {
    int started = 0;
    ARGAND_MPI(MPI_Initialized, &started);
    started_here = started == 0;
    if (started_here) {
      ARGAND_MPI(MPI_Init_thread, nullptr, nullptr, MPI_THREAD_SERIALIZED, &thread_level_);
    } else {
      ARGAND_MPI(MPI_Query_thread, &thread_level_);
    }
    // After a program's own MPI_Init this level says only that nobody has asked for more.
    if (started_here && thread_level_ == MPI_THREAD_SINGLE) {
      fail<DistributedError>(op,
                             "MPI grants only MPI_THREAD_SINGLE, but a rank has several threads; use an MPI that "
                             "was built with support for threads");
    }
    require_allowed_thread(op);
    // Copies keep our messages apart from the program's own.
    for (MPI_Comm* copy : {&foreground_, &background_}) {
      ARGAND_MPI(MPI_Comm_dup, MPI_COMM_WORLD, copy);
      ARGAND_MPI(MPI_Comm_set_errhandler, *copy, MPI_ERRORS_RETURN);
    }
    ARGAND_MPI(MPI_Comm_rank, foreground_, &rank);
    ARGAND_MPI(MPI_Comm_size, foreground_, &size);
    ARGAND_MPI(MPI_Comm_split_type, foreground_, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine_);
    ARGAND_MPI(MPI_Comm_rank, machine_, &local_rank);
    ARGAND_MPI(MPI_Comm_size, machine_, &local_size);
  }

  void require_allowed_thread(std::string_view caller) const override {
    if (thread_level_ >= MPI_THREAD_SERIALIZED) return;
    int is_main = 0;
    ARGAND_MPI(MPI_Is_thread_main, &is_main);
    if (is_main != 0) return;
    fail<DistributedError>(caller,
                           "MPI grants {}, so only the thread that started it may make this call; start it with "
                           "MPI_Init_thread and MPI_THREAD_SERIALIZED",
                           thread_level_ == MPI_THREAD_SINGLE ? "MPI_THREAD_SINGLE" : "MPI_THREAD_FUNNELED");
  }

  // Ranks meet here, and one may be minutes late, as when it evaluates or saves. MPI's own wait would spin throughout.
  void all_gather(std::span<const std::byte> own, std::span<std::byte> all) override {
    using namespace std::chrono_literals;
    const auto bytes = static_cast<int>(own.size());
    MPI_Request request{};
    ARGAND_MPI(MPI_Iallgather, own.data(), bytes, MPI_BYTE, all.data(), bytes, MPI_BYTE, foreground_, &request);
    const auto start = std::chrono::steady_clock::now();
    for (int done = 0; done == 0;) {
      if (std::chrono::steady_clock::now() - start > 50ms) std::this_thread::sleep_for(200us);
      ARGAND_MPI(MPI_Test, &request, &done, MPI_STATUS_IGNORE);
    }
  }

  void broadcast(const View& data, int root) override {
    ARGAND_MPI(MPI_Bcast, data.data, static_cast<int>(data.count() * element_size(data.dtype)), MPI_BYTE, root,
               foreground_);
  }

  void all_reduce(const View& data) override {
    ARGAND_MPI(MPI_Allreduce, MPI_IN_PLACE, data.data, static_cast<int>(data.count()), type_of(data.dtype), MPI_SUM,
               foreground_);
  }

  void all_gather_on_machine(std::span<const std::byte> own, std::span<std::byte> all) override {
    const auto bytes = static_cast<int>(own.size());
    ARGAND_MPI(MPI_Allgather, own.data(), bytes, MPI_BYTE, all.data(), bytes, MPI_BYTE, machine_);
  }

  void start_all_reduce(const View& data) override {
    ARGAND_MPI(MPI_Iallreduce, MPI_IN_PLACE, data.data, static_cast<int>(data.count()), type_of(data.dtype), MPI_SUM,
               background_, &started_.emplace_back());
  }

  void advance() override {
    if (started_.empty()) return;
    int done = 0;
    ARGAND_MPI(MPI_Testall, static_cast<int>(started_.size()), started_.data(), &done, MPI_STATUSES_IGNORE);
    if (done != 0) started_.clear();
  }

  void wait() override {
    ARGAND_MPI(MPI_Waitall, static_cast<int>(started_.size()), started_.data(), MPI_STATUSES_IGNORE);
    started_.clear();
  }

  // MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
  void at_finalize(void (*function)()) override {
    const auto on_copy = [](MPI_Comm, int, void*, void*, void*, int* is_copied) -> int {
      *is_copied = 0;
      return MPI_SUCCESS;
    };
    const auto on_delete = [](MPI_Comm, int, void* self, void*) -> int {
      static_cast<LoadedMpi*>(self)->at_finalize_();
      return MPI_SUCCESS;
    };
    at_finalize_ = function;
    int key = 0;
    ARGAND_MPI(MPI_Comm_create_keyval, on_copy, on_delete, &key, nullptr);
    ARGAND_MPI(MPI_Comm_set_attr, MPI_COMM_SELF, key, this);
  }

  void finalize() override { ARGAND_MPI_FUNCTION(MPI_Finalize)(); }
  void abort() override { ARGAND_MPI_FUNCTION(MPI_Abort)(MPI_COMM_WORLD, 1); }

 private:
  int thread_level_ = MPI_THREAD_SINGLE;
  MPI_Comm foreground_{};
  MPI_Comm background_{};
  MPI_Comm machine_{};
  std::vector<MPI_Request> started_;
  void (*at_finalize_)() = nullptr;
};

}  // namespace

std::unique_ptr<Mpi> Mpi::start() {
  open_library();
  return std::make_unique<LoadedMpi>();
}

}  // namespace argand::detail
