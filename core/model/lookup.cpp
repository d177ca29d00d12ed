#include "model/lookup.h"

namespace tokenmill {

Lookup::Lookup(const Tables& tables)
    : words_(tables.group("words")),
      added_(tables.group("added")),
      undivided_(tables.group("undivided")),
      byte_ids_(tables.array<uint32_t>("byte_ids", is_id_or_none)),
      suffix_(tables.text("suffix")),
      unknown_(tables.id("unknown")),
      blank_(tables.id("blank")),
      unit_(static_cast<Unit>(tables.number("unit"))),
      fuses_unknown_(tables.flag("fuses_unknown")) {
  for (char32_t code = 0; code < 256; ++code) {
    uint8_t encoded[32];  // or GCC warns of the loads that hashing makes for long keys
    latin1_ids_[code] = find({encoded, utf8::encode(code, encoded)});
  }
  tables.require(unit_ != Unit::kByte || std::ranges::count(latin1_ids_, kNoId) == 0, "unit");
  if (!tables.has("divider.kind")) return;
  tables.require(!tables.has("divider.divider.kind"), "divider");
  divider_ = make_model(tables.group("divider"));
  if (const Bytes lead = tables.text("lead"); !lead.empty()) {
    const std::unique_ptr<Segmenter> segmenter = divider_->make_segmenter();
    segmenter->encode({&lead, 1});
    lead_tokens_ = segmenter->token_count();
  }
}

uint32_t Lookup::find(Bytes token) const {
  const uint32_t id = words_.find(token);
  return id == kNoId ? added_.find(token) : id;
}

uint32_t Lookup::id_of(Bytes token) const {
  const uint32_t id = find(token);
  return id == kNoId ? required_unknown(unknown_) : id;
}

class Lookup::LookupSegmenter final : public Segmenter {
 public:
  explicit LookupSegmenter(const Lookup& model)
      : model_(model), divider_(model.divider_ ? model.divider_->make_segmenter() : nullptr) {}

 private:
  void segment(std::span<const Bytes> words) override {
    if (divider_) divider_->encode(words);
    for (size_t i = 0; i < words.size(); ++i) {
      const size_t first = tokens_.size();
      if (model_.unit_ == Unit::kByte) {
        append_bytes(words[i]);
      } else if (model_.unit_ == Unit::kCharacter) {
        append_characters(words[i]);
      } else if (divider_ && model_.undivided_.find(words[i]) == kNoId) {
        append_parts(words[i], divider_->tokens_of(i));
      } else {
        tokens_.push_back({model_.id_of(words[i]), 0, static_cast<uint32_t>(words[i].size())});
      }
      if (model_.blank_ != kNoId) insert_blanks(first);
      end_word();
    }
  }

  void append_bytes(Bytes word) {
    Subword* out = tokens_.room(word.size());
    for (uint32_t at = 0; at < word.size(); ++at) *out++ = {model_.latin1_ids_[word[at]], at, at + 1};
    tokens_.set_end(out);
  }

  void append_characters(Bytes word) {
    Subword* out = tokens_.room(word.size());
    bool fuses = false;
    for (uint32_t at = 0, end; at < word.size(); at = end) {
      end = at + static_cast<uint32_t>(word[at] < 0x80 ? 1 : utf8::length_from(word[at]));
      const uint32_t id = word[at] < 0x80 ? model_.latin1_ids_[word[at]] : model_.find(word.subspan(at, end - at));
      if (id != kNoId) [[likely]] {
        *out++ = {id, at, end};
      } else if (fuses) {
        out[-1].end = end;
      } else {
        *out++ = {required_unknown(model_.unknown_), at, end};
      }
      fuses = id == kNoId && model_.fuses_unknown_;
    }
    tokens_.set_end(out);
  }

  void append_parts(Bytes word, std::span<const Subword> parts) {
    if (parts.size() >= model_.lead_tokens_) parts = parts.subspan(model_.lead_tokens_);
    for (const Subword& part : parts) tokens_.push_back({id_of_part(word, part), part.begin, part.end});
  }

  // Around each of the tokens from `first` on. A blank has the span of its neighbour.
  void insert_blanks(size_t first) {
    const size_t count = tokens_.size() - first;
    tokens_.resize(first + 2 * count + 1);
    Subword* const tokens = tokens_.data() + first;
    for (size_t i = count; i-- > 0;) {
      const Subword token = tokens[2 * i + 1] = tokens[i];
      tokens[2 * i + 2] = {model_.blank_, token.begin, token.end};
    }
    tokens[0] = {model_.blank_, 0, 1};
  }

  uint32_t id_of_part(Bytes word, const Subword& part) {
    if (part.id < model_.byte_ids_.size() && model_.byte_ids_[part.id] != kNoId) return model_.byte_ids_[part.id];
    const size_t end = std::min<size_t>(part.end, word.size()), begin = std::min<size_t>(part.begin, end);
    const Bytes text = word.subspan(begin, end - begin);
    if (model_.suffix_.empty() || end == word.size()) return model_.id_of(text);
    suffixed_.clear();
    suffixed_.append(text);
    suffixed_.append(model_.suffix_);
    return model_.id_of(suffixed_.view());
  }

  const Lookup& model_;
  std::unique_ptr<Segmenter> divider_;
  Buffer<uint8_t> suffixed_;
};

std::unique_ptr<Segmenter> Lookup::make_segmenter() const { return std::make_unique<LookupSegmenter>(*this); }

}  // namespace tokenmill
