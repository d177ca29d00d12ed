// Remembers what the exact path made of each piece. One belongs to one thread at a time, and its size is bounded.
#pragma once

#include "base/buffer.h"
#include "base/hash.h"
#include "base/tables.h"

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
    uint64_t hash() const { return low * kOddA + high * kOddB; }
  };

  // The value's top byte is a count. Up to four ids lie in it as they are, and more where they fit its other 120 bits.
  // A record of four words whose top byte is 0 lies in it too. Anything else is a record in the arena.
  struct Slot {
    static constexpr uint32_t kPlainIds = 4, kInArena = 0xFF;

    Key key;
    uint32_t value[4];

    uint32_t count() const { return value[3] >> 24; }
  };

  struct alignas(64) Bucket {
    Slot slots[2];

    // The only slot that can hold the key, chosen without a branch.
    const Slot& candidate(const Key& key) const { return slots[!(slots[0].key == key)]; }
    // Quicker, and wrong only where both keys begin alike.
    const Slot& likely(const Key& key) const { return slots[slots[0].key.low != key.low]; }
  };

  // A copy that a hot loop can keep in registers. `make_room` outdates it.
  struct Table {
    Bucket* buckets;
    int shift;

    Bucket& bucket(const Key& key) const { return buckets[key.hash() >> shift]; }
  };

  // Reads 16 bytes.
  static Key short_key(const uint8_t* piece, size_t size) {
    const Shape& shape = kShapes.of[size];
    return {load<uint64_t>(piece) & shape.low_mask, (load<uint64_t>(piece + 8) & shape.high_mask) | shape.length};
  }
  static Key long_key(Bytes piece) { return {hash_bytes(piece), piece.size()}; }
  static Key number_key(uint32_t number) { return {number, uint64_t{sizeof number} << kLengthShift}; }

  // The bound on every cache, in bytes.
  static void set_budget(size_t bytes);
  static size_t budget();

  // Moves the buckets if the cache has filled up and may grow, or if that much text is likely to fill it.
  void make_room(size_t text_to_come = 0) {
    if (is_crowded() || text_to_come != 0) [[unlikely]]
      grow(text_to_come);
  }
  Table table() const { return {buckets_.data(), shift_}; }

  void prefetch_record(const Slot& slot) const {
    memory::prefetch(arena_.data() + (slot.count() == Slot::kInArena ? slot.value[0] : 0));
  }

  // Both read a slot that was found by its key. They find nothing where a long key was another piece's.
  bool append_ids(const Slot& slot, Bytes piece, Buffer<uint32_t>& out) const;
  std::span<const uint32_t> record(const Slot& slot, Bytes piece) const {
    if (slot.count() != Slot::kInArena) return slot.value;
    const uint32_t* record = arena_.data() + slot.value[0];
    if (slot.key.is_long() && std::memcmp(record + slot.value[1], piece.data(), piece.size()) != 0) return {};
    return std::span(record, slot.value[1]);
  }

  void insert_ids(const Key& key, Bytes piece, std::span<const uint32_t> ids);
  void insert_record(const Key& key, Bytes piece, std::span<const uint32_t> record);

 private:
  static constexpr int kLengthShift = 56, kFlagShift = 60;

  struct alignas(32) Shape {
    uint64_t low_mask, high_mask, length;
  };
  struct Shapes {
    Shape of[kShortPiece + 1] = {};
    constexpr Shapes() {
      for (uint64_t size = 1; size <= kShortPiece; ++size) {
        of[size].low_mask = size >= 8 ? ~uint64_t{0} : (uint64_t{1} << 8 * size) - 1;
        of[size].high_mask = size <= 8 ? 0 : (uint64_t{1} << 8 * (size - 8)) - 1;
        of[size].length = size << kLengthShift;
      }
    }
  };
  static const Shapes kShapes;

  bool is_crowded() const { return insertions_ >= 2 * buckets_.size(); }
  void grow(size_t text_to_come);
  void make_room_in_arena(size_t words);
  void insert(const Slot& slot);

  Buffer<Bucket> buckets_;
  Buffer<uint32_t> arena_;  // records, each followed by its piece's bytes if the key is long
  int shift_ = 0;
  size_t insertions_ = 0;
};

inline constexpr WordCache::Shapes WordCache::kShapes;

}  // namespace tokenmill
