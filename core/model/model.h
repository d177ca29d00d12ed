// The step that turns one word into tokens.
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

// Memory that one thread reuses from word to word.
struct ModelScratch {
  struct Symbol {
    uint32_t id, length;
  };
  struct Link {
    uint32_t previous, next;
  };
  // The last token of a path through a word, and the whole path's score.
  struct PathEnd {
    double score;
    uint32_t id, begin;
  };

  Buffer<Symbol> symbols;
  Buffer<Link> links;
  Buffer<uint64_t> queue;
  Buffer<PathEnd> paths;
  Random random;
};

class Model {
 public:
  virtual ~Model() = default;

  // Appends the tokens of a word that is not empty.
  virtual void encode(Bytes word, ModelScratch& scratch, Buffer<Subword>& out) const = 0;

  // Whether a token with this id shows the text that it covers, in place of its entry in the vocabulary.
  virtual bool shows_text(uint32_t /*id*/) const { return false; }
};

std::unique_ptr<Model> make_model(const Tables& tables);

// The unknown token's id, for a word that cannot do without it.
inline uint32_t required_unknown(uint32_t id) {
  if (id == kNoId) throw std::invalid_argument("the text needs the unknown token, and the vocabulary has none");
  return id;
}

inline std::span<const uint32_t, 256> byte_token_ids(const Tables& tables) {
  const auto ids = tables.array<uint32_t>("byte_tokens", is_id_or_none);
  tables.require(ids.size() == 256, "byte_tokens");
  return ids.first<256>();
}

}  // namespace tokenmill
