#pragma once

#include <argand/layers/module.hpp>
#include <argand/layers/streaming/stage.hpp>

#include <vector>

namespace argand::detail {

/// A layer of a model, under its full name.
struct NamedLayer {
  std::vector<NamedLayer> children() const;
  /// Returns a text such as "layer 2.0, Dense(8, 4)".
  std::string title() const;
  [[noreturn]] void refuse(std::string_view reason) const;

  /// The model keeps the module alive.
  const Module* module;
  std::string name;
};

/// A layer, together with the format of the blocks that it receives in a stream.
struct LayerSite : NamedLayer {
  /// Finds the format of the results, apart from their rate. It runs the layer on `length` steps of zeros, and then on
  /// `more_inputs` more. The layer is refused unless that adds `more_outputs` to one dimension and changes no other.
  BlockFormat probe(int64_t length, int64_t more_inputs, int64_t more_outputs) const;
  /// Probes a layer that has to give one output for each input.
  BlockFormat probe_keeping_length(int64_t length) const;

  BlockFormat input;
};

}  // namespace argand::detail
