#include "fast/compiled.h"

namespace tokenmill {

Compiled::Compiled(const Tables& tables)
    : kernel(!tables.flag("use_simd") ? scalar_kernel() : best_kernel(tables.flag("use_avx512"))),
      pipeline(tables, kernel),
      may_cache(tables.flag("may_cache")),
      may_learn_words(tables.flag("may_learn_words")),
      alignment_may_shift(tables.flag("alignment_may_shift")),
      edges_that_matter(tables.flag("section_start_matters") * Pieces::kStartsSection |
                        tables.flag("section_end_matters") * Pieces::kEndsSection |
                        tables.flag("text_start_matters") * Pieces::kStartsText) {
  if (tables.has("cuts.edge")) cutter.emplace(tables.group("cuts"), kernel);
  const Tables word_cuts = tables.group(tables.has("has_word_cuts") ? "word_cuts" : "cuts");
  if (word_cuts.has("edge")) word_cutter.emplace(word_cuts, kernel, Cutter::Seams::kLeftOut);
  if (tables.has("unigram_cuts.edge")) {
    unigram_cutter.emplace(tables.group("unigram_cuts"), kernel);
    longest_exact_text = static_cast<size_t>(tables.number("longest_exact_text"));
  }
  if (tables.has("one_word.next")) one_word.emplace(tables.group("one_word"));
  if (tables.has("word_table")) {
    const auto slots = tables.array<WordTable::Slot>("word_table");
    tables.require(std::has_single_bit(slots.size()) && slots.size() >= 2, "word_table");
    vocabulary_words = WordTable(slots);
  }
}

std::vector<WordTable::Slot> build_word_table(const Compiled& compiled, const StringList& token_texts, Bytes is_whole) {
  std::vector<WordTable::Slot> slots(std::bit_ceil(token_texts.size() + 2));
  const WordTable table(slots);
  // Low ids are the common words, so they get the first choice of slot.
  for (size_t id = 0; id < std::min(token_texts.size(), is_whole.size()); ++id) {
    const Bytes word = token_texts[id];
    if (!is_whole[id] || word.empty() || word.size() > WordTable::kLongestPiece) continue;
    if (!utf8::is_valid(word) || !compiled.is_one_word(word, 0)) continue;
    uint8_t padded[WordTable::kLongestPiece] = {};
    std::ranges::copy(word, padded);
    const WordTable::Slot key = WordTable::key_of(padded, word.size(), 0);
    WordTable::Slot& slot = slots[table.home_of(key)];
    if (slot.high == 0) slot = WordTable::with_id(key, id);
  }
  return slots;
}

}  // namespace tokenmill
