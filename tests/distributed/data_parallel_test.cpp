#include <argand/models/amplifier.hpp>
#include <argand/models/darcy.hpp>
#include <argand/models/denoise.hpp>
#include <argand/models/digits.hpp>
#include <argand/models/vqvae.hpp>
#include <argand/tests/distributed/ranks.hpp>
#include <argand/tests/optim/custom_optimizers.hpp>

namespace argand::testing {
namespace {

using Tensors = std::vector<Tensor>;

Tensor joined(const Tensors& tensors) {
  Tensors flat;
  for (const Tensor& tensor : tensors) flat.push_back(tensor.detach().to(Device::cpu()).to(cf64).flatten());
  return cat(flat);
}

/// What 20 steps may differ by, relative to the parameters' norm: in 32 bits, a few roundings of each step; in 16 bits,
/// whose steps go to a 32-bit copy, about one of the parameters themselves.
double rounding_of(DType dtype) { return dtype == cf32 ? 20 * 4 * 0x1p-23 : 2 * 0x1p-10; }

struct Scale : Module {
  Tensor weight;

  explicit Scale(const Tensor& value) : weight(register_parameter("weight", value)) {}
  Tensor forward(const Tensor& x) const override { return weight * x; }
};

class DataParallel : public OnRanks {
 protected:
  Sequential net_with_norm(DType dtype, bool whiten = true) const {
    manual_seed(2);
    const DType wide = promote_types(dtype, f32);
    Sequential net{Conv1d(2, 3, 3, {.bias = false, .dtype = wide}), BatchNorm1d(3, {.dtype = wide, .whiten = whiten}),
                   Flatten(), Dense(3 * 6, 4, {.dtype = wide})};
    net.to(dtype);
    net.to(own_device);
    return net;
  }

  Tensor sample(const Shape& shape, DType dtype) const { return randn(shape, dtype, own_device); }
};

TEST_F(DataParallel, HardCaseGradientsKeepTheirImaginaryParts) {
  for (const DType dtype : {cf16, cbf16, cf32, cf64}) {
    const Scale layer(here({1}, dtype));
    const DistributedDataParallel parallel(layer);
    // A third rank has no sample.
    const Tensor gradient = here({rank == 0 ? 1.0 + 2i : 3.0 + 4i}, dtype).slice(0, 0, rank < 2 ? 1 : 0);
    parallel(ones_like(gradient)).backward(gradient);
    EXPECT_TRUE(equal(layer.weight.grad(), here({2.0 + 3i}, dtype)));
  }
}

TEST_F(DataParallel, Sums16BitGradientsIn32Bits) {
  const Scale layer(here({1}, bf16));
  // The weights are 1/2 and 1/2, or 1/2, 1/4 and 1/4: the terms are 256 and two of 1.
  const int64_t samples = size == 3 && rank == 0 ? 2 : 1;
  const Tensor y = DistributedDataParallel(layer).run(samples, [&] { return layer(here({1}, bf16)); });
  y.backward(here({rank == 0 ? 512.0 : 4.0}, bf16));
  EXPECT_TRUE(holds(layer.weight.grad(), {258}));
}

TEST_F(DataParallel, StartsFromTheStateOfRank0) {
  manual_seed(rank);
  const BatchNorm1d norm(2, {.device = own_device, .dtype = cf32});
  norm(sample({4, 2}, cf32));
  const Sequential net{Dense(3, 2, {.device = own_device, .dtype = cf16}), norm};
  const Tensor before = joined(net.parameters());
  const DistributedDataParallel parallel(net);
  EXPECT_EQ(static_cast<bool>(equal(joined(net.parameters()), before)), rank == 0);
  for (const auto& [name, tensor] : parallel.state_dict()) {
    EXPECT_TRUE(name.starts_with("module."));
    EXPECT_TRUE(is_same_everywhere(tensor)) << name;
  }
}

TEST_F(DataParallel, TwentyStepsEqualThoseOfOneProcess) {
  for (const DType dtype : {cf32, cf16}) {
    const Tensor x = sample({15, 2, 8}, dtype);
    const Tensor y = sample({15, 4}, dtype);
    const auto train = [&](const Communicator& ranks, int64_t bucket_bytes) {
      const DistributedDataParallel net(net_with_norm(dtype), {ranks, bucket_bytes, true});
      SGD optimizer(net.parameters(), {.lr = 0.02, .momentum = 0.9});
      GradScaler scaler({.init_scale = 256, .enabled = dtype == cf16});
      Batches batches({x, y}, 7);  // of 7, 7 and 1 rows: uneven shards, and empty ones
      for (int step = 0; step < 20; ++step) {
        const Tensors batch = batches.next();
        optimizer.zero_grad();
        scaler.scale(mse_loss(net(ranks.shard(batch[0])), ranks.shard(batch[1]))).backward();
        scaler.step(optimizer);
        scaler.update();
      }
      return joined(net.parameters());
    };
    const Tensor alone = train(Communicator(), 1);
    EXPECT_GT(relative_error(joined(net_with_norm(dtype).parameters()), alone), 0.1);
    for (const int64_t bucket_bytes : {1, 1 << 20}) {
      const Tensor together = train(world, bucket_bytes);
      EXPECT_LT(relative_error(together, alone), rounding_of(dtype)) << dtype;
      EXPECT_TRUE(is_same_everywhere(together));
    }
  }
}

/// Each result has a parameter of its own.
struct TwoHeads : Module {
  struct Result {
    Tensor first;
    std::vector<Tensor> others;
  };

