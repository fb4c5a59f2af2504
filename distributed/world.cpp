#include <argand/core/capture.hpp>
#include <argand/core/check.hpp>
#include <argand/core/gpu.hpp>
#include <argand/distributed/launch.hpp>
#include <argand/distributed/transfer.hpp>
#include <argand/distributed/watchdog.hpp>
#include <argand/distributed/world.hpp>
#include <argand/kernels/runtime.hpp>

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>

namespace argand::detail {
namespace {

namespace nccl = kernels::cuda::nccl;

constexpr std::string_view starting = "the start of MPI";
constexpr std::string_view leaving = "the end of the program";
constexpr std::string_view failing = "an error";

int64_t hash_of(std::string_view text) { return static_cast<int64_t>(std::hash<std::string_view>()(text)); }

/// Null for one process.
std::unique_ptr<Mpi> start_if_launched() {
  const std::optional<int> expected = launched_ranks();
  if (expected == 1) return nullptr;
  const WaitForRanks waiting(starting);
  std::unique_ptr<Mpi> mpi = Mpi::start();
  if (mpi->size > 1) return mpi;
  if (mpi->started_here) mpi->finalize();
  if (!expected) return nullptr;
  fail<DistributedError>("Communicator::world",
                         "the launcher has started {} ranks, but MPI sees this one alone; use the mpirun of the MPI "
                         "that Argand was built with, or srun --mpi=pmix",
                         *expected);
}

World* the_world = nullptr;

}  // namespace

/// What a rank brings to a meeting.
struct World::Note {
  std::string_view call() const { return text.data(); }

