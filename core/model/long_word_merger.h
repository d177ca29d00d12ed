// Applies BPE merges to one word of any length. Of the pairs of lowest rank, it merges the leftmost.
#pragma once

#include "model/batch_merger.h"

namespace tokenmill {

class LongWordMerger {
 public:
  explicit LongWordMerger(const MergeTable& table) : table_(table), batch_(table) {}

  // A word's first symbols: their ids, and the offsets of their first bytes and of the word's end.
  struct Symbols {
    std::span<const uint32_t> ids, starts;

    Symbols slice(size_t begin, size_t end) const {
      return {ids.subspan(begin, end - begin), starts.subspan(begin, end - begin + 1)};
    }
  };

  // Works through the word in windows, in time and memory that follow its length. docs/design.md has the argument.
  void merge_in_windows(Symbols symbols, Buffer<Subword>& out);

  // Keeps all pairs in a heap. Each merge is left out with the chance `dropout`. With `in_rounds`, the pairs that a
  // merge makes wait until it has been applied everywhere.
  void merge_by_heap(Symbols symbols, double dropout, Random& random, Buffer<Subword>& out, bool in_rounds = false);

 private:
  struct Node {
    uint32_t id, previous, next;
  };

  void merge_window(Symbols symbols);

  const MergeTable& table_;
  BatchMerger batch_;
  Buffer<Subword> window_tokens_;
  Buffer<Node> nodes_;
  Buffer<uint64_t> heap_;     // rank and position
  Buffer<uint64_t> dropped_;  // these return to the heap once one is not dropped
  Buffer<uint32_t> merged_;   // the positions whose new pairs are not on the heap yet
};

}  // namespace tokenmill
