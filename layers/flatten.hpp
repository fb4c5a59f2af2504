#pragma once

#include <argand/layers/module.hpp>

namespace argand {

/// Merges the dimensions from `start_dim` to `end_dim` in logical order. By default it merges all but the batch.
class Flatten : public Module {
 public:
  struct Options {
    detail::ByName by_name{};
    int64_t start_dim = 1;
    int64_t end_dim = -1;
  };

  explicit Flatten(const Options& options) : Module("Flatten"), options_(options) {}
  Flatten() : Flatten(Options()) {}

  Tensor forward(const Tensor& x) const override { return x.flatten(options_.start_dim, options_.end_dim); }

 private:
  Options options_;
};

}  // namespace argand