  /// Of the whole call, whose text may be cut.
  int64_t hash = 0;
  int64_t value = 0;
  std::array<char, 112> text{};
};

World* World::launched() {
  // MPI can start only once, so a failure is kept too.
  static const std::exception_ptr failure = []() -> std::exception_ptr {
    try {
      if (std::unique_ptr<Mpi> mpi = start_if_launched()) the_world = new World(std::move(mpi));
      return nullptr;
    } catch (...) {
      return std::current_exception();
    }
  }();
  if (failure) std::rethrow_exception(failure);
  return the_world;
}

World::World(std::unique_ptr<Mpi> mpi) : mpi_(std::move(mpi)), process_(getpid()) {
  share_cores();
  mpi_->at_finalize([] { the_world->leave(); });
  if (mpi_->started_here) std::atexit(end_mpi);
}

void World::share_cores() {
  const Cores own = own_cores();
  std::vector<Cores> machine(mpi_->local_size);
  const WaitForRanks waiting(starting);
  mpi_->all_gather_on_machine(std::as_bytes(std::span(&own, 1)), std::as_writable_bytes(std::span(machine)));
  const bool is_chosen = std::getenv("OMP_NUM_THREADS") != nullptr || num_threads() != static_cast<int>(own.count());
  if (!is_chosen) set_num_threads(fair_threads(own, machine));
}

void World::end_mpi() noexcept {
  if (!the_world->leave()) return;
  const WaitForRanks waiting(leaving);
  the_world->mpi_->finalize();
}

bool World::leave() noexcept {
  if (process_ != getpid() || std::exchange(has_left_, true)) return false;
  const WaitForRanks waiting(leaving);
  try {
    // The others fail at each meeting that they come to meanwhile.
    while (!broken_ && open_transfers_ == 0) {
      if (!std::ranges::all_of(exchange(leaving, 0), [](const Note& note) { return note.call() == leaving; })) continue;
      if (clique_) clique_->close();
      return true;
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  std::fflush(nullptr);
  mpi_->abort();
  return false;
}

std::vector<World::Note> World::exchange(std::string_view call, int64_t value) {
  Note own{hash_of(call), value};
  call.copy(own.text.data(), own.text.size() - 1);
  std::vector<Note> all(size());
  const WaitForRanks waiting(call);
  broken_ = true;  // if MPI fails
  mpi_->all_gather(std::as_bytes(std::span(&own, 1)), std::as_writable_bytes(std::span(all)));
  broken_ = false;
  ++meetings_;
  return all;
}

std::vector<int64_t> World::meet(std::string_view op, std::string_view arguments, int64_t value) {
  if (has_left_) fail<DistributedError>(op, "MPI has ended on this rank; call MPI_Finalize after the last collective");
  mpi_->require_allowed_thread(op);
  if (broken_) {
    fail<DistributedError>(op,
                           "an earlier collective call or backward pass failed halfway on this rank, so the ranks "
                           "are out of step; end the program, and resume from a checkpoint");
  }
  const std::vector<Note> notes = exchange(arguments.empty() ? op : fmt::format("{} {}", op, arguments), value);
  for (int other = 0; other < size(); ++other) {
    if (notes[other].call() != failing && notes[other].call() != leaving) continue;
    another_has_failed_ = another_has_failed_ || notes[other].call() == failing;
    fail<DistributedError>(op, "rank {} has {}", other,
                           notes[other].call() == failing ? "failed" : "ended its program");
  }
  std::vector<int64_t> values;
  for (const Note& note : notes) {
    if (note.hash != notes[0].hash) {
      fail<DistributedError>(op, "all ranks must make the same calls, but rank 0 is at `{}` and rank {} at `{}`",
                             notes[0].call(), values.size(), note.call());
    }
    values.push_back(note.value);
  }
  return values;
}

std::vector<int64_t> World::meet_on(Device device, std::string_view op, std::string_view arguments, int64_t value) {
  refuse_capture(op, device, "a collective");
  if (!device.is_cpu() && clique_ && device != gpu_) {
    fail<DeviceError>(op, "a rank communicates from one GPU, which is {} here, but the tensor is on {}", gpu_, device);
  }
  std::vector<int64_t> values = meet(op, fmt::format("{} on {}", arguments, device.is_cpu() ? "cpu" : "cuda"), value);
  if (!device.is_cpu() && !clique_) connect_gpus(op, device);
  return values;
}

void World::require_own_gpus(std::string_view op, Device device) {
  const auto require_all = [&](std::string_view what, bool has_it, std::string_view remedy) {
    const std::vector<int64_t> answers = meet(op, what, has_it ? 1 : 0);
    const auto lacking = std::ranges::find(answers, 0);
    if (lacking == answers.end()) return;
    fail<DeviceError>(op, "rank {} has no {}; {}", lacking - answers.begin(), what, remedy);
  };
  require_all("GPU", device.index() < gpu_count(), "use the CPU");
  const std::optional<int64_t> identity = nccl::identity_of(device);
  require_all("NCCL", identity.has_value(), "build Argand with it, and let the loader find libnccl.so.2");
  const std::vector<int64_t> identities = meet(op, "identity", identity.value_or(0));
  for (int other = 0; other < size(); ++other) {
    const int64_t first = std::ranges::find(identities, identities[other]) - identities.begin();
    if (first == other) continue;
    fail<DeviceError>(op, "ranks {} and {} have the same GPU, but each needs its own; start one rank for each GPU",
                      first, other);
  }
}

void World::connect_gpus(std::string_view op, Device device) {
  require_own_gpus(op, device);
  Transfer transfer(*this);
  const WaitForRanks waiting("the start of NCCL");
  nccl::UniqueId unique_id = rank() == 0 ? nccl::make_unique_id(device) : nccl::UniqueId();
  transfer.broadcast(std::as_writable_bytes(std::span(unique_id)), 0);
  clique_ = nccl::connect(device, unique_id, rank(), size(), rank_timeout);
  gpu_ = device;
  // Once more, so that it runs before the CUDA runtime's own handler, which came in between.
  if (mpi_->started_here) std::atexit(end_mpi);
}

bool World::announce_failure(std::string_view message) noexcept {
  if (broken_ || has_left_) return true;
  // That rank gives the cause.
  if (another_has_failed_) return false;
  try {
    const std::vector<Note> notes = exchange(failing, hash_of(message));
    return std::none_of(notes.begin(), notes.begin() + rank(),
                        [&](const Note& note) { return note.call() == failing && note.value == notes[rank()].value; });
  } catch (const std::exception&) {
    return true;
  }
}

int64_t World::total(std::string_view op, int64_t count) {
  const std::vector<int64_t> counts = meet(op, {}, count);
  return std::reduce(counts.begin(), counts.end());
}

void World::add_up(std::string_view op, int64_t origin, const Tensor& sums) {
  meet_on(sums.device(), op, fmt::format("(call {}) with sums {} {}", origin, sums.dtype(), sums.shape()));
  Transfer(*this).all_reduce(sums, 1);
}

}  // namespace argand::detail
