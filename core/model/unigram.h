// The unigram language model: of all ways to split a word into tokens, the one with the highest sum of scores.
#pragma once

#include "model/lattice.h"
#include "model/model.h"

namespace tokenmill {

class Unigram final : public Model {
 public:
  explicit Unigram(const Tables& tables);

  std::unique_ptr<Segmenter> make_segmenter() const override;
  bool shows_text(uint32_t id) const override { return id == unknown_; }

 private:
  class UnigramSegmenter;
  static constexpr int64_t kMostCandidates = 1024;  // as in compile/models.py

  std::span<const double> scores_;
  TokenTrie trie_;
  std::span<const uint32_t, 256> byte_tokens_;
  uint32_t unknown_;
  double unknown_score_;
  int64_t candidates_;  // to draw among; 1 takes the best, and a negative number means all
  double alpha_;
  bool corrects_offsets_, single_precision_;
};

}  // namespace tokenmill
