// The corners of PTX's instructions, with results that are worked out from their definitions.
#include <argand/tests/simulator/device/grid.hpp>
#include <argand/tests/simulator/ptx/errors.hpp>
#include <argand/tests/simulator/ptx/program.hpp>
#include <argand/tests/simulator/self_test/fixture.hpp>

#include <bit>
#include <cmath>

namespace argand::simulator {
namespace {

using Bits = std::uint64_t;

class Instructions : public SimulatorTest {
 protected:
  /// The code leaves its result in %d, in %r or in %p, and the others stay zero.
  Bits result_of(std::string_view code) {
    const ptx::Module module(fmt::format(R"(.entry test(.param .u64 out) {{
        .reg .pred %p; .reg .b16 %h<2>; .reg .b32 %r, %t; .reg .b64 %d, %u;
        mov.pred %p, 0; mov.b32 %r, 0; mov.b64 %d, 0;
        {};
        @%p mov.b32 %r, 1; cvt.u64.u32 %u, %r; or.b64 %d, %d, %u;
        ld.param.u64 %u, [out]; st.global.u64 [%u], %d; ret; }})",
                                         code));
    const ptx::Program program = ptx::assemble(module, "test");
    const cudaLaunchConfig_t config = {1, 1, 0, stream, nullptr, 0};
    enqueue(stream, [&] { EXPECT_EQ(run_grid(config, program, std::as_bytes(std::span(&out_, 1)), 0), std::nullopt); });
    return read(out_);
  }

  void expect_results(std::initializer_list<std::pair<const char*, Bits>> cases) {
    for (const auto& [code, expected] : cases) EXPECT_EQ(result_of(code), expected) << code;
  }

 private:
  Bits* out_ = on_device<Bits>(1);
};

