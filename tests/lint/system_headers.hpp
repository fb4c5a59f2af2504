// What the lint precompiles for all files, since reading these is most of a small file's time.
#pragma once
#pragma GCC system_header

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <charconv>
#include <chrono>
#include <cmath>
#include <complex>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <numbers>
#include <numeric>
#include <optional>
#include <random>
#include <ranges>
#include <regex>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

// Nearly every file would instantiate these templates anew.
namespace lint_warm_up {

template <class T>
std::string instantiate(const T& value) {
  std::optional<T> maybe = value;
  std::vector<T> several = {maybe.value_or(value)};
  several.push_back(value);
  several.insert(several.end(), several.begin(), several.end());
  std::ranges::reverse(several);
  const std::vector<T> copy(several.size());
  const std::span<const T> view = copy;
  return std::ranges::equal(view, several) || copy == several ? fmt::format("{}", value) : std::string();
}

inline void instantiate_common_templates() {
  instantiate(int{});
  instantiate(std::int64_t{});
  instantiate(std::size_t{});
  instantiate(float{});
  instantiate(double{});
  instantiate(std::string());
  instantiate(std::string_view());
  instantiate<const char*>("");
  std::optional<bool> maybe = true;
  std::vector<std::byte> bytes(1);
  std::vector<std::complex<double>> numbers = {1};
  std::shared_ptr<const void> holder = std::shared_ptr<void>();
  std::function<void()> action = [] {};
  std::map<std::string, std::string> texts = {{"", ""}};
  texts[""] = *std::set<std::string>{""}.begin();
  std::optional<std::filesystem::path> path = "";
}

}  // namespace lint_warm_up
