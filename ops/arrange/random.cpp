#include <argand/core/precision.hpp>
#include <argand/ops/arrange/detail/argsort.hpp>
#include <argand/ops/arrange/random.hpp>
#include <argand/ops/detail/gather.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/tensor/impl.hpp>

namespace argand {

using namespace detail;

Tensor randperm(int64_t n, const RandpermOptions& options) {
  constexpr std::string_view op = "randperm";
  if (n < 0) fail(op, "n cannot be negative, but is {}", n);
  checked_count(op, {n});
  const DType dtype = options.dtype;
  if (dtype == boolean) fail<TypeError>(op, "an integer or floating dtype is needed, not {}", dtype);
  const int64_t most = is_floating(dtype) ? (int64_t{1} << significant_bits(dtype)) + 1 : int64_t{1} << 31;
  if (dtype != i64 && n > most) fail(op, "{} cannot hold every integer below {}; use i64", dtype, n);

  // Sorting random keys is uniform, but for the chance of n^2 / 2^65 that two of them tie and so stay in order. Where
  // that would exceed 2^-33, a second shuffle leaves only the ties of keys of 128 bits.
  constexpr int64_t most_for_one_shuffle = 1 << 16;
  const auto shuffle = [&] {
    using Keys = std::numeric_limits<int64_t>;
    return argsort(op, randint(Keys::min(), Keys::max(), {n}, options.device, options.generator), 0, n, false);
  };
  const Tensor order = shuffle();
  return (n > most_for_one_shuffle ? gather(op, order, 0, shuffle()) : order).to(dtype);
}

Tensor randn_like(const Tensor& model, const RandnLikeOptions& options) {
  const View& view = view_of("randn_like", model);
  require_floating("randn_like", view.dtype);
  // The values are drawn in row-major order, so that they do not depend on the model's layout.
  const Tensor values = randn(view.shape, view.dtype, view.device, options.generator);
  return view_of(values).is_dense(view.order()) ? values : allocate_like(view, view.dtype).copy_(values);
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(RandpermOptions& o) {
  return {{"dtype", o.dtype}, {"device", o.device}, {"generator", o.generator}};
}

template <>
Members members_of(RandnLikeOptions& o) {
  return {{"generator", o.generator}};
}

void list_random(Table& table) {
  table.add<Tensor(int64_t, const RandpermOptions&)>("randperm", randperm, {"n"});
  table.add("randn_like", randn_like, {"input"});
}

}  // namespace argand::table
