#pragma once

#include <argand/tensor/autograd.hpp>
#include <argand/tensor/fields.hpp>
#include <argand/tensor/impl.hpp>

#include <array>
#include <span>

// A primitive is an operation that calls a kernel or makes a view. All other operations are compositions of primitives.
// It is defined once, as a plain struct whose data members are its options, and it is run by `apply`:
//
//   name            A static string_view that is unique and stays the same from release to release.
//   fields()        Lists every option. A struct without options leaves it out.
//   infer(in)       Validates, and gives the result's TensorSpec, or TensorSpecs if there are several results. It reads
//                   no elements, and no state but the options.
//   run(in, out)    Fills the results, which `apply` has allocated. Operations that it calls are not recorded.
//   view(in)        Stands in for `infer` and `run` if the result shares the first input's memory.
//   save(save)      Optional. Says which inputs and results the gradient reads. Anything else that it needs from the
//                   forward pass must be an extra result.
//   gradient(back)  Gives each input's gradient, written with operations so that it can be differentiated again. A
//                   primitive without differentiable results leaves it out.
//   fused_gradient(back)  Optional. Gives the same by calling kernels, and serves passes that are not being recorded.
//   autocasts       Optional. If true, Autocast rounds the floating inputs to 16 bits first, unless one has 64.
//
// tensor/views.cpp and tensor/accumulation.cpp have short examples.
namespace argand::detail {

struct Node;
struct Slice;

/// Everything about a tensor but its elements.
struct TensorSpec {
  static TensorSpec of(const View& view) { return {view.shape, view.dtype, view.device, view.order()}; }
  /// The view's shape, device and memory order, with another dtype.
  static TensorSpec like(const View& view, DType dtype) { return {view.shape, dtype, view.device, view.order()}; }

  Shape shape{};
  DType dtype = f32;
  Device device{};
  /// The dimensions from the outermost in memory to the innermost; row-major if empty.
  Shape order{};
  /// False for a floating result that gets no history, such as a statistic that only `fused_gradient` reads.
  bool differentiable = true;
};

using TensorSpecs = RecycledVector<TensorSpec>;
using Results = RecycledVector<Tensor>;

Tensor allocate(std::string_view op, const TensorSpec& spec);

/// The tensors that a primitive is applied to. An optional input that is absent is an undefined tensor.
class Inputs {
 public:
  Inputs(std::string_view op, std::span<const Tensor> list) : op_(op), list_(list) {}
  /// This form spares a call the copying of its arguments into a list.
  Inputs(std::string_view op, std::span<const Tensor* const> addresses) : op_(op), addresses_(addresses) {}

  /// The public operation that the user called, for error messages.
  std::string_view op() const { return op_; }
  std::size_t size() const { return list_.size() + addresses_.size(); }
  const Tensor& operator[](std::size_t index) const { return list_.empty() ? *addresses_[index] : list_[index]; }
  /// Throws if the input is undefined.
  const View& view(std::size_t index) const { return view_of(op_, (*this)[index]); }
  /// An undefined input gives an empty view.
  const View& optional_view(std::size_t index) const { return view_of((*this)[index]); }

 private:
  std::string_view op_;
  std::span<const Tensor> list_;
  std::span<const Tensor* const> addresses_;
};

/// What a primitive's `save` is given.
class Saver {
 public:
  Saver(Node& node, const Inputs& inputs, std::span<const Tensor> results)
      : node_(node), inputs_(inputs), results_(results) {}

  const Inputs& inputs() const { return inputs_; }
  /// Whether this input requires a gradient.
  bool needs(std::size_t index) const { return inputs_[index].requires_grad(); }
  void input(std::size_t index) const;
  void all_inputs() const;
  void result(std::size_t index = 0) const;
  /// Lets further backward passes run without `retain_graph`. It is for saved tensors of a few bytes.
  void never_release() const;

 private:
  Node& node_;
  const Inputs& inputs_;
  std::span<const Tensor> results_;
};

/// What a primitive's `gradient` is given. While the pass is being recorded, the saved tensors have their history.
class GradientContext {
 public:
  GradientContext(const std::shared_ptr<Node>& node, std::span<const Tensor> cotangents, std::span<const char> needed)
      : node_(node), cotangents_(cotangents), needed_(needed) {}

  std::string_view op() const;
  std::size_t input_count() const { return needed_.size(); }
  /// Whether this input's gradient is wanted.
  bool needs(std::size_t input) const { return input < needed_.size() && needed_[input] != 0; }
  /// The cotangent, in the result's shape and dtype. Of several results, one that was not used has an undefined one.
  const Tensor& grad(std::size_t result = 0) const { return cotangents_[result]; }
  /// These are undefined unless they were saved, and throw GradientError if they have been overwritten since.
  const Tensor& input(std::size_t index) const { return saved_at(index); }
  const Tensor& result(std::size_t index = 0) const { return saved_at(needed_.size() + index); }
  // These two are only for an input whose gradient is wanted. It need not have been saved.
  TensorSpec input_spec(std::size_t index) const;
  const Shape& input_shape(std::size_t index) const;
  /// A saved tensor by its place in the order of saving.
  const Tensor& saved(std::size_t index) const;

 private:
  const Tensor& saved_at(std::size_t position) const;

  const std::shared_ptr<Node>& node_;
  std::span<const Tensor> cotangents_;
  std::span<const char> needed_;
  mutable Results with_history_;
};

/// A primitive with its options, apart from its type. The tape and traces hold these.
class Primitive {
 public:
  virtual ~Primitive() = default;

  virtual std::string_view name() const = 0;
  virtual Fields fields() = 0;
  virtual Results apply(const Inputs& inputs) const = 0;
  virtual void save(const Saver& save) const = 0;
  virtual Gradients gradient(const GradientContext& back) const = 0;
  /// Null unless it is a slice, whose cotangent the backward pass adds into place by itself.
  virtual const Slice* as_slice() const = 0;

  /// The name and the options, as in "slice(dim=0, start=2)".
  std::string describe();
};

/// An entry of the table of primitives. A primitive enters it by being applied anywhere in the program's code.
struct PrimitiveEntry {
  PrimitiveEntry(std::string_view primitive_name, std::shared_ptr<Primitive> (*maker)()) noexcept;
  static const PrimitiveEntry* first();

  std::string_view name;
  /// Makes the primitive with default options.
  std::shared_ptr<Primitive> (*make)();
  const PrimitiveEntry* next;
};

/// While it lives, it is told of each primitive that this thread applies, after the primitive has been recorded.
class Tracer {
 public:
  Tracer();
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  virtual ~Tracer();

  virtual void note(const std::shared_ptr<Primitive>& primitive, const Inputs& inputs,
                    std::span<const Tensor> results) = 0;
  Tracer* outer() const { return outer_; }

 private:
  Tracer* outer_;
};

/// While it lives, this thread's tracers are told nothing.
class [[nodiscard]] NoTrace {
 public:
  NoTrace();
  NoTrace(const NoTrace&) = delete;
  NoTrace& operator=(const NoTrace&) = delete;
  ~NoTrace();

 private:
  Tracer* outer_;
};

}  // namespace argand::detail