  Bilinear joint = register_module("joint", Bilinear(2, 2, 1, {.dtype = cf64}));
  Dense single = register_module("single", Dense(2, 1, {.dtype = cf64}));

  Result forward(const Tensor& a, const Tensor& b) const { return {joint(a, b), {Tensor(), single(b)}}; }
};

TEST_F(DataParallel, AUsersOptimizerTrainsAModuleWithSeveralInputsAndResults) {
  const Tensor a = sample({5, 2}, cf64);
  const Tensor b = sample({5, 2}, cf64);
  const auto train = [&](const Communicator& ranks) {
    manual_seed(2);
    TwoHeads model;
    model.to(own_device);
    const DistributedDataParallel net(model, {.communicator = ranks});
    NormalisedSgd optimizer(net.parameters(), {.lr = 0.1, .momentum = 0.5});
    for (int step = 0; step < 6; ++step) {
      const Tensor shard = ranks.shard(a);
      const auto [first, others] = net.run(shard.size(0), [&] { return model.forward(shard, ranks.shard(b)); });
      Tensor y = step % 3 == 0 ? first : (step % 3 == 1 ? others[1] : first * others[1]);
      if (step == 0 && ranks.rank() == 1) y = y + 0 * others[1];  // the ranks use different results
      optimizer.zero_grad();
      mean(abs(y - 1)).backward();
      if (step == 0) model.single.zero_grad();
      optimizer.step();
    }
    return joined(net.parameters());
  };
  const Tensor together = train(world);
  EXPECT_LT(relative_error(together, train(Communicator())), 1e-13);
  EXPECT_TRUE(is_same_everywhere(together));
}

TEST_F(DataParallel, SynchronisedBatchNormEqualsThatOfOneProcess) {
  for (const auto& [dtype, whiten] : {std::pair(f64, false), {cf64, false}, {cf64, true}}) {
    for (const Shape& shape : {Shape{5, 3, 4}, Shape{2, 3}, Shape{1, 3, 6}}) {
      // A mean far above the spread shows sums that are not taken about a common pivot.
      const Tensor batch = sample(shape, dtype) + 1000;
      const Tensor target = sample(shape, dtype);
      const auto results = [&, layer_dtype = dtype, whitens = whiten](const Communicator& ranks) {
        const BatchNorm1d norm(3, {.eps = 0.1, .device = own_device, .dtype = layer_dtype, .whiten = whitens});
        const Tensor x = ranks.shard(batch).clone().requires_grad_();
        const Tensor y = DistributedDataParallel(norm, {.communicator = ranks, .sync_batch_norm = true})(x);
        mse_loss(y, ranks.shard(target)).backward();
        return Tensors{ranks.all_gather(y.detach()), ranks.all_gather(x.grad()), norm.weight().grad(),
                       norm.bias().grad(),           norm.running_mean(),        norm.running_var()};
      };
      const Tensors together = results(world);
      const Tensors alone = results(Communicator());
      for (std::size_t i = 0; i < alone.size(); ++i) {
        EXPECT_LT(relative_error(together[i], alone[i]), 1e-11) << dtype << shape << ", result " << i;
      }
    }
  }
}

TEST_F(DataParallel, SecondDerivativesThroughCollectivesEqualThoseOfOneProcess) {
  // The second shape leaves a rank without samples.
  for (const Shape& shape : {Shape{5, 3, 4}, Shape{1, 3, 6}}) {
    const Tensor batch = sample(shape, cf64) + 1000;
    const Tensor target = sample(shape, cf64);
    const auto results = [&](const Communicator& ranks, bool checkpointed) {
      const BatchNorm1d norm(3, {.eps = 0.1, .device = own_device, .dtype = cf64});
      const DistributedDataParallel parallel(norm, {.communicator = ranks, .sync_batch_norm = true});
      const Tensor x = ranks.shard(batch).clone().requires_grad_();
      const auto gathered = [&](const Tensor& shard) { return ranks.all_gather(norm(shard)); };
      const Tensor y = parallel.run(x.size(0), [&] { return checkpointed ? checkpoint(gathered, x) : gathered(x); });
      // Every rank has the same loss, and `grad` gives the gradient of their sum.
      const Tensor loss = mse_loss(y * y, target) / ranks.size();
      const Tensor slope = ranks.all_gather(grad(loss, x, {.create_graph = true})[0]);
      mse_loss(slope, target).backward();
      return Tensors{slope.detach(), norm.weight().grad(), norm.bias().grad(), norm.running_var()};
    };
    const Tensors alone = results(Communicator(), false);
    for (const bool checkpointed : {false, true}) {
      const Tensors together = results(world, checkpointed);
      for (std::size_t i = 0; i < alone.size(); ++i) {
        EXPECT_LT(relative_error(together[i], alone[i]), 1e-10) << shape << ", result " << i;
      }
    }
  }
}

TEST_F(DataParallel, BatchNormKeepsToItsShardUnlessAsked) {
  const BatchNorm1d norm(1, {.momentum = 1, .device = own_device});
  const Tensor x = full({2, 1}, rank, f32, own_device);
  DistributedDataParallel{norm}(x);
  EXPECT_TRUE(holds(norm.running_mean(), {Number(rank)}));
  DistributedDataParallel synchronised(norm, {.sync_batch_norm = true});
  EXPECT_TRUE(throws([&] { synchronised(world.shard(x.slice(0, 1))); }, {"more than one value"}));
  synchronised.eval();
  if (rank == 0) synchronised(x);  // and so is not collective
  world.barrier();
}

TEST_F(DataParallel, AGatheredResultServesALossThatIsNoMean) {
  const Tensor x = sample({5, 2, 8}, cf64);
  const Tensor y = sample({5, 4}, cf64);
  const auto gradients = [&](const Communicator& ranks) {
    const DistributedDataParallel net(net_with_norm(cf64), {.communicator = ranks, .sync_batch_norm = true});
    const Tensor error = nmse_loss(ranks.all_gather(net(ranks.shard(x))).flatten(), y.flatten());
    // Twice, as for a batch that is accumulated; and a penalty must count once, not once for each rank.
    const Tensor loss = log(error) + norm(net.parameters()[0]);
    loss.backward({}, true);
    loss.backward();
    Tensors all;
    for (const Tensor& parameter : net.parameters()) all.push_back(parameter.grad());
    return joined(all);
  };
  EXPECT_LT(relative_error(gradients(world), gradients(Communicator())), 1e-13);
}

TEST_F(DataParallel, AGradientPenaltyAloneEqualsThatOfOneProcess) {
  const Tensor batch = sample({5, 3}, cf64);
  const auto gradients = [&](const Communicator& ranks, bool checkpointed) {
    manual_seed(2);
    Sequential layers{Dense(3, 4, {.dtype = cf64}), CTanh(), Dense(4, 1, {.dtype = cf64})};
    layers.to(own_device);
    const DistributedDataParallel net(layers, {.communicator = ranks, .bucket_bytes = 1});
    const Tensor x = ranks.shard(batch).clone().requires_grad_();
    const Tensor y = checkpointed ? checkpoint(net, x) : net(x);
    const Tensor slope = grad(y.real().sum(), x, {.create_graph = true})[0];
    mse_loss(slope, zeros_like(slope)).backward();
    Tensors all;
    for (const Tensor& parameter : net.parameters()) all.push_back(parameter.grad());
    EXPECT_FALSE(all.back().defined()) << "the last bias has no bearing on the slope";
    all.pop_back();
    return joined(all);
  };
  const Tensor alone = gradients(Communicator(), false);
  for (const bool checkpointed : {false, true}) EXPECT_LT(relative_error(gradients(world, checkpointed), alone), 1e-13);
}

TEST_F(DataParallel, AnOverflowOnOneRankSkipsTheStepOnAll) {
  const Scale layer(here({1}, cf16));
  const DistributedDataParallel parallel(layer);
  SGD optimizer(layer.parameters(), {.lr = 0.5});
  GradScaler scaler({.init_scale = 96});
  for (const bool overflows : {true, false}) {
    optimizer.zero_grad();
    const Tensor x = here({overflows && rank == 1 ? 1.0 + 60000i : 1.0}, cf16);
    scaler.scale(sum(parallel(x).real())).backward();
    scaler.step(optimizer);
    scaler.update();
    EXPECT_EQ(scaler.get_scale(), 48);
    EXPECT_TRUE(holds(layer.weight, {overflows ? 1 : 0.5}));
  }
}

TEST_F(DataParallel, ParametersThatSomeOrAllRanksLeaveOut) {
  const Scale common(here({1}, f32));
  const Scale rare(here({1}, cf64));
  const Scale unused(here({1}, f32));
  const Scale fixed(here({1}, f32));
  fixed.weight.requires_grad_(false).freeze();
  const DistributedDataParallel parallel(Sequential{common, rare, unused, fixed}, {.bucket_bytes = 1});
  const Tensor x = here({Number(size)}, f32);
  parallel.run(1, [&] { return fixed(common(rank == 1 ? rare(x).real() : x)); }).backward();
  EXPECT_TRUE(holds(common.weight.grad(), {Number(size)}, 1e-6));
  EXPECT_TRUE(holds(rare.weight.grad(), {1}, 1e-6));
  EXPECT_FALSE(unused.weight.grad().defined());
  EXPECT_FALSE(fixed.weight.grad().defined());

  // One rank uses them all.
  DistributedDataParallel(Sequential{common, unused})
      .run(1, [&] { return common(rank == 1 ? unused(x) : x); })
      .backward();
  EXPECT_TRUE(holds(unused.weight.grad(), {1}, 1e-6));
}

TEST_F(DataParallel, CotangentsOfDifferentCallsOfOneShapeAreNotMixed) {
  const Tensor x = ones({4, 2}, f32, own_device).requires_grad_();
  const DistributedDataParallel wrapper(Abs(), {.sync_batch_norm = true});
  const auto parts_ways = [&](const auto& collective) {
    const std::array results{collective(), collective()};
    return throws<DistributedError>([&] { sum(results[rank % 2]).backward(); }, {"the same calls", "(call "});
  };
  EXPECT_TRUE(parts_ways([&] { return world.all_gather(x); }));
  EXPECT_TRUE(parts_ways([&] {
    Tensor inner;
    wrapper.run(4, [&] { return inner = batch_norm(x, {}, {}, {.training = true}); });
    return inner;
  }));
}

TEST_F(DataParallel, OneLossMayPassThroughSeveralCalls) {
  const Scale first(here({2}, f64));
  const Scale second(here({3}, f64));
  const DistributedDataParallel inner(first);
  const DistributedDataParallel outer(second);
  const Tensor batch = here({1, 2, 3, 4, 5}, f64);
  mean(outer(inner(inner(world.shard(batch))))).backward();
  EXPECT_TRUE(holds(first.weight.grad(), {2 * 2 * 3 * 3}, 1e-14));
  EXPECT_TRUE(holds(second.weight.grad(), {2 * 2 * 3}, 1e-14));
  const Tensor mixed = mean(inner(world.shard(batch))) + mean(inner(world.shard(batch.slice(0, 1))));
  EXPECT_TRUE(throws<GradientError>([&] { mixed.backward(); }, {"backward", "shards of [", "for each batch"}));
}

TEST_F(DataParallel, TheModuleItselfAndACloneStayApart) {
  const Scale layer(here({1}, f32));
  const DistributedDataParallel parallel(layer);
  const Tensor x = here({Number(rank)}, f32);
  const Tensor pending = parallel(x);
  layer(x).backward();
  EXPECT_TRUE(holds(layer.weight.grad(), {Number(rank)}));
  const DistributedDataParallel copy = clone(parallel);
  copy(x).backward();
  EXPECT_TRUE(holds(copy.parameters()[0].grad(), {(size - 1) / 2.0}, 1e-6));
  EXPECT_TRUE(holds(layer.weight.grad(), {Number(rank)}));
}

TEST_F(DataParallel, EachRankDropsOtherElementsAndTheGeneratorsStayInStep) {
  const Tensor masks = world.all_gather(DistributedDataParallel(Dropout(0.5))(ones({1, 64}, f32, own_device)));
  EXPECT_FALSE(equal(masks[0], masks[1]));
  EXPECT_TRUE(is_same_everywhere(sample({4}, f32)));
}

TEST_F(DataParallel, ModelsThatDifferGetAnErrorThatNamesTheParameter) {
  const bool odd = rank == size - 1;
  const std::string other = "rank " + std::to_string(size - 1);
  const auto refuses = [&](const Sequential& unusual, const std::vector<std::string>& phrases) {
    const Sequential usual{Dense(2, 3), Dense(3, 1)};
    return throws<DistributedError>([&] { DistributedDataParallel(odd ? unusual : usual, {}); }, phrases);
  };
  EXPECT_TRUE(refuses({Dense(2, 3), Dense(3, 2)}, {"'1.weight' is f32 [1, 3]", "rank 0", "f32 [2, 3]", other}));
  EXPECT_TRUE(refuses({Dense(2, 3, {.dtype = cf32}), Dense(3, 1)}, {"'0.weight' is f32", "but cf32"}));
  EXPECT_TRUE(refuses({Dense(2, 3, {.bias = false}), Dense(3, 1)}, {"rank 0 has '0.bias', but " + other}));
  EXPECT_TRUE(refuses({Dense(2, 3), Dense(3, 1), Dense(1, 1)}, {other + " has '2.weight'"}));

  const Scale frozen(make({Number(odd)}, f32));
  frozen.weight.freeze();
  EXPECT_TRUE(throws<DistributedError>([&] { DistributedDataParallel(frozen, {}); }, {"'weight'", "frozen"}));

  const Dense layer(2, 1);
  const DistributedDataParallel parallel(layer);
  layer.bias().requires_grad_(!odd);
  EXPECT_TRUE(throws<DistributedError>([&] { sum(parallel(ones({1, 2}))).backward(); }, {"backward", "'bias'"}));
  EXPECT_FALSE(layer.weight().grad().defined());
}

TEST_F(DataParallel, RefusesBadArguments) {
  const Dense layer(2, 1);
  EXPECT_TRUE(throws([&] { DistributedDataParallel(layer, {.bucket_bytes = 0}); }, {"bucket_bytes", "is 0"}));
  const DistributedDataParallel parallel(layer);
  EXPECT_TRUE(throws([&] { parallel(ones({})); }, {"DistributedDataParallel", "[N, ...]"}));
  EXPECT_TRUE(throws([&] { parallel.run(-1, [] { return Tensor(); }); }, {"samples", "is -1"}));
  EXPECT_TRUE(throws([&] { parallel.run(1, {}); }, {"function", "empty"}));
}

/// What training has led to.
struct Outcome {
  Tensor losses;
  Tensor parameters;
  /// The parameters and the buffers.
  Tensor state;
};

class Models : public OnRanks {
 protected:
  using Train = std::function<Outcome(DType, const Communicator&)>;

