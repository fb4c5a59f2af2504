#include <argand/tests/support/declarations.hpp>
#include <argand/tests/support/testing.hpp>

#include <regex>

namespace argand::testing {
namespace {

/// The text without comments, preprocessor lines and attributes.
std::string code_of(const std::string& header) {
  return std::regex_replace(header, std::regex(R"(//.*|#.*|\[\[\w+\]\])"), "");
}

/// The statements of a scope and of its public namespaces. Whatever stands in brackets of any kind is dropped.
std::vector<std::string> statements_of(const std::string& code) {
  const std::regex public_namespace(R"(\s*(inline\s+)?namespace\s+(?!(\w+::)*detail\b)[\w:]+\s*)");
  std::vector<std::string> statements(1);
  int depth = 0;
  int angles = 0;
  for (const char c : code) {
    std::string& statement = statements.back();
    if (depth > 0) {
      depth += (c == '(' || c == '{' ? 1 : 0) - (c == ')' || c == '}' ? 1 : 0);
      if (depth == 0 && c == '}') statements.emplace_back();
    } else if (c == ';' || c == '}' || (c == '{' && std::regex_match(statement, public_namespace))) {
      statements.emplace_back();
      angles = 0;
    } else if ((c == '<' || c == '>') && statement.find("operator") == std::string::npos) {
      angles = std::max(angles + (c == '<' ? 1 : -1), 0);
      statement += ' ';
    } else {
      depth = c == '(' || c == '{' ? 1 : 0;
      if (angles == 0) statement += c;
    }
  }
  return statements;
}

/// The name of the function that a statement declares, or nothing.
std::string name_in(const std::string& statement) {
  static const std::regex left_out(R"(\b(operator|using|static_assert|concept|friend)\b|=\s*(delete|default)|^[^(]*=)");
  static const std::regex name(R"(\b(?!requires\b|decltype\b|noexcept\b)(\w+)\s*\()");
  std::smatch match;
  return !std::regex_search(statement, left_out) && std::regex_search(statement, match, name) ? match.str(1) : "";
}

}  // namespace

std::set<std::string> functions_declared_in(const std::string& header) {
  std::set<std::string> names;
  for (const std::string& statement : statements_of(code_of(header))) names.insert(name_in(statement));
  names.erase("");
  return names;
}

std::set<std::string> public_operations() {
  const std::string tensor_header = read_file(source_folder() / "tensor/tensor.hpp");
  std::set<std::string> names = functions_declared_in(tensor_header);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(source_folder() / "ops")) {
    if (entry.path().parent_path().filename() == "detail") continue;
    if (entry.path().extension() == ".hpp") names.merge(functions_declared_in(read_file(entry.path())));
  }
  const std::string opening = "class Tensor {";
  const std::string members = tensor_header.substr(tensor_header.find(opening) + opening.size());
  names.merge(functions_declared_in(members.substr(0, members.find(" private:"))));

  // These describe, read or change a tensor, or are constants of Padding. Any other name needs a row.
  for (const char* name :
       {"defined", "shape",         "strides", "size",     "dim",       "numel",         "dtype",
        "device",  "is_contiguous", "copy_",   "fill_",    "item",      "to_vector",     "copy_to",
        "data",    "raw_data",      "freeze",  "unfreeze", "is_frozen", "requires_grad", "requires_grad_",
        "grad",    "set_grad",      "detach",  "backward", "to_string", "same",          "causal"}) {
    EXPECT_EQ(names.erase(name), 1) << name << " is no longer declared";
  }
  return names;
}

}  // namespace argand::testing
