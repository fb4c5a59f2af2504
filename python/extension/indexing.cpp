// Gathers, scatters and joins.
#include <argand/ops/index.hpp>
#include <argand/ops/join.hpp>
#include <argand/python/extension/operation.hpp>

namespace argand::python {

using namespace nb::literals;

void define_indexing(nb::module_& module) {
  const auto along_dim = [&](const char* name, Tensor (*run)(const Operands&, int64_t)) {
    define(module, name, [run](const Operands& in, int64_t dim) { return run(in, dim); }, "dim"_a);
  };
  along_dim("cat", [](const Operands& in, int64_t dim) { return cat(in.tensors(), dim); });
  along_dim("stack", [](const Operands& in, int64_t dim) { return stack(in.tensors(), dim); });
  along_dim("gather", [](const Operands& in, int64_t dim) { return gather(in[0], dim, in[1]); });
  along_dim("index_select", [](const Operands& in, int64_t dim) { return index_select(in[0], dim, in[1]); });
  along_dim("scatter", [](const Operands& in, int64_t dim) { return scatter(in[0], dim, in[1], in.operand(2)); });
  along_dim("scatter_add", [](const Operands& in, int64_t dim) { return scatter_add(in[0], dim, in[1], in[2]); });
  along_dim("index_add", [](const Operands& in, int64_t dim) {
    return index_add(in[0], dim, in[1], in[2], {.alpha = in.number(3)});
  });

  const auto reduce = [](const Operands& in, int64_t dim, const std::string& how, bool include_self) {
    const auto reduction = parse<ScatterReduction>(in, "reduce", how, {"sum", "prod", "mean", "amax", "amin"});
    return scatter_reduce(in[0], dim, in[1], in[2], reduction, {include_self});
  };
  define(module, "scatter_reduce", reduce, "dim"_a, "reduce"_a, "include_self"_a);

  const auto embed = [](const Operands& in, std::optional<int64_t> row) {
    return embedding(in[0], in[1], {.padding_idx = row});
  };
  define(module, "embedding", embed, "padding_idx"_a.none());
}

}  // namespace argand::python
