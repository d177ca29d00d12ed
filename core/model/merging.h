// The two ways to apply BPE merges. Both take the leftmost of the pairs of lowest rank, work in place, and leave the
// symbols that were merged away with length 0.
#pragma once

#include "base/buffer.h"
#include "model/merge_table.h"

namespace tokenmill {

struct Symbol {
  uint32_t id, length;
};

// For short words. A merge must wait for the ranks of the pairs that the one before it made, which are seldom in the
// CPU's cache, so many words advance in step and wait together.
class StepwiseMerger {
 public:
  static constexpr uint32_t kPositionBits = 6;
  static constexpr size_t kLongestWord = (1 << kPositionBits) - 2;
  static constexpr size_t kMostWords = 64;

  void merge(const MergeTable& table, std::span<const std::span<Symbol>> words);

 private:
  static constexpr size_t kScanBlock = 16;

  // Positions count from 1, between two sentinels, so the ends need no branches.
  struct Word {
    alignas(64) int32_t pairs[kLongestWord + 2];  // rank and position, so that the least is the one to merge
    uint32_t ids[kLongestWord + 2];
    const uint32_t* merged[kLongestWord + 2];
    uint8_t previous[kLongestWord + 2], next[kLongestWord + 2];
    Symbol* symbols;
    uint32_t count;
    uint32_t best;
  };
  struct Question {
    MergeTable::Probe probe;
    Word* word;
    uint32_t position;
  };

  Word words_[kMostWords];
  Question questions_[kMostWords * kLongestWord];
};

// For long words and for dropout: a heap of pairs.
class QueueMerger {
 public:
  void merge(const MergeTable& table, std::span<Symbol> symbols, double dropout, Random& random);

 private:
  struct Link {
    uint32_t previous, next;
  };

  Buffer<Link> links_;
  Buffer<uint64_t> queue_;    // rank and position
  Buffer<uint64_t> dropped_;  // these return to the queue once one is not dropped
};

}  // namespace tokenmill
