#include <argand/kernels/copy.hpp>
#include <argand/layers/module_state.hpp>
#include <argand/layers/state_loader.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tensor/narrowing.hpp>

#include <fmt/ranges.h>

#include <cstring>
#include <set>
#include <unordered_map>

namespace argand {

using namespace detail;

namespace {

using Owner = StateSource::Owner;

/// Whether the entry is the slot's complex tensor as `view_as_real` gives it. That is how PyTorch's complex32 and
/// complex128 get into a file.
bool holds_pairs_for(const Slot& slot, const SourceEntry& entry) {
  const int rank = entry.shape.size();
  return is_complex(slot.dtype) && is_floating(entry.dtype) && !is_complex(entry.dtype) && rank > 0 &&
         entry.shape.back() == 2 && slot.shape == part(entry.shape, 0, rank - 1);
}

/// Only the precision may differ.
bool fits(const Slot& slot, const SourceEntry& entry) {
  return holds_pairs_for(slot, entry) ||
         (is_floating(entry.dtype) == is_floating(slot.dtype) && is_complex(entry.dtype) == is_complex(slot.dtype) &&
          (slot.shape ? *slot.shape == entry.shape : entry.shape.size() == 1));
}

/// Compares two row-major tensors of one dtype and shape.
bool have_same_bits(const Tensor& a, const Tensor& b) {
  return a.numel() == 0 || std::memcmp(view_of(a.to(Device::cpu())).data, view_of(b.to(Device::cpu())).data,
                                       a.numel() * element_size(a.dtype())) == 0;
}

/// Compares a source with the slots and reads it, without changing them.
class Reader {
 public:
  Reader(const StateSource& source, bool strict, std::vector<std::string> faults)
      : source_(source), entries_(source.entries()), strict_(strict), faults_(std::move(faults)) {}

  /// Reads only the few tensors whose slots check their values, such as counts and rates.
  void check(const std::vector<Slot>& slots) {
    std::set<std::string_view> expected;
    for (const Slot& slot : slots) {
      expected.insert(slot.names.begin(), slot.names.end());
      check(slot);
    }
    for (const auto& [name, entry] : entries_) {
      if (expected.contains(name)) continue;
      skipped_.push_back(name);
      if (may_differ(name)) {
        keys.unexpected_keys.push_back(name);
      } else if (source_.owner_of(name) != Owner::nobody) {
        note(name, "is unexpected");
      }
    }
    require_no_faults();
  }

  /// Returns the tensor that each slot is to hold. It is undefined where the source has none.
  std::vector<Tensor> read(const std::vector<Slot>& slots) {
    for (const std::string& name : skipped_) source_.skip(name);
    std::vector<Tensor> values;
    values.reserve(slots.size());
    for (const Slot& slot : slots) {
      Tensor first;
      for (const std::string& name : slot.names) {
        if (!entries_.contains(name)) continue;
        const Tensor value = read(slot, name);
        if (!first.defined()) {
          first = value;
        } else if (!have_same_bits(first, value)) {
          note(name,
               fmt::format("is tied to '{}' here, but differs from it in {}", slot.names.front(), source_.title()));
        }
      }
      values.push_back(first.defined() ? first.to(slot.device) : first);
    }
    require_no_faults();
    return values;
  }

  IncompatibleKeys keys;

 private:
  bool may_differ(const std::string& name) const { return !strict_ && source_.owner_of(name) == Owner::model; }

  void check(const Slot& slot) {
    bool is_present = false;
    for (const std::string& name : slot.names) {
      if (!entries_.contains(name)) continue;
      is_present = true;
      const SourceEntry& entry = entries_.at(name);
      if (!entry.fault.empty()) {
        note(name, entry.fault);
      } else if (!fits(slot, entry)) {
        note(name, fmt::format("is {} {} in {}, but {} {} here", entry.dtype, entry.shape, source_.title(), slot.dtype,
                               slot.shape ? to_string(*slot.shape) : "[n]"));
      } else if (slot.fault_of) {
        if (const std::string fault = slot.fault_of(read(slot, name)); !fault.empty()) note(name, fault);
      }
    }
    const std::string& name = slot.names.front();
    if (is_present) {
      if (!slot.assign && slot.value.is_frozen()) note(name, "is frozen here; unfreeze() it first");
    } else if (!slot.is_optional && may_differ(name)) {
      keys.missing_keys.push_back(name);
    } else if (!slot.is_optional || (!slot.needed_with.empty() && entries_.contains(slot.needed_with))) {
      note(name, "is missing");
    }
  }

