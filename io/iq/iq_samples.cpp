#include <argand/core/geometry.hpp>
#include <argand/io/iq/iq_samples.hpp>
#include <argand/kernels/copy.hpp>
#include <argand/tensor/impl.hpp>
#include <argand/tensor/narrowing.hpp>

#include <bit>
#include <cmath>
#include <cstring>

namespace argand::detail {
namespace {

/// An integer stands for (itself - zero) / full_scale.
template <class Integer>
constexpr double full_scale = static_cast<double>(std::uint64_t{1} << (8 * sizeof(Integer) - 1));
template <class Integer>
constexpr double zero = std::is_signed_v<Integer> ? 0 : full_scale<Integer>;

template <class Stored>
void decode(const char* bytes, int64_t count, double* parts) {
  for (int64_t i = 0; i < count; ++i) {
    Stored item;
    std::memcpy(&item, bytes + i * sizeof(Stored), sizeof(Stored));
    parts[i] = item;
    if constexpr (std::is_integral_v<Stored>) parts[i] = (parts[i] - zero<Stored>) / full_scale<Stored>;
  }
}

template <class Stored>
void encode(const double* parts, int64_t count, char* bytes) {
  for (int64_t i = 0; i < count; ++i) {
    double part = parts[i];
    if constexpr (std::is_integral_v<Stored>) {
      part = std::min(std::nearbyint(part * full_scale<Stored>), full_scale<Stored> - 1) + zero<Stored>;
    }
    const auto item = static_cast<Stored>(part);
    std::memcpy(bytes + i * sizeof(Stored), &item, sizeof(Stored));
  }
}

template <class Stored>
constexpr PartType part_type(std::string_view code) {
  const bool fits_f32 = std::numeric_limits<Stored>::digits <= std::numeric_limits<float>::digits;
  const DType dtype = fits_f32 ? f32 : f64;
  return {code,           sizeof(Stored), dtype, std::is_integral_v<Stored> ? std::nullopt : std::optional(dtype),
          decode<Stored>, encode<Stored>};
}

View vector_view(const void* data, DType dtype, int64_t count) {
  return dense_view(const_cast<void*>(data), dtype, {}, {count}, {0});
}

void decode_half(const char* bytes, int64_t count, double* parts) {
  kernels::copy(vector_view(bytes, f16, count), vector_view(parts, f64, count));
}

void encode_half(const double* parts, int64_t count, char* bytes) {
  kernels::copy(vector_view(parts, f64, count), vector_view(bytes, f16, count));
}

constexpr std::array part_types = {part_type<double>("f64"),
                                   part_type<float>("f32"),
                                   part_type<std::int32_t>("i32"),
                                   part_type<std::int16_t>("i16"),
                                   part_type<std::int8_t>("i8"),
                                   part_type<std::uint32_t>("u32"),
                                   part_type<std::uint16_t>("u16"),
                                   part_type<std::uint8_t>("u8"),
                                   PartType{"f16", 2, f32, f16, decode_half, encode_half}};

/// Some samples of all channels, as bytes and as numbers. It stays in the cache between the two.
class Block {
 public:
  Block(const Datatype& datatype, int64_t channels, int64_t most_samples)
      : datatype_(datatype),
        channels_(channels),
        capacity_(std::min(most_samples, std::max<int64_t>(1, 8192 / channels))),
        bytes_(capacity_ * channels * datatype.bytes()),
        parts_(capacity_ * channels * datatype.parts()) {}

  int64_t capacity() const { return capacity_; }

  /// `target` is [channels, samples], and starts with the sample `first`.
  void read(const File& file, int64_t offset, int64_t first, const View& target) {
    const int64_t count = target.count() * datatype_.parts();
    file.read(offset, bytes_.data(), count * datatype_.part->bytes);
    order_bytes(count);
    datatype_.part->decode(bytes_.data(), count, parts_.data());
    const std::optional<DType> stored = datatype_.part->floating;
    if (stored && *stored != real_dtype(target.dtype)) {
      if (const std::optional<int64_t> index = find_overflow(std::span(parts_).first(count), target.dtype)) {
        fail<FileError>(file.name(), "sample {} has {:g}, which is too large for {}; read it in a wider dtype",
                        first + sample_of(*index), parts_[*index], target.dtype);
      }
    }
    kernels::copy(numbers(target.shape[1]), target);
  }

