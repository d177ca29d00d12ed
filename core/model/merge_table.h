// The ranks of BPE merges, under a perfect hash: a look-up is two loads and no branch.
//
// A pair's hash picks a bucket. Each bucket has a pilot, chosen at build time, that sends its pairs to free slots.
#pragma once

#include <vector>

#include "base/hash.h"
#include "base/memory.h"
#include "base/tables.h"

namespace tokenmill {

class MergeTable {
 public:
  // A slot packs the left id, the right id and the rank into 64 bits.
  static constexpr int kIdBits = 21;
  static constexpr int kRankBits = 22;
  static constexpr uint32_t kSentinel = (1 << kIdBits) - 1;  // an id that is in no merge
  static constexpr uint32_t kNoRank = (1 << kRankBits) - 1;

  struct Merge {
    uint32_t left, right, merged, rank;
  };
  struct Built {
    std::vector<uint16_t> pilots;
    std::vector<uint64_t> slots;
    std::vector<uint32_t> merged;  // for each slot
  };
  // Of equal pairs the one of highest rank stays.
  static Built build(std::span<const Merge> merges);

  explicit MergeTable(const Tables& tables);

  // A look-up whose slot is on its way from memory.
  struct Probe {
    const uint64_t* slot;
    uint64_t pair;

    uint32_t rank() const { return static_cast<uint32_t>(*slot | ~found()) & kNoRank; }
    // All ones or all zeros. Written as a comparison, it compiles to a branch that cannot be predicted.
    uint64_t found() const { return 0 - ((((*slot ^ pair) >> kRankBits) - 1) >> 63); }
  };

  static uint64_t pair_of(uint64_t left, uint64_t right) { return (left << kIdBits | right) << kRankBits; }
  uint32_t rank(uint32_t left, uint32_t right) const { return probe(pair_of(left, right)).rank(); }

  Probe probe(uint64_t pair) const {
    const uint64_t hash = hash_of(pair);
    const uint64_t* slot = &slots_[slot_of(hash, pilots_[scale(hash, pilots_.size())], slots_.size())];
    memory::prefetch(slot);
    return {slot, pair};
  }

  const uint32_t& merged(Probe probe) const { return merged_[probe.slot - slots_.data()]; }

 private:
  static constexpr uint64_t kEmpty = ~uint64_t{0};

  static uint64_t hash_of(uint64_t pair) { return (pair >> kRankBits) * kOddA; }
  static size_t scale(uint64_t hash, size_t size) { return (hash >> 32) * size >> 32; }
  static size_t slot_of(uint64_t hash, uint16_t pilot, size_t size) {
    return scale((hash ^ pilot * kOddA) * kOddB, size);
  }

  static bool find_pilots(const std::vector<uint64_t>& entries, Built& built);

  std::span<const uint16_t> pilots_;
  std::span<const uint64_t> slots_;
  std::span<const uint32_t> merged_;
};

}  // namespace tokenmill