  Tensor read(const Slot& slot, const std::string& name) {
    const Tensor value = source_.read(name);
    if (const std::optional<std::string> excess = find_overflow(value, slot.dtype)) {
      note(name, fmt::format("holds {} in {}, which is too large for {} here", *excess, source_.title(), slot.dtype));
    }
    return (holds_pairs_for(slot, entries_.at(name)) ? view_as_complex(value) : value).to(slot.dtype);
  }

  void note(const std::string& name, const std::string& fault) {
    faults_.push_back(fmt::format("'{}' {}", name, fault));
  }

  void require_no_faults() const {
    if (!faults_.empty()) source_.refuse(faults_);
  }

  const StateSource& source_;
  const SourceEntries& entries_;
  bool strict_;
  std::vector<std::string> skipped_;
  std::vector<std::string> faults_;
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

/// The argument of `load_state_dict`.
class Dictionary final : public StateSource {
 public:
  static constexpr std::string_view op = "load_state_dict";

  explicit Dictionary(const std::map<std::string, Tensor>& values) : values_(values) {
    for (const auto& [name, value] : values) {
      entries_[name] =
          value.defined() ? SourceEntry{value.dtype(), value.shape()} : SourceEntry{.fault = "is undefined"};
    }
  }

  const SourceEntries& entries() const override { return entries_; }

  Tensor read(const std::string& name) const override {
    const View& view = view_of(values_.at(name));
    Tensor copy = allocate(op, view.shape, view.dtype, view.device);
    kernels::copy(view, view_of(copy));
    return copy;
  }

  std::string_view title() const override { return "the dictionary"; }

  [[noreturn]] void refuse(const std::vector<std::string>& faults) const override {
    fail(op, "nothing was loaded, since the dictionary does not fit:\n  {}", fmt::to_string(fmt::join(faults, "\n  ")));
  }

 private:
  const std::map<std::string, Tensor>& values_;
  SourceEntries entries_;
};

}  // namespace

Slot detail::in_place(const std::string& name, const Tensor& tensor) {
  const View& view = view_of(tensor);
  return {.names = {name}, .value = tensor, .dtype = view.dtype, .shape = view.shape, .device = view.device};
}

void detail::add_module_slots(std::vector<Slot>& slots, const std::string& prefix, const Module& module) {
  note_members(module);
  std::unordered_map<const TensorImpl*, std::size_t> places;
  const auto add_own = [&](const ModuleState& state, const std::string& path) {
    for (const ModuleState::Entry& entry : state.tensors) {
      const auto [place, is_new] = places.try_emplace(TensorImpl::of(entry.tensor).get(), slots.size());
      if (is_new) {
        slots.push_back(in_place(path + entry.name, entry.tensor));
        slots.back().is_optional = entry.follows_from_options;
      } else {
        slots[place->second].names.push_back(path + entry.name);
      }
    }
  };
  ModuleState::of(module).for_each(add_own, prefix);
}

IncompatibleKeys detail::load_slots(std::string_view op, const std::vector<Slot>& slots, const StateSource& source,
                                    bool strict, std::vector<std::string> faults) {
  Reader reader(source, strict, std::move(faults));
  reader.check(slots);
  const std::vector<Tensor> values = reader.read(slots);
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (slots[i].reserve) slots[i].reserve(values[i]);
  }
  // This is the last step that can refuse. It also drops kept weights, and makes optimizers refresh their master
  // copies.
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (!slots[i].assign && values[i].defined()) begin_write(op, slots[i].value);
  }
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (slots[i].assign) {
      slots[i].assign(values[i]);
    } else if (values[i].defined()) {
      overwrite(slots[i].value, values[i]);
    }
  }
  return std::move(reader.keys);
}

IncompatibleKeys Module::load_state_dict(const std::map<std::string, Tensor>& values,
                                         const LoadStateDictOptions& options) {
  std::vector<Slot> slots;
  add_module_slots(slots, "", *this);
  return load_slots(Dictionary::op, slots, Dictionary(values), options.strict);
}

}  // namespace argand
