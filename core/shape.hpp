#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <vector>

namespace argand {

using std::int64_t;

/// A Shape is a list of up to `max_rank` sizes or strides. It stores them inline, so it never allocates.
class Shape {
 public:
  static constexpr int max_rank = 12;

  constexpr Shape() = default;
  Shape(std::initializer_list<int64_t> values) : Shape(values.begin(), values.end()) {}
  Shape(const std::vector<int64_t>& values) : Shape(values.begin(), values.end()) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Shape(const std::vector<T>& values) : Shape(values.begin(), values.end()) {}
  template <std::input_iterator Iterator>
  Shape(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(static_cast<int64_t>(*first));
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  /// A negative position counts from the end.
  int64_t& operator[](int64_t i) { return begin()[checked(i)]; }
  int64_t operator[](int64_t i) const { return begin()[checked(i)]; }
  int64_t& back() { return (*this)[size_ - 1]; }
  int64_t back() const { return (*this)[size_ - 1]; }
  int64_t* begin() { return values_.data(); }
  int64_t* end() { return begin() + size_; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return begin() + size_; }

  void push_back(int64_t value) {
    if (size_ == max_rank) throw_too_long();
    begin()[size_++] = value;
  }

  friend bool operator==(const Shape& a, const Shape& b) { return std::equal(a.begin(), a.end(), b.begin(), b.end()); }

 private:
  int64_t checked(int64_t i) const {
    if (i < -size_ || i >= size_) throw_out_of_range(i);
    return i < 0 ? i + size_ : i;
  }
  [[noreturn]] void throw_out_of_range(int64_t i) const;
  [[noreturn]] static void throw_too_long();

  std::array<int64_t, max_rank> values_{};
  int size_ = 0;
};

/// An argument that is one integer or a list of them: `2` or `{2, 1}`.
class Dims : public Shape {
 public:
  constexpr Dims() = default;
  Dims(const Shape& values) : Shape(values) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Dims(const std::vector<T>& values) : Shape(values) {}
  // With an initializer_list constructor beside this one, g++ 12 would read options such as {.stride = 2} as sizes.
  template <std::integral First, std::integral... Rest>
    requires(!std::same_as<First, bool> && (!std::same_as<Rest, bool> && ...))
  Dims(First first, Rest... rest) : Shape{static_cast<int64_t>(first), static_cast<int64_t>(rest)...} {}
};

std::string to_string(const Shape& shape);
std::ostream& operator<<(std::ostream& stream, const Shape& shape);

}  // namespace argand
