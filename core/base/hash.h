// Hashes for lookup tables and checksums. None of them resists an adversary: every hit is confirmed by its bytes.
#pragma once

#include <bit>

#include "base/utf8.h"

namespace tokenmill {

static_assert(std::endian::native == std::endian::little, "keys and compiled tables are little-endian");

constexpr uint64_t kOddA = 0x9E3779B97F4A7C15;
constexpr uint64_t kOddB = 0xD6E8FEB86659FD93;

inline uint64_t mix(uint64_t value) {
  value = (value ^ value >> 32) * kOddB;
  return (value ^ value >> 32) * kOddA;
}

// Packs up to eight bytes into a number. Two different strings of the same length get different numbers.
inline uint64_t load_short(const uint8_t* at, size_t size) {
  if (size >= 4) return load<uint32_t>(at) | uint64_t{load<uint32_t>(at + size - 4)} << 32;
  return size == 0 ? 0 : at[0] | at[size / 2] << 8 | at[size - 1] << 16;
}

// The high bits are the well-mixed ones.
inline uint64_t hash_bytes(Bytes text) {
  const size_t size = text.size();
  uint64_t hash = size * kOddA;
  if (size <= 8) return mix(hash ^ load_short(text.data(), size));
  for (size_t at = 0; at + 8 < size; at += 8) hash = std::rotl((hash ^ load<uint64_t>(&text[at])) * kOddB, 29);
  return mix(hash ^ load<uint64_t>(&text[size - 8]));
}

// Like hash_bytes, in independent lanes that keep up with memory on whole files.
inline uint64_t checksum(Bytes data) {
  constexpr size_t kLanes = 8;
  uint64_t lanes[kLanes] = {1, 2, 3, 4, 5, 6, 7, 8};
  size_t at = 0;
  for (; at + sizeof lanes <= data.size(); at += sizeof lanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      lanes[lane] = std::rotl((lanes[lane] ^ load<uint64_t>(&data[at + 8 * lane])) * kOddB, 29);
    }
  }
  uint64_t sum = hash_bytes(data.subspan(at)) + data.size();
  for (const uint64_t lane : lanes) sum = mix(sum ^ lane);
  return sum;
}

// A small generator for dropout and sampling.
class Random {
 public:
  void seed(uint64_t value) { state_ = mix(value); }
  // In [0, 1).
  double next() { return static_cast<double>(mix(state_ += kOddA) >> 11) * 0x1p-53; }

 private:
  uint64_t state_ = 0;
};

}  // namespace tokenmill
