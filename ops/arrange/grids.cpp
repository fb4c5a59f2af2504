#include <argand/core/capture.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/kernels/index.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/ops/arrange/grids.hpp>
#include <argand/ops/compare.hpp>
#include <argand/ops/detail/gather.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/reduction.hpp>
#include <argand/tensor/apply.hpp>
#include <argand/tensor/creation.hpp>

#include <cmath>

namespace argand {

using namespace detail;

namespace {

/// The frequencies of the bins of a transform of n samples. They are computed in doubles, and rounded once.
Tensor bin_frequencies(std::string_view op, int64_t n, bool one_sided, const FftfreqOptions& options) {
  if (n < (one_sided ? 1 : 0)) fail(op, "n must be at least {}, but is {}", one_sided ? 1 : 0, n);
  checked_count(op, {n});
  if (options.d == 0 || !std::isfinite(options.d)) fail(op, "d must be finite and not 0, but is {}", options.d);
  require_floating(op, options.dtype);
  Tensor bins = arange(one_sided ? n / 2 + 1 : n, i64, options.device);
  if (!one_sided) bins = where(bins < ceil_div(n, 2), bins, bins - n);
  return (bins.to(f64) / (static_cast<double>(n) * options.d)).to(options.dtype);
}

/// The input is i64 labels. The scatter checks their range.
struct OneHot {
  static constexpr std::string_view name = "one_hot";
  int64_t classes = 1;
  Fields fields() { return {{"classes", classes}}; }

  TensorSpec infer(const Inputs& in) const { return {joined(in.view(0).shape, {classes}), i64, in.view(0).device}; }
  static void run(const Inputs& in, const Tensor& out) {
    const int dim = in.view(0).rank();
    const View labels = in.view(0).unsqueeze(dim);
    const Tensor one = ones({}, i64, labels.device);
    const View values = view_of(one).broadcast_to(labels.shape);
    kernels::fill(view_of(out), 0);
    kernels::scatter({{view_of(out), labels, values, dim, in.op(), "label"}, kernels::Combiner::replace});
  }
};

int64_t counted_classes(std::string_view op, const Tensor& labels) {
  if (labels.numel() == 0) fail(op, "there are no labels to count the classes from; pass num_classes");
  refuse_capture(op, labels.device(), "counting the classes, for want of num_classes,");
  const auto greatest = max(labels).item<int64_t>();
  if (greatest < 0) fail(op, "a label cannot be negative, but the greatest is {}", greatest);
  return checked_count(op, {greatest}) + 1;
}

}  // namespace

std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, const MeshgridOptions& options) {
  constexpr std::string_view op = "meshgrid";
  if (vectors.empty() || std::ssize(vectors) > Shape::max_rank) {
    fail(op, "from 1 to {} vectors are needed, but there are {}", Shape::max_rank, vectors.size());
  }
  Shape sizes;
  for (const Tensor& vector : vectors) {
    require_same_device(op, view_of(op, vectors.front()), view_of(op, vector));
    if (vector.dim() > 1) fail(op, "each input must be a vector, but one has the shape {}", vector.shape());
    sizes.push_back(vector.numel());
  }
  checked_count(op, sizes);
  Shape dims = row_major_order(sizes.size());
  if (options.indexing == GridIndexing::xy && dims.size() > 1) std::swap(dims[0], dims[1]);
  std::vector<Tensor> grids;
  grids.reserve(vectors.size());
  for (int i = 0; i < sizes.size(); ++i) {
    Shape line = repeated(sizes.size(), 1);
    line[dims[i]] = sizes[i];
    grids.push_back(vectors[i].reshape(line).expand(permuted(sizes, dims)));
  }
  return grids;
}

Tensor fftfreq(int64_t n, const FftfreqOptions& options) { return bin_frequencies("fftfreq", n, false, options); }
Tensor rfftfreq(int64_t n, const FftfreqOptions& options) { return bin_frequencies("rfftfreq", n, true, options); }

Tensor one_hot(const Tensor& labels, int64_t num_classes) {
  constexpr std::string_view op = "one_hot";
  if (const DType dtype = view_of(op, labels).dtype; dtype != i32 && dtype != i64) {
    fail<TypeError>(op, "the labels must be i32 or i64, not {}; convert them with to(i64)", dtype);
  }
  if (labels.dim() == Shape::max_rank) fail(op, "the shape {} leaves no dimension for the classes", labels.shape());
  if (num_classes < 1 && num_classes != -1) {
    fail(op, "num_classes must be positive, or -1 to count them, but is {}", num_classes);
  }
  const int64_t classes = num_classes == -1 ? counted_classes(op, labels) : num_classes;
  return apply(op, OneHot{classes}, converted_sparingly(labels, i64));
}

}  // namespace argand

namespace argand::table {

template <>
Members members_of(MeshgridOptions& o) {
  return {{"indexing", o.indexing}};
}

template <>
Members members_of(FftfreqOptions& o) {
  return {{"d", o.d}, {"dtype", o.dtype}, {"device", o.device}};
}

void list_grids(Table& table) {
  table.add("meshgrid", meshgrid, {"tensors"});
  table.add<Tensor(int64_t, const FftfreqOptions&)>("fftfreq", fftfreq, {"n"});
  table.add<Tensor(int64_t, const FftfreqOptions&)>("rfftfreq", rfftfreq, {"n"});
  table.add<Tensor(const Tensor&, int64_t)>("one_hot", one_hot, {"tensor", {"num_classes", -1}}).shaped_by_values();
}

}  // namespace argand::table
