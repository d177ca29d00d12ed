// Finds every piece of the vocabulary in some words.
//
// One walk down the trie starts at each character. Followed one by one, they would mispredict at every end and wait
// for every node; so a block of them takes one step at a time, without branches.
#pragma once

#include "base/buffer.h"
#include "base/trie.h"

namespace tokenmill {

class Lattice {
 public:
  // Positions run through all the words, with one to spare between them: a word of n bytes takes n + 1.
  struct Edge {
    uint32_t id;  // kNoId for a character that is no piece
    uint32_t begin, end;
  };

  // Calls `visit(edges)` until all edges have been seen, in order of `begin`.
  template <class Visit>
  void for_each_block(const Trie& trie, std::span<const Bytes> words, Visit visit) {
    text_.clear();
    for (const Bytes word : words) {
      text_.append(word);
      text_.push_back(kGap);
    }
    text_.push_back(kGap);
    for (size_t at = 0; at < text_.size(); at += kBlock)
      visit(find_edges(trie, at, std::min(at + kBlock, text_.size())));
  }

 private:
  static constexpr size_t kBlock = 512;
  static constexpr uint8_t kGap = 0xFF;  // in no text and no piece

  struct Walk {
    uint32_t base;   // of the node that it has reached
    uint32_t start;  // an index in `starts_`
  };
  struct Start {
    uint32_t position, char_length;
    uint32_t edges;  // so far; later, where the first one goes
  };
  struct Found {
    uint32_t id, start, length;
    uint32_t place;  // among its start's edges, where 0 is that of the single character
  };

  std::span<const Edge> find_edges(const Trie& trie, size_t from, size_t to);

  Buffer<uint8_t> text_;
  Start starts_[kBlock + 1];
  Walk walks_[kBlock + 1];
  Buffer<Found> found_;
  Buffer<Edge> edges_;
};

}  // namespace tokenmill
