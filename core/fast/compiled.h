// The parts of a compiled tokenizer that all threads share.
#pragma once

#include <optional>

#include "fast/one_word.h"
#include "fast/word_cache.h"
#include "fast/word_table.h"

namespace tokenmill {

struct Compiled {
  explicit Compiled(const Tables& tables);

  // The best for a text of this size, or for a part between cuts of `cutter`. May be null.
  const Cutter* cutter_for(size_t bytes) const {
    if (short_cutter && bytes <= longest_short_text) return &*short_cutter;
    return cutter ? &*cutter : nullptr;
  }

  // Whether the piece can go straight to the model.
  bool is_one_word(Bytes piece, uint32_t flags) const {
    return one_word && flags == 0 && one_word->accepts(piece) && !pipeline.normalized_tokens().any_in(piece);
  }

  const Kernel& kernel;
  Pipeline pipeline;
  std::optional<Cutter> cutter;  // absent where nothing could be proved
  // Has more cuts, which hold only in a text of limited size: Unigram's seams.
  std::optional<Cutter> short_cutter;
  size_t longest_short_text = 0;
  std::optional<Cutter> word_cutter;  // cuts only between words
  std::optional<OneWord> one_word;
  WordTable vocabulary_words;  // may be absent
  // By what is kept (ids, spans too, spaces too), and by the added tokens that are recognized.
  mutable WordCache::Shared caches[3][3];
  bool may_cache, may_learn_words;
  bool origins_may_slip;
  uint32_t edges_that_matter;  // which of a piece's flags can change its tokens
};

// The slots of `vocabulary_words`. `spellings` has the bytes of each token, and `is_whole` tells whether the model
// makes that token of them.
std::vector<WordTable::Slot> build_word_table(const Compiled& compiled, const StringList& spellings, Bytes is_whole);

}  // namespace tokenmill
