// The two ways to apply a SentencePiece character map.
#pragma once

#include "base/trie.h"
#include "exact/aligned_text.h"
#include "exact/charsmap.h"

namespace tokenmill {

// As tokenizer.json's Precompiled does.
class GraphemeMap final : public Rewrite {
 public:
  explicit GraphemeMap(const Tables& tables);

  AlignedText apply(const AlignedText& in, RewriteBuffer& buffer, PieceState& piece) const override;

 private:
  bool replace(Bytes part, RewriteBuffer& buffer, PieceState& piece) const;

  Charsmap charsmap_;
  CodeTable<uint8_t> properties_;
};

// As sentencepiece does.
class LongestMatchMap final : public Rewrite {
 public:
  explicit LongestMatchMap(const Tables& tables);

  AlignedText apply(const AlignedText& in, RewriteBuffer& buffer, PieceState& piece) const override;

 private:
  Charsmap charsmap_;
  CodeTable<uint8_t> properties_;
  Trie protected_;
  bool keeps_text_start_;
};

}  // namespace tokenmill
