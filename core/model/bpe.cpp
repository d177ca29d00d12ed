#include "model/bpe.h"

#include "model/long_word_merger.h"

namespace tokenmill {
namespace {

bool is_bpe_id_or_none(uint32_t id) { return id < MergeTable::kSentinel || id == kNoId; }

bool is_ascii(Bytes word) {
  if (word.size() <= 8) return (load_short(word.data(), word.size()) & 0x8080808080808080) == 0;
  for (size_t at = 0; at + 8 < word.size(); at += 8) {
    if (!is_ascii_word(&word[at])) return false;
  }
  return is_ascii_word(&word[word.size() - 8]);
}

}  // namespace

Bpe::Bpe(const Tables& tables)
    : merges_(tables.group("merges")),
      fallback_ids_(byte_token_ids(tables)),
      prefix_(tables.text("prefix")),
      suffix_(tables.text("suffix")),
      reads_bytes_(tables.flag("reads_bytes")),
      wants_unknown_(tables.flag("wants_unknown")),
      fuses_unknown_(tables.flag("fuses_unknown")),
      unknown_(tables.id("unknown")),
      corrects_offsets_(tables.flag("corrects_offsets")),
      uses_windows_(tables.flag("uses_windows")),
      merges_in_rounds_(tables.flag("merges_in_rounds")),
      dropout_(tables.value<double>("dropout")) {
  tables.require(is_bpe_id_or_none(unknown_) && std::ranges::all_of(fallback_ids_, is_bpe_id_or_none), "unknown");
  if (tables.has("words.slots") && !tables.array<uint8_t>("words.bytes").empty())
    whole_words_.emplace(tables.group("words"));
  symbol_ids_[false][false] = {tables.group("inner"), is_bpe_id_or_none};
  symbol_ids_[false][true] = {tables.group("last"), is_bpe_id_or_none};
  symbol_ids_[true][false] = {tables.group("first"), is_bpe_id_or_none};
  symbol_ids_[true][true] = {tables.group("only"), is_bpe_id_or_none};
  if (!tables.has("chars.entries")) return;

  // Only bytes that never occur in UTF-8, such as 0xFF, may lack a token here.
  for (char32_t byte = 0; byte < 256; ++byte) byte_ids_[byte] = symbol_ids_[false][false][byte] & MergeTable::kSentinel;
  char_tokens_.emplace(tables.group("chars"), byte_ids_);
  AsciiPairs& pairs = ascii_pairs_.emplace();
  for (size_t first = 0; first < 128; ++first) {
    pairs.ids[first] = byte_ids_[first];
    for (size_t second = 0; second < 128; ++second) {
      pairs.ranks[first][second] = merges_.rank(byte_ids_[first], byte_ids_[second]);
    }
  }
}

class Bpe::BpeSegmenter final : public Segmenter {
 public:
  explicit BpeSegmenter(const Bpe& model) : model_(model), batch_(model.merges_) {}

 private:
  static constexpr size_t kGroup = 256;
  // In place of a word's number in the batch.
  static constexpr uint8_t kWhole = 0xFF, kLong = 0xFE;

  void segment(std::span<const Bytes> words) override {
    for (size_t at = 0; at < words.size(); at += kGroup) {
      segment_group(words.subspan(at, std::min(kGroup, words.size() - at)));
    }
  }

  void segment_group(std::span<const Bytes> words) {
    uint32_t whole_ids[kGroup];
    uint64_t hashes[kGroup];
    uint8_t numbers[kGroup];
    if (model_.whole_words_) {
      model_.whole_words_->find_all(words, hashes, whole_ids);
    } else {
      std::fill_n(whole_ids, words.size(), kNoId);
    }
    for (size_t begin = 0, end = 0; begin < words.size(); begin = end) {
      batch_.clear();
      for (; end < words.size(); ++end) {
        const std::optional<uint8_t> number = whole_ids[end] != kNoId ? kWhole : add_to_batch(words[end]);
        if (!number) break;
        numbers[end] = *number;
      }
      batch_.merge();
      for (size_t i = begin; i < end; ++i) append_word(words[i], numbers[i], whole_ids[i]);
    }
  }

  // Returns the word's number, or kLong if it has to be merged alone, or nothing if the batch is full.
  std::optional<uint8_t> add_to_batch(Bytes word) {
    // A word seldom has more symbols than bytes, or fewer than a quarter as many.
    if (word.size() > 3 * BatchMerger::kMostSymbols || model_.dropout_ != 0 || model_.merges_in_rounds_) return kLong;
    if (!batch_.has_room_for(word.size())) return std::nullopt;
    if (model_.char_tokens_) {
      if (word.size() <= BatchMerger::kMostSymbols && is_ascii(word)) {
        return batch_.add_ascii_word(word, *model_.ascii_pairs_);
      }
      const size_t count = model_.char_tokens_->initial_symbols(word, batch_.next_symbols());
      return count > BatchMerger::kMostSymbols ? kLong : batch_.add_word(count, word.size());
    }
    model_.initial_symbols(word, symbols_);
    const size_t count = symbols_.ids.size();
    if (count == 0 || count > BatchMerger::kMostSymbols) return kLong;
    if (!batch_.has_room_for(count)) return std::nullopt;
    std::ranges::copy(symbols_.ids, batch_.next_symbols().ids);
    std::ranges::copy(symbols_.starts, batch_.next_symbols().starts);
    return batch_.add_word(count, symbols_.starts.back());
  }

