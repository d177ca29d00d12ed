// Finds every occurrence of a Unigram token in some words.
//
// One walk down the trie starts at each character. Followed one by one, they would mispredict at every end and wait
// for every node; so a block of them takes one step at a time, without branches.
#pragma once

#include "base/buffer.h"
#include "base/trie.h"

namespace tokenmill {

// A trie whose labels are characters, so that a step in Thai or Russian goes as far as one in English.
class TokenTrie {
 public:
  static constexpr uint32_t kInNoToken = 0;  // the label of other characters, and of the separator between words

  TokenTrie(const Tables& tables, size_t id_limit);

  const Trie& trie() const { return trie_; }
  const Trie::Alphabet& alphabet() const { return alphabet_; }
  // The id of the token with this text, or kNoId.
  uint32_t find(Bytes text) const;

 private:
  size_t label_count_;
  Trie::Alphabet alphabet_;
  Trie trie_;
};

class Lattice {
 public:
  // Positions are bytes, and run through all the words with one to spare between them: a word of n bytes takes n + 1.
  struct Edge {
    uint32_t id;  // kNoId for a character that is not in the vocabulary
    uint32_t begin, end;
  };

  // Calls `visit(edges)` until all edges have been seen, in order of `begin`.
  template <class Visit>
  void for_each_block(const TokenTrie& tokens, std::span<const Bytes> words, Visit visit) {
    read(tokens.alphabet(), words);
    for (size_t at = 0, count = chars_.size() - 1; at < count; at += kBlock) {
      visit(find_edges(tokens.trie(), at, std::min(at + kBlock, count)));
    }
  }

 private:
  static constexpr size_t kBlock = 512;

  struct Char {
    uint32_t label : 31, is_separator : 1;
    uint32_t position;
  };
  struct Walk {
    uint32_t base;   // of the node that it has reached
    uint32_t start;  // a character of the block
  };
  struct Found {
    uint32_t id, start, length;
    uint32_t index;  // among its start's edges, where 0 is that of the single character
  };

  void read(const Trie::Alphabet& alphabet, std::span<const Bytes> words);
  std::span<const Edge> find_edges(const Trie& trie, size_t from, size_t to);

  Buffer<Char> chars_;
  uint32_t single_ids_[kBlock];
  uint32_t edge_counts_[kBlock];  // later, where each start's first edge goes
  Walk walks_[kBlock + 1];
  Buffer<Found> found_;
  Buffer<Edge> edges_;
};

}  // namespace tokenmill
