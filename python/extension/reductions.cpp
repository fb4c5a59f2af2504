// Reductions and losses.
#include <argand/ops/loss.hpp>
#include <argand/python/extension/operation.hpp>

namespace argand::python {

using namespace nb::literals;

namespace {

Reduction reduction_of(const Operands& in, const std::string& name) {
  return parse<Reduction>(in, "the reduction", name, {"mean", "sum", "none"});
}

void define_losses(nb::module_& module) {
  for (const auto& [name, loss] : Family<Tensor, Tensor, LossOptions>{{"mse_loss", mse_loss}, {"l1_loss", l1_loss}}) {
    const auto run = [loss](const Operands& in, const std::string& reduction) {
      return loss(in[0], in[1], {reduction_of(in, reduction)});
    };
    define(module, name, run, "reduction"_a);
  }
  for (const auto& [name, loss] :
       Family<Tensor, Tensor, RelativeLossOptions>{{"nmse_loss", nmse_loss}, {"relative_l2_loss", relative_l2_loss}}) {
    const auto run = [loss](const Operands& in, const std::string& reduction, double eps) {
      return loss(in[0], in[1], {reduction_of(in, reduction), eps});
    };
    define(module, name, run, "reduction"_a, "eps"_a);
  }
  const auto huber = [](const Operands& in, const std::string& reduction, double delta) {
    return huber_loss(in[0], in[1], {reduction_of(in, reduction), delta});
  };
  define(module, "huber_loss", huber, "reduction"_a, "delta"_a);
  const auto si_snr = [](const Operands& in, const std::string& reduction, bool zero_mean, double eps) {
    return si_snr_loss(in[0], in[1], {reduction_of(in, reduction), zero_mean, eps});
  };
  define(module, "si_snr_loss", si_snr, "reduction"_a, "zero_mean"_a, "eps"_a);
  const auto entropy = [](const Operands& in, int64_t ignore_index, const std::string& reduction, double smoothing) {
    return cross_entropy(in[0], in[1], {in[2], ignore_index, reduction_of(in, reduction), smoothing});
  };
  define(module, "cross_entropy", entropy, "ignore_index"_a, "reduction"_a, "label_smoothing"_a);
}

template <class AlongDim>
void define_extremum(nb::module_& module, const char* name, Tensor (*of_all)(const Tensor&),
                     AlongDim (*along_dim)(const Tensor&, int64_t, const ReduceOptions&)) {
  const auto run = [of_all, along_dim](const Operands& in, std::optional<int64_t> dim, bool keepdim) -> Results {
    if (dim) return along_dim(in[0], *dim, {keepdim});
    const Tensor result = of_all(in[0]);
    return keepdim ? result.reshape(std::vector<int64_t>(in[0].dim(), 1)) : result;
  };
  define(module, name, run, "dim"_a.none(), "keepdim"_a);
}

}  // namespace

void define_reductions(nb::module_& module) {
  for (const auto& [name, reduce] : Family<Tensor, Dims, ReduceOptions>{{"sum", sum}, {"mean", mean}}) {
    const auto run = [reduce](const Operands& in, const Dims& dim, bool keepdim) {
      return reduce(in[0], dim, {keepdim});
    };
    define(module, name, run, "dim"_a.none(), "keepdim"_a);
  }
  const auto variance = [](const Operands& in, const Dims& dim, double correction, bool keepdim) {
    return var(in[0], dim, {.correction = correction, .keepdim = keepdim});
  };
  define(module, "var", variance, "dim"_a.none(), "correction"_a, "keepdim"_a);
  const auto length = [](const Operands& in, double p, const Dims& dim, bool keepdim) {
    return norm(in[0], {.p = p, .dim = dim, .keepdim = keepdim});
  };
  define(module, "norm", length, "p"_a, "dim"_a.none(), "keepdim"_a);
  define_extremum<ValuesAndIndices>(module, "max", max, max);
  define_extremum<ValuesAndIndices>(module, "min", min, min);
  define_extremum<Tensor>(module, "argmax", argmax, argmax);
  define_extremum<Tensor>(module, "argmin", argmin, argmin);
  define_losses(module);
}

}  // namespace argand::python
