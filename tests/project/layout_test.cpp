#include <argand/tests/support/testing.hpp>

#include <map>
#include <regex>

namespace argand::testing {
namespace {

namespace fs = std::filesystem;

/// A folder includes only itself and folders of a lower level.
const std::map<std::string, int> levels = {{"core", 0},        {"kernels", 1}, {"tensor", 2}, {"ops", 3},
                                           {"init", 4},        {"layers", 5},  {"optim", 6},  {"io", 7},
                                           {"distributed", 7}, {"models", 8},  {"cli", 9}};

void for_each_include(const std::function<void(const std::string& file, const std::string& header)>& visit) {
  const std::regex include(R"(^\s*#\s*include\s*[<"]([^>"]+))");
  int count = 0;
  for (const auto& level : levels) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(source_folder() / level.first)) {
      if (!entry.is_regular_file()) continue;
      std::istringstream source(read_file(entry.path()));
      std::smatch match;
      for (std::string line; std::getline(source, line);) {
        if (line.find("include") == std::string::npos || !std::regex_search(line, match, include)) continue;
        visit(entry.path().lexically_relative(source_folder()).string(), match.str(1));
        ++count;
      }
    }
  }
  EXPECT_GT(count, 100);
}

std::string top_of(const std::string& path) { return path.substr(0, path.find('/')); }

TEST(Layout, IncludesPointOneWay) {
  for_each_include([](const std::string& file, const std::string& header) {
    EXPECT_EQ(header.find(".."), std::string::npos) << file << " includes " << header;
    if (top_of(header) != "argand") return;
    const std::string folder = header == "argand/argand.hpp" ? "optim" : top_of(header.substr(header.find('/') + 1));
    ASSERT_TRUE(levels.contains(folder)) << file << " includes " << header;
    EXPECT_LE(levels.at(folder), levels.at(top_of(file))) << file << " includes " << header;
  });
}

TEST(Layout, VendorHeadersStayInTheKernels) {
  const std::regex vendor("^(hwy/|oneapi/|dnnl|omp\\.h|cuda|cublas|cudnn|cufft|cusolver|nccl)");
  for_each_include([&](const std::string& file, const std::string& header) {
    EXPECT_TRUE(top_of(file) == "kernels" || !std::regex_search(header, vendor)) << file << " includes " << header;
  });
}

TEST(Layout, NoFolderHoldsMoreThanFiftyFiles) {
  std::map<fs::path, int> counts;
  for (const char* top : {"benchmarks", "docs", "examples", "python", "tests"}) counts[source_folder() / top] = 0;
  for (const auto& level : levels) counts[source_folder() / level.first] = 0;
  for (const auto& top : std::map(counts)) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(top.first)) {
      if (entry.is_regular_file() && entry.path().extension() != ".pyc") ++counts[entry.path().parent_path()];
    }
  }
  for (const auto& [folder, count] : counts) EXPECT_LE(count, 50) << folder;
}

TEST(Layout, ModelsUseThePublicApiAlone) {
  for_each_include([](const std::string& file, const std::string& header) {
    if (top_of(file) != "models" || top_of(header) != "argand" || header.starts_with("argand/models/")) return;
    const fs::path path = source_folder() / fs::path(header).lexically_relative("argand");
    const std::string build_rules = read_file(path.parent_path() / "CMakeLists.txt");
    const std::string installed = build_rules.substr(build_rules.find("argand_install_headers"));
    EXPECT_TRUE(mentions(installed.substr(0, installed.find(')')), {path.filename().string()})) << file;
  });
}

}  // namespace
}  // namespace argand::testing
