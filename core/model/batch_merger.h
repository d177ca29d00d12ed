// Applies BPE merges to many short words at once. Of the pairs of lowest rank, each word merges its leftmost.
//
// A merge must wait for the ranks of the two pairs that the merge before it made, and those are seldom in the CPU's
// cache. So every word makes one merge, then all look up their new pairs together, and so on.
#pragma once

#include <optional>

#include "model/merge_table.h"
#include "model/model.h"

namespace tokenmill {

// The rank of every pair of ASCII characters, so that an ASCII word's first round of lookups needs no hashing.
struct AsciiPairs {
  uint32_t ids[128];
  uint32_t ranks[128][128];
};

class BatchMerger {
 public:
  static constexpr size_t kMostSymbols = 255;  // in a word
  static constexpr size_t kPositionBits = 10, kPositions = 1 << kPositionBits, kBlock = 16;
  static constexpr size_t kMostWords = kPositions / kBlock;

  // Where a caller writes a word's symbols: their ids, and the offsets of their first bytes.
  struct Symbols {
    uint32_t* ids;
    uint32_t* starts;
  };

  explicit BatchMerger(const MergeTable& table) : table_(table) {}

  void clear() { used_ = word_count_ = lookup_count_ = 0; }
  bool has_room_for(size_t symbols) const { return used_ + symbols < kPositions; }

  // To add a word, write from 1 to kMostSymbols symbols at `next_symbols`, and call `add_word`. It returns the word's
  // number. `size` is where the last symbol ends.
  Symbols next_symbols() { return {ids_ + used_, starts_ + used_}; }
  size_t add_word(size_t symbol_count, size_t size);
  size_t add_ascii_word(Bytes word, const AsciiPairs& pairs);

  void merge();

  void append_tokens(size_t word, Buffer<Subword>& out) const {
    const auto [first, end] = words_[word];
    Subword* token = out.room(end - first);
    for (size_t at = first, after; at != end; at = after) {
      after = next_[at];
      *token++ = {ids_[at], starts_[at], starts_[after]};
    }
    out.set_end(token);
  }

  // For a word that has merged to one token: the right one of the two that it was made of.
  std::optional<uint32_t> last_right_part(size_t word) const;

 private:
  // A word takes whole blocks of positions. Its symbols are a circular list, closed by a sentinel at `end`.
  struct Word {
    uint16_t first, end;
  };

  size_t close_word(size_t symbol_count, size_t size);
  void open_blocks(size_t symbol_count);

  const MergeTable& table_;
  // rank << kPositionBits | position, for the pair that starts at each position. A word's minimum is its next merge.
  alignas(64) uint32_t pairs_[kPositions];
  uint32_t ids_[kPositions + 1], starts_[kPositions + 1];
  uint16_t previous_[kPositions], next_[kPositions];
  Word words_[kMostWords];
  uint16_t to_look_up_[kPositions];  // the positions whose pairs are new
  size_t used_ = 0, word_count_ = 0, lookup_count_ = 0;
};

}  // namespace tokenmill
