#pragma once

#include <argand/ops/reduction.hpp>
#include <argand/tensor/tensor.hpp>

// These functions pool x [N, C, ...] or [C, ...] over its spatial dimensions. The result keeps the input's precision
// and memory order.
namespace argand {

struct AvgPoolOptions {
  detail::ByName by_name{};
  /// The default stride is the kernel size.
  Dims stride{};
  /// The padding is added at each end, and may be at most half the kernel size.
  Dims padding = 0;
  /// Whether to round the output's size up, which keeps a last, partial window.
  bool ceil_mode = false;
  /// Whether the padding counts in the divisor of the mean.
  bool count_include_pad = true;
};

// Average pooling returns the mean of each window.
Tensor avg_pool1d(const Tensor& x, const Dims& kernel_size, const AvgPoolOptions& options = {});
Tensor avg_pool2d(const Tensor& x, const Dims& kernel_size, const AvgPoolOptions& options = {});
Tensor avg_pool3d(const Tensor& x, const Dims& kernel_size, const AvgPoolOptions& options = {});

// Adaptive pooling chooses its windows so that the result has the spatial sizes `output_size`.
Tensor adaptive_avg_pool1d(const Tensor& x, const Dims& output_size);
Tensor adaptive_avg_pool2d(const Tensor& x, const Dims& output_size);
Tensor adaptive_avg_pool3d(const Tensor& x, const Dims& output_size);

// Max pooling returns the largest element of each window. Of complex values it returns the one of largest modulus,
// exactly. NaN wins, and the first wins a tie.

struct MaxPoolOptions {
  detail::ByName by_name{};
  /// The default stride is the kernel size.
  Dims stride{};
  /// The padding is added at each end, and may be at most half the kernel size.
  Dims padding = 0;
  Dims dilation = 1;
  bool ceil_mode = false;
  /// If true, the real and the imaginary parts are pooled separately, and not by modulus.
  bool part_by_part = false;
};

Tensor max_pool1d(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options = {});
Tensor max_pool2d(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options = {});
Tensor max_pool3d(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options = {});

// These also return i64 indices, which give each value's row-major position within the spatial dimensions of its sample
// and channel.
ValuesAndIndices max_pool1d_with_indices(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options = {});
ValuesAndIndices max_pool2d_with_indices(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options = {});
ValuesAndIndices max_pool3d_with_indices(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options = {});

struct AdaptiveMaxPoolOptions {
  detail::ByName by_name{};
  bool part_by_part = false;
};

Tensor adaptive_max_pool1d(const Tensor& x, const Dims& output_size, const AdaptiveMaxPoolOptions& options = {});
Tensor adaptive_max_pool2d(const Tensor& x, const Dims& output_size, const AdaptiveMaxPoolOptions& options = {});
Tensor adaptive_max_pool3d(const Tensor& x, const Dims& output_size, const AdaptiveMaxPoolOptions& options = {});

// Unpooling puts each value at its index in a tensor of zeros. Where indices repeat, the last value wins and gets the
// gradient. An index out of range throws: at once on the CPU, and at the next read or `synchronize` on a GPU.

struct MaxUnpoolOptions {
  detail::ByName by_name{};
  /// The default stride is the kernel size.
  Dims stride{};
  Dims padding = 0;
  /// The spatial sizes, or the whole shape, of the tensor that was pooled. The default is the sizes that the windows
  /// cover exactly.
  Dims output_size{};
};

Tensor max_unpool1d(const Tensor& x, const Tensor& indices, const Dims& kernel_size,
                    const MaxUnpoolOptions& options = {});
Tensor max_unpool2d(const Tensor& x, const Tensor& indices, const Dims& kernel_size,
                    const MaxUnpoolOptions& options = {});
Tensor max_unpool3d(const Tensor& x, const Tensor& indices, const Dims& kernel_size,
                    const MaxUnpoolOptions& options = {});

// Lp pooling is (sum of x^p)^(1 / p) for a positive `norm_type` p, and the largest modulus for infinity. Complex values
// enter by their moduli, so the result is real; real ones keep their sign, as in PyTorch. It overflows only if the
// result does.

struct LPPoolOptions {
  detail::ByName by_name{};
  /// The default stride is the kernel size.
  Dims stride{};
  bool ceil_mode = false;
};

Tensor lp_pool1d(const Tensor& x, double norm_type, const Dims& kernel_size, const LPPoolOptions& options = {});
Tensor lp_pool2d(const Tensor& x, double norm_type, const Dims& kernel_size, const LPPoolOptions& options = {});
Tensor lp_pool3d(const Tensor& x, double norm_type, const Dims& kernel_size, const LPPoolOptions& options = {});

}  // namespace argand
