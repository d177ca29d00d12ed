#include "model/bpe.h"

namespace tokenmill {

namespace {

bool is_bpe_id_or_none(uint32_t id) { return id < MergeTable::kSentinel || id == kNoId; }

}  // namespace

Bpe::Bpe(const Tables& tables)
    : merges_(tables.group("merges")),
      byte_tokens_(byte_token_ids(tables)),
      prefix_(tables.text("prefix")),
      suffix_(tables.text("suffix")),
      reads_bytes_(tables.flag("reads_bytes")),
      wants_unknown_(tables.flag("wants_unknown")),
      fuses_unknown_(tables.flag("fuses_unknown")),
      unknown_(tables.id("unknown")),
      corrects_offsets_(tables.flag("corrects_offsets")),
      dropout_(tables.value<double>("dropout")) {
  tables.require(is_bpe_id_or_none(unknown_) && std::ranges::all_of(byte_tokens_, is_bpe_id_or_none), "unknown");
  if (tables.has("words.slots")) whole_words_.emplace(tables.group("words"));
  symbol_ids_[false][false] = {tables.group("inner"), is_bpe_id_or_none};
  symbol_ids_[false][true] = {tables.group("last"), is_bpe_id_or_none};
  symbol_ids_[true][false] = {tables.group("first"), is_bpe_id_or_none};
  symbol_ids_[true][true] = {tables.group("only"), is_bpe_id_or_none};
  has_plain_ids_ = reads_bytes_ && prefix_.empty() && suffix_.empty();
  for (char32_t byte = 0; byte < 256; ++byte) plain_ids_[byte] = symbol_ids_[false][false][byte];
}

class Bpe::Run final : public Segmenter {
 public:
  explicit Run(const Bpe& model) : model_(model) {}

 private:
  static constexpr size_t kGroup = StepwiseMerger::kMostWords;

  void segment(std::span<const Bytes> words) override {
    for (size_t at = 0; at < words.size(); at += kGroup)
      segment_group(words.subspan(at, std::min(kGroup, words.size() - at)));
  }

  void segment_group(std::span<const Bytes> words) {
    uint32_t whole_ids[kGroup];
    uint64_t hashes[kGroup];
    std::fill_n(whole_ids, words.size(), kNoId);
    if (model_.whole_words_) model_.whole_words_->find_all(words, hashes, whole_ids);

    size_t bounds[kGroup + 1];
    bounds[0] = 0;
    symbols_.clear();
    for (size_t i = 0; i < words.size(); ++i) {
      if (whole_ids[i] == kNoId) {
        model_.spell(words[i], symbols_);
      } else {
        symbols_.push_back({whole_ids[i], static_cast<uint32_t>(words[i].size())});
      }
      bounds[i + 1] = symbols_.size();
    }
    const auto symbols_of = [&](size_t i) { return std::span(symbols_.data() + bounds[i], bounds[i + 1] - bounds[i]); };

    short_words_.clear();
    for (size_t i = 0; i < words.size(); ++i) {
      if (symbols_of(i).size() > StepwiseMerger::kLongestWord || model_.dropout_ != 0) {
        queue_merger_.merge(model_.merges_, symbols_of(i), model_.dropout_, random);
      } else if (symbols_of(i).size() > 1) {
        short_words_.push_back(symbols_of(i));
      }
    }
    stepwise_merger_.merge(model_.merges_, short_words_.view());
    for (size_t i = 0; i < words.size(); ++i) append_word(words[i], symbols_of(i));
  }

  void append_word(Bytes word, std::span<const Symbol> symbols) {
    Subword* next = tokens_.room(symbols.size());
    uint32_t at = 0;
    for (const Symbol symbol : symbols) {
      *next = {symbol.id, at, at + symbol.length};
      next += symbol.length != 0;
      at += symbol.length;
    }
    if (at < word.size() && model_.corrects_offsets_) model_.step_over_vanished(word, {tokens_.end(), next});
    tokens_.set_end(next);
    end_word();
  }

  const Bpe& model_;
  Buffer<Symbol> symbols_;
  Buffer<std::span<Symbol>> short_words_;
  StepwiseMerger stepwise_merger_;
  QueueMerger queue_merger_;
};

std::unique_ptr<Segmenter> Bpe::make_segmenter() const { return std::make_unique<Run>(*this); }

// The usual case, in which each byte is a character with a token, and its place in the word does not matter.
bool Bpe::spell_plainly(Bytes word, Buffer<Symbol>& symbols) const {
  Symbol* next = symbols.room(word.size());
  uint32_t all_bits = 0;
  for (const uint8_t byte : word) {
    all_bits |= plain_ids_[byte];
    *next++ = {plain_ids_[byte], 1};
  }
  if (all_bits != kNoId) symbols.set_end(next);
  return all_bits != kNoId;
}

void Bpe::spell(Bytes word, Buffer<Symbol>& symbols) const {
  if (has_plain_ids_ && spell_plainly(word, symbols)) return;
  // An unknown token waits for the next known character, even behind byte tokens: the reference orders them so.
  uint32_t unknown_length = 0;
  const auto flush_unknown = [&] {
    if (unknown_length != 0) symbols.push_back({required_unknown(unknown_), std::exchange(unknown_length, 0)});
  };
  for (size_t at = 0; at < word.size();) {
    const auto [code, length] = reads_bytes_ ? utf8::Char{word[at], 1} : utf8::decode(&word[at]);
    const bool first = at == 0, last = at + length == word.size();
    if (const uint32_t id = symbol_ids_[first][last][code]; id != kNoId) [[likely]] {
      flush_unknown();
      symbols.push_back({id, length});
    } else if (!spell_in_bytes(word.subspan(at, length), first, last, symbols) && wants_unknown_) {
      if (!fuses_unknown_) flush_unknown();
      unknown_length += length;
    }
    at += length;
  }
  flush_unknown();
}

// With no unknown token, a character that has no symbol vanishes. The tokens' bounds count only the bytes that are
// left, and this moves them to the bytes that they really came from.
void Bpe::step_over_vanished(Bytes word, std::span<Subword> tokens) const {
  Buffer<uint32_t> kept;
  Buffer<Symbol> unused;
  for (uint32_t at = 0; at < word.size();) {
    const auto [code, length] = reads_bytes_ ? utf8::Char{word[at], 1} : utf8::decode(&word[at]);
    const bool first = at == 0, last = at + length == word.size();
    const bool stays =
        symbol_ids_[first][last][code] != kNoId || spell_in_bytes(word.subspan(at, length), first, last, unused);
    for (const uint32_t end = at + length; at < end; ++at) {
      if (stays) kept.push_back(at);
    }
  }
  for (Subword& token : tokens) {
    if (token.end <= kept.size()) token = {token.id, kept[token.begin], kept[token.end - 1] + 1};
  }
}

bool Bpe::spell_in_bytes(Bytes character, bool first, bool last, Buffer<Symbol>& symbols) const {
  const size_t size_before = symbols.size();
  for (const Bytes part : {first ? Bytes() : prefix_, character, last ? suffix_ : Bytes()}) {
    for (const uint8_t byte : part) {
      if (byte_tokens_[byte] == kNoId) {
        symbols.resize(size_before);
        return false;
      }
      symbols.push_back({byte_tokens_[byte], 1});
    }
  }
  return true;
}

}  // namespace tokenmill
