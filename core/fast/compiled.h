// What all threads share of a compiled tokenizer.
#pragma once

#include <optional>

#include "fast/one_word.h"
#include "fast/word_cache.h"
#include "fast/word_table.h"

namespace tokenmill {

struct Compiled {
  explicit Compiled(const Tables& tables);

  // The cutter with the most cuts that hold for a text, or a part of one, of this size. May be null.
  const Cutter* cutter_for(size_t bytes) const {
    if (unigram_cutter && bytes <= longest_exact_text) return &*unigram_cutter;
    return cutter ? &*cutter : nullptr;
  }

  // Whether the piece can go straight to the model.
  bool is_one_word(Bytes piece, uint32_t flags) const {
    return one_word && flags == 0 && one_word->accepts(piece) && !pipeline.normalized_tokens().any_in(piece);
  }

  const Kernel& kernel;
  Pipeline pipeline;
  std::optional<Cutter> cutter;  // absent where nothing could be proved
  // Also cuts at Unigram's seams. Those hold only while sums of scores do not round: up to `longest_exact_text`.
  std::optional<Cutter> unigram_cutter;
  size_t longest_exact_text = 0;
  std::optional<Cutter> word_cutter;  // cuts only between words
  std::optional<OneWord> one_word;
  WordTable vocabulary_words;  // may be absent
  // The first index is what a record holds: ids, ids and offsets, or those and the counts of spaces for `trim_offsets`.
  // The second is the AddedTokenMode.
  mutable WordCache::Shared caches[3][3];
  bool may_cache, may_learn_words;
  bool alignment_may_shift;
  uint32_t edges_that_matter;  // which of a piece's flags can change its tokens
};

// Builds the slots of `vocabulary_words`. By id, `token_texts` has each token's bytes, and `is_whole` tells whether the
// model encodes those bytes to just that token.
std::vector<WordTable::Slot> build_word_table(const Compiled& compiled, const StringList& token_texts, Bytes is_whole);

}  // namespace tokenmill
