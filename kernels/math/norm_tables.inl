// These are the steps of kernels/norm.hpp that make tables from sums, on plain numbers. Include this file after
// norm_passes.inl.
//
// A covariance has the eigendecomposition Q diag(variances) Q^T. The whitener is diag(variances + eps)^(-1/2) Q^T, and
// the rotation Q back goes into the gain. Unlike the closed form of V^(-1/2), this never subtracts two large products
// to get the component along the major axis, however correlated the parts are.

/// The eigendecomposition of a symmetric 2x2 matrix that has no negative eigenvalue.
template <class T>
struct PrincipalAxes {
  ARGAND_LANE PrincipalAxes(T rr, T ri, T ii) {
    const T half = (rr - ii) / 2;
    const T radius = modulus(Complex<T>{half, ri});
    major = rr / 2 + ii / 2 + radius;
    // This is the determinant over the major variance. eps is added later, since a large variance would swallow it.
    minor = larger_of(rr * (ii / major) - ri * (ri / major), T(0));
    axis =
        radius == 0 ? Complex<T>{1, 0} : sgn(half >= 0 ? Complex<T>{half + radius, ri} : Complex<T>{ri, radius - half});
  }

  T major, minor;
  /// The direction of the major variance.
  Complex<T> axis;
};

/// Makes the tables in independent items of work. Item i handles set i and channel i, where those exist.
template <class T, class Z>
class NormTables {
 public:
  explicit NormTables(const NormProblem& problem)
      : sets_(problem.sets()),
        channels_(problem.channels()),
        lines_per_set_(problem.lines_per_set),
        spread_(problem.spread),
        lines_are_channels_(problem.layout != NormLayout::features),
        has_matrix_weight_(problem.has_matrix_weight),
        set_size_(static_cast<T>(problem.set_size)),
        eps_(static_cast<T>(problem.eps)),
        root_eps_(static_cast<T>(std::sqrt(problem.eps))),
        momentum_(static_cast<T>(problem.momentum)),
        kept_(static_cast<T>(1 - problem.momentum)),
        pivots_(numbers(problem.pivots)),
        moments_(numbers(problem.moments)),
        frames_(numbers(problem.frames)),
        affines_(numbers(problem.affines)),
        gradient_sums_(numbers(problem.gradient_sums)),
        channel_sums_(numbers(problem.channel_sums)),
        slopes_(numbers(problem.slopes)),
        weight_(numbers(problem.weight)),
        weight_gradient_(numbers(problem.weight_gradient)),
        bias_(numbers(problem.bias)),
        bias_gradient_(numbers(problem.bias_gradient)),
        running_mean_(numbers(problem.running_mean)),
        running_var_(numbers(problem.running_var)) {}

  constexpr int64_t items() const { return sets_ > channels_ ? sets_ : channels_; }

  template <NormStep Step>
  ARGAND_LANE void make(int64_t item) const {
    if constexpr (Step == NormStep::scales) make_scales(item);
    if constexpr (Step == NormStep::frames) make_frames(item);
    if constexpr (Step == NormStep::slopes) make_slopes(item);
  }

 private:
  ARGAND_LANE void make_scales(int64_t item) const {
    if (item >= sets_) return;
    T* entry = pivot_of(item);
    const T scale = scale_for(larger_of(root_eps_, entry[parts]));
    put_vector(entry, spread_ == Spread::mean_square ? Z{} : vector_at<Z>(entry) * (scale * T(1 / mean_headroom)));
    entry[parts] = scale;
  }

  ARGAND_LANE void make_frames(int64_t item) const {
    const Complex<T> axis = item < sets_ ? make_frame(item) : Complex<T>{1, 0};
    if (item >= channels_) return;
    make_affine(item, axis);
    if (moments_ != nullptr && running_mean_ != nullptr) track(item);
  }

  ARGAND_LANE void make_slopes(int64_t item) const {
    if (item < sets_ && slopes_ != nullptr) make_slope(item);
    if (item >= channels_) return;
    if (bias_gradient_ != nullptr) put_vector(bias_gradient_ + item * parts, vector_at<Z>(channel_sums_ + item * size));
    if (weight_gradient_ != nullptr) make_weight_gradient(item);
  }

  static constexpr int parts = NormEntries<T, Z>::parts;
  static constexpr int size = NormEntries<T, Z>::size;

  /// For real numbers, only `rr` is not 0.
  struct Statistics {
    Z residual;
    T rr, ri, ii;
  };

  static T* numbers(const View& view) { return reinterpret_cast<T*>(view.data); }

  ARGAND_LANE T* pivot_of(int64_t set) const { return pivots_ + set * (parts + 1); }

