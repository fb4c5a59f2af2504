#pragma once

#include <argand/kernels/conv.hpp>

#include <array>
#include <memory>
#include <string>

// The adapter for oneDNN 2.6 and 3.x, whose headers appear nowhere else.
namespace argand::kernels::cpu::onednn {

std::string version();

/// Whether this CPU multiplies bf16 in hardware.
bool has_native_bf16();
/// Whether oneDNN runs its AVX-512 kernels. `ONEDNN_MAX_CPU_ISA` may forbid them on a processor that has them.
bool uses_avx512();

/// A real convolution on dense channels-last activations and a row-major weight. The result is f32.
struct ConvShape {
  Shape input;
  Shape weight;
  Shape output;
  std::array<ConvAxis, 3> axes;
  int64_t groups;
  ConvOperand computed;
  /// Of the two operands that are read: f32, or bf16 where that is native.
  DType dtype;
  int threads;
};

/// c = a b + bias on real [batch, rows, columns] matrices. `c` is row-major; it and the bias are f32.
struct GemmShape {
  Shape a;
  Shape a_strides;
  Shape b;
  Shape b_strides;
  DType dtype;
  bool has_bias;
  int threads;
};

/// A compiled primitive, which several threads may run at once.
class Plan {
 public:
  virtual ~Plan() = default;
  virtual int64_t workspace_bytes() const = 0;
  /// Whether it runs the batch-reduce GEMM kernels, which were written for channels-last data.
  virtual bool is_brgemm() const = 0;
  /// The operands are (input, weight, output) or (a, b, c).
  virtual void run(void* first, void* second, void* third, void* bias) const = 0;
};

// Cached. Null if oneDNN refuses the shape or has only its slow reference loops for it.
std::shared_ptr<const Plan> plan(const ConvShape& shape);
std::shared_ptr<const Plan> plan(const GemmShape& shape);

}  // namespace argand::kernels::cpu::onednn
