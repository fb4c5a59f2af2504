#include <argand/core/check.hpp>
#include <argand/io/file.hpp>
#include <argand/io/numpy/npy_item_type.hpp>

#include <algorithm>
#include <bit>

namespace argand::detail {
namespace {

struct ItemType {
  char kind;
  int64_t size;
  DType dtype;
  /// Its letters and names, beside the kind and size. Those that depend on the platform are as on 64-bit Linux.
  std::string_view spellings;
};

/// A dtype is written as the first entry that has it.
constexpr auto item_types = std::to_array<ItemType>({{'b', 1, boolean, "? bool bool_"},
                                                     {'i', 4, i32, "i int32 intc"},
                                                     {'i', 8, i64, "l q n p int64 int int_ intp long longlong"},
                                                     {'f', 2, f16, "e float16 half"},
                                                     {'f', 4, f32, "f float32 single"},
                                                     {'f', 8, f64, "d float64 float double"},
                                                     {'c', 8, cf32, "F complex64 csingle"},
                                                     {'c', 16, cf64, "D complex128 complex cdouble"},
                                                     {'i', 1, i32, "b int8 byte"},
                                                     {'i', 2, i32, "h int16 short"},
                                                     {'u', 1, i32, "B uint8 ubyte"},
                                                     {'u', 2, i32, "H uint16 ushort"},
                                                     {'u', 4, i64, "I uint32 uintc"},
                                                     {'u', 8, i64, "L Q N P uint64 uint uintp ulong ulonglong"}});

bool is_among(std::string_view word, std::string_view words) {
  return word.find(' ') == std::string_view::npos &&
         fmt::format(" {} ", words).find(fmt::format(" {} ", word)) != std::string::npos;
}

void set_type(NpyHeader& header, const ItemType& type) {
  header.kind = type.kind;
  header.item_size = type.size;
  header.dtype = type.dtype;
}

std::string_view describe_unsupported(std::string_view code) {
  if (is_among(code, "f12 f16 c24 c32 g G float128 complex256 longdouble clongdouble")) {
    return "long doubles, which no dtype can hold";
  }
  switch (code.empty() ? ' ' : code[0]) {
    case 'O':
    case 'o': return "pickled Python objects, which are never loaded";
    case 'S':
    case 'U':
    case 'a': return "strings";
    case 'M':
    case 'm': return "dates or durations";
    case 'V': return "raw bytes";
    default: return "items of an unknown type";
  }
}

}  // namespace

void set_item_type(const std::string& file, NpyHeader& header, std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const auto* type = std::ranges::find_if(item_types, [&](const ItemType& candidate) {
    return code == fmt::format("{}{}", candidate.kind, candidate.size) || is_among(code, candidate.spellings);
  });
  if (type == item_types.end()) {
    fail<FileError>(file, "the array holds {} ({}); save booleans, integers or floats of up to 64 bits instead",
                    describe_unsupported(code), quoted_text(descr));
  }
  set_type(header, *type);
  header.big_endian = descr[0] == '>' || (descr[0] != '<' && std::endian::native == std::endian::big);
}

void set_item_type(NpyHeader& header, DType dtype) {
  set_type(header, *std::ranges::find(item_types, dtype, &ItemType::dtype));
}

}  // namespace argand::detail