  /// Returns a power of two that brings a set's mean magnitude into a safe range. There, for up to 2^38 elements, the
  /// sum of squares cannot overflow, and the variance that one unit in the last place makes cannot underflow.
  static ARGAND_LANE T scale_for(T magnitude) {
    constexpr auto top = static_cast<T>(sizeof(T) == 4 ? 0x1p20 : 0x1p400);
    constexpr T least = std::numeric_limits<T>::min();
    T scale = 1;
    if (!(magnitude < infinity<T>())) return scale;
    while (magnitude * scale > top) scale /= 16;
    while (larger_of(magnitude, least) * scale < 1 / top) scale *= 16;
    return scale;
  }

  /// Returns sqrt(variance + eps) in scaled units. Beside huge values eps underflows, yet a constant set needs it.
  ARGAND_LANE T deviation_of(T variance, T scale) const {
    if (variance != 0) return sqrt(variance + eps_ * scale * scale);
    return root_eps_ == 0 ? 0 : larger_of(root_eps_ * scale, std::numeric_limits<T>::min());
  }

  /// An infinite variance would scale its set to 0, which could pass for a result.
  static ARGAND_LANE T nan_if_infinite(T variance) { return variance + variance * 0; }
  /// Rounding may leave a variance below 0.
  static ARGAND_LANE T checked(T variance) { return variance < 0 ? 0 : nan_if_infinite(variance); }

  /// Sets the matrix of a record to `x` times the identity.
  static ARGAND_LANE void put_scale(T* record, T x) {
    if constexpr (parts == 2) record[3] = record[4] = 0;
    record[parts] = record[size - 1] = x;
  }

  ARGAND_LANE bool whitens() const { return parts == 2 && spread_ == Spread::covariance; }

  ARGAND_LANE Statistics measured(int64_t set) const {
    const T* sums = moments_ + set * size;
    const Z mean = spread_ == Spread::mean_square ? Z{} : vector_at<Z>(sums) / set_size_;
    if constexpr (parts == 1) {
      return {mean, checked(sums[1] / set_size_ - mean * mean), 0, 0};
    } else {
      return {mean, checked(sums[2] / set_size_ - mean.re * mean.re), sums[3] / set_size_ - mean.re * mean.im,
              checked(sums[5] / set_size_ - mean.im * mean.im)};
    }
  }

  /// Reads the running statistics, and makes the running mean the pivot.
  ARGAND_LANE Statistics given(int64_t channel) const {
    put_vector(pivot_of(channel), vector_at<Z>(running_mean_ + channel * parts));
    pivot_of(channel)[parts] = 1;
    if (!whitens()) return {Z{}, nan_if_infinite(running_var_[channel]), 0, 0};
    const T* matrix = running_var_ + 4 * channel;
    return {Z{}, nan_if_infinite(matrix[0]), matrix[1], nan_if_infinite(matrix[3])};
  }

  /// Writes a set's residual and whitener, and returns the first column of Q.
  ARGAND_LANE Complex<T> make_frame(int64_t set) const {
    const Statistics found = moments_ != nullptr ? measured(set) : given(set);
    const T scale = pivot_of(set)[parts];
    T* frame = frames_ + set * size;
    put_vector(frame, found.residual);
    if constexpr (parts == 2) {
      if (whitens()) {
        const PrincipalAxes<T> axes(found.rr, found.ri, found.ii);
        put_vector(frame + 2, axes.axis / deviation_of(axes.major, scale));
        put_vector(frame + 4, times_i(axes.axis) / deviation_of(axes.minor, scale));
        return axes.axis;
      }
    }
    put_scale(frame, 1 / deviation_of(found.rr + found.ii, scale));
    return {1, 0};
  }

  ARGAND_LANE void make_affine(int64_t channel, [[maybe_unused]] Complex<T> axis) const {
    T* affine = affines_ + channel * size;
    put_vector(affine, bias_ != nullptr ? vector_at<Z>(bias_ + channel * parts) : Z{});
    if constexpr (parts == 1) {
      affine[1] = weight_ != nullptr ? weight_[channel] : 1;
    } else {
      Z upper{1, 0};
      Z lower{0, 1};
      if (has_matrix_weight_) {
        upper = vector_at<Z>(weight_ + 4 * channel);
        lower = vector_at<Z>(weight_ + 4 * channel + 2);
      } else if (weight_ != nullptr) {
        upper = conj(vector_at<Z>(weight_ + 2 * channel));
        lower = times_i(upper);
      }
      put_vector(affine + 2, upper * conj(axis));
      put_vector(affine + 4, lower * conj(axis));
    }
  }

