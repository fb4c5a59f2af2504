#pragma once

#include <argand/tensor/fields.hpp>
#include <argand/tensor/impl.hpp>

namespace argand::detail {

/// The lowest frequencies [N, C, modes...] of fields [N, C, grid...]. Along an axis, m modes run from -(m / 2) upwards,
/// or from 0 along a one-sided last axis.
struct LowModes {
  /// `analyse` and `synthesise` are adjoint for the same scaling.
  enum class Scaling : std::uint8_t {
    /// Divides by the size of the grid, which keeps a mode within the range of the field.
    mean,
    /// Does not divide, and lets one-sided modes stand for their mirror images too.
    sum,
  };

  /// Keeps as many of the `wanted` modes as the grid has.
  static LowModes within(const Shape& grid, const Shape& wanted, bool onesided, DType dtype);

  /// Lists the members, followed by the other options of the primitive that holds them.
  Fields fields_and(Fields others);

  int axes() const { return grid.size(); }
  bool is_onesided(int axis) const { return onesided && axis + 1 == axes(); }
  /// How many of `count` modes along an axis lie below frequency 0.
  int64_t negative(int axis, int64_t count) const { return is_onesided(axis) ? 0 : count / 2; }
  /// The memory order in which each mode's matrix, over the first two dimensions, is packed.
  Shape order() const;
  /// The kept modes among the wanted ones.
  View kept_of(View wanted) const;
  /// Frequency 0 of a spectrum, as [N, C]. The spectrum is a View or a Tensor.
  template <class Spectrum>
  Spectrum constant_of(Spectrum spectrum) const {
    for (int axis = 0; axis < axes(); ++axis) spectrum = spectrum.select(2, negative(axis, kept[axis]));
    return spectrum;
  }

  /// Transforms fields into their modes. One-sided modes need real fields.
  Tensor analyse(std::string_view op, const Tensor& fields, Scaling scaling) const;
  /// Transforms modes into fields. Real fields take the real part.
  Tensor synthesise(std::string_view op, const Tensor& spectrum, Scaling scaling, DType fields_dtype,
                    const Shape& fields_order) const;

  Shape grid{};
  /// The number of modes along each axis.
  Shape kept{};
  bool onesided = false;
  /// The dtype of the spectra: cf32 or cf64.
  DType dtype = cf32;
};

}  // namespace argand::detail
