#include <argand/io/checkpoint_slots.hpp>
#include <argand/io/narrowing.hpp>
#include <argand/io/safetensors.hpp>
#include <argand/io/safetensors_file.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/tensor/impl.hpp>

#include <cstring>
#include <set>

namespace argand {

using namespace detail;

namespace {

bool is_of_model(const std::string& name) { return !name.starts_with(part_sign); }

/// As view_as_real gives a complex tensor, which is how PyTorch's complex32 and complex128 get into a file.
bool holds_pairs_for(const Slot& slot, const NpyHeader& items) {
  const int rank = items.shape.size();
  return is_complex(slot.dtype) && items.kind == 'f' && rank > 0 && items.shape.back() == 2 &&
         slot.shape == part(items.shape, 0, rank - 1);
}

/// Only the precision may differ.
bool fits(const Slot& slot, const NpyHeader& items) {
  return holds_pairs_for(slot, items) ||
         (is_floating(items.dtype) == is_floating(slot.dtype) && is_complex(items.dtype) == is_complex(slot.dtype) &&
          (slot.shape ? *slot.shape == items.shape : items.shape.size() == 1));
}

/// For tensors as they were read.
bool have_same_bits(const Tensor& a, const Tensor& b) {
  return a.numel() == 0 || std::memcmp(view_of(a).data, view_of(b).data, a.numel() * element_size(a.dtype())) == 0;
}

/// Compares a file with the slots and reads it, without changing them.
class Loader {
 public:
  Loader(const std::filesystem::path& path, bool strict) : file_(path), strict_(strict) {
    result.metadata = file_.layout().metadata;
  }

  /// Needs the header, and of the data only the counts and rates.
  void check(const std::vector<Slot>& slots, const std::vector<std::string>& parts) {
    std::set<std::string_view> expected;
    for (const Slot& slot : slots) {
      expected.insert(slot.names.begin(), slot.names.end());
      check(slot);
    }
    for (const auto& [name, tensor] : stored()) {
      if (expected.contains(name)) continue;
      passed_over_.push_back(name);
      if (is_of_model(name) && !strict_) {
        result.unexpected_keys.push_back(name);
      } else if (is_of_model(name) || std::ranges::count(parts, name.substr(0, name.find('.'))) > 0) {
        note(name, "is unexpected");
      }
    }
    require_no_faults();
  }

  /// For each slot, the tensor that it is to hold; undefined where the file has none.
  std::vector<Tensor> read(const std::vector<Slot>& slots) {
    // Damage to what is not loaded is reported too, while a sound copy of the file may still exist.
    for (const std::string& name : passed_over_) file_.verify(name);
    std::vector<Tensor> values;
    values.reserve(slots.size());
    for (const Slot& slot : slots) {
      Tensor first;
      for (const std::string& name : slot.names) {
        if (!stored().contains(name)) continue;
        const Tensor value = read(slot, name);
        if (!first.defined()) {
          first = value;
        } else if (!have_same_bits(first, value)) {
          note(name,
               fmt::format("is tied to '{}' here, but differs from it in the file", printable(slot.names.front())));
        }
      }
      values.push_back(first.defined() ? first.to(slot.device) : first);
    }
    require_no_faults();
    return values;
  }

  Checkpoint::LoadResult result;

 private:
  const std::map<std::string, StoredTensor>& stored() const { return file_.layout().tensors; }

  void check(const Slot& slot) {
    bool is_present = false;
    for (const std::string& name : slot.names) {
      if (!stored().contains(name)) continue;
      is_present = true;
      const NpyHeader& items = stored().at(name).items;
      if (!stored().at(name).is_supported) {
        note(name, fmt::format("has the dtype {}, which is not supported", quoted_text(stored().at(name).type)));
      } else if (!fits(slot, items)) {
        note(name, fmt::format("is {} {} in the file, but {} {} here", items.dtype, items.shape, slot.dtype,
                               slot.shape ? to_string(*slot.shape) : "[n]"));
      } else if (slot.fault_of) {
        if (const std::string fault = slot.fault_of(read(slot, name)); !fault.empty()) note(name, fault);
      }
    }
    const std::string& name = slot.names.front();
    if (is_present) {
      if (!slot.assign && slot.value.is_frozen()) note(name, "is frozen here; unfreeze() it first");
    } else if (!slot.is_optional && is_of_model(name) && !strict_) {
      result.missing_keys.push_back(name);
    } else if (!slot.is_optional || (!slot.needed_with.empty() && stored().contains(slot.needed_with))) {
      note(name, "is missing");
    }
  }

  Tensor read(const Slot& slot, const std::string& name) {
    const Tensor value = file_.read(name);
    if (const std::optional<std::string> excess = find_overflow(value, slot.dtype)) {
      note(name, fmt::format("holds {} in the file, which is too large for {} here", *excess, slot.dtype));
    }
    return (holds_pairs_for(slot, stored().at(name).items) ? view_as_complex(value) : value).to(slot.dtype);
  }

  void note(const std::string& name, const std::string& fault) {
    faults_ += fmt::format("\n  '{}' {}", printable(name), fault);
  }

  void require_no_faults() const {
    if (!faults_.empty()) fail<FileError>(file_.name(), "nothing was loaded, since the file does not fit:{}", faults_);
  }

  SafetensorsFile file_;
  bool strict_;
  std::vector<std::string> passed_over_;
  std::string faults_;
};

/// Takes over the value's memory, unless a view or a pointer could tell that from a copy.
void overwrite(const Tensor& target, const Tensor& value) {
  TensorImpl& impl = *TensorImpl::of(target);
  if (impl.storage.use_count() > 1 || impl.storage->exposed() || impl.view.strides != view_of(value).strides) {
    kernels::copy(view_of(value), impl.view);
    return;
  }
  impl.storage = TensorImpl::of(value)->storage;
  impl.view = view_of(value);
}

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

Slots Checkpoint::slots() const {
  Slots slots;
  for (const auto& add_to : parts_) add_to(slots);
  return slots;
}

void Checkpoint::save(const std::filesystem::path& path, const SaveOptions& options) const {
  const Slots listed = slots();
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
  const std::vector<Slot> all = slots().all;
  Loader loader(path, options.strict);
  loader.check(all, names_);
  const std::vector<Tensor> values = loader.read(all);
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].reserve) all[i].reserve(values[i]);
  }
  // This is the last that can refuse. It also drops kept weights, and tells optimizers to refresh their master copies.
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!all[i].assign && values[i].defined()) begin_write("Checkpoint::load", all[i].value);
  }
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].assign) {
      all[i].assign(values[i]);
    } else if (values[i].defined()) {
      overwrite(all[i].value, values[i]);
    }
  }
  return std::move(loader.result);
}

}  // namespace argand
