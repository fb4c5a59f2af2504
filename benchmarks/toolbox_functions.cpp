#include "toolbox_functions.hpp"

#include <argand/argand.hpp>

#include <map>

namespace argand::benchmarks {

ToolboxFunction toolbox_function(const std::string& name) {
  using In = const std::vector<Tensor>&;
  static const std::map<std::string, ToolboxFunction> functions = {
      {"matmul", [](In x) { return matmul(x[0], x[1]); }},
      {"solve", [](In x) { return solve(x[0], x[1]); }},
      {"cholesky", [](In x) { return cholesky(x[0]); }},
      {"eigh",
       [](In x) {
         const auto [values, vectors] = eigh(x[0]);
         return vectors * (values * conj(vectors[0]));
       }},
      {"svd",
       [](In x) {
         const auto [left, values, right] = svd(x[0]);
         return left * (values * right.select(1, 0));
       }},
      {"linear_scan", [](In x) { return linear_scan(x[0], x[1], -1); }},
      {"lfilter", [](In x) { return lfilter(x[0], x[1], x[2]); }},
      {"gru", [](In x) { return gru(x[0], {}, {{x[1], x[2], x[3], x[4]}}).output; }},
      {"lstm", [](In x) { return lstm(x[0], {}, {{x[1], x[2], x[3], x[4]}}).output; }},
      {"attention", [](In x) { return scaled_dot_product_attention(x[0], x[1], x[2]); }},
      {"mean", [](In x) { return mean(x[0], -1); }}};
  const auto found = functions.find(name);
  return found == functions.end() ? nullptr : found->second;
}

}  // namespace argand::benchmarks