  void append_word(Bytes word, uint8_t number, uint32_t whole_id) {
    const size_t first = tokens_.size();
    if (number == kWhole) {
      tokens_.push_back({whole_id, 0, static_cast<uint32_t>(word.size())});
    } else if (number == kLong) {
      merge_alone(word);
    } else {
      batch_.append_tokens(number, tokens_);
    }
    if (model_.corrects_offsets_ && tokens_.size() > first && tokens_.back().end < word.size()) {
      model_.skip_dropped_chars(word, {tokens_.data() + first, tokens_.end()});
    }
    end_word();
  }

  void merge_alone(Bytes word) {
    if (!long_words_) long_words_ = std::make_unique<LongWordMerger>(model_.merges_);
    model_.initial_symbols(word, symbols_);
    const LongWordMerger::Symbols symbols = {symbols_.ids.view(), symbols_.starts.view()};
    if (model_.merges_in_rounds_) return long_words_->merge_by_heap(symbols, 0, random, tokens_, true);
    if (model_.uses_windows_ && model_.dropout_ == 0) return long_words_->merge_in_windows(symbols, tokens_);
    long_words_->merge_by_heap(symbols, model_.dropout_, random, tokens_);
  }

  const Bpe& model_;
  BatchMerger batch_;
  std::unique_ptr<LongWordMerger> long_words_;
  InitialSymbols symbols_;
};

std::unique_ptr<Segmenter> Bpe::make_segmenter() const { return std::make_unique<BpeSegmenter>(*this); }

void Bpe::initial_symbols(Bytes word, InitialSymbols& out) const {
  out.ids.clear();
  out.starts.clear();
  if (char_tokens_) {
    const size_t count =
        char_tokens_->initial_symbols(word, {out.ids.room(word.size() + 1), out.starts.room(word.size() + 1)});
    out.ids.resize(count);
    out.starts.resize(count);
    return out.starts.push_back(static_cast<uint32_t>(word.size()));
  }
  out.starts.push_back(0);
  // As in tokenizers, an unknown token is written only at the next known character. So byte-fallback tokens that follow
  // it in the text come before it in the result.
  uint32_t unknown_size = 0;
  const auto flush_unknown = [&] {
    if (unknown_size != 0) out.add(required_unknown(unknown_), std::exchange(unknown_size, 0));
  };
  for (size_t at = 0; at < word.size();) {
    const auto [code, length] = reads_bytes_ ? utf8::Char{word[at], 1} : utf8::decode(&word[at]);
    const bool first = at == 0, last = at + length == word.size();
    if (const uint32_t id = symbol_ids_[first][last][code]; id != kNoId) [[likely]] {
      flush_unknown();
      out.add(id, length);
    } else if (has_byte_tokens(word.subspan(at, length), first, last)) {
      for (const Bytes part : {first ? Bytes() : prefix_, word.subspan(at, length), last ? suffix_ : Bytes()}) {
        for (const uint8_t byte : part) out.add(fallback_ids_[byte], 1);
      }
    } else if (wants_unknown_) {
      if (!fuses_unknown_) flush_unknown();
      unknown_size += length;
    }
    at += length;
  }
  flush_unknown();
}

// Byte fallback also covers the subword prefix and suffix: an inner "é" falls back to the bytes of "##é".
bool Bpe::has_byte_tokens(Bytes character, bool first, bool last) const {
  const auto has_tokens = [this](Bytes part) {
    return std::ranges::all_of(part, [this](uint8_t byte) { return fallback_ids_[byte] != kNoId; });
  };
  return has_tokens(character) && (first || has_tokens(prefix_)) && (!last || has_tokens(suffix_));
}

// With no unknown token, BPE drops a character that is not in the vocabulary, and the tokens' bounds count only the
// bytes that are left. This maps them back: if ? is dropped from "a?b", b moves from (1, 2) to (2, 3).
void Bpe::skip_dropped_chars(Bytes word, std::span<Subword> tokens) const {
  Buffer<uint32_t> kept;
  for (uint32_t at = 0; at < word.size();) {
    const auto [code, length] = reads_bytes_ ? utf8::Char{word[at], 1} : utf8::decode(&word[at]);
    const bool first = at == 0, last = at + length == word.size();
    const bool stays =
        symbol_ids_[first][last][code] != kNoId || has_byte_tokens(word.subspan(at, length), first, last);
    for (const uint32_t end = at + length; at < end; ++at) {
      if (stays) kept.push_back(at);
    }
  }
  for (Subword& token : tokens) {
    if (token.end <= kept.size()) token = {token.id, kept[token.begin], kept[token.end - 1] + 1};
  }
}

}  // namespace tokenmill