  void append(std::string_view op, const View& source, AtomicFile& file) {
    const int64_t count = source.count() * datatype_.parts();
    kernels::copy(source, numbers(source.shape[1]));
    require_fit(op, count, file.size() / (channels_ * datatype_.bytes()));
    datatype_.part->encode(parts_.data(), count, bytes_.data());
    order_bytes(count);
    file.write(file.size(), bytes_.data(), count * datatype_.part->bytes);
  }

 private:
  int64_t sample_of(int64_t part) const { return part / (channels_ * datatype_.parts()); }

  void require_fit(std::string_view op, int64_t count, int64_t first) const {
    if (const std::optional<DType> stored = datatype_.part->floating) {
      const std::optional<int64_t> index = find_overflow(std::span(parts_).first(count), *stored);
      if (!index) return;
      fail(op, "sample {} has {:g}, which is too large for {}; scale the signal, or choose a wider datatype",
           first + sample_of(*index), parts_[*index], datatype_.name());
    }
    for (int64_t i = 0; i < count; ++i) {
      if (std::abs(parts_[i]) <= 1) continue;
      fail(op, "{} holds parts from -1 to 1, but sample {} has {}; scale the signal, or choose a floating datatype",
           datatype_.name(), first + sample_of(i), parts_[i]);
    }
  }

  View numbers(int64_t samples) {
    return dense_view(parts_.data(), datatype_.is_complex ? cf64 : f64, {}, {channels_, samples}, {1, 0});
  }

  void order_bytes(int64_t count) {
    if (datatype_.big_endian == (std::endian::native == std::endian::big)) return;
    const int64_t width = datatype_.part->bytes;
    for (int64_t i = 0; i < count; ++i) std::reverse(bytes_.data() + i * width, bytes_.data() + (i + 1) * width);
  }

