// The layer's own `forward` would round the state to 16 bits after every block.
#include <argand/core/precision.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/layers/streaming/recurrent_stage.hpp>
#include <argand/tensor/autocast.hpp>

namespace argand::detail {
namespace {

class RecurrentStage final : public StreamStage {
 public:
  RecurrentStage(const LayerSite& site, CellKind kind, const std::vector<RecurrentWeights>& weights)
      : StreamStage(site.probe_keeping_length(1)), kind_(kind), weights_(weights) {
    const BlockFormat& format = output();
    const int64_t batch = format.shape.size() == 3 ? format.shape[1 - format.time_dim] : 1;
    states_ = allocate("SignalStream", {std::ssize(weights), kind == CellKind::gru ? 1 : 2, batch, format.shape.back()},
                       widened(format.dtype), format.device);
  }

  Tensor push(const Tensor& block, bool /*ends*/) override {
    if (!block.defined()) return block;
    const NoAutocast no_autocast;
    const int time_dim = output().time_dim;
    const bool batched = block.dim() == 3;
    Tensor sequence = batched ? block.transpose(0, time_dim) : block.unsqueeze(1);
    sequence = sequence.to(with_domain(states_.dtype(), is_complex(block.dtype())));
    for (int64_t i = 0; i < std::ssize(weights_); ++i) {
      const Tensor state = states_[i];
      const auto [hidden, last] =
          recurrence({.kind = kind_, .batch_major = time_dim == 1}, sequence, state, weights_[i]);
      kernels::copy(view_of(last), view_of(state));
      sequence = hidden;
    }
    return (batched ? sequence.transpose(0, time_dim) : sequence.squeeze(1)).to(output().dtype).contiguous();
  }

  void reset() override { kernels::fill(view_of(states_), 0); }
  int64_t inputs_for(int64_t outputs) const override { return outputs; }

 private:
  CellKind kind_;
  std::vector<RecurrentWeights> weights_;
  /// [layers, parts, N, hidden], in 32 bits or more.
  Tensor states_;
};

}  // namespace

StagePointer recurrent_stage(const LayerSite& site, CellKind kind, const std::vector<RecurrentWeights>& weights) {
  return std::make_unique<RecurrentStage>(site, kind, weights);
}

}  // namespace argand::detail
