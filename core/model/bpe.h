// Byte-pair encoding: start from single characters, and merge the pair of lowest rank until none is left.
#pragma once

#include <optional>

#include "base/lexicon.h"
#include "model/merging.h"
#include "model/model.h"

namespace tokenmill {

class Bpe final : public Model {
 public:
  explicit Bpe(const Tables& tables);

  std::unique_ptr<Segmenter> make_segmenter() const override;

 private:
  class Run;

  void spell(Bytes word, Buffer<Symbol>& symbols) const;
  bool spell_plainly(Bytes word, Buffer<Symbol>& symbols) const;
  void step_over_vanished(Bytes word, std::span<Subword> tokens) const;
  bool spell_in_bytes(Bytes character, bool first, bool last, Buffer<Symbol>& symbols) const;

  MergeTable merges_;
  // Words that are one token: every entry under ignore_merges, else those that merging was seen to produce.
  std::optional<Lexicon> whole_words_;
  CodeTable<uint32_t> symbol_ids_[2][2];  // by whether the character is the word's first, and its last
  uint32_t plain_ids_[256];
  bool has_plain_ids_;
  std::span<const uint32_t, 256> byte_tokens_;
  Bytes prefix_, suffix_;
  bool reads_bytes_;  // ByteLevel's alphabet is folded into the tables, so each byte is a character
  bool wants_unknown_, fuses_unknown_;
  uint32_t unknown_;
  bool corrects_offsets_;
  double dropout_;
};

}  // namespace tokenmill
