// The ranks of BPE merges, under a perfect hash: a lookup is two loads and no branch.
//
// A pair's hash picks a bucket. Each bucket has a pilot (as in PTHash): a byte that is mixed into the hash, chosen at
// build time so that the bucket's pairs land in free slots. It also has a Bloom filter of its pairs, so that most pairs
// with no merge touch nothing but the small table of buckets.
#pragma once

#include <vector>

#include "base/hash.h"
#include "base/memory.h"
#include "base/tables.h"

namespace tokenmill {

struct Merge {
  uint32_t left, right, merged, rank;
};

class MergeTable {
 public:
  // A slot packs the left id, the right id and the rank into 64 bits.
  static constexpr int kIdBits = 21;
  static constexpr int kRankBits = 22;
  static constexpr uint32_t kSentinel = (1 << kIdBits) - 1;  // an id that is in no merge
  static constexpr uint32_t kNoRank = (1 << kRankBits) - 1;

  struct Built {
    std::vector<uint32_t> buckets;  // filter << 8 | pilot
    std::vector<uint64_t> slots;
    std::vector<uint32_t> merged;  // for each slot; empty where each merge's rank is the id that it makes
  };
  // Of equal pairs the one of highest rank stays.
  static Built build(std::span<const Merge> merges);

  explicit MergeTable(const Tables& tables);
  explicit MergeTable(const Built& built) : buckets_(built.buckets), slots_(built.slots), merged_(built.merged) {}

  // A lookup whose slot is on its way from memory.
  struct Probe {
    const uint64_t* slot;
    uint64_t pair;

    // A slot that holds another pair leaves high bits here, which make the result kNoRank.
    uint32_t rank() const { return static_cast<uint32_t>(std::min<uint64_t>(*slot ^ pair, kNoRank)); }
  };

  static uint64_t pair_of(uint64_t left, uint64_t right) { return (left << kIdBits | right) << kRankBits; }

  void prefetch_bucket(uint32_t left, uint32_t right) const {
    memory::prefetch(&buckets_[scale(hash_of(pair_of(left, right)), buckets_.size())]);
  }
  Probe probe(uint32_t left, uint32_t right) const {
    const uint64_t pair = pair_of(left, right), hash = hash_of(pair);
    const uint32_t bucket = buckets_[scale(hash, buckets_.size())];
    const size_t may_be_there = (filter_bits_of(hash) & ~bucket) == 0;
    const uint64_t* slot = &slots_[slot_of(hash, static_cast<uint8_t>(bucket), slots_.size()) & (0 - may_be_there)];
    memory::prefetch(slot);
    return {slot, pair};
  }

  uint32_t rank(uint32_t left, uint32_t right) const { return probe(left, right).rank(); }

  // The id that a pair with this rank merges to.
  uint32_t merged(uint32_t left, uint32_t right, uint32_t rank) const {
    return merged_.empty() ? rank : merged_[probe(left, right).slot - slots_.data()];
  }

 private:
  static constexpr uint64_t kEmpty = ~uint64_t{0};

  static uint64_t hash_of(uint64_t pair) { return (pair >> kRankBits) * kOddA; }
  static size_t scale(uint64_t hash, size_t size) { return (hash >> 32) * size >> 32; }
  static size_t slot_of(uint64_t hash, uint8_t pilot, size_t size) { return scale((hash ^ pilot) * kOddB, size); }

  static uint32_t filter_bits_of(uint64_t hash) { return kFilterBits.of[hash >> 24 & 0xFF]; }

  // Three of a bucket's upper 24 bits, for each value of a byte.
  struct FilterBits {
    uint32_t of[256] = {};
    constexpr FilterBits() {
      for (int i = 0; i < 256; ++i)
        of[i] = 1u << (8 + i % 8) | 1u << (16 + i / 8 % 8) | 1u << (24 + (i + i / 8 + i / 64) % 8);
    }
  };
  static const FilterBits kFilterBits;

  static bool find_pilots(std::span<const Merge> merges, Built& built);

  std::span<const uint32_t> buckets_;
  std::span<const uint64_t> slots_;
  std::span<const uint32_t> merged_;
};

inline constexpr MergeTable::FilterBits MergeTable::kFilterBits;

}  // namespace tokenmill
