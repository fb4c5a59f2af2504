#pragma once

#include <argand/tensor/fields.hpp>
#include <argand/tensor/operand.hpp>
#include <argand/tensor/random.hpp>

#include <array>
#include <span>

// The table of public functions. It describes each function of ops/ and calls it by name, so that bindings and files
// need no code for any one of them. A source file lists its functions at its end:
//
//   template <>
//   Members members_of(LeakyReLUOptions& o) { return {{"negative_slope", o.negative_slope}}; }
//
//   table.add("leaky_relu", leaky_relu, {"input"}).activation(Domain::real, "LeakyReLU");
//
// The names are PyTorch's. The types follow from the C++ signature, and the options' defaults from their struct.
namespace argand::table {

using detail::Value;

enum class Kind : std::uint8_t {
  // Operands. One that is absent is an undefined tensor.
  tensor,
  tensor_or_number,
  number,
  /// Takes all the operands that are left.
  tensors,

  // Options. Each is a Value.
  flag,
  integer,
  real,
  integers,
  reals,
  /// A string among the type's `choices`.
  choice,
  /// The name of a dtype or a device, or an equation.
  text,
  /// One of the type's `choices`, or the amounts before and after each axis in turn.
  padding,

  generator,
};

struct Type {
  /// The number of the enumerator that is called `given`. Throws, in the name of `op`, if there is none.
  std::size_t position_of(std::string_view op, std::string_view given) const;

  Kind kind;
  /// Whether it may be none.
  bool is_optional = false;
  /// The names of the enumerators, in their order.
  std::span<const std::string_view> choices{};
  /// What an error message calls the choice.
  std::string_view noun{};
};

/// The arguments of one call. Any that are missing at the end of a list take their defaults.
struct Arguments {
  std::span<const Operand> operands{};
  std::span<const Value> options{};
  /// Null stands for the default generator.
  const Generator* generator = nullptr;
};

struct Call;

/// A parameter of a function, or a member of its options struct.
struct Parameter {
  bool is_operand() const { return type.kind <= Kind::tensors; }
  bool is_option() const { return !is_operand() && type.kind != Kind::generator; }

  std::string_view name;
  Type type;
  /// Empty if the argument is required.
  std::optional<Value> default_value{};
  /// Its position among the operands, or among the options.
  std::size_t index = 0;
  /// Whether the function may write to this tensor.
  bool is_written = false;
  /// For a member, these say where it lies in the struct and how to set it.
  std::ptrdiff_t offset = 0;
  void (*assign)(void* member, const Call& call, std::size_t parameter) = nullptr;
};

/// How an activation treats complex values.
enum class Domain : std::uint8_t {
  /// It refuses them.
  real,
  holomorphic,
  /// It applies to each part the function whose name lacks the leading "c" or "split_".
  part_by_part,
  modulus_or_phase,
};

struct Activation {
  Domain domain;
  /// The name of the layer class that applies it.
  std::string_view layer;
};

struct Function {
  /// Throws TypeError or ValueError for arguments that do not fit the parameters.
  std::vector<Tensor> operator()(const Arguments& arguments) const;

  // These complete an entry.
  Function& summarize(std::string_view sentence);
  Function& activation(Domain domain, std::string_view layer);
  Function& shaped_by_values();
  Function& writes(std::initializer_list<std::string_view> tensors, std::string_view flag);

  std::string_view name;
  /// Tells functions of one name apart, as "dim" does in "max.dim". It is empty for the first of them.
  std::string_view overload{};
  /// In the order of the C++ signature, with the options struct replaced by its members.
  std::vector<Parameter> parameters{};
  /// It is 0 if the number depends on the operands.
  std::size_t result_count = 1;
  /// What the name alone does not say. It may be empty.
  std::string_view summary{};
  std::optional<Activation> as_activation{};
  /// Whether the shape of a result may depend on the values of an operand, which rules out a DryRun.
  bool has_value_dependent_shape = false;
  /// The position among the options of the flag without which the function writes to no tensor.
  std::optional<std::size_t> writing_flag{};
  /// The C++ function without its type, and the caller that knows the type.
  void (*address)() = nullptr;
  std::vector<Tensor> (*invoke)(const Call& call) = nullptr;
};

struct Call {
  const Function& function;
  const Arguments& arguments;
};

/// Connects a C++ type to the table. table/types.cpp instantiates it for each type that a parameter may have.
template <class T>
struct Conversion {
  static Type type();
  static T read(const Call& call, std::size_t parameter);
  /// Describes a member of an options struct, whose present value is the default.
  static Parameter describe(const void* member);
};

/// A member of an options struct. Unlike a primitive's Field, it may be a tensor or a generator.
struct Member {
  template <class T>
  Member(std::string_view text, T& member) : name(text), address(&member), describe(Conversion<T>::describe) {}

  std::string_view name;
  const void* address;
  Parameter (*describe)(const void* member);
};

using Members = std::vector<Member>;

/// Lists every member of an options struct in its order. Each struct has a specialization.
template <class Options>
Members members_of(Options& o);

/// The name of a parameter before the options struct, and its default. std::nullopt stands for none or an empty list.
struct Named {
  Named(const char* text) : name(text) {}
  Named(const char* text, std::optional<double> fallback) : name(text), has_default(true), number(fallback) {}

