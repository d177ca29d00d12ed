// The unigram language model: of all ways to spell a word in pieces, the one with the highest sum of scores.
#pragma once

#include "base/trie.h"
#include "model/model.h"

namespace tokenmill {

class Unigram final : public Model {
 public:
  explicit Unigram(const Tables& tables);

  void encode(Bytes word, ModelScratch& scratch, Buffer<Subword>& out) const override;
  bool shows_text(uint32_t id) const override { return id == unknown_; }

 private:
  using PathEnd = ModelScratch::PathEnd;

  // Calls `visit(id, score, begin, end)` for every piece in the word, in order of `begin`.
  template <class Visit>
  void for_each_piece(Bytes word, Visit visit) const;

  // Each of these leaves a path in `scratch.paths`: the entry at a token's end tells where the token begins.
  void find_best(Bytes word, ModelScratch& scratch) const;
  void draw_among_all(Bytes word, ModelScratch& scratch) const;
  void draw_among_best(Bytes word, ModelScratch& scratch) const;

  void append_unknown_reversed(Bytes word, uint32_t begin, uint32_t end, Buffer<Subword>& out) const;

  std::span<const double> scores_;
  Trie trie_;
  std::span<const uint32_t, 256> byte_tokens_;
  uint32_t unknown_;
  double unknown_score_;
  int64_t candidates_;  // to draw among; 1 takes the best, and a negative number means all
  double alpha_;
};

}  // namespace tokenmill
