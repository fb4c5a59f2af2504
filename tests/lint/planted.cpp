// Never built. With the plugin, clang-tidy must find exactly the faults that are marked here and in the header.
#include <argand/tests/lint/planted.hpp>
#include <argand/tests/lint/planted_system.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <vector>

#define TWICE(x) x * 2  // finds bugprone-macro-parentheses

namespace argand::lint {

class runtime_error;  // finds bugprone-forward-declaration-namespace

struct bad_name {};  // finds readability-identifier-naming
int __reserved = 0;  // finds bugprone-reserved-identifier

// Unity builds leave this warning to the lint.
constexpr int limit = 1;
int shadows(int limit) { return limit; }  // finds clang-diagnostic-shadow

template <class T>
struct Box {
  T value;
};

std::size_t copies(std::string text) { return text.size(); }  // finds performance-unnecessary-value-param

// Only the bodies of system templates show whether these change their argument.
void is_read_through_forwarding(std::string text) {  // finds performance-unnecessary-value-param
  std::invoke([](const std::string& /*read*/) {}, text);
}
bool is_only_named_after_forwarding(std::string text) {  // finds performance-unnecessary-value-param
  return assigns_without_throwing(text);
}
void is_changed_through_forwarding(std::string text) {
  std::invoke([](std::string& changed) { changed.clear(); }, text);
}

void throws_from_a_system_header() noexcept {  // finds bugprone-exception-escape
  std::throw_with_nested(1);
}

}  // namespace argand::lint

template <class T>
struct std::hash<argand::lint::Box<T>> {
  double operator()(argand::lint::Box<T> box) const { return 1.0 + box.value / 2; }  // finds bugprone-integer-division
};

TEST(Planted, InATestBody) {
  std::vector<int> numbers = {1};
  std::ranges::for_each(numbers, [](auto number) { return 1.0 + number / 2; });  // finds bugprone-integer-division
  const std::vector<int> moved = std::move(numbers);
  EXPECT_EQ(numbers, moved);  // finds bugprone-use-after-move
  EXPECT_EQ(argand::lint::wrong_only_for_integers(1), std::hash<argand::lint::Box<int>>()({1}));
}