  template <class Trainer, class... Data>
  Train training(int steps, const Data&... data) const {
    return [=, this](DType dtype, const Communicator& ranks) {
      Trainer trainer(data..., {.dtype = dtype, .device = own_device, .steps = 20, .ranks = ranks});
      Tensors losses(steps);
      for (Tensor& loss : losses) loss = trainer.step();
      const Module* net = nullptr;
      if constexpr (requires { trainer.net(); }) {
        net = &trainer.net();
      } else {
        net = &trainer.model().net;
      }
      Tensors state;
      for (const auto& entry : net->state_dict()) state.push_back(entry.second);
      return Outcome{joined(losses), joined(net->parameters()), joined(state)};
    };
  }

  /// By default for two steps in double precision, of which Adam's first magnifies the rounding of a small gradient.
  void check(const Train& train, DType dtype = f64, double tolerance = 1e-10) const {
    const Outcome together = train(dtype, world);
    EXPECT_TRUE(is_same_everywhere(together.state));
    if (rank > 0) return;
    const Outcome alone = train(dtype, Communicator());
    EXPECT_LT(relative_error(together.losses, alone.losses), tolerance) << dtype;
    EXPECT_LT(relative_error(together.parameters, alone.parameters), tolerance) << dtype;
    EXPECT_LT(relative_error(together.state, alone.state), tolerance) << dtype;
  }
};

TEST_F(Models, Amplifier) {
  const models::Recording recording = models::simulate_amplifier_data().train;
  const Train train = training<models::AmplifierTrainer>(20, recording);
  check(train, cf32, rounding_of(cf32));
  // Adam magnifies the roundings of 16 bits, so the measure is what those do to one process.
  const double rounding = relative_error(train(cf16, {}).parameters, train(cf32, {}).parameters);
  EXPECT_LT(rounding, 0.05);
  check(train, cf16, rounding);
  // 9 windows, so that the second batch has one.
  check(training<models::AmplifierTrainer>(
      2, models::Recording{recording.input.slice(0, 0, 326), recording.output.slice(0, 0, 326)}));
}

// In the next three, two ranks have uneven shards, and a third has no sample.

TEST_F(Models, Darcy) {
  const models::DarcyFields fields{rand({5 - size, 16, 16}, f64), rand({5 - size, 16, 16}, f64)};
  check(training<models::DarcyTrainer>(2, fields));
}

TEST_F(Models, Digits) {
  const models::DigitClips clips{randn({5 - size, models::clip_samples + 2 * models::clip_margin}), arange(5 - size)};
  check(training<models::DigitTrainer>(2, clips));
}

TEST_F(Models, VqVae) {
  check(training<models::VqVaeTrainer>(2, randn({models::segment_samples + 333 * (4 - size)}), 8000));
}

TEST_F(Models, Denoise) {
  const models::Sounds sounds{randn({20000}), randn({2000}), ""};
  check(training<models::DenoiseTrainer>(2, models::DenoiseData{sounds, sounds, 8000}));
}

}  // namespace
}  // namespace argand::testing
