#include <argand/core/dry_run.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/elementwise.hpp>
#include <argand/kernels/positions.hpp>
#include <argand/kernels/transfer.hpp>
#include <argand/tensor/creation.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tensor/recomputation.hpp>

#include <cmath>
#include <cstring>

namespace argand {

using namespace detail;

namespace {

Tensor filled(std::string_view op, const Shape& shape, const Scalar& value, DType dtype, Device device) {
  require_convertible(op, value.dtype(), dtype);
  return allocate(op, shape, dtype, device).fill_(value);
}

Tensor filled_like(std::string_view op, const Tensor& model, const Scalar& value) {
  const View& view = view_of(op, model);
  return allocate_like(view, view.dtype).fill_(value);
}

/// Writes origin + (i + shift) step to entry i. Kernels compute it, so a GPU needs no upload.
void write_progression(const View& target, const Scalar& origin, int64_t shift, const Scalar& step) {
  using kernels::Formula;
  const Tensor counts = arange(target.count(), i64, target.device);
  if (shift != 0) kernels::elementwise(Formula::Add, {view_of(counts), Scalar(shift)}, view_of(counts));
  const Tensor terms = allocate_like(target, promote_types(i64, promote_types(origin.dtype(), step.dtype())));
  kernels::elementwise(Formula::Multiply, {view_of(counts), step}, view_of(terms));
  kernels::elementwise(Formula::Add, {view_of(terms), origin}, view_of(terms));
  kernels::copy(view_of(terms), target);
}

/// How many of start, start + step, ... come before `end`. Integers are counted exactly.
double count_before(const Scalar& start, const Scalar& end, const Scalar& step, bool are_integers) {
  const double quotient = (end.value().real() - start.value().real()) / step.value().real();
  int64_t distance = 0;
  if (!are_integers || step.integer() == 0 || __builtin_sub_overflow(end.integer(), start.integer(), &distance) ||
      std::abs(quotient) > max_elements) {
    return quotient < 0 ? quotient : std::ceil(quotient);
  }
  if (distance != 0 && (distance < 0) != (step.integer() < 0)) return -1;
  const int64_t count = distance / step.integer() + (distance % step.integer() != 0 ? 1 : 0);
  return static_cast<double>(count);
}

}  // namespace

Tensor empty(const Shape& shape, DType dtype, Device device) { return allocate("empty", shape, dtype, device); }
Tensor zeros(const Shape& shape, DType dtype, Device device) { return filled("zeros", shape, 0, dtype, device); }
Tensor ones(const Shape& shape, DType dtype, Device device) { return filled("ones", shape, 1, dtype, device); }
Tensor full(const Shape& shape, const Scalar& value, DType dtype, Device device) {
  return filled("full", shape, value, dtype, device);
}
Tensor zeros_like(const Tensor& model) { return filled_like("zeros_like", model, 0); }
Tensor ones_like(const Tensor& model) { return filled_like("ones_like", model, 1); }

Tensor arange(int64_t count, std::optional<DType> dtype, Device device) {
  const Tensor numbers = allocate("arange", {count}, i64, device);
  kernels::positions({.sources = view_of(numbers)});
  return numbers.to(dtype.value_or(i64));
}

Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step, std::optional<DType> dtype, Device device) {
  const DType given = promote_types(start.dtype(), promote_types(end.dtype(), step.dtype()));
  require_real("arange", given, "use linspace");
  const double count = count_before(start, end, step, !is_floating(given));
  if (!std::isfinite(step.value().real()) || !(count >= 0 && count <= max_elements)) {
    fail("arange", "steps of {} do not lead from {} to {}", step.value().real(), start.value().real(),
         end.value().real());
  }
  Tensor result =
      allocate("arange", {static_cast<int64_t>(count)}, dtype.value_or(is_floating(given) ? f32 : i64), device);
  write_progression(view_of(result), start, 0, step);
  return result;
}

Tensor arange(const Scalar& start, const Scalar& end, std::optional<DType> dtype, Device device) {
  return arange(start, end, 1, dtype, device);
}

Tensor linspace(const Scalar& start, const Scalar& end, int64_t steps, std::optional<DType> dtype, Device device) {
  if (steps < 0) fail("linspace", "the number of steps must be 0 or more, but is {}", steps);
  const DType given = promote_types(start.dtype(), end.dtype());
  const DType wanted = dtype.value_or(is_complex(given) ? cf32 : f32);
  require_convertible("linspace", given, wanted);
  Tensor result = allocate("linspace", {steps}, wanted, device);
  const auto intervals = static_cast<double>(std::max<int64_t>(steps - 1, 1));
  std::complex<double> interval = (end.value() - start.value()) / intervals;
  // The difference of two finite ends may overflow.
  if (!std::isfinite(std::abs(interval)))
    interval = steps > 2 ? end.value() / intervals - start.value() / intervals : 0;
  const Scalar step = is_complex(given) ? Scalar(interval) : Scalar(interval.real());
  // Each half counts from its own end, which makes both ends exact.
  const int64_t half = steps / 2;
  write_progression(view_of(result).slice(0, 0, steps - half), start, 0, step);
  write_progression(view_of(result).slice(0, steps - half, half), end, 1 - half, step);
  return result;
}

Tensor from_blob(void* data, const Shape& shape, DType dtype, const BlobOptions& options) {
  const int64_t count = checked_count("from_blob", shape);
  if (data == nullptr && count > 0) fail("from_blob", "the pointer is null, but the shape is {}", shape);
  const int64_t alignment = element_size(real_dtype(dtype));
  if (reinterpret_cast<std::uintptr_t>(data) % alignment != 0) {
    fail("from_blob", "{} needs a pointer aligned to {} bytes, but it is {}", dtype, alignment, data);
  }
  View view = dense_view(count > 0 ? data : nullptr, dtype, options.device, shape, row_major_order(shape.size()));
  if (!options.strides.empty()) view.strides = options.strides;
  if (view.strides.size() != shape.size() || std::ranges::any_of(view.strides, [](int64_t s) { return s < 0; })) {
    fail("from_blob", "the shape {} needs a stride of 0 or more for each dimension, not {}", shape, view.strides);
  }
  int64_t reach = 0;
  for (int dim = 0; dim < shape.size(); ++dim) {
    reach += checked_multiply("from_blob", std::max<int64_t>(shape[dim] - 1, 1), view.strides[dim]);
  }
  checked_multiply("from_blob", reach, element_size(dtype));
  Tensor result = TensorImpl::wrap(make_recycled<Storage>(kernels::borrow("from_blob", view, options.owner)), view);
  if (Recomputation* const recomputation = Recomputation::current()) recomputation->note_borrowed(result);
  return result;
}

Tensor detail::copy_values(const void* values, int64_t count, DType dtype, const Shape& shape) {
  const Tensor flat = allocate("tensor", {count}, dtype, {});
  if (count > 0 && !is_dry_run()) std::memcpy(view_of(flat).data, values, count * element_size(dtype));
  if (std::ranges::count(shape, -1) == 0 && checked_count("tensor", shape) != count) {
    fail("tensor", "there are {} values, but the shape {} holds {}", count, shape, product(shape));
  }
  return flat.reshape(shape);
}

}  // namespace argand
