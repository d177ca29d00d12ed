// The two ways to apply a SentencePiece character map.
#pragma once

#include "base/trie.h"
#include "exact/charsmap.h"
#include "exact/passage.h"

namespace tokenmill {

// As tokenizer.json's Precompiled does.
class GraphemeMap final : public Rewrite {
 public:
  explicit GraphemeMap(const Tables& tables);

  Passage apply(const Passage& in, Draft& draft, PieceState& piece) const override;

 private:
  bool replace(Bytes part, Draft& draft, PieceState& piece) const;

  Charsmap charsmap_;
  CodeTable<uint8_t> properties_;
};

// As sentencepiece does.
class LongestMatchMap final : public Rewrite {
 public:
  explicit LongestMatchMap(const Tables& tables);

  Passage apply(const Passage& in, Draft& draft, PieceState& piece) const override;

 private:
  Charsmap charsmap_;
  CodeTable<uint8_t> properties_;
  Trie protected_;
  bool keeps_text_start_;
};

}  // namespace tokenmill
