#pragma once

#include <argand/tensor/backward_observer.hpp>
#include <argand/tensor/primitive.hpp>

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

// The tape of reverse-mode differentiation: a graph whose nodes are recorded operations.
namespace argand::detail {

struct RecomputedTensor;

/// Where an input's gradient goes: to a result of the operation that made it, to a leaf, or nowhere.
struct Edge {
  explicit Edge(const Tensor& input);
  explicit operator bool() const { return node || leaf; }
  /// The shape, dtype and device of the tensor, with its strides.
  const View& layout() const;

  std::shared_ptr<Node> node;
  std::size_t output = 0;
  std::shared_ptr<TensorImpl> leaf;
};

using Edges = RecycledVector<Edge>;

/// A tensor that a gradient reads, without its history.
struct SavedTensor {
  /// Takes a copy only where a later write could not be noticed, or only at a far greater cost.
  void keep(const Tensor& original);

  Tensor tensor;
  std::optional<WriteWatch> watch;
};

/// One recorded operation.
struct Node {
  struct Output {
    /// Its pointer is not to be followed.
    View layout;
    bool differentiable = true;
    /// How often it has been an input, or the start of a backward pass. No pass sends it more shares of a gradient.
    std::atomic<int64_t> uses = 0;
  };

  struct Saved : SavedTensor {
    static constexpr std::size_t elsewhere = -1;

    /// Which of the inputs, and then the results, it is. That gives it its history back.
    std::size_t position = elsewhere;
    /// Takes the tensor's place inside `checkpoint`.
    std::shared_ptr<RecomputedTensor> recomputed;
  };

  void save(const Tensor& tensor, std::size_t position);

  std::string name;
  /// Later operations have larger numbers, so descending order runs each after all that used its results.
  std::uint64_t number = 0;
  Edges inputs;
  RecycledVector<Output> outputs;
  RecycledVector<Saved> saved;
  bool releases_saved = true;
  bool saved_released = false;
  /// The gradient is the primitive's or, if there is none, the function's.
  std::shared_ptr<const Primitive> primitive;
  std::function<Gradients(const GradientContext&)> function;
  std::unique_ptr<const BackwardMark> mark;
  /// Links the nodes that wait to be freed.
  Node* next_to_free = nullptr;
};

/// A node without a gradient yet. The results get their history from `attach`.
std::shared_ptr<Node> make_node(std::string_view name, Edges inputs, std::span<const Tensor> results);
void attach(const Tensor& result, const std::shared_ptr<Node>& node, std::size_t output);

/// Replaces each of the results by an alias whose history is a new node. Undefined ones stay so.
std::shared_ptr<Node> record_aliases(std::string_view name, std::span<Tensor> results, Edges inputs,
                                     std::function<Gradients(const GradientContext&)> gradient);

}  // namespace argand::detail