  /// Moves the running statistics towards the unbiased ones, which are averaged over the samples if each has its own.
  ARGAND_LANE void track(int64_t channel) const {
    Statistics total{};
    const int64_t samples = sets_ / channels_;
    const T share = momentum_ / static_cast<T>(samples);
    const T unbiased_share = share * (set_size_ / (set_size_ - 1));
    for (int64_t set = channel; set < sets_; set += channels_) {
      const Statistics found = measured(set);
      const T scale = pivot_of(set)[parts];
      // The scale is undone last, so that nothing overflows unless the running statistic does.
      total = {total.residual + (vector_at<Z>(pivot_of(set)) + found.residual) * share / scale,
               total.rr + found.rr * unbiased_share / scale / scale,
               total.ri + found.ri * unbiased_share / scale / scale,
               total.ii + found.ii * unbiased_share / scale / scale};
    }
    T* mean = running_mean_ + channel * parts;
    put_vector(mean, vector_at<Z>(mean) * kept_ + total.residual);
    if (!whitens()) {
      running_var_[channel] = running_var_[channel] * kept_ + (total.rr + total.ii);
      return;
    }
    T* matrix = running_var_ + 4 * channel;
    matrix[0] = matrix[0] * kept_ + total.rr;
    matrix[1] = matrix[2] = matrix[1] * kept_ + total.ri;
    matrix[3] = matrix[3] * kept_ + total.ii;
  }

  ARGAND_LANE void make_slope(int64_t set) const {
    // These are the sum of h, and the columns of the sum of h u^T.
    Z sum{};
    Z left{};
    [[maybe_unused]] Z right{};
    const int64_t first_channel = lines_are_channels_ ? set * lines_per_set_ % channels_ : 0;
    for (int64_t line = 0; line < lines_per_set_; ++line) {
      const T* sums = gradient_sums_ + (set * lines_per_set_ + line) * size;
      sum = sum + weighted(first_channel + line, vector_at<Z>(sums));
      if constexpr (parts == 1) {
        left = left + weighted(first_channel + line, sums[1]);
      } else {
        left = left + weighted(first_channel + line, Z{sums[2], sums[4]});
        right = right + weighted(first_channel + line, Z{sums[3], sums[5]});
      }
    }
    T* slope = slopes_ + set * size;
    put_vector(slope, spread_ == Spread::mean_square ? Z{} : sum / set_size_);
    if constexpr (parts == 1) {
      slope[1] = left / set_size_;
    } else if (whitens()) {
      // The derivative of a matrix function in its eigenbasis (Daleckii and Krein, 1965): off the diagonal, the two
      // products are averaged, with the lengths of the whitener's rows as weights.
      const T first = modulus(vector_at<Z>(frames_ + set * size + 2));
      const T second = modulus(vector_at<Z>(frames_ + set * size + 4));
      slope[2] = left.re / set_size_;
      slope[3] = slope[4] = (right.re * (first / (first + second)) + left.im * (second / (first + second))) / set_size_;
      slope[5] = right.im / set_size_;
    } else {
      put_scale(slope, (left.re + right.im) / set_size_);
    }
  }

  ARGAND_LANE Z weighted(int64_t channel, Z sum) const {
    return lines_are_channels_ ? transposed_times(affines_ + channel * size, sum) : sum;
  }

  ARGAND_LANE void make_weight_gradient(int64_t channel) const {
    const T* sums = channel_sums_ + channel * size;
    if constexpr (parts == 1) {
      weight_gradient_[channel] = sums[1];
    } else {
      const Z axis = whitens() ? sgn(vector_at<Z>(frames_ + channel * size + 2)) : Z{1, 0};
      const Z upper = vector_at<Z>(sums + 2) * axis;
      const Z lower = vector_at<Z>(sums + 4) * axis;
      if (has_matrix_weight_) {
        put_vector(weight_gradient_ + 4 * channel, upper);
        put_vector(weight_gradient_ + 4 * channel + 2, lower);
      } else {
        put_vector(weight_gradient_ + 2 * channel, Z{upper.re + lower.im, lower.re - upper.im});
      }
    }
  }

  int64_t sets_, channels_, lines_per_set_;
  Spread spread_;
  bool lines_are_channels_, has_matrix_weight_;
  T set_size_, eps_, root_eps_, momentum_, kept_;
  T *pivots_, *moments_, *frames_, *affines_, *gradient_sums_, *channel_sums_, *slopes_;
  T *weight_, *weight_gradient_, *bias_, *bias_gradient_, *running_mean_, *running_var_;
};
