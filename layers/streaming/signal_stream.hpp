#pragma once

#include <argand/layers/module.hpp>

namespace argand {

struct SignalStreamOptions {
  detail::ByName by_name{};
  /// The dimension of the input that is time. The stream follows it through the layers.
  int64_t time_dim = -1;
  /// Keeps the CPU's work on the calling thread, and away from the system's allocator. Without it, large blocks use all
  /// threads and oneDNN.
  bool real_time = true;
};

/// Runs a model on a signal that arrives in blocks. Joined along time, the results of `process` and `flush` are those
/// of the whole signal, without gradients.
///
/// It holds the state of one signal, and shares the model's parameters. One thread at a time may use a stream, and any
/// number of streams one model.
class SignalStream {
 public:
  using Options = SignalStreamOptions;

  /// `example` gives the dtype and the device of the blocks, and their shape apart from the length. Throws ValueError,
  /// with the layer's name and the reason, if a layer cannot stream.
  template <std::derived_from<Module> M>
  SignalStream(const M& model, const Tensor& example, const Options& options = {})
      : SignalStream(model, detail::exact_type(model), example, options) {}
  SignalStream(SignalStream&& other) noexcept;
  SignalStream& operator=(SignalStream&& other) noexcept;
  ~SignalStream();

  /// Takes a block of any length, and returns the outputs that it completes. There may be none.
  Tensor process(const Tensor& block);
  /// Ends the signal, returns the outputs that are left, and resets the stream.
  Tensor flush();
  /// Forgets the signal, but keeps the memory.
  void reset();

  /// Returns the most input samples that an output waits for after its own time. Output j of a model that gives r
  /// outputs for each input belongs to the time floor(j / r).
  int64_t latency() const;

 private:
  struct State;

  SignalStream(const Module& model, const detail::ModuleType* type, const Tensor& example, const Options& options);
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace argand
