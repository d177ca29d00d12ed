// NFC, NFD, NFKC and NFKD, as Unicode Standard Annex 15 defines them.
#pragma once

#include "exact/aligned_text.h"

namespace tokenmill {

class UnicodeForm final : public Rewrite {
 public:
  explicit UnicodeForm(const Tables& tables);

  AlignedText apply(const AlignedText& in, RewriteBuffer& buffer, PieceState& piece) const override;

 private:
  // A character's properties, packed into 32 bits.
  static constexpr uint32_t kCombiningClass = 0xFF;
  static constexpr uint32_t kMayChange = 0x100;
  static constexpr int kDecompositionShift = 9;  // an index in `decompositions_`; 0 for none
  static constexpr int kCodeBits = 21;

  uint32_t combining_class(char32_t code) const { return properties_[code] & kCombiningClass; }
  static void write_with_sources(RewriteBuffer& buffer);
  bool is_certainly_normal(Bytes text) const;
  void decompose(Bytes text, Buffer<Edit>& edits) const;
  void reorder_marks(Buffer<Edit>& edits) const;
  void compose(Buffer<Edit>& edits) const;
  char32_t composite(char32_t first, char32_t second) const;  // 0 for none

  StringList decompositions_;
  CodeTable<uint32_t> properties_;
  std::span<const uint64_t> compositions_;  // sorted: first, second and composite; empty in the decomposed forms
  bool spans_marks_;
};

}  // namespace tokenmill
