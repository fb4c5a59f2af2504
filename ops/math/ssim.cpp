// SSIM (Wang, Bovik, Sheikh and Simoncelli, 2004), in terms of the sum s and the difference d of the two images. With
// local means m and variances v, its two factors are
//
//   1 - 2 m(d)^2 / (m(s)^2 + m(d)^2 + 2 C1)   and   1 - 2 v(d) / (v(s) + v(d) + 2 C2).
//
// That takes four filtered maps where the usual form takes five. And what similar images lack of 1 comes from their
// difference itself, and not from large terms that cancel.
#include <argand/core/precision.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/conv.hpp>
#include <argand/ops/detail/distances.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/index.hpp>
#include <argand/ops/math/detail/losses.hpp>
#include <argand/ops/math/elementary.hpp>
#include <argand/ops/math/ssim.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/autocast.hpp>
#include <argand/tensor/creation.hpp>
#include <argand/tensor/impl.hpp>

#include <cmath>

namespace argand {

using namespace detail;

namespace {

constexpr std::string_view ssim_name = "ssim";

/// The separable window. As in scikit-image, a Gaussian one reaches 3.5 sigma whatever `win_size` says, which then sets
/// only the border that is left out and the number of samples.
class SSIMWindow {
 public:
  SSIMWindow(const SSIMOptions& options, const Shape& images, DType dtype, Device device) {
    if (options.gaussian_weights && !(options.sigma > 0 && options.sigma <= 1e6)) {
      fail(ssim_name, "sigma must be positive and at most 1e6, but is {}", options.sigma);
    }
    const int64_t natural_radius = options.gaussian_weights ? std::llround(3.5 * options.sigma) : 3;
    side_ = options.win_size.value_or(2 * natural_radius + 1);
    const int least = options.use_sample_covariance ? 3 : 1;
    if (side_ < least || side_ % 2 == 0)
      fail(ssim_name, "win_size must be odd and at least {}, but is {}", least, side_);
    if (images.size() < 2 || std::min(images[images.size() - 2], images.back()) < side_) {
      fail(ssim_name, "the images must be [..., H, W], with H and W at least win_size ({}), but have shape {}", side_,
           images);
    }
    radius_ = options.gaussian_weights ? natural_radius : side_ / 2;
    if (options.gaussian_weights) {
      const Tensor bell = exp(-0.5 * square(arange(-radius_, radius_ + 1, dtype, device) / options.sigma));
      taps_ = bell / sum(bell);
    } else {
      taps_ = full({side_}, 1 / static_cast<double>(side_), dtype, device);
    }
  }

  double sample_count() const { return static_cast<double>(side_ * side_); }

  /// Gives the weighted means of [N, 1, H, W] around each pixel outside the border.
  Tensor local_means(const Tensor& x) const {
    const ConvOptions unrounded{.accuracy = Accuracy::elementwise};
    const Tensor along_columns = conv2d(within_reach(x, 2), taps_.reshape({1, 1, -1, 1}), {}, unrounded);
    return conv2d(within_reach(along_columns, 3), taps_.reshape({1, 1, 1, -1}), {}, unrounded);
  }

 private:
  /// The entries that the taps read along one dimension. Beyond its ends it is mirrored, with the last entry repeated.
  Tensor within_reach(const Tensor& x, int dim) const {
    const int64_t size = x.size(dim);
    const int64_t excess = radius_ - side_ / 2;
    if (excess <= 0) return excess == 0 ? x : x.slice(dim, -excess, size + excess);
    const Tensor phase = remainder(arange(-excess, size + excess, i64, x.device()), 2 * size);
    return index_select(x, dim, minimum(phase, 2 * size - 1 - phase));
  }

  int64_t side_ = 0;
  int64_t radius_ = 0;
  Tensor taps_;
};

/// Real images [N, 1, H, W], each split into its mean and the rest. A variance is the same around any constant, and
/// around this one it does not cancel against an offset.
struct CentredImages {
  CentredImages(const Tensor& images, DType dtype) {
    const Tensor wide = images.to(with_domain(dtype, is_complex(images.dtype())));
    const Tensor planes = (is_complex(wide.dtype()) ? wide_modulus(ssim_name, wide) : wide)
                              .reshape({-1, 1, images.size(-2), images.size(-1)});
    offset = mean(planes.detach(), {2, 3}, {.keepdim = true});
    rest = planes - offset;
  }

  Tensor offset;
  Tensor rest;
};

/// The local statistics of offset + rest, in units of the data's range.
struct LocalMoments {
  LocalMoments(const SSIMWindow& window, const Tensor& offset, const Tensor& rest, double data_range) {
    const Tensor scaled = rest / data_range;
    const Tensor centre = window.local_means(scaled);
    squared_mean = square(centre + offset / data_range);
    variance = window.local_means(square(scaled)) - square(centre);
  }

  Tensor squared_mean;
  Tensor variance;
};

}  // namespace

Tensor ssim(const Tensor& input, const Tensor& target, double data_range, const SSIMOptions& options) {
  require_same_shape(ssim_name, input, target);
  require_same_device(ssim_name, view_of(input), view_of(target));
  if (!(data_range > 0 && std::isfinite(data_range))) {
    fail(ssim_name, "data_range must be positive and finite, but is {}", data_range);
  }
  if (!(options.K1 >= 0 && options.K2 >= 0 && std::isfinite(options.K1 + options.K2))) {
    fail(ssim_name, "K1 and K2 must be finite and not negative, but are {} and {}", options.K1, options.K2);
  }
  const NoAutocast in_full_precision;
  const DType dtype = real_dtype(promote_types(f32, promote_types(input.dtype(), target.dtype())));
  const SSIMWindow window(options, input.shape(), dtype, input.device());
  const CentredImages x(input, dtype);
  const CentredImages y(target, dtype);
  const LocalMoments s(window, x.offset + y.offset, x.rest + y.rest, data_range);
  const LocalMoments d(window, x.offset - y.offset, x.rest - y.rest, data_range);

  const auto factor = [](const Tensor& of_sum, const Tensor& of_difference, double constant) {
    return 1 - of_difference / (0.5 * (of_sum + of_difference) + constant);
  };
  // Dividing the constant by the sample covariance's correction does what multiplying the variances would.
  const double share = options.use_sample_covariance ? 1 - 1 / window.sample_count() : 1;
  const Tensor map = factor(s.squared_mean, d.squared_mean, options.K1 * options.K1) *
                     factor(s.variance, d.variance, options.K2 * options.K2 * share);
  const Shape batch = erased(erased(input.shape(), input.dim() - 1), input.dim() - 2);
  return reduce_losses(mean(map, {1, 2, 3}).reshape(batch), options.reduction);
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(SSIMOptions& o) {
  return {{"win_size", o.win_size},
          {"gaussian_weights", o.gaussian_weights},
          {"sigma", o.sigma},
          {"use_sample_covariance", o.use_sample_covariance},
          {"K1", o.K1},
          {"K2", o.K2},
          {"reduction", o.reduction}};
}

void list_ssim(Table& table) {
  table.add("ssim", ssim, {"input", "target", "data_range"})
      .summarize("The structural similarity of images [..., H, W] or of their moduli, as scikit-image defines it.");
}

}  // namespace argand::table
