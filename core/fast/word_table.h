// The short pieces that are one token, which most of a text is. A lookup is one load and no branch.
//
// There is no probing: each piece hashes to one slot. If another piece has taken that slot, the word cache serves it.
#pragma once

#include "fast/pieces.h"

namespace tokenmill {

class WordTable {
 public:
  static constexpr size_t kLongestPiece = 12;

  // The piece's bytes; then a byte with its size and flags; then its id, in 24 bits. All zeros where empty.
  using Slot = WordSlot;

  WordTable() = default;
  // The number of slots is a power of two, and at least 2.
  explicit WordTable(std::span<const Slot> slots) : slots_(slots.data()), shift_(64 - std::countr_zero(slots.size())) {}

  explicit operator bool() const { return slots_ != nullptr; }

  // Reads 12 bytes. Takes any size: all longer pieces get one key, which no slot holds.
  static Slot key_of(const uint8_t* piece, size_t size, uint64_t flags) {
    size = size <= kLongestPiece ? size : 0;
    const uint64_t last_bytes = load<uint32_t>(piece + 8) & kByteMasks.high[size];
    return {load<uint64_t>(piece) & kByteMasks.low[size], last_bytes | (size + 1 + (flags << 4)) << 32};
  }
  static Slot with_id(Slot key, uint64_t id) { return {key.low, key.high | id << kIdShift}; }
  size_t home_of(Slot key) const { return (key.low * kOddA + key.high * kOddB) >> shift_; }

  // Writes the id of each piece that the table has. Lists the other pieces in `missing`, and returns their number.
  size_t look_up(const Pieces& pieces, const Kernel& kernel, uint32_t* ids, uint16_t* missing) const {
    if (!kernel.look_up_words) return look_up_one_by_one(pieces, ids, missing);
    return kernel.look_up_words({slots_, shift_, pieces.text, pieces.bounds, pieces.flags, pieces.count}, ids, missing);
  }

 private:
  static constexpr int kIdShift = 40;

  size_t look_up_one_by_one(const Pieces& pieces, uint32_t* ids, uint16_t* missing) const;

  const Slot* slots_ = nullptr;
  int shift_ = 0;
};

}  // namespace tokenmill
