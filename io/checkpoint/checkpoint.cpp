#include <argand/io/checkpoint/checkpoint_slots.hpp>
#include <argand/io/checkpoint/safetensors_file.hpp>
#include <argand/io/safetensors.hpp>
#include <argand/tensor/impl.hpp>

namespace argand {

using namespace detail;

namespace {

/// A checkpoint's file, as the source of a load.
class FileSource final : public StateSource {
 public:
  /// `parts` are the names of all parts but the model.
  FileSource(const std::filesystem::path& path, const std::vector<std::string>& parts) : file_(path), parts_(parts) {
    for (const auto& [name, stored] : file_.layout().tensors) {
      entries_[name] = {stored.items.dtype, stored.items.shape};
      if (stored.is_supported) continue;
      entries_[name].fault = fmt::format("has the dtype {}, which is not supported", quoted_text(stored.type));
    }
  }

  const std::map<std::string, std::string>& metadata() const { return file_.layout().metadata; }
  const SourceEntries& entries() const override { return entries_; }
  Tensor read(const std::string& name) const override { return file_.read(name); }
  /// Damage to what is not loaded is reported too, while an intact copy of the file may still exist.
  void skip(const std::string& name) const override { file_.verify(name); }

  Owner owner_of(const std::string& name) const override {
    if (!name.starts_with(part_sign)) return Owner::model;
    return std::ranges::count(parts_, name.substr(0, name.find('.'))) > 0 ? Owner::other_part : Owner::nobody;
  }

  std::string_view title() const override { return "the file"; }

  [[noreturn]] void refuse(const std::vector<std::string>& faults) const override {
    std::string lines;
    for (const std::string& fault : faults) lines += fmt::format("\n  {}", printable(fault));
    fail<FileError>(file_.name(), "nothing was loaded, since the file does not fit:{}", lines);
  }

 private:
  SafetensorsFile file_;
  const std::vector<std::string>& parts_;
  SourceEntries entries_;
};

}  // namespace

Checkpoint::Checkpoint(const Module& model) : parts_{[model](Slots& slots) { slots.add_model(model); }} {}

/// `Part` is a handle, or a reference to anything else.
template <class Part>
Checkpoint& Checkpoint::add_part(const std::string& name, const Part& part) {
  const std::string signed_name = part_sign + name;
  if (name.empty() || name.find('.') != std::string::npos) {
    fail("Checkpoint::add", "a name cannot be empty or hold a dot, but is '{}'", name);
  }
  if (std::ranges::count(names_, signed_name) > 0) fail("Checkpoint::add", "there already is a part named '{}'", name);
  parts_.emplace_back([signed_name, part](Slots& slots) { slots.add(signed_name, part); });
  names_.push_back(signed_name);
  return *this;
}

Checkpoint& Checkpoint::add(const std::string& name, const Module& module) { return add_part(name, module); }
Checkpoint& Checkpoint::add(const std::string& name, const Tensor& tensor) {
  impl_of("Checkpoint::add", tensor);
  return add_part(name, tensor);
}
Checkpoint& Checkpoint::add(const std::string& name, Optimizer& optimizer) {
  return add_part(name, std::ref(optimizer));
}
Checkpoint& Checkpoint::add(const std::string& name, Schedule& schedule) { return add_part(name, std::ref(schedule)); }
Checkpoint& Checkpoint::add(const std::string& name, GradScaler& scaler) { return add_part(name, std::ref(scaler)); }
Checkpoint& Checkpoint::add(const std::string& name, const Generator& generator) { return add_part(name, generator); }
Checkpoint& Checkpoint::add(const std::string& name, Batches& batches) { return add_part(name, std::ref(batches)); }
Checkpoint& Checkpoint::add(const std::string& name, int64_t& number) { return add_part(name, std::ref(number)); }
Checkpoint& Checkpoint::add(const std::string& name, double& number) { return add_part(name, std::ref(number)); }
Checkpoint& Checkpoint::add(const std::string& name, std::vector<double>& numbers) {
  return add_part(name, std::ref(numbers));
}

void Checkpoint::add_parts_to(Slots& slots) const {
  for (const auto& add_to : parts_) add_to(slots);
}

void Checkpoint::save(const std::filesystem::path& path, const SaveOptions& options) const {
  Slots listed;
  add_parts_to(listed);
  if (!listed.unfinished_scaler.empty()) {
    fail<GradientError>("Checkpoint::save", "'{}' is in the middle of an iteration; call update() first",
                        listed.unfinished_scaler);
  }
  std::map<std::string, Tensor> tensors;
  for (const Slot& slot : listed.all) {
    if (!slot.value.defined()) continue;
    for (const std::string& name : slot.names) tensors[name] = slot.value;
  }
  write_safetensors(path, tensors, {options.metadata});
}

Checkpoint::LoadResult Checkpoint::load(const std::filesystem::path& path, const LoadOptions& options) const {
  const FileSource source(path, names_);
  Slots listed{.file = &source.entries()};
  add_parts_to(listed);
  LoadResult result{.missing_keys = {}, .unexpected_keys = {}, .metadata = source.metadata()};
  IncompatibleKeys keys = load_slots("Checkpoint::load", listed.all, source, options.strict, listed.faults);
  result.missing_keys = std::move(keys.missing_keys);
  result.unexpected_keys = std::move(keys.unexpected_keys);
  return result;
}

}  // namespace argand
