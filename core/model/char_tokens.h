// Lets byte-level BPE start from a character's own tokens, and not from its bytes.
//
// That gives the same result unless a merge can join part of the character to a neighbour before the character is
// complete. The table says for which neighbouring bytes that may happen. docs/design.md has the argument.
#pragma once

#include "model/batch_merger.h"

namespace tokenmill {

class CharTokens {
 public:
  // The neighbouring bytes, each a bit, beside which a character has to start from its bytes.
  struct Risk {
    uint32_t before, after;
    auto operator<=>(const Risk&) const = default;
  };
  // A character that is one token alone, or two.
  struct Entry {
    uint64_t first : 21, second : 21;  // the second may be MergeTable::kSentinel
    uint64_t first_size : 2, risk : 20;
  };
  static constexpr char32_t kCodeLimit = 0x10000;

  struct Built {
    std::vector<Entry> entries;
    std::vector<Risk> risks;
  };
  // `byte_ids` has the token of each byte, and `token_texts` the bytes of each token, by id.
  static Built build(const MergeTable& table, std::span<const Merge> merges, std::span<const uint32_t, 256> byte_ids,
                     const StringList& token_texts);

  CharTokens(const Tables& tables, std::span<const uint32_t, 256> byte_ids);

  // Writes the symbols that a word of valid UTF-8 starts from, and returns their number. Needs room for one more symbol
  // than the word has bytes.
  size_t initial_symbols(Bytes word, BatchMerger::Symbols out) const;

 private:
  std::span<const Risk> risks_;
  std::span<const Entry> entries_;
  std::span<const uint32_t, 256> byte_ids_;
};

}  // namespace tokenmill
