// The C++ types that a parameter in the table of public functions may have, and how each is read from a call.
#include <argand/core/check.hpp>
#include <argand/ops/activation.hpp>
#include <argand/ops/arrange/grids.hpp>
#include <argand/ops/conv.hpp>
#include <argand/ops/detail/table.hpp>
#include <argand/ops/fft.hpp>
#include <argand/ops/index.hpp>
#include <argand/ops/interpolate.hpp>
#include <argand/ops/linalg/decompose.hpp>
#include <argand/ops/loss.hpp>
#include <argand/ops/mel.hpp>
#include <argand/ops/signal/filter.hpp>

#include <fmt/ranges.h>

namespace argand::table {

using detail::Codec;
using detail::fail;

namespace {

template <class T>
concept Optional = std::derived_from<T, std::optional<typename T::value_type>>;

template <class... Names>
constexpr std::array<std::string_view, sizeof...(Names)> words(Names... names) {
  return {names...};
}

// For each enum, what an error message calls it, and then the names of its enumerators in their order.
constexpr auto words_for(Accuracy) { return words("the accuracy", "normwise", "checked", "elementwise"); }
constexpr auto words_for(FftNorm) { return words("the norm", "backward", "ortho", "forward"); }
constexpr auto words_for(GELUApproximation) { return words("approximate", "none", "tanh"); }
constexpr auto words_for(GridIndexing) { return words("indexing", "ij", "xy"); }
constexpr auto words_for(InterpolateMode) { return words("the mode", "nearest", "linear"); }
constexpr auto words_for(Logarithm) { return words("the logarithm", "none", "natural", "base10", "decibels"); }
constexpr auto words_for(MelFormula) { return words("the mel scale", "htk", "slaney"); }
constexpr auto words_for(MelNorm) { return words("the norm", "none", "slaney"); }
constexpr auto words_for(Padding::Rule) { return words("a named padding", "valid", "same", "causal"); }
constexpr auto words_for(PadMode) { return words("the padding mode", "zeros", "reflect", "replicate", "circular"); }
constexpr auto words_for(QRMode) { return words("the mode", "reduced", "complete", "r"); }
constexpr auto words_for(Reduction) { return words("the reduction", "mean", "sum", "none"); }
constexpr auto words_for(ResamplingMethod) { return words("the method", "sinc_interp_hann", "sinc_interp_kaiser"); }
constexpr auto words_for(ScatterReduction) { return words("reduce", "sum", "prod", "mean", "amax", "amin"); }
constexpr auto words_for(SpectrogramNorm) { return words("a named normalization", "window", "frame_length"); }
constexpr auto words_for(SpectrumType) { return words("stype", "power", "magnitude"); }

template <class T>
constexpr Kind kind_of() {
  if (std::same_as<T, Tensor>) return Kind::tensor;
  if (std::same_as<T, Operand>) return Kind::tensor_or_number;
  if (std::same_as<T, Scalar>) return Kind::number;
  if (std::same_as<T, std::vector<Tensor>>) return Kind::tensors;
  if (std::same_as<T, bool>) return Kind::flag;
  if (std::same_as<T, int64_t>) return Kind::integer;
  if (std::same_as<T, double>) return Kind::real;
  if (std::derived_from<T, Shape>) return Kind::integers;
  if (std::same_as<T, ScaleFactors>) return Kind::reals;
  if (detail::OneOf<T, DType, Device, std::string>) return Kind::text;
  if (std::same_as<T, Padding>) return Kind::padding;
  return std::same_as<T, Generator> ? Kind::generator : Kind::choice;
}

template <class T>
Type type_of() {
  if constexpr (Optional<T>) {
    Type type = type_of<typename T::value_type>();
    type.is_optional = true;
    return type;
  } else if constexpr (kind_of<T>() == Kind::choice || kind_of<T>() == Kind::padding) {
    static constexpr auto all = words_for(std::conditional_t<std::is_enum_v<T>, T, Padding::Rule>());
    return {.kind = kind_of<T>(), .choices = std::span(all).subspan(1), .noun = all[0]};
  } else {
    return {kind_of<T>()};
  }
}

/// A tensor or a generator gives none, which is the only default that it can have.
template <class T>
Value encode([[maybe_unused]] const T& member) {
  if constexpr (Optional<T>) {
    return member ? encode(*member) : Value();
  } else if constexpr (kind_of<T>() == Kind::choice) {
    return std::string(type_of<T>().choices[static_cast<std::size_t>(member)]);
  } else if constexpr (kind_of<T>() == Kind::padding) {
    if (member.rule() != Padding::Rule::given) return encode(member.rule());
    std::vector<int64_t> amounts;
    for (int axis = 0; axis < member.before().size(); ++axis) {
      amounts.insert(amounts.end(), {member.before()[axis], member.after()[axis]});
    }
    return amounts;
  } else if constexpr (kind_of<T>() == Kind::reals) {
    return member.values();
  } else if constexpr (!std::same_as<T, Scalar> && (kind_of<T>() <= Kind::tensors || std::same_as<T, Generator>)) {
    return {};
  } else {
    return Codec<T>::encode(member);
  }
}

Padding padding_from(std::string_view op, const std::vector<int64_t>& amounts) {
  if (amounts.size() % 2 != 0) fail(op, "a padding needs two amounts for each axis, but is {}", amounts);
  Shape before;
  Shape after;
  for (std::size_t i = 0; i < amounts.size(); ++i) (i % 2 == 0 ? before : after).push_back(amounts[i]);
  return Padding::asymmetric(before, after);
}

/// Throws std::bad_variant_access for a value of another kind.
template <class T>
T decode(std::string_view op, const Value& value) {
  if constexpr (Optional<T>) {
    return value.index() == 0 ? T() : T(decode<typename T::value_type>(op, value));
  } else if constexpr (kind_of<T>() == Kind::choice) {
    return static_cast<T>(type_of<T>().position_of(op, std::get<std::string>(value)));
  } else if constexpr (kind_of<T>() == Kind::padding) {
    if (const auto* amounts = std::get_if<std::vector<int64_t>>(&value)) return padding_from(op, *amounts);
    const auto rule = decode<Padding::Rule>(op, value);
    return rule == Padding::Rule::given ? Padding() : Padding(rule);
  } else if constexpr (kind_of<T>() == Kind::reals) {
    return std::get<std::vector<double>>(value);
  } else {
    return Codec<T>::decode(value);
  }
}

const Value& default_of(const Call& call, const Parameter& parameter) {
  if (!parameter.default_value) fail<TypeError>(call.function.name, "the argument {} is missing", parameter.name);
  return *parameter.default_value;
}

/// Null if the operand is absent.
const Operand* operand_for(const Call& call, const Parameter& parameter) {
  const std::span<const Operand> operands = call.arguments.operands;
  if (parameter.index >= operands.size()) {
    default_of(call, parameter);
    return nullptr;
  }
  const Operand& operand = operands[parameter.index];
  return operand.is_tensor() && !operand.tensor().defined() ? nullptr : &operand;
}

const Tensor& tensor_at(const Call& call, const Parameter& parameter, std::size_t index) {
  const Operand& operand = call.arguments.operands[index];
  if (operand.is_tensor()) return operand.tensor();
  const bool is_in_list = parameter.type.kind == Kind::tensors;
  fail<TypeError>(call.function.name, "{} must be a tensor, but is a number",
                  is_in_list ? fmt::format("operand {}", index + 1) : std::string(parameter.name));
}

}  // namespace

template <class T>
Type Conversion<T>::type() {
  return type_of<T>();
}

template <class T>
T Conversion<T>::read(const Call& call, std::size_t parameter) {
  const Parameter& wanted = call.function.parameters[parameter];
  const Arguments& given = call.arguments;
  const std::string_view op = call.function.name;
  if constexpr (std::same_as<T, Tensor>) {
    return operand_for(call, wanted) != nullptr ? tensor_at(call, wanted, wanted.index) : Tensor();
  } else if constexpr (std::same_as<T, Operand>) {
    const Operand* operand = operand_for(call, wanted);
    return operand != nullptr ? *operand : Tensor();
  } else if constexpr (std::same_as<T, std::optional<Operand>>) {
    const Operand* operand = operand_for(call, wanted);
    return operand != nullptr ? T(*operand) : std::nullopt;
  } else if constexpr (std::same_as<T, Scalar>) {
    if (wanted.index >= given.operands.size()) return Codec<Scalar>::decode(default_of(call, wanted));
    const Operand& operand = given.operands[wanted.index];
    if (operand.is_tensor()) {
      fail<TypeError>(op, "{} must be a number, but is {}", wanted.name,
                      operand.tensor().defined() ? "a tensor" : "absent");
    }
    return operand.number();
  } else if constexpr (std::same_as<T, std::vector<Tensor>>) {
    T tensors;
    for (std::size_t i = wanted.index; i < given.operands.size(); ++i) tensors.push_back(tensor_at(call, wanted, i));
    return tensors;
  } else if constexpr (std::same_as<T, Generator>) {
    return given.generator != nullptr ? *given.generator : default_generator();
  } else {
    const Value& value = wanted.index < given.options.size() ? given.options[wanted.index] : default_of(call, wanted);
    try {
      return decode<T>(op, value);
    } catch (const std::bad_variant_access&) {
      fail<TypeError>(op, "the option {} cannot be {}", wanted.name, detail::to_string(value));
    }
  }
}

template <class T>
Parameter Conversion<T>::describe(const void* member) {
  const auto assign = [](void* target, const Call& call, std::size_t parameter) {
    *static_cast<T*>(target) = read(call, parameter);
  };
  return {.name = {}, .type = type(), .default_value = encode(*static_cast<const T*>(member)), .assign = assign};
}

template struct Conversion<Tensor>;
template struct Conversion<Operand>;
template struct Conversion<std::optional<Operand>>;
template struct Conversion<Scalar>;
template struct Conversion<std::vector<Tensor>>;
template struct Conversion<bool>;
template struct Conversion<std::optional<bool>>;
template struct Conversion<int64_t>;
template struct Conversion<detail::OptionalInteger>;
template struct Conversion<double>;
template struct Conversion<std::optional<double>>;
template struct Conversion<Dims>;
template struct Conversion<Shape>;
template struct Conversion<ScaleFactors>;
template struct Conversion<DType>;
template struct Conversion<Device>;
template struct Conversion<std::string>;
template struct Conversion<Padding>;
template struct Conversion<Generator>;
template struct Conversion<Accuracy>;
template struct Conversion<std::optional<Accuracy>>;
template struct Conversion<FftNorm>;
template struct Conversion<GELUApproximation>;
template struct Conversion<GridIndexing>;
template struct Conversion<InterpolateMode>;
template struct Conversion<Logarithm>;
template struct Conversion<MelFormula>;
template struct Conversion<MelNorm>;
template struct Conversion<PadMode>;
template struct Conversion<QRMode>;
template struct Conversion<Reduction>;
template struct Conversion<ResamplingMethod>;
template struct Conversion<ScatterReduction>;
template struct Conversion<SpectrogramNorm>;
template struct Conversion<SpectrumType>;

}  // namespace argand::table
