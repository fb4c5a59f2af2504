#include <argand/io/audio.hpp>
#include <argand/io/file.hpp>
#include <argand/io/iq.hpp>
#include <argand/io/npy.hpp>
#include <argand/io/safetensors.hpp>
#include <argand/ops/arithmetic.hpp>
#include <argand/tensor/creation.hpp>

#include <cstdio>
#include <fstream>

// Writes sound files for each target to start from, as FOLDER/NAME/seed-N.
namespace argand {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

constexpr std::array tables = {
    "I,Q\n1.5,-2\n3e-1,4\n"sv,
    "\xEF\xBB\xBFsep=;\r\nBench 3;\r\n\r\n\"Q [V]\";\"I [V]\";note\r\nV;V;\r\n-2;1,5;\"a;\"\"b\"\"\"\r\n;;\r\n"sv,
    "# real imag\r  1,5   \xE2\x88\x92"
    "2\r% more\r1.234 nan\r"sv,
    "signal\n (1.5-2j)\n0.3 + 4im\n1+-2i\n-j\n1+j2\n7\n"sv,
    ",0\n0,(1+2j)\n1,3j\n"sv,
    "0\t1\n1,234\t#N/A\n"sv,
    "# t (s) n\n1e999 -9223372036854775808 # c\n#more\n"sv,
    "id,I,Q\n\"a\nb\",nan,1700000000123456789\nTotal,1,2\n"sv,
    "(0,05)\n(-0,5)\n"sv,
    "\xFF\xFEI\0\t\0Q\0\n\0001\0\t\0002\0\n\0"sv};

constexpr std::array recordings = {
    R"({"global":{"core:datatype":"cf32_le","core:version":"1.2.0"},"captures":[],"annotations":[]})"sv,
    R"({"global":{"core:datatype":"ci16_be","core:num_channels":3,"core:sample_rate":2.5e6,"core:offset":100,
        "core:description":"\u00e9","core:metadata_only":false,"x:y":{"a":[[1],null]}},
        "captures":[{"core:sample_start":100,"core:frequency":915000000,"core:datetime":"2020-01-01T00:00:00Z"}],
        "annotations":[{"core:sample_start":105,"core:sample_count":1e1,"core:label":"a","core:comment":"b",
                        "core:freq_lower_edge":-1,"core:freq_upper_edge":1}]})"sv,
    R"({"global":{"core:datatype":"cu8","core:dataset":"a.sigmf-data","core:trailing_bytes":2},
        "captures":[{"core:sample_start":0,"core:header_bytes":4},{"core:sample_start":80,"core:header_bytes":6}]})"sv,
    R"({"global":{"core:datatype":"cf16_be","core:sample_rate":"1e6","core:description":7,"x:y":[NaN,-Infinity]}})"sv,
    R"({"global":{"core:datatype":"rf64_le"}})"sv};

// What the writer does not make: a tag before a streamed WAV, big-endian, and RF64.
constexpr std::array sounds = {
    "ID3\3\0\0\0\0\0\2--RIFF\0\0\0\0WAVEfmt \20\0\0\0\1\0\1\0@\37\0\0@\37\0\0\1\0\10\0data\0\0\0\0wxyz"sv,
    "RIFX\0\0\0(WAVEfmt \0\0\0\20\0\1\0\1\0\0\37@\0\0\37@\0\1\0\10data\0\0\0\4wxyz"sv,
    "RF64\377\377\377\377WAVEds64\34\0\0\0L\0\0\0\0\0\0\0\4\0\0\0\0\0\0\0\4\0\0\0\0\0\0\0\0\0\0\0"
    "fmt \20\0\0\0\1\0\1\0@\37\0\0@\37\0\0\1\0\10\0data\377\377\377\377wxyz"sv};

// Without checksums, so that its mutations are read.
constexpr std::string_view foreign_tensors =
    R"({"a":{"dtype":"U16","shape":[2],"data_offsets":[0,4]},"b":{"dtype":"F16","shape":[1,2],"data_offsets":[4,8]}})";

void write_seeds(const fs::path& folder) {
  std::map<std::string, int> counts;
  const auto next = [&](const std::string& target) {
    create_directories(folder / target);
    return folder / target / ("seed-" + std::to_string(counts[target]++));
  };
  for (const std::string_view text : tables) std::ofstream(next("table"), std::ios::binary) << text;
  for (const std::string_view text : recordings) std::ofstream(next("sigmf"), std::ios::binary) << text;
  for (const std::string_view bytes : sounds) std::ofstream(next("audio"), std::ios::binary) << bytes;
  std::ofstream(next("safetensors"), std::ios::binary)
      << detail::encode_unsigned(foreign_tensors.size(), 8) << foreign_tensors << "abcdefgh";
  for (const char* extension : {".wav", ".flac", ".ogg"}) {
    write_audio(next("audio").concat(extension), arange(80, f32).reshape({2, 40}) / 80, 8000);
  }
  for (const DType dtype : {boolean, i32, i64, f16, f64, cf32}) {
    const Tensor array = arange(6).reshape({2, 3}).to(dtype);
    write_safetensors(next("safetensors"), {{"a", array}, {"b.c", zeros({2}, cf16)}}, {.metadata = {{"k", "v"}}});
    for (const bool unusual : {false, true}) {
      const std::endian byte_order = unusual ? std::endian::big : std::endian::little;
      write_npy(next("npy"), array, {.fortran_order = unusual, .byte_order = byte_order});
      write_npz(next("npz"), {{"a", array}, {"b/c", zeros({unusual ? 300 : 0})}}, {.compress = unusual});
    }
  }
}

}  // namespace
}  // namespace argand

int main(int argc, char** argv) {
  try {
    if (argc != 2) throw std::invalid_argument("usage: argand_fuzz_seeds FOLDER");
    argand::write_seeds(argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
