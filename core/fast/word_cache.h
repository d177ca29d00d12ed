// Remembers what the exact path made of each piece. All threads share one, and its size is bounded.
//
// Records are appended to an arena and never change. An index of their offsets finds them. So a reader takes no lock,
// and two writers that race for a slot of the index at worst lose a record. A full cache is replaced by an empty one.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "fast/pieces.h"

namespace tokenmill {

// One thread's handle on the shared cache. The values that it finds stay valid until its next `make_room`.
class WordCache {
  struct Index;

 public:
  static constexpr size_t kLongestPiece = 256, kLongestValue = (1 << 20) - 1;
  static constexpr size_t kSpare = 8;  // cells that may be read past the end of any value

  // The current index of a cache. Each thread copies this pointer in `make_room`.
  class Shared {
    friend WordCache;
    std::mutex mutex_;
    std::shared_ptr<Index> index_;
  };

  struct Key {
    uint64_t low, high;   // the first 16 bytes
    const uint8_t* text;  // all of them
    uint32_t hash;
    uint16_t size, flags;

    Bytes piece() const { return {text, size}; }
    bool operator==(const Key& other) const {
      return low == other.low && high == other.high && size == other.size && flags == other.flags &&
             (size <= 16 || std::memcmp(text, other.text, size) == 0);
    }
  };
  using Value = std::span<const uint32_t>;
  struct Entry {
    Key key;
    Value value;
  };

  // The most memory that one cache may use, in bytes. The setting is for the whole process.
  static void set_budget(size_t bytes);

  // Reads 16 bytes. The piece is at most kLongestPiece long.
  static Key key_of(Bytes piece, uint32_t flags) {
    const size_t kept = std::min<size_t>(piece.size(), 16);
    const uint64_t low = load<uint64_t>(piece.data()) & kByteMasks.low[kept];
    const uint64_t high = load<uint64_t>(piece.data() + 8) & kByteMasks.high[kept];
    const uint64_t hash = (piece.size() <= 16 ? low * kOddA + high * kOddB : hash_bytes(piece)) + flags * kOddB;
    const auto size = static_cast<uint16_t>(piece.size());
    return {low, high, piece.data(), static_cast<uint32_t>(hash >> 32), size, static_cast<uint16_t>(flags)};
  }

  // Call before each batch. Switches this thread to the cache's current index. If that is full, or too small for
  // `text_to_come` more bytes of text, replaces it first.
  void make_room(Shared& shared, size_t text_to_come = 0) {
    if (!index_ || index_->needs_renewal.load(std::memory_order_relaxed) || text_to_come != 0) [[unlikely]]
      renew(shared, text_to_come);
  }
  size_t capacity() const { return index_->slots.size(); }

  // A lookup has two likely CPU cache misses: the slot and the record. To overlap them, call `prefetch_slot` for a
  // whole batch of keys, then `find_record` for all, and then `value_in`.
  void prefetch_slot(const Key& key) const { memory::prefetch(&slots_[key.hash >> shift_]); }
  // The first record with the key's hash, or null.
  const uint32_t* find_record(const Key& key) const {
    for (size_t at = key.hash >> shift_;; at = (at + 1) & mask_) {
      const uint64_t found = slot(at);
      if (found == 0) return nullptr;
      if (found >> 32 != key.hash) continue;
      const uint32_t* const record = arena_ + static_cast<uint32_t>(found);
      memory::prefetch(record);
      memory::prefetch(record + key_cells(key.size) + kSpare);
      return record;
    }
  }
  // The record's value if the record is for this key. Otherwise a span whose data is null.
  static Value value_in(const uint32_t* record, const Key& key) {
    return record && holds(record, key) ? Value(record + 1 + key_cells(key.size), *record >> kCountShift) : Value();
  }

  void add(std::span<const Entry> entries);

 private:
  // The arena is an array of 32-bit cells. A record is a header cell (the piece's size, its flags and the value's
  // length), the piece's bytes padded to at least 16, and the value.
  static constexpr int kFlagShift = 9, kCountShift = 12;

  struct Arena;
  struct Index {
    std::shared_ptr<Arena> arena;
    Buffer<uint64_t> slots;  // hash << 32 | the record's offset in the arena; 0 where empty
    std::atomic<bool> needs_renewal = false;
    alignas(64) std::atomic<size_t> count = 0;
  };

  static size_t key_cells(size_t size) { return (std::max<size_t>(size, 16) + 3) / 4; }
  static uint32_t header_of(const Key& key) { return key.size | key.flags << kFlagShift; }
  static bool holds(const uint32_t* record, const Key& key) {
    const uint64_t differences = (load<uint64_t>(record + 1) ^ key.low) | (load<uint64_t>(record + 3) ^ key.high) |
                                 (*record % (1 << kCountShift) ^ header_of(key));
    return differences == 0 && (key.size <= 16 || std::memcmp(record + 5, key.text + 16, key.size - 16) == 0);
  }

  uint64_t slot(size_t at) const { return load_shared(slots_[at]); }
  static uint64_t load_shared(const uint64_t& slot) {
    return reinterpret_cast<const std::atomic<uint64_t>&>(slot).load(std::memory_order_acquire);
  }
  void publish(uint64_t slot);
  void renew(Shared& shared, size_t text_to_come);
  void switch_to(std::shared_ptr<Index> index);

  std::shared_ptr<Index> index_;
  // Copied from `index_`, to save the hot loops an indirection.
  uint64_t* slots_ = nullptr;
  uint32_t* arena_ = nullptr;
  size_t mask_ = 0;
  int shift_ = 0;
};

}  // namespace tokenmill
