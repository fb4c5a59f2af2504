#include <argand/io/iq.hpp>
#include <argand/io/table.hpp>
#include <argand/tests/fuzz/harness.hpp>

#include <cmath>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace argand::fuzz;
  const std::filesystem::path path = scratch_file("a.csv", as_text(data, size));
  for (const argand::ReadTableOptions& options : std::initializer_list<argand::ReadTableOptions>{
           {}, {.columns = {"Q", "I"}}, {.positions = {-1}, .dtype = argand::i64, .header = true}}) {
    read_or_refuse([&] {
      const auto [values, names] = argand::read_table(path, options);
      require(values.numel() > 0 && std::cmp_less_equal(values.numel(), size), "each value comes from the file");
      require(names.empty() || std::ssize(names) == values.size(1), "a header names every column");
    });
  }
  return read_or_refuse([&] {
    const argand::Tensor samples = argand::read_iq_table(path);
    require(samples.numel() > 0 && std::cmp_less(samples.numel(), size), "each sample comes from the file");
    for (const std::complex<double> z : samples.to_vector<std::complex<double>>()) {
      require(std::isfinite(z.real()) && std::isfinite(z.imag()), "samples are finite");
    }
  });
}
