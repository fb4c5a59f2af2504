#pragma once

#include <argand/tensor/impl.hpp>

#include <memory>

namespace argand::detail {

/// What all blocks at one point of a model have in common.
struct BlockFormat {
  Shape shape_with(int64_t length) const { return inserted(erased(shape, time_dim), time_dim, length); }
  Tensor zeros(int64_t length) const { return allocate_zeros(shape_with(length), dtype, device, order); }
  /// An undefined block has the length 0.
  int64_t length_of(const Tensor& block) const { return block.defined() ? block.size(time_dim) : 0; }

  /// The size along time has no meaning.
  Shape shape;
  Shape order;
  DType dtype;
  Device device;
  int time_dim;
  /// The strides up to here repeat after `period` samples of the stream's input, which give `steps` here.
  int64_t period = 1;
  int64_t steps = 1;
};

/// Returns a text such as "[1, 8, time]".
std::string to_string(const BlockFormat& format);

/// One layer of a stream, together with what it remembers of the signal.
class StreamStage {
 public:
  explicit StreamStage(const BlockFormat& output) : output_(output) {}
  StreamStage(const StreamStage&) = delete;
  StreamStage& operator=(const StreamStage&) = delete;
  virtual ~StreamStage() = default;

  /// Returns the outputs that `block` completes, or all remaining outputs if the signal `ends` with it. An empty block
  /// or result is an undefined tensor. The result shares no memory with the stage.
  virtual Tensor push(const Tensor& block, bool ends) = 0;
  virtual void reset() = 0;
  /// Returns how many inputs the stage needs to give this many outputs, which must be at least one.
  virtual int64_t inputs_for(int64_t outputs) const = 0;

  const BlockFormat& output() const { return output_; }

 private:
  BlockFormat output_;
};

using StagePointer = std::unique_ptr<StreamStage>;

}  // namespace argand::detail
