// UTF-8 that is known to be valid, and the check that establishes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace tokenmill {

using Bytes = std::span<const uint8_t>;

inline Bytes bytes_of(std::string_view text) { return {reinterpret_cast<const uint8_t*>(text.data()), text.size()}; }
inline std::string_view view_of(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

template <class T>
T load(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

inline bool is_ascii_word(const uint8_t* eight_bytes) {
  return (load<uint64_t>(eight_bytes) & 0x8080808080808080) == 0;
}

namespace utf8 {

constexpr char32_t kCodePoints = 0x110000;

struct Char {
  char32_t code;
  uint32_t length;
};

inline bool is_continuation(uint8_t byte) { return (byte & 0xC0) == 0x80; }
inline bool is_surrogate(char32_t code) { return code - 0xD800 < 0x800; }
inline uint32_t length_from(uint8_t lead) { return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0); }

inline Char decode(const uint8_t* at) {
  const uint32_t lead = at[0];
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xE0) return {(lead & 0x1F) << 6 | (at[1] & 0x3F), 2};
  if (lead < 0xF0) return {(lead & 0x0F) << 12 | (at[1] & 0x3F) << 6 | (at[2] & 0x3F), 3};
  return {(lead & 0x07) << 18 | (at[1] & 0x3F) << 12 | (at[2] & 0x3F) << 6 | (at[3] & 0x3F), 4};
}

inline Char decode_before(const uint8_t* end) {
  if (end[-1] < 0x80) return {end[-1], 1};
  const uint8_t* at = end - 2;
  while (is_continuation(*at)) --at;
  return decode(at);
}

inline uint8_t* encode(char32_t code, uint8_t* out) {
  const auto six_bits = [code](int shift) { return static_cast<uint8_t>(0x80 | (code >> shift & 0x3F)); };
  if (code < 0x80) {
    *out++ = static_cast<uint8_t>(code);
  } else if (code < 0x800) {
    *out++ = static_cast<uint8_t>(0xC0 | code >> 6);
    *out++ = six_bits(0);
  } else if (code < 0x10000) {
    *out++ = static_cast<uint8_t>(0xE0 | code >> 12);
    *out++ = six_bits(6);
    *out++ = six_bits(0);
  } else {
    *out++ = static_cast<uint8_t>(0xF0 | code >> 18);
    *out++ = six_bits(12);
    *out++ = six_bits(6);
    *out++ = six_bits(0);
  }
  return out;
}

inline size_t count_chars(Bytes text) {
  size_t count = 0;
  for (const uint8_t byte : text) count += !is_continuation(byte);
  return count;
}

inline bool is_valid(Bytes text) {
  constexpr char32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  for (size_t at = 0; at < text.size();) {
    if (at + 8 <= text.size() && is_ascii_word(&text[at])) {
      at += 8;
      continue;
    }
    const uint32_t length = length_from(text[at]);
    if (is_continuation(text[at]) || text[at] > 0xF4 || length > text.size() - at) return false;
    for (uint32_t i = 1; i < length; ++i) {
      if (!is_continuation(text[at + i])) return false;
    }
    const char32_t code = decode(&text[at]).code;
    if (code < kSmallest[length] || code >= kCodePoints || is_surrogate(code)) return false;
    at += length;
  }
  return true;
}

}  // namespace utf8
}  // namespace tokenmill
