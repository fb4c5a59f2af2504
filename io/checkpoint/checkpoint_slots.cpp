#include <argand/core/precision.hpp>
#include <argand/io/checkpoint/checkpoint_slots.hpp>
#include <argand/optim/parameter_group.hpp>
#include <argand/tensor/creation.hpp>
#include <argand/tensor/generator_position.hpp>

#include <cmath>
#include <unordered_map>

namespace argand::detail {
namespace {

constexpr std::string_view op = "Checkpoint";

template <class T>
Slot scalar(const std::string& name, T value, std::function<void(const Tensor&)> assign) {
  Slot slot = in_place(name, tensor<T>({value}, Shape()));
  slot.assign = std::move(assign);
  return slot;
}

template <class T>
Slot variable(const std::string& name, T& number) {
  return scalar(name, number, [&number](const Tensor& loaded) { number = loaded.item<T>(); });
}

/// Refuses values outside [least, most].
template <class T>
Slot within(T least, T most, Slot slot) {
  slot.fault_of = [=](const Tensor& loaded) -> std::string {
    for (const T value : loaded.to_vector<T>()) {
      if (value >= least && value <= most) continue;
      return least == most ? fmt::format("is {} in the file, but {} here", value, least)
                           : fmt::format("must lie in [{}, {}], but is {}", least, most, value);
    }
    return {};
  };
  return slot;
}

Slot as_count(Slot slot) { return within<int64_t>(0, max_elements, std::move(slot)); }
Slot as_rate(Slot slot) { return within(0.0, std::numeric_limits<double>::max(), std::move(slot)); }

/// Something that cannot be loaded, but without which the rest would mean something else.
Slot setting(const std::string& name, int64_t value) {
  return within(value, value, scalar(name, value, [](const Tensor& /*loaded*/) {}));
}

Slot vector_slot(const std::string& name, std::vector<double>& numbers) {
  return {.names = {name},
          .value = tensor(numbers, {std::ssize(numbers)}),
          .assign =
              [&numbers](const Tensor& loaded) {
                numbers.resize(loaded.numel());
                loaded.copy_to(numbers);
              },
          .reserve = [&numbers](const Tensor& loaded) { numbers.reserve(loaded.numel()); },
          .dtype = f64};
}

/// Returns a slot for state that the first step makes, and that a file may therefore lack.
Slot optional_state(const std::string& name, Tensor& target, DType dtype, const Shape& shape, Device device) {
  return {.names = {name},
          .value = target,
          .assign = [&target](const Tensor& loaded) { target = loaded; },
          .dtype = dtype,
          .shape = shape,
          .device = device,
          .is_optional = true};
}

/// Adds the moments of a built-in optimizer. A file has either all of them or none.
void add_moments(std::vector<Slot>& slots, const std::string& prefix, ParameterState& state,
                 const GroupOptions& options) {
  const View& parameter = view_of(state.parameter);
  const auto lazy = [&](const char* name, Tensor& target, DType dtype, const char* needed_with = nullptr) {
    Slot slot =
        optional_state(prefix + name, target, dtype, is_floating(dtype) ? parameter.shape : Shape(), parameter.device);
    if (needed_with != nullptr) slot.needed_with = prefix + needed_with;
    return slot;
  };
  const DType wide = widened(parameter.dtype);
  const Moments moments = options.moments();
  slots.push_back(as_count(lazy("steps", state.steps, i64, moments.root ? "root" : "velocity")));
  if (moments.average) slots.push_back(lazy("average", state.average, wide, "steps"));
  if (moments.root)
    slots.push_back(lazy("root", state.root, moments.root_for_each_part ? wide : real_dtype(wide), "steps"));
  // Whatever the momentum is now, since that is loaded too.
  if (options.rule != kernels::StepRule::adam) {
    slots.push_back(lazy("velocity", state.velocity, wide, moments.root ? nullptr : "steps"));
  }
}

/// Lists the file's names that begin with `prefix`, without it.
std::vector<std::string> names_under(const SourceEntries& file, const std::string& prefix) {
  std::vector<std::string> names;
  for (auto entry = file.lower_bound(prefix); entry != file.end() && entry->first.starts_with(prefix); ++entry) {
    names.push_back(entry->first.substr(prefix.size()));
  }
  return names;
}

/// Adds the state of a user's optimizer. Only its `update` knows which tensors there are, so a load takes those that
/// the file has, and the next step checks them.
void add_named_state(Slots& slots, const std::string& prefix, ParameterState& state) {
  const auto named = std::make_shared<std::map<std::string, Tensor>>();
  if (slots.file == nullptr) {
    for (const auto& [name, tensor] : state.named) slots.all.push_back(in_place(prefix + name, tensor));
  } else {
    for (const std::string& name : names_under(*slots.file, prefix)) {
      if (!ParameterState::can_name_state(name)) continue;
      const SourceEntry& entry = slots.file->at(prefix + name);
      const auto held = state.named.find(name);
      const Shape shape = held != state.named.end() ? held->second.shape() : entry.shape;
      slots.all.push_back(optional_state(prefix + name, (*named)[name], entry.dtype, shape, state.parameter.device()));
    }
  }
  // This slot is assigned after those above. Its function also keeps their targets alive.
  slots.all.push_back(as_count(scalar(prefix + "steps", state.updates, [&state, named](const Tensor& loaded) {
    state.updates = loaded.item<int64_t>();
    state.named.swap(*named);
    state.is_just_loaded = true;
  })));
}

/// Names the optimizer that saved the part, if that was another. Its state would mean something else.
void check_optimizer_class(Slots& slots, const std::string& part_name, const std::string& own_class) {
  for (const std::string& name : names_under(*slots.file, part_name + ".")) {
    const std::string saved_class = name.substr(0, name.find('.'));
    // A user's optimizer may keep a state named "lr" for a parameter named "0".
    if (saved_class == own_class || saved_class == "state" || name != saved_class + ".0.lr") continue;
    slots.faults.push_back(
        fmt::format("'{}' is the optimizer {} in the file, but {} here", part_name, saved_class, own_class));
  }
}

}  // namespace

void Slots::add_model(const Module& model) {
  add_module_slots(all, "", model);
  for (const Slot& slot : all) {
    for (const std::string& name : slot.names) {
      if (name.starts_with(part_sign))
        fail(op, "a model's names cannot begin with '{}', but '{}' does", part_sign, name);
    }
  }
}

void Slots::add(const std::string& name, const Module& module) { add_module_slots(all, name + ".", module); }
void Slots::add(const std::string& name, const Tensor& tensor) { all.push_back(in_place(name, tensor)); }
void Slots::add(const std::string& name, int64_t& number) { all.push_back(variable(name, number)); }
void Slots::add(const std::string& name, double& number) { all.push_back(variable(name, number)); }
void Slots::add(const std::string& name, std::vector<double>& numbers) { all.push_back(vector_slot(name, numbers)); }

void Slots::add(const std::string& name, Optimizer& optimizer) {
  if (optimizer.groups_.empty()) fail(op, "the optimizer '{}' has been moved; add it after that", name);
  // By name, so that no reordering can give one parameter the state of another.
  std::unordered_map<const TensorImpl*, std::string> known;
  for (const Slot& slot : all) {
    if (!slot.assign) known.try_emplace(TensorImpl::of(slot.value).get(), slot.names.front());
  }
  // The mark keeps a user's optimizer apart from a built-in one of the same name.
  const bool is_fused = optimizer.groups_.front().options.rule.has_value();
  const std::string class_name = is_fused ? optimizer.name_ : "custom:" + optimizer.name_;
  if (file != nullptr) check_optimizer_class(*this, name, class_name);
  for (std::size_t i = 0; i < optimizer.groups_.size(); ++i) {
    ParameterGroup& group = optimizer.groups_[i];
    const std::string prefix = fmt::format("{}.{}.{}.", name, class_name, i);
    all.push_back(as_rate(variable(prefix + "lr", group.options.lr)));
    all.push_back(within(0.0, std::nextafter(1.0, 0.0), variable(prefix + "momentum", group.options.momentum)));
    for (ParameterState& state : group.states) {
      const auto found = known.find(TensorImpl::of(state.parameter).get());
      if (found == known.end()) {
        fail(op, "'{}' trains a tensor of shape {} that is not in the checkpoint; add it, or its module, first", name,
             state.parameter.shape());
      }
      const std::string state_prefix = fmt::format("{}.state.{}.", name, found->second);
      const View& view = view_of(state.parameter);
      all.push_back(
          optional_state(state_prefix + "master", state.master, widened(view.dtype), view.shape, view.device));
      if (is_fused) {
        add_moments(all, state_prefix, state, group.options);
      } else {
        add_named_state(*this, state_prefix, state);
      }
    }
  }
  optimizers.push_back(&optimizer);
}

void Slots::add(const std::string& name, Schedule& schedule) {
  if (std::ranges::count(optimizers, schedule.optimizer_) == 0) {
    fail(op, "the optimizer of the schedule '{}' holds the present rates; add it first", name);
  }
  all.push_back(as_count(variable(name + ".steps", schedule.steps_)));
  all.push_back(as_rate(vector_slot(name + ".first_rates", schedule.first_rates_)));
}

void Slots::add(const std::string& name, GradScaler& scaler) {
  if (!scaler.checks_.empty()) unfinished_scaler = name;
  // Both are loaded to the host, from where they follow the next loss.
  Slot scale = scalar(name + ".scale", static_cast<float>(scaler.options_.init_scale), [&scaler](const Tensor& loaded) {
    scaler.scale_ = loaded;
    scaler.peaks_ = Tensor();
    scaler.checks_.clear();
    scaler.unscaled_.clear();
  });
  Slot tracker = scalar(name + ".growth_tracker", int64_t{0},
                        [&scaler](const Tensor& loaded) { scaler.growth_tracker_ = loaded; });
  if (scaler.scale_.defined()) {
    scale.value = scaler.scale_;
    tracker.value = scaler.growth_tracker_;
  }
  all.push_back(within(std::numeric_limits<float>::min(), std::numeric_limits<float>::max(), std::move(scale)));
  all.push_back(as_count(std::move(tracker)));
}

void Slots::add(const std::string& name, const Generator& generator) {
  const GeneratorPosition position = position_of(generator);
  for (const auto& [suffix, field] :
       {std::pair(".seed", &GeneratorPosition::seed), {".draws", &GeneratorPosition::draws}}) {
    const auto assign = [generator, member = field](const Tensor& loaded) {
      GeneratorPosition changed = position_of(generator);
      changed.*member = static_cast<std::uint64_t>(loaded.item<int64_t>());
      set_position(generator, changed);
    };
    all.push_back(scalar(name + suffix, static_cast<int64_t>(position.*field), assign));
  }
}

void Slots::add(const std::string& name, Batches& batches) {
  Batches::Options& options = batches.options_;
  all.push_back(setting(name + ".rows", batches.tensors_.front().size(0)));
  all.push_back(setting(name + ".batch_size", batches.batch_size_));
  all.push_back(setting(name + ".shuffle", options.shuffle ? 1 : 0));
  all.push_back(setting(name + ".drop_last", options.drop_last ? 1 : 0));
  all.push_back(as_count(variable(name + ".served", batches.served_)));
  all.push_back(scalar(name + ".seed", static_cast<int64_t>(options.seed), [&batches](const Tensor& loaded) {
    batches.options_.seed = static_cast<std::uint64_t>(loaded.item<int64_t>());
    batches.order_ = Tensor();
  }));
}

}  // namespace argand::detail
