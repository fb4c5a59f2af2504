// Opening the vendor's real libraries, which needs no GPU.
#include <argand/kernels/cuda/vendor/cublas.hpp>
#include <argand/kernels/cuda/vendor/cudnn.hpp>
#include <argand/kernels/cuda/vendor/cusolver.hpp>
#include <argand/kernels/cuda/vendor/vendor_library.hpp>
#include <argand/tests/support/testing.hpp>

#include <cublas_v2.h>
#include <dlfcn.h>
#include <link.h>

#include <fstream>

namespace argand::testing {
namespace {

using kernels::cuda::VendorLibrary;

TEST(VendorLibrary, GivesTheFunctionsOfTheRealOne) {
  static const VendorLibrary library({"cublas", "cublasLt"}, CUBLAS_VER_MAJOR, ARGAND_CUBLAS_FOLDER, "cublasGemmEx_64");
  ASSERT_TRUE(library.found());
  int major = 0;
  EXPECT_EQ(ARGAND_VENDOR_FUNCTION(library, cublasGetProperty)(MAJOR_VERSION, &major), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(major, CUBLAS_VER_MAJOR);
  EXPECT_TRUE(throws<DeviceError>([] { library.function("cublasNothing"); }, {"libcublas.so", "has no cublasNothing"}));
}

TEST(VendorLibrary, IsMissingIfAnyPartIs) {
  const VendorLibrary absent({"argand_nothing"}, 1, ARGAND_CUBLAS_FOLDER, "nothing");
  EXPECT_FALSE(absent.found());
  EXPECT_TRUE(throws<DeviceError>([&] { absent.function("nothing"); }, {"libargand_nothing.so.1", "LD_LIBRARY_PATH"}));
  const VendorLibrary partial({"cublas", "argand_nothing"}, CUBLAS_VER_MAJOR, ARGAND_CUBLAS_FOLDER, "nothing");
  EXPECT_TRUE(throws<DeviceError>([&] { partial.function("cublasGetProperty"); }, {"libargand_nothing.so"}));
}

TEST(VendorLibrary, NamesThePackageThatIsMissing) {
  const VendorLibrary absent({"argand_nothing"}, 1, ARGAND_CUBLAS_FOLDER, "nothing", "the package nothing");
  EXPECT_TRUE(throws<DeviceError>([&] { absent.function("nothing"); }, {"install the package nothing"}));
}

TEST(VendorLibrary, ComesFromWhereItsDependencyWasInstalled) {
  // Any small library can stand for the vendor's.
  void* const handle = dlopen("libdl.so.2", RTLD_LAZY);
  ASSERT_NE(handle, nullptr);
  link_map* small = nullptr;
  ASSERT_EQ(dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&small)), 0);
  const std::filesystem::path root = std::filesystem::current_path() / "vendor-packages";
  const auto install = [&](const std::string& package, const std::string& name) {
    const std::filesystem::path file = root / package / "lib" / ("lib" + name + ".so.1");
    std::filesystem::create_directories(file.parent_path());
    std::filesystem::copy_file(small->l_name, file, std::filesystem::copy_options::overwrite_existing);
    return file.string();
  };
  const std::string dependency = install("argand_base", "argand_base");
  install("argand_base", "argand_beside");
  install("argand_apart", "argand_apart");
  const auto is_found = [&](const char* name) {
    return VendorLibrary({name}, 1, ARGAND_CUBLAS_FOLDER, nullptr, "it", dependency).found();
  };
  EXPECT_FALSE(is_found("argand_beside"));
  ASSERT_NE(dlopen(dependency.c_str(), RTLD_LAZY), nullptr);
  EXPECT_TRUE(is_found("argand_beside"));
  EXPECT_TRUE(is_found("argand_apart"));
  EXPECT_FALSE(is_found("argand_nothing"));
  std::filesystem::remove_all(root);
}

#if __has_include(<cusolverDn.h>)
TEST(Cusolver, OpensWithAllThatItNeeds) { EXPECT_TRUE(kernels::cuda::cusolver::version().starts_with("1")); }
#endif

#ifdef ARGAND_HAS_CUDNN

const std::string cublas_lt = "libcublasLt.so." + std::to_string(CUBLAS_VER_MAJOR);

bool is_open(const std::string& file) { return dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

/// Runs `report` in a new process, which has opened no library, and matches what it returns.
void expect_in_fresh_process(const std::function<std::string()>& report, const std::string& pattern) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(
      {
        std::fputs(report().c_str(), stderr);
        std::_Exit(0);
      },
      ::testing::ExitedWithCode(0), pattern);
}

TEST(Cudnn, HasCublasLtOpenedBeforeItIsUsed) {
  expect_in_fresh_process(
      [] {
        const std::string before = is_open(cublas_lt) ? "open" : "closed";
        const std::string version = kernels::cuda::cudnn::version();
        return before + " " + version + (is_open(cublas_lt) ? " open" : " closed");
      },
      "closed 9[.0-9]+ open");
}

TEST(Cudnn, IsDeclinedIfCublasCannotBeOpened) {
  // The loader gives up on cuBLAS at this empty file. It reads its path only when a process starts.
  const std::filesystem::path folder = std::filesystem::current_path() / "broken-cublas";
  std::filesystem::create_directory(folder);
  std::ofstream(folder / cublas_lt).close();
  const char* const given = std::getenv("LD_LIBRARY_PATH");
  const std::string usual = given != nullptr ? given : "";
  setenv("LD_LIBRARY_PATH", (folder.string() + ":" + usual).c_str(), 1);
  // A cuBLAS with a DT_RPATH, which outranks that path, still opens. Then cuDNN must be used.
  expect_in_fresh_process(
      [] { return "cuDNN " + kernels::cuda::cudnn::version() + ", cuBLAS [" + kernels::cuda::cublas::version() + "]"; },
      R"(cuDNN unusable without cuBLAS [0-9]+, cuBLAS \[]|cuDNN 9[.0-9]+, cuBLAS \[[.0-9]+])");
  setenv("LD_LIBRARY_PATH", usual.c_str(), 1);
  std::filesystem::remove_all(folder);
}

#endif

}  // namespace
}  // namespace argand::testing
