#include <argand/kernels/copy.hpp>
#include <argand/layers/streaming/state_stage.hpp>
#include <argand/tensor/autocast.hpp>

namespace argand::detail {
namespace {

class StateStage final : public StreamStage {
 public:
  StateStage(const BlockFormat& output, Tensor state, StateStep step)
      : StreamStage(output), state_(std::move(state)), step_(std::move(step)) {}

  Tensor push(const Tensor& block, bool /*ends*/) override {
    if (!block.defined()) return block;
    const NoAutocast no_autocast;
    const RecurrentResult<Tensor> result = step_(block, state_);
    kernels::copy(view_of(result.state), view_of(state_));
    return result.output;
  }

  void reset() override { kernels::fill(view_of(state_), 0); }
  int64_t inputs_for(int64_t outputs) const override { return outputs; }

 private:
  Tensor state_;
  StateStep step_;
};

}  // namespace

StagePointer state_stage(const BlockFormat& output, const Tensor& state, StateStep step) {
  return std::make_unique<StateStage>(output, state, std::move(step));
}

}  // namespace argand::detail
