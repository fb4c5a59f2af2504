#include <argand/kernels/cuda/support/axes.hpp>
#include <argand/tests/support/testing.hpp>

#include <random>

namespace argand::testing {
namespace {

using kernels::cuda::Divider;

TEST(Divider, IsExactForEverySizeOfDividendAndDivisor) {
  __extension__ using Wide = unsigned __int128;
  std::mt19937_64 engine(1);
  for (int trial = 0; trial < 20'000; ++trial) {
    const auto divisor = static_cast<int64_t>(std::max<std::uint64_t>(engine() >> (1 + trial % 63), 1));
    const Divider by(divisor);
    const auto multiple = static_cast<int64_t>(engine() >> (1 + trial % 59)) / divisor * divisor;
    for (const int64_t dividend : {multiple, std::max<int64_t>(multiple - 1, 0), INT64_MAX}) {
      const auto high = static_cast<std::uint64_t>(Wide{by.multiplier} * dividend >> 64);
      ASSERT_EQ((high + dividend) >> by.shift, dividend / divisor) << dividend << " / " << divisor;
    }
  }
}

}  // namespace
}  // namespace argand::testing
