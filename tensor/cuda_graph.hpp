#pragma once

#include <argand/tensor/tensor.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace argand::cuda {

/// Runs a training or inference step as a CUDA graph, which takes one launch in place of one for each kernel. Each call
/// does exactly one step. The first calls run it eagerly, the next one captures and launches it, and later ones replay
/// it without calling the function. So what changes between steps must be an argument, or live in a tensor that is
/// updated in place; the library's own state, such as learning rates and random counters, is taken care of.
///
/// A call runs eagerly whenever the library can tell that a replay would differ. On the CPU it just calls the function.
class Graph {
 public:
  using Step = std::function<std::vector<Tensor>(const std::vector<Tensor>& arguments)>;

  struct Options {
    detail::ByName by_name{};
    /// The number of eager calls before a capture, for each set of shapes. They create lazy state and plans.
    int warmup = 2;
    /// The most graphs to keep. Each set of shapes, dtypes, layouts and modes needs a graph with its own memory.
    int max_graphs = 4;
  };

  /// Counts how the calls have run so far.
  struct Stats {
    int64_t eager_calls = 0;
    int64_t captures = 0;
    /// The launch that ends a capture does not count as a replay.
    int64_t replays = 0;
    /// The number of graphs that exist now.
    int64_t graphs = 0;
    /// The reason why a graph was last abandoned, or empty if none was.
    std::string obstacle{};
  };

  Graph(Device device, Step step, const Options& options);
  Graph(Device device, Step step) : Graph(device, std::move(step), Options()) {}
  Graph(Graph&&) noexcept;
  Graph& operator=(Graph&&) noexcept;
  ~Graph();

  /// Runs one step. Each argument must be on the device, or undefined. Later calls do not overwrite the results. On a
  /// GPU no gradient passes through them, so call `backward` inside the step.
  std::vector<Tensor> operator()(const std::vector<Tensor>& arguments = {});

  /// Drops the graphs and frees their memory. Call it when a host value that the step reads has changed.
  void reset();
  Stats stats() const;

 private:
  class State;
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace argand::cuda
