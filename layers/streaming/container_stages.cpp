#include <argand/core/precision.hpp>
#include <argand/layers/streaming/backlog.hpp>
#include <argand/layers/streaming/container_stages.hpp>

#include <numeric>
#include <ranges>

namespace argand::detail {
namespace {

class ChainStage final : public StreamStage {
 public:
  ChainStage(const BlockFormat& input, std::vector<StagePointer> stages)
      : StreamStage(stages.empty() ? input : stages.back()->output()), stages_(std::move(stages)) {}

  Tensor push(const Tensor& block, bool ends) override {
    Tensor result = block;
    for (const StagePointer& stage : stages_) {
      if (!result.defined() && !ends) break;
      result = stage->push(result, ends);
    }
    return result;
  }

  void reset() override {
    for (const StagePointer& stage : stages_) stage->reset();
  }

  int64_t inputs_for(int64_t outputs) const override {
    for (const StagePointer& stage : stages_ | std::views::reverse) outputs = stage->inputs_for(outputs);
    return outputs;
  }

 private:
  std::vector<StagePointer> stages_;
};

class CastStage final : public StreamStage {
 public:
  using StreamStage::StreamStage;

  Tensor push(const Tensor& block, bool /*ends*/) override {
    return block.defined() ? block.to(output().dtype) : block;
  }
  void reset() override {}
  int64_t inputs_for(int64_t outputs) const override { return outputs; }
};

int64_t inputs_for_all(const std::vector<StagePointer>& branches, int64_t outputs) {
  int64_t inputs = 0;
  for (const StagePointer& branch : branches) inputs = std::max(inputs, branch->inputs_for(outputs));
  return inputs;
}

class BranchStage final : public StreamStage {
 public:
  BranchStage(const LayerSite& site, const BlockFormat& output, std::vector<StagePointer> branches, BranchMerge merge)
      : StreamStage(output),
        title_(site.title()),
        branches_(std::move(branches)),
        merge_(std::move(merge)),
        results_(branches_.size()) {
    for (const StagePointer& branch : branches_) waiting_.emplace_back(branch->output());
  }

  Tensor push(const Tensor& block, bool ends) override {
    bool aligned = true;
    for (std::size_t i = 0; i < branches_.size(); ++i) {
      results_[i] = branches_[i]->push(block, ends);
      aligned =
          aligned && waiting_[i].size() == 0 && output().length_of(results_[i]) == output().length_of(results_[0]);
    }
    if (!aligned) align(ends);
    Tensor merged = results_[0].defined() ? merge_(results_) : Tensor();
    for (Tensor& result : results_) result = Tensor();
    return merged;
  }

  void reset() override {
    for (const StagePointer& branch : branches_) branch->reset();
    for (Backlog& backlog : waiting_) backlog.restart();
  }

  int64_t inputs_for(int64_t outputs) const override { return inputs_for_all(branches_, outputs); }

 private:
  /// Replaces the results by the steps that every branch has reached.
  void align(bool ends) {
    int64_t fewest = std::numeric_limits<int64_t>::max();
    int64_t most = 0;
    for (std::size_t i = 0; i < branches_.size(); ++i) {
      waiting_[i].append(results_[i]);
      fewest = std::min(fewest, waiting_[i].size());
      most = std::max(most, waiting_[i].size());
    }
    if (ends && fewest != most) {
      fail("SignalStream",
           "the branches of {}, end {} step(s) apart for a signal of this length; pad it to fit their strides", title_,
           most - fewest);
    }
    for (std::size_t i = 0; i < branches_.size(); ++i) {
      const int64_t first = waiting_[i].begin();
      results_[i] = fewest > 0 ? waiting_[i].between(first, first + fewest) : Tensor();
      waiting_[i].drop_before(first + fewest);
    }
  }

  std::string title_;
  std::vector<StagePointer> branches_;
  BranchMerge merge_;
  std::vector<Backlog> waiting_;
  std::vector<Tensor> results_;
};

/// The first branch's format, with a period that all share.
BlockFormat common_rate(const LayerSite& site, const std::vector<StagePointer>& branches) {
  if (branches.empty()) site.refuse("it has no modules");
  BlockFormat common = branches.front()->output();
  for (const StagePointer& branch : branches) {
    const BlockFormat& own = branch->output();
    if (own.time_dim != common.time_dim) {
      site.refuse(fmt::format("its branches give {} and {}", to_string(common), to_string(own)));
    }
    const int64_t periods = own.period / std::gcd(common.period, own.period);
    common.period = checked_multiply("SignalStream", common.period, periods);
    common.steps = checked_multiply("SignalStream", common.steps, periods);
    if (const int64_t steps = checked_multiply("SignalStream", own.steps, common.period / own.period);
        steps != common.steps) {
      site.refuse(fmt::format("its branches differ in rate, with {} and {} step(s) for {} sample(s)", common.steps,
                              steps, common.period));
    }
  }
  return common;
}

/// With strides, the branches may agree only for some lengths, so those of a whole period are tried.
Tensor probe_branches(const LayerSite& site, int64_t shortest, int64_t period) {
  std::string complaint;
  for (int64_t length = shortest; length < shortest + period; ++length) {
    try {
      return (*site.module)(site.input.zeros(length));
    } catch (const ValueError& error) {
      complaint = error.what();
    }
  }
  site.refuse(fmt::format("its branches do not fit together at any length ({})", complaint));
}

}  // namespace

StagePointer chain_stage(const BlockFormat& input, std::vector<StagePointer> stages) {
  return std::make_unique<ChainStage>(input, std::move(stages));
}

StagePointer cast_stage(const BlockFormat& input, DType dtype) {
  BlockFormat output = input;
  output.dtype = with_domain(dtype, is_complex(input.dtype));
  return std::make_unique<CastStage>(output);
}

StagePointer branch_stage(const LayerSite& site, std::vector<StagePointer> branches, BranchMerge merge) {
  BlockFormat output = common_rate(site, branches);
  const Tensor merged =
      probe_branches(site, inputs_for_all(branches, 2), output.period / site.input.period * site.input.steps);
  output.shape = merged.shape();
  output.order = view_of(merged).order();
  output.dtype = merged.dtype();
  return std::make_unique<BranchStage>(site, output, std::move(branches), std::move(merge));
}

}  // namespace argand::detail
