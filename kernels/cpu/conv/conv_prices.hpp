#pragma once

#include <argand/kernels/conv.hpp>

// The prices from which the CPU chooses a convolution's implementation, in cycles for each unit of work. A cost is a
// sum of counts times these prices: conv_cost.cpp and fourier/tile_cost.cpp do the counting.
//
// `./dev fit-prices` fits the table at the end to measured times, and can rewrite it. The present prices are from an
// Ice Lake core pair, with AVX-512 and with AVX2, but those of the implicit GEMM are from a Zen 3 core. The
// depthwise kernel has those of the direct one, but estimates for its call, activations and weights, since it
// neither splits operands into planes nor expands the weight.
namespace argand::kernels::cpu {

/// A price for each operand that a problem may compute.
struct ByPass {
  double of(const ConvProblem& problem) const {
    if (problem.computed == ConvOperand::output) return output;
    return problem.computed == ConvOperand::input ? input : weight;
  }

  double output;
  double input;
  double weight;
};

/// The prices of a kernel that sums directly.
struct SumPrices {
  ByPass call;
  /// A multiply-add of vectors that have up to 32 bytes, and one of vectors that have 64.
  ByPass multiply_add;
  ByPass wide_multiply_add;
  /// A tap's value of one channel at one position.
  ByPass patch_element;
  ByPass activation_element;
  ByPass weight_element;
  /// A line of taps at one position.
  ByPass patch_line;
  /// The start of an output row, for each multiply-add at one of its positions.
  ByPass row_start;
  /// A tap on one row of the output, with its edges.
  ByPass row_tap;
};

/// The prices of the implicit GEMM. It cuts the channels that it writes into panels of a few vectors.
struct ImplicitPrices {
  ByPass call;
  /// The set-up of one phase of the stride.
  ByPass phase;
  ByPass multiply_add;
  ByPass wide_multiply_add;
  /// A run of evenly spaced terms, for one panel.
  ByPass run;
  /// A position, for one panel.
  ByPass position;
  ByPass row_start;
  /// A real number of the activations, where those have to be copied.
  ByPass activation_number;
  ByPass weight_number;
};

/// The prices of Fourier tiles. TileWork, in fourier/tile_cost.hpp, says what most of them count.
struct TilePrices {
  friend bool operator==(const TilePrices&, const TilePrices&) = default;

  double call;
  /// A point at which the threads wait for each other.
  double barrier;
  double multiply_add;
  double narrow_multiply_add;
  double product_point;
  double register_tile;
  double butterfly_point;
  double long_line_point;
  double pass;
  double tile;
  double staged_point;
  double gathered_element;
  double activation_byte;
  double weight_byte;
  double spilled_byte;
  double memory_byte;
  double scratch_byte;
};

struct ConvPrices {
  SumPrices direct;
  SumPrices depthwise;
  SumPrices im2col;
  /// The time of oneDNN's weight gradient follows no such model, so that column is not used.
  SumPrices doubled;
  /// An element of the activations that has to be staged for oneDNN.
  double staged_element;
  /// A multiply-add of f32 vectors at the processor's peak rate, and the same products in bf16 on its matrix unit.
  double peak_multiply_add;
  double bf16_multiply_add;
  ImplicitPrices implicit;
  TilePrices tiles;
};

/// Only the benchmark's worker changes it, while no kernel runs. A change of `tiles` needs `forget_tile_plans`.
inline constinit ConvPrices conv_prices = {
    .direct =
        {
            .call = {22'000, 22'000, 22'000},
            .multiply_add = {0.53, 0.52, 0.58},
            .wide_multiply_add = {0.79, 0.77, 0.91},
            .patch_element = {0.15, 0.19, 0.01},
            .activation_element = {1.5, 2.2, 1.2},
            .weight_element = {30, 42, 63},
            .patch_line = {0.7, 0, 1},
            .row_start = {2, 0.7, 2.6},
            .row_tap = {1, 3, 1},
        },
    .depthwise =
        {
            .call = {2000, 2000, 2000},
            .multiply_add = {0.53, 0.52, 0.58},
            .wide_multiply_add = {0.79, 0.77, 0.91},
            .patch_element = {0.15, 0.19, 0.01},
            .activation_element = {0.9, 0.9, 0.9},
            .weight_element = {3, 3, 3},
            .patch_line = {0.7, 0, 1},
            .row_start = {2, 0.7, 2.6},
            .row_tap = {1, 3, 1},
        },
    .im2col =
        {
            .call = {22'000, 22'000, 22'000},
            .multiply_add = {0.59, 0.48, 0.6},
            .wide_multiply_add = {0.59, 0.48, 0.6},
            .patch_element = {0.58, 0.95, 0},
            .activation_element = {1, 1.9, 0.94},
            .weight_element = {3.8, 12, 8.4},
            .patch_line = {0, 0, 2.4},
            .row_start = {0.09, 0.1, 0},
            .row_tap = {300, 270, 310},
        },
    .doubled =
        {
            .call = {32'000, 32'000, 0},
            .multiply_add = {0.5, 0.47, 0},
            .wide_multiply_add = {0.55, 0.66, 0},
            .patch_element = {0.66, 0.24, 0},
            .activation_element = {0.44, 0.77, 0},
            .weight_element = {24, 23, 0},
            .patch_line = {1.6, 0.6, 0},
            .row_start = {0, 0.16, 0},
            .row_tap = {3, 0, 0},
        },
    .staged_element = 1,
    .peak_multiply_add = 0.47,
    .bf16_multiply_add = 0.03,
    .implicit =
        {
            .call = {22'000, 22'000, 22'000},
            .phase = {3000, 3000, 3000},
            .multiply_add = {0.49, 0.49, 0.539},
            .wide_multiply_add = {0.55, 0.55, 0.605},
            .run = {0.8, 0.8, 0.6},
            .position = {20, 20, 13},
            .row_start = {100, 100, 430},
            .activation_number = {0.5, 0.5, 0.2},
            .weight_number = {2.4, 2.4, 1.8},
        },
    .tiles =
        {
            .call = 10'000,
            .barrier = 8000,
            .multiply_add = 0.65,
            .narrow_multiply_add = 1,
            .product_point = 4,
            .register_tile = 30,
            .butterfly_point = 10,
            .long_line_point = 9,
            .pass = 60,
            .tile = 400,
            .staged_point = 10,
            .gathered_element = 4,
            .activation_byte = 0.13,
            .weight_byte = 0.02,
            .spilled_byte = 0.13,
            .memory_byte = 0.2,
            .scratch_byte = 0.015,
        },
};

}  // namespace argand::kernels::cpu
