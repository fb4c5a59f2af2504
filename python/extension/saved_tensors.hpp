#pragma once

#include <argand/tensor/node.hpp>

#include <vector>

namespace argand::python {

/// Every tensor that the history of the results has saved, in an order that depends only on that history.
std::vector<detail::Node::Saved*> saved_behind(const std::vector<Tensor>& results);

/// Where the memory of a tensor that the library has allocated begins.
std::byte* storage_start(const Tensor& tensor);
/// The strides of dimensions of size 1 do not count.
bool are_laid_out_alike(const detail::View& a, const detail::View& b);
/// False if either is undefined.
bool share_storage(const Tensor& a, const Tensor& b);
bool contains(const detail::Extent& whole, const detail::Extent& part);

/// What the gradient of one call reads, as whole tensors for PyTorch to keep. PyTorch is then the one to notice writes,
/// to free them after `backward`, and to offload or recompute them.
class SavedTensors {
 public:
  SavedTensors(const std::vector<Tensor>& operands, const std::vector<Tensor>& results);

  /// Which operands and results it reads, in rising order. The results are counted after the operands.
  const std::vector<std::size_t>& positions() const { return positions_; }
  /// The rest: the bytes of each intermediate tensor's storage.
  std::vector<Tensor> residuals() const;
  bool reads_only_operands() const;

  /// Makes the history of a DryRun read what a real run gave: the results among `positions`, and then the residuals.
  void restore(std::string_view op, const std::vector<Tensor>& given) const;

 private:
  std::size_t operand_count_;
  std::size_t result_count_;
  /// The operands, the results and the residuals.
  std::vector<Tensor> holders_;
  std::vector<std::size_t> positions_;
  /// Each saved tensor, with the position of the holder whose memory it lies in.
  std::vector<std::pair<detail::Node::Saved*, std::size_t>> slots_;
};

}  // namespace argand::python
