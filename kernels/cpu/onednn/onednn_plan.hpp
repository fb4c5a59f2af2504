#pragma once

#include <argand/kernels/cpu/onednn/onednn_pieces.hpp>

#include <oneapi/dnnl/dnnl.hpp>

#include <string_view>

// Compiles the pieces of a problem, and runs them on our threads.
namespace argand::kernels::cpu::onednn {

const dnnl::engine& engine();

struct Argument {
  int id = 0;
  dnnl::memory::desc layout{};
};

/// A primitive for one thread, before it is compiled.
struct Kernel {
  dnnl::primitive_desc description;
  /// In the order of Plan::run.
  std::array<Argument, 4> arguments;
  /// The second argument is reordered if the primitive wants another layout.
  dnnl::memory::desc wanted_second;

  std::string_view name() const { return description.impl_info_str(); }
};

struct Division {
  struct Task {
    std::size_t kernel;
    Placement placement;
  };

  std::vector<Kernel> kernels;
  std::vector<Task> tasks;
};

/// `copy_size` is the number of elements in each copy of the result, if the tasks write several. Null if a kernel is
/// oneDNN's slow reference.
std::shared_ptr<const Plan> make_plan(const Division& division, int64_t copy_size, int threads);

}  // namespace argand::kernels::cpu::onednn
