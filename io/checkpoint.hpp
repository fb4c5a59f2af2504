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

/// Lists what belongs in a safetensors file: a model under PyTorch's names, and any other parts under names of your
/// own. One list both saves and loads. It refers to its parts, which must outlive it and stay where they are.
class Checkpoint {
 public:
  struct SaveOptions {
    /// UTF-8 text. No key may begin with "argand.".
    std::map<std::string, std::string> metadata{};
  };
  struct LoadOptions {
    /// If false, the file may lack some of the model's names, and have others. The added parts must still be whole.
    bool strict = true;
  };
  struct LoadResult {
    // What a load that is not strict has passed over.
    std::vector<std::string> missing_keys;
    std::vector<std::string> unexpected_keys;
    std::map<std::string, std::string> metadata;
  };

  explicit Checkpoint(const Module& model);

  // Names are unique, and have no dot.
  Checkpoint& add(const std::string& name, const Module& module);
  /// It is loaded in place, as a parameter is.
  Checkpoint& add(const std::string& name, const Tensor& tensor);
  /// Its parameters must be in the model, or in a part that was added before it.
  Checkpoint& add(const std::string& name, Optimizer& optimizer);
  /// Its optimizer must have been added before it.
  Checkpoint& add(const std::string& name, Schedule& schedule);
  Checkpoint& add(const std::string& name, GradScaler& scaler);
  Checkpoint& add(const std::string& name, const Generator& generator);
  Checkpoint& add(const std::string& name, Batches& batches);
  Checkpoint& add(const std::string& name, int64_t& number);
  Checkpoint& add(const std::string& name, double& number);
  /// It takes the length that it has in the file.
  Checkpoint& add(const std::string& name, std::vector<double>& numbers);

  /// Call it between steps: gradients are not saved. The file is replaced only once it is complete.
  void save(const std::filesystem::path& path, const SaveOptions& options) const;
  void save(const std::filesystem::path& path) const { save(path, SaveOptions()); }

  /// Changes all the parts or none. They keep their precision and device. Parts that the file has but this list has
  /// not are passed over. Throws a FileError if the file does not match its checksums, or one that lists every name
  /// that is missing, unexpected or mismatched, or has a value too large for its part's dtype.
  LoadResult load(const std::filesystem::path& path, const LoadOptions& options) const;
  LoadResult load(const std::filesystem::path& path) const { return load(path, LoadOptions()); }

 private:
  template <class Part>
  Checkpoint& add_part(const std::string& name, const Part& part);
  detail::Slots slots() const;

  std::vector<std::string> names_;
  std::vector<std::function<void(detail::Slots&)>> parts_;
};

}  // namespace argand
