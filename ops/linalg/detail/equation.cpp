#include <argand/core/check.hpp>
#include <argand/ops/linalg/detail/equation.hpp>

#include <algorithm>

namespace argand::detail {
namespace {

/// The letters of one operand or of the result, with '.' for an ellipsis.
using Subscripts = std::string;

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// Reads the comma-separated subscripts in text[first, last).
std::vector<Subscripts> read_subscripts(std::string_view text, std::size_t first, std::size_t last) {
  std::vector<Subscripts> all(1);
  for (std::size_t i = first; i < last; ++i) {
    if (is_letter(text[i])) {
      all.back() += text[i];
    } else if (text[i] == ',') {
      all.emplace_back();
    } else if (text.substr(i, 3) == "...") {
      if (all.back().find('.') != std::string::npos) {
        fail("einsum", "a term may have only one '...', but '{}' has a second at position {}", text, i);
      }
      all.back() += '.';
      i += 2;
    } else if (text[i] != ' ') {
      fail("einsum",
           "an equation consists of the letters a-z and A-Z, commas, '...' and one '->', but '{}' has "
           "something else at position {}",
           text, i);
    }
  }
  return all;
}

/// Ellipses are aligned at their ends, so their labels count down to 1.
std::string with_ellipsis(Subscripts subscripts, int dimensions) {
  const std::size_t place = subscripts.find('.');
  if (place == std::string::npos) return subscripts;
  std::string labels;
  for (int i = dimensions; i > 0; --i) labels += static_cast<char>(i);
  return subscripts.replace(place, 1, labels);
}

/// The ellipsis, and then the letters that occur once.
Subscripts implicit_output(std::string_view text) {
  Subscripts output;
  for (const char c : text) {
    if (is_letter(c) && std::ranges::count(text, c) == 1) output += c;
  }
  std::ranges::sort(output);
  return '.' + output;
}

Subscripts explicit_output(std::string_view text, std::size_t arrow) {
  const std::vector<Subscripts> terms = read_subscripts(text, arrow + 2, text.size());
  if (terms.size() > 1) fail("einsum", "there is one result, but '{}' has a comma after '->'", text);
  for (const char c : terms[0]) {
    if (c == '.') continue;
    if (text.find(c) > arrow) fail("einsum", "the result's subscript {} is in no operand of '{}'", c, text);
    if (std::ranges::count(terms[0], c) > 1) fail("einsum", "the result of '{}' has the subscript {} twice", text, c);
  }
  return terms[0];
}

std::string label_name(char label) {
  return is_letter(label) ? fmt::format("the subscript {}", label) : "a dimension of '...'";
}

}  // namespace

Equation::Equation(std::string_view text, const std::vector<Shape>& shapes) {
  const std::size_t arrow = text.find("->");
  const std::vector<Subscripts> terms = read_subscripts(text, 0, std::min(arrow, text.size()));
  const Subscripts result = arrow == std::string_view::npos ? implicit_output(text) : explicit_output(text, arrow);
  if (terms.size() != shapes.size()) {
    fail("einsum", "'{}' has subscripts for {} operands, but there are {}", text, terms.size(), shapes.size());
  }

  sizes.fill(1);
  int longest_ellipsis = 0;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const Shape& shape = shapes[i];
    const auto letters = std::ranges::count_if(terms[i], is_letter);
    if (letters > shape.size() || (letters < shape.size() && letters == std::ssize(terms[i]))) {
      fail("einsum", "'{}' has {} subscripts for operand {}, but its shape is {}", text, letters, i, shape);
    }
    const int unnamed = shape.size() - static_cast<int>(letters);
    longest_ellipsis = std::max(longest_ellipsis, unnamed);
    const std::string& labels = inputs.emplace_back(with_ellipsis(terms[i], unnamed));
    for (int dim = 0; dim < shape.size(); ++dim) {
      const char label = labels[dim];
      if (shape[dim] != shape[static_cast<int64_t>(labels.find(label))]) {
        fail("einsum", "'{}' repeats {} in operand {}, but those sizes differ in its shape {}", text, label_name(label),
             i, shape);
      }
      if (shape[dim] == 1) continue;
      if (size(label) != 1 && size(label) != shape[dim]) {
        fail("einsum", "in '{}', {} has the size {} in operand {} (shape {}), but {} in an earlier one", text,
             label_name(label), shape[dim], i, shape, size(label));
      }
      sizes[static_cast<unsigned char>(label)] = shape[dim];
    }
  }
  output = with_ellipsis(result, longest_ellipsis);
  if (std::ssize(output) > Shape::max_rank) {
    fail("einsum", "a tensor has at most {} dimensions, but the result of '{}' has {}", Shape::max_rank, text,
         output.size());
  }
}

Shape Equation::shape(std::string_view labels) const {
  Shape result;
  for (const char label : labels) result.push_back(size(label));
  return result;
}

}  // namespace argand::detail