TEST_F(Instructions, IntegerArithmetic) {
  expect_results({
      {"mul.hi.u64 %d, -1, -1", ~Bits{1}},
      {"mul.hi.s64 %d, -1, 5", ~Bits{0}},
      {"mul.hi.s32 %r, -2147483648, 4", 0xFFFF'FFFE},
      {"mul.wide.s32 %d, -3, 2147483647", -Bits{6442450941}},
      {"mul.wide.u32 %d, -1, 2", 0x1'FFFF'FFFE},
      {"mad.wide.s16 %r, -2, 3, 7", 1},
      {"div.s32 %r, -7, 2", 0xFFFF'FFFD},
      {"div.u32 %r, -7, -1", 0},
      {"div.s32 %r, -2147483648, -1", 0x8000'0000},
      {"rem.s64 %d, -7, 2", ~Bits{0}},
      {"min.u32 %r, -1, 1", 1},
      {"min.s32 %r, -1, 1", 0xFFFF'FFFF},
      {"abs.s64 %d, -5", 5},
      {"add.s16 %h0, 65535, 2; cvt.u32.u16 %r, %h0", 1},
      {"add.cc.u32 %t, -1, 1; addc.u32 %r, 5, 0", 6},
      {"sub.cc.u64 %u, 0, 1; subc.cc.u64 %u, 0, 0; subc.u64 %d, 5, 1", 3},
      {"mad.lo.cc.u32 %t, -1, 1, 1; madc.hi.u32 %r, -1, -1, 0", 0xFFFF'FFFF},
  });
}

TEST_F(Instructions, BitOperations) {
  expect_results({
      {"shl.b32 %r, 1, 32", 0},
      {"shr.u64 %d, -1, 64", 0},
      {"shr.s32 %r, -8, 40", 0xFFFF'FFFF},
      {"shr.u16 %h0, -1, 8; cvt.u32.u16 %r, %h0", 0xFF},
      {"clz.b64 %r, 0", 64},
      {"clz.b32 %r, 1", 31},
      {"popc.b64 %r, -2", 63},
      {"bfe.u32 %r, 0xABCD, 4, 8", 0xBC},
      {"bfe.s32 %r, 0xABCD, 4, 8", 0xFFFF'FFBC},
      {"bfe.u64 %d, -1, 60, 8", 0xF},
      {"bfi.b64 %d, 0xFFF, 1, 56, 12", 0xFF00'0000'0000'0001},
      {"prmt.b32 %r, 0x83828180, 0x07060504, 0xC861", 0x00FF'0681},
      {"shf.l.wrap.b32 %r, 0x80000000, 1, 33", 3},
      {"shf.r.wrap.b32 %r, 2, 1, 1", 0x8000'0001},
      {"mov.b64 %d, {1, 2}", 0x2'0000'0001},
      {"mov.b32 {_, %h1}, 0x12345678; cvt.u32.u16 %r, %h1", 0x1234},
      {"xor.pred %p, -1, 1", 0},
      {"@!%p mov.b32 %r, 9", 9},
  });
}

TEST_F(Instructions, FloatArithmetic) {
  expect_results({
      {"add.rn.f32 %r, 0f3F800000, 0f33C00000", 0x3F80'0001},
      {"add.rz.f32 %r, 0f3F800000, 0f33C00000", 0x3F80'0000},
      {"add.rp.f64 %d, 0d3FF0000000000000, 0d0000000000000001", 0x3FF0'0000'0000'0001},
      {"fma.rm.f32 %r, 0f00000001, 0f80000001, 0f3F800000", 0x3F7F'FFFF},
      // (1 + e)(1 - e) - 1 is -e^2 only if the product is not rounded.
      {"fma.rn.f32 %r, 0f3F800001, 0f3F7FFFFE, 0fBF800000", 0xA880'0000},
      {"sub.rn.f32 %r, 0f7F800000, 0f7F800000", 0x7FFF'FFFF},
      {"max.f32 %r, 0f7FC00000, 0fBF800000", 0xBF80'0000},
      {"min.f32 %r, 0f00000000, 0f80000000", 0x8000'0000},
      {"copysign.f32 %r, 0fBF800000, 0f40000000", 0xC000'0000},
      {"div.approx.f32 %r, 0f00000003, 0f00000002", 0x3FC0'0000},
      {"div.approx.f32 %r, 0f7F000000, 0f7F000000", 0},
      {"ex2.approx.f32 %r, 0fC3020000", 0x0008'0000},
      {"ex2.approx.ftz.f32 %r, 0fC3020000", 0},
      {"rcp.approx.ftz.f32 %r, 0f80000001", 0xFF80'0000},
      {"rcp.approx.ftz.f64 %d, 0d4008000000000001", 0x3FD5'5555'0000'0000},
      {"setp.ne.f32 %p, 0f7FC00000, 0f00000000", 0},
      {"setp.neu.f32 %p, 0f7FC00000, 0f00000000", 1},
      {"setp.geu.f64 %p, 0d0000000000000000, 0d3FF0000000000000", 0},
      {"setp.lt.s16 %p, 65535, 0", 1},
  });
}

TEST_F(Instructions, ApproximationsErrButStayWithinTheirBounds) {
  int inexact = 0;
  for (float x = 1.01F; x < 2; x += 0.03125F) {
    const auto units_off = [&](const char* opcode, double exact) {
      const auto bits = static_cast<unsigned>(result_of(fmt::format("{} %r, {}", opcode, std::bit_cast<unsigned>(x))));
      return std::abs(std::bit_cast<float>(bits) - exact) / std::ldexp(1, std::ilogb(exact) - 23);
    };
    const double power = units_off("ex2.approx.ftz.f32", std::exp2(static_cast<double>(x)));
    const double reciprocal = units_off("rcp.approx.ftz.f32", 1.0 / x);
    EXPECT_LE(power, 2);
    EXPECT_LE(reciprocal, 1);
    inexact += static_cast<int>(power > 0.5) + static_cast<int>(reciprocal > 0.5);
  }
  EXPECT_GT(inexact, 16);
}

TEST_F(Instructions, Conversions) {
  expect_results({
      {"mov.b64 %u, 0x1FFFFFFFE; cvt.s64.s32 %d, %u", ~Bits{1}},
      {"cvt.s32.s8 %r, 0x180", 0xFFFF'FF80},
      {"cvt.rn.f32.u64 %r, -1", 0x5F80'0000},
      {"cvt.rni.s32.f32 %r, 0f40200000", 2},
      {"cvt.rmi.f32.f32 %r, 0fBF000000", 0xBF80'0000},
      {"cvt.rzi.s32.f32 %r, 0f7F800000", 0x7FFF'FFFF},
      {"cvt.rzi.u32.f32 %r, 0fBF800000", 0},
      {"cvt.rzi.s32.f32 %r, 0f7FC00000", 0},
      {"cvt.rzi.s64.f32 %d, 0f7FC00000", Bits{1} << 63},
      {"cvt.sat.f32.f32 %r, 0f7FC00000", 0},
      {"cvt.rz.f32.f64 %r, 0d3FF000001FFFFFFF", 0x3F80'0000},
      {"cvt.f32.f16 %r, 0x8001", 0xB380'0000},
      {"cvt.f32.f16 %r, 0x7BFF", 0x477F'E000},
      {"cvt.f32.f16 %r, 0xFC00", 0xFF80'0000},
  });
  // Ties go to the even neighbour, among the subnormal numbers and at the edge of infinity too.
  const std::pair<float, Bits> halves[] = {{2049, 0x6800}, {2051, 0x6802}, {65519, 0x7BFF}, {65520, 0x7C00},
                                           {-1e9, 0xFC00}, {0x1p-25F, 0},  {0x3p-25F, 2},   {0x1.ffcp-15F, 0x0400}};
  for (const auto& [x, expected] : halves) {
    const auto code = fmt::format("cvt.rn.f16.f32 %h0, {}; cvt.u32.u16 %r, %h0", std::bit_cast<unsigned>(x));
    EXPECT_EQ(result_of(code), expected) << x;
  }
  EXPECT_EQ(result_of("cvt.rn.bf16.f32 %h0, 0f3F818000; cvt.u32.u16 %r, %h0"), 0x3F82);
}

TEST_F(Instructions, LoadsExtendAndAtomicsReturnTheOldValue) {
  const std::string start = "ld.param.u64 %u, [out]; st.global.v2.u32 [%u], {0x80, 7}; ";
  EXPECT_EQ(result_of(start + "ld.global.s8 %d, [%u]"), ~Bits{0x7F});
  EXPECT_EQ(result_of(start + "ld.u8 %d, [%u]"), 0x80);
  EXPECT_EQ(result_of(start + "atom.global.cas.b32 %r, [%u+4], 7, 9"), 7);
  EXPECT_EQ(result_of(start + "atom.cas.b32 %t, [%u+4], 7, 9; atom.cas.b32 %t, [%u+4], 7, 1; ld.u32 %r, [%u+4]"), 9);
  EXPECT_EQ(result_of(start + "red.global.add.u32 [%u], 3; ld.u32 %r, [%u]"), 0x83);
  EXPECT_EQ(result_of(start + "atom.max.s32 %t, [%u], -1; ld.u32 %r, [%u]"), 0x80);
}

TEST_F(Instructions, WhatIsNotUnderstoodIsRefused) {
  for (const char* code : {"add.sat.s32 %r, 1, 2", "add.f32 %r, %r, %r", "add.s32 %r, 1", "add.s32 %d, 1, 2",
                           "mov.u32 %r, %clock", "mov.f32 %r, 1.5", ".shared .b8 table[4]", "bra $nowhere",
                           "call vprintf", "bar.sync 1", "setp.eq.s32 %p|%p, 1, 2"}) {
    EXPECT_THROW(result_of(code), ptx::Unsupported) << code;
  }
}

}  // namespace
}  // namespace argand::simulator
