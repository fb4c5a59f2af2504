// The table of public functions: it agrees with the headers, and its calls are the functions' own.
#include <argand/ops/detail/table.hpp>
#include <argand/tests/support/testing.hpp>

#include <map>
#include <regex>
#include <set>

namespace argand::table {
namespace {

using testing::equal;
using testing::throws;

std::vector<std::smatch> matches(const std::string& text, const std::regex& pattern) {
  return {std::sregex_iterator(text.begin(), text.end(), pattern), std::sregex_iterator()};
}

/// The headers of ops/ that the umbrella header includes, and those with their options, without comments.
const std::string& headers() {
  static const std::string text = [] {
    const auto read = [](const std::string& path) { return testing::read_file(testing::source_folder() / path); };
    const std::string umbrella = read("argand.hpp");
    std::string all = read("tensor/reduce_options.hpp") + read("core/accuracy.hpp");
    for (const std::smatch& match : matches(umbrella, std::regex(R"(<argand/(ops/[\w/]+\.hpp)>)")))
      all += read(match[1]);
    return std::regex_replace(all, std::regex(R"(namespace detail \{[^}]*\}|//.*)"), "");
  }();
  return text;
}

/// The parameter lists of the functions of any return type, by name. Operators have no name that could match.
std::multimap<std::string, std::string> declarations() {
  std::multimap<std::string, std::string> found;
  for (const std::smatch& match : matches(headers(), std::regex(R"(\n\w[\w:<>,& ]*[ \n](\w+)\(([^()]*)\)(;| \{))"))) {
    const bool is_constant = match.str().starts_with("\ninline constexpr");
    if (match[1] != "to_string" && !is_constant) found.emplace(match[1], match[2]);
  }
  return found;
}

std::string body_of(const std::string& heading) {
  const std::size_t start = headers().find('{', headers().find(heading + ' ')) + 1;
  return headers().substr(start, headers().find(heading.starts_with("enum") ? "};" : "\n};", start) - start);
}

std::vector<Tensor> call(std::string_view name, const std::vector<Operand>& operands,
                         const std::vector<Value>& options = {}, const Generator* generator = nullptr) {
  return (*public_functions().find(name))({operands, options, generator});
}

TEST(FunctionTable, HasEveryPublicFunctionAndNoOther) {
  std::multiset<std::string> declared;
  std::multiset<std::string> listed;
  for (const auto& declaration : declarations()) declared.insert(declaration.first);
  for (const Function& function : public_functions().functions()) listed.emplace(function.name);
  EXPECT_GT(declared.size(), 140U);
  EXPECT_EQ(listed, declared);
}

TEST(FunctionTable, HasEveryOptionInItsPlaceAndEveryEnumerator) {
  const std::regex options_struct(R"(const (\w+Options)& options)");
  const std::regex member(R"(\n  (?:std::optional<)?([\w:]+)>? (\w+))");
  const std::regex word(R"(\w+)");
  int checked = 0;
  for (const auto& [name, list] : declarations()) {
    std::smatch options;
    if (!std::regex_search(list, options, options_struct)) continue;
    const Function* along_dim = public_functions().find(name + ".dim");
    const Function* function = along_dim != nullptr ? along_dim : public_functions().find(name);
    ASSERT_NE(function, nullptr) << name;
    auto listed = std::ranges::find_if(function->parameters, [](const Parameter& p) { return p.assign != nullptr; });
    std::ptrdiff_t offset = -1;
    const std::string body = body_of("struct " + options.str(1));
    for (const std::smatch& declared : matches(body, member)) {
      if (declared[2] == "by_name") continue;
      ASSERT_NE(listed, function->parameters.end()) << name << " lacks " << declared[2];
      EXPECT_EQ(listed->name, declared.str(2)) << name;
      EXPECT_GT(listed->offset, std::exchange(offset, listed->offset)) << name << ": " << declared[2];
      if (listed->type.kind == Kind::choice) {
        const std::string enumerators = body_of("enum class " + declared.str(1));
        std::vector<std::string> names;
        for (const std::smatch& enumerator : matches(enumerators, word)) names.push_back(enumerator.str());
        EXPECT_TRUE(std::ranges::equal(listed->type.choices, names)) << declared[1];
      }
      ++listed;
      ++checked;
    }
  }
  EXPECT_GT(checked, 300);
}

TEST(FunctionTable, DescribesOperandsOptionsAndResults) {
  const Function& conv = *public_functions().find("conv2d");
  ASSERT_EQ(conv.parameters.size(), 9U);
  EXPECT_FALSE(conv.parameters[1].default_value);
  EXPECT_TRUE(conv.parameters[2].is_operand() && conv.parameters[2].type.is_optional);
  EXPECT_EQ(conv.parameters[3].default_value, Value(std::vector<int64_t>{1}));
  EXPECT_EQ(conv.parameters[7].default_value, Value("zeros"));
  EXPECT_EQ(conv.parameters[7].index, 4U);
  EXPECT_EQ(public_functions().find("max.dim")->result_count, 2U);
  EXPECT_EQ(public_functions().find("lstm")->result_count, 3U);
  EXPECT_TRUE(public_functions().find("batch_norm")->parameters[1].is_written);
  EXPECT_EQ(public_functions().find("max.all"), nullptr);
}

TEST(FunctionTable, CallsGiveWhatTheFunctionsGive) {
  const Tensor x = randn({2, 3, 9}, cf32);
  const Tensor weight = randn({4, 3, 3}, cf32);
  using Integers = std::vector<int64_t>;
  EXPECT_TRUE(equal(call("conv1d", {x, weight})[0], conv1d(x, weight)));
  EXPECT_TRUE(equal(call("conv1d", {x, weight}, {Integers{2}, "causal"})[0],
                    conv1d(x, weight, {}, {.stride = 2, .padding = causal})));
  EXPECT_TRUE(equal(call("conv1d", {x, weight}, {Integers{1}, Integers{2, 1}, Integers{1}, 1, "reflect"})[0],
                    conv1d(x, weight, {}, {.padding = Padding::asymmetric(2, 1), .padding_mode = PadMode::reflect})));
  EXPECT_TRUE(equal(call("pad", {x, 2.5}, {Integers{1, 0}})[0], pad(x, {1, 0}, {.value = 2.5})));
  EXPECT_TRUE(equal(call("clamp", {x.real(), Tensor(), 0.5})[0], clamp(x.real(), std::nullopt, 0.5)));
  EXPECT_TRUE(equal(call("cat", {x, x, x}, {2})[0], cat({x, x, x}, 2)));
  EXPECT_TRUE(equal(call("max.dim", {x}, {1, true})[1], max(x, 1, {.keepdim = true}).indices));
  EXPECT_TRUE(equal(call("hann_window", {}, {8, false, "f64"})[0], hann_window(8, {.periodic = false, .dtype = f64})));
  const Generator generator(5);
  EXPECT_TRUE(equal(call("dropout", {x}, {}, &generator)[0], dropout(x, 0.5, {.generator = Generator(5)})));
}

TEST(FunctionTable, RefusesArgumentsThatDoNotFit) {
  const Tensor x = randn({2, 3, 9});
  EXPECT_TRUE(throws<TypeError>([&] { call("exp", {}); }, {"exp: the argument input is missing"}));
  EXPECT_TRUE(throws<TypeError>([&] { call("softmax", {x}); }, {"softmax: the argument dim is missing"}));
  EXPECT_TRUE(
      throws<TypeError>([&] { call("exp", {x, x}); }, {"exp: at most 1 operands may be given, but there are 2"}));
  EXPECT_TRUE(
      throws<TypeError>([&] { call("exp", {x}, {1}); }, {"exp: at most 0 options may be given, but there are 1"}));
  EXPECT_TRUE(throws<TypeError>([&] { call("cat", {x, 1}); }, {"cat: operand 2 must be a tensor, but is a number"}));
  EXPECT_TRUE(throws<TypeError>([&] { call("softmax", {x}, {1.5}); }, {"softmax: the option dim cannot be 1.5"}));
  EXPECT_TRUE(throws<ValueError>([&] { call("gelu", {x}, {"erf"}); },
                                 {"gelu: approximate must be one of 'none', 'tanh', but is 'erf'"}));
  EXPECT_TRUE(throws<ValueError>([&] { call("gru", {x, Tensor(), x}); },
                                 {"gru: the weights must come in sets of 4, but there are 1"}));
}

}  // namespace
}  // namespace argand::table