  Datatype datatype_;
  int64_t channels_;
  int64_t capacity_;
  std::vector<char> bytes_;
  std::vector<double> parts_;
};

View with_channels(const View& samples) { return samples.rank() == 1 ? samples.unsqueeze(0) : samples; }

}  // namespace

std::string Datatype::name() const {
  return fmt::format("{}{}{}", is_complex ? 'c' : 'r', part->code, part->bytes == 1 ? "" : big_endian ? "_be" : "_le");
}

std::optional<Datatype> parse_datatype(std::string_view name) {
  const std::string text = lower_case(name);
  if (!text.starts_with('c') && !text.starts_with('r')) return std::nullopt;
  std::string_view code = std::string_view(text).substr(1);
  if (code.ends_with("_le") || code.ends_with("_be")) code.remove_suffix(3);
  const auto* part = std::ranges::find(part_types, code, &PartType::code);
  if (part == part_types.end()) return std::nullopt;
  return Datatype{part, text[0] == 'c', text.ends_with("_be")};
}

Datatype checked_datatype(std::string_view op, std::string_view name) {
  const std::optional<Datatype> datatype = parse_datatype(name);
  if (!datatype) fail(op, "a datatype is {}, but this is {}", datatype_rule, quoted_text(name));
  return *datatype;
}

std::optional<Datatype> datatype_of_extension(const std::filesystem::path& path) {
  const std::string extension = extension_of(path);
  if (extension == ".cfile" || extension == ".fc32") return parse_datatype("cf32");
  if (extension == ".fc64") return parse_datatype("cf64");
  if (extension == ".cs16" || extension == ".sc16") return parse_datatype("ci16");
  if (extension == ".cs8" || extension == ".sc8") return parse_datatype("ci8");
  return extension.empty() ? std::nullopt : parse_datatype(extension.substr(1));
}

int64_t count_samples(const File& file, const SampleLayout& layout) {
  const int64_t stride = layout.channels * layout.datatype.bytes();
  int64_t bytes = file.size();
  // At least `kept` bytes of samples come before these.
  const auto leave_out = [&](int64_t other, int64_t kept) {
    if (other > bytes - kept) {
      fail<FileError>(file.name(), "the file is truncated: its {} bytes are fewer than its headers and trailer need",
                      file.size());
    }
    bytes -= other;
  };
  leave_out(layout.trailing_bytes, 0);
  for (const Gap& gap : layout.gaps) {
    if (gap.sample >= ceil_div(bytes, stride)) break;  // its capture lies beyond the end
    leave_out(gap.bytes, gap.sample * stride);
  }
  if (bytes % stride != 0) {
    fail<FileError>(file.name(),
                    "the file is truncated, or is not {}: at {} bytes for each sample, its {} bytes leave {} over",
                    layout.datatype.name(), stride, bytes, bytes % stride);
  }
  return bytes / stride;
}

Tensor read_samples(std::string_view op, const File& file, const SampleLayout& layout,
                    const ReadSigmfOptions& options) {
  const Datatype& datatype = layout.datatype;
  const DType dtype =
      options.dtype.value_or(datatype.is_complex ? complex_dtype(datatype.part->dtype) : datatype.part->dtype);
  if (datatype.is_complex ? !is_complex(dtype) : !is_floating(dtype)) {
    fail<TypeError>(op, "{} holds {}, so the dtype must be {}, not {}", file.name(), datatype.name(),
                    datatype.is_complex ? "complex" : "floating", dtype);
  }
  const int64_t first = options.sample_offset;
  if (first < 0 || options.num_samples < -1) {
    fail(op, "sample_offset must be 0 or more, and num_samples too or -1 for all, but they are {} and {}", first,
         options.num_samples);
  }
  const int64_t total = count_samples(file, layout);
  if (first > total) fail(op, "sample_offset is {}, but {} has only {} samples", first, file.name(), total);
  const int64_t length = options.num_samples < 0 ? total - first : std::min(options.num_samples, total - first);

  Tensor samples = allocate(op, layout.channels == 1 ? Shape{length} : Shape{layout.channels, length}, dtype, {});
  Block block(datatype, layout.channels, length);
  auto gap = layout.gaps.begin();
  int64_t skipped = 0;
  for (int64_t next = first; next < first + length;) {
    for (; gap != layout.gaps.end() && gap->sample <= next; ++gap) skipped += gap->bytes;
    const int64_t end =
        std::min({next + block.capacity(), first + length, gap == layout.gaps.end() ? total : gap->sample});
    block.read(file, skipped + next * layout.channels * datatype.bytes(), next,
               with_channels(view_of(samples)).slice(1, next - first, end - next));
    next = end;
  }
  return samples;
}

void check_samples(std::string_view op, const Tensor& samples, int highest_rank) {
  const View& view = view_of(op, samples);
  require_floating(op, view.dtype);
  if (view.rank() < 1 || view.rank() > highest_rank || view.count() == 0) {
    fail(op, "the signal must be [samples]{} and not empty, but its shape is {}",
         highest_rank > 1 ? " or [channels, samples]" : "", view.shape);
  }
}

void write_samples(std::string_view op, AtomicFile& file, const Tensor& samples, const Datatype& datatype) {
  if (is_complex(samples.dtype()) && !datatype.is_complex) {
    fail<TypeError>(op, "{} would drop the imaginary parts of {} samples; choose a complex datatype, or take real()",
                    datatype.name(), samples.dtype());
  }
  const Tensor host = samples.detach().to(Device::cpu());
  const View source = with_channels(view_of(host));
  const int64_t length = source.shape[1];
  Block block(datatype, source.shape[0], length);
  for (int64_t next = 0; next < length; next += block.capacity()) {
    block.append(op, source.slice(1, next, std::min(block.capacity(), length - next)), file);
  }
}

}  // namespace argand::detail
