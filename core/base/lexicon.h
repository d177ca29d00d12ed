// A hash table from byte strings to ids.
#pragma once

#include <vector>

#include "base/hash.h"
#include "base/memory.h"
#include "base/tables.h"

namespace tokenmill {

class Lexicon {
 public:
  struct Slot {
    uint32_t id;     // kNoId in an empty slot
    uint32_t start;  // of the key, in the table "bytes"
    uint16_t length;
    uint16_t tag;  // bits of the hash, which spare most comparisons
  };

  // Keys whose id is kNoId are left out. Of equal keys the last wins.
  static std::vector<Slot> build(const StringList& keys, std::span<const uint32_t> ids);

  explicit Lexicon(const Tables& tables);

  uint32_t find(Bytes key) const { return slots_[probe(slots_, bytes_, key, hash_bytes(key))].id; }

  // Many lookups, whose waits for the slots overlap. `hashes` is scratch memory.
  void find_all(std::span<const Bytes> keys, uint64_t* hashes, uint32_t* ids) const {
    for (size_t i = 0; i < keys.size(); ++i) {
      hashes[i] = hash_bytes(keys[i]);
      memory::prefetch(&slots_[home_of(hashes[i], slots_.size())]);
    }
    for (size_t i = 0; i < keys.size(); ++i) {
      const Slot& slot = slots_[home_of(hashes[i], slots_.size())];
      memory::prefetch(bytes_ + slot.start * (slot.tag == tag_of(hashes[i])));
    }
    for (size_t i = 0; i < keys.size(); ++i) ids[i] = slots_[probe(slots_, bytes_, keys[i], hashes[i])].id;
  }

 private:
  static size_t home_of(uint64_t hash, size_t slot_count) { return (hash >> 32) * slot_count >> 32; }
  static uint16_t tag_of(uint64_t hash) { return static_cast<uint16_t>(hash >> 16); }

  // The slot that holds the key, or the empty one where it belongs.
  static size_t probe(std::span<const Slot> slots, const uint8_t* bytes, Bytes key, uint64_t hash) {
    for (size_t at = home_of(hash, slots.size());; at = at + 1 == slots.size() ? 0 : at + 1) {
      const Slot& slot = slots[at];
      if (slot.id == kNoId) return at;
      if (slot.tag == tag_of(hash) && std::ranges::equal(Bytes(bytes + slot.start, slot.length), key)) return at;
    }
  }

  const uint8_t* bytes_;
  std::span<const Slot> slots_;
};

}  // namespace tokenmill
