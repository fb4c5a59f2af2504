#include <argand/distributed/launch.hpp>
#include <argand/distributed/world.hpp>
#include <argand/tests/distributed/ranks.hpp>

namespace argand::testing {
namespace {

class Collectives : public OnRanks {
 protected:
  ~Collectives() override { detail::World::of(world)->piece_bytes = usual_piece_bytes_; }

  /// Small whole numbers, so that sums are exact in every dtype.
  Tensor values_of(int owner, DType dtype) const {
    const Tensor numbers = randint(-20, 20, {3, 37, 2}, {}, Generator(owner)).to(f64);
    return (is_complex(dtype) ? view_as_complex(numbers) : numbers.select(2, 0)).to(dtype).contiguous().to(own_device);
  }

  void check_every_dtype() const {
    for (const DType dtype : {f16, bf16, f32, f64, cf16, cbf16, cf32, cf64, i32, i64}) {
      SCOPED_TRACE(dtype);
      std::vector<Tensor> all(size);
      for (int owner = 0; owner < size; ++owner) all[owner] = values_of(owner, dtype);
      const Tensor total = sum(stack(all), 0).to(dtype);
      // The ranks need not store a tensor alike.
      const auto own = [&] {
        return rank == 1 ? all[1].transpose(0, 1).contiguous().transpose(0, 1) : all[rank].clone();
      };

      Tensor x = own();
      world.all_reduce(x);
      EXPECT_TRUE(equal(x, total));
      for (const int root : {0, 1}) {
        x = own();
        world.broadcast(x, root);
        EXPECT_TRUE(equal(x, all[root]));
      }
      EXPECT_TRUE(equal(world.all_gather(own()), cat(all)));
      if (!is_floating(dtype)) continue;
      x = own();
      world.all_reduce(x, ReduceOp::mean);
      EXPECT_TRUE(equal(x, total / size));
    }
  }

