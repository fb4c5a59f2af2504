// A stage keeps the inputs that outputs to come depend on, runs the layer itself on them, and cuts off the outputs that
// saw an edge which the signal does not have. So the signal's real edges get whatever padding the layer gives them.
#include <argand/layers/streaming/backlog.hpp>
#include <argand/layers/streaming/window_stage.hpp>
#include <argand/ops/detail/spatial.hpp>

#include <numeric>

namespace argand::detail {
namespace {

class PointwiseStage final : public StreamStage {
 public:
  explicit PointwiseStage(const LayerSite& site) : StreamStage(site.probe_keeping_length(1)), layer_(*site.module) {}

  Tensor push(const Tensor& block, bool /*ends*/) override { return block.defined() ? layer_(block) : block; }
  void reset() override {}
  int64_t inputs_for(int64_t outputs) const override { return outputs; }

 private:
  const Module& layer_;
};

/// What the two kinds of window share.
class OverlapStage : public StreamStage {
 public:
  Tensor push(const Tensor& block, bool ends) final {
    inputs_.append(block);
    if (ends) return inputs_.end() > 0 ? outputs_until(std::numeric_limits<int64_t>::max()) : Tensor();
    const int64_t complete = outputs_from(inputs_.end());
    if (complete <= given_) return {};
    Tensor result = complete_outputs(complete);
    given_ = complete;
    inputs_.drop_before(first_needed());
    return result;
  }

 protected:
  /// A step of the input, and the step of the output that the layer starts with if its input starts there.
  struct Origin {
    int64_t input;
    int64_t output;
  };

  OverlapStage(const LayerSite& site, const BlockFormat& output)
      : StreamStage(output), inputs_(site.input), layer_(*site.module) {}

  /// How many outputs no later input can change.
  virtual int64_t outputs_from(int64_t inputs) const = 0;
  /// Early enough to give the latest output again, so that the layer is never left with too short an input.
  virtual Origin origin() const = 0;
  virtual int64_t first_needed() const { return origin().input; }
  virtual Tensor complete_outputs(int64_t stop) const { return outputs_until(stop); }

  Tensor outputs_until(int64_t stop) const {
    const Origin start = origin();
    const Tensor all = layer_(inputs_.between(start.input, inputs_.end()));
    const Tensor fresh = all.slice(output().time_dim, given_ - start.output, stop - start.output);
    if (output().length_of(fresh) == 0) return {};
    return inputs_.shares_memory_with(fresh) ? fresh.clone() : fresh;
  }

  Backlog inputs_;
  int64_t given_ = 0;

 private:
  const Module& layer_;
};

int64_t inputs_needed(const SlidingWindow& window, int64_t outputs) {
  return std::max(windows_span("SignalStream", outputs, window.extent, window.stride) - window.before, window.least);
}

class SlidingStage final : public OverlapStage {
 public:
  SlidingStage(const LayerSite& site, const BlockFormat& output, SlidingWindow window)
      : OverlapStage(site, output), window_(std::move(window)) {}

  void reset() override {
    given_ = 0;
    inputs_.restart(window_.unpadded && window_.pads_zeros ? window_.before : 0);
  }
  int64_t inputs_for(int64_t outputs) const override { return inputs_needed(window_, outputs); }

 private:
  int64_t first_input_of(int64_t step) const { return step * window_.stride - window_.before; }

  int64_t outputs_from(int64_t inputs) const override {
    return inputs < window_.least ? 0 : windows_in(inputs + window_.before, window_.extent, window_.stride);
  }

  Origin origin() const override {
    const int64_t latest = std::min(first_input_of(given_ - 1), inputs_.end() - window_.least);
    const int64_t step = std::max<int64_t>(latest, 0) / window_.stride;
    return {step * window_.stride, step};
  }

  int64_t first_needed() const override { return std::min(origin().input, first_input_of(given_)); }

  Tensor complete_outputs(int64_t stop) const override {
    if (!window_.unpadded || first_input_of(given_) < inputs_.begin()) return outputs_until(stop);
    return window_.unpadded(inputs_.between(first_input_of(given_), first_input_of(stop - 1) + window_.extent));
  }

  SlidingWindow window_;
};

/// n inputs complete n x stride outputs less this many: the others await more inputs, or exist only if more come.
int64_t outputs_withheld(const SpreadingWindow& window) {
  return window.before + std::max<int64_t>(window.stride + window.after - window.extent, 0);
}

int64_t inputs_needed(const SpreadingWindow& window, int64_t outputs) {
  return ceil_div(outputs + outputs_withheld(window), window.stride);
}

class SpreadingStage final : public OverlapStage {
 public:
  SpreadingStage(const LayerSite& site, const BlockFormat& output, const SpreadingWindow& window)
      : OverlapStage(site, output), window_(window) {}

  void reset() override {
    given_ = 0;
    inputs_.restart();
  }
  int64_t inputs_for(int64_t outputs) const override { return inputs_needed(window_, outputs); }

 private:
  int64_t outputs_from(int64_t inputs) const override { return inputs * window_.stride - outputs_withheld(window_); }

  Origin origin() const override {
    const int64_t latest = given_ - 1;
    const int64_t first_to_reach = ceil_div(latest + window_.before - window_.extent + 1, window_.stride);
    const int64_t step = std::max<int64_t>(std::min(first_to_reach, latest / window_.stride), 0);
    return {step, step * window_.stride};
  }

  SpreadingWindow window_;
};

}  // namespace

StagePointer pointwise_stage(const LayerSite& site) { return std::make_unique<PointwiseStage>(site); }

StagePointer window_stage(const LayerSite& site, const ReceptiveField& field) {
  if (field.past == 0 && field.future == 0) return pointwise_stage(site);
  return std::make_unique<SlidingStage>(site, site.probe_keeping_length(field.future + 1),
                                        SlidingWindow{.extent = field.past + 1 + field.future, .before = field.past});
}

StagePointer window_stage(const LayerSite& site, const SlidingWindow& window) {
  BlockFormat output = site.probe(inputs_needed(window, 1), window.stride, 1);
  const int64_t common = std::gcd(output.steps, window.stride);
  output.period = checked_multiply("SignalStream", output.period, window.stride / common);
  output.steps /= common;
  return std::make_unique<SlidingStage>(site, output, window);
}

StagePointer window_stage(const LayerSite& site, const SpreadingWindow& window) {
  BlockFormat output = site.probe(inputs_needed(window, 1), 1, window.stride);
  output.steps = checked_multiply("SignalStream", output.steps, window.stride);
  return std::make_unique<SpreadingStage>(site, output, window);
}

}  // namespace argand::detail
