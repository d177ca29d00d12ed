// The model's tokens as tokenizer.json writes them, by text and by id.
#pragma once

#include <optional>

#include "base/lexicon.h"

namespace tokenmill {

class Vocabulary {
 public:
  explicit Vocabulary(const Tables& tables)
      : tokens_(tables), lexicon_(tables), index_by_id_(tables.array<uint32_t>("index_by_id", [this](uint32_t index) {
          return (index < tokens_.size()) | (index == kNoId);
        })) {}

  uint32_t id_of(Bytes token) const { return lexicon_.find(token); }

  std::optional<Bytes> token_of(size_t id) const {
    if (id >= index_by_id_.size() || index_by_id_[id] == kNoId) return std::nullopt;
    return tokens_[index_by_id_[id]];
  }

  const StringList& tokens() const { return tokens_; }

 private:
  StringList tokens_;
  Lexicon lexicon_;
  std::span<const uint32_t> index_by_id_;
};

}  // namespace tokenmill