 private:
  int64_t usual_piece_bytes_ = detail::World::of(world)->piece_bytes;
};

TEST_F(Collectives, WorkInEveryDtype) { check_every_dtype(); }

TEST_F(Collectives, CutLargeMessagesIntoPieces) {
  detail::World::of(world)->piece_bytes = 104;
  check_every_dtype();
}

TEST_F(Collectives, Add16BitNumbersIn32Bits) {
  const Tensor large = here({60000.0 - 60000i}, cf16);
  world.all_reduce(large, ReduceOp::mean);
  EXPECT_TRUE(holds(large, {60000.0 - 60000i}));
  // With three ranks, each 1 alone would be rounded away, whichever rank has the 256.
  Numbers values(size, 1);
  values[rank] = 256;
  const Tensor small = here(values, bf16);
  world.all_reduce(small);
  EXPECT_TRUE(holds(small, Numbers(size, size == 2 ? 256 : 255 + size)));
}

TEST_F(Collectives, TakeViewsScalarsMasksAndEmptyTensors) {
  const Tensor z = here({1.0 + 1i, 1.0 + 1i, 1.0 + 1i}, cf32);
  world.all_reduce(z.imag().slice(0, 0, 3, 2));
  world.all_reduce(z[1]);
  EXPECT_TRUE(holds(z, {Number(1, size), Number(size, size), Number(1, size)}));
  const Tensor mask = arange(3, i64, own_device) == rank;
  world.broadcast(mask, 1);
  EXPECT_EQ(mask.to_vector<bool>(), (std::vector{false, true, false}));
  const Tensor nothing = zeros({0, 2}, cf16, own_device);
  world.all_reduce(nothing);
  world.broadcast(nothing);
  EXPECT_EQ(world.all_gather(nothing).shape(), (Shape{0, 2}));
}

TEST_F(Collectives, CountAsWrites) {
  const Tensor weight = ones({2}, f32, own_device).requires_grad_();
  const Tensor x = ones({2}, f32, own_device);
  const Tensor loss = sum(weight * x);
  world.all_reduce(x);
  EXPECT_TRUE(throws<GradientError>([&] { loss.backward(); }, {"overwritten"}));
}

TEST_F(Collectives, ShardsCoverTheBatch) {
  for (const int64_t rows : {0, 1, 7, 12}) {
    const Tensor batch = arange(rows, i64, own_device);
    EXPECT_EQ(world.shard(batch).size(0), rows / size + (rank < rows % size ? 1 : 0));
    EXPECT_TRUE(equal(world.all_gather(world.shard(batch)), batch));
  }
}

TEST_F(Collectives, AGatheredShardGetsTheGradientsOfAllRanks) {
  const Tensor shard = zeros({rank}, cf16, own_device).requires_grad_();
  const Tensor all = world.all_gather(shard);
  all.backward(arange(all.numel(), f32, own_device) * Number(rank + 1, 1));
  const Tensor rows = arange(rank, f32) + rank * (rank - 1) / 2;
  EXPECT_TRUE(equal(shard.grad(), (rows * Number(size * (size + 1) / 2.0, size)).to(cf16)));
  // A simulated GPU runs its share of a collective only when the host waits, and rank 0 has had no element to wait for.
  synchronize(own_device);
  // It saves nothing that a pass would free.
  shard.set_grad({});
  all.backward(ones_like(all));
  EXPECT_TRUE(holds(shard.grad(), Numbers(rank, size)));
}

TEST_F(Collectives, RanksThatDisagreeAllGetAnErrorAndCanGoOn) {
  const bool odd = rank == 1;
  const Tensor x = ones({4}, cf32, own_device);
  EXPECT_TRUE(throws<DistributedError>([&] { world.all_reduce(odd ? x.slice(0, 1) : x); },
                                       {"rank 0 is at `all_reduce (sum) of cf32 [4]", "rank 1 at", "cf32 [3]"}));
  EXPECT_TRUE(throws<DistributedError>([&] { world.all_reduce(odd ? x.real() : x); }, {"of cf32 [4]", "of f32 [4]"}));
  EXPECT_TRUE(throws<DistributedError>([&] { world.broadcast(x, odd ? 1 : 0); }, {"from rank 0", "from rank 1"}));
  EXPECT_TRUE(throws<DistributedError>([&] { odd ? world.barrier() : world.all_reduce(x); }, {"rank 1 at `barrier`"}));
  EXPECT_TRUE(throws<DistributedError>([&] { world.all_gather(odd ? x.reshape({2, 2}) : x); }, {"rows [2]"}));
  world.all_reduce(x);
  EXPECT_TRUE(holds(x, Numbers(4, size)));
}

TEST_F(Collectives, RefuseBadArgumentsInOneProcessToo) {
  for (const Communicator& ranks : {world, Communicator()}) {
    EXPECT_TRUE(throws([&] { ranks.broadcast(ones({1}), 7); }, {"broadcast", "root", "is 7"}));
    EXPECT_TRUE(throws([&] { ranks.all_reduce(Tensor()); }, {"all_reduce", "undefined"}));
    EXPECT_TRUE(throws([&] { ranks.all_reduce(ones({1}).expand({3})); }, {"all_reduce", "share memory"}));
    EXPECT_TRUE(throws([&] { ranks.broadcast(ones({1}).freeze()); }, {"broadcast", "frozen"}));
    EXPECT_TRUE(throws([&] { ranks.shard(ones({})); }, {"shard", "[N, ...]"}));
    EXPECT_TRUE(throws<TypeError>([&] { ranks.all_reduce(ones({1}, boolean)); }, {"all_reduce", "to(i64)"}));
    EXPECT_TRUE(throws<TypeError>([&] { ranks.all_reduce(arange(2), ReduceOp::mean); }, {"all_reduce", "i64"}));
    EXPECT_TRUE(throws<GradientError>([&] { ranks.all_reduce(ones({1}).requires_grad_()); }, {"NoGrad"}));
  }
}

// It takes 4 GiB for each rank, so it runs only with --gtest_also_run_disabled_tests.
TEST_F(Collectives, DISABLED_CarryMoreElementsThanMpiCanCount) {
  constexpr int64_t count = (int64_t{1} << 31) + 5;
  const Tensor x = full({count}, rank + 1, f16, own_device);
  const auto holds_only = [&](double value) {
    return min(x).item<double>() == value && max(x).item<double>() == value;
  };
  world.all_reduce(x);
  EXPECT_TRUE(holds_only(size * (size + 1) / 2.0));
  x.fill_(rank);
  world.broadcast(x, 1);
  EXPECT_TRUE(holds_only(1));
}

TEST(Cores, AreDividedAmongTheRanksThatMayRunOnThem) {
  const auto threads = [](const std::vector<detail::Cores>& machine) {
    return detail::fair_threads(machine[0], machine);
  };
  EXPECT_EQ(threads({0xff, 0xff}), 4);
  EXPECT_EQ(threads({0x3f, 0x3f, 0x3f}), 2);
  EXPECT_EQ(threads({0x0f, 0xf0}), 4);
  EXPECT_EQ(threads({0x0f, 0xf0, 0x0f, 0xf0}), 2);
  EXPECT_EQ(threads({0x3, 0x3, 0x3}), 1);
}

}  // namespace
}  // namespace argand::testing
