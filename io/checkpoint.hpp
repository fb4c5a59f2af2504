#pragma once

#include <argand/core/error.hpp>
#include <argand/io/batches.hpp>
#include <argand/layers/module.hpp>
#include <argand/optim/grad_scaler.hpp>
#include <argand/optim/schedule.hpp>
#include <argand/tensor/random.hpp>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace argand {

/// A Checkpoint saves and loads the state of a training run as one safetensors file. It lists the parts of that state:
/// a model under PyTorch's names, and any others under names of your own. It refers to the parts, which must outlive it
/// and must not move.
class Checkpoint {
 public:
  struct SaveOptions {
    /// Keys and values are UTF-8 text. No key may begin with "argand.".
    std::map<std::string, std::string> metadata{};
  };
  struct LoadOptions {
    /// If false, the file may lack some of the model's names, and have others. The added parts must still be complete.
    bool strict = true;
  };
  struct LoadResult {
    // These are the names that a load skipped because it was not strict.
    std::vector<std::string> missing_keys;
    std::vector<std::string> unexpected_keys;
    std::map<std::string, std::string> metadata;
  };

  explicit Checkpoint(const Module& model);

  // Each `add` appends a part under a name that is unique and has no dot.
  Checkpoint& add(const std::string& name, const Module& module);
  /// The tensor is loaded in place, as a parameter is.
  Checkpoint& add(const std::string& name, const Tensor& tensor);
  /// The optimizer's parameters must be in the model, or in a part that was added before it.
  Checkpoint& add(const std::string& name, Optimizer& optimizer);
  /// The schedule's optimizer must have been added before it.
  Checkpoint& add(const std::string& name, Schedule& schedule);
  Checkpoint& add(const std::string& name, GradScaler& scaler);
  Checkpoint& add(const std::string& name, const Generator& generator);
  Checkpoint& add(const std::string& name, Batches& batches);
  Checkpoint& add(const std::string& name, int64_t& number);
  Checkpoint& add(const std::string& name, double& number);
  /// Loading resizes the vector to the length that it has in the file.
  Checkpoint& add(const std::string& name, std::vector<double>& numbers);

  /// Writes all the parts. Call it between steps, since gradients are not saved. An existing file is replaced only once
  /// the new one is complete.
  void save(const std::filesystem::path& path, const SaveOptions& options) const;
  void save(const std::filesystem::path& path) const { save(path, SaveOptions()); }

  /// Loads all the parts, or changes none. They keep their precision and device. Parts that are in the file but not in
  /// this list are skipped. Throws a FileError if the file does not match its checksums, or one that lists every name
  /// that is missing, unexpected or mismatched, or has a value too large for its part's dtype.
  LoadResult load(const std::filesystem::path& path, const LoadOptions& options) const;
  LoadResult load(const std::filesystem::path& path) const { return load(path, LoadOptions()); }

 private:
  template <class Part>
  Checkpoint& add_part(const std::string& name, const Part& part);
  void add_parts_to(detail::Slots& slots) const;

  std::vector<std::string> names_;
  std::vector<std::function<void(detail::Slots&)>> parts_;
};

}  // namespace argand
