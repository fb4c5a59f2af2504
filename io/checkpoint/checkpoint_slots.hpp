#pragma once

#include <argand/io/checkpoint.hpp>
#include <argand/layers/state_loader.hpp>

// What each kind of part keeps in a checkpoint, and under which names. All of this is the stored format.
namespace argand::detail {

/// Begins the names of all parts but the model.
inline constexpr char part_sign = '@';

/// The slots of all parts, as they are now.
struct Slots {
  void add_model(const Module& model);
  void add(const std::string& name, const Module& module);
  void add(const std::string& name, const Tensor& tensor);
  void add(const std::string& name, Optimizer& optimizer);
  void add(const std::string& name, Schedule& schedule);
  void add(const std::string& name, GradScaler& scaler);
  void add(const std::string& name, const Generator& generator);
  void add(const std::string& name, Batches& batches);
  void add(const std::string& name, int64_t& number);
  void add(const std::string& name, double& number);
  void add(const std::string& name, std::vector<double>& numbers);

  /// The tensors of the file that is being loaded. It is null for a save.
  const SourceEntries* file = nullptr;
  std::vector<Slot> all{};
  std::vector<const Optimizer*> optimizers{};
  /// Reasons to refuse the file that no single slot would report.
  std::vector<std::string> faults{};
  /// The name of a scaler whose iteration has not ended, if there is one.
  std::string unfinished_scaler{};
};

}  // namespace argand::detail
