#include "run/text.h"

#include <string>

namespace tokenmill {
namespace {

// Copies leading ASCII in whole blocks, in a form that compilers vectorize, and returns how much.
template <class Unit>
size_t narrow_blocks(const Unit* units, size_t count, uint8_t*& out) {
  constexpr size_t kBlock = 16;
  size_t at = 0;
  for (; at + kBlock <= count; at += kBlock) {
    Unit block[kBlock], all = 0;
    std::memcpy(block, units + at, sizeof block);
    for (const Unit unit : block) all |= unit;
    if (all >= 0x80) break;
    uint8_t bytes[kBlock];
    for (size_t i = 0; i < kBlock; ++i) bytes[i] = static_cast<uint8_t>(block[i]);
    out = std::copy_n(bytes, kBlock, out);
  }
  return at;
}

template <class Unit, class Bulk>
uint8_t* convert(const void* data, size_t from, size_t to, Bulk convert_bulk, uint8_t* out) {
  // So many ASCII characters in a row make it worth trying `convert_bulk` again.
  constexpr size_t kAsciiRun = 4;
  const Unit* const units = static_cast<const Unit*>(data);
  for (size_t at = from; at < to;) {
    at += convert_bulk(units + at, to - at, out);
    for (; at < to && units[at] < 0x80; ++at) *out++ = static_cast<uint8_t>(units[at]);
    for (size_t run = 0; at < to && run < kAsciiRun; ++at) {
      if (utf8::is_surrogate(units[at])) [[unlikely]] {
        throw LoneSurrogate("the text has a lone surrogate at index " + std::to_string(at) +
                            ", which is not a character and cannot be encoded");
      }
      run = units[at] < 0x80 ? run + 1 : 0;
      out = utf8::encode(units[at], out);
    }
  }
  return out;
}

void start_padded(Buffer<uint8_t>& scratch) {
  scratch.resize(Kernel::kPadding);
  std::memset(scratch.data(), 0, Kernel::kPadding);
}

Bytes end_padded(Buffer<uint8_t>& scratch) {
  std::memset(scratch.room(Kernel::kPadding), 0, Kernel::kPadding);
  const Bytes converted = scratch.view().subspan(Kernel::kPadding);
  if (converted.size() >= size_t{1} << 31) throw std::length_error("a text has 2 GiB with no place to divide it");
  return converted;
}

// Returns the number of new bytes.
inline size_t append_utf8(const Text& text, size_t from, size_t to, const Kernel& kernel, Buffer<uint8_t>& scratch) {
  constexpr size_t kMostBytesPerUnit[] = {1, 2, 3, 4, 1};
  uint8_t* const begin = scratch.room((to - from) * kMostBytesPerUnit[static_cast<int>(text.form)] + Kernel::kPadding);
  uint8_t* end;
  switch (text.form) {
    case Text::Form::kLatin1:
      end = convert<uint8_t>(text.data, from, to, narrow_blocks<uint8_t>, begin);
      break;
    case Text::Form::kUcs2:
      end = convert<uint16_t>(text.data, from, to, kernel.encode_utf8, begin);
      break;
    case Text::Form::kUcs4:
      end = convert<uint32_t>(text.data, from, to, narrow_blocks<uint32_t>, begin);
      break;
    default:
      end = std::copy_n(static_cast<const uint8_t*>(text.data) + from, to - from, begin);
  }
  scratch.set_end(end);
  if (text.form == Text::Form::kUncheckedUtf8 && !utf8::is_valid({begin, end}))
    throw std::invalid_argument("a text is not valid UTF-8");
  return static_cast<size_t>(end - begin);
}

}  // namespace

size_t Text::char_boundary(size_t at) const {
  const uint8_t* const bytes = static_cast<const uint8_t*>(data);
  while (form == Form::kUncheckedUtf8 && at < size && utf8::is_continuation(bytes[at])) ++at;
  return std::min(at, size);
}

size_t Text::count_chars(size_t from, size_t to) const {
  if (form != Form::kUncheckedUtf8) return to - from;
  return utf8::count_chars({static_cast<const uint8_t*>(data) + from, to - from});
}

size_t Text::units_in(Bytes converted) const {
  return form == Form::kUncheckedUtf8 ? converted.size() : utf8::count_chars(converted);
}

Bytes Text::to_utf8(size_t from, size_t to, const Kernel& kernel, Buffer<uint8_t>& scratch) const {
  start_padded(scratch);
  append_utf8(*this, from, to, kernel, scratch);
  return end_padded(scratch);
}

Bytes Text::join(std::span<const Text> texts, const Kernel& kernel, Buffer<uint8_t>& scratch, Buffer<uint32_t>& sizes) {
  constexpr size_t kLookAhead = 4;
  start_padded(scratch);
  sizes.resize(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    memory::prefetch(texts[std::min(i + kLookAhead, texts.size() - 1)].data);
    sizes[i] = static_cast<uint32_t>(append_utf8(texts[i], 0, texts[i].size, kernel, scratch));
  }
  return end_padded(scratch);
}

}  // namespace tokenmill
