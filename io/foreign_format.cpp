#include <argand/core/check.hpp>
#include <argand/io/foreign_format.hpp>

#include <algorithm>
#include <array>

namespace argand::detail {
namespace {

using namespace std::string_view_literals;

constexpr int64_t start_bytes = 512;

/// Bytes near the start of a file. All are long enough that raw samples do not spell them by chance.
struct Signature {
  std::size_t offset = 0;
  std::string_view magic{};
  /// Must also come somewhere in the start.
  std::string_view mark{};

  bool matches(std::string_view start) const {
    return !magic.empty() && offset < start.size() && start.substr(offset).starts_with(magic) &&
           start.find(mark) != std::string_view::npos;
  }
};

struct Format {
  std::string_view name;
  std::array<Signature, 3> signatures;
  std::array<std::string_view, 3> extensions{};
  std::string_view remedy{};

  bool starts(std::string_view start) const {
    return std::ranges::any_of(signatures, [&](const Signature& signature) { return signature.matches(start); });
  }
};

constexpr auto own_formats = std::to_array<Format>(
    {{"a NumPy array", {{{0, "\x93NUMPY"}}}},
     {"a NumPy archive", {{{0, "PK\3\4", ".npy"}}}},
     {"a safetensors file", {{{4, "\0\0\0\0{"sv, "\"dtype\""}, {4, "\0\0\0\0{"sv, "\"__metadata__\""}}}},
     {"a WAV file", {{{0, "RIFF", "WAVE"}, {0, "RIFX", "WAVE"}, {0, "RF64", "WAVE"}}}},
     {"a FLAC file", {{{0, "fLaC", "\0\0\x22"sv}}}},
     {"an Ogg file", {{{0, "OggS\0\2"sv}}}}});

constexpr std::string_view bart_extension = ".cfl";
constexpr std::string_view to_wav = "convert it to WAV, as with 'ffmpeg -i FILE -c:a pcm_f32le x.wav'";

/// The first that fits is reported.
constexpr auto foreign_formats = std::to_array<Format>(
    {{"a MATLAB 7.3 .mat file, which is HDF5",
      {{{0, "MATLAB 7.3 MAT-file"}}},
      {},
      "convert it to .npy in Python, as with numpy.save('x.npy', hdf5storage.loadmat(FILE)['x'])"},
     {"a MATLAB .mat file",
      {{{0, "MATLAB ", "MAT-file"}}},
      {".mat"},
      "convert it to .npy in Python, as with numpy.save('x.npy', scipy.io.loadmat(FILE)['x'])"},
     {"an HDF5 file",
      {{{0, "\x89HDF\r\n\x1A\n"}}},
      {".h5", ".hdf5", ".hdf"},
      "convert it to .npy in Python, as with numpy.save('x.npy', h5py.File(FILE)['x'][()])"},
     {"half of a BART .cfl and .hdr pair",
      {{{0, "# Dimensions\n"}}},
      {bart_extension},
      "convert it to .npy in Python with BART's cfl.py, as with numpy.save('x.npy', cfl.readcfl(NAME))"},
     {"a PyTorch file from torch.save",
      {{{0, "PK\3\4", "/data.pkl"}, {2, "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19"}}},
      {".pt", ".pth"},
      "convert it in Python: a state dict with safetensors.torch.save_file(torch.load(FILE), 'x.safetensors'), a "
      "tensor with numpy.save('x.npy', torch.load(FILE).numpy())"},
     {"a pickled Python object",
      {},
      {".pkl", ".pickle"},
      "convert it to .npy in Python, as with numpy.save('x.npy', pickle.load(open(FILE, 'rb')))"},
     {"an Excel spreadsheet", {{{0, "PK\3\4", "[Content_Types].xml"}}}, {".xlsx", ".xls"}, "save it as CSV"},
     {"a compressed file", {}, {".gz", ".xz", ".bz2"}, "unpack it first"},
     {"AIFF audio", {{{0, "FORM", "AIFF"}, {0, "FORM", "AIFC"}}}, {}, to_wav},
     {"Wave64 audio", {{{0, "riff\x2E\x91\xCF\x11"}}}, {}, to_wav},
     {"MP4 or AAC audio", {{{4, "ftypM4A "}}}, {".m4a", ".mp4", ".aac"}, to_wav},
     {"MP3 audio", {}, {".mp3"}, to_wav}});

const Format* own_format_of(std::string_view start) {
  const auto* found = std::ranges::find_if(own_formats, [&](const Format& format) { return format.starts(start); });
  return found == own_formats.end() ? nullptr : found;
}

/// MATLAB's `save -ascii` writes a table under any name.
bool is_plain_text(std::string_view start) {
  return std::ranges::all_of(start, [](unsigned char c) { return (c >= ' ' && c <= '~') || (c >= '\t' && c <= '\r'); });
}

void refuse_foreign(const File& file, std::string_view start, const std::string& extension) {
  const auto* found = std::ranges::find_if(foreign_formats, [&](const Format& format) { return format.starts(start); });
  if (found == foreign_formats.end() && !extension.empty() && own_format_of(start) == nullptr &&
      !is_plain_text(start)) {
    found = std::ranges::find_if(
        foreign_formats, [&](const Format& format) { return std::ranges::count(format.extensions, extension) > 0; });
  }
  if (found == foreign_formats.end()) return;
  fail<FileError>(file.name(), "this is {}, and Argand does not read that format; {}", found->name, found->remedy);
}

}  // namespace

void refuse_foreign_format(const File& file) {
  refuse_foreign(file, file.read(0, start_bytes), extension_of(file.name()));
}

void require_raw_samples(const File& file, std::string_view datatype) {
  const std::string start = file.read(0, start_bytes);
  const std::string extension = extension_of(file.name());
  // BART's data file is just such samples, and only its shape is in the other file.
  refuse_foreign(file, start, extension == bart_extension && datatype == "cf32_le" ? "" : extension);
  if (const Format* format = own_format_of(start)) {
    fail<FileError>(file.name(), "this is {}, not raw samples; read it in that format, without a datatype",
                    format->name);
  }
}

}  // namespace argand::detail