  std::string_view name;
  bool has_default = false;
  std::optional<double> number{};
};

class Table {
 public:
  /// An overloaded function needs its signature spelt out, as in `add<Tensor(const Tensor&)>`.
  template <class Signature>
  Function& add(std::string_view name, Signature* function, std::initializer_list<Named> names) {
    return add_typed(name, function, names);
  }

  std::span<const Function> functions() const { return functions_; }
  /// Takes "name" or "name.overload", and gives null if there is no such function.
  const Function* find(std::string_view name) const;

 private:
  template <class Result, class... Ts>
  Function& add_typed(std::string_view name, Result (*function)(Ts...), std::span<const Named> names) {
    Function& entry = begin_entry(name, names.size(), (0 + ... + !std::is_aggregate_v<std::decay_t<Ts>>));
    entry.result_count = count_results<Result>();
    entry.address = reinterpret_cast<void (*)()>(function);
    entry.invoke = [](const Call& call) {
      return invoke(reinterpret_cast<Result (*)(Ts...)>(call.function.address), call, std::index_sequence_for<Ts...>());
    };
    (declare<std::decay_t<Ts>>(entry, names), ...);
    return entry;
  }

  /// The only aggregate among a function's parameters is its options struct, which comes last.
  template <class T>
  static void declare(Function& entry, [[maybe_unused]] std::span<const Named> names) {
    if constexpr (std::is_aggregate_v<T>) {
      T defaults;
      add_members(entry, &defaults, members_of(defaults));
    } else {
      add_parameter(entry, names[entry.parameters.size()], Conversion<T>::type());
    }
  }

  template <class T>
  static T read(const Call& call, std::size_t parameter) {
    if constexpr (std::is_aggregate_v<T>) {
      T options;
      assign_members(&options, call, parameter);
      return options;
    } else {
      return Conversion<T>::read(call, parameter);
    }
  }

  template <class Result, class... Ts, std::size_t... Positions>
  static std::vector<Tensor> invoke(Result (*function)(Ts...), const Call& call,
                                    std::index_sequence<Positions...> /*positions*/) {
    return flattened(function(read<std::decay_t<Ts>>(call, Positions)...));
  }

  // A function returns a Tensor, a bool, a list of tensors, or a struct or an array of two or three.
  template <class Result>
  static constexpr std::size_t count_results() {
    if constexpr (std::is_aggregate_v<Result>) return sizeof(Result) / sizeof(Tensor);
    return std::same_as<Result, std::vector<Tensor>> ? 0 : 1;
  }
  static std::vector<Tensor> flattened(const Tensor& result);
  static std::vector<Tensor> flattened(bool result);
  static std::vector<Tensor> flattened(std::vector<Tensor> results) { return results; }
  template <class Result>
    requires std::is_aggregate_v<Result>
  static std::vector<Tensor> flattened(const Result& results) {
    if constexpr (count_results<Result>() == 2) {
      const auto& [first, second] = results;
      return {first, second};
    } else {
      const auto& [first, second, third] = results;
      return {first, second, third};
    }
  }

  Function& begin_entry(std::string_view name, std::size_t names_given, std::size_t names_needed);
  static void add_parameter(Function& entry, const Named& named, const Type& type);
  static void add_members(Function& entry, const void* defaults, const Members& members);
  static void assign_members(void* options, const Call& call, std::size_t first);

  std::vector<Function> functions_;
};

/// Every function that the public headers of ops/ declare.
const Table& public_functions();

// Each of these is at the end of the source file that it is named after.
void list_activation(Table& table);
void list_arithmetic(Table& table);
void list_attention(Table& table);
void list_bilinear(Table& table);
void list_compare(Table& table);
void list_complex(Table& table);
void list_conv(Table& table);
void list_decompose(Table& table);
void list_dropout(Table& table);
void list_einsum(Table& table);
void list_elementary(Table& table);
void list_fft(Table& table);
void list_filter(Table& table);
void list_grids(Table& table);
void list_index(Table& table);
void list_interpolate(Table& table);
void list_join(Table& table);
void list_likelihood(Table& table);
void list_loss(Table& table);
void list_masks(Table& table);
void list_matmul(Table& table);
void list_matrices(Table& table);
void list_mel(Table& table);
void list_norm(Table& table);
void list_pad(Table& table);
void list_pool(Table& table);
void list_predicates(Table& table);
void list_random(Table& table);
void list_rearrange(Table& table);
void list_recurrent(Table& table);
void list_reduction(Table& table);
void list_rotary(Table& table);
void list_scan(Table& table);
void list_solve(Table& table);
void list_sort(Table& table);
void list_spectral_conv(Table& table);
void list_spectrogram(Table& table);
void list_ssim(Table& table);
void list_statistics(Table& table);
void list_stft(Table& table);
void list_window(Table& table);

}  // namespace argand::table
