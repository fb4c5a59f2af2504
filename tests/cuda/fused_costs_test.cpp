// The launches and bytes of recurrent layers, softmax and sums of squares, as the simulated device counts them.
#include <argand/tests/cuda/counting.hpp>
#include <argand/tests/support/testing.hpp>

namespace argand::testing {
namespace {

struct Cost {
  /// Launches, vendor calls and copies.
  int64_t calls;
  /// What our kernels read and write, and the sectors that this takes.
  int64_t bytes, sector_bytes;
};

Cost cost_of(const std::function<void()>& action) {
  simulator::Counts counts;
  const simulator::Work work = simulator::work_of([&] { counts = counts_of(action); });
  return {counts.launches + counts.vendor_calls + counts.device_copies + counts.uploads + counts.downloads,
          work.bytes_read + work.bytes_written, touched_bytes(work)};
}

Tensor noise(const Shape& shape, DType dtype) { return placed(randn(shape, dtype, {}, Generator(1))); }

template <class Layer>
void check_recurrent_layer() {
  for (const DType dtype : {f32, cf32, cf16}) {
    const auto calls_for = [dtype](int64_t steps) {
      const Layer layer(3, 8, {.device = device(), .dtype = dtype});
      const Tensor x = noise({steps, 2, 3}, dtype).requires_grad_();
      const Tensor target = noise({steps, 2, 8}, dtype);
      return cost_of([&] { mse_loss(layer(x), target).backward(); }).calls;
    };
    const int64_t calls = calls_for(100);
    EXPECT_LE(calls, 450) << dtype;
    EXPECT_EQ(calls - calls_for(90), 4 * 10) << dtype << ": a product and a cell each way";
  }
}

TEST(FusedCosts, AHundredStepsOfAGru) { check_recurrent_layer<GRU>(); }
TEST(FusedCosts, AHundredStepsOfAnLstm) { check_recurrent_layer<LSTM>(); }

TEST(FusedCosts, ASoftmaxIsOneLaunchEachWay) {
  struct Case {
    Shape shape;
    int64_t dim;
    /// How often a line is read.
    int reads;
  };
  for (const auto& [shape, dim, reads] :
       {Case{{64, 16}, 1, 1}, {{16, 131}, 1, 1}, {{2, 2048}, 1, 1}, {{1, 20'000}, 1, 2}, {{2, 21, 64}, 1, 1}}) {
    for (const DType dtype : {f16, f32, f64}) {
      SCOPED_TRACE(::testing::Message() << dtype << " " << shape);
      const Tensor x = noise(shape, dtype).requires_grad_();
      const Tensor cotangent = noise(shape, dtype);
      const int64_t bytes = x.numel() * element_size(dtype);
      const int64_t kept = dtype == f16 ? 2 * bytes : bytes;
      Tensor y;
      const Cost forward = cost_of([&, axis = dim] { y = dtype == f32 ? softmax(x, axis) : log_softmax(x, axis); });
      const Cost backward = cost_of([&] { y.backward(cotangent); });
      EXPECT_EQ(forward.calls, 1);
      EXPECT_EQ(backward.calls, 1);
      EXPECT_EQ(forward.bytes, (reads + 1) * bytes + (dtype == f16 ? kept : 0));
      EXPECT_EQ(backward.bytes, reads * (kept + bytes) + bytes);
      if (shape.back() % 16 != 0) continue;
      EXPECT_EQ(forward.sector_bytes + backward.sector_bytes, forward.bytes + backward.bytes);
    }
  }
}

TEST(FusedCosts, ASumOfSquaresReadsItsOperandsOnce) {
  for (const DType dtype : {f32, cf16, cf32}) {
    const Tensor x = noise({8, 256}, dtype).requires_grad_();
    const Tensor target = noise({8, 256}, dtype);
    const Tensor one = ones({}, f32, device());
    const int64_t bytes = x.numel() * element_size(dtype);
    Tensor loss;
    const Cost forward = cost_of([&] { loss = mse_loss(x, target); });
    EXPECT_EQ(forward.calls, 1) << dtype;
    EXPECT_EQ(forward.bytes, 2 * bytes + 4) << dtype;
    EXPECT_EQ(forward.sector_bytes, 2 * bytes + 32) << dtype;
    EXPECT_EQ(cost_of([&] { loss.backward(one); }).calls, 1) << dtype;
    EXPECT_EQ(cost_of([&] { var(x, 1); }).calls, dtype == cf16 ? 3 : 2)
        << dtype << ": the mean, the squares, a rounding";
  }
}

TEST(FusedCosts, ShortAttentionTakesFewLaunches) {
  const Tensor mask = placed(randn({64, 64}, f32, {}, Generator(2)));
  const int64_t scores = 6 * mask.numel() * element_size(f32);
  const auto attend = [&](const AttentionOptions& options, bool trains, bool heads_interleave = false) {
    const auto operand = [&] {
      const Tensor x = heads_interleave ? noise({2, 64, 3, 4}, cf32).transpose(1, 2) : noise({2, 3, 64, 4}, cf32);
      return x.detach().requires_grad_(trains);
    };
    const std::array in = {operand(), operand(), operand()};
    return cost_of([&] {
      const Tensor y = scaled_dot_product_attention(in[0], in[1], in[2], options);
      if (trains) y.backward(y);
    });
  };
  EXPECT_EQ(attend({}, false).calls, 3) << "two products, and one kernel between them";
  EXPECT_EQ(attend({}, false, /*heads_interleave=*/true).calls, 4) << "one launch packs all three operands";
  EXPECT_EQ(attend({}, true).calls, 9);
  for (const bool trains : {false, true}) {
    const Cost plain = attend({}, trains);
    const Cost masked = attend({.attn_mask = mask, .is_causal = true}, trains);
    EXPECT_EQ(masked.calls - plain.calls, trains ? 6 : 2) << "the guards against values that are not finite";
    EXPECT_LT(masked.bytes - plain.bytes, (trains ? 3 : 2) * scores);
    EXPECT_EQ(attend({.dropout_p = 0.5}, trains).calls - plain.calls, 1) << "the seed";
  }
}

}  // namespace
}  // namespace argand::testing
