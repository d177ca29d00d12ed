// The step that turns words into tokens.
#pragma once

#include <memory>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/tables.h"

namespace tokenmill {

// A token, and the bytes of its word that it covers.
struct Subword {
  uint32_t id;
  uint32_t begin, end;
};

// One thread's use of a model. It keeps its memory from call to call.
class Segmenter {
 public:
  virtual ~Segmenter() = default;

  // No word is empty. Taking many at once lets a model wait for memory for all of them together.
  void encode(std::span<const Bytes> words) {
    tokens_.clear();
    starts_.clear();
    starts_.push_back(0);
    segment(words);
  }
  size_t token_count() const { return tokens_.size(); }
  std::span<const Subword> tokens_of(size_t word) const {
    return tokens_.view().subspan(starts_[word], starts_[word + 1] - starts_[word]);
  }

  Random random;

 protected:
  // Appends each word's tokens, and calls `end_word` behind them.
  virtual void segment(std::span<const Bytes> words) = 0;
  void end_word() { starts_.push_back(tokens_.size()); }

  Buffer<Subword> tokens_;

 private:
  Buffer<size_t> starts_;
};

class Model {
 public:
  virtual ~Model() = default;

  virtual std::unique_ptr<Segmenter> make_segmenter() const = 0;

  // Whether `tokens()` gives the text that this token covers, and not its vocabulary entry. Unigram's unknown does.
  virtual bool shows_text(uint32_t /*id*/) const { return false; }
};

std::unique_ptr<Model> make_model(const Tables& tables);

// The unknown token's id, for a word that cannot do without it.
inline uint32_t required_unknown(uint32_t id) {
  if (id == kNoId) throw std::invalid_argument("the text needs the unknown token, and the vocabulary has none");
  return id;
}

inline std::span<const uint32_t, 256> byte_token_ids(const Tables& tables, const char* name = "byte_tokens") {
  const auto ids = tables.array<uint32_t>(name, is_id_or_none);
  tables.require(ids.size() == 256, name);
  return ids.first<256>();
}

}  // namespace tokenmill
