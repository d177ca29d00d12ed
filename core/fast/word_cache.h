// Remembers what the exact path made of each piece. One belongs to one thread at a time, and its size is bounded.
#pragma once

#include <optional>

#include "base/buffer.h"
#include "base/hash.h"

namespace tokenmill {

class WordCache {
 public:
  static constexpr size_t kShortPiece = 15;
  static constexpr size_t kLongestPiece = 256;

  // A short piece's bytes, or a longer one's hash and length. The top byte holds a short length and four flags.
  struct Key {
    uint64_t low, high;

    bool operator==(const Key& other) const { return ((low ^ other.low) | (high ^ other.high)) == 0; }
    bool is_long() const { return (high >> kLengthShift & kShortPiece) == 0; }
    uint32_t flags() const { return static_cast<uint32_t>(high >> kFlagShift); }
    void add_flags(uint64_t flags) { high |= flags << kFlagShift; }
  };

  // Up to four ids with their count in the last one's top byte, or else the place of a record in the arena.
  struct Slot {
    Key key;
    uint32_t value[4];

    uint32_t count() const { return value[3] >> 24; }
    bool is_inline() const { return count() <= 4; }
  };

  struct alignas(64) Bucket {
    Slot slots[2];

    // The only slot that can hold the key, chosen without a branch.
    const Slot& candidate(const Key& key) const { return slots[!(slots[0].key == key)]; }
  };

  // Reads 16 bytes. For a long piece the result is only good for its flags.
  static Key short_key(const uint8_t* piece, uint32_t size) {
    const Shape& shape = kShapes.of[std::min<uint32_t>(size, kShortPiece + 1)];
    return {load<uint64_t>(piece) & shape.low_mask, (load<uint64_t>(piece + 8) & shape.high_mask) | shape.length};
  }
  static Key long_key(Bytes piece, uint32_t flags) {
    Key key = {hash_bytes(piece), piece.size()};
    key.add_flags(flags);
    return key;
  }

  // The bound on every cache, in bytes.
  static void set_budget(size_t bytes);
  static size_t budget();

  // Moves the buckets if the cache has filled up and may grow, or if that much text is likely to fill it.
  void make_room(size_t text_to_come = 0) {
    if (insertions_ >= buckets_.size() / 2 || text_to_come != 0) [[unlikely]]
      grow(text_to_come);
  }

  // A copy that a hot loop can keep in registers. `make_room` outdates it.
  struct Table {
    Bucket* buckets;
    int shift;

    Bucket& bucket(const Key& key) const { return buckets[(key.low * kOddA + key.high * kOddB) >> shift]; }
  };
  Table table() const { return {buckets_.data(), shift_}; }

  // The record of a piece whose value is not inline.
  std::optional<std::span<const uint32_t>> find_record(const Bucket& bucket, const Key& key, Bytes piece) const {
    const Slot& slot = bucket.candidate(key);
    if (!(slot.key == key) || slot.is_inline()) return std::nullopt;
    const uint32_t* record = arena_.data() + slot.value[0];
    if (key.is_long() && std::memcmp(record + slot.value[1], piece.data(), piece.size()) != 0) return std::nullopt;
    return std::span(record, slot.value[1]);
  }

  void insert_ids(Bucket& bucket, const Key& key, Bytes piece, std::span<const uint32_t> ids);
  void insert_record(Bucket& bucket, const Key& key, Bytes piece, std::span<const uint32_t> record);

 private:
  static constexpr int kLengthShift = 56, kFlagShift = 60;

  struct alignas(32) Shape {
    uint64_t low_mask, high_mask, length;
  };
  struct Shapes {
    Shape of[kShortPiece + 2] = {};
    constexpr Shapes() {
      for (uint64_t size = 1; size <= kShortPiece; ++size) {
        of[size].low_mask = size >= 8 ? ~uint64_t{0} : (uint64_t{1} << 8 * size) - 1;
        of[size].high_mask = size <= 8 ? 0 : (uint64_t{1} << 8 * (size - 8)) - 1;
        of[size].length = size << kLengthShift;
      }
    }
  };
  static const Shapes kShapes;

  void grow(size_t text_to_come);
  void insert(Bucket& bucket, const Slot& slot);

  Buffer<Bucket> buckets_;
  Buffer<uint32_t> arena_;  // records, each followed by its piece's bytes if the key is long
  int shift_ = 0;
  size_t insertions_ = 0;
};

inline constexpr WordCache::Shapes WordCache::kShapes;

}  // namespace tokenmill
