// Random numbers have no inputs to round, so their reference stands beside the table.
#include <argand/kernels/dispatch.hpp>
#include <argand/tests/conformance/runner.hpp>
#include <argand/tests/support/guarded_memory.hpp>
#include <argand/tests/support/testing.hpp>

#include <numbers>

namespace argand::testing {
namespace {

using Words = std::array<std::uint32_t, 4>;

Words philox(Words counter, std::array<std::uint32_t, 2> key) {
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = counter[0] * 0xD2511F53ULL;
    const std::uint64_t second = counter[2] * 0xCD9E8D57ULL;
    counter = {static_cast<std::uint32_t>(second >> 32) ^ counter[1] ^ key[0], static_cast<std::uint32_t>(second),
               static_cast<std::uint32_t>(first >> 32) ^ counter[3] ^ key[1], static_cast<std::uint32_t>(first)};
    key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
  }
  return counter;
}

constexpr std::uint64_t seed = 0x500000007;

double uniform_at(std::uint32_t position, std::uint32_t stream, int digits) {
  const bool wide = digits > 32;
  const Words words = philox({position / (wide ? 2 : 4), 0, stream, 0}, {7, 5});
  const std::size_t first = wide ? 2 * (position % 2) : position % 4;
  const std::uint64_t bits = std::uint64_t{words[first]} << 32 | (wide ? words[first + 1] : 0);
  return std::ldexp(static_cast<double>(bits >> (64 - digits)), -digits);
}

std::vector<double> parts_of(const Tensor& x) {
  return (is_complex(x.dtype()) ? view_as_real(x) : x).to_vector<double>();
}

TEST(Random, TheReferenceGivesThePublishedPhiloxAnswer) {
  EXPECT_EQ(philox({0, 0, 0, 0}, {0, 0}), (Words{0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8}));
}

void check_draws(DType dtype) {
  const int digits = std::array{11, 8, 24, 53}[static_cast<int>(real_dtype(dtype))];
  const int wide_digits = std::max(digits, 24);
  const Generator generator(seed);
  const std::vector<double> uniform = parts_of(rand({7, 1301}, dtype, device(), generator));
  const std::vector<double> normal = parts_of(randn({7, 1301}, dtype, device(), generator));
  for (std::uint32_t i = 0; i < uniform.size(); ++i) {
    ASSERT_EQ(uniform[i], uniform_at(i, 0, digits)) << dtype << " " << i;
    const double radius =
        std::sqrt((is_complex(dtype) ? -1 : -2) * std::log(1 - uniform_at(i - i % 2, 1, wide_digits)));
    const double angle = 2 * std::numbers::pi * uniform_at(i - i % 2 + 1, 1, wide_digits);
    const double exact = radius * (i % 2 == 0 ? std::cos(angle) : std::sin(angle));
    ASSERT_NEAR(normal[i], exact, std::ldexp(std::abs(exact), -digits) + std::ldexp(16 * (radius + 1), -wide_digits))
        << dtype << " " << i;
  }
}

TEST(Random, IntegersAreTheWordsModuloTheRange) {
  const std::vector<int64_t> drawn = randint(-3, 1000, {77}, device(), Generator(seed)).to_vector<int64_t>();
  for (std::uint32_t i = 0; i < drawn.size(); ++i) {
    const Words words = philox({i / 2, 0, 0, 0}, {7, 5});
    const std::uint64_t word = std::uint64_t{words[i % 2 * 2]} << 32 | words[i % 2 * 2 + 1];
    EXPECT_EQ(drawn[i], static_cast<int64_t>(word % 1003) - 3) << i;
  }
}

conformance::CountedCheck draws;

TEST(Random, DependsOnlyOnTheSeedTheStreamAndThePosition) {
  const GuardedMemory guarded;
  kernels::DispatchScope scope;
  for (const int threads : {1, 3}) {
    const ThreadCount count(threads);
    for_each_simd_target([] { std::ranges::for_each(floating_dtypes, check_draws); });
  }
  conformance::reached_implementations().insert(scope.ran().begin(), scope.ran().end());
  draws.done();
}

}  // namespace
}  // namespace argand::testing
