// Byte-pair encoding: start from single characters, and merge the pair of lowest rank until none is left.
#pragma once

#include <optional>

#include "base/lexicon.h"
#include "model/char_tokens.h"
#include "model/model.h"

namespace tokenmill {

class Bpe final : public Model {
 public:
  explicit Bpe(const Tables& tables);

  std::unique_ptr<Segmenter> make_segmenter() const override;

 private:
  class BpeSegmenter;

  // The symbols that a word starts from, laid end to end.
  struct InitialSymbols {
    Buffer<uint32_t> ids, starts;  // `starts` has one more entry, for the end

    void add(uint32_t id, uint32_t size) {
      ids.push_back(id);
      starts.push_back(starts.back() + size);
    }
  };

  void initial_symbols(Bytes word, InitialSymbols& out) const;
  bool has_byte_tokens(Bytes character, bool first, bool last) const;
  void skip_dropped_chars(Bytes word, std::span<Subword> tokens) const;

  MergeTable merges_;
  // Words that are one token: under ignore_merges those that merging would miss, and maybe others, to save merging.
  std::optional<Lexicon> whole_words_;
  CodeTable<uint32_t> symbol_ids_[2][2];  // by whether the character is the word's first, and its last
  // Two quicker ways to a word's first symbols, where each byte is a token wherever it stands.
  std::optional<AsciiPairs> ascii_pairs_;
  std::optional<CharTokens> char_tokens_;
  uint32_t byte_ids_[256];
  std::span<const uint32_t, 256> fallback_ids_;
  Bytes prefix_, suffix_;
  bool reads_bytes_;  // ByteLevel's alphabet is folded into the tables, so each byte is a character
  bool wants_unknown_, fuses_unknown_;
  uint32_t unknown_;
  bool corrects_offsets_, uses_windows_, merges_in_rounds_;
  double dropout_;
};

}  // namespace tokenmill
