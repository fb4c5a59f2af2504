#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/tensor/apply.hpp>
#include <argand/tensor/shards.hpp>

namespace argand::detail {
namespace {

/// An all-reduce, which is its own adjoint. The second input is the origin.
struct SumOverShards {
  static constexpr std::string_view name = "sum_over_shards";

  static TensorSpec infer(const Inputs& in) { return TensorSpec::like(in.view(0), widened(in.view(0).dtype)); }
  static void run(const Inputs& in, const Tensor& out) {
    kernels::copy(in.view(0), view_of(out));
    add_up_shards(in.op(), in[1], out);
  }
  static void save(const Saver& save) { save.input(1); }
  static Gradients gradient(const GradientContext& back) {
    return {sum_over_shards(back.op(), back.input(1), back.grad()), Tensor()};
  }
};

}  // namespace

Shards*& Shards::instance() {
  static Shards* shards = nullptr;
  return shards;
}

Shards*& ShardScope::current() {
  thread_local Shards* shards = nullptr;
  return shards;
}

void add_up_shards(std::string_view op, const Tensor& origin, const Tensor& sums) {
  if (Shards::instance() == nullptr) fail(op, "it adds up over several processes, but this one runs alone");
  Shards::instance()->add_up(op, origin.item<int64_t>(), sums);
}

Tensor sum_over_shards(std::string_view op, const Tensor& origin, const Tensor& x) {
  return apply(op, SumOverShards(), x, origin);
}

}  // namespace argand::detail
