// A vocabulary's many short strings as one StringList: from Python's strings, from JSON, and back.
#include <charconv>
#include <optional>
#include <vector>

#include "python/convert.h"

namespace tokenmill::python {
namespace {

struct PackedStrings {
  Buffer<uint8_t> bytes;
  std::vector<uint32_t> starts = {0};

  void end_string() {
    if (bytes.size() > UINT32_MAX) throw nb::value_error("the strings of a vocabulary must total less than 4 GB");
    starts.push_back(static_cast<uint32_t>(bytes.size()));
  }

  nb::dict tables() const {
    nb::dict tables;
    tables["bytes"] = to_bytes(bytes);
    tables["starts"] = to_bytes(starts);
    return tables;
  }
};

// Reads a JSON list whose items are ["left", "right"] or "left right". It gives up on anything else, valid or not:
// Python's parser then reads the text, and words the message.
class MergeListReader {
 public:
  explicit MergeListReader(Bytes json) : rest_(view_of(json)) {}

  bool read() {
    if (!take('[')) return false;
    do {
      if (!(take('[') ? read_pair() : read_spaced())) return false;
    } while (take(','));
    return take(']');
  }

  const PackedStrings& sides() const { return sides_; }
  Bytes rest() const { return bytes_of(rest_); }

 private:
  bool take(char wanted) {
    while (!rest_.empty() && (rest_[0] == ' ' || rest_[0] == '\n' || rest_[0] == '\r' || rest_[0] == '\t')) next();
    return rest_.starts_with(wanted) && next();
  }

  // Zero at the end, which is as invalid in JSON as the end itself.
  uint8_t next() {
    if (rest_.empty()) return 0;
    const auto byte = static_cast<uint8_t>(rest_[0]);
    rest_.remove_prefix(1);
    return byte;
  }

  bool read_pair() { return read_string() && take(',') && read_string() && take(']'); }

  bool read_spaced() {
    const uint32_t start = sides_.starts.back();
    if (!read_string()) return false;
    const std::string_view both = view_of(sides_.bytes.view().subspan(start));
    const size_t space = both.find(' ');
    if (space == both.npos || space != both.rfind(' ') || both.starts_with("#version")) return false;
    uint8_t* const separator = &sides_.bytes[start + space];
    sides_.bytes.set_end(std::copy(separator + 1, sides_.bytes.end(), separator));
    sides_.starts.back() = start + static_cast<uint32_t>(space);
    sides_.end_string();
    return true;
  }

  bool read_string() {
    if (!take('"')) return false;
    for (uint8_t byte = next(); byte != '"'; byte = next()) {
      if (byte < 0x20) return false;
      if (byte != '\\') {
        sides_.bytes.push_back(byte);
      } else if (const std::optional<char32_t> code = read_escape()) {
        sides_.bytes.set_end(utf8::encode(*code, sides_.bytes.room(4)));
      } else {
        return false;
      }
    }
    sides_.end_string();
    return true;
  }

  std::optional<char32_t> read_escape() {
    constexpr std::string_view kLetters = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
    const auto letter = static_cast<char>(next());
    if (const size_t index = kLetters.find(letter); index != kLetters.npos) return kMeanings[index];
    const std::optional<char32_t> high = letter == 'u' ? read_hex() : std::nullopt;
    if (!high || !utf8::is_surrogate(*high)) return high;
    if (*high >= 0xDC00 || next() != '\\' || next() != 'u') return std::nullopt;
    const char32_t low = read_hex().value_or(0);
    if (low < 0xDC00 || low > 0xDFFF) return std::nullopt;
    return 0x10000 + ((*high - 0xD800) << 10) + (low - 0xDC00);
  }

  std::optional<char32_t> read_hex() {
    uint32_t value = 0;
    const char* const digits = rest_.data();
    if (rest_.size() < 4 || std::from_chars(digits, digits + 4, value, 16).ptr != digits + 4) return std::nullopt;
    rest_.remove_prefix(4);
    return value;
  }

  std::string_view rest_;
  PackedStrings sides_;
};

// Reads the JSON list of merges at `start`. Returns their tokens (left, right, left, right and so on) and the position
// after the list, or None.
nb::object read_merges(nb::handle json, size_t start) {
  const Text text = text_of(json.ptr());
  Buffer<uint8_t> scratch;
  MergeListReader reader(text.to_utf8(std::min(start, text.size), text.size, best_kernel(), scratch));
  if (!reader.read()) return nb::none();
  return nb::make_tuple(reader.sides().tables(), text.size - utf8::count_chars(reader.rest()));
}

nb::dict pack_strings(nb::iterable strings) {
  PackedStrings packed;
  Buffer<uint8_t> scratch;
  for (const nb::handle string : strings) {
    try {
      packed.bytes.append(utf8_of(string, scratch));
    } catch (const LoneSurrogate&) {
      checked(PyUnicode_AsUTF8String(string.ptr()));  // raises what `str.encode` does
    }
    packed.end_string();
  }
  return packed.tables();
}

nb::object unpack_strings(const nb::dict& tables) {
  const HeldTables held(tables);
  const StringList strings(held.tables());
  return make_list(strings.size(), [&](size_t index) { return to_str(strings[index]); });
}

}  // namespace

void bind_strings(nb::module_& module) {
  module.def("read_merges", read_merges);
  module.def("pack_strings", pack_strings);
  module.def("unpack_strings", unpack_strings);
}

}  // namespace tokenmill::python
